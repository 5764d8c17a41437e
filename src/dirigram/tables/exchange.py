"""Passing values between n-grams and their suffixes, within a memory budget.

The n-grams of an order are read in turn, but their suffixes lie all over the order below. So that order is cut into
windows that fit the budget, and the n-grams are gone through once for each window. In memory there is one window.
"""

from collections.abc import Callable, Iterator

import numpy as np

from dirigram.runtime.paging import column
from dirigram.runtime.scatter import add_at, take_into
from dirigram.runtime.threads import parallel_each
from dirigram.tables.links import context_spans, spans
from dirigram.tables.trie import Trie
from dirigram.tables.windows import Nodes, numbers, shifted, windows, within


def by_suffix(trie: Trie, links: np.ndarray, order: int, size: int) -> Iterator[Nodes]:
    """All the nodes of an order, in tasks that come window by window. Each reads `size` bytes at its suffix."""
    for window in windows(trie, order - 1, size):
        for span in spans(trie, order):
            yield within(span, links[span], window)


def families(trie: Trie, links: np.ndarray, order: int, size: int, context_size: int = 0) -> Iterator[np.ndarray]:
    """As `by_suffix`, the contexts of `order` words, for a kernel that reads `size` bytes at each entry's suffix.

    The suffixes of a context's entries are among the entries of its own suffix, so they all share a window.
    """
    for window in windows(trie, order - 1, context_size, size):
        for span in context_spans(trie, order + 1):
            yield numbers(within(span, links[span], window))


def add_to_suffixes(
    trie: Trie, links: np.ndarray, order: int, sums: np.ndarray, values: Callable[[Nodes], np.ndarray]
) -> None:
    """Add a value of each n-gram of an order to the sum at its suffix."""
    for nodes in by_suffix(trie, links, order, sums.itemsize):
        add_at(sums, links[nodes], values(nodes))


def from_suffixes(
    trie: Trie, links: np.ndarray, order: int, values: np.ndarray, start: int = 0
) -> Callable[[slice], np.ndarray]:
    """A function that gives the value at each suffix of a span of an order. `values` begins at the node `start`."""

    def fetch(nodes: Nodes) -> np.ndarray:
        places = links[nodes] - links.dtype.type(start) if start else links[nodes]
        take_into(values, places, out := np.empty(len(places), values.dtype))
        return out

    if len(windows(trie, order - 1, values.itemsize)) == 1:
        return fetch
    first, fetched = int(trie.starts[order - 1]), column(trie.sizes[order - 1], values.dtype)

    def fill(nodes: Nodes) -> None:
        fetched[shifted(nodes, first)] = fetch(nodes)

    parallel_each(fill, by_suffix(trie, links, order, values.itemsize))
    return lambda span: fetched[shifted(span, first)]
