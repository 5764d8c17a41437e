"""The Dirichlet distribution."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np
from scipy.special import betaincinv

from dirigram.distributions.checks import as_numbers, as_positive, as_scalar, as_weights, as_whole, on_simplex, tails
from dirigram.distributions.dirichlet_multinomial import DirichletMultinomial
from dirigram.distributions.draws import Seed, Size, dirichlet_draws, draw_rows, draw_shape, log_dirichlet_draws
from dirigram.distributions.log_densities import LARGE, log_beta, log_powers
from dirigram.distributions.outcomes import FiniteDistribution, share_covariance, split_labels
from dirigram.distributions.rows import highest, lowest, map_rows, row_dot, row_sum
from dirigram.distributions.special import digamma_remainder_step, digamma_step, divergence, log_share, others
from dirigram.errors import InputError

if TYPE_CHECKING:
    from dirigram.distributions.categorical import Categorical
    from dirigram.distributions.two_outcomes import Beta


class Dirichlet(FiniteDistribution):
    """Probabilities x of m outcomes, with density Π x^(α − 1) / B(α) where x ≥ 0 and Σx = 1.

    `alpha` is an array with the outcomes on its last axis, or a mapping from label to α.
    """

    def __init__(self, alpha: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        alpha, labels = split_labels(alpha, labels, "alpha")
        super().__init__(as_positive(alpha, "alpha"), labels)

    @classmethod
    def symmetric(cls, alpha: Any, outcomes: int | Iterable[Hashable]) -> Self:
        """The same α for each outcome. `outcomes` is their number or their labels."""
        if isinstance(outcomes, Iterable):
            labels = tuple(outcomes)
            return cls(np.multiply.outer(as_numbers(alpha, "alpha"), np.ones(len(labels))), labels=labels)
        count = int(as_scalar(as_whole(outcomes, "outcomes"), "outcomes"))
        return cls(np.multiply.outer(as_numbers(alpha, "alpha"), np.ones(count)))

    @classmethod
    def from_base(cls, concentration: Any, base: Any) -> Self:
        """α = concentration · base. The base is the mean: a `Categorical`, or what one is built from."""
        from dirigram.distributions.categorical import Categorical

        base = base if isinstance(base, Categorical) else Categorical(base)
        return cls(as_positive(concentration, "the concentration")[..., None] * base.p, labels=base.labels)

    @classmethod
    def fit(
        cls, proportions: Any, *, base: Any = None, log: bool = False, labels: Iterable[Hashable] | None = None
    ) -> Self:
        """The maximum-likelihood fit to rows of proportions, or with `log` to their logarithms.

        With `base`, the mean, only the concentration is fitted.
        """
        from dirigram.distributions.fitting import fit_proportions

        alpha, labels = fit_proportions(proportions, base, labels, log)
        return cls(alpha, labels=labels)

    @property
    def alpha(self) -> np.ndarray:
        """The parameters."""
        return self._parameter

    @cached_property
    def concentration(self) -> Any:
        """Σα."""
        return row_sum(self.alpha)

    def logpdf(self, x: Any, *, log: bool = False) -> Any:
        """The log density at points x, or with `log` at the points whose logarithms are x."""
        powers = self._log_powers_from_logs if log else self._log_powers
        return map_rows(powers, self._aligned(x, "x"), self.alpha) - self._log_beta

    def pdf(self, x: Any) -> Any:
        """The density at points x."""
        return np.exp(self.logpdf(x))

    def rvs(self, size: Size = None, random_state: Seed = None, *, log: bool = False) -> np.ndarray:
        """Draws, or with `log` their logarithms, which stay finite where a small α makes a component underflow."""
        draw = log_dirichlet_draws if log else dirichlet_draws
        return draw_rows(draw, draw_shape(size, self.batch_shape), random_state, self.alpha)

    def mean(self) -> np.ndarray:
        """α / Σα."""
        return self.alpha / self._total

    def mean_log(self) -> np.ndarray:
        """E log x = ψ(α) − ψ(Σα)."""
        return -digamma_step(self.alpha, others(self.alpha))

    def var(self) -> np.ndarray:
        """The variance of each component."""
        return self.mean() * (others(self.alpha) / self._total) / (self._total + 1)

    def cov(self) -> np.ndarray:
        """The covariance matrix."""
        return share_covariance(self.mean(), others(self.alpha) / self._total) / (self._total[..., None] + 1)

    def mode(self) -> np.ndarray:
        """(α − 1) / (Σα − m), the point of highest density."""
        above = self.alpha - 1
        if (above < 0).any() or not above.any(-1).all():
            raise InputError("the density has a single highest point only if every α is at least 1 and one is above 1")
        return above / above.sum(-1, keepdims=True)

    def entropy(self) -> Any:
        """The differential entropy in nats."""
        steps = digamma_remainder_step(self.alpha, others(self.alpha))
        return log_beta(self.alpha, True) + row_sum(log_share(self.alpha) + (self.alpha - 1) * steps)

    def kl_divergence(self, other: Self) -> Any:
        """KL(self ‖ other) in nats."""
        alpha, beta = self.alpha, self._parameter_of(other)
        steps = digamma_remainder_step(alpha, others(alpha))
        remainders = log_beta(beta, True) - log_beta(alpha, True) + row_dot(beta - alpha, steps)
        return np.maximum(divergence(beta, alpha) + remainders, 0)

    def marginal(self, outcome: Hashable) -> "Beta":
        """The probability of one outcome."""
        from dirigram.distributions.two_outcomes import Beta

        return Beta(*self._against_rest(self._position(outcome)))

    def interval(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The equal-tailed credible interval of each component, as (lows, highs)."""
        low, high = (beta_quantile(self.alpha, others(self.alpha), tail) for tail in tails(confidence))
        return low, high

    def posterior(self, counts: Any) -> Self:
        """Dirichlet(α + counts). Counts are an array or a mapping, such as a `Counter`, and may be fractional."""
        return self._with(self.alpha + self._observed(counts), self.labels)

    @overload
    def predictive(self, n: None = None) -> "Categorical": ...
    @overload
    def predictive(self, n: int | np.ndarray) -> DirichletMultinomial: ...
    def predictive(self, n: Any = None) -> "Categorical | DirichletMultinomial":
        """The distribution of the next outcome, or of the counts in the next n."""
        from dirigram.distributions.categorical import Categorical

        if n is None:
            return Categorical(self.mean(), labels=self.labels)
        return DirichletMultinomial(self.alpha, n, labels=self.labels)

    def log_evidence(self, counts: Any) -> Any:
        """log B(α + counts) / B(α), for one sequence with these counts. `predictive(n)` covers all its orders."""
        counts = self._observed(counts)
        after = self.alpha + counts
        remainders = log_beta(after, True) - log_beta(self.alpha, True)
        return remainders + row_dot(counts, log_share(after)) - divergence(self.alpha, after)

    def evidence(self, counts: Any) -> Any:
        """The probability of one sequence with these counts."""
        return np.exp(self.log_evidence(counts))

    @property
    def _total(self) -> np.ndarray:
        return self.concentration[..., None]

    @cached_property
    def _large(self) -> bool:
        return highest(self.concentration) > LARGE

    @cached_property
    def _log_beta(self) -> np.ndarray:
        return log_beta(self.alpha, self._large)

    def _observed(self, counts: Any) -> np.ndarray:
        return as_weights(self._aligned(counts, "counts"), "counts")

    def _log_powers(self, x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        x = on_simplex(x, "a point")
        if lowest(x) > 0:
            return log_powers(alpha, x, np.log(x), self._large)
        with np.errstate(divide="ignore"):
            return self._log_powers_on_edge(x, np.log(x), alpha)

    def _log_powers_from_logs(self, log_x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        return self._log_powers_on_edge(on_simplex(np.exp(log_x), "the exponentials of a point"), log_x, alpha)

    def _log_powers_on_edge(self, x: np.ndarray, log_x: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        """A zero component makes the density 0 if its α is above 1, and otherwise infinite if one is below 1."""
        zero = np.isneginf(log_x)
        inside = log_powers(alpha, x, np.where(zero, 0.0, log_x), self._large)
        return np.select([(zero & (alpha > 1)).any(-1), (zero & (alpha < 1)).any(-1)], [-np.inf, np.inf], inside)[()]


def beta_quantile(a: np.ndarray, b: np.ndarray, q: np.ndarray) -> Any:
    """The quantiles q of Beta(a, b). With b = 0 the outcome is certain."""
    return np.where(b > 0, betaincinv(a, b, q), 1.0)[()]
