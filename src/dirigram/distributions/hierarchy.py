"""A chain of Dirichlets, each centred on the draw before it: the posterior of a context in a hierarchical model."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincc, expit

from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import SMALLEST, as_fraction
from dirigram.distributions.dirichlet import beta_quantile
from dirigram.distributions.draws import Size, dirichlet_draws, draw_shape
from dirigram.distributions.first_of_two import FirstOfTwo
from dirigram.distributions.outcomes import FiniteDistribution, Labels
from dirigram.distributions.special import others

POINTS, STRIDE = 233, 144  # Fibonacci numbers, which make the most even lattice in a square
LOGITS = -700.0, 37.0  # beyond these a double is 0 or 1
_LARGEST_RATIO = 1e30  # an outcome whose mean is this far below its target counts as ruled out


class Tier(NamedTuple):
    """x ~ Dirichlet(weights + strength · the x before it), whose mean may be off by about `error`."""

    weights: np.ndarray
    strength: float
    error: np.ndarray


class HierarchicalDirichlet(FiniteDistribution):
    """The last of a chain of probability vectors that starts at `base` and takes one step for each tier.

    A tier's error adds its square to the variance: each outcome's parameters are scaled down until it does.
    """

    def __init__(self, base: np.ndarray, tiers: Sequence[Tier], labels: Labels = None) -> None:
        super().__init__(np.array([base, *(row for tier in tiers for row in (tier.weights, tier.error))]), labels)
        self.batch_shape = ()
        self.base, self.tiers = self._parameter[0], _tiers(self._parameter, tiers)

    def mean(self) -> np.ndarray:
        """The expected probabilities."""
        return self._moments[0].copy()

    def var(self) -> np.ndarray:
        """The variance of each probability."""
        return self._moments[1].copy()

    def predictive(self) -> Categorical:
        """The distribution of the next outcome."""
        return Categorical(self.mean(), labels=self.labels)

    def marginal(self, outcome: Hashable) -> "HierarchicalBeta":
        """The probability of one outcome."""
        return self.marginal_at(self._position(outcome))

    def marginal_at(self, position: int, share: float = 1.0) -> "HierarchicalBeta":
        """The probability of the outcome at a position, or of a part of it that has this share of every parameter."""
        own, rest = self._against_rest(position)
        return HierarchicalBeta(self._with(np.stack([share * own, rest + (1 - share) * own], axis=-1), None))

    def centred_on(self, target: np.ndarray) -> Self:
        """The chain with this mean. Each outcome is scaled alike in every tier, and each tier keeps its total.

        No scaling brings back an outcome that the chain rules out. The result is then one tier, with the last total.
        """
        ratio = target / np.maximum(self.mean(), SMALLEST)
        if ratio.max() > _LARGEST_RATIO:
            nothing = np.zeros_like(target)
            last = [Tier(nothing, tier.weights.sum() + tier.strength, nothing) for tier in self.tiers[-1:]]
            return type(self)(target, last, self.labels)
        mean, tiers = self.base, []
        for weights, strength, error in self.tiers:
            before, mean = ratio @ mean, (weights + strength * mean) / (weights.sum() + strength)
            after = ratio @ mean
            tiers.append(Tier(weights * ratio / after, strength * before / after, error * ratio / after))
        return type(self)(self.base * ratio / (ratio @ self.base), tiers, self.labels)

    def _draws(self, size: Size, random: np.random.Generator) -> np.ndarray:
        """Where errors differ between outcomes, the draws follow `marginal` only nearly."""
        shape = draw_shape(size, ())
        x = np.tile(self.base, (*shape, 1))
        for (weights, strength, _), scale in zip(self.tiers, self._moments[2], strict=True):
            scale = scale[0] if len(scale) == 2 else scale  # two outcomes vary as one, and the first says how much
            x = dirichlet_draws(random, shape, np.maximum(scale * (weights + strength * x), SMALLEST)) / scale
            x /= x.sum(-1, keepdims=True)
        return x

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The mean and variance, by the law of total variance, and the scale of each tier's parameters."""
        mean, variance, scales = self.base, np.zeros_like(self.base), []
        for weights, strength, error in self.tiers:
            total = weights.sum() + strength
            mean = (weights + strength * mean) / total
            widest = np.maximum(mean * others(mean), SMALLEST)
            worth = np.maximum(1 / (1 / (total + 1) + error**2 / widest) - 1, min(total, 1))
            variance = (widest + worth * (strength / total) ** 2 * variance) / (worth + 1)
            scales.append(worth / total)
        return mean, variance, scales

    def _with(self, parameter: np.ndarray, labels: Labels) -> Self:
        return type(self)(parameter[0], _tiers(parameter, self.tiers), labels)

    def _value(self) -> object:
        return super()._value(), tuple(tier.strength for tier in self.tiers)

    def _describe(self) -> str:
        return f"{len(self.base)} outcomes, {len(self.tiers)} tiers"


def _tiers(rows: np.ndarray, like: Sequence[Tier]) -> list[Tier]:
    """Base, weights and errors all add up when outcomes merge, so they are the rows of one array."""
    return list(map(Tier, rows[1::2], (tier.strength for tier in like), rows[2::2]))


class HierarchicalBeta(FirstOfTwo):
    """One probability of a `HierarchicalDirichlet`: a mixture of Betas, over its value at the tier before the last.

    A single Beta with the same variance will not do. The earlier tiers of a rare outcome range over many powers of
    ten, so its lower tail is far longer.
    """

    joint: HierarchicalDirichlet

    def __init__(self, joint: HierarchicalDirichlet) -> None:
        self.joint = joint

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        x = as_fraction(x, "x")
        if not self.joint.tiers:
            return 1.0 * (x >= self.mean())
        return betainc(*self._mixture, x[..., None]).mean(-1)

    def sf(self, x: Any) -> Any:
        """P(X > x)."""
        if not self.joint.tiers:
            return 1 - self.cdf(x)
        return betaincc(*self._mixture, as_fraction(x, "x")[..., None]).mean(-1)

    def ppf(self, q: Any) -> Any:
        """The quantiles q."""
        return np.vectorize(self._quantile, otypes=[float])(as_fraction(q, "q"))[()]

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed credible interval, stretched to the mean where a very long tail has drawn that outside."""
        low, high = super().interval(confidence)
        return np.minimum(low, self.mean()), np.maximum(high, self.mean())

    def __repr__(self) -> str:
        return f"HierarchicalBeta(mean={self.mean():.3g}, std={self.std():.3g})"

    @cached_property
    def _mixture(self) -> np.ndarray:
        """The parameters (a, b) of equally likely Betas.

        Each tier pairs the sorted values of the one before with evenly spread quantiles of its own (array-RQMC,
        L'Ecuyer et al. 2008). That is deterministic, and far more exact than as many random draws.
        """
        spread = (np.arange(POINTS) * STRIDE % POINTS + 0.5) / POINTS
        x, parameters = self.joint.base[:1], None
        for (weights, strength, _), scale in zip(self.joint.tiers, self.joint._moments[2], strict=True):
            if parameters is not None:
                x = np.sort(beta_quantile(parameters[0], parameters[1], spread))
            parameters = np.maximum(scale[0] * (weights[:, None] + strength * np.stack([x, 1 - x])), SMALLEST)
        assert parameters is not None
        return parameters

    def _quantile(self, q: float) -> float:
        if not self.joint.tiers:
            return self.mean()

        def surplus(logit: float) -> float:
            return self.cdf(expit(logit)) - q

        if surplus(LOGITS[0]) >= 0:
            return 0.0
        return 1.0 if surplus(LOGITS[1]) <= 0 else expit(brentq(surplus, *LOGITS, xtol=1e-9))
