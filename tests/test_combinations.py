"""Every kind of model with every job. The job agrees with a second route to its result, or is one that is refused."""

import math
import pickle
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from made_up import Language

import dirigram as dg
from dirigram import kenlm
from dirigram.cli import run

pytestmark = pytest.mark.filterwarnings("ignore:.*(no place for the tokenizer|KENLM_MAX_ORDER)")

_LANGUAGE = Language(1, words=150)
TEXT, MORE = _LANGUAGE.lines(200), _LANGUAGE.lines(25)
SENTENCES = [TEXT[0], TEXT[1], MORE[0]]
PROSE = [f"{one.capitalize()}. {two.capitalize()}!" for one, two in zip(TEXT[::2], TEXT[1::2], strict=True)]
AS_PROSE = {"tokenizer": "words", "lowercase": True, "split_sentences": True}
RELEASED = Path(__file__).parent / "released"
ROUNDED = 0.06  # how far a compact or quantised model may be from an exact one


def trained(text=TEXT, order=3, smoothing="kneser-ney", **options):
    return dg.train(text, order, smoothing, **options)


def reloaded(lm, path, **options):
    lm.save(path, **options)
    return dg.load(path)


KINDS = {
    "learned": lambda _: trained(smoothing="learned"),
    "pitman-yor": lambda _: trained(smoothing="pitman-yor", sweeps=3),
    "dirichlet": lambda _: trained(smoothing="dirichlet"),
    "witten-bell": lambda _: trained(smoothing="witten-bell"),
    "add-k": lambda _: trained(smoothing="add-k"),
    "cut-offs": lambda _: trained(cutoffs=[0, 1]),
    "classes": lambda _: trained(classes=True),
    "open": lambda _: trained(open_vocabulary=True),
    "frequencies": lambda _: trained(prior={"zebra": 1}),
    "background": lambda _: trained(prior=trained(MORE)),
    "prose": lambda _: trained(PROSE, **AS_PROSE),
    "characters": lambda _: trained(tokenizer="chars", lowercase=True),
    "morphs": lambda _: trained(tokenizer=dg.Segmenter.train(TEXT, "morph", sweeps=3, chains=1)),
    "order-1": lambda _: trained(order=1),
    "order-8": lambda _: trained(order=8),
    "counts": lambda _: trained(dg.Counts.from_text(PROSE, 3, **AS_PROSE), **AS_PROSE),
    "arpa": lambda folder: reloaded(trained(), folder / "m.arpa"),
    "compact": lambda folder: reloaded(trained(classes=True, open_vocabulary=True), folder / "m.dgm", compact=True),
    "probing": lambda folder: reloaded(trained(), folder / "m.bin"),
    "trie": lambda folder: reloaded(trained(), folder / "m.bin", structure="trie"),
    "released": lambda _: dg.load(RELEASED / "open-classes.dgm"),
}
UNCOUNTED = {"cut-offs", "background", "arpa", "compact", "probing", "trie"}
OPEN = {"open", "compact", "released"}
JOBS = {}


def job(refused=()):
    """Registers a check of a model, and the kinds that must refuse it."""
    return lambda check: JOBS.setdefault(check.__name__, (check, refused))


def tokens(lm, text=TEXT[0]):
    return [token for token, _, _ in lm.tokenize(text)]


def assert_same_scores(one, other, tolerance=1e-4):
    assert one.score_batch(SENTENCES) == pytest.approx(other.score_batch(SENTENCES), rel=tolerance)


def assert_sound(result, source):
    """It splits text as its source does, is as open, and sums to 1 without being scaled."""
    assert (result.tokenizer, result.closed is result) == (source.tokenizer, source.closed is source)
    closed, state = result.closed, result.closed.start()
    for token in tokens(source)[:3]:
        assert sum(10 ** closed.step(state, word)[0] for word in closed.vocabulary) == pytest.approx(1, abs=0.01)
        state = closed.step(state, token)[1]


@job()
def scoring(lm, folder):
    scores = pytest.approx(list(map(lm.score, SENTENCES)), rel=1e-4)
    assert lm.score_batch(SENTENCES) == scores
    assert lm.score_documents(SENTENCES)["log10_probability"] == scores
    table = lm.surprisal(SENTENCES, eos=True)
    assert np.bincount(table["item"], table["surprisal"]) * -math.log10(2) == scores
    assert lm.evaluate(SENTENCES).log10_probability == pytest.approx(lm.score("\n".join(SENTENCES)), rel=1e-4)


@job()
def predicting(lm, folder):
    *context, word = tokens(lm)[:3]
    assert_sound(lm, lm)
    assert sum(lm.explain(word, context)["probability"]) == pytest.approx(lm.prob(word, context), rel=1e-3)
    offers = lm.complete(first := TEXT[0].split()[0] + " ")
    assert len(offers) == 5
    if lm.tokenizer.name in ("whitespace", "words"):
        assert dict(offers) == pytest.approx({word: lm.prob(word, first) for word, _ in offers}, rel=1e-3)


@job(refused=UNCOUNTED)
def counting(lm, folder):
    ((word, count),) = lm.followers(k=1)
    low, high = lm.interval(word, kind="sampling")
    assert count == lm.count([word])
    assert 0 < low < lm.prob(word) < high


@job(refused=UNCOUNTED - {"cut-offs"})
def credible_interval(lm, folder):
    low, high = lm.interval(word := lm.predict(k=1)[0][0])
    assert low < lm.prob(word) < high


@job()
def adapting(lm, folder):
    user = lm.adapt(new_words=True)
    user.learn(SENTENCES * 3)
    user.save(folder / "user.dgm")
    for copy in lm.adapt(saved=folder / "user.dgm"), pickle.loads(pickle.dumps(user)):
        assert copy.score(MORE[0]) == pytest.approx(user.score(MORE[0]))
    assert user.score(MORE[0]) > lm.score(MORE[0])


@job(refused={"morphs"})
def searching(lm, folder):
    words = TEXT[1].split()[:3]
    for path, score in lm.best_paths([words[:1], words[1:], words[2:]], k=2):
        assert score == pytest.approx(lm.score(path), rel=1e-4)
    text, labels = " ".join(words), ["", " ", *"abcdefghijklmnopqrstuvwxyzé"]
    frames = 40 * np.eye(len(labels))[[column for letter in text for column in (labels.index(letter), 0)]]
    dg.CTCDecoder(labels, lm).save(folder)
    assert dg.CTCDecoder.load(folder).decode(frames) == text


@job()
def saving(lm, folder):
    for copy in reloaded(lm, folder / "a.dgm", counts=False), pickle.loads(pickle.dumps(lm)):
        assert_same_scores(copy, lm)
        assert copy.tokenizer == lm.tokenizer
    assert kenlm.Model(folder / "a.dgm").score(TEXT[0]) == pytest.approx(lm.score(TEXT[0]), rel=1e-4)


@job(refused={"probing"})
def compacting(lm, folder):
    assert_same_scores(small := reloaded(lm, folder / "a.dgm", compact=True), lm, ROUNDED)
    assert_sound(small, lm)


@job(refused={"probing", "classes", *OPEN})
def exporting(lm, folder):
    for name, options in ("a.arpa.gz", {}), ("a.bin", {}), ("b.bin", {"structure": "trie"}):
        assert reloaded(lm, folder / name, **options).score(tokens(lm)) == pytest.approx(lm.score(TEXT[0]), rel=1e-4)


@job(refused={"pitman-yor", *UNCOUNTED})
def updating(lm, folder):
    assert_sound(updated := lm.updated(MORE), lm)
    assert_same_scores(lm.updated(MORE, output=folder / "a.dgm"), updated)
    assert updated.score(MORE[0]) > lm.score(MORE[0])


@job(refused={"probing"})
def editing(lm, folder):
    word = lm.vocabulary[5]
    for edited in lm.pruned(1e-3), lm.distilled("1MB"), lm.restricted(20), lm.with_words({"ж": word}):
        assert_sound(edited, lm)
        assert_same_scores(reloaded(edited, folder / "a.dgm"), edited)


@job(refused={"probing", *OPEN})
def combining(lm, folder):
    assert_sound(trained(MORE, prior=lm), lm)
    assert_sound(mixed := dg.mix([lm, lm]), lm)
    assert_same_scores(mixed, lm, 0.1 if lm.parts.classes else 1e-4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return cache(lambda kind: KINDS[kind](tmp_path_factory.mktemp(kind)))


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_job_works_or_its_refusal_names_a_way(kind, name, model, tmp_path):
    (check, refused), lm = JOBS[name], model(kind)
    if kind not in refused:
        return check(lm, tmp_path)
    with pytest.raises(dg.InputError) as refusal:
        check(lm, tmp_path)
    message = str(refusal.value)
    named = re.search(r"lm(\.(?!save)\w+(\(\))?)+|(?<=set to )this model", message)
    if "prior=" in message and named:
        trained(MORE, prior=eval(named[0].replace("this model", "lm")))
    elif named:
        check(eval(named[0]), tmp_path)
    else:
        assert re.search("the ARPA file that it|Train on both texts|the default options|train it with one", message)


def test_counts_keep_their_tokenizer():
    counts, lm = dg.Counts.from_text(PROSE, 3, **AS_PROSE), trained(PROSE, **AS_PROSE)
    first = PROSE[0].split()[0]
    assert counts[first] == lm.count(first) > 0
    assert trained(counts).info() == lm.info() | {"lowercase": True, "split_sentences": True}
    with pytest.raises(dg.InputError, match="words in lower case with sentence splitting, which the model keeps"):
        trained(counts, tokenizer="chars")
    with pytest.raises(dg.InputError, match=r"split text differently: by words in lower case .* and by whitespace"):
        counts + dg.Counts.from_text(PROSE, 3)


@pytest.mark.parametrize("options", [["--lowercase"], ["--tokenizer", "chars"], ["--tokenizer", "words"]])
def test_a_tokenizer_that_would_hide_the_words_is_refused(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dg.Counts.from_text(PROSE, 2).save("counts.txt")
    trained(PROSE).save("m.arpa")
    for command in ["train", "counts.txt", "--from-counts"], ["convert", "m.arpa"]:
        assert run([*command, *options, "-o", "m.dgm"]) == 1
        assert "never gives many words" in capsys.readouterr().err


def test_a_kenlm_file_without_its_words_takes_a_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (lm := trained(tokenizer="chars")).save("m.arpa")
    assert run(["run-as", "build_binary", "-v", "m.arpa", "m.bin"]) == 0
    assert run(["convert", "m.bin", "--tokenizer", "chars", "-o", "m.dgm"]) == 0
    assert_same_scores(dg.load("m.dgm"), lm)


def test_neither_counts_nor_arpa_replace_a_model(tmp_path):
    trained().save(path := tmp_path / "m.dgm")
    with pytest.raises(dg.InputError, match="name of a model"):
        dg.Counts.from_text(TEXT, 2).save(path)
    assert run(["run-as", "ngram", "-lm", str(path), "-write-lm", str(path)]) == 1
    assert dg.load(path).info() == trained().info()


def test_a_user_model_needs_the_same_case(tmp_path):
    trained(PROSE, tokenizer="words").adapt().save(tmp_path / "user.dgm")
    with pytest.raises(dg.InputError, match="words in lower case"):
        trained(PROSE, tokenizer="words", lowercase=True).adapt(saved=tmp_path / "user.dgm")


def test_distilling_to_a_file_size_leaves_no_classes(model):
    assert model("classes").distilled("1MB").info()["kind"] == "back-off"


@pytest.mark.parametrize("unit", ["word", "morph"])
def test_an_open_vocabulary_over_a_segmenter_counts_characters_and_coins_pieces(unit):
    text = TEXT if unit == "morph" else [line.replace(" ", "") for line in TEXT]
    lm = trained(text, 1, tokenizer=dg.Segmenter.train(text, unit, sweeps=3, chains=1), open_vocabulary=True)
    result = lm.evaluate(text[:3])
    characters = sum(len(line) + 1 for line in text[:3])
    assert result.bits_per_character == pytest.approx(-result.log10_probability / math.log10(2) / characters)
    assert lm.parts.speller.spelled_out(["<unk>"], np.random.default_rng(0)) != ["<unk>"]


@pytest.mark.parametrize("rows", ["Zed,{0}\nQuux,\n", "Zed;{0}\n"])
def test_words_to_add_from_a_spreadsheet_are_not_taken_whole(rows, model, tmp_path):
    lm, path = model("learned"), tmp_path / "names.csv"
    path.write_text(rows := rows.format(lm.vocabulary[5]), "utf-8")
    with pytest.raises(dg.InputError, match="put a space or a tab"):
        lm.with_words(path)
    path.write_text(re.sub("[,;]", " ", rows) + "1,000\n", "utf-8")
    assert {"Zed", "1,000"} < set(lm.with_words(path).vocabulary)


def test_saving_a_decoder_again_keeps_the_counts_of_its_model(model, tmp_path):
    dg.CTCDecoder(["", " ", *"abcdefghijklmnopqrstuvwxyzé"], model("learned")).save(tmp_path)
    model("learned").save(tmp_path / "model.dgm")
    dg.CTCDecoder.load(tmp_path, alpha=1).save(tmp_path)
    assert dg.CTCDecoder.load(tmp_path).alpha == 1
    assert dg.load(tmp_path / "model.dgm").info()["counts"]


@pytest.mark.parametrize("options", [{"compact": True}, {"counts": False}])
def test_a_model_pickles_whole_after_a_smaller_one_has_replaced_its_file(options, tmp_path):
    (lm := reloaded(trained(), tmp_path / "m.dgm")).save(tmp_path / "m.dgm", **options)
    assert pickle.loads(pickle.dumps(lm)).info() == lm.info()


@pytest.mark.parametrize("command", ["build_binary m.dgm m.bin", "ngram -lm m.dgm -write-lm m.lm"])
def test_a_shim_says_that_the_tokenizer_is_lost(command, model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model("prose").save("m.dgm")
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert run(["run-as", *command.split()]) == 0
    assert "no place for the tokenizer (words in lower case" in capsys.readouterr().err
