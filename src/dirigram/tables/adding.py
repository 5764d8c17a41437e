"""Adding the n-grams and counts of one trie to another, in one pass over both."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import index_dtype
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import accumulate, column
from dirigram.runtime.threads import parallel_each
from dirigram.tables.links import context_spans
from dirigram.tables.trie import Trie, frozen

_SPAN = 1 << 20  # nodes of either trie in one task

Columns = Mapping[str, np.ndarray]  # each by node


class _Places(NamedTuple):
    """Where the nodes of the new trie fall among those of the old one."""

    old_before: np.ndarray  # int64: the old nodes that sort before each
    fresh_before: np.ndarray  # int64: the new nodes before each that the old trie lacks, and all of them

    def is_fresh(self, nodes: slice) -> np.ndarray:
        return np.diff(self.fresh_before[nodes.start : nodes.stop + 1]) > 0


def add_tries(old: Trie, old_counts: Columns, new: Trie, new_counts: Columns) -> tuple[Trie, dict[str, np.ndarray]]:
    """The union of two tries of one order, and the sums of their counts. The new vocabulary starts with the old."""
    old_before, fresh_before = places = _find_places(old, new)
    starts = old.starts + fresh_before[new.starts]
    word = _weave(old.word, places, np.uint32, lambda nodes: new.word[nodes] * places.is_fresh(nodes))

    def shift(contexts: slice) -> np.ndarray:
        """A context's first child moves on by the fresh children of all the contexts before it."""
        return fresh_before[new.child[contexts]]

    def first_child(contexts: slice) -> np.ndarray:
        return shift(contexts) + old.child[old_before[contexts]].astype(np.int64) * places.is_fresh(contexts)

    of_contexts = _Places(old_before[: len(new.child) - 1], fresh_before[: len(new.child)])
    child = _weave(old.child, of_contexts, index_dtype(starts[-1]), first_child, shift)

    words = old.vocabulary_size
    dtype = index_dtype(int(old_counts["count"][:words].max()) + int(new_counts["count"][: new.vocabulary_size].max()))
    counts = {name: _weave(old_counts[name], places, dtype, new_counts[name].__getitem__) for name in new_counts}
    return Trie(starts, word, child), counts


def _tasks(old_before: np.ndarray, new: range, old: range, size: int) -> Iterator[tuple[slice, slice]]:
    """Runs of some new nodes, each with the old nodes among which they fall. Neither is longer than `size`."""
    first, start = new.start, old.start
    while first < new.stop or start < old.stop:
        last = first + int(np.searchsorted(old_before[first : min(first + size, new.stop)], start + size))
        stop = min(start + size, int(old_before[last]) if last < new.stop else old.stop)
        yield slice(first, last), slice(start, stop)
        first, start = last, stop


def _find_places(old: Trie, new: Trie) -> _Places:
    old_before, fresh_before = column(len(new.word), np.int64), column(len(new.word) + 1, np.int64)
    words, is_fresh = np.arange(new.vocabulary_size), fresh_before[1:]
    old_before[: len(words)] = np.minimum(words, old.vocabulary_size)
    is_fresh[: len(words)] = words >= old.vocabulary_size
    search = partial(_search_families, *map(frozen, (old.word, old.child, new.word, new.child)), old_before, is_fresh)
    for order in range(2, new.order + 1):
        runs = (
            nodes
            for span in context_spans(new, order)
            for among in [range(old_before[span.start], old_before[span.stop - 1])]
            for nodes, _ in _tasks(old_before, range(span.start, span.stop), among, max(_SPAN // 4, 1))
        )
        parallel_each(lambda nodes: search(nodes.start, nodes.stop), runs)
    accumulate(fresh_before)
    return _Places(old_before, fresh_before)


def _weave(
    old: np.ndarray,
    places: _Places,
    dtype: type,
    added: Callable[[slice], np.ndarray],
    shift: Callable[[slice], np.ndarray] = lambda nodes: np.zeros(nodes.stop - nodes.start),
) -> np.ndarray:
    """`old` with room for the fresh nodes, plus `added` at the new nodes and each one's `shift` up to it."""
    out = column(len(old) + places.fresh_before[-1], dtype)

    def fill(task: tuple[slice, slice]) -> None:
        nodes, among = task
        bounds = slice(nodes.start, nodes.stop + 1)
        values: Any = frozen(old[among], dtype), added(nodes).astype(dtype), shift(bounds).astype(dtype)
        _fill_span(*values, places.old_before[nodes] - among.start, places.fresh_before[bounds], out[among.start :])

    parallel_each(fill, _tasks(places.old_before, range(len(places.old_before)), range(len(old)), _SPAN))
    return out


@kernel
def _search_families(
    old_word: np.ndarray,
    old_child: np.ndarray,
    word: np.ndarray,
    child: np.ndarray,
    old_before: np.ndarray,
    is_fresh: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Place each context's children, given the context's own place. A fresh context has no old children."""
    for context in range(first, last):
        low = np.int64(old_child[old_before[context]])
        end = np.int64(old_child[old_before[context] + 1 - is_fresh[context]])
        for node in range(np.int64(child[context]), np.int64(child[context + 1])):
            high = end
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if old_word[middle] < word[node] else (low, middle)
            old_before[node], is_fresh[node] = low, low == end or old_word[low] != word[node]


@kernel(_nrt=False)
def _fill_span(
    old: np.ndarray,
    added: np.ndarray,
    shift: np.ndarray,
    old_before: np.ndarray,
    fresh_before: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the old nodes in runs between the new ones."""
    start, last = 0, len(added)
    for node in range(last + 1):
        stop = old_before[node] if node < last else len(old)
        source, target, more = old[start:stop], out[start + fresh_before[node] :], shift[node]
        for i in range(len(source)):
            target[i] = source[i] + more
        if node < last:
            is_old = fresh_before[node + 1] == fresh_before[node]
            out[stop + fresh_before[node]] = added[node] + old[stop] if is_old else added[node]
            start = stop + is_old
