"""Between probabilities and their log10, by way of the natural functions, for which NumPy has vector code."""

import math

import numpy as np

from dirigram.ids import NEVER

LN10 = math.log(10)
BITS = math.log2(10)  # in one unit of log10


def log10(probability: np.ndarray) -> np.ndarray:
    """Finite logarithms, as float32."""
    with np.errstate(divide="ignore"):
        logarithm = np.log(probability)
    logarithm *= 1 / LN10
    return np.maximum(logarithm, NEVER, out=logarithm).astype(np.float32, copy=False)


def linear(logp: np.ndarray) -> np.ndarray:
    """Probabilities, as float64."""
    values = np.multiply(logp, LN10, dtype=np.float64)
    return np.exp(values, out=values)
