"""Agreement with scipy.stats on ordinary input, and with enumeration where SciPy has no answer."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import rel_entr

import dirigram as dg

ALPHA, P = [0.7, 2.0, 5.5], [0.2, 0.5, 0.3]
POINTS = [[0.1, 0.2, 0.7], [0.3, 0.3, 0.4]]
COUNTS = [k for k in itertools.product(range(8), repeat=3) if sum(k) == 7]
WHOLE = [-1, 0, 1, 2.5, 4, 9, 10]
MOMENTS = {"mean": (), "var": (), "std": (), "entropy": ()}

PAIRS = {
    "bernoulli": (dg.Bernoulli(0.3), stats.bernoulli(0.3), MOMENTS | {"pmf": (WHOLE,), "cdf": (WHOLE,)}),
    "binomial": (
        dg.Binomial(9, 0.3),
        stats.binom(9, 0.3),
        MOMENTS | {"logpmf": (WHOLE,), "cdf": (WHOLE,), "sf": (WHOLE,)},
    ),
    "certain": (dg.Binomial(4, [[0], [1]]), stats.binom(4, [[0], [1]]), {"pmf": (WHOLE,), "cdf": (WHOLE,)}),
    "beta-binomial": (dg.Beta(2, 0.5).predictive(9), stats.betabinom(9, 2, 0.5), MOMENTS | {"logpmf": (WHOLE,)}),
    "beta": (
        dg.Beta([[0.5], [1], [3]], 2.5),
        stats.beta([[0.5], [1], [3]], 2.5),
        MOMENTS | dict.fromkeys(["logpdf", "cdf", "sf"], ([-1, 0, 0.3, 1, 2],)) | {"ppf": (0.2,), "interval": (0.9,)},
    ),
    "dirichlet": (
        dg.Dirichlet(ALPHA),
        stats.dirichlet(ALPHA),
        {"pdf": (POINTS[0],), "logpdf": (POINTS[1],), "mean": (), "var": (), "cov": (), "entropy": ()},
    ),
    "multinomial": (
        dg.Multinomial(7, P),
        stats.multinomial(7, P),
        {"logpmf": ([*COUNTS, (1, 1, 1), (8, -1, 0)],), "pmf": (COUNTS[3],), "mean": (), "cov": (), "entropy": ()},
    ),
    "compound": (
        dg.DirichletMultinomial(ALPHA, 7),
        stats.dirichlet_multinomial(ALPHA, 7),
        {"logpmf": (COUNTS,), "pmf": (COUNTS[3],), "mean": (), "var": (), "cov": ()},
    ),
    "categorical": (dg.Categorical(P), stats.multinomial(1, P), {"mean": (), "cov": (), "entropy": ()}),
}


@pytest.mark.parametrize(("name", "method"), [(name, method) for name in PAIRS for method in PAIRS[name][2]])
def test_same_as_scipy(name, method):
    ours, theirs, arguments = PAIRS[name]
    assert_allclose(getattr(ours, method)(*arguments[method]), getattr(theirs, method)(*arguments[method]), rtol=1e-10)


@pytest.mark.parametrize("weights", [[0.2, 0.5, 0.9], [0.7, 2.0, 5.5], [30.0, 1.0, 2.0], [1.0, 1.0, 1.0]])
@pytest.mark.parametrize(
    "make", [lambda a: dg.DirichletMultinomial(a, 7), lambda a: dg.Multinomial(7, np.divide(a, sum(a)))]
)
def test_counts_by_enumeration(make, weights):
    ours, other, counts = make(weights), make([3, 1, 2]), np.array(COUNTS)
    mass = ours.pmf(counts)
    assert mass.sum() == pytest.approx(1)
    assert ours.pmf(ours.mode()) == pytest.approx(mass.max())
    assert ours.entropy() == pytest.approx(stats.entropy(mass))
    assert ours.kl_divergence(other) == pytest.approx(stats.entropy(mass, other.pmf(counts)))
    assert_allclose(ours.marginal(1).pmf(np.arange(8)), np.bincount(counts[:, 1], mass))
    assert_allclose(ours.merge([[0, 2]]).pmf([[7 - k, k] for k in range(8)]), np.bincount(counts[:, 1], mass))


def test_categorical_divergence_with_zeros():
    p, q = [0.5, 0.5, 0], [0.2, 0.3, 0.5]
    assert dg.Categorical(p).kl_divergence(dg.Categorical(q)) == pytest.approx(rel_entr(p, q).sum())
    assert dg.Categorical(q).kl_divergence(dg.Categorical(p)) == np.inf


def test_entropy_of_many_trials():
    assert dg.Binomial(10**9, 0.3).entropy() == pytest.approx(stats.norm(0, (0.21e9) ** 0.5).entropy(), abs=1e-8)


def test_intervals_are_those_of_the_marginals():
    ours = dg.Dirichlet(ALPHA)
    assert_allclose(ours.interval(0.8), stats.beta(ALPHA, sum(ALPHA) - np.array(ALPHA)).interval(0.8))
    assert_allclose(ours.marginal(2).interval(0.8), np.array(ours.interval(0.8))[:, 2])


@pytest.mark.parametrize("scale", [1, 10**5])
def test_many_rows_equal_single_rows(scale):
    """Large input goes through blocks, threads and tables of terms."""
    alpha, rows = scale * np.arange(1.0, 11), 15_000
    x = dg.Dirichlet(alpha).rvs(rows, random_state=0)
    counts = dg.Multinomial(30, x).rvs(random_state=0)
    each = slice(None, None, 997)
    for make, data, method in [
        (lambda a: dg.Dirichlet(a), x, "logpdf"),
        (lambda a: dg.DirichletMultinomial(a, 30), counts, "logpmf"),
        (lambda a: dg.Multinomial(30, a / a.sum(-1, keepdims=True)), counts, "logpmf"),
    ]:
        singles = [getattr(make(alpha), method)(row) for row in data[each]]
        assert_allclose(getattr(make(alpha), method)(data)[each], singles, rtol=1e-11)
        assert_allclose(getattr(make(np.tile(alpha, (rows, 1))), method)(data)[each], singles, rtol=1e-11)
