"""Labels, shapes, Bayesian updates and bad input."""

import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dirigram as dg
from dirigram.errors import InputError


def test_worked_value_1_a_die():
    counts, prior = [12, 7, 11, 8, 9, 13], dg.Dirichlet.symmetric(1, 6)
    assert dg.Multinomial(60, [1 / 6] * 6).pmf(counts) == pytest.approx(1.93915594093e-5, rel=1e-10, abs=0)
    assert_array_equal(prior.posterior(counts).alpha, [13, 8, 12, 9, 10, 14])
    assert prior.posterior(counts).predictive().pmf(0) == pytest.approx(13 / 66)
    assert prior.predictive(60).pmf(counts) == pytest.approx(1.21067016889e-7, rel=1e-10, abs=0)


def test_worked_value_2_beta_is_a_dirichlet():
    beta, dirichlet = dg.Beta(2, 3).posterior(7, 10), dg.Dirichlet([2, 3]).posterior([7, 3])
    assert (beta.a, beta.b) == (2 + 7, 3 + 10 - 7)
    assert beta.predictive().pmf(1) == pytest.approx((2 + 7) / (2 + 3 + 10))
    assert beta.pdf(0.4) == pytest.approx(dirichlet.pdf([0.4, 0.6]))
    assert dg.Beta(1, 1).evidence(1, 2) == pytest.approx(1 / 2 * 1 / 3)


def test_worked_value_3_densities():
    batch = dg.Dirichlet([[6, 2, 2], [3, 7, 5], [6, 2, 6], [2, 3, 4]])
    assert_allclose(batch.pdf([0.2, 0.5, 0.3]), [0.145152, 12.7702575, 0.1681295616, 4.536], rtol=1e-9)
    assert_allclose(batch.mode()[0], np.array([5, 1, 1]) / (10 - 3))


def test_worked_value_4_a_lexicon():
    prior, data = dg.Dirichlet.symmetric(1, ["Mary", "sees", "something", "John", "."]), "Mary sees something"
    posterior = prior.posterior(Counter(data.split()))
    assert_array_equal(posterior.alpha, [2, 2, 2, 1, 1])
    assert_allclose(posterior.predictive().pmf(["Mary", ".", "Bill"]), [2 / 8, 1 / 8, 0])
    assert prior.evidence(Counter(data.split())) == pytest.approx(1 / 210)


def test_labels_match_by_name():
    prior = dg.Dirichlet.from_base(10, {"a": 0.2, "b": 0.5, ("c", 1): 0.3})
    assert prior.kl_divergence(dg.Dirichlet({"b": 5, ("c", 1): 3, "a": 2})) == pytest.approx(0)
    assert prior.logpdf({"b": 0.6, "a": 0.1, ("c", 1): 0.3}) == prior.logpdf([0.1, 0.6, 0.3])
    assert_array_equal(prior.posterior({}).alpha, prior.alpha)
    merged = prior.merge({"letters": ["a", "b"]})
    assert (merged.labels, merged.alpha.tolist()) == (("letters", ("c", 1)), [7, 3])
    assert prior.predictive().pmf(("c", 1)) == pytest.approx(0.3)
    assert prior.predictive().mode() == "b"
    assert prior.predictive(5).merge([["a", "b"]]).labels == (("a", "b"), ("c", 1))


SINGLES = [dg.Dirichlet([1, 2]), dg.Multinomial(3, [0.2, 0.8]), dg.DirichletMultinomial([1, 2], 3), dg.Beta(1, 2)]
SINGLES += [dg.Binomial(3, 0.2), dg.Bernoulli(0.2), dg.Categorical([0.2, 0.8]), dg.Categorical({"a": 0.2, "b": 0.8})]
BATCHES = [dg.Dirichlet([[1, 2], [3, 4]]), dg.Multinomial([3, 4], [0.2, 0.8]), dg.Beta([1, 2], 3)]
BATCHES += [dg.DirichletMultinomial([[1, 2], [3, 4]], [3, 0]), dg.Binomial([3, 4], 0.2), dg.Bernoulli([0.1, 0.2])]
BATCHES += [dg.Categorical([[0.2, 0.8], [1, 0]]), dg.Categorical({"a": [0.2, 1], "b": [0.8, 0]})]


@pytest.mark.parametrize("distribution", SINGLES + BATCHES, ids=repr)
def test_draws_score_with_the_right_shape(distribution):
    batch = distribution.batch_shape
    score = getattr(distribution, "logpdf", None) or distribution.logpmf
    for size, shape in [(None, batch), (5, (5, *batch)), (0, (0, *batch)), ((3, 2), (3, 2))]:
        scores = score(distribution.rvs(size=size, random_state=0))
        assert np.shape(scores) == shape
        assert np.isfinite(scores).all()
    assert np.shape(distribution.entropy()) == batch
    assert_allclose(distribution.kl_divergence(pickle.loads(pickle.dumps(distribution))), np.zeros(batch), atol=1e-12)


def test_ranges_and_iterators_are_several_outcomes():
    assert_allclose(dg.Categorical([0.3, 0.7]).pmf(range(3)), [0.3, 0.7, 0])
    assert_allclose(dg.Categorical({"a": 0.3, "b": 0.7}).pmf(iter("ba")), [0.7, 0.3])


def test_edges_of_the_simplex():
    edge = [0, 0.5, 0.5]
    assert dg.Dirichlet([[1, 1, 1], [2, 1, 1], [0.5, 1, 1]]).pdf(edge).tolist() == pytest.approx([2, 0, np.inf])
    assert dg.Multinomial(5, [1 + 1e-15, 0]).rvs().tolist() == [5, 0]
    assert dg.Beta(1, 1e6).pdf(0) == pytest.approx(1e6)
    assert dg.Multinomial(10**6, [0, 1]).logpmf([[0, 10**6], [1, 10**6 - 1]]).tolist() == [0, -np.inf]


def test_counts_outside_the_support():
    rows = [[1.5, 1.5], [np.inf, 0], [4, -1], [2, 2], [2.0**62, 3]]
    assert_array_equal(dg.DirichletMultinomial([1, 2], 3).logpmf(rows), -np.inf)
    assert dg.Multinomial(400, [0.5, 0.5]).pmf(np.array([200, 200], np.uint8)) > 0.03


def test_float32_points_are_accepted():
    x = dg.Dirichlet(np.full(50, 1e3)).rvs(20, random_state=0)
    assert_allclose(*(dg.Dirichlet(np.full(50, 1e3)).logpdf(x.astype(t)) for t in ("f4", "f8")), rtol=1e-6)
    assert dg.Categorical(x[0].astype("f4")).p.sum() == pytest.approx(1, abs=1e-14)


def test_parameters_are_private_copies():
    alpha = np.ones(2)
    prior = dg.Dirichlet(alpha)
    alpha[0] = 5
    assert prior.alpha[0] == 1
    assert not prior.alpha.flags.writeable


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.Categorical([0.1, 0.3]), "sum to 1.*0.4"),
        (lambda: dg.Multinomial(3, [0.1, 0.3]), "sum to 1.*0.4"),
        (lambda: dg.Dirichlet([1, 1]).pdf([0.1, 0.3]), "sum to 1.*0.4"),
        (lambda: dg.Dirichlet([1, 1]).pdf([np.nan, 1]), "nan"),
        (lambda: dg.Categorical([-0.5, 1.5]), "-0.5"),
        (lambda: dg.Dirichlet([1, 0]), "positive"),
        (lambda: dg.Dirichlet([1, np.inf]), "inf"),
        (lambda: dg.Dirichlet([]), "each outcome"),
        (lambda: dg.Dirichlet(3), "each outcome"),
        (lambda: dg.Dirichlet(["1", "2"]), "real numbers"),
        (lambda: dg.Dirichlet([[1, 2], [3]]), "equal length"),
        (lambda: dg.Dirichlet([1, 2], labels="aa"), "different labels"),
        (lambda: dg.Dirichlet([1, 2, 3]).pdf([0.5, 0.5]), "3 outcomes"),
        (lambda: dg.Dirichlet([[1, 2]] * 2).pdf([[0.5, 0.5]] * 3), "broadcast"),
        (lambda: dg.Dirichlet([[1, 2]] * 2).rvs((4, 3)), "batch"),
        (lambda: dg.Dirichlet([1, 2]).rvs(-1), "size"),
        (lambda: dg.Dirichlet([1, 2]).rvs(random_state="a"), "random_state"),
        (lambda: dg.Dirichlet([1, 2]).posterior([1, -1]), "negative"),
        (lambda: dg.Dirichlet({"a": 1, "b": 2}).posterior({"c": 1}), "'c' is not"),
        (lambda: dg.Dirichlet([0.5, 2]).mode(), "at least 1"),
        (lambda: dg.Dirichlet([1, 2]).interval(95), "between 0 and 1"),
        (lambda: dg.Dirichlet([1, 2, 3]).merge([[0, 1], [1, 2]]), "overlap"),
        (lambda: dg.Dirichlet([1, 2]).kl_divergence(dg.Categorical([0.5, 0.5])), "compared"),
        (lambda: dg.Binomial(2, 0.5).kl_divergence(dg.Binomial(3, 0.5)), "same n"),
        (lambda: dg.Binomial(2.5, 0.5), "whole"),
        (lambda: dg.Binomial(2, 0.5).pmf(np.nan), "nan"),
        (lambda: dg.Bernoulli(1.2), "1.2"),
        (lambda: dg.Beta(1, 1).posterior(5, 3), "more successes"),
        (lambda: dg.DirichletMultinomial([1, 2], 10**9).entropy(), "too large"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_no_compiler_is_loaded():
    program = "import sys, dirigram as dg; dg.Beta(1, 2).pdf(0.5); dg.ChineseRestaurant(1).seat(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy.stats", "matplotlib"} & set(modules)
