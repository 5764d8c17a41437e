"""Maximum-likelihood fits of α, to proportions or to counts.

Given the concentration Σα, the likelihood equation of each α has one root, which Newton's method finds in a few steps
(Minka 2000, "Estimating a Dirichlet distribution"). That leaves one equation in the concentration. It is bracketed and
solved on a log scale, so neither the size of α nor the order of the columns affects convergence.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import coo_array, issparse
from scipy.special import digamma, logsumexp

from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import SUM_TOLERANCE, as_fraction, as_whole, on_simplex, require
from dirigram.distributions.outcomes import Labels, split_labels
from dirigram.distributions.rows import map_rows, row_sum
from dirigram.distributions.special import digamma_remainder, digamma_step, divergence, trigamma
from dirigram.errors import InputError

LOWEST_CONCENTRATION = 1e-12
UNSEEN_SHARE = 1e-12  # of the concentration, for an outcome whose best α would be 0
NEWTON_STEPS = 50
EM_ROUNDS = 200
DECIMALS = range(2, 7)  # to which proportions are taken to be rounded, if all of them fit
ROUNDED_SUM = 0.01  # three significant digits leave a row's sum closer to 1 than this
PROPORTIONS = "proportions (DirichletMultinomial.fit takes counts)"


def fit_proportions(data: Any, base: Any, labels: Iterable[Hashable] | None, log: bool) -> tuple[np.ndarray, Labels]:
    """α and labels for `Dirichlet.fit`."""
    rows, labels = split_labels(data, labels, "proportions")
    _require_table(rows.shape, "proportions")
    base, labels = _aligned_base(base, labels, rows.shape[1])
    if log:
        return _fit_rows(rows, base, log=True), labels
    rows, limit = _unrounded(as_fraction(rows, PROPORTIONS))
    if not limit or rows.min() > 0 or not rows.any(axis=0).all():
        return _fit_rows(rows, base, log=False), labels
    # A zero stands for any x below the limit, where the density is nearly x^(α − 1), so E log x = log limit − 1 / α.
    logs, alpha = np.log(np.where(rows > 0, rows, limit)), np.ones(rows.shape[1])
    for _ in range(EM_ROUNDS):
        expected = logs - (rows == 0) / alpha
        before, alpha = alpha, _fit_rows(expected - logsumexp(expected, axis=1, keepdims=True), base, log=True)
        if np.allclose(alpha, before, rtol=1e-5, atol=0):
            break
    return alpha, labels


def _unrounded(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows rescaled to sum to 1 where rounding explains why they do not, and the most that it took from a number."""
    fits = (places for places in DECIMALS if all(abs(x - x.round(places)).max() < 5e-8 for x in (rows[:1], rows)))
    places, total = next(fits, None), row_sum(rows)[:, None]
    limit = 0.0 if places is None else 0.5 * 10.0**-places
    if places is None and abs(total - 1).max() <= SUM_TOLERANCE:
        return rows, limit
    near = abs(total - 1) <= max(ROUNDED_SUM, min(limit * rows.shape[1], 0.1)) * 1.001
    is_coarse = places == DECIMALS[0] and np.allclose(rows, rows.round(1))
    return rows / np.where(near, total, 1), 0.0 if is_coarse else limit


def _fit_rows(rows: np.ndarray, base: Any, log: bool) -> np.ndarray:
    log_mean, gap = _log_means(rows, log)
    mean = np.exp(log_mean)

    def alpha_at(total: float) -> np.ndarray:
        return total * base if base is not None else _inverse_digamma(log_mean - gap + digamma(total))

    def slope(total: float) -> float:
        # ψ(α) − ψ(Σα) = E log x, with the logarithms taken out of both sides: what is left is as small as 1 / Σα.
        shortfall = digamma_remainder(total) - digamma_remainder(alpha_at(total)) - gap
        if base is not None:
            return base @ shortfall - divergence(base, mean)
        near = np.abs(shortfall) < 1
        return np.where(near, mean * np.expm1(shortfall * near), alpha_at(total) / total - mean).sum()

    highest = 1e24
    total = _solve(slope, (len(mean) - 1) / (2 * (mean @ gap) + 1 / highest), highest)
    if total == highest:
        raise InputError(f"the rows of proportions are all the same to within rounding: Σα would pass {highest:g}")
    return alpha_at(total)


def fit_counts(data: Any, base: Any, labels: Iterable[Hashable] | None) -> tuple[np.ndarray, np.ndarray, Labels]:
    """α, the totals of the rows and labels for `DirichletMultinomial.fit`."""
    column, count, totals, outcomes, labels = _nonzero_counts(data, labels)
    base, labels = _aligned_base(base, labels, outcomes)
    if totals.max() < 2:
        raise InputError("no row has a total of 2 or more, so the counts say nothing about the concentration")
    column, count, repeats = _distinct_cells(column, count)
    seen, column = np.unique(column, return_inverse=True)
    if len(seen) < 2 and base is None:
        raise InputError("only one outcome has any counts, so they say nothing about the concentration")
    sizes, size_repeats = np.unique(totals, return_counts=True)
    share = np.bincount(column, repeats * count) / totals.sum() if base is None else base[seen]

    def pull(alpha: np.ndarray) -> np.ndarray:
        return np.bincount(column, repeats * digamma_step(alpha[column], count))

    def slope(total: float) -> float:
        """Each α is pulled up by its counts and down by the totals. `share` keeps the last balance as a start."""
        nonlocal share
        push = size_repeats @ digamma_step(np.asarray(total), sizes)
        alpha = share * total
        if base is not None:
            return math.log(share @ pull(alpha) / push)
        for _ in range(NEWTON_STEPS):  # on 1 / pull, which is nearly linear in α
            force = pull(alpha)
            stiffness = np.bincount(column, repeats * (trigamma(alpha)[column] - trigamma(alpha[column] + count)))
            step = force * (force / push - 1) / stiffness
            alpha = np.maximum(alpha + step, alpha / 10)
            if np.abs(step / alpha).max() < 1e-8:
                break
        share = alpha / alpha.sum()
        return math.log(alpha.sum() / total)

    highest = 1e7 * float(totals.max())  # the variance is then within 1e-7 of the multinomial's
    pure = base is None and len(totals[totals > 0]) == repeats.sum()
    total = LOWEST_CONCENTRATION if pure else _solve(slope, float(len(seen)), highest)
    slope(total)
    if total in (LOWEST_CONCENTRATION, highest):
        cause = "the counts vary no more than a multinomial's" if total == highest else "each row has only one outcome"
        warnings.warn(f"{cause}, so the likelihood has no maximum; the concentration is {total:g}", stacklevel=3)
    if base is None:
        base = np.full(outcomes, UNSEEN_SHARE)
        base[seen] = share
    return total * base, totals, labels


def _solve(slope: Callable[[float], float], start: float, highest: float) -> float:
    """The concentration at which `slope` turns from positive to negative, or the limit before which it does not."""
    log_slope = cache(lambda log_total: slope(math.exp(log_total)))
    limits = math.log(LOWEST_CONCENTRATION), math.log(highest)
    here = min(max(math.log(start), limits[0]), limits[1])
    rising = bool(log_slope(here) > 0)
    while here != limits[rising]:
        there = min(here + 1.5, limits[1]) if rising else max(here - 1.5, limits[0])
        if (log_slope(there) > 0) != rising:
            return math.exp(brentq(log_slope, here, there, xtol=1e-12))
        here = there
    return highest if rising else LOWEST_CONCENTRATION


def _inverse_digamma(y: np.ndarray) -> np.ndarray:
    """Five Newton steps from Minka's start reach double precision. With SciPy's `newton` a fit takes twice as long."""
    x = np.where(y >= -2.22, np.exp(y) + 0.5, -1 / (np.minimum(y, -2.22) + np.euler_gamma))
    for _ in range(5):
        x -= (digamma(x) - y) / trigamma(x)
    return x


def _log_means(rows: np.ndarray, log: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each column log E x, and log E x − E log x as a mean of terms that are not negative."""
    x = on_simplex(np.exp(rows) if log else rows, PROPORTIONS)
    if rows.min() == (-np.inf if log else 0):
        row, column = np.unravel_index(rows.argmin(), rows.shape)
        raise InputError(
            f"the proportion in row {row}, column {column} is exactly zero, which a Dirichlet never gives. Fit the "
            "counts behind the proportions with DirichletMultinomial.fit, or pass log=True and logarithms if it "
            "underflowed"
        )
    log_mean = logsumexp(rows, axis=0) - math.log(len(rows)) if log else np.log(np.einsum("ij->j", x) / len(x))

    def gaps(block: np.ndarray) -> np.ndarray:
        log_ratio = (block if log else np.log(block)) - log_mean
        return np.einsum("ij->j", np.expm1(log_ratio) - log_ratio)[None]

    return log_mean, map_rows(gaps, rows if log else x).sum(0) / len(rows)


def _nonzero_counts(
    data: Any, labels: Iterable[Hashable] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, Labels]:
    """The column and count of each cell that is not zero, the row totals, the number of columns and the labels."""
    if not issparse(data):
        rows, labels = split_labels(data, labels, "counts")
        _require_table(rows.shape, "counts")
        rows = as_whole(rows, "counts")
        cells = np.flatnonzero(rows)
        return cells % rows.shape[1], rows.ravel()[cells], row_sum(rows), rows.shape[1], labels
    _require_table(data.shape, "counts")
    matrix = coo_array(data).tocsr()  # adds up repeated cells, in a copy
    matrix.eliminate_zeros()
    count = as_whole(matrix.data, "counts")
    totals = np.diff(np.concatenate([[0], np.cumsum(count)])[matrix.indptr])
    labels = split_labels(np.zeros(data.shape[1]), labels, "counts")[1]
    return matrix.indices.astype(np.int64), count, totals, data.shape[1], labels


def _distinct_cells(column: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of column and count, and how often each occurs. The likelihood needs no more."""
    width = int(count.max()) + 1
    if width * (int(column.max()) + 1) > 4 * len(count):
        values, rank = np.unique(count, return_inverse=True)
        keys, repeats = np.unique(column * len(values) + rank, return_counts=True)
        return keys // len(values), values[keys % len(values)], repeats
    repeats = np.bincount(column * width + count)
    keys = np.flatnonzero(repeats)
    return keys // width, keys % width, repeats[keys]


def _require_table(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 or shape[0] < 1 or shape[1] < 2:
        raise InputError(f"{name} need a row for each observation and two or more columns; their shape is {shape}")


def _aligned_base(base: Any, labels: Labels, outcomes: int) -> tuple[Any, Labels]:
    """The probabilities of a given base in the order of the data's columns, and the labels that either has."""
    if base is None:
        return None, labels
    base = base if isinstance(base, Categorical) else Categorical(base)
    if base.p.shape != (outcomes,):
        raise InputError(f"the base needs one probability for each of {outcomes} columns; its shape is {base.p.shape}")
    p = base.p[[base._position(label) for label in labels]] if labels and base.labels else base.p
    require(p > 0, p, "the base must give every outcome a positive probability")
    return p, labels or base.labels
