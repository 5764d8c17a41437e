"""Fits reach the maximum of the likelihood at any scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import dirigram as dg
from dirigram.errors import InputError

SHAPE = np.array([1.0, 4.0, 0.5, 2.0])
ORDER = [2, 0, 3, 1]


def assert_maximum(log_likelihood, alpha, directions):
    for direction in directions:
        for step in (-1e-3, 1e-3):
            assert log_likelihood(alpha * np.exp(step * direction)) < log_likelihood(alpha)


@pytest.mark.parametrize("truth", [*(scale * SHAPE for scale in 10.0 ** np.arange(-8, 16, 2)), [1e-4, 1, 1e3, 1e9]])
def test_proportions_at_any_scale_and_order(truth):
    log = min(truth) < 0.1
    rows = dg.Dirichlet(truth).rvs(2000, random_state=0, log=log)
    alpha = dg.Dirichlet.fit(rows, log=log).alpha
    assert_allclose(alpha, truth, rtol=0.15)
    assert_allclose(dg.Dirichlet.fit(rows[:, ORDER], log=log).alpha, alpha[ORDER], rtol=1e-7)
    if max(truth) < 1e9:  # above that, rounding the rows moves the likelihood more than these steps do
        assert_maximum(lambda a: dg.Dirichlet(a).logpdf(rows, log=log).sum(), alpha, [*np.eye(4), 1])


@pytest.mark.parametrize(("scale", "n"), [(1e-2, 20), (1, 3), (1, 50), (100, 2000), (1e5, 10**7), (1e9, 10**11)])
def test_counts_at_any_scale_and_order(scale, n):
    totals = np.random.default_rng(0).integers(0, n, 1500, endpoint=True)
    rows = dg.DirichletMultinomial(scale * SHAPE, totals).rvs(random_state=0)
    fitted = dg.DirichletMultinomial.fit(rows)
    assert_allclose(fitted.alpha, scale * SHAPE, rtol=0.4)
    assert np.isfinite(fitted.logpmf(rows)).all()
    assert_allclose(fitted.logpmf(sparse.coo_array(rows)), fitted.logpmf(rows))
    assert_allclose(dg.DirichletMultinomial.fit(sparse.csc_matrix(rows[:, ORDER])).alpha, fitted.alpha[ORDER], 1e-5)
    assert_maximum(lambda a: dg.DirichletMultinomial(a, totals).logpmf(rows).sum(), fitted.alpha, [*np.eye(4), 1])


def test_concentration_alone():
    base = {"a": 0.25, "b": 0.45, "c": 0.3}
    x = dg.Dirichlet([2, 5, 3]).rvs(500, random_state=0)
    counts = dg.Multinomial(30, x).rvs(random_state=0)
    fitted = dg.Dirichlet.fit(x[:, ::-1], base=base, labels="cba")
    assert_allclose(fitted.mean(), [0.3, 0.45, 0.25])
    assert_maximum(lambda a: dg.Dirichlet(a).logpdf(x[:, ::-1]).sum(), fitted.alpha, [1])
    compound = dg.DirichletMultinomial.fit(counts, base=base)
    assert (compound.n, compound.labels) == (30, ("a", "b", "c"))
    assert_allclose(compound.alpha / compound.concentration, list(base.values()))
    assert_maximum(lambda a: dg.DirichletMultinomial(a, 30).logpmf(counts).sum(), compound.alpha, [1])


@pytest.mark.parametrize("truth", [[2, 5, 3], [0.2, 1, 4], [0.05, 0.1, 0.3], [3] * 40])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounded_proportions_fit_as_the_exact_ones_do(truth, dtype):
    rows = dg.Dirichlet(truth).rvs(4000, rng=0)
    assert_allclose(dg.Dirichlet.fit(rows.round(3).astype(dtype)).alpha, dg.Dirichlet.fit(rows).alpha, rtol=0.04)


def test_categorical_fit():
    assert dg.Categorical.fit(np.array([2, 0, 2, 1])).p.tolist() == [0.25, 0.25, 0.5]
    assert dg.Categorical.fit({"a": 3, 1: 1}, labels=[1, "a", "b"]).p.tolist() == [0.25, 0.75, 0]
    with pytest.raises(InputError, match="not among the labels"):
        dg.Categorical.fit(["a"], labels=["b"])


def test_beta_fit_is_scipys():
    x = dg.Beta(2, 7).rvs(300, random_state=0)
    assert_allclose(dg.Beta.fit(x).joint.alpha, stats.beta.fit(x, floc=0, fscale=1)[:2], rtol=1e-6)


def test_an_outcome_without_counts_changes_nothing():
    rows = dg.DirichletMultinomial(SHAPE, 20).rvs(200, random_state=0)
    alpha = dg.DirichletMultinomial.fit(np.insert(rows, 1, 0, axis=1)).alpha
    assert_allclose(np.delete(alpha, 1), dg.DirichletMultinomial.fit(rows).alpha)
    assert 0 < alpha[1] < 1e-10


def test_counts_without_a_maximum_warn_and_give_the_limit():
    with pytest.warns(UserWarning, match="no more than a multinomial"):
        even = dg.DirichletMultinomial.fit([[2, 8], [2, 8], [3, 7], [1, 9]])
    assert even.pmf([3, 7]) == pytest.approx(stats.binom.pmf(3, 10, 0.2))
    with pytest.warns(UserWarning, match="only one outcome"):
        assert dg.DirichletMultinomial.fit([[5, 0], [0, 5], [5, 0]]).pmf([5, 0]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("kind", "rows", "message"),
    [
        (dg.Dirichlet, [[0.5, 0.5], [1, 0]], "row 1, column 1 is exactly zero.*DirichletMultinomial"),
        (dg.Dirichlet, [[0.512, 0.401], [0.3, 0.7]], "sum to 1"),
        (dg.Dirichlet, [[3, 5], [1, 2]], "DirichletMultinomial.fit takes counts"),
        (dg.Dirichlet, [[0.1, 0.2, 0.7]] * 7, "all the same"),
        (dg.Dirichlet, [0.3, 0.7], "a row for each"),
        (dg.DirichletMultinomial, [[0.5, 0.5], [1, 0]], "whole"),
        (dg.DirichletMultinomial, sparse.csr_array([[2, -1], [1, 0]]), "-1"),
        (dg.DirichletMultinomial, [[0, 1], [1, 0]], "total of 2"),
        (dg.DirichletMultinomial, [[0, 4], [0, 2]], "only one outcome"),
    ],
)
def test_data_that_cannot_be_fitted(kind, rows, message):
    with pytest.raises(InputError, match=message):
        kind.fit(rows)
