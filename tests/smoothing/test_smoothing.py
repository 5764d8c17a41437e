"""The learned smoothings' kernels against slow, obvious versions."""

import numpy as np
import pytest

from dirigram.counts.base import Level
from dirigram.counts.detail import GRAIN, Detail, word_traits
from dirigram.smoothing.concentrations import fit_concentrations
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.learned import network
from dirigram.smoothing.learned.cases import observe
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.rule import smooth

DISCOUNTS = ((0.6, 1.1, 1.4),) * 2
WORDS = 50


@pytest.fixture(scope="module")
def level():
    """300 contexts of 0 to 8 entries, which is more than two tiles of each."""
    random = np.random.default_rng(0)
    sizes = random.integers(0, 9, 300)
    context = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    word = np.concatenate([np.sort(random.choice(WORDS, size, replace=False)) for size in sizes]).astype(np.uint32)
    count = random.integers(1, 20, len(word))
    continuations, repeats = random.integers(1, count + 1), random.integers(0, count)
    traits = word_traits(random.integers(30, 500, WORDS), *random.integers(1, 30, (3, WORDS)))
    ends = random.integers(WORDS, size=(2, len(sizes)), dtype=np.uint32)
    detail = Detail(repeats.astype(np.float32), *ends, random.uniform(0.1, 1, len(sizes)).astype(np.float32), traits)
    lower = random.uniform(0.001, 0.1, len(word))
    return Level(2, len(sizes), context, word, *np.array([count, continuations, lower], np.float32), detail)


def random_rule(scale):
    random, neutral = np.random.default_rng(1), Learned.neutral(2)
    shapes = neutral.entry_weights.shape, neutral.context_weights.shape
    return Learned(*(random.normal(0, scale, shape).astype(np.float32) for shape in shapes), DISCOUNTS)


def slow_network(weights, rows):
    activity = rows @ weights[:, :-2].T + weights[:, -2]
    activity[:, :-1] = np.maximum(activity[:, :-1], 0)
    return activity @ weights[:, -1]


def test_a_network_and_its_gradient():
    random = np.random.default_rng(0)
    weights = random_rule(0.3).context_weights[:1]
    rows, slopes = random.normal(size=(network.TILE, weights.shape[2] - 2)), random.normal(size=network.TILE)
    batch = network.Batch.blank(1, *rows.shape)
    batch.rows[0], batch.features[0, 0] = len(rows), rows.T.ravel()
    network.forward(weights, batch)
    np.testing.assert_allclose(batch.output[0, 0], slow_network(weights[0], rows), atol=1e-4)

    batch.output[0, 0], gradient = slopes, np.zeros_like(weights)
    network.backward(weights, batch, gradient)
    for place in np.ndindex(weights[0].shape):
        step = np.zeros(weights[0].shape)
        step[place] = 1e-7
        rise = slopes @ (slow_network(weights[0] + step, rows) - slow_network(weights[0] - step, rows))
        assert gradient[0][place] == pytest.approx(rise / 2e-7, abs=1e-3)


def test_a_rule_that_has_learned_nothing_is_kneser_ney(level):
    for ours, theirs in zip(smooth(random_rule(0), level), smooth(KneserNey(DISCOUNTS), level), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)


@pytest.mark.parametrize("scale", [0.3, 100])
def test_any_weights_only_divide_a_contexts_tables(scale, level):
    kept, strength = random_rule(scale).split(level)
    assert kept.min() > 0
    assert strength[np.unique(level.context)].min() > 0
    np.testing.assert_allclose(level.sums(kept) + strength, level.sums(level.continuations), rtol=1e-5)


def test_the_fit_sees_the_features_that_smoothing_uses(level):
    """The back-off weights follow from the stored features, to within their rounding to bytes."""
    rule, contexts = random_rule(0.1), np.unique(level.context).astype(np.int64)
    cases = observe(rule, level, np.arange(len(contexts)), contexts, np.full(len(contexts), -1))
    odds = cases.odds * np.exp(
        4 * np.arcsinh(slow_network(rule.context_weights[1], cases.context_features * GRAIN) / 2)
    )
    backoff = smooth(rule, level)[1][contexts]
    np.testing.assert_allclose(backoff / (1 - backoff), odds, rtol=0.04)

    sizes = np.bincount(level.context)[contexts]
    traits = level.detail.traits.view(np.int8).reshape(WORDS, -1)
    np.testing.assert_allclose(cases.context_features[:, 2] * GRAIN, 1 / sizes, atol=GRAIN / 2)
    np.testing.assert_array_equal(cases.context_features[:, -4:], traits[level.detail.first_word[contexts]])


def test_concentrations_are_recovered_from_draws_of_a_known_prior():
    random, concentration, outcomes, size = np.random.default_rng(0), 7.0, 20, 20_000
    truth = random.dirichlet(np.full(outcomes, concentration / outcomes), size)
    totals = random.integers(1, 30, size)
    count = random.multinomial(totals, truth)[np.arange(size), random.multinomial(1, truth).argmax(axis=1)]
    fitted = fit_concentrations(count[None], totals[None], np.full(size, 1 / outcomes), np.zeros(size, np.uint8))
    assert fitted == pytest.approx((concentration,), rel=0.07)
