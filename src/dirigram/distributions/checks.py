"""Turn what callers pass into arrays, or say what is wrong with it."""

from typing import Any

import numpy as np

from dirigram.distributions.rows import highest, lowest, row_sum
from dirigram.errors import InputError

SUM_TOLERANCE = 4e-6  # what a few float32 roundings add up to
DOUBLE_ROUNDING = 1e-14
MOST_TRIALS = 2**53
SMALLEST, LARGEST = 1e-150, 1e150  # the product of two parameters is then a double


def as_numbers(values: Any, name: str, *, keep_integers: bool = False) -> np.ndarray:
    """An array of float64, or of int64 if that is asked for and the values are integers."""
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO" and values is not None:
            return array.astype(np.int64 if keep_integers and array.dtype.kind in "biu" else np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{name} must be real numbers in rows of equal length, not {values!r:.80}")


def require(valid: np.ndarray, values: np.ndarray, rule: str) -> None:
    """Raise an error that gives the rule and the first value that breaks it."""
    if not valid.all():
        raise InputError(f"{rule}; found {values[~valid].flat[0]}")


def as_positive(values: Any, name: str) -> np.ndarray:
    """Dirichlet parameters."""
    return _within(as_numbers(values, name), SMALLEST, LARGEST, f"{name} must be positive, from 1e-150 to 1e150")


def as_weights(values: Any, name: str) -> np.ndarray:
    """Observed counts, which may be fractional."""
    return _within(as_numbers(values, name), 0, LARGEST, f"{name} must be finite and not negative")


def as_whole(values: Any, name: str) -> np.ndarray:
    """Numbers of trials or customers."""
    rule = f"{name} must be whole, from 0 to 2**53"
    array = _within(as_numbers(values, name, keep_integers=True), 0, MOST_TRIALS, rule)
    if array.dtype.kind == "f":
        require(array == np.floor(array), array, rule)
    return array.astype(np.int64)


def as_fraction(values: Any, name: str) -> np.ndarray:
    """Single probabilities."""
    return _within(as_numbers(values, name), 0, 1, f"{name} must be between 0 and 1")


def as_scalar(array: np.ndarray, name: str) -> float:
    """The one number in a checked array."""
    if array.ndim:
        raise InputError(f"{name} must be one number, not an array of shape {array.shape}")
    return array.item()


def on_simplex(p: np.ndarray, name: str) -> np.ndarray:
    """Rows of probabilities. A row that sums to 1 only to float32 precision is rescaled, and a worse one refused."""
    if not lowest(p) >= 0:
        as_fraction(p, name)
    total = row_sum(p)
    error = abs(total - 1)
    if (error if p.ndim == 1 else highest(error)) <= DOUBLE_ROUNDING:
        return p
    require(error <= SUM_TOLERANCE, np.asarray(total), f"{name} must sum to 1 over the last axis")
    return p / np.where(error <= DOUBLE_ROUNDING, 1.0, total)[..., None]


def common_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that batches broadcast to."""
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"batches of shapes {' and '.join(map(str, shapes))} do not broadcast") from None


def tails(confidence: Any) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles at the ends of an equal-tailed interval."""
    level = as_fraction(confidence, "the level of an interval")
    return (1 - level) / 2, (1 + level) / 2


def _within(array: np.ndarray, low: float, high: float, rule: str) -> np.ndarray:
    if not (low <= lowest(array) and highest(array) <= high):
        require((array >= low) & (array <= high), array, rule)
    return array
