"""Special functions that keep their digits where differences of SciPy's lose them.

log Γ(a) is a log a − a plus a remainder that grows only like log a, and ψ(a) is log a plus a remainder that
vanishes. In every formula of the Dirichlet family the leading parts nearly cancel. They are cancelled on paper, which
leaves remainders and a `deviance` (Loader 2000, "Fast and accurate computation of binomial probabilities").
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, xlogy, zeta

SERIES_FROM = 20.0  # five terms of Stirling's series are exact to double precision from here on
NEAR = 0.05  # the same for six terms of the inverse hyperbolic tangent, up to here
GAMMA_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)
DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132)
ARCTANH_SERIES = (1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11, 1 / 13)


def gamma_remainder(a: ArrayLike) -> np.ndarray:
    """log Γ(a) − (a log a − a)."""
    small, inverse = np.minimum(a, SERIES_FROM), 1 / np.maximum(a, SERIES_FROM)
    series = 0.5 * np.log(2 * np.pi * inverse) + inverse * _polynomial(GAMMA_SERIES, inverse * inverse)
    return np.where(small < SERIES_FROM, gammaln(small) - xlogy(small, small) + small, series)


def factorial_remainder(k: np.ndarray) -> np.ndarray:
    """log k! − (k log k − k)."""
    positive = np.where(k > 0, k, 1.0)
    return np.where(k > 0, gamma_remainder(positive) + np.log(positive), 0.0)


def digamma_remainder(a: ArrayLike) -> np.ndarray:
    """ψ(a) − log a."""
    small, inverse = np.minimum(a, SERIES_FROM), 1 / np.maximum(a, SERIES_FROM)
    series = -inverse * (0.5 + inverse * _polynomial(DIGAMMA_SERIES, inverse * inverse))
    return np.where(small < SERIES_FROM, digamma(small) - np.log(small), series)


def trigamma(a: ArrayLike) -> np.ndarray:
    """ψ'(a)."""
    return zeta(2, a)


def digamma_remainder_step(a: np.ndarray, step: np.ndarray) -> np.ndarray:
    """digamma_remainder(a + step) − digamma_remainder(a). A step too short to subtract uses the slope at its middle."""
    difference = digamma_remainder(a + step) - digamma_remainder(a)
    short = step < 1e-5 * a
    if not np.any(short):
        return difference
    middle = a + step / 2
    slope = np.where(middle < 1e4, trigamma(middle) - 1 / middle, (0.5 + 1 / (6 * middle)) / middle / middle)
    return np.where(short, step * slope, difference)


def digamma_step(a: np.ndarray, step: np.ndarray) -> np.ndarray:
    """ψ(a + step) − ψ(a)."""
    return np.log1p(step / a) + digamma_remainder_step(a, step)


def log_rising(a: ArrayLike, k: ArrayLike) -> np.ndarray:
    """log Γ(a + k) − log Γ(a), which for a whole k is the logarithm of a (a + 1) ... (a + k − 1)."""
    end = np.add(a, k)
    return gamma_remainder(end) - gamma_remainder(a) + a * np.log1p(np.divide(k, a)) + k * (np.log(end) - 1)


def deviance(a: np.ndarray, scale: np.ndarray, y: np.ndarray, log_y: np.ndarray | None = None) -> np.ndarray:
    """a log(a / m) + m − a for m = scale · y. Give `log_y` if y may have underflowed.

    Near m = a this is about (m − a)² / 2a, so m − a is formed from the unrounded product.
    """
    expected = scale * y
    gap = (expected - a) + _product_error(scale, y, expected)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = gap / (expected + a)
        square = ratio * ratio
        near = ratio * (gap - 2 * a * square * _polynomial(ARCTANH_SERIES, square))
        if np.all(square < NEAR**2):
            return near
        far = a * (np.log(a / scale) - (np.log(y) if log_y is None else log_y)) + gap
    return np.where(a > 0, np.where(square < NEAR**2, near, far), expected)


def divergence(a: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Σa times the Kullback-Leibler divergence of a / Σa from y / Σy, over the last axis."""
    return deviance(a, a.sum(-1, keepdims=True) / y.sum(-1, keepdims=True), y).sum(-1)


def others(a: np.ndarray) -> np.ndarray:
    """Σa − a over the last axis, by additions alone, so that it is right beside an entry that dwarfs the rest."""
    rest = np.zeros(a.shape)
    rest[..., 1:] += np.cumsum(a[..., :-1], axis=-1)
    rest[..., :-1] += np.cumsum(a[..., :0:-1], axis=-1)[..., ::-1]
    return rest


def log_share(a: np.ndarray) -> np.ndarray:
    """log(a / Σa) over the last axis."""
    return -np.log1p(others(a) / a)


def excess(p: np.ndarray) -> np.ndarray:
    """Σp − 1 over the last axis without rounding: the leading 40 bits of probabilities add up exactly."""
    leading = (p + 4096.0) - 4096.0
    return (leading.sum(-1) - 1) + (p - leading).sum(-1)


def _polynomial(coefficients: Sequence[float], x: np.ndarray) -> np.ndarray:
    value = coefficients[-1] * x
    for coefficient in coefficients[-2:0:-1]:
        value += coefficient
        value *= x
    return value + coefficients[0]


def _product_error(x: np.ndarray, y: np.ndarray, product: np.ndarray) -> np.ndarray:
    """What rounding took from x · y (Dekker 1971)."""
    (x_high, x_low), (y_high, y_low) = _halves(x), _halves(y)
    return ((x_high * y_high - product) + x_high * y_low + x_low * y_high) + x_low * y_low


def _halves(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high
