"""Dividing the windows of one bigram that is too frequent to count in memory.

They are divided by their third word, those of a frequent trigram by their fourth, and so on. An n-gram that several
of the resulting shards start with is counted here, a part at a time, and belongs to the first of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from dirigram.counts.windows import ShardEntries
from dirigram.ids import BOS, EOS
from dirigram.shards.plan import NEARBY, addressed_to, partitioned
from dirigram.shards.routing import OPENS_ENTRY
from dirigram.shards.store import Store, Stored, load
from dirigram.text.encoding import count_ids


class Share(NamedTuple):
    """The windows of one shard, in text order."""

    windows: Sequence[Stored]
    prefixes: tuple[ShardEntries | None, ...] = ()  # from order 2, if already counted; None for an earlier shard's

    def with_prefixes(self, counted: Iterator[ShardEntries]) -> Iterator[ShardEntries]:
        """The entries of each order, from what these windows alone give."""
        nothing = np.empty(0, np.uint32)
        absent = ShardEntries(nothing, nothing, nothing, nothing, nothing, np.zeros(2, np.uint32), nothing)
        yield from (prefix or absent for prefix in self.prefixes)
        yield from islice(counted, len(self.prefixes), None)


def divide(store: Store, order: int, words: int, limit: int, windows: Sequence[Stored], depth: int = 2) -> list[Share]:
    """Shares of at most `limit` windows, from windows that all start with the same `depth` words."""
    windows = [part for part in windows if len(part)]
    example = load(windows[0][:1]).copy()
    prefix = _count_prefix(map(load, windows), example[0], depth, order, words)
    if depth == order or example[0, depth] == EOS:  # nothing follows, so one window stands for all
        return [Share([example], (prefix,))]
    shares = []
    for parts in _by_word(store, windows, depth + 1, words, limit // 2):
        fits = sum(map(len, parts)) <= limit
        shares += [Share(parts)] if fits else divide(store, order, words, limit, parts, depth + 1)
    return [Share(parts, (None if place else prefix, *longer)) for place, (parts, longer) in enumerate(shares)]


def _count_prefix(parts: Iterable[np.ndarray], example: np.ndarray, depth: int, order: int, words: int) -> ShardEntries:
    """What `count_windows` would give at order `depth`."""
    seen, count, repeats, last_place = np.zeros(words, bool), 0, 0, example[:0]
    for windows in parts:
        seen[windows[:, 0]] = True
        count += len(windows)
        repeats += int(np.count_nonzero(np.diff(windows[:, -1], prepend=last_place) <= NEARBY))
        last_place = windows[-1:, -1].copy()
    left = np.flatnonzero(seen & (depth < order and example[1] != BOS)).astype(np.uint32)
    left[:1] |= np.uint32(OPENS_ENTRY)
    counts = np.array([count]), np.array([len(left) or count])
    firsts, is_placed = np.arange(2, dtype=np.uint32), len(example) > order + 1
    return ShardEntries(firsts[:1], example[depth : depth + 1], *counts, left, firsts, np.full(int(is_placed), repeats))


def _by_word(store: Store, windows: Sequence[Stored], column: int, words: int, size: int) -> list[Sequence[Stored]]:
    """The windows by ranges of the word in a column. A range has up to twice `size` windows, or only one word."""
    counts = np.zeros(words, np.int64)
    for part in windows:
        count_ids(load(part)[:, column].copy(), counts)
    present = np.flatnonzero(counts)
    if len(present) == 1:
        return [windows]
    counts = counts[present]
    opens = (np.diff((np.cumsum(counts) - counts) // size, prepend=-1) > 0) | (counts > size)
    ranges = int(opens.sum())
    range_of = np.zeros(words, np.min_scalar_type(ranges))
    range_of[present] = np.cumsum(opens) - 1
    sent = [partitioned(store, rows, range_of.take(rows[:, column]), ranges) for rows in map(load, windows)]
    return [addressed_to(place, sent) for place in range(ranges)]
