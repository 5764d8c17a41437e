"""Links between trie nodes: to the parent, to a child and to the suffix."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.runtime.jit import kernel, prefetch, select
from dirigram.runtime.paging import column, pieces, relieve
from dirigram.runtime.threads import parallel_each
from dirigram.tables.trie import Trie, frozen
from dirigram.tables.windows import shifted, windows, within

SPAN = 1 << 16  # nodes in one task: its scratch arrays stay in the cache
_LANES = 512  # searches that advance in step


def no_node(trie: Trie) -> int:
    """The node number that stands for an n-gram that the trie lacks."""
    return int(np.iinfo(trie.child.dtype).max)


def spans(trie: Trie, order: int) -> Iterator[slice]:
    """The nodes of one order, cut into tasks."""
    return pieces(trie.starts[order], trie.starts[order - 1], SPAN)


def each_span(task: Callable[[slice], object], trie: Trie, order: int) -> None:
    """Run a task over the nodes of one order, on all cores."""
    parallel_each(task, spans(trie, order))


def context_spans(trie: Trie, order: int) -> Iterator[slice]:
    """The contexts of an order's entries, in runs with about the same number of entries."""
    contexts = trie.level(order - 1)
    start = contexts.start
    while start < contexts.stop:  # each search stays near its run, so that a mapped table is read in order
        relieve()
        bounds = trie.child[start : min(start + 4 * SPAN, contexts.stop)]
        stop = start + int(np.searchsorted(bounds, bounds[0] + min(2 * SPAN, no_node(trie) - int(bounds[0]))))
        yield slice(start, stop)
        start = stop


def family_sums(trie: Trie, contexts: slice, counts: np.ndarray) -> np.ndarray:
    """For each of a run of contexts, the sum of the whole numbers that a column has for its entries."""
    entries = trie.children(contexts)
    before = np.zeros(entries.stop - entries.start + 1, np.uint64)
    np.cumsum(counts[entries], out=before[1:])
    return np.diff(before.take(trie.child[contexts.start : contexts.stop + 1].astype(np.int64) - entries.start))


def opening_nodes(trie: Trie, order: int) -> slice:
    """The n-grams of one order that start with <s>."""
    nodes = slice(BOS, BOS + 1)
    for _ in range(order - 1):
        nodes = trie.children(nodes)
    return nodes


def first_words(trie: Trie, order: int, span: slice) -> np.ndarray:
    """The first word of each node in a run of one order."""
    ends = np.array([span.start, span.stop - 1])
    for _ in range(order - 1):
        ends = parents_of(trie, ends)
    words = np.arange(ends[0], ends[1] + 1, dtype=np.uint32)
    bounds = np.arange(ends[0], ends[1] + 2)
    for _ in range(order - 1):
        bounds = trie.child[bounds].astype(np.int64)
    return words.repeat(np.diff(bounds.clip(span.start, span.stop)))


def parents_of_span(trie: Trie, span: slice) -> np.ndarray:
    """The parent of each node in a non-empty run of nodes above the unigrams."""
    parents = np.zeros(span.stop - span.start, np.int64)
    ends = np.array([span.start, span.stop - 1], trie.child.dtype)
    first, last = np.searchsorted(trie.child, ends, side="right") - 1
    _fill_parents(frozen(trie.child), int(first), int(last), span.start, parents)
    return parents


def parents_of(trie: Trie, nodes: np.ndarray) -> np.ndarray:
    """The parent of each of some ascending nodes above the unigrams."""
    if len(nodes) and nodes[-1] - nodes[0] < 16 * len(nodes):
        return parents_of_span(trie, slice(int(nodes[0]), int(nodes[-1]) + 1)).take(nodes - nodes[0])
    return np.searchsorted(trie.child, nodes.astype(trie.child.dtype), side="right") - 1


def find_children(trie: Trie, parents: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The child of each parent that ends in the given word, or `no_node`. A parent may be `no_node` too."""
    nodes = parents.astype(trie.child.dtype)
    scratch = np.empty((3, _LANES), np.uint64)
    _descend(frozen(trie.word), frozen(trie.child), nodes, frozen(words), no_node(trie), *scratch)
    return nodes


def find_node(trie: Trie, ids: np.ndarray) -> int | None:
    """The node of one n-gram."""
    nodes = ids[:1]
    for place in range(1, len(ids)):
        nodes = find_children(trie, nodes, ids[place : place + 1])
    return None if nodes[0] == no_node(trie) else int(nodes[0])


def suffix_links(trie: Trie, *, closed: bool = True) -> np.ndarray:
    """For each node, the node of its n-gram without the first word. A unigram links to itself.

    If the trie need not be `closed` under suffix, the links that it lacks are `no_node`.
    """
    links = column(len(trie.word), trie.child.dtype)
    links[: trie.starts[1]] = np.arange(trie.starts[1])
    for bigrams in spans(trie, min(2, trie.order)):
        links[bigrams] = trie.word[bigrams]
    _follow(trie, trie, links, 3)
    if closed and any(links[piece].max() == no_node(trie) for piece in pieces(len(links))):
        raise InputError("the model is damaged: it lacks the suffix of one of its n-grams")
    return links


def locate(trie: Trie, target: Trie) -> np.ndarray:
    """For each node, the node of the same n-gram in a trie over the same vocabulary, or `no_node`."""
    nodes = column(len(trie.word), target.child.dtype)
    nodes[: trie.starts[1]] = np.arange(trie.starts[1])
    return _follow(trie, target, nodes, 2)


def _follow(trie: Trie, target: Trie, images: np.ndarray, first_order: int) -> np.ndarray:
    """From `first_order` up, a node's image in `target` is the child of its parent's image."""

    def fill(window: range, span: slice) -> None:
        parents = images.take(parents_of_span(trie, span))
        nodes = within(span, parents, window)
        images[nodes] = find_children(target, parents[shifted(nodes, span.start)], trie.word[nodes])

    for order in range(first_order, len(trie.starts)):
        searched = order - first_order + 1  # the order of the parents' images
        for window in windows(target, searched * (searched < target.order), target.child.itemsize, 4):
            each_span(partial(fill, window), trie, order)
    return images


@kernel
def _fill_parents(child: np.ndarray, first: int, last: int, start: int, parents: np.ndarray) -> None:
    """Mark each family's first node, then carry the marks along: no branch depends on a family's size."""
    for parent in range(first + 1, last + 1):
        parents[np.uint64(np.int64(child[np.uint64(parent)]) - start)] = parent
    for position in range(len(parents)):
        first = max(first, parents[position])
        parents[position] = first


@kernel
def _descend(
    word: np.ndarray,
    child: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
    missing: int,
    low: np.ndarray,
    size: np.ndarray,
    unfinished: np.ndarray,
) -> None:
    """Replace each node by its child. Many binary searches advance in step, so that their cache misses overlap."""
    one = np.uint64(1)
    contexts = np.uint64(len(child) - 1)
    for start in range(0, len(nodes), _LANES):
        here, wanted = nodes[start : start + _LANES], words[start : start + _LANES]
        for lane in range(len(here)):
            prefetch(child, min(np.uint64(here[lane]), contexts))
        count = np.uint64(0)
        for lane in range(len(here)):
            parent = min(np.uint64(here[lane]), contexts)
            low[lane] = child[parent]
            family = np.uint64(child[min(parent + one, contexts)]) - low[lane]
            size[lane] = min(family, np.uint64(wanted[lane]) + one)  # no word stands later than its id
            prefetch(word, low[lane] + (size[lane] >> one))
            unfinished[count] = lane
            count += np.uint64(size[lane] > one)
        while count:
            remaining = np.uint64(0)
            for position in range(count):
                search = unfinished[position]
                half = size[search] >> one
                begin = select(word[low[search] + half] <= wanted[search], low[search] + half, low[search])
                length = size[search] - half
                low[search], size[search] = begin, length
                prefetch(word, begin + (length >> one))
                unfinished[remaining] = search
                remaining += np.uint64(length > one)
            count = remaining
        for lane in range(len(here)):
            found = (size[lane] > 0) & (word[select(size[lane] > 0, low[lane], np.uint64(0))] == wanted[lane])
            here[lane] = select(found, low[lane], np.uint64(missing))
