"""The categorical distribution."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import entr

from dirigram.distributions.base_measure import Discrete, for_each
from dirigram.distributions.checks import common_shape, on_simplex
from dirigram.distributions.draws import Size, categorical_draws, draw_rows, draw_shape
from dirigram.distributions.multinomial import Bernoulli
from dirigram.distributions.outcomes import FiniteDistribution, count_outcomes, share_covariance, split_labels
from dirigram.distributions.special import divergence, others
from dirigram.errors import InputError


class Categorical(FiniteDistribution, Discrete):
    """One draw from m outcomes. Moments are those of the draw's indicator vector, so the mean is p.

    Args:
        p: Probabilities that sum to 1 over the last axis, or a mapping from label to probability.
        labels: The names of the outcomes, if they are not the keys of a mapping.

    Examples:
        >>> Categorical({"sun": 0.75, "rain": 0.25}).mode()
        'sun'
    """

    def __init__(self, p: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        p, labels = split_labels(p, labels, "p")
        super().__init__(on_simplex(p, "probabilities"), labels)

    @classmethod
    def fit(
        cls, observations: Iterable[Any] | Mapping[Any, float], *, labels: Iterable[Hashable] | None = None
    ) -> Self:
        """The maximum-likelihood fit: each outcome's share of the observations. `Dirichlet.posterior` adds a prior.

        Args:
            observations: A list, array or pandas Series of outcomes, or a mapping from outcome to count.
            labels: All the outcomes, in order. By default they are the observed ones, sorted if they can be.

        Returns:
            The distribution, with labels.

        Examples:
            >>> Categorical.fit(["sun", "rain", "sun", "sun"])
            Categorical([0.25, 0.75], labels=('rain', 'sun'))
        """
        if not (counts := count_outcomes(observations, "observations")):
            raise InputError("there are no observations to fit")
        outcomes: list[Any] = list(counts if labels is None else labels)
        if labels is None:
            with suppress(TypeError):
                outcomes = sorted(outcomes)
        elif unlisted := counts.keys() - outcomes:
            raise InputError(f"{unlisted.pop()!r} was observed, but is not among the labels")
        weights = np.array([counts.get(outcome, 0) for outcome in outcomes])
        return cls(weights / weights.sum(), labels=outcomes)

    @property
    def p(self) -> np.ndarray:
        """The probabilities."""
        return self._parameter

    def logpmf(self, outcome: Any) -> Any:
        """The log probability of an outcome, or of each in a list or array; −inf for any other value."""
        if self.labels is None and isinstance(outcome, np.ndarray) and outcome.dtype.kind in "iu":
            position = np.where((outcome >= 0) & (outcome < self.p.shape[-1]), outcome.astype(np.int64), -1)
        else:
            position = for_each(lambda one: self._positions.get(one, -1), outcome)
        if not self.batch_shape:
            return self._log_p[position if isinstance(position, int) else position.astype(np.int64)]
        shape = common_shape(self.batch_shape, np.shape(position))
        log_p = np.broadcast_to(self._log_p, (*shape, self._log_p.shape[-1]))
        return np.take_along_axis(log_p, np.broadcast_to(position, shape).astype(np.int64)[..., None], -1)[..., 0]

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        if size is None and not self.batch_shape:
            position = self._cumulative.searchsorted(random.random(), "right")
            return int(position) if self.labels is None else self.labels[position]
        shape, width = draw_shape(size, self.batch_shape), self.p.shape[-1] if self.batch_shape else 1
        return self._outcomes_at(draw_rows(categorical_draws, shape, random, self._cumulative, width=width))

    def mean(self) -> np.ndarray:
        """The probabilities."""
        return self.p

    def var(self) -> np.ndarray:
        """p (1 − p)."""
        return self.p * others(self.p)

    def cov(self) -> np.ndarray:
        """The covariance matrix of the indicator vector."""
        return share_covariance(self.p, others(self.p))

    def mode(self) -> Any:
        """The most probable outcome; the first of them in a tie."""
        return self._outcomes_at(self.p.argmax(-1))

    def entropy(self) -> Any:
        """The entropy in nats."""
        return entr(self.p).sum(-1)

    def kl_divergence(self, other: Self) -> Any:
        """KL(self ‖ other) in nats."""
        return divergence(self.p, self._parameter_of(other))

    def marginal(self, outcome: Hashable) -> Bernoulli:
        """The `Bernoulli` of whether the draw is this `outcome`, a label or, without labels, a position."""
        return Bernoulli(np.minimum(self.p[..., self._position(outcome)], 1))

    @cached_property
    def _log_p(self) -> np.ndarray:
        """Log probabilities with −inf appended, which position −1 selects."""
        with np.errstate(divide="ignore"):
            return np.log(np.concatenate([self.p, np.zeros((*self.batch_shape, 1))], axis=-1))

    @cached_property
    def _cumulative(self) -> np.ndarray:
        cumulative = np.cumsum(self.p, axis=-1)
        return cumulative / cumulative[..., -1:]

    def _outcomes_at(self, positions: Any) -> Any:
        if positions.ndim == 0:
            return int(positions) if self.labels is None else self.labels[positions]
        return positions if self.labels is None else np.fromiter(self.labels, dtype=object)[positions]
