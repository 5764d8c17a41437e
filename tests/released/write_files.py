"""Writes the version 1 files beside it, and what they answer. It was run with release 0.1.0 (d574940):

    git worktree add ../release d574940
    PYTHONPATH=../release/src:tests python tests/released/write_files.py

The files stand for those that users have saved, so never write them again with a later version.
"""

import io
import json
import tempfile
from collections import Counter
from pathlib import Path

import sentencepiece
from made_up import Language
from released.answers import ANSWERS, FOLDER, intervals, scores, updates

import dirigram as dg

EXAMPLES = FOLDER.parent.parent / "examples"


def pieces_model(lines, path):
    """Trained from an iterator, since SentencePiece stores the paths that it is given."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, vocab_size=120, normalization_rule_name="identity"
    )
    path.write_bytes(model.getvalue())
    return path


def language_models(long, scratch):
    short, general = long[:100], dg.train(Language(1, words=300).lines(100), 3, "kneser-ney")
    general.save(scratch / "general.arpa")
    frequencies = Counter(" ".join(long[100:200]).split())
    letters = sorted(set("".join(frequencies)))
    row = {letter: (0.1 if letter in "nrs" else 0.7 / (len(letters) - 3)) for letter in letters}
    chain = dg.MarkovChain({state: row for state in [dg.MarkovChain.START, *letters] if state not in list("nrs")})
    return {
        "learned": dg.train(long, 3),
        "kneser-ney": dg.train(short, 5, "kneser-ney"),
        "dirichlet": dg.train(short, 3, "dirichlet"),
        "given-concentration": dg.train(short, 2, "dirichlet", concentration=[float("inf"), 10]),
        "cutoffs": dg.train(short, 3, cutoffs=[0, 0, 1]),
        "fixed-vocabulary": dg.train(short, 2, vocabulary=80),
        "no-counts": dg.train(short, 3, counts=False),
        "prior-model": dg.train(short, 3, prior=general),
        "prior-frequencies": dg.train(short, 2, prior=frequencies),
        "prior-measure": dg.train(short, 2, prior=chain),
        "classes": dg.train(long, 3, classes=True),
        "classes-prior": dg.train(short, 2, classes=True, prior=general),
        "open": dg.train(short, 2, open_vocabulary=True),
        "open-classes": dg.train(short, 3, open_vocabulary=True, classes=True),
        "open-characters": dg.train(short, 3, open_vocabulary=True, tokenizer="chars"),
        "words-tokenizer": dg.train([f"{line}, {line}." for line in short], 2, tokenizer="words"),
        "sentencepiece": dg.train(short, 2, tokenizer=pieces_model(short, scratch / "pieces.model")),
        "from-arpa": dg.load(scratch / "general.arpa"),
        "mixed-pruned": dg.mix([general, dg.train(short, 3)], [0.3, 0.7]).pruned(size=800),
    }


def main():
    language = Language(0, words=300)
    long, more, fresh = language.lines(1000), language.lines(12), language.lines(12)
    sentences = [*fresh, long[0], long[1], f"{long[2]}, zürich."]
    with tempfile.TemporaryDirectory() as scratch:
        models = language_models(long, Path(scratch))
    for name, other in ("learned", models["learned"]), ("classes", models["classes"].backoff):
        assert other.score(fresh[0]) != dg.train(long, 3, "kneser-ney").score(fresh[0]), f"{name} learned nothing"
    assert models["classes"].evaluate(fresh).perplexity < 0.97 * models["learned"].evaluate(fresh).perplexity
    models["tagger"] = dg.Tagger.train(EXAMPLES / "sample.conllu")
    models["parser"] = dg.Parser.train(EXAMPLES / "trees.mrg", latent=1, subcategories=4)

    recorded = {"sentences": sentences, "more": more, "models": {}}
    for name, trained in models.items():
        trained.save(FOLDER / f"{name}.dgm")
        model = dg.load(FOLDER / f"{name}.dgm")
        answers = recorded["models"][name] = {"info": model.info(), "scores": scores(model, sentences)}
        if model.info().get("counts"):
            answers |= {"intervals": intervals(model, sentences), "updates": updates(model, sentences, more)}
    rounded = json.loads(json.dumps(recorded), parse_float=lambda digits: float(f"{float(digits):.8g}"))
    ANSWERS.write_text(json.dumps(rounded, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
