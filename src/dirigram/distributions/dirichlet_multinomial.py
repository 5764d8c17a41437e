"""The Dirichlet-multinomial distribution."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dirigram.distributions.checks import as_positive
from dirigram.distributions.counts import CountDistribution, apportion
from dirigram.distributions.draws import Seed, Size, dirichlet_multinomial_draws, draw_rows, draw_shape
from dirigram.distributions.log_densities import LARGE, negative_binomial_term
from dirigram.distributions.outcomes import split_labels
from dirigram.distributions.rows import highest

if TYPE_CHECKING:
    from dirigram.distributions.two_outcomes import BetaBinomial


class DirichletMultinomial(CountDistribution):
    """Counts k in n draws whose probabilities come from Dirichlet(α): P(k) = (n! / Π k!) B(α + k) / B(α)."""

    _term = staticmethod(negative_binomial_term)

    def __init__(self, alpha: Any, n: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        alpha, labels = split_labels(alpha, labels, "alpha")
        super().__init__(as_positive(alpha, "alpha"), n, labels)
        self._total = self.alpha.sum(-1, keepdims=True)
        self._large = highest(self._total + self._n) > LARGE

    @classmethod
    def fit(cls, counts: Any, *, base: Any = None, labels: Iterable[Hashable] | None = None) -> Self:
        """The maximum-likelihood fit to rows of counts, dense or a SciPy sparse matrix.

        With `base`, the mean probabilities, only the concentration is fitted. The result's `n` is the total of the
        rows, or an array of their totals if these differ.
        """
        from dirigram.distributions.fitting import fit_counts

        alpha, totals, labels = fit_counts(counts, base, labels)
        return cls(alpha, totals[0] if (totals == totals[0]).all() else totals, labels=labels)

    @property
    def alpha(self) -> np.ndarray:
        """The parameters of the Dirichlet."""
        return self._parameter

    @property
    def concentration(self) -> Any:
        """Σα."""
        return self._total[..., 0][()]

    def rvs(self, size: Size = None, random_state: Seed = None) -> np.ndarray:
        """Draws of the counts."""
        shape = draw_shape(size, self.batch_shape)
        return draw_rows(dirichlet_multinomial_draws, shape, random_state, self.alpha, self._n)

    def mode(self) -> np.ndarray:
        """The most probable counts; one of them in a tie."""
        # One more draw of an outcome multiplies the mass by 1 + (α − 1) / (k + 1). With no α above 1, one takes all.
        largest = np.arange(self.alpha.shape[-1]) == self.alpha.argmax(-1)[..., None]
        peaked = (self.alpha > 1).any(-1, keepdims=True)
        return apportion(self._n, np.where(peaked, np.maximum(self.alpha - 1, 0), largest))

    def kl_divergence(self, other: Self) -> Any:
        """KL(self ‖ other) in nats, for the same n."""
        return np.maximum(-self._expected_log_mass(other, self._parameter_of(other)) - self.entropy(), 0)

    def marginal(self, outcome: Hashable) -> "BetaBinomial":
        """The count of one outcome."""
        from dirigram.distributions.two_outcomes import BetaBinomial

        return BetaBinomial(self.n, *self._against_rest(self._position(outcome)))

    def _spread(self) -> np.ndarray:
        return self._n * (self._n + self._total) / (1 + self._total)

    def _term_parameters(self, large: bool) -> tuple[np.ndarray, ...]:
        return (self.alpha, self._n, self._total) if large else (self.alpha,)

    def _constant(self, large: bool) -> np.ndarray:
        return -negative_binomial_term(self._n, self._total, *self._term_parameters(large)[1:])[..., 0][()]

    def _unlabelled(self, parameter: np.ndarray, n: Any) -> Self:
        return type(self)(parameter, n)
