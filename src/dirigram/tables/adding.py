"""Adding the n-grams and counts of one trie to another, in one pass over the larger."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dirigram.ids import index_dtype
from dirigram.runtime.jit import kernel
from dirigram.runtime.threads import parallel_map
from dirigram.tables.trie import Trie, frozen

_SPAN = 1 << 21  # old nodes in one task

Columns = Mapping[str, np.ndarray]  # each by node


class _Places(NamedTuple):
    """Where the nodes of the new trie fall among those of the old one."""

    old_before: np.ndarray  # int64: the old nodes that sort before each
    fresh_before: np.ndarray  # int64: the new nodes before each that the old trie lacks, and all of them


def add_tries(old: Trie, old_counts: Columns, new: Trie, new_counts: Columns) -> tuple[Trie, dict[str, np.ndarray]]:
    """The union of two tries of one order, and the sums of their counts. The new vocabulary starts with the old."""
    places = _find_places(old, new)
    fresh_before, is_fresh = places.fresh_before, np.diff(places.fresh_before) > 0
    starts = old.starts + fresh_before[new.starts]
    word = _weave(old.word, places, new.word * is_fresh, np.uint32)

    # A context's first child moves on by the fresh children of all the contexts before it.
    contexts = len(new.child) - 1
    shift = fresh_before[new.child]
    old_before = places.old_before[:contexts]
    first_child = shift[:-1] + old.child[old_before].astype(np.int64) * is_fresh[:contexts]
    child = _weave(
        old.child, _Places(old_before, fresh_before[: contexts + 1]), first_child, index_dtype(starts[-1]), shift
    )

    words = old.vocabulary_size
    most = int(old_counts["count"][:words].max()) + int(new_counts["count"][: new.vocabulary_size].max())
    counts = {name: _weave(old_counts[name], places, new_counts[name], index_dtype(most)) for name in new_counts}
    return Trie(starts, word, child), counts


def _find_places(old: Trie, new: Trie) -> _Places:
    old_before, is_fresh = np.empty(len(new.word), np.int64), np.empty(len(new.word), np.bool_)
    words = np.arange(new.vocabulary_size)
    old_before[: len(words)] = np.minimum(words, old.vocabulary_size)
    is_fresh[: len(words)] = words >= old.vocabulary_size
    _search_families(*map(frozen, (old.word, old.child, new.word, new.child)), old_before, is_fresh)
    return _Places(old_before, np.concatenate([[0], np.cumsum(is_fresh)]))


def _weave(
    old: np.ndarray, places: _Places, added: np.ndarray, dtype: type, shift: np.ndarray | None = None
) -> np.ndarray:
    """`old` with room for the fresh nodes, plus `added` at the new nodes and `shift[j]` up to new node j."""
    out: np.ndarray = np.empty(len(old) + places.fresh_before[-1], dtype)
    old, added = frozen(old, dtype), added.astype(dtype)
    shift = np.zeros(len(added) + 1, dtype) if shift is None else shift.astype(dtype)

    def fill(start: int) -> None:
        stop = min(start + _SPAN, len(old))
        first, last = np.searchsorted(places.old_before, [start, stop + (stop == len(old))])
        _fill_span(old[:stop], start, *places, first, last, added, shift, out)

    list(parallel_map(fill, range(0, len(old), _SPAN)))
    return out


@kernel
def _search_families(
    old_word: np.ndarray,
    old_child: np.ndarray,
    word: np.ndarray,
    child: np.ndarray,
    old_before: np.ndarray,
    is_fresh: np.ndarray,
) -> None:
    """Place each context's children, given the context's own place. A fresh context has no old children."""
    for context in range(len(child) - 1):
        low = np.int64(old_child[old_before[context]])
        end = np.int64(old_child[old_before[context] + (not is_fresh[context])])
        for node in range(np.int64(child[context]), np.int64(child[context + 1])):
            high = end
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if old_word[middle] < word[node] else (low, middle)
            old_before[node], is_fresh[node] = low, low == end or old_word[low] != word[node]


@kernel(_nrt=False)
def _fill_span(
    old: np.ndarray,
    start: int,
    old_before: np.ndarray,
    fresh_before: np.ndarray,
    first: int,
    last: int,
    added: np.ndarray,
    shift: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the old nodes from `start` on, in runs between the new nodes first : last."""
    for node in range(first, last + 1):
        stop = old_before[node] if node < last else len(old)
        source, target, more = old[start:stop], out[start + fresh_before[node] :], shift[node]
        for i in range(len(source)):
            target[i] = source[i] + more
        if node < last:
            is_old = fresh_before[node + 1] == fresh_before[node]
            out[stop + fresh_before[node]] = added[node] + old[stop] if is_old else added[node]
            start = stop + is_old
