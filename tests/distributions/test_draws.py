"""Seeded goodness-of-fit tests of every sampler."""

import itertools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dirigram as dg

LEVEL = 1e-3
COUNTS = [k for k in itertools.product(range(5), repeat=3) if sum(k) == 4]


@pytest.mark.parametrize("size", [3000, 70_000])
@pytest.mark.parametrize(
    ("distribution", "support"),
    [
        (dg.Bernoulli(0.3), [0, 1]),
        (dg.Binomial(5, 0.4), list(range(6))),
        (dg.Beta(0.5, 2).predictive(5), list(range(6))),
        (dg.Categorical({"a": 0.2, "never": 0, "b": 0.8}), ["a", "b"]),
        (dg.Multinomial(4, [0.3, 0.3, 0.4]), COUNTS),
        (dg.DirichletMultinomial([0.5, 1, 2], 4), COUNTS),
    ],
    ids=repr,
)
def test_discrete_draws(distribution, support, size):
    draws = distribution.rvs(size, random_state=1)
    seen = Counter(map(tuple, draws.tolist()) if draws.ndim > 1 else draws.tolist())
    assert stats.chisquare([seen[outcome] for outcome in support], size * distribution.pmf(support)).pvalue > LEVEL


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("alpha", [[0.5, 2, 7], [0.05, 0.08, 0.09], [1e9, 2e9, 1e9], [[1, 2, 3], [0.2, 5, 1]]])
def test_dirichlet_draws_have_beta_marginals(alpha, log):
    draws = dg.Dirichlet(alpha).rvs(3000, random_state=2, log=log)
    uniform = stats.beta(alpha, np.sum(alpha, -1, keepdims=True) - alpha).cdf(np.exp(draws) if log else draws)
    for column in uniform.reshape(3000, -1).T:
        assert stats.kstest(column, "uniform").pvalue > LEVEL


@pytest.mark.parametrize("alpha", [[0.003, 0.006], [0.02, 0.01], [[0.001, 0.002], [3, 0.01]]])
def test_sparse_draws_have_the_tails_of_their_marginals(alpha):
    edges = [0, 1e-200, 1e-80, 1e-40, 1e-10, 0.5]
    draws = dg.Dirichlet(alpha).rvs(20_000, random_state=3)[..., 1].reshape(20_000, -1)
    for column, (a, b) in zip(draws.T, np.reshape(alpha, (-1, 2)), strict=True):
        expected = 20_000 * np.diff(stats.beta(b, a).cdf([*edges, 1]))
        assert stats.chisquare(np.histogram(column, [*edges, 1])[0], expected).pvalue > LEVEL


def test_beta_and_batched_categorical_draws():
    assert stats.kstest(dg.Beta(2, 0.7).rvs(3000, random_state=0), stats.beta(2, 0.7).cdf).pvalue > LEVEL
    p = np.array([[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]])
    for draws, row in zip(dg.Categorical(p).rvs(3000, random_state=0).T, p, strict=True):
        assert stats.chisquare(np.bincount(draws), 3000 * row).pvalue > LEVEL


def test_tiny_alpha_gives_corners_and_finite_logarithms():
    prior = dg.Dirichlet([1e-5, 2e-5, 1e-5])
    draws, logs = prior.rvs(4000, random_state=0), prior.rvs(4000, random_state=0, log=True)
    assert_allclose(draws.sum(-1), 1)
    assert np.mean(draws.max(-1) > 0.999) > 0.99
    assert stats.chisquare(np.bincount(draws.argmax(-1)), 4000 * prior.mean()).pvalue > LEVEL
    assert_allclose(logs.mean(0), prior.mean_log(), rtol=0.1)


def test_a_seed_fixes_the_draws_on_any_number_of_threads(monkeypatch):
    samples = []
    for threads in "13":
        monkeypatch.setenv("DIRIGRAM_THREADS", threads)
        samples.append(dg.Dirichlet([1, 2, 3]).rvs(100_000, random_state=np.random.RandomState(0)))
    assert_array_equal(*samples)
    assert len(np.unique(samples[0][:, 0])) == 100_000
