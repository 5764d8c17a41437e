"""The Dirichlet process against its worked values and its finite partitions."""

import math
from collections import Counter

import pytest
from scipy import stats

import dirigram as dg
from dirigram.errors import InputError

CHAIN = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.1, "b": 0.9}, "a": {"a": 0.1, "b": 0.9}})
PRIOR = dg.DirichletProcess(10, CHAIN)


def test_worked_value_6_one_observation():
    assert CHAIN.pmf(["b", "ab"]) == pytest.approx([0.9, 0.09])
    assert PRIOR.alpha(["b", "ab"]) == pytest.approx([9, 0.9])
    assert PRIOR.predictive().pmf("ab") == pytest.approx(0.09)
    posterior = PRIOR.posterior(["ab"])
    assert (posterior.alpha("ab"), posterior.concentration, posterior.pmf("ab")) == pytest.approx((1.9, 11, 1.9 / 11))


def test_worked_value_7_a_partition():
    cells = PRIOR.partition([{"b"}, {"ab"}])
    assert cells.labels == ("b", "ab", "rest")
    assert cells.alpha == pytest.approx([9, 0.9, 0.1])
    assert cells.pdf([0.2, 0.5, 0.3]) == pytest.approx(7.17808896169e-6, rel=1e-10, abs=0)


def test_partition_and_posterior_commute():
    cells = {"short": ["b", "ab"]}
    posterior = PRIOR.posterior(["b", "aab"]).posterior({"aab": 2})
    assert posterior.partition(cells).alpha == pytest.approx(PRIOR.partition(cells).posterior([1, 3]).alpha)
    assert dg.DirichletProcess(2, {"x": 0.3, "y": 0.7}).partition(["x", "y"]).labels == ("x", "y")


def test_evidence_is_the_product_of_predictions():
    words = ["b", "ab", "b", "a" * 400 + "b", "ab", "a" * 400 + "b"]
    steps = sum(PRIOR.posterior(words[:i]).logpmf(word) for i, word in enumerate(words))
    assert PRIOR.log_evidence(words) == pytest.approx(steps)
    assert PRIOR.log_evidence([]) == 0
    assert PRIOR.log_evidence(["c"]) == -math.inf


@pytest.mark.parametrize("observed", [[], [0, 0, 3]])
def test_stick_breaking_has_the_partitions_distribution(observed):
    process = dg.DirichletProcess(3, stats.poisson(1)).posterior(observed)
    masses = [process.stick_breaking(seed).pmf([0, 2]).sum() for seed in range(400)]
    assert stats.kstest(masses, process.partition({"even": [0, 2]}).marginal("even").cdf).pvalue > 1e-3


def test_draws_follow_the_prediction():
    process = dg.DirichletProcess(2, dg.DirichletProcess(1, {"x": 0.3, "y": 0.7}).posterior(["x"])).posterior(["y"])
    seen = Counter(process.rvs(3000, random_state=0))
    assert process.pmf("x") == pytest.approx(2 * (1 + 0.3) / 2 / 3)
    assert stats.chisquare([seen["x"], seen["y"]], 3000 * process.pmf(["x", "y"])).pvalue > 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.DirichletProcess(0, CHAIN), "positive"),
        (lambda: dg.DirichletProcess(1, "ab"), "logpmf"),
        (lambda: PRIOR.posterior("ab"), r"\['ab'\]"),
        (lambda: PRIOR.posterior(["ba"]), "'ba' was observed"),
        (lambda: PRIOR.partition([["b"], ["b", "ab"]]), "overlap"),
        (lambda: PRIOR.partition(["c"]), "no probability"),
        (lambda: dg.DirichletProcess(1e9, CHAIN).stick_breaking(), "sticks"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
