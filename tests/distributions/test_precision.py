"""Every density, mass and divergence against the textbook formula in mpmath, for α from 1e-8 to 1e15."""

import itertools

import numpy as np
import pytest

import dirigram as dg

mp = pytest.importorskip("mpmath")

SCALES = [1e-8, 1e-3, 1.0, 25.0, 1e3, 1.5e4, 1e5, 1e8, 1e11, 1e15]
ALPHAS = [scale * np.array([0.3, 1.0, 1.7]) for scale in SCALES]
ALPHAS += [np.array([a, b]) for a, b in itertools.combinations_with_replacement([1e-8, 1.0, 1e3, 1e9, 1e15], 2)]
every_alpha = pytest.mark.parametrize("alpha", ALPHAS, ids=str)


@pytest.fixture(autouse=True)
def digits():
    with mp.workdps(60):
        yield


def exact(values):
    return [mp.mpf(float(value)) for value in values]


def log_beta(alpha):
    return sum(map(mp.loggamma, alpha)) - mp.loggamma(sum(alpha))


def log_orders(counts):
    return mp.loggamma(sum(counts) + 1) - sum(mp.loggamma(k + 1) for k in counts)


def log_evidence(alpha, counts):
    return log_beta([a + k for a, k in zip(alpha, counts, strict=True)]) - log_beta(alpha)


def log_density(alpha, logs):
    return sum((a - 1) * log for a, log in zip(alpha, logs, strict=True)) - log_beta(alpha)


def cross_entropy(alpha, beta):
    return -log_density(beta, [mp.digamma(a) - mp.digamma(sum(alpha)) for a in alpha])


def assert_close(ours, reference):
    assert abs(mp.mpf(float(ours)) - reference) <= 1e-9 * max(1, abs(reference))


@every_alpha
def test_dirichlet_density(alpha):
    ours = dg.Dirichlet(alpha)
    wider = dg.Dirichlet(alpha / 30 + 1).rvs(8, random_state=0)  # reaches where the log density passes through 0
    for x in [ours.mean(), *wider, *dg.Dirichlet(np.ones(len(alpha))).rvs(2, random_state=0)]:
        assert_close(ours.logpdf(x), log_density(exact(alpha), map(mp.log, exact(x))))


@every_alpha
def test_beta_density(alpha):
    ours = dg.Beta(*alpha[:2])
    for x in [1e-20, 0.3, *dg.Beta(*(alpha[:2] / 30 + 1)).rvs(8, random_state=0)]:
        assert_close(ours.logpdf(x), log_density(exact(alpha[:2]), [mp.log(x), mp.log1p(-mp.mpf(x))]))


@every_alpha
def test_entropy_and_divergence(alpha):
    ours, entropy = dg.Dirichlet(alpha), cross_entropy(exact(alpha), exact(alpha))
    assert_close(ours.entropy(), entropy)
    nearby = alpha + np.sqrt(alpha) * np.arange(len(alpha))
    for beta in [alpha, 2 * alpha, nearby, *(other[::step] for other in ALPHAS for step in (1, -1))]:
        if len(beta) == len(alpha):
            assert_close(ours.kl_divergence(dg.Dirichlet(beta)), cross_entropy(exact(alpha), exact(beta)) - entropy)


@every_alpha
@pytest.mark.parametrize("n", [0, 1, 60, 20_000, 10**7, 10**13])
def test_masses(alpha, n):
    compound = dg.DirichletMultinomial(alpha, n)
    plain = dg.Multinomial(n, alpha / alpha.sum())
    for counts in [*compound.rvs(3, random_state=0), *plain.rvs(3, random_state=0), n * np.eye(len(alpha))[0]]:
        k = exact(counts)
        assert_close(dg.Dirichlet(alpha).log_evidence(counts), log_evidence(exact(alpha), k))
        assert_close(compound.logpmf(counts), log_orders(k) + log_evidence(exact(alpha), k))
        assert_close(plain.logpmf(counts), log_orders(k) + mp.fdot(k, map(mp.log, exact(plain.p))))


@pytest.mark.parametrize("p", [1e-20, 1e-15, 0.1, 0.5, 1 - 1e-12])
@pytest.mark.parametrize("n", [10, 10**4, 10**9, 10**15])
def test_binomial(n, p):
    ours = dg.Binomial(n, p)
    for k in ours.rvs(5, random_state=0).tolist():
        assert_close(ours.logpmf(k), log_orders([k, n - k]) + k * mp.log(p) + (n - k) * mp.log1p(-mp.mpf(p)))


@pytest.mark.parametrize("scale", SCALES)
def test_compound_entropy_and_divergence(scale):
    alpha, beta, n = scale * np.array([1.0, 2.0]), scale * np.array([3.0, 1.0]), 40
    p, q = ([log_orders([k, n - k]) + log_evidence(exact(a), [k, n - k]) for k in range(n + 1)] for a in (alpha, beta))
    ours = dg.DirichletMultinomial(alpha, n)
    assert_close(ours.entropy(), -mp.fdot(map(mp.exp, p), p))
    divergence = mp.fdot(map(mp.exp, p), [a - b for a, b in zip(p, q, strict=True)])
    assert_close(ours.kl_divergence(dg.DirichletMultinomial(beta, n)), divergence)


@pytest.mark.parametrize("alpha", [[1e-8, 1e-8], [1e-5, 2e-5, 1e-5], [1e-5, 1e6]])
def test_density_of_draws_that_underflow(alpha):
    ours = dg.Dirichlet(alpha)
    logs = ours.rvs(10, random_state=0, log=True)
    for value, row in zip(ours.logpdf(logs, log=True), logs, strict=True):
        assert_close(value, log_density(exact(alpha), exact(row)))
