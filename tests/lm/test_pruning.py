"""Pruning, against a Markov chain over whole histories."""

import itertools

import numpy as np
import pytest
from backoff_oracle import is_closed, listed, logp, worst_total

import dirigram as dg
from dirigram.tables import marginals
from dirigram.tables.links import suffix_links
from dirigram.tables.normalising import with_own_probabilities


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


@pytest.fixture(scope="module")
def model(lines):
    return dg.train(lines[::2], 4, "kneser-ney")


@pytest.fixture(scope="module")
def toy():
    """A trigram model, its entries, and the stationary probability of each whole history with each next word."""
    rng = np.random.default_rng(0)
    text = [rng.choice(list("abcde"), rng.integers(1, 7), p=[0.5, 0.2, 0.15, 0.1, 0.05]).tolist() for _ in range(40)]
    model = dg.train(text, 3, "kneser-ney")
    entries, mass = listed(model.words, model.parts.backoff.table), {("<s>",): 1.0}
    for _ in range(60):
        joint = {(*h, w): p * 10 ** logp(entries, (*h, w)) for h, p in mass.items() for w in model.vocabulary}
        mass = {}
        for ngram, p in joint.items():
            history = ("<s>",) if ngram[-1] == "</s>" else ngram[-2:]
            mass[history] = mass.get(history, 0) + p
    return model, entries, joint


def entropy(entries, joint):
    return -np.log(10) * sum(p * logp(entries, ngram) for ngram, p in joint.items())


def test_marginals_are_the_stationary_distribution(toy, monkeypatch):
    model, entries, joint = toy
    monkeypatch.setattr(marginals, "_SETTLING_STEPS", 30)
    expected = [sum(p for whole, p in joint.items() if whole[-len(ngram) :] == ngram) for ngram in entries]
    links = suffix_links(model.parts.backoff.table.trie)
    found = marginals.marginals(
        model.parts.backoff.table, links, with_own_probabilities(model.parts.backoff.table, links)[1]
    ).joint
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize("threshold", [1e-4, 1e-3])
def test_the_threshold_bounds_the_rise_in_perplexity_for_each_ngram(toy, threshold):
    model, entries, joint = toy
    smaller = model.pruned(threshold)
    kept = listed(smaller.words, smaller.parts.backoff.table)
    rise = entropy(kept, joint) - entropy(entries, joint)
    assert 0.05 < rise / (threshold * (len(entries) - len(kept))) < 1


def test_a_lowered_order_predicts_the_marginals(toy):
    model, _, joint = toy
    bigrams = model.pruned(order=2)
    expected = sum(p for ngram, p in joint.items() if ngram[-2:] == ("a", "b"))
    expected /= sum(p for ngram, p in joint.items() if ngram[-2] == "a")
    assert bigrams.order == 2 and bigrams.prob("b", "c a") == pytest.approx(expected, rel=2e-3)
    assert bigrams.parts.backoff.table.trie.sizes == model.parts.backoff.table.trie.sizes[:2]


@pytest.mark.parametrize(
    "limits", [{"threshold": 1e-4}, {"threshold": 10}, {"size": 1000}, {"order": 1}, {"size": 600, "order": 3}]
)
def test_the_result_is_closed_and_normalised_and_survives_arpa(model, lines, limits, tmp_path):
    smaller = model.pruned(**limits)
    entries = listed(smaller.words, smaller.parts.backoff.table)
    assert is_closed(entries) and entries.keys() < listed(model.words, model.parts.backoff.table).keys()
    assert len(entries) == limits.get("size", len(entries))
    assert worst_total(smaller.parts.backoff.table) < 1e-5
    smaller.save(tmp_path / "small.arpa")
    np.testing.assert_allclose(
        dg.load(tmp_path / "small.arpa").score_batch(lines), smaller.score_batch(lines), rtol=1e-6
    )


def test_more_pruning_costs_more_and_none_costs_nothing(model, lines):
    scores = [model.pruned(threshold).score_batch(lines[::2]).sum() for threshold in (0, 1e-4, 1e-3, 1e-2)]
    assert scores[0] == pytest.approx(model.score_batch(lines[::2]).sum(), rel=1e-6)
    assert all(before > after for before, after in itertools.pairwise(scores))


@pytest.mark.parametrize(("text", "order"), [(["a b a"] * 1000, 12), (["red fox", "red hen"], 3), (["a"], 1)])
def test_tiny_and_repetitive_models(text, order):
    model = dg.train(text, order)
    for smaller in model.pruned(1e-8), model.pruned(size=len(model.words)), model.pruned(order=min(order, 2)):
        assert worst_total(smaller.parts.backoff.table) < 1e-5 and np.isfinite(smaller.score("hen b unseen"))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({}, "say how far"),
        ({"threshold": -1}, "0 or more"),
        ({"threshold": float("nan")}, "finite"),
        ({"size": 5}, "unigrams always stay"),
        ({"order": 5}, "from 1 to 4"),
    ],
)
def test_bad_limits(model, limits, message):
    with pytest.raises(dg.InputError, match=message):
        model.pruned(**limits)


def test_pruning_beats_cut_offs_and_lowering_nears_training(corpus):
    train, valid = corpus("ptb/train.txt"), corpus("ptb/valid.txt")
    full, cut = dg.train(train, 4), dg.train(train, 4, cutoffs=[0, 1, 2])
    assert (
        full.pruned(size=len(cut.parts.backoff.table.logp)).evaluate(valid).perplexity < cut.evaluate(valid).perplexity
    )
    bigrams = dg.train(train, 2)
    assert full.pruned(order=2).evaluate(valid).perplexity < 1.015 * bigrams.evaluate(valid).perplexity
