"""Work on arrays whose last axis holds the outcomes."""

import math
from collections.abc import Callable

import numpy as np

from dirigram.runtime.threads import parallel_map

BLOCK = 1 << 16  # numbers in a block: its temporaries stay in the cache, and NumPy's call overhead is small beside it


def lowest(a: np.ndarray) -> float:
    """The least number, or NaN if there is one. On a few numbers this is three times as fast as `a.min()`."""
    return a.item(a.argmin()) if a.size else math.inf


def highest(a: np.ndarray) -> float:
    """The greatest number, or NaN if there is one."""
    return a.item(a.argmax()) if a.size else -math.inf


def row_dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Σ a · b over the last axis."""
    return a.dot(b) if a.ndim == b.ndim == 1 else np.einsum("...i,...i->...", a, b)


def row_sum(a: np.ndarray) -> np.ndarray:
    """Σ a over the last axis. On many short rows `einsum` is several times faster than `sum`."""
    return np.add.reduce(a) if a.ndim == 1 else np.einsum("...i->...", a)


def row_blocks(shape: tuple[int, ...]) -> list[slice]:
    """Ranges of the first axis that hold about `BLOCK` numbers each."""
    step = max(1, BLOCK // max(1, math.prod(shape[1:])))
    return [slice(start, min(start + step, shape[0])) for start in range(0, shape[0], step)]


def block_of(array: np.ndarray, block: slice, shape: tuple[int, ...]) -> np.ndarray:
    """The part of `array` that broadcasts to one block of `shape`."""
    return array[block] if array.ndim == len(shape) and len(array) > 1 else array


def map_rows(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """`function(*arrays)` for a function that treats each row alone; large input goes by blocks, on all cores."""
    for array in arrays:
        if array.size > 2 * BLOCK and array.ndim > 1:
            break
    else:
        return function(*arrays)
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    parts = parallel_map(lambda block: function(*(block_of(a, block, shape) for a in arrays)), row_blocks(shape))
    return np.concatenate(list(parts))
