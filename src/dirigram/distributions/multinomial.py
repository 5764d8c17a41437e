"""The multinomial distribution, and its cases of two outcomes and of one trial."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import betainc, betaincc

from dirigram.distributions.checks import as_fraction, on_simplex
from dirigram.distributions.counts import CountDistribution, apportion
from dirigram.distributions.draws import Size, draw_rows, draw_shape, multinomial_draws
from dirigram.distributions.first_of_two import Successes, as_real, first, log_rounding, pair
from dirigram.distributions.log_densities import LARGE, poisson_term
from dirigram.distributions.outcomes import split_labels
from dirigram.distributions.rows import highest
from dirigram.distributions.special import divergence, excess


class Multinomial(CountDistribution):
    """Counts k of each outcome in n draws with probabilities p: P(k) = n! Π p^k / k!, where Σk = n.

    Args:
        n: The number of draws, or an array for a batch.
        p: Probabilities that sum to 1 over the last axis, or a mapping from label to probability.
        labels: The names of the outcomes, if they are not the keys of a mapping.

    Examples:
        >>> Multinomial(4, [0.25, 0.75]).mean()
        array([1., 3.])
    """

    _term = staticmethod(poisson_term)

    def __init__(self, n: Any, p: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        p, labels = split_labels(p, labels, "p")
        super().__init__(on_simplex(p, "probabilities"), n, labels)
        self._large = highest(self._n) > LARGE

    @property
    def p(self) -> np.ndarray:
        """The probabilities."""
        return self._parameter

    def _draws(self, size: Size, random: np.random.Generator) -> np.ndarray:
        if size is None and not self.batch_shape:
            return random.multinomial(self.n, self._capped)
        return draw_rows(multinomial_draws, draw_shape(size, self.batch_shape), random, self.p, self._n)

    def mode(self) -> np.ndarray:
        """The most probable counts; one of them in a tie."""
        return apportion(self._n, self.p)

    def entropy(self) -> Any:
        """The entropy in nats, in which the rounding of Σp has no part."""
        return super().entropy() + self.n * excess(self.p)

    def kl_divergence(self, other: Self) -> Any:
        """KL(self ‖ other) in nats, for the same n."""
        per_draw = divergence(self.p, self._parameter_of(other))
        return other.n * np.where(self.n > 0, per_draw, 0.0)

    def marginal(self, outcome: Hashable) -> "Binomial":
        """The `Binomial` of the count of one `outcome`, a label or, without labels, a position."""
        return Binomial(self.n, self._capped[..., self._position(outcome)])

    @cached_property
    def _capped(self) -> np.ndarray:
        return np.minimum(self.p, 1)

    def _spread(self) -> np.ndarray:
        return self._n

    def _term_parameters(self, large: bool) -> tuple[np.ndarray, ...]:
        return (self.p, self._n) if large else (self.p,)

    def _constant(self, large: bool) -> np.ndarray:
        one = np.ones(())
        return self.n * excess(self.p) - poisson_term(self.n, one, self.n) if large else -poisson_term(self.n, one)

    def _likely_counts(self) -> tuple[np.ndarray, np.ndarray]:
        reach = 10 * self.std() + 40
        low, high = np.clip([self.mean() - reach, self.mean() + reach], 0, self._n).astype(np.int64)
        return low, high

    def _unlabelled(self, parameter: np.ndarray, n: Any) -> Self:
        return type(self)(n, parameter)


class Binomial(Successes):
    """Successes k in n trials that each succeed with probability p: P(k) = C(n, k) p^k (1 − p)^(n − k).

    Args:
        n: The number of trials, or an array for a batch.
        p: The probability of success, or an array.

    Examples:
        >>> print(Binomial(10, 0.5).median())
        5.0
    """

    joint: Multinomial
    _parameter_names: tuple[str, ...] = ("n", "p")

    def __init__(self, n: Any, p: Any) -> None:
        p = as_fraction(p, "p")
        self.joint = Multinomial(n, pair(p, 1 - p))
        self.p = first(self.joint.p)

    def logpmf(self, k: Any) -> Any:
        """The log probability of k successes; −inf unless k is one of 0, 1, ..., n."""
        return super().logpmf(k) + (self.n - np.clip(k, 0, self.n)) * log_rounding(self.p)

    def cdf(self, k: Any) -> Any:
        """P(K ≤ k)."""
        k = np.floor(as_real(k))
        return np.select([k < 0, k >= self.n], [0.0, 1.0], betaincc(k + 1, self.n - k, self.p))[()]

    def sf(self, k: Any) -> Any:
        """P(K > k)."""
        k = np.floor(as_real(k))
        return np.select([k < 0, k >= self.n], [1.0, 0.0], betainc(k + 1, self.n - k, self.p))[()]

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        if size is None and not self.batch_shape:
            return np.int64(random.binomial(self.n, self.p))
        return super()._draws(size, random)


class Bernoulli(Binomial):
    """One trial: 1 with probability p, otherwise 0.

    Args:
        p: The probability of success, or an array for a batch.
    """

    _parameter_names = ("p",)

    def __init__(self, p: Any) -> None:
        super().__init__(1, p)
