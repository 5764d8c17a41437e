"""The textbook baselines, against values worked by hand and against nltk.lm."""

from itertools import product

import pytest

import dirigram as dg
from dirigram.shards.workspace import Workspace

TEXT = ["a b a c", "b a b", "a b"]  # a 4, b 4, c 1, </s> 3; with <unk> there are 5 outcomes
LEXICON = ["Mary", "sees", "something", "John", "."]
BASELINES = "mle", "add-k", "witten-bell"


def test_a_flat_prior_over_a_lexicon():
    lm = dg.train(["Mary sees something"], 1, "add-k", vocabulary=LEXICON, eos=False, unk=False)
    assert [lm.prob(word) for word in LEXICON] == pytest.approx([2 / 8, 2 / 8, 2 / 8, 1 / 8, 1 / 8])
    assert lm.prob("</s>") == lm.prob("zebra") == 0
    assert lm.interval("Mary") == pytest.approx(dg.Beta(2, 6).interval(0.95), rel=1e-3)
    assert lm.updated(["John"]).prob("John") == pytest.approx(2 / 9)


@pytest.mark.parametrize(
    ("options", "word", "context", "expected"),
    [
        ({"smoothing": "mle"}, "b", "a", 3 / 4),
        ({"smoothing": "mle"}, "a", "a", 0),
        ({"smoothing": "mle", "eos": False}, "a", "b", 1),
        ({"smoothing": "add-k"}, "b", "a", (3 + 1) / (4 + 5)),
        ({"smoothing": "add-k", "k": 0.5}, "a", "a", 0.5 / (4 + 2.5)),
        ({"smoothing": "add-k", "unk": False}, "a", "", (2 + 1) / (3 + 4)),
        ({"smoothing": "add-k"}, "a", "zebra", 1 / 5),
        ({"smoothing": "witten-bell"}, "a", "zebra", (4 + 4 / 5) / (12 + 4)),
        ({"smoothing": "witten-bell"}, "b", "a", (3 + 2 * 0.3) / (4 + 2)),
    ],
)
def test_bigrams_worked_by_hand(options, word, context, expected):
    assert dg.train(TEXT, 2, **options).prob(word, context) == pytest.approx(expected, rel=1e-6, abs=0)


def test_add_k_counts_short_contexts_only_at_the_start_of_a_sentence(sample_text, monkeypatch):
    lm = dg.train(TEXT, 4, "add-k")
    assert [lm.prob("a"), lm.prob("b", "a"), lm.prob("a", "c c b")] == pytest.approx([3 / 8, 3 / 7, 1 / 5])
    expected = dg.train(sample_text, 4, "add-k").evaluate(sample_text)
    monkeypatch.setattr(Workspace, "shard_tokens", 50)
    assert dg.train(sample_text, 4, "add-k").evaluate(sample_text) == expected


@pytest.mark.parametrize(("smoothing", "eos"), list(product(BASELINES, (True, False))))
def test_sums_files_updates_and_intervals(smoothing, eos, tmp_path):
    lm = dg.train(TEXT, 3, smoothing, eos=eos, output=tmp_path / "whole.dgm")
    for context in "", "a", "a b", "c c", "zebra":
        assert sum(lm.prob(word, context) for word in lm.vocabulary) == pytest.approx(1, abs=1e-5)
        low, high = lm.interval("a", context)
        assert 0 <= low <= lm.prob("a", context) <= high <= 1 + 1e-6
    dg.train(TEXT[:2], 3, smoothing, eos=eos).updated(TEXT[2:], output=tmp_path / "updated.dgm")
    assert (tmp_path / "updated.dgm").read_bytes() == (tmp_path / "whole.dgm").read_bytes()
    assert dg.load(tmp_path / "whole.dgm").info()["smoothing"] == smoothing


def test_against_nltk(sample_text):
    """It counts <s> as an outcome, and its unigrams are not smoothed. So those are compared apart from the rest."""
    nltk_lm = pytest.importorskip("nltk.lm")
    from nltk.lm.preprocessing import padded_everygram_pipeline

    sentences = [line.split() for line in sample_text.read_text().splitlines()]
    theirs = dict(zip(BASELINES, (nltk_lm.MLE(2), nltk_lm.Lidstone(0.3, 2), nltk_lm.WittenBellInterpolated(2))))  # noqa: B905
    for model in theirs.values():
        model.fit(*padded_everygram_pipeline(2, sentences))
    mle, bell = dg.train(sentences, 2, "mle"), dg.train(sentences, 2, "witten-bell")
    add_k = dg.train(sentences, 2, "add-k", k=0.3, vocabulary=[*mle.vocabulary, "in-place-of-the-start"])
    for context, word in product(sentences[0], [*sentences[1], "</s>"]):
        assert mle.prob(word, context) == pytest.approx(theirs["mle"].score(word, [context]), rel=1e-5)
        assert add_k.prob(word, context) == pytest.approx(theirs["add-k"].score(word, [context]), rel=1e-5)
        own, weight = theirs["witten-bell"].estimator.alpha_gamma(word, (context,))
        assert bell.prob(word, context) == pytest.approx(own + weight * bell.prob(word, bos=False), rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 1}, 'k is for smoothing="add-k"'),
        ({"smoothing": "add-k", "k": 0}, "positive"),
        ({"eos": False}, "textbook smoothings"),
        ({"smoothing": "mle", "unk": False, "vocabulary": ["a", "b"]}, "1 of the text's tokens"),
        ({"smoothing": "mle", "unk": False, "open_vocabulary": True}, "do not go with"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.train(TEXT, 2, **options)
