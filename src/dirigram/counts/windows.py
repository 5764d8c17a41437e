"""Counting the n-grams of one shard.

A window is a row of ids: the token before a position, then the tokens from that position on, and perhaps the
position's place in the text. Windows are sorted by their first word, and each group is then split by its next word,
one order at a time, which yields trie order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dirigram.counts.sorting import ROW_BITS, ROW_MASK, sort_runs
from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import kernel, prefetch, select
from dirigram.shards.plan import NEARBY
from dirigram.shards.routing import OPENS_ENTRY

_AHEAD = 32


class ShardEntries(NamedTuple):
    """A shard's n-grams of one order above 1, in trie order. All is uint32."""

    context: np.ndarray  # the prefix's place in the order below; for a bigram, in the shard's range of first words
    word: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    continuations: np.ndarray  # distinct left neighbours; the count itself at the top order and after <s>
    left: np.ndarray  # those neighbours, n-gram by n-gram; none at the top order or after <s>
    firsts: np.ndarray  # where the n-grams of each first word start, and where the last ones end
    repeats: np.ndarray  # none unless the windows have places


def count_windows(windows: np.ndarray, order: int, first_words: range, vocabulary_size: int) -> Iterator[ShardEntries]:
    """The entries of orders 2 to `order`, from windows in text order whose first words lie in a range."""
    items = np.arange(len(windows), dtype=np.int64)
    parents = np.zeros(len(windows), np.uint32)
    _rekey(windows, 1, items)
    sort_runs(items, parents)
    parents = ((items >> ROW_BITS) - first_words.start).astype(np.uint32)
    firsts = np.arange(len(first_words) + 1, dtype=np.uint32)
    for column in range(2, order + 1):
        _rekey(windows, column, items)
        sort_runs(items, parents)
        if column == 2 < order:  # later sorts move an item only among those of its bigram, so reads stay close together
            windows, unsorted = np.empty_like(windows), windows
            _reorder(unsorted, items, windows)
            del unsorted
        context, word, ends = np.empty((3, len(items) + 1), np.uint32)
        nodes = _number_groups(items, parents, context, word, ends)
        context, word, count = context[:nodes].copy(), word[:nodes].copy(), ends[1 : nodes + 1] - ends[:nodes]
        firsts = np.searchsorted(context, firsts).astype(np.uint32)
        repeats = np.zeros(nodes if windows.shape[1] > order + 1 else 0, np.uint32)
        if len(repeats):
            _count_repeats(windows, items, parents, repeats)
        if column == order:
            yield ShardEntries(context, word, count, count, np.empty(0, np.uint32), firsts, repeats)
            return
        opening = int(firsts[1]) if first_words.start == BOS else 0  # n-grams that start a sentence
        continuations, left = np.zeros(nodes, np.uint32), np.empty(len(items) + 1, np.uint32)
        continuations[:opening] = count[:opening]
        rest = slice(int(ends[opening]), None)
        used = _left_neighbours(
            windows, items[rest], parents[rest], np.zeros(vocabulary_size, np.uint32), continuations, left
        )
        yield ShardEntries(context, word, count, continuations, left[:used].copy(), firsts, repeats)
        unfinished = _drop_ended(items, parents)
        items, parents = items[:unfinished], parents[:unfinished]


def group_rows(rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts rows by their first `width` columns, and in that order a number for each distinct row."""
    items, groups = np.arange(len(rows), dtype=np.int64), np.zeros(len(rows), np.uint32)
    unused = np.empty((3, len(rows) + 1), np.uint32)
    for column in range(width):
        _rekey(rows, column, items)
        sort_runs(items, groups)
        _number_groups(items, groups, *unused)
    return items & ROW_MASK, groups


@kernel
def _rekey(windows: np.ndarray, column: int, items: np.ndarray) -> None:
    for i in range(len(items)):
        row = items[i] & ROW_MASK
        items[i] = np.int64(windows[np.uint64(row), np.uint64(column)]) << ROW_BITS | row


@kernel
def _reorder(windows: np.ndarray, items: np.ndarray, out: np.ndarray) -> None:
    """Put the windows in the order of the items, and renumber the items' rows."""
    for i in range(len(items)):
        prefetch(windows, (items[np.uint64(min(i + _AHEAD, len(items) - 1))] & ROW_MASK) * windows.shape[1])
        row = np.uint64(items[i] & ROW_MASK)
        for column in range(windows.shape[1]):
            out[i, column] = windows[row, column]
        items[i] = items[i] & ~ROW_MASK | i


@kernel
def _number_groups(
    items: np.ndarray, parents: np.ndarray, context: np.ndarray, word: np.ndarray, ends: np.ndarray
) -> np.int64:
    """Give each group of equal (parent, word) a node, and make it the parent of its items. Returns their number."""
    nodes, previous, one = np.uint64(0), -1, np.uint64(1)
    ends[0] = 0
    for i in range(len(items)):
        key = (items[i] & ~ROW_MASK) | parents[i]
        nodes += np.uint64(key != previous)
        previous = key
        context[nodes - one], word[nodes - one], ends[nodes] = parents[i], key >> ROW_BITS, i + 1
        parents[i] = nodes - one
    return np.int64(nodes)


@kernel
def _left_neighbours(
    windows: np.ndarray,
    items: np.ndarray,
    nodes: np.ndarray,
    seen_by: np.ndarray,
    continuations: np.ndarray,
    left: np.ndarray,
) -> np.int64:
    """List each node's distinct left neighbours. `seen_by` holds, for each word, 1 + the last node that met it."""
    used, previous, distinct = np.uint64(0), np.int64(-1), 0
    for i in range(len(items)):
        neighbour, node = windows[np.uint64(items[i] & ROW_MASK), 0], nodes[i]
        opens, fresh = node != previous, seen_by[neighbour] != node + 1
        seen_by[neighbour], previous = node + 1, np.int64(node)
        left[used] = neighbour | opens * OPENS_ENTRY
        used += np.uint64(fresh)
        distinct = select(opens, np.int64(0), np.int64(distinct)) + fresh
        continuations[node] = distinct
    return np.int64(used)


@kernel
def _count_repeats(windows: np.ndarray, items: np.ndarray, nodes: np.ndarray, repeats: np.ndarray) -> None:
    """A node's items are in text order. Places are kept modulo 2^32, and so is the distance between two."""
    column = np.uint64(windows.shape[1] - 1)
    previous_place, previous_node, count = np.uint32(0), np.int64(-1), 0
    for i in range(len(items)):
        place, node = windows[np.uint64(items[i] & ROW_MASK), column], nodes[i]
        count = select(node == previous_node, count + (np.uint32(place - previous_place) <= NEARBY), np.int64(0))
        repeats[node], previous_place, previous_node = count, place, np.int64(node)


@kernel
def _drop_ended(items: np.ndarray, parents: np.ndarray) -> np.int64:
    kept = np.uint64(0)
    for i in range(len(items)):
        item = items[i]
        items[kept], parents[kept] = item, parents[i]
        kept += np.uint64(item >> ROW_BITS != EOS)
    return np.int64(kept)
