"""A chain of Pitman-Yor processes on finitely many outcomes: the posterior of a context, given a sampled seating."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.checks import SMALLEST, as_fraction
from dirigram.distributions.draws import Size, draw_shape
from dirigram.distributions.hierarchy import HierarchicalBeta, HierarchicalDirichlet, Tier
from dirigram.distributions.outcomes import Labels
from dirigram.distributions.special import others

_DRAWS = 4000  # behind the quantiles of one probability
_LEAST_DISCOUNT = 0.02  # below it stable draws overflow, and the process is a Dirichlet process in all but name
_MOST_PIECES = 4


class HierarchicalPitmanYor(HierarchicalDirichlet):
    """At each tier the seen outcomes take Dirichlet shares by their `weights`. The share of `strength` is divided by
    a Pitman-Yor process with that tier's discount, centred on the tier before (Pitman, 1996).

    Here a tier's `error` is the variance of each weight from one seating to another.
    """

    def __init__(
        self, base: np.ndarray, tiers: Sequence[Tier], discounts: Sequence[float], labels: Labels = None
    ) -> None:
        super().__init__(base, tiers, labels)
        self.discounts = tuple(discounts)

    def marginal_at(self, position: int, share: float = 1.0) -> "SimulatedBeta":
        """The probability of the outcome at a position, or of a part of it that has this share of every parameter."""
        return SimulatedBeta(super().marginal_at(position, share).joint)

    def _draws(self, size: Size, random: np.random.Generator) -> np.ndarray:
        """A Pitman-Yor process is a normalised tempered stable one, run for a Gamma time (Pitman and Yor, 1997)."""
        shape = draw_shape(size, ())
        x = np.tile(self.base, (*shape, 1))
        for (weights, strength, variance), discount in zip(self.tiers, self.discounts, strict=True):
            if discount < _LEAST_DISCOUNT:
                unseen = random.standard_gamma(strength * x)
            else:
                unseen = tempered_stable(x * random.standard_gamma(strength / discount, (*shape, 1)), discount, random)
            scale = 1 + variance / np.maximum(weights, SMALLEST)
            masses = random.gamma(weights / scale, scale, x.shape) + unseen
            # If all underflow, the process is so sparse that one outcome has everything.
            lots = np.log(np.maximum(x, SMALLEST)) + random.gumbel(size=x.shape)
            masses = np.where(masses.any(-1, keepdims=True), masses, lots == lots.max(-1, keepdims=True))
            x = masses / masses.sum(-1, keepdims=True)
        return x

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """By the law of total variance. A discount d takes the share d off the variance of the unseen part."""
        mean, variance = self.base, np.zeros_like(self.base)
        for (weights, strength, error), discount in zip(self.tiers, self.discounts, strict=True):
            total = weights.sum() + strength
            inherited = (strength / total) ** 2 * variance
            smoothed = discount * strength / total * (mean * others(mean) - variance)
            mean = (weights + strength * mean) / total
            seating = (others(mean) ** 2 * error + mean**2 * others(error)) / total**2
            variance = (mean * others(mean) - inherited - smoothed) / (total + 1) + inherited + seating
        return mean, variance, []

    def _with(self, parameter: np.ndarray, labels: Labels) -> Self:
        tiers = map(Tier, parameter[1::2], (tier.strength for tier in self.tiers), parameter[2::2])
        return type(self)(parameter[0], list(tiers), self.discounts, labels)

    def _value(self) -> object:
        return super()._value(), self.discounts


class SimulatedBeta(HierarchicalBeta):
    """One probability of a `HierarchicalPitmanYor`. With no closed form, its quantiles are those of fixed draws."""

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return np.searchsorted(self._sorted_draws, as_fraction(x, "x"), side="right") / _DRAWS

    def sf(self, x: Any) -> Any:
        """P(X > x)."""
        return 1 - self.cdf(x)

    def _quantile(self, q: float) -> float:
        return float(np.quantile(self._sorted_draws, q))

    @cached_property
    def _sorted_draws(self) -> np.ndarray:
        return np.sort(self.joint.rvs(_DRAWS, random_state=0)[:, 0])


def tempered_stable(time: np.ndarray, index: float, random: np.random.Generator) -> np.ndarray:
    """Draws with the Laplace transform exp(−time · ((1 + λ)^index − 1)).

    A short time is cut into pieces of at most 1. For each, a stable draw by Kanter's formula is kept with probability
    exp(−draw). A longer time takes the shifted Gamma with the same first three moments.
    """
    times, scale = time.ravel(), 1 - index / 2
    shape = times * index * (1 - index) / scale**2
    draws = np.where(times > _MOST_PIECES, random.gamma(shape, scale) + times * index - shape * scale, 0)
    pieces = np.where(times > _MOST_PIECES, 0, np.ceil(times)).astype(np.int64)
    pending = np.repeat(np.arange(len(times)), pieces)
    while len(pending):
        angle, wait, bar = np.pi * (1 - random.random(len(pending))), *random.standard_exponential((2, len(pending)))
        with np.errstate(over="ignore"):
            stable = (times[pending] / pieces[pending] / np.sin(angle)) ** (1 / index) * np.sin(index * angle)
            stable *= (np.sin((1 - index) * angle) / wait) ** (1 / index - 1)
        np.add.at(draws, pending[stable < bar], stable[stable < bar])
        pending = pending[~(stable < bar)]
    return draws.reshape(time.shape)
