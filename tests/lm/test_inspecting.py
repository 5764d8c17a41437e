"""Surprisal tables, counts, explanations and sampling intervals."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import entropy

import dirigram as dg
from dirigram.cli import run

BITS = np.log2(10)
TEXT = "Mary  sees the Zorblax.\n\nthe old sailor sings , naïve!"
KINDS = {
    "learned": {},
    "dirichlet": {"smoothing": "dirichlet"},
    "unigrams": {"order": 1},
    "classes": {"classes": True, "open_vocabulary": True},
    "fixed": {"vocabulary": 30, "smoothing": "kneser-ney"},
    "fixed and learned": {"vocabulary": 30},
    "cut-offs": {"cutoffs": [0, 1, 2]},
    "words": {"tokenizer": "words", "lowercase": True},
    "chars": {"tokenizer": "chars", "order": 5},
    "pieces": {},
    "pruned": {},
    "probing": {},
    "compact": {},
}


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


@pytest.fixture(scope="module", params=KINDS)
def model(request, sample_text, tmp_path_factory):
    options, folder = {"order": 3} | KINDS[request.param], tmp_path_factory.mktemp("inspecting")
    if request.param == "pieces":
        trainer = pytest.importorskip("sentencepiece").SentencePieceTrainer
        trainer.train(input=sample_text, model_prefix=folder / "sp", vocab_size=60, minloglevel=2)
        options["tokenizer"] = folder / "sp.model"
    model = dg.train(sample_text, **options)
    if request.param in ("probing", "compact"):
        path = folder / ("model.bin" if request.param == "probing" else "model.dgm")
        model.save(path, compact=request.param == "compact")
        return dg.load(path)
    return model.pruned(size=300) if request.param == "pruned" else model


def test_a_row_for_each_written_word_and_the_rows_add_up_to_the_score(model):
    table = model.surprisal(["", TEXT, "the lamp "], eos=True)
    assert list(table) == ["item", "word", "start", "end", "surprisal", "entropy", "unknown"]
    assert table["word"] == [*TEXT.replace("\n\n", " </s> ").split(), "</s>", "the", "lamp", "</s>"]
    assert table["item"].tolist() == [1] * 12 + [2] * 3
    written = [TEXT[start:end] for start, end in zip(table["start"][:12], table["end"][:12], strict=True)]
    assert written == [word.replace("</s>", "") for word in table["word"][:12]]
    assert table["surprisal"][:12].sum() == pytest.approx(-BITS * model.score(TEXT), rel=1e-5)
    assert table["surprisal"][-2] == pytest.approx(
        -BITS * (model.score("the lamp", eos=False) - model.score("the", eos=False)), abs=1e-4
    )
    assert table["unknown"][[3, 10, 12]].tolist() == [True, True, False]
    words = np.array(table["word"]) != "</s>"
    np.testing.assert_allclose(model.surprisal(["", TEXT, "the lamp "])["surprisal"], table["surprisal"][words])


def test_entropy_is_that_of_the_whole_distribution(model, lines):
    for line in *lines[:4], "Zorblax the the":
        table = model.surprisal(line, unit="token", eos=True)
        tokens = table["word"]
        assert tokens[:-1] == [token for token, _, _ in model.tokenize(line)]
        expected = [entropy(model.distribution(tokens[:place]), base=2) for place in range(len(tokens))]
        np.testing.assert_allclose(table["entropy"], expected, atol=1e-4)


def test_empty_texts_give_empty_columns(model):
    for texts in [], [""], " ":
        assert {name: len(column) for name, column in model.surprisal(texts, eos=True).items()} == dict.fromkeys(
            model.surprisal("a"), 0
        )


def test_the_parts_of_an_explanation_add_up(model, lines):
    tokens = [token for token, _, _ in model.tokenize(f"{lines[0]} the ж")]
    tokens[-1] = "<unk>" if model.tokenizer.subwords else tokens[-1]  # alone, ж would start with a gap
    for place, token in enumerate([*tokens, "</s>"]):
        table = model.explain(token, tokens[:place])
        assert sum(table["probability"]) == pytest.approx(model.prob(token, tokens[:place]))
        assert sum(table["share"]) == pytest.approx(1)
        assert min(table["share"]) > -1e-4 or not model.info()["counts"]


@pytest.mark.parametrize("text", ["Mary saw something .", "Mary saw something . <unk>"])
def test_an_explanation_worked_by_hand(text):
    """Every word has the base 1/7, the unigrams have α = 7 and the bigrams α = 2."""
    lm, tokens = dg.train([text, "John saw"], 2, "dirichlet", concentration=[7, 2]), len(text.split()) + 4
    table = lm.explain("something", "saw")
    assert table["source"] == ["2-gram", "1-gram", "prior"]
    assert table["ngram"] == ["saw something", "something", None]
    assert (table["count"], table["context_count"]) == ([1, 1, None], [2, tokens, None])
    assert table["probability"] == pytest.approx([1 / 4, 0.5 / (tokens + 7), 0.5 / (tokens + 7)], rel=1e-5)


def test_the_shares_of_classes_are_the_gates(lines):
    lm = dg.train(lines, 3, classes=True)
    tables = [lm.explain(word, "Mary sees") for word in lm.vocabulary]
    assert tables[0]["source"][-1].endswith(" classes")
    mixture = lm.parts.classes.mixture
    inputs = mixture.inputs(np.array([*lm.parts.context_ids("Mary sees", True), 1], np.uint32))
    weights = mixture.gate[inputs.rows[-1]].prod(axis=0) * inputs.mass[-1]
    totals = np.sum([table["probability"] for table in tables], axis=0)
    np.testing.assert_allclose([totals[2:4].sum(), totals[1], totals[0]], weights[:3] / weights.sum(), rtol=1e-3)


def test_counts_and_followers_are_those_of_the_text(lines):
    lm, expected = dg.train(lines, 3, tokenizer="words"), Counter()
    for tokens in (["<s>", *line.split(), "</s>"] for line in lines):
        expected.update(" ".join(tokens[i : i + n]) for n in (1, 2, 3) for i in range(len(tokens) - n + 1))
    assert {ngram: lm.count(ngram) for ngram in expected} == expected
    assert lm.count("the the") == lm.count("Zorblax") == lm.count("</s> the") == 0
    assert lm.count("") == lm.info()["tokens"]
    for context in "the", "<s>", "<s> Mary", "sees the":
        found = lm.followers(context, None)
        assert sum(count for _, count in found) == expected[context]
        assert found == sorted(((word, expected[f"{context} {word}"]) for word, _ in found), key=lambda pair: -pair[1])
        assert lm.followers(context, 2) == found[:2]
    assert lm.followers("Zorblax") == lm.followers("the the") == []
    assert lm.followers(k=1) == [("the", expected["the"])]


def test_refusals(lines):
    lm = dg.train(lines, 2, tokenizer="words")
    for message, call in {
        "higher order": lambda: lm.count("a b c"),
        "at most 1": lambda: lm.followers("a b"),
        "fixed vocabulary": lambda: dg.train(lines, 2, vocabulary=5).count("lamp"),
        "followers need the training counts": lambda: lm.pruned(size=200).count("the"),
        "intervals need the training counts": lambda: lm.pruned(size=200).surprisal("the", level=0.9),
        "one token": lambda: lm.explain("lamp."),
        "'word' or 'token'": lambda: lm.surprisal("the", unit="line"),
        "'credible' or 'sampling'": lambda: lm.interval("the", kind="other"),
        "level": lambda: lm.surprisal("the", level=90),
        "stimuli.csv": lambda: lm.surprisal("stimuli.csv"),
    }.items():
        with pytest.raises(dg.InputError, match=message):
            call()


def test_sampling_intervals_are_finite_and_the_same_in_tables(lines):
    lm = dg.train(lines, 3, tokenizer="words")
    table, wider = (lm.surprisal("Mary lamp Zorblax.", level=level) for level in (0.9, 0.99))
    assert (table["low"] < table["surprisal"]).all()
    assert ((table["surprisal"] < table["high"]) & (table["high"] < wider["high"]) & (wider["high"] < 99)).all()
    low, high = lm.interval("Zorblax.", "Mary lamp", 0.9, kind="sampling")
    assert -np.log2([high, low]) == pytest.approx([table["low"][2], table["high"][2]], abs=1e-4)


def test_sampling_intervals_cover_the_estimates_of_another_sample(corpus):
    text, test = (corpus(f"ptb/{part}.txt").read_text().splitlines() for part in ("train", "test"))
    one, other = (dg.train(text[start::4], 4, "kneser-ney").surprisal(test[:500], level=0.9) for start in (0, 2))
    assert 0.85 < np.mean((one["low"] <= other["surprisal"]) & (other["surprisal"] <= one["high"])) < 0.95


def test_the_plot_has_the_words_and_their_intervals(lines):
    pytest.importorskip("matplotlib").use("Agg")
    lm = dg.train(lines, 3)
    ax, table = dg.plot.surprisal(lm, "Mary sees $x$"), lm.surprisal("Mary sees $x$", level=0.9)
    assert [label.get_text() for label in ax.get_xticklabels()] == table["word"]
    np.testing.assert_allclose([segment[1, 1] for segment in ax.collections[0].get_segments()], table["high"])


def test_commands(lines, tmp_path, monkeypatch, capfd):
    def command(line, *more):
        status = run([*line.split(), *more])
        out, error = capfd.readouterr()
        return error if status else out

    monkeypatch.chdir(tmp_path)
    (lm := dg.train(lines, 3, tokenizer="words")).save("lm.dgm")
    (tmp_path / "stimuli.csv").write_text('\ufeffitem;sentence\n7;"Mary sings, =1+1"\n9;the lamp\n', "utf-8")
    assert command("surprisal lm.dgm stimuli.csv --field sentence --level 0.9 -o words.csv") == ""
    rows = list(csv.DictReader((tmp_path / "words.csv").read_text().splitlines()))
    assert [(row["item"], row["lm_item"], row["word"]) for row in rows[1:4]] == [
        ("7", "0", "sings,"),
        ("7", "0", "'=1+1"),
        ("9", "1", "the"),
    ]
    expected = lm.surprisal("stimuli.csv", field="sentence", level=0.9)
    assert list(rows[0]) == list(expected)
    assert [float(row["high"]) for row in rows] == pytest.approx(expected["high"])
    assert "stimuli.csv" in command("surprisal lm.dgm stimuli.csv --field sentence -o stimuli.csv")
    assert "'item', 'sentence'" in command("surprisal lm.dgm stimuli.csv")
    assert "dirigram occurrences MODEL NGRAM" in command("count lm.dgm the")
    assert command("occurrences lm.dgm", "sees the") == f"{lm.count('sees the')}\n"
    assert command("followers lm.dgm sees -k 1") == "{}\t{}\n".format(*lm.followers("sees")[0])
    assert command("explain lm.dgm the sees").split()[-1] == "100.0%"
    assert [row["share"] for row in json.loads(command("explain lm.dgm the sees --json"))] == lm.explain("the", "sees")[
        "share"
    ]
    assert (
        json.loads(command("predict lm.dgm sees -k 1 --sampling --json"))[0]["low"]
        == lm.interval("the", "sees", kind="sampling")[0]
    )


def test_an_impossible_word_has_infinite_surprisal_and_is_not_offered():
    lm = dg.train(["a b", "c b"], 2, "mle")
    assert lm.surprisal("a c b")["surprisal"].tolist() == pytest.approx([1, np.inf, 0], abs=1e-5)
    assert [word for word, _ in lm.complete("a ")] == ["b"]
