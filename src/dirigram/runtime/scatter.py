"""Reading and adding at scattered places of an array, without the interpreter lock."""

import numpy as np

from dirigram.runtime.jit import kernel, prefetch

_AHEAD = 64
_CACHED = 1 << 19  # items; a shorter array stays in the cache, where a prefetch only costs time


@kernel
def add_at(sums: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """`numpy.add.at`."""
    for i in range(len(places)):
        if len(sums) > _CACHED:
            prefetch(sums, places[np.uint64(min(i + _AHEAD, len(places) - 1))])
        sums[places[i]] += values[i]


@kernel
def take_into(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    """`numpy.take`."""
    for i in range(len(places)):
        prefetch(values, places[np.uint64(min(i + _AHEAD, len(places) - 1))])
        out[i] = values[places[i]]
