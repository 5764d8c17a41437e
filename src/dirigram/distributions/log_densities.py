"""The log densities of the Dirichlet family, on checked arrays.

Each distribution is that of independent variables given their total: gamma variables for the Dirichlet, Poisson for the
multinomial and negative binomial for the Dirichlet-multinomial. So each logarithm is a sum of one term for every
outcome, less the same term for the total. With `large`, a term is shifted by amounts that cancel in that difference,
which leaves it small (see `special`).
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, xlogy

from dirigram.distributions.rows import map_rows, row_dot, row_sum
from dirigram.distributions.special import deviance, excess, factorial_remainder, gamma_remainder

LARGE = 5e4  # up to this total, rounding the log gamma function costs less than 5e-10


def log_beta(alpha: np.ndarray, large: bool) -> np.ndarray:
    """Σ log Γ(α) − log Γ(Σα). With `large` it is left without its leading part, Σ α log(α / Σα)."""
    log_gamma = gamma_remainder if large else gammaln
    return row_sum(log_gamma(alpha)) - log_gamma(row_sum(alpha))


def log_powers(alpha: np.ndarray, x: np.ndarray, log_x: np.ndarray, large: bool) -> np.ndarray:
    """Σ (α − 1) log x. With `large` it is left without the same part as `log_beta`."""
    if not large:
        return row_dot(log_x, alpha - 1)
    total = row_sum(alpha)
    return total * excess(x) - row_sum(deviance(alpha, total[..., None], x, log_x) + log_x)


def log_factorial(counts: np.ndarray) -> np.ndarray:
    """log k! of integers. Many small ones are looked up in a table."""
    if counts.size > 256 and 4 * (highest := counts.max()) < counts.size:
        return log_factorial(np.arange(highest + 1)).take(counts)
    return gammaln(counts + 1.0)


def poisson_term(counts: np.ndarray, p: np.ndarray, n: np.ndarray | None = None) -> np.ndarray:
    """log(p^k / k!). Given the large total n, the shifted form: the log mass of a Poisson with mean n · p."""
    if n is None:
        return xlogy(counts, p) - log_factorial(counts)
    return -factorial_remainder(counts) - deviance(counts, n, p)


def negative_binomial_term(
    counts: np.ndarray, alpha: np.ndarray, n: np.ndarray | None = None, total: np.ndarray | None = None
) -> np.ndarray:
    """log(Γ(α + k) / (Γ(α) k!)). Given the large totals, the log mass of a negative binomial with mean n · α / Σα."""
    if n is None or total is None:
        return gammaln(alpha + counts) - gammaln(alpha) - log_factorial(counts)
    scale = (alpha + counts) / (total + n)
    remainders = gamma_remainder(alpha + counts) - gamma_remainder(alpha) - factorial_remainder(counts)
    return remainders - deviance(alpha, scale, total) - deviance(counts, scale, n)


def sum_terms(term: Callable[..., np.ndarray], counts: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
    """Σ term(counts, *parameters) over the last axis. Counts that repeat are evaluated once, into a table."""
    outcomes = counts.shape[-1]
    if counts.size > 64 * outcomes and all(parameter.ndim <= 1 for parameter in parameters):
        highest = counts.max()
        if 2 * highest < counts.size // outcomes:
            table = term(np.arange(highest + 1)[:, None], *parameters).ravel()
            columns = np.arange(outcomes)
            return map_rows(lambda rows: row_sum(table.take(rows * outcomes + columns)), counts)
    return map_rows(lambda *arrays: row_sum(term(*arrays)), counts, *parameters)
