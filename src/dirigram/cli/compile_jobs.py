"""Small jobs that together call every kernel with every kind of argument. They use public names only.

A feature with new kernels adds a job here. tests/cli/test_compile.py lists the kernels that no job reaches.
"""

import io
import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

import dirigram as dg
from dirigram import kenlm
from dirigram.cli import dirigram as commands
from dirigram.runtime.temporary import temporary_path

Job = Callable[[Path], None]
JOBS: list[Job] = []
_SMOOTHINGS: list[dict[str, Any]] = [{}, {"smoothing": "kneser-ney"}, {"smoothing": "dirichlet"}]


def job(function: Job) -> Job:
    """Registers a job. It is given an empty folder."""
    JOBS.append(function)
    return function


def run_job(function: Job) -> None:
    with temporary_path(Path(tempfile.gettempdir())) as folder, warnings.catch_warnings(action="ignore"):
        folder.mkdir(0o700)
        function(folder)


def _text(lines: int = 400, seed: int = 0) -> list[str]:
    """Sentences of made-up words, whose frequencies follow a power law."""
    random = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in random.zipf(1.3, random.integers(1, 20)) % 2000) for _ in range(lines)]


def _and_loaded(model: Any, folder: Path) -> Iterator[Any]:
    """A model, and the same from a file. The arrays of that one are read-only, which is another type to a kernel."""
    yield model
    model.save(path := folder / f"{len(list(folder.iterdir()))}.dgm")
    yield dg.load(path)


def _command(*arguments: Any) -> None:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")):
        commands.main(list(map(str, arguments)), standalone_mode=False)


def _query(lm: Any) -> None:
    text = _text(20, seed=1)
    lm.score(text[0]), lm.score(text[0].split()), list(lm.full_scores(text[0])), lm.perplexity(text[0])
    lm.score_batch(text), lm.evaluate(text), lm.evaluate(text, adapt=True), lm.step(lm.start(), "w1")
    lm.prob("w1", "w2"), lm.distribution("w1"), lm.predict("w1", prefix="w"), lm.sample(2, seed=0), lm.info()
    lm.score_batch([[1, 2], [3]]), lm.score_batch(np.ones((2, 2), np.int64))
    for new_words in False, True:
        adapter = lm.adapt(new_words)
        adapter.feed_sentences(text), adapter.feed("w1"), adapter.feed("new"), adapter.predict(), adapter.distribution()


@job
def smoothings(folder: Path) -> None:
    for options in _SMOOTHINGS:
        dg.train(_text(), 1, **options)
        dg.train(_text(), cutoffs=[1, 1, 2], vocabulary=300, output=folder / "cut.dgm", **options)
        for lm in _and_loaded(dg.train(_text(), **options), folder):
            _query(lm)
            lm.interval("w1", "w2"), lm.posterior("w1"), lm.updated(_text(30, seed=2))
    dg.train(_text(), validation=_text(100, seed=1)).updated(_text(800, seed=2))  # enough to learn again


@job
def sampled_models(folder: Path) -> None:
    for lm in _and_loaded(dg.train(_text(), 3, "pitman-yor", sweeps=2), folder):
        lm.interval("w1", "w2")


@job
def long_text(folder: Path) -> None:
    """Several shards, counts that need wider types, and enough text to learn from."""
    text = _text(30_000) + ["a b " * 50] * 1500
    for options in *_SMOOTHINGS, {"classes": True}:
        dg.train(text, 3, **options).evaluate(text)


@job
def classes_and_open_vocabularies(folder: Path) -> None:
    for classes, is_open in (True, False), (False, True), (True, True):
        for lm in _and_loaded(dg.train(_text(), classes=classes, open_vocabulary=is_open), folder):
            _query(lm)
            lm.distilled(), lm.surprisal(_text(2)), lm.complete("w1 "), lm.adapt().complete("w1 ")
    _query(dg.train(_text(), 6, classes=True))  # whose states are longer


@job
def keyboards(folder: Path) -> None:
    for tokenizer in "whitespace", "chars":
        for lm in _and_loaded(dg.train(_text(), 3, "kneser-ney", tokenizer=tokenizer), folder):
            user = lm.adapt(new_words=True)
            user.learn(_text(8000, seed=1)), user.undo(), user.forget("w1"), user.save(folder / "user.dgm")
            for model in lm, lm.adapt(saved=folder / "user.dgm"):
                model.complete("w1 "), model.complete("w1 w19"), model.score("w1")
            (folder / "user.dgm").unlink()


@job
def looking_inside(folder: Path) -> None:
    for lm in _and_loaded(dg.train([*_text(), "<unk>"], 3), folder):
        lm.surprisal(_text(5), level=0.9), lm.count("w1 w2"), lm.followers("w1"), lm.explain("w1", "w2")


@job
def priors(folder: Path) -> None:
    for background in _and_loaded(dg.train(_text(seed=1), 3), folder):
        dg.train(_text(), 3, prior=background)
        dg.train(_text(), 4, prior=background, classes=True)
    for prior in {"w1": 2, "other": 1}, dg.MarkovChain.fit(["w0123456789"]):
        dg.train(_text(), 3, prior=prior).updated(_text(30, seed=2))


@job
def editing_and_arpa(folder: Path) -> None:
    trained, other = dg.train(_text(), 4), dg.train(_text(seed=1), 2)
    trained.save(folder / "model.arpa")
    for lm in *_and_loaded(trained, folder), dg.load(folder / "model.arpa"):
        dg.mix([lm, other], tune=_text(50, seed=2)), dg.mix([other, lm]), lm.pruned(size=2000), lm.pruned(order=2)
        lm.pruned(threshold=1e-4).save(folder / "pruned.arpa")
        lm.save(folder / "again.arpa")
    # As other tools write them: unsorted, with numbers in any notation, and with an n-gram whose context is missing.
    sections = ["-1e0 </s>\n-99 <s> -1\n-1 b -1\n-1 a -1", "-1 a b -1\n-1 b a\n-1 <s> a", "-1 b b a"]
    sizes = "".join(f"ngram {n}={len(lines.splitlines())}\n" for n, lines in enumerate(sections, 1))
    body = "".join(f"\n\\{n}-grams:\n{lines}\n" for n, lines in enumerate(sections, 1))
    (folder / "foreign.arpa").write_text(f"\\data\\\n{sizes}{body}\n\\end\\\n")
    _query(dg.load(folder / "foreign.arpa"))


@job
def kenlm_files(folder: Path) -> None:
    dg.train(_text(), 6, output=folder / "model.dgm")
    for structure, bits in ("probing", None), ("array-trie", 8):
        dg.train(_text(), 4, output=folder / f"{structure}.bin", structure=structure, quantize=bits)
        _query(lm := dg.load(folder / f"{structure}.bin"))
        lm.explain("w1", "w2")
    for model in kenlm.Model(folder / "probing.bin"), kenlm.Model(folder / "model.dgm"):
        model.score("w1"), list(model.full_scores("w1")), model.BaseFullScore(kenlm.State(), "w1", kenlm.State())
    lm.save(folder / "again.bin", structure="trie"), dg.train(_text(), 4, prior=lm)


@job
def count_files(folder: Path) -> None:
    (dg.Counts.from_text(_text(), 3) + dg.Counts.from_text(_text(seed=1), 2)).save(folder / "counts.txt")
    dg.train(dg.Counts.read(folder / "counts.txt"), smoothing="witten-bell")
    dg.train(dg.Counts.from_text(_text(), 3), validation=_text(200, seed=1))


@job
def compact_models_and_lexicons(folder: Path) -> None:
    trained = dg.train(_text(), 4)
    for lm in _and_loaded(trained, folder):
        lm.restricted(100), lm.with_words({"new": "w1", "w2": None}), lm.pruned(size="8KB")
    for lm in trained, trained.pruned(size=2000), dg.train(_text(), 3, classes=True, open_vocabulary=True):
        lm.save(path := folder / f"compact{len(list(folder.iterdir()))}.dgm", compact=True)
        _query(compact := dg.load(path))
        compact.backoff.save(folder / "model.arpa")


@job
def files_and_commands(folder: Path) -> None:
    lines = [*_text(), "", "Words, “quoted” and élevé."]
    (folder / "text.txt").write_text("\n".join(lines), "utf-8")
    (folder / "text.jsonl").write_text("\n".join(json.dumps({"text": line}) for line in lines))
    for options in ["--tokenizer=words"], ["--tokenizer=chars"], ["--classes", "--open-vocabulary"]:
        for text in folder / "text.txt", folder / "text.jsonl":
            _command("train", text, "-o", model := folder / "model.dgm", *options)
            for name, *flags in ["eval"], ["score"], ["score", "--adapt"], ["score", "--words"], ["score", "--json"]:
                _command(name, model, text, *flags)
            dg.load(model).score(lines[-1])


@job
def searches(folder: Path) -> None:
    (lm := dg.train(_text(), 2)).best_paths([["w1", "w2"]])
    decoder, logits = dg.CTCDecoder(["", *" w0123456789"], lm), np.random.default_rng(0).normal(size=(1000, 13))
    decoder.error_rate([logits], ["w1"]), decoder.hypotheses(logits)


@job
def tagging(folder: Path) -> None:
    treebank = [[(word, f"T{int(word[1:]) % 5}") for word in line.split()] for line in _text()]
    for tagger in _and_loaded(dg.Tagger.train(treebank), folder):
        for exact in False, True:
            for query in tagger.tag, tagger.posteriors:
                query("w1 new", exact=exact)
            tagger.tag_sents(_text(5), exact=exact)
        tagger.next_tag("T1"), tagger.next_tag([("w1", "T1")]), tagger.evaluate(treebank[:5])


@job
def segmenting(folder: Path) -> None:
    for segmenter in _and_loaded(dg.Segmenter.train([line.replace(" ", "") for line in _text(50)], sweeps=2), folder):
        segmenter.segment("w1w2")


@job
def parsing(folder: Path) -> None:
    shapes = "(S (NP (N {})) (VP (V {}) (NP (D the) (N {}))))", "(S (NP (D a) (N {}) (N {})) (VP (V {})))"
    trees = [shapes[number % 2].format(*f"{line} a b".split()) for number, line in enumerate(_text(60))]
    (treebank := folder / "trees.mrg").write_text("\n".join(trees))
    for latent in 0, 2:
        for parser in _and_loaded(dg.Parser.train(treebank, latent=latent), folder):
            parser.parse("w1 w2 the new"), parser.score("w1 w2 the w1"), parser.evaluate(treebank)
            parser.children("NP"), parser.rule_prob("NP", ["D", "N"]), parser.sample(2, seed=0)
