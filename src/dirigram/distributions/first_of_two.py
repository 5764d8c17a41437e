"""What the two-outcome distributions share. Each is the first component of a general one and computes through it."""

from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import Discrete
from dirigram.distributions.checks import as_fraction, as_numbers, common_shape, require, tails
from dirigram.distributions.draws import Random, Size
from dirigram.distributions.outcomes import ComparedByValue
from dirigram.errors import InputError


class FirstOfTwo(Random, ComparedByValue):
    """The successes in a distribution over (success, failure)."""

    joint: Any
    """The distribution of both components."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to."""
        return self.joint.batch_shape

    def mean(self) -> Any:
        """The mean."""
        return first(self.joint.mean())

    def var(self) -> Any:
        """The variance."""
        return first(self.joint.var())

    def std(self) -> Any:
        """The standard deviation."""
        return first(self.joint.std())

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x), for a number or an array x."""
        raise NotImplementedError

    def sf(self, x: Any) -> Any:
        """P(X > x), for a number or an array x."""
        raise NotImplementedError

    def ppf(self, q: Any) -> Any:
        """The least x with P(X ≤ x) ≥ q, for a probability or an array q."""
        raise NotImplementedError

    def logcdf(self, x: Any) -> Any:
        """log P(X ≤ x), for a number or an array x. It keeps its digits where the probability is nearly 1."""
        return _log_tail(self.cdf(x), self.sf(x))

    def logsf(self, x: Any) -> Any:
        """log P(X > x), for a number or an array x. It keeps its digits where the probability is nearly 1."""
        return _log_tail(self.sf(x), self.cdf(x))

    def median(self) -> Any:
        """The quantile at one half."""
        return self.ppf(0.5)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The interval that leaves the same probability on each side.

        Args:
            confidence: The probability inside it.

        Returns:
            Its ends, as (low, high).
        """
        low, high = map(self.ppf, tails(confidence))
        return low, high

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        return first(self.joint._draws(size, random))

    def _value(self) -> object:
        return FirstOfTwo, self.joint


class Parametric(FirstOfTwo):
    """One whose density or mass has a closed form."""

    _parameter_names: tuple[str, ...]

    def mode(self) -> Any:
        """The most probable value."""
        return first(self.joint.mode())

    def entropy(self) -> Any:
        """The entropy in nats."""
        return self.joint.entropy()

    def kl_divergence(self, other: Self) -> Any:
        """KL(self ‖ other) in nats."""
        if not isinstance(other, FirstOfTwo) or type(other.joint) is not type(self.joint):
            raise InputError(f"a {type(self).__name__} cannot be compared with a {type(other).__name__}")
        return self.joint.kl_divergence(other.joint)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in self._parameter_names)})"


class Successes(Parametric, Discrete):
    """The number of successes in n trials."""

    @property
    def n(self) -> Any:
        """The number of trials."""
        return self.joint.n

    def logpmf(self, k: Any) -> Any:
        """The log probability of k successes; −inf unless k is one of 0, 1, ..., n."""
        k = as_numbers(k, "k", keep_integers=True)
        common_shape(self.batch_shape, k.shape)
        return self.joint.logpmf(pair(k, self.n - k))

    def ppf(self, q: Any) -> Any:
        """The least k with P(K ≤ k) ≥ q, for a probability or an array q. As in SciPy it is −1 at q = 0."""
        q = as_fraction(q, "q")
        high = np.broadcast_to(self.n, common_shape(self.batch_shape, q.shape))
        low = np.where(q < 1, -1, high - 1)
        while (high - low > 1).any():
            middle = (low + high + 1) // 2
            reached = self.cdf(middle) >= q * (1 - 1e-14)  # rounding must not break a tie
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return np.where(q > 0, high, -1.0)[()]


def pair(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    shape = one.shape if one.shape == other.shape else common_shape(one.shape, other.shape)
    both = np.empty((*shape, 2), np.result_type(one, other))
    both[..., 0], both[..., 1] = one, other
    return both


def first(pairs: np.ndarray) -> Any:
    return pairs[..., 0][()]


def as_real(x: Any) -> np.ndarray:
    x = as_numbers(x, "x")
    require(x == x, x, "x must be a number")
    return x


def log_rounding(x: np.ndarray) -> np.ndarray:
    """log(1 − x) minus the logarithm of the double nearest to 1 − x. An exponent of 1e15 makes it count."""
    rounded = 1 - x
    return ((1 - rounded) - x) / np.maximum(rounded, 0.5)  # for x above a half nothing is rounded


def _log_tail(tail: np.ndarray, rest: np.ndarray) -> Any:
    with np.errstate(divide="ignore"):
        return np.where(tail < 0.5, np.log(tail), np.log1p(-rest))[()]
