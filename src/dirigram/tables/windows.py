"""Windows: ranges of the nodes of one order, small enough to be read at random within a memory budget."""

import sys
from bisect import bisect_left
from itertools import pairwise

import numpy as np

from dirigram.runtime.paging import pager
from dirigram.tables.trie import Trie

Nodes = slice | np.ndarray  # ascending; either kind indexes a column


def windows(trie: Trie, order: int, node_bytes: int, child_bytes: int = 0) -> list[range]:
    """Ranges of the nodes of an order, each of which fits if so many bytes are read for a node and for each child.

    The outer two reach beyond the order, so every number is in one window.
    """
    budget, cuts = pager.get(), [0]
    if budget and order > 0:
        nodes = range(*trie.starts[order - 1 : order + 1].tolist())

        def bytes_before(node: int) -> int:
            return node * node_bytes + (int(trie.child[node]) * child_bytes if child_bytes else 0)

        first, size = bytes_before(nodes.start), bytes_before(nodes.stop) - bytes_before(nodes.start)
        count = -(-size // budget.window_bytes)
        marks = (first + size * number // count for number in range(1, count))
        cuts += [nodes.start + bisect_left(nodes, mark, key=bytes_before) for mark in marks]
    return [range(*ends) for ends in pairwise([*cuts, sys.maxsize * 2 + 2])]


def within(span: slice, places: np.ndarray, window: range) -> Nodes:
    """The nodes of a span whose `places`, one for each, are in a window."""
    if window.start == 0 and window.stop > sys.maxsize:
        return span
    inside = places >= window.start
    return span.start + np.flatnonzero(inside if window.stop > sys.maxsize else inside & (places < window.stop))


def numbers(nodes: Nodes) -> np.ndarray:
    return np.arange(nodes.start, nodes.stop) if isinstance(nodes, slice) else nodes


def shifted(nodes: Nodes, first: int) -> Nodes:
    """The places of some nodes in a column that starts at the node `first`."""
    return slice(nodes.start - first, nodes.stop - first) if isinstance(nodes, slice) else nodes - first
