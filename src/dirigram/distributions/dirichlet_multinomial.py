"""The Dirichlet-multinomial distribution, and its case of two outcomes."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.checks import as_positive, common_shape
from dirigram.distributions.counts import MOST_SUMMANDS, CountDistribution, apportion
from dirigram.distributions.draws import Size, dirichlet_multinomial_draws, draw_rows, draw_shape
from dirigram.distributions.first_of_two import Successes, as_real, pair
from dirigram.distributions.log_densities import LARGE, negative_binomial_term
from dirigram.distributions.outcomes import split_labels
from dirigram.distributions.rows import highest
from dirigram.errors import InputError


class DirichletMultinomial(CountDistribution):
    """Counts k in n draws whose probabilities come from Dirichlet(α): P(k) = (n! / Π k!) B(α + k) / B(α).

    Args:
        alpha: Positive numbers with the outcomes on the last axis, or a mapping from label to α.
        n: The number of draws, or an array for a batch.
        labels: The names of the outcomes, if they are not the keys of a mapping.

    Examples:
        >>> DirichletMultinomial([1, 3], 8).mean()
        array([2., 6.])
    """

    _term = staticmethod(negative_binomial_term)

    def __init__(self, alpha: Any, n: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        alpha, labels = split_labels(alpha, labels, "alpha")
        super().__init__(as_positive(alpha, "alpha"), n, labels)
        self._total = self.alpha.sum(-1, keepdims=True)
        self._large = highest(self._total + self._n) > LARGE

    @classmethod
    def fit(cls, counts: Any, *, base: Any = None, labels: Iterable[Hashable] | None = None) -> Self:
        """The maximum-likelihood fit.

        Args:
            counts: A table with a row for each observation, dense or a SciPy sparse matrix.
            base: The mean probabilities, if they are known. Then only the concentration is fitted.
            labels: The names of the outcomes, if they are not the keys of a mapping.

        Returns:
            The fitted distribution. Its `n` is the total of the rows, or an array of their totals if these differ.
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

    def _draws(self, size: Size, random: np.random.Generator) -> np.ndarray:
        shape = draw_shape(size, self.batch_shape)
        return draw_rows(dirichlet_multinomial_draws, shape, random, self.alpha, self._n)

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
        """The beta-binomial of the count of one `outcome`, a label or, without labels, a position."""
        return BetaBinomial(self.n, *self._against_rest(self._position(outcome)))

    def _spread(self) -> np.ndarray:
        return self._n * (self._n + self._total) / (1 + self._total)

    def _term_parameters(self, large: bool) -> tuple[np.ndarray, ...]:
        return (self.alpha, self._n, self._total) if large else (self.alpha,)

    def _constant(self, large: bool) -> np.ndarray:
        return -negative_binomial_term(self._n, self._total, *self._term_parameters(large)[1:])[..., 0][()]

    def _unlabelled(self, parameter: np.ndarray, n: Any) -> Self:
        return type(self)(parameter, n)


class BetaBinomial(Successes):
    """Successes in n trials whose common probability comes from Beta(a, b). `Beta.predictive(n)` gives one."""

    joint: DirichletMultinomial
    _parameter_names = ("n", "a", "b")

    def __init__(self, n: Any, a: Any, b: Any) -> None:
        self.joint = DirichletMultinomial(pair(as_positive(a, "a"), as_positive(b, "b")), n)
        self.a, self.b = np.moveaxis(self.joint.alpha, -1, 0)

    def cdf(self, k: Any) -> Any:
        """P(K ≤ k), for a number or an array k."""
        return self._at(self._tails[0], k)

    def sf(self, k: Any) -> Any:
        """P(K > k), for a number or an array k."""
        return self._at(self._tails[1], k)

    @cached_property
    def _tails(self) -> tuple[np.ndarray, np.ndarray]:
        """P(K ≤ k) and P(K > k) for k from −1 to n on the last axis, each summed from its small end."""
        if (most := int(np.max(self.n))) > MOST_SUMMANDS:
            raise InputError(f"n = {most} is too large: the sum would have over {MOST_SUMMANDS:,} terms")
        mass = np.moveaxis(self.pmf(np.arange(-1, most + 2).reshape(-1, *[1] * len(self.batch_shape))), 0, -1)
        below, above = mass[..., :-1].cumsum(-1), mass[..., :0:-1].cumsum(-1)[..., ::-1]
        return below / below[..., -1:], above / above[..., :1]

    def _at(self, tail: np.ndarray, k: Any) -> Any:
        place = (np.floor(as_real(k)) + 1).clip(0, tail.shape[-1] - 1).astype(np.int64)
        shape = common_shape(self.batch_shape, place.shape)
        tail, place = np.broadcast_to(tail, (*shape, tail.shape[-1])), np.broadcast_to(place, shape)
        return np.take_along_axis(tail, place[..., None], -1)[..., 0][()]
