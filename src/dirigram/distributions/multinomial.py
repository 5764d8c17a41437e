"""The multinomial distribution."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dirigram.distributions.checks import on_simplex
from dirigram.distributions.counts import CountDistribution, apportion
from dirigram.distributions.draws import Seed, Size, draw_rows, draw_shape, multinomial_draws
from dirigram.distributions.log_densities import LARGE, poisson_term
from dirigram.distributions.outcomes import split_labels
from dirigram.distributions.rows import highest
from dirigram.distributions.special import divergence, excess

if TYPE_CHECKING:
    from dirigram.distributions.two_outcomes import Binomial


class Multinomial(CountDistribution):
    """Counts k of each outcome in n draws with probabilities p: P(k) = n! Π p^k / k!, where Σk = n."""

    _term = staticmethod(poisson_term)

    def __init__(self, n: Any, p: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        p, labels = split_labels(p, labels, "p")
        super().__init__(on_simplex(p, "probabilities"), n, labels)
        self._large = highest(self._n) > LARGE

    @property
    def p(self) -> np.ndarray:
        """The probabilities."""
        return self._parameter

    def rvs(self, size: Size = None, random_state: Seed = None) -> np.ndarray:
        """Draws of the counts."""
        return draw_rows(multinomial_draws, draw_shape(size, self.batch_shape), random_state, self.p, self._n)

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
        """The count of one outcome."""
        from dirigram.distributions.two_outcomes import Binomial

        return Binomial(self.n, np.minimum(self.p[..., self._position(outcome)], 1))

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
