"""The two-outcome distributions. Each is the first component of a general one and computes through it."""

from typing import Any, Self

import numpy as np
from scipy.special import betainc, betaincc

from dirigram.distributions.base_measure import Discrete
from dirigram.distributions.checks import as_fraction, as_numbers, as_positive, as_weights, common_shape, require, tails
from dirigram.distributions.dirichlet import Dirichlet, beta_quantile
from dirigram.distributions.dirichlet_multinomial import DirichletMultinomial
from dirigram.distributions.draws import Seed, Size
from dirigram.distributions.multinomial import Multinomial
from dirigram.errors import InputError


class FirstOfTwo:
    """The successes in a distribution over (success, failure)."""

    joint: Any
    """The distribution of both components."""

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to."""
        return self.joint.batch_shape

    def rvs(self, size: Size = None, random_state: Seed = None) -> Any:
        """Draws."""
        return _first(self.joint.rvs(size, random_state))

    def mean(self) -> Any:
        """The mean."""
        return _first(self.joint.mean())

    def var(self) -> Any:
        """The variance."""
        return _first(self.joint.var())

    def std(self) -> Any:
        """The standard deviation."""
        return _first(self.joint.std())


class Parametric(FirstOfTwo):
    """One whose density or mass has a closed form."""

    _parameter_names: tuple[str, ...]

    def mode(self) -> Any:
        """The most probable value."""
        return _first(self.joint.mode())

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


class Beta(Parametric):
    """A probability x with density x^(a − 1) (1 − x)^(b − 1) / B(a, b) on [0, 1]."""

    joint: Dirichlet
    _parameter_names = ("a", "b")

    def __init__(self, a: Any, b: Any) -> None:
        self.joint = Dirichlet(_pair(as_positive(a, "a"), as_positive(b, "b")))
        self.a, self.b = np.moveaxis(self.joint.alpha, -1, 0)

    @classmethod
    def fit(cls, proportions: Any) -> Self:
        """The maximum-likelihood fit to proportions strictly between 0 and 1."""
        x = as_fraction(proportions, "proportions")
        return cls(*Dirichlet.fit(_pair(x, 1 - x)).alpha)

    def logpdf(self, x: Any) -> Any:
        """The log density; −inf outside [0, 1]."""
        x = _real(x)
        inside = np.clip(x, 0, 1)
        log_density = self.joint.logpdf(_pair(inside, 1 - inside)) + (self.b - 1) * _log_rounding(inside)
        return np.where(x == inside, log_density, -np.inf)[()]

    def pdf(self, x: Any) -> Any:
        """The density."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x)."""
        return betainc(self.a, self.b, np.clip(_real(x), 0, 1))

    def sf(self, x: Any) -> Any:
        """P(X > x)."""
        return betaincc(self.a, self.b, np.clip(_real(x), 0, 1))

    def ppf(self, q: Any) -> Any:
        """The quantiles q."""
        return beta_quantile(self.a, self.b, as_fraction(q, "q"))

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The equal-tailed credible interval."""
        low, high = map(self.ppf, tails(confidence))
        return low, high

    def posterior(self, successes: Any, trials: Any) -> Self:
        """Beta(a + successes, b + trials − successes)."""
        return type(self)(*np.moveaxis(self.joint.posterior(_observed(successes, trials)).alpha, -1, 0))

    def predictive(self, n: Any = None) -> "Bernoulli | BetaBinomial":
        """The distribution of the next trial, or of the successes in the next n."""
        return Bernoulli(self.mean()) if n is None else BetaBinomial(n, self.a, self.b)

    def log_evidence(self, successes: Any, trials: Any) -> Any:
        """The logarithm of `evidence`."""
        return self.joint.log_evidence(_observed(successes, trials))

    def evidence(self, successes: Any, trials: Any) -> Any:
        """The probability of one sequence of trials with this many successes."""
        return self.joint.evidence(_observed(successes, trials))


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
        return self.joint.logpmf(_pair(k, self.n - k))


class Binomial(Successes):
    """Successes k in n trials that each succeed with probability p: P(k) = C(n, k) p^k (1 − p)^(n − k)."""

    joint: Multinomial
    _parameter_names: tuple[str, ...] = ("n", "p")

    def __init__(self, n: Any, p: Any) -> None:
        p = as_fraction(p, "p")
        self.joint = Multinomial(n, _pair(p, 1 - p))
        self.p = _first(self.joint.p)

    def logpmf(self, k: Any) -> Any:
        """The log probability of k successes; −inf unless k is one of 0, 1, ..., n."""
        return super().logpmf(k) + (self.n - np.clip(k, 0, self.n)) * _log_rounding(self.p)

    def cdf(self, k: Any) -> Any:
        """P(K ≤ k)."""
        k = np.floor(_real(k))
        return np.select([k < 0, k >= self.n], [0.0, 1.0], betaincc(k + 1, self.n - k, self.p))[()]

    def sf(self, k: Any) -> Any:
        """P(K > k)."""
        k = np.floor(_real(k))
        return np.select([k < 0, k >= self.n], [1.0, 0.0], betainc(k + 1, self.n - k, self.p))[()]


class Bernoulli(Binomial):
    """One trial: 1 with probability p, otherwise 0."""

    _parameter_names = ("p",)

    def __init__(self, p: Any) -> None:
        super().__init__(1, p)


class BetaBinomial(Successes):
    """Successes in n trials whose common probability comes from Beta(a, b)."""

    joint: DirichletMultinomial
    _parameter_names = ("n", "a", "b")

    def __init__(self, n: Any, a: Any, b: Any) -> None:
        prior = Beta(a, b)
        self.joint, self.a, self.b = prior.joint.predictive(n), prior.a, prior.b


def _pair(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shape = first.shape if first.shape == second.shape else common_shape(first.shape, second.shape)
    pair = np.empty((*shape, 2), np.result_type(first, second))
    pair[..., 0], pair[..., 1] = first, second
    return pair


def _first(pairs: np.ndarray) -> Any:
    return pairs[..., 0][()]


def _real(x: Any) -> np.ndarray:
    x = as_numbers(x, "x")
    require(x == x, x, "x must be a number")
    return x


def _observed(successes: Any, trials: Any) -> np.ndarray:
    counts = _pair(as_weights(successes, "successes"), as_weights(trials, "trials"))
    counts[..., 1] -= counts[..., 0]
    if (counts < 0).any():
        raise InputError(f"there are more successes ({successes}) than trials ({trials})")
    return counts


def _log_rounding(x: np.ndarray) -> np.ndarray:
    """log(1 − x) minus the logarithm of the double nearest to 1 − x. An exponent of 1e15 makes it count."""
    rounded = 1 - x
    return ((1 - rounded) - x) / np.maximum(rounded, 0.5)  # for x above a half nothing is rounded
