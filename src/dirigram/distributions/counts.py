"""What the multinomial and the Dirichlet-multinomial share."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import Discrete
from dirigram.distributions.checks import MOST_TRIALS, as_whole, common_shape, require
from dirigram.distributions.log_densities import sum_terms
from dirigram.distributions.outcomes import FiniteDistribution, Labels, share_covariance
from dirigram.distributions.rows import block_of, highest, row_blocks, row_sum
from dirigram.distributions.special import others
from dirigram.errors import InputError
from dirigram.runtime.threads import parallel_map

MOST_SUMMANDS = 10**7


class CountDistribution(FiniteDistribution, Discrete):
    """Counts of each outcome in n draws, whose log mass is Σ term(count) + a constant."""

    _term: Callable[..., np.ndarray]
    _large: bool

    def __init__(self, parameter: np.ndarray, n: Any, labels: Labels) -> None:
        super().__init__(parameter, labels)
        self._n = as_whole(n, "n")[..., None]
        self._n.setflags(write=False)
        if self._n.ndim > 1:
            self.batch_shape = common_shape(self.batch_shape, self._n.shape[:-1])

    @cached_property
    def n(self) -> Any:
        """The number of draws."""
        return self._n[..., 0][()]

    def logpmf(self, counts: Any) -> Any:
        """The log probability of counts; −inf unless they are whole, not negative, and sum to n.

        Args:
            counts: An array with the outcomes on its last axis, a SciPy sparse matrix, or a mapping by label.

        Returns:
            A number for each row.
        """
        if hasattr(counts, "tocsr"):
            return self._sparse_logpmf(counts.tocsr())
        counts = self._aligned(counts, "counts", keep_integers=True)
        if counts.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                whole = counts.astype(np.int64)
            if not (whole == counts).all():
                require(~np.isnan(counts), counts, "counts must be numbers")
                whole[whole != counts] = -1
            counts = whole
        possible = row_sum(counts) == self.n
        # Read as unsigned, a negative count is huge: one pass finds those and any that could overflow the sum.
        if highest(counts.view(np.uint64)) > MOST_TRIALS:
            valid = counts.view(np.uint64) <= MOST_TRIALS
            possible, counts = possible & valid.all(-1), np.where(valid, counts, 0)
        log_mass = sum_terms(self._term, counts, *self._term_parameters(self._large)) + self._own_constant
        if log_mass.ndim == 0:
            return log_mass if possible else np.float64(-np.inf)
        return np.where(possible, log_mass, -np.inf)

    def mean(self) -> np.ndarray:
        """The expected counts."""
        return self._n * self._shares()[0]

    def var(self) -> np.ndarray:
        """The variance of each count."""
        share, rest = self._shares()
        return self._spread() * share * rest

    def cov(self) -> np.ndarray:
        """The covariance matrix of the counts."""
        return self._spread()[..., None] * share_covariance(*self._shares())

    def entropy(self) -> Any:
        """The entropy in nats, summed over the likely values of each count."""
        return -self._expected_log_mass(self, self._parameter)

    def _sparse_logpmf(self, counts: Any) -> np.ndarray:
        """A SciPy sparse matrix is made dense a block at a time."""
        shape = (*common_shape(self.batch_shape, counts.shape[:1]), counts.shape[1])
        if shape != counts.shape or 0 in shape:
            return self.logpmf(counts.toarray())

        def block_logpmf(block: slice) -> np.ndarray:
            parameter, n = (block_of(array, block, shape) for array in (self._parameter, self._n))
            return self._unlabelled(parameter, n[..., 0]).logpmf(counts[block].toarray())

        return np.concatenate(list(parallel_map(block_logpmf, row_blocks(shape))))

    def _value(self) -> object:
        return super()._value(), self._n.shape, self._n.tobytes()

    def _describe(self) -> str:
        return f"n={self.n}, {super()._describe()}"

    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        total = self._parameter.sum(-1, keepdims=True)
        return self._parameter / total, others(self._parameter) / total

    def _spread(self) -> np.ndarray:
        """The covariance as a multiple of that of one draw."""
        raise NotImplementedError

    def _term_parameters(self, large: bool) -> tuple[np.ndarray, ...]:
        """The arguments of `_term` after the counts."""
        raise NotImplementedError

    def _constant(self, large: bool) -> np.ndarray:
        """The part of the log mass that does not depend on the counts."""
        raise NotImplementedError

    @cached_property
    def _own_constant(self) -> np.ndarray:
        return self._constant(self._large)

    def _likely_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each outcome, the range of counts outside which there is no mass to speak of."""
        return np.zeros_like(self._n), self._n

    def _unlabelled(self, parameter: np.ndarray, n: Any) -> Self:
        """An unlabelled distribution of the same kind."""
        raise NotImplementedError

    def _with(self, parameter: np.ndarray, labels: Labels) -> Self:
        merged = self._unlabelled(parameter, self.n)
        merged.labels = labels
        return merged

    def _marginal_masses(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each outcome of one distribution, its likely counts and their probabilities."""
        pairs = np.stack([self._parameter, others(self._parameter)], axis=-1)
        for pair, low, high, _ in zip(pairs, *np.broadcast_arrays(*self._likely_counts(), pairs[:, 0]), strict=True):
            if high - low > MOST_SUMMANDS:
                raise InputError(f"n = {self.n} is too large: the sum would have over {MOST_SUMMANDS:,} terms")
            counts = np.arange(low, high + 1)
            mass = self._unlabelled(pair, self.n).pmf(np.stack([counts, self.n - counts], axis=-1))
            yield counts[mass > 0], mass[mass > 0] / mass.sum()

    def _expected_log_mass(self, other: Self, parameter: np.ndarray) -> Any:
        """E log other(counts), where `parameter` is the other's, in this order. Each term needs only one marginal."""
        shape = common_shape(self.batch_shape, other.batch_shape)
        n = np.broadcast_to(self.n, shape)
        own, parameter = (np.broadcast_to(a, (*shape, a.shape[-1])) for a in (self._parameter, parameter))
        expectation = np.zeros(shape)
        for index in np.ndindex(shape if own.shape[-1] > 1 else 0):
            scored = self._unlabelled(parameter[index], n[index])
            per_outcome, *totals = scored._term_parameters(True)
            expectation[index] = scored._constant(True) + sum(
                mass @ self._term(counts, per_outcome[outcome], *totals)
                for outcome, (counts, mass) in enumerate(self._unlabelled(own[index], n[index])._marginal_masses())
            )
        return expectation[()]

    def _parameter_of(self, other: Self) -> np.ndarray:
        parameter = super()._parameter_of(other)
        common_shape(self.batch_shape, other.batch_shape)
        if np.any(self.n != other.n):
            raise InputError(f"distributions to compare must have the same n, not {self.n} and {other.n}")
        return parameter


def apportion(n: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The counts with sum n that maximise Π weight^k / k!: round down, then hand out the rest one at a time."""
    counts = np.floor(n * (weights / weights.sum(-1, keepdims=True)) * (1 - 1e-14)).astype(np.int64)
    while (short := n > counts.sum(-1, keepdims=True)).any():
        counts += short & (np.arange(counts.shape[-1]) == (weights / (counts + 1)).argmax(-1)[..., None])
    return counts
