"""A trie of spellings, by their bytes."""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined
from dirigram.search.beam import NONE

ROOT = 0
LONGEST = 255  # bytes in a spelling


class SpellingTrie(NamedTuple):
    """Nodes are numbered by depth, so a parent comes before its children."""

    first: np.ndarray  # the children of a node are first[node] : first[node + 1]
    byte: np.ndarray  # the byte that leads to each node
    entry: np.ndarray  # the number of the spelling that ends at each node, or NONE

    @property
    def parents(self) -> np.ndarray:
        return np.concatenate([[ROOT], np.repeat(np.arange(len(self.byte)), np.diff(self.first))])

    def best_below(self, values: np.ndarray) -> np.ndarray:
        """For each node, the largest of the values of the spellings that pass through it."""
        best, parents, depths = np.append(values, -np.inf)[self.entry], self.parents, [1]
        while depths[-1] < len(best):
            depths.append(self.first[depths[-1]])
        for start, end in zip(depths[-2::-1], depths[::-1], strict=False):
            np.maximum.at(best, parents[start:end], best[start:end])
        return best


def spelling_trie(blob: np.ndarray, offsets: np.ndarray, chosen: np.ndarray | None = None) -> SpellingTrie:
    """The trie of the spellings `blob[offsets[i] : offsets[i + 1]]`, or of those whose numbers are chosen."""
    lengths = np.diff(offsets)
    entries = np.arange(len(lengths)) if chosen is None else chosen
    entries = unfinished = entries[lengths[entries] <= LONGEST]
    nodes, edges, size = np.full(len(lengths), ROOT), [np.zeros(1, np.int64)], 1
    while len(unfinished := unfinished[lengths[unfinished] >= len(edges)]):
        following = blob[offsets[unfinished] + len(edges) - 1]
        distinct, numbers = np.unique(nodes[unfinished] << 8 | following, return_inverse=True)
        nodes[unfinished] = size + numbers
        edges.append(distinct)
        size += len(distinct)
    edge, entry = np.concatenate(edges), np.full(size, NONE, np.int32)
    entry[nodes[entries]] = entries
    first = 1 + np.searchsorted(edge[1:] >> 8, np.arange(size + 1))
    return SpellingTrie(first.astype(np.int32), (edge & 255).astype(np.uint8), entry)


@inlined
def child(trie: SpellingTrie, node: int, byte: int) -> int:
    """The node one byte further, or NONE. From NONE it is NONE."""
    if node != NONE:
        for place in range(trie.first[node], trie.first[node + 1]):
            if trie.byte[np.uint64(place)] == byte:
                return place
    return NONE
