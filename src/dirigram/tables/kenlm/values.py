"""Probabilities and back-offs as KenLM's files hold them: as the bits of a float32, or as the codes of a quantiser."""

import numpy as np

from dirigram.runtime.jit import kernel, select
from dirigram.tables.kenlm.record import NOT_EXTENDED, SIGN
from dirigram.tables.trie import TrieTable


def logp_bits(logp: np.ndarray) -> np.ndarray:
    """With the sign set. The files cannot hold a log probability above 0, which only rounding gives."""
    return np.minimum(logp, np.float32(0)).view(np.uint32) | np.uint32(SIGN)


def backoff_bits(table: TrieTable, nodes: slice) -> np.ndarray:
    """A back-off of zero is -0.0 if no longer n-gram starts with this one, and otherwise +0.0."""
    if table.order == 1:
        return np.full(nodes.stop - nodes.start, NOT_EXTENDED, np.uint32)
    bits = (table.backoff[nodes] + np.float32(0)).view(np.uint32)
    return bits | ((bits == 0) & (table.trie.family_sizes(nodes) == 0)).astype(np.uint32) << 31


def centres(values: np.ndarray, count: int) -> np.ndarray:
    """The means of `count` equal parts of the sorted values. An empty part repeats the one before it."""
    cuts = np.arange(count + 1) * len(values) // count
    sizes, means = np.diff(cuts), np.full(count, -np.inf, np.float32)
    if len(values):
        means[sizes > 0] = np.add.reduceat(np.sort(values), cuts[:-1][sizes > 0], dtype=np.float64) / sizes[sizes > 0]
    return np.maximum.accumulate(means)


def codes(bits: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The number of the nearest centre to each float32; on a tie, of the upper one."""
    nearest = np.zeros(len(bits), np.uint32)
    _find_nearest(bits.view(np.float32), centres, nearest)
    return nearest


@kernel
def _find_nearest(values: np.ndarray, centres: np.ndarray, nearest: np.ndarray) -> None:
    """All the binary searches take each step together, so that none waits for its last."""
    size = len(centres)
    while size > 1:  # towards the last centre below each value, or the first
        half = np.uint32(size >> 1)
        for i in range(len(values)):
            nearest[i] += select(centres[nearest[i] + half] < values[i], half, np.uint32(0))
        size -= size >> 1
    for i in range(len(values)):
        below, above = centres[nearest[i]], centres[min(nearest[i] + 1, len(centres) - 1)]
        nearest[i] += (below < values[i]) & (below < above) & (above - values[i] <= values[i] - below)
