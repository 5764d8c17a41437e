"""Passing values between n-grams and their suffixes, within a memory budget.

The n-grams of an order are read in turn, but their suffixes lie all over the order below. So that order is cut into
windows that fit the budget, and the n-grams are gone through once for each window. In memory there is one window.
"""

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from dirigram.runtime.paging import column, pager, pieces
from dirigram.runtime.scatter import add_at, take_into
from dirigram.runtime.threads import parallel_map
from dirigram.tables.trie import Trie

SPAN = 1 << 16  # nodes in one task: its scratch arrays stay in the cache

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


def by_suffix(trie: Trie, links: np.ndarray, order: int, node_bytes: int, child_bytes: int = 0) -> Iterator[Nodes]:
    """All the nodes of an order, in tasks that come window by window. The bytes are those read at each suffix."""
    for window in windows(trie, order - 1, node_bytes, child_bytes):
        for span in pieces(trie.starts[order], trie.starts[order - 1], SPAN):
            yield within(span, links[span], window)


def numbers(nodes: Nodes) -> np.ndarray:
    return np.arange(nodes.start, nodes.stop) if isinstance(nodes, slice) else nodes


def shifted(nodes: Nodes, first: int) -> Nodes:
    """The places of some nodes in a column that starts at the node `first`."""
    return slice(nodes.start - first, nodes.stop - first) if isinstance(nodes, slice) else nodes - first


def add_to_suffixes(
    trie: Trie, links: np.ndarray, order: int, sums: np.ndarray, values: Callable[[Nodes], np.ndarray]
) -> None:
    """Add a value of each n-gram of an order to the sum at its suffix."""
    for nodes in by_suffix(trie, links, order, sums.itemsize):
        add_at(sums, links[nodes], values(nodes))


def from_suffixes(trie: Trie, links: np.ndarray, order: int, values: np.ndarray) -> Callable[[slice], np.ndarray]:
    """A function that gives, for a span of the n-grams of an order, the value at the suffix of each."""

    def fetch(nodes: Nodes) -> np.ndarray:
        take_into(values, places := links[nodes], out := np.empty(len(places), values.dtype))
        return out

    if len(windows(trie, order - 1, values.itemsize)) == 1:
        return fetch
    first, fetched = int(trie.starts[order - 1]), column(trie.sizes[order - 1], values.dtype)

    def fill(nodes: Nodes) -> None:
        fetched[shifted(nodes, first)] = fetch(nodes)

    for _ in parallel_map(fill, by_suffix(trie, links, order, values.itemsize)):
        pass
    return lambda span: fetched[shifted(span, first)]
