"""What users of `scipy.stats` expect: quantiles, tails, `rng=` and equality."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import dirigram as dg

N = np.array([[0], [5], [40]])
MAKERS = [
    lambda x: dg.Beta(x, 2),
    lambda x: dg.Bernoulli(x),
    lambda x: dg.Binomial(9, x),
    lambda x: dg.Multinomial(round(10 * x), [0.5, 0.5]),
    lambda x: dg.Beta(x, 2).predictive(9),
    lambda x: dg.Categorical({"a": x, "b": 1 - x}),
    lambda x: dg.Dirichlet([x, 2, 3]),
    lambda x: dg.DirichletMultinomial([x, 2], 9),
    lambda x: dg.DirichletProcess(1, {"a": 0.5, "b": 0.5}).posterior({"a": x}),
    lambda x: dg.MarkovChain.fit({"ab": x, "b": 1}),
]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (dg.Beta(N + 0.5, 3), stats.beta(N + 0.5, 3)),
        (dg.Binomial(N, 0.5), stats.binom(N, 0.5)),
        (dg.Bernoulli(0.3), stats.bernoulli(0.3)),
        (dg.Beta(2, 3).predictive(N), stats.betabinom(N, 2, 3)),
        (dg.Beta(0.5, 3).predictive(7), stats.betabinom(7, 0.5, 3)),
    ],
)
def test_quantiles_and_tails(ours, theirs):
    x, q = np.array([-1, 0, 0.3, 1, 4, 50]), np.array([0, 0.01, 0.3, 0.77, 1])
    for name, given in ("cdf", x), ("sf", x), ("logcdf", x), ("logsf", x), ("ppf", q), ("interval", 0.9):
        assert_allclose(getattr(ours, name)(given), getattr(theirs, name)(given), atol=1e-12, err_msg=name)
    assert_allclose(ours.median(), theirs.median())


def test_a_tail_near_one_keeps_its_digits():
    assert_allclose(dg.Binomial(100, 0.5).logcdf(99), -(2.0**-100))


@pytest.mark.parametrize("make", MAKERS)
def test_equal_parameters_are_equal_distributions(make):
    assert {make(0.3)} == {pickle.loads(pickle.dumps(make(0.3)))}
    assert make(0.3) != make(0.4)
    assert sum(make(0.3) == other(0.3) for other in MAKERS) == 1


def test_labelled_outcomes_are_compared_by_name():
    assert dg.Dirichlet({"a": 1, "b": 2}) == dg.Dirichlet({"b": 2, "a": 1}) != dg.Dirichlet({"b": 1, "a": 2})
    assert dg.Dirichlet([0.5, 0.5]) != dg.Categorical([0.5, 0.5])


@pytest.mark.parametrize("make", MAKERS)
def test_one_draw_is_the_first_of_a_sample_under_either_name(make):
    for seed in range(20):
        one, [first] = make(0.3).rvs(rng=seed), make(0.3).rvs(1, random_state=seed)
        assert one == (first if isinstance(one, str) else pytest.approx(first))
    with pytest.raises(dg.InputError, match="only one"):
        make(0.3).rvs(random_state=0, rng=0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_repeat_its_parents_draws():
    beta, (reading, writing) = dg.Beta(1, 1), os.pipe()
    beta.rvs()
    if not (child := os.fork()):
        os.write(writing, beta.rvs().tobytes())
        os._exit(0)
    os.waitpid(child, 0)
    assert os.read(reading, 8) != beta.rvs().tobytes()
