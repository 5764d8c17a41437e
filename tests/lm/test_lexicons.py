"""Cutting a model down to a lexicon, and adding words to it."""

import numpy as np
import pytest
from backoff_oracle import is_closed, listed, worst_total

import dirigram as dg
from dirigram.cli import run
from dirigram.tables import new_words

CONTEXTS = ["", "the", "of the", "and", "it was", "unheard of"]


@pytest.fixture(scope="module")
def lines(manual_lines):
    return manual_lines[:330]


@pytest.fixture(scope="module")
def lm(lines):
    return dg.train(lines[:250], 3)


def ngrams(lm):
    return listed(lm.words, lm.parts.backoff.table)


def assert_proper(lm):
    assert is_closed(ngrams(lm))
    assert worst_total(lm.parts.backoff.table) < 1e-4


@pytest.mark.parametrize("edit", [lambda lm: lm, lambda lm: lm.pruned(size=3000), lambda lm: lm.pruned(order=1)])
def test_restricting_divides_each_context_by_what_is_left(lm, edit):
    lm, lexicon = edit(lm), {*lm.vocabulary[2::2], "the", "of", "and", "it", "was"}
    small = lm.restricted([*lexicon, "absent"])
    assert set(small.vocabulary) == lexicon | {"</s>", "<unk>"}
    kept = [lm.vocabulary.index(word) for word in small.vocabulary]
    for context in CONTEXTS:
        expected = lm.distribution(context)[kept]
        np.testing.assert_allclose(small.distribution(context), expected / expected.sum(), rtol=1e-4)
    assert_proper(small)


def test_no_unknown_word_is_left_above_the_unigrams(lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm = dg.train(lines, 3, vocabulary=200, output="lm.dgm")
    assert sum("<unk>" in ngram for ngram in ngrams(lm)) > 1
    (tmp_path / "words").write_text("\n".join(lm.vocabulary[2:100]), "utf-8")
    (tmp_path / "text").write_text("\n".join(lines), "utf-8")
    assert run(["convert", "lm.dgm", "--vocabulary", "words", "-o", "converted.arpa"]) == 0
    assert run(["train", "text", "--order=3", "--vocabulary=200", "--lexicon=words", "-o", "trained.arpa"]) == 0
    assert (tmp_path / "converted.arpa").read_bytes() == (tmp_path / "trained.arpa").read_bytes()
    small = dg.load("converted.arpa")
    assert [ngram for ngram in ngrams(small) if "<unk>" in ngram] == [("<unk>",)]
    assert_proper(small)
    assert len(lm.restricted(50).vocabulary) == 52


def rare_enough(lm):
    """Two words with several contexts that together stay below the limit on added probability."""
    frequency = new_words._frequencies(lm.parts.backoff.table)[1:]
    return [word for word, share in zip(lm.vocabulary, frequency, strict=True) if 0.001 < share < 0.0018][:2]


def test_a_new_word_behaves_like_its_pattern(lm):
    first, second = rare_enough(lm)
    more = lm.with_words({"Zorblax": first, "Quux": second})
    for ngram in filter(lambda ngram: first in ngram, ngrams(lm)):
        copy = [{first: "Zorblax", second: "Quux"}.get(word, word) for word in ngram]
        assert more.prob(copy[-1], copy[:-1], False) == pytest.approx(more.prob(ngram[-1], ngram[:-1], False), rel=1e-4)
    for context in CONTEXTS:
        total = 1 + lm.prob(first, context) + lm.prob(second, context)
        np.testing.assert_allclose(more.distribution(context)[:-2], lm.distribution(context) / total, rtol=1e-4)
    assert_proper(more)


def test_a_known_word_gains_its_patterns_probability(lm):
    pattern, word = rare_enough(lm)
    more = lm.with_words({word: pattern}, weight=2)
    assert more.vocabulary == lm.vocabulary
    for context in [ngram[:-1] for ngram in ngrams(lm) if ngram[-1] in (pattern, word)]:
        gain = 2 * lm.prob(pattern, context, False)
        expected = (lm.prob(word, context, False) + gain) / (1 + gain)
        assert more.prob(word, context, False) == pytest.approx(expected, rel=1e-4)
    assert_proper(more)


@pytest.mark.parametrize("like", [None, "the", "<unk>"])
@pytest.mark.parametrize("count", [1, 40])
def test_general_text_hardly_notices(lm, lines, like, count):
    more = lm.with_words({f"name{number}": like for number in range(count)} | {"was": like})
    assert more.evaluate(lines[250:]).perplexity == pytest.approx(lm.evaluate(lines[250:]).perplexity, rel=0.01)
    assert more.prob("<unk>", bos=False) == pytest.approx(lm.prob("<unk>", bos=False), rel=0.01)
    assert is_closed(ngrams(more))
    for context in *CONTEXTS, "name0", "of name0":
        assert sum(more.prob(word, context) for word in more.vocabulary) == pytest.approx(1, abs=1e-4)


def test_a_listed_word_is_the_average_rare_word(lm):
    more, rare = lm.with_words(["Zorblax"]), new_words.rare_words(lm.parts.backoff.table) - 1
    for context in "the", "a":
        expected = lm.distribution(context, bos=False)[rare].mean()
        assert more.prob("Zorblax", context, bos=False) == pytest.approx(expected, rel=0.01)
    assert more.prob("of", "Zorblax", bos=False) > more.prob("of", bos=False)


@pytest.mark.parametrize("options", [{"classes": True}, {"open_vocabulary": True}, {"compact": True}, {"order": 1}])
def test_other_kinds_of_model(options, lines):
    lm = dg.train(lines[:250], **{"order": 3} | options)
    more = lm.with_words({"Zorblax": "the", "Quux": None})
    assert more.info()["kind"] == lm.info()["kind"]
    assert more.prob("Zorblax", "of") > more.prob("Quux", "of") > 0
    assert more.evaluate(lines[250:]).perplexity == pytest.approx(lm.evaluate(lines[250:]).perplexity, rel=0.01)
    for model in more, lm.restricted(100):
        assert sum(model.prob(word, "of") for word in model.vocabulary) == pytest.approx(1, abs=1e-4)


def test_the_command_reads_words_and_patterns(lm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm.save("lm.dgm")
    (tmp_path / "names").write_text("Zorblax\tthe\r\n\r\nQuux\r\n", "utf-8-sig")
    assert run(["add-words", "lm.dgm", "names", "-o", "more.dgm"]) == 0
    assert dg.load("more.dgm").score("Zorblax Quux") == lm.with_words({"Zorblax": "the", "Quux": None}).score(
        "Zorblax Quux"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lm: lm.restricted(["absent"]), "none of the lexicon"),
        (lambda lm: lm.restricted([]), "no words"),
        (lambda lm: lm.restricted(None), "give the words"),
        (lambda lm: lm.with_words([]), "no words"),
        (lambda lm: lm.with_words(3), "list of words"),
        (lambda lm: lm.with_words(["<unk>"]), "marker"),
        (lambda lm: lm.with_words(["New York"]), "New York"),
        (lambda lm: lm.with_words({"a": "absent"}), "not a word of the model"),
        (lambda lm: lm.with_words({"a": "</s>"}), "not a word of the model"),
        (lambda lm: lm.with_words(["a"], weight=0), "positive"),
    ],
)
def test_refusals(lm, call, message):
    with pytest.raises(dg.InputError, match=message):
        call(lm)


def test_too_many_copies_are_refused_and_a_list_works(lm, monkeypatch):
    monkeypatch.setattr(new_words, "_MOST_COPIES", 30_000)
    names = [f"name{number}" for number in range(30)]
    with pytest.raises(dg.InputError, match="plain list"):
        lm.with_words(dict.fromkeys(names, "the"))
    assert "name0" in lm.with_words(names)
