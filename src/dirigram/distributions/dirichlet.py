"""The Dirichlet distribution, and the Beta distribution, which is its case of two outcomes."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
from scipy.special import betainc, betaincc, betaincinv

from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import (
    as_fraction,
    as_numbers,
    as_positive,
    as_scalar,
    as_weights,
    as_whole,
    on_simplex,
    tails,
)
from dirigram.distributions.dirichlet_multinomial import BetaBinomial, DirichletMultinomial
from dirigram.distributions.draws import (
    UNDERFLOW_BELOW,
    Seed,
    Size,
    dirichlet_draws,
    draw_rows,
    draw_shape,
    generator,
    log_dirichlet_draws,
)
from dirigram.distributions.first_of_two import Parametric, as_real, log_rounding, pair
from dirigram.distributions.log_densities import LARGE, log_beta, log_powers
from dirigram.distributions.multinomial import Bernoulli
from dirigram.distributions.outcomes import FiniteDistribution, share_covariance, split_labels
from dirigram.distributions.rows import highest, lowest, map_rows, row_dot, row_sum
from dirigram.distributions.special import digamma_remainder_step, digamma_step, divergence, log_share, others
from dirigram.errors import InputError


class Dirichlet(FiniteDistribution):
    """Probabilities x of m outcomes, with density Π x^(α − 1) / B(α) where x ≥ 0 and Σx = 1.

    Args:
        alpha: Positive numbers with the outcomes on the last axis, or a mapping from label to α.
        labels: The names of the outcomes, if they are not the keys of a mapping.

    Examples:
        >>> Dirichlet({"sun": 2, "rain": 1}).posterior({"rain": 5}).mean()
        array([0.25, 0.75])
    """

    def __init__(self, alpha: Any, *, labels: Iterable[Hashable] | None = None) -> None:
        alpha, labels = split_labels(alpha, labels, "alpha")
        super().__init__(as_positive(alpha, "alpha"), labels)

    @classmethod
    def symmetric(cls, alpha: Any, outcomes: int | Iterable[Hashable]) -> Self:
        """The Dirichlet with the same α for each outcome.

        Args:
            alpha: One positive number, or an array for a batch.
            outcomes: Their number, or their labels.
        """
        if isinstance(outcomes, Iterable):
            labels = tuple(outcomes)
            return cls(np.multiply.outer(as_numbers(alpha, "alpha"), np.ones(len(labels))), labels=labels)
        count = int(as_scalar(as_whole(outcomes, "outcomes"), "outcomes"))
        return cls(np.multiply.outer(as_numbers(alpha, "alpha"), np.ones(count)))

    @classmethod
    def from_base(cls, concentration: Any, base: Any) -> Self:
        """The Dirichlet with α = concentration · base.

        Args:
            concentration: Σα, the number of observations that the prior is worth.
            base: The mean, as a `Categorical` or what one is built from.
        """
        base = base if isinstance(base, Categorical) else Categorical(base)
        return cls(as_positive(concentration, "the concentration")[..., None] * base.p, labels=base.labels)

    @classmethod
    def fit(
        cls, proportions: Any, *, base: Any = None, log: bool = False, labels: Iterable[Hashable] | None = None
    ) -> Self:
        """The maximum-likelihood fit to proportions. `DirichletMultinomial.fit` takes counts.

        Args:
            proportions: A table with a row for each observation. Rows that were rounded are rescaled, and a zero in
                them stands for any number that rounds to it.
            base: The mean probabilities, if they are known. Then only the concentration is fitted.
            log: The table holds natural logarithms.
            labels: The names of the outcomes, if they are not the keys of a mapping.

        Returns:
            The fitted distribution.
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
        """The natural logarithm of the density.

        Args:
            x: Points, with probabilities that sum to 1 on the last axis, or a mapping by label.
            log: `x` holds natural logarithms, as `rvs(log=True)` gives them.

        Returns:
            A number for each point.
        """
        powers = self._log_powers_from_logs if log else self._log_powers
        return map_rows(powers, self._aligned(x, "x"), self.alpha) - self._log_beta

    def pdf(self, x: Any) -> Any:
        """The density at points x."""
        return np.exp(self.logpdf(x))

    def rvs(self, size: Size = None, random_state: Seed = None, *, rng: Seed = None, log: bool = False) -> np.ndarray:
        """Independent random draws.

        Args:
            size: The number of draws from each distribution of a batch or, as a tuple, the shape of the whole sample.
            random_state: A seed or a NumPy generator. The same seed gives the same draws.
            rng: SciPy's newer name for `random_state`.
            log: Give logarithms, which stay finite where a small α makes a component underflow.

        Returns:
            An array with the outcomes on its last axis.
        """
        random = generator(random_state, rng)
        if log:
            return draw_rows(log_dirichlet_draws, draw_shape(size, self.batch_shape), random, self.alpha)
        return self._draws(size, random)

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
        """The `Beta` of the probability of one `outcome`, given by its label or, without labels, its position."""
        return Beta(*self._against_rest(self._position(outcome)))

    def interval(self, confidence: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """The equal-tailed credible interval of each component.

        Args:
            confidence: The probability inside each interval.

        Returns:
            Two arrays, as (lows, highs).
        """
        low, high = (beta_quantile(self.alpha, others(self.alpha), tail) for tail in tails(confidence))
        return low, high

    def posterior(self, counts: Any) -> Self:
        """The distribution after some observations.

        Args:
            counts: An array with the outcomes on its last axis, or a mapping such as a `Counter`. They may be
                fractional.

        Returns:
            Dirichlet(α + counts).
        """
        return self._with(self.alpha + self._observed(counts), self.labels)

    @overload
    def predictive(self, n: None = None) -> Categorical: ...
    @overload
    def predictive(self, n: int | np.ndarray) -> DirichletMultinomial: ...
    def predictive(self, n: Any = None) -> Categorical | DirichletMultinomial:
        """The distribution of what is observed next.

        Args:
            n: A number of draws.

        Returns:
            The `Categorical` of the next outcome or, with `n`, the `DirichletMultinomial` of the counts in the next
            n.
        """
        if n is None:
            return Categorical(self.mean(), labels=self.labels)
        return DirichletMultinomial(self.alpha, n, labels=self.labels)

    def log_evidence(self, counts: Any) -> Any:
        """log B(α + counts) / B(α), for one sequence with these counts. `predictive(n)` covers all its orders.

        Args:
            counts: An array with the outcomes on its last axis, or a mapping such as a `Counter`. They may be
                fractional.
        """
        counts = self._observed(counts)
        after = self.alpha + counts
        remainders = log_beta(after, True) - log_beta(self.alpha, True)
        return remainders + row_dot(counts, log_share(after)) - divergence(self.alpha, after)

    def evidence(self, counts: Any) -> Any:
        """The probability of one sequence with these `counts`, which are given as to `posterior`."""
        return np.exp(self.log_evidence(counts))

    def _draws(self, size: Size, random: np.random.Generator) -> np.ndarray:
        if size is None and self._is_ordinary:
            return random.dirichlet(self.alpha)
        return draw_rows(dirichlet_draws, draw_shape(size, self.batch_shape), random, self.alpha)

    @cached_property
    def _is_ordinary(self) -> bool:
        """Whether this is one distribution, whose gamma variables cannot all underflow."""
        return not self.batch_shape and highest(self.alpha) >= UNDERFLOW_BELOW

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


class Beta(Parametric):
    """A probability x with density x^(a − 1) (1 − x)^(b − 1) / B(a, b) on [0, 1].

    Args:
        a: The weight of success, a positive number or an array for a batch.
        b: The weight of failure.

    Examples:
        >>> print(Beta(1, 1).posterior(successes=5, trials=6).mean())
        0.75
    """

    joint: Dirichlet
    _parameter_names = ("a", "b")

    def __init__(self, a: Any, b: Any) -> None:
        self.joint = Dirichlet(pair(as_positive(a, "a"), as_positive(b, "b")))
        self.a, self.b = np.moveaxis(self.joint.alpha, -1, 0)

    @classmethod
    def fit(cls, proportions: Any) -> Self:
        """The maximum-likelihood fit.

        Args:
            proportions: A list or array of numbers between 0 and 1. Only rounded ones may be exactly 0 or 1.

        Returns:
            The fitted distribution.
        """
        x = as_fraction(proportions, "proportions")
        return cls(*Dirichlet.fit(pair(x, 1 - x)).alpha)

    def logpdf(self, x: Any) -> Any:
        """The log density at a number or an array x; −inf outside [0, 1]."""
        x = as_real(x)
        inside = np.clip(x, 0, 1)
        log_density = self.joint.logpdf(pair(inside, 1 - inside)) + (self.b - 1) * log_rounding(inside)
        return np.where(x == inside, log_density, -np.inf)[()]

    def pdf(self, x: Any) -> Any:
        """The density at a number or an array x."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x), for a number or an array x."""
        return betainc(self.a, self.b, np.clip(as_real(x), 0, 1))

    def sf(self, x: Any) -> Any:
        """P(X > x), for a number or an array x."""
        return betaincc(self.a, self.b, np.clip(as_real(x), 0, 1))

    def ppf(self, q: Any) -> Any:
        """The x with P(X ≤ x) = q, for a probability or an array q."""
        return beta_quantile(self.a, self.b, as_fraction(q, "q"))

    def posterior(self, successes: Any, trials: Any) -> Self:
        """The distribution after some trials.

        Args:
            successes: The number of successes, which may be fractional or an array.
            trials: The number of all trials.

        Returns:
            Beta(a + successes, b + trials − successes).
        """
        return type(self)(*np.moveaxis(self.joint.posterior(_observed(successes, trials)).alpha, -1, 0))

    def predictive(self, n: Any = None) -> Bernoulli | BetaBinomial:
        """The `Bernoulli` of the next trial or, with `n`, the distribution of the successes in the next n."""
        return Bernoulli(self.mean()) if n is None else BetaBinomial(n, self.a, self.b)

    def log_evidence(self, successes: Any, trials: Any) -> Any:
        """The natural logarithm of `evidence`.

        Args:
            successes: The number of successes, which may be fractional or an array.
            trials: The number of all trials.
        """
        return self.joint.log_evidence(_observed(successes, trials))

    def evidence(self, successes: Any, trials: Any) -> Any:
        """The probability of one sequence of trials with this many successes.

        Args:
            successes: The number of successes, which may be fractional or an array.
            trials: The number of all trials.
        """
        return self.joint.evidence(_observed(successes, trials))

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        if size is None and self.joint._is_ordinary:
            successes = random.standard_gamma(self.a)
            return np.float64(successes / (successes + random.standard_gamma(self.b)))
        return super()._draws(size, random)


def _observed(successes: Any, trials: Any) -> np.ndarray:
    counts = pair(as_weights(successes, "successes"), as_weights(trials, "trials"))
    counts[..., 1] -= counts[..., 0]
    if (counts < 0).any():
        raise InputError(f"there are more successes ({successes}) than trials ({trials})")
    return counts


def beta_quantile(a: np.ndarray, b: np.ndarray, q: np.ndarray) -> Any:
    """The quantiles q of Beta(a, b). With b = 0 the outcome is certain."""
    return np.where(b > 0, betaincinv(a, b, q), 1.0)[()]
