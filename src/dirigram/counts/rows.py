"""Sorting rows of word ids into a trie, in shards. Each row is an n-gram with a 64-bit value, and equal rows add up.

Count files, sums of counts, and under a budget ARPA files and mixed models all pass through here. The orders are sorted
from the top down, and each hands its prefixes and suffixes to the one below, so the trie is closed under both.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.counts.windows import group_rows
from dirigram.ids import BOS, EOS, index_dtype
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import accumulate, filled, pieces
from dirigram.runtime.progress import progress
from dirigram.shards.plan import Partitioned, addressed_to, partitioned, shard_size
from dirigram.shards.store import Store, Stored, discard, join, load
from dirigram.shards.workspace import Workspace
from dirigram.tables.links import no_node, spans, suffix_links
from dirigram.tables.rows import rows_of
from dirigram.tables.trie import Trie, frozen

_EXTRA = 3  # the columns of a record after its words: its number of children, and the two halves of its value
_STRIDE = 509  # one record in so many is a sample, to place the cuts between shards


class SampledRecords(NamedTuple):
    records: Stored
    sample: np.ndarray


class Sorted(NamedTuple):
    trie: Trie
    values: np.ndarray  # uint64, by node; 0 for a prefix or suffix that was not given
    links: np.ndarray
    repeated: np.ndarray | None  # the words of an n-gram that was given a value twice


class _Shard(NamedTuple):
    word: Stored
    children: Stored
    values: Stored
    shorter: list[SampledRecords]
    repeated: np.ndarray | None


def _batch(
    store: Store, rows: np.ndarray, values: np.ndarray | None = None, children: np.ndarray | int = 0
) -> SampledRecords:
    records = np.zeros((len(rows), rows.shape[1] + _EXTRA), np.uint32)
    records[:, :-_EXTRA], records[:, -_EXTRA] = rows, children
    if values is not None:
        records[:, -2:] = np.ascontiguousarray(values, np.uint64).view(np.uint32).reshape(-1, 2)
    return SampledRecords(store.keep(records), records[_STRIDE // 2 :: _STRIDE, :-_EXTRA].copy())


class ShardedRows:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._batches = workspace, defaultdict[int, list[SampledRecords]](list)

    @property
    def order(self) -> int:
        """The length of the longest row."""
        return max(self._batches, default=0)

    def add(self, rows: np.ndarray, values: np.ndarray) -> None:
        """Any thread may call this. A row that crosses the start or the end of a sentence is left out."""
        if len(rows) and rows[:, 1:].min(initial=EOS) == BOS:
            inside = (rows[:, 1:] != BOS).all(axis=1)
            rows, values = rows[inside], values[inside]
        if len(rows):
            self._batches[rows.shape[1]].append(_batch(self.workspace.store, rows, values))

    def add_trie(self, trie: Trie, new_ids: np.ndarray, values: Callable[[slice], np.ndarray]) -> None:
        """All the n-grams of a trie, with each word under its new id."""

        def add(order: int, span: slice) -> None:
            self.add(new_ids.take(rows_of(trie, np.arange(span.start, span.stop), order)), values(span))

        for order in range(1, trie.order + 1):
            for _ in self.workspace.map(partial(add, order), spans(trie, order)):
                pass

    def sorted(self, vocabulary_size: int, order: int) -> Sorted:
        """Most lists hold the suffix of each n-gram, so suffixes are sent down only if one turns out to be missing."""
        for sends_suffixes in (False, True)[len(self._batches) < order :]:
            trie, values, repeated = self._sort(vocabulary_size, order, sends_suffixes)
            links = suffix_links(trie, closed=False)
            if all(links[piece].max() != no_node(trie) for piece in pieces(len(links))):
                break
        discard(batch.records for batches in self._batches.values() for batch in batches)
        self._batches.clear()
        return Sorted(trie, values, links, repeated)

    def _sort(self, words: int, top: int, sends_suffixes: bool) -> tuple[Trie, np.ndarray, np.ndarray | None]:
        store, levels, handed_down = self.workspace.store, list[list[_Shard]](), list[SampledRecords]()
        for order in progress(range(top, 0, -1), description="sorting"):
            if order == 1:
                handed_down.append(_batch(store, np.arange(words, dtype=np.uint32)[:, None]))
            sent = self._send([*self._batches.get(order, ()), *handed_down], order, words)
            discard(batch.records for batch in handed_down)
            tasks = (addressed_to(shard, sent) for shard in range(len(sent[0].offsets) - 1 if sent else 0))
            shards = list(self.workspace.map(partial(_sort_shard, store, sends_suffixes), tasks))
            discard(each.rows for each in sent)
            handed_down = [batch for shard in shards for batch in shard.shorter]
            levels.insert(0, [shard._replace(shorter=[]) for shard in shards])
        starts = np.cumsum([0, *(sum(len(shard.word) for shard in level) for level in levels)])
        shards, contexts = [shard for level in levels for shard in level], sum(map(len, levels[:-1]))
        word = filled(starts[-1], np.uint32, (load(shard.word) for shard in shards))
        values = filled(starts[-1], np.uint64, (load(shard.values) for shard in shards))
        sizes = map(load, [starts[1:2], *(shard.children for shard in shards[:contexts])])
        accumulate(child := filled(starts[-2] + 1, index_dtype(starts[-1]), sizes))
        discard(array for shard in shards for array in shard[:3])
        repeated = next((shard.repeated for shard in shards if shard.repeated is not None), None)
        return Trie(*map(frozen, (starts, word, child))), values, repeated

    def _send(self, batches: list[SampledRecords], order: int, words: int) -> list[Partitioned]:
        """The records, divided among shards of about equal size."""
        size = shard_size(self.workspace, sum(len(batch.records) for batch in batches), 3 * order)
        sample = np.concatenate([np.empty((0, order), np.uint32), *(batch.sample for batch in batches)])
        stride = max(size // _STRIDE, 1)
        cuts = sample[np.lexsort(sample.T[::-1])[stride::stride]]
        first_shard = np.searchsorted(cuts[:, 0], np.arange(words)).astype(np.uint32)
        step = partial(_send_records, self.workspace.store, cuts, first_shard)
        return list(self.workspace.map(step, _groups([batch.records for batch in batches], 2 * size)))


def _groups(parts: Sequence[Stored], size: int) -> Iterator[list[Stored]]:
    """Runs of parts with about `size` rows in all."""
    group, held = list[Stored](), 0
    for part in filter(len, parts):
        if group and held + len(part) > size:
            yield group
            group, held = [], 0
        group.append(part)
        held += len(part)
    if group:
        yield group


def _send_records(store: Store, cuts: np.ndarray, first_shard: np.ndarray, parts: list[Stored]) -> Partitioned:
    records = join(parts)
    _route_records(records, cuts, first_shard, shards := np.empty(len(records), np.uint32))
    return partitioned(store, records, shards, len(cuts) + 1)


def _sort_shard(store: Store, sends_suffixes: bool, parts: list[Stored]) -> _Shard:
    records = join(parts)
    order = records.shape[1] - _EXTRA
    ranking, groups = group_rows(records, order)
    count = int(groups[-1]) + 1 if len(groups) else 0
    rows, children, values = np.empty((count, order), np.uint32), np.zeros(count, np.uint32), np.zeros(count, np.uint64)
    opens = np.ones(count, np.bool_)
    repeated = _add_up(records, ranking, groups, rows, children, values, opens)
    shorter = []
    if order > 1:
        firsts = np.flatnonzero(opens)
        shorter.append(_batch(store, rows.take(firsts, axis=0)[:, :-1], None, np.diff(firsts, append=count)))
        shorter += [_batch(store, rows[:, 1:])] if sends_suffixes else []
    word, children_kept, values_kept = map(store.keep, (rows[:, -1].copy(), children, values))
    return _Shard(word, children_kept, values_kept, shorter, rows[repeated].copy() if repeated >= 0 else None)


@kernel(_nrt=False)
def _route_records(records: np.ndarray, cuts: np.ndarray, first_shard: np.ndarray, shards: np.ndarray) -> None:
    """A record's shard is the number of cuts that do not sort after it."""
    for i in range(len(records)):
        shard = np.int64(first_shard[records[i, 0]])
        while shard < len(cuts):
            place = 0
            while place < cuts.shape[1] - 1 and records[i, place] == cuts[shard, place]:
                place += 1
            if records[i, place] < cuts[shard, place]:
                break
            shard += 1
        shards[i] = shard


@kernel(_nrt=False)
def _add_up(
    records: np.ndarray,
    ranking: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    opens: np.ndarray,
) -> np.int64:
    """One row for each group of records, and whether it `opens` a family. Returns a row with two values, or -1."""
    order, repeated = rows.shape[1], np.int64(-1)
    for i in range(len(ranking)):
        record, row = int(ranking[i]), np.int64(groups[i])
        value = np.uint64(records[record, order + 1]) | np.uint64(records[record, order + 2]) << np.uint64(32)
        if value != 0 and values[row] != 0:
            repeated = row
        values[row] += value
        children[row] += records[record, order]
        differs = row == 0
        for place in range(order):
            rows[row, place] = records[record, place]
            differs |= (place < order - 1) & (rows[row, place] != rows[row - (row > 0), place])
        opens[row] = differs
    return repeated
