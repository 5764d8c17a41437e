"""A table from n-grams that arrive an order at a time, unsorted, and perhaps without their prefixes or suffixes."""

import threading
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, index_dtype
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import kernel, prefetch, select
from dirigram.runtime.paging import pieces
from dirigram.runtime.threads import parallel_each
from dirigram.tables.exchange import by_suffix
from dirigram.tables.links import each_span, find_children, no_node, parents_of, parents_of_span, suffix_links
from dirigram.tables.merge import with_rows
from dirigram.tables.rows import pack, rows_of
from dirigram.tables.trie import Trie, TrieTable, frozen
from dirigram.tables.windows import numbers

_AHEAD = 32  # entries between a prefetch and its use
_PLACED = 1 << 18  # entries in one task


class ListedNgrams(NamedTuple):
    """N-grams whose prefix is a node. `lines` says where each came from, for messages."""

    parents: np.ndarray
    words: np.ndarray
    logp: np.ndarray
    backoff: np.ndarray
    lines: np.ndarray


class Orphans(NamedTuple):
    """N-grams whose prefix is not listed."""

    rows: np.ndarray
    logp: np.ndarray
    backoff: np.ndarray
    lines: np.ndarray


class _Digest(NamedTuple):
    """Sums of hashes of a run of n-grams, which can show that no suffix is missing without a search for each.

    `lmplz` lists n-grams by their suffixes, and every n-gram that does not start with `<s>` is the suffix of a longer
    one. Then one order's `suffixes` is the `ngrams` of the order below.
    """

    ngrams: int  # those that do not start with <s>
    suffixes: int  # each that differs from the one before
    first_suffix: int  # 0 if there is none
    last_suffix: int

    def then(self, later: "_Digest") -> "_Digest":
        again = later.first_suffix * (later.first_suffix == self.last_suffix)
        sums = self.ngrams + later.ngrams, self.suffixes + later.suffixes - again
        ends = self.first_suffix or later.first_suffix, later.last_suffix or self.last_suffix
        return _Digest(sums[0] % 2**64, sums[1] % 2**64, *ends)


class Attached(NamedTuple):
    entries: slice  # where they wait
    orphans: Orphans
    digest: _Digest


class RepeatedNgram(Exception):
    def __init__(self, ids: np.ndarray, lines: np.ndarray) -> None:
        self.ids, self.lines = ids.tolist(), lines.tolist()


class Assembly:
    """Starts from the unigrams, with room for at most `counts` n-grams of the orders above."""

    def __init__(self, logp: np.ndarray, backoff: np.ndarray, counts: Sequence[int]) -> None:
        size = len(logp)
        nodes = size + sum(counts)
        contexts = nodes - counts[-1] if counts else 0
        self._word, self._logp = np.empty(nodes, np.uint32), np.empty(nodes, np.float32)
        self._child, self._backoff = np.zeros(contexts + 1, index_dtype(nodes)), np.empty(contexts, np.float32)
        self._word[:size], self._logp[:size], self._backoff[:size] = np.arange(size), logp, backoff[:contexts]
        self._child[0] = size
        self._starts, self._top = [0, size], len(counts) + 1
        self._orphans = [_no_orphans(1)]
        self._trie, self._digests = self._trie_so_far(), list[_Digest]()
        self._held, self._lock = 0, threading.Lock()
        most = max(counts, default=0)  # every order waits in the same arrays, since fresh memory is slow to get
        types = self._child.dtype, np.uint32, np.float32, np.float32, np.int32
        self._waiting, self._ranks = (
            ListedNgrams(*(np.empty(most, dtype) for dtype in types)),
            np.empty(most, np.uint32),
        )

    def attach(self, rows: np.ndarray, logp: np.ndarray, backoff: np.ndarray, lines: np.ndarray) -> Attached:
        """Find the prefixes of some n-grams of the next order. Any thread may call this.

        An n-gram with `<s>` after its first word is left out: no sentence can reach it.
        """
        columns, reachable = np.empty(rows.shape[::-1], np.uint32), np.empty(len(rows), np.bool_)
        digest = _Digest(*_survey(np.require(rows, np.uint32, ["C", "W"]), columns, reachable))
        parents = columns[0].astype(self._child.dtype)
        for column in columns[1:-1]:
            parents = find_children(self._trie, parents, column)
        entries, attached = ListedNgrams(parents, columns[-1], logp, backoff, lines), parents != no_node(self._trie)
        orphans, attached = np.flatnonzero(reachable & ~attached), reachable & attached
        entries = entries if attached.all() else ListedNgrams(*(array[attached] for array in entries))
        return Attached(
            self._hold(entries), Orphans(rows[orphans], logp[orphans], backoff[orphans], lines[orphans]), digest
        )

    def _hold(self, entries: ListedNgrams) -> slice:
        """Past the declared number of n-grams there is no room, and the caller is about to refuse its input."""
        with self._lock:
            if self._held + len(entries.parents) > len(self._ranks):
                return slice(0, 0)
            span = slice(self._held, self._held + len(entries.parents))
            self._held = span.stop
        for kept, values in zip(self._waiting, entries, strict=True):
            if kept is not self._waiting.backoff or len(self._starts) < self._top:
                kept[span] = values
        self._ranks[span] = 0  # so that this thread, and not the one that deals the ranks, waits for new pages
        return span

    def add_order(self, runs: Iterable[tuple[int, Attached]]) -> None:
        """Take all that `attach` gave for the next order, each with a number to add to its `lines`.

        It is a counting sort by parent. Ranks among siblings are dealt as the runs arrive, so threads can place them.
        """
        order, first_lines = len(self._starts), list[tuple[slice, int]]()
        waiting, orphans, digests = self._waiting, [_no_orphans(order)], []
        for first_line, (span, orphan, digest) in runs:
            _rank_siblings(waiting.parents[span], self._child[1:], self._ranks[span])
            first_lines.append((span, first_line))
            orphans.append(orphan._replace(lines=orphan.lines.astype(np.int64) + first_line))
            digests.append(digest)
        self._orphans.append(Orphans(*map(np.concatenate, zip(*orphans, strict=True))))
        self._digests.append(reduce(_Digest.then, digests, _Digest(0, 0, 0, 0)))
        bounds = self._child[self._starts[-2] : self._starts[-1] + 1]
        np.cumsum(bounds, out=bounds)
        self._starts.append(int(bounds[-1]))
        self._trie = trie = self._trie_so_far()
        columns = self._word, self._logp, self._backoff if order < self._top else self._backoff[:0]

        def place(span: slice) -> None:
            _place(self._child, self._ranks[span], *(values[span] for values in waiting[:4]), *columns)

        parallel_each(place, pieces(self._held, size=_PLACED))
        self._held = 0

        def sort_siblings(contexts: slice) -> None:
            span = slice(int(trie.child[contexts.start]), int(trie.child[contexts.stop]))
            if span.stop - span.start < 2:
                return
            parents = parents_of_span(trie, span)
            keys = pack(parents - parents[0], trie.word[span])
            if (keys[1:] > keys[:-1]).all():
                return
            ascending = np.argsort(keys, kind="stable")
            for column in filter(len, columns):
                column[span] = column[span].take(ascending)
            for place in np.flatnonzero(np.diff(keys.take(ascending)) == 0):
                parent, word = parents[place], trie.word[span.start + place]
                lines = [
                    waiting.lines[run][(waiting.parents[run] == parent) & (waiting.words[run] == word)] + np.int64(line)
                    for run, line in first_lines
                ]
                raise RepeatedNgram(rows_of(trie, np.array([span.start + place]), order)[0], np.concatenate(lines))

        each_span(sort_siblings, trie, order - 1)

    def table(self) -> TrieTable:
        """The finished table. A missing prefix or suffix gets the probability that backing off gives it."""
        trie = self._trie
        table = TrieTable(trie, self._logp[: len(trie.word)], self._backoff[: len(trie.child) - 1])
        del self._waiting, self._ranks
        has_orphans = any(len(orphans.rows) for orphans in self._orphans)
        if not has_orphans and all(shorter.ngrams == longer.suffixes for shorter, longer in pairwise(self._digests)):
            return table
        unlinked = np.flatnonzero(suffix_links(trie, closed=False) == no_node(trie))
        return self._closed(table, unlinked) if len(unlinked) or has_orphans else table

    def _trie_so_far(self) -> Trie:
        starts = self._starts
        return Trie(*map(frozen, (np.array(starts), self._word[: starts[-1]], self._child[: starts[-2] + 1])))

    def _closed(self, table: TrieTable, unlinked: np.ndarray) -> TrieTable:
        old = table.trie
        by_order = np.split(unlinked, np.searchsorted(unlinked, old.starts[2:]))
        rows = [
            np.concatenate([orphans.rows, rows_of(old, nodes, order + 1)[:, 1:]])
            for order, (orphans, nodes) in enumerate(zip(self._orphans, by_order, strict=True), 1)
        ]
        trie, logp, backoff, row_nodes = with_rows(table, table.vocabulary_size, rows)
        for order, (orphans, nodes) in enumerate(zip(self._orphans, row_nodes, strict=True), 1):
            nodes = nodes[: len(orphans.rows)]
            _refuse_repeats(orphans, nodes)
            logp[nodes] = orphans.logp
            if order < self._top:
                backoff[nodes] = orphans.backoff
        fill_missing(trie, suffix_links(trie), logp, backoff)
        return TrieTable(trie, logp, backoff)


def fill_missing(trie: Trie, links: np.ndarray, logp: np.ndarray, backoff: np.ndarray) -> None:
    """Give each n-gram whose `logp` is NaN the probability that backing off gives it."""
    for order in range(2, trie.order + 1):
        for nodes in by_suffix(trie, links, order, 4):
            if len(added := numbers(nodes)[np.isnan(logp[nodes])]):
                logp[added] = backoff[parents_of(trie, added)] + logp[links[added]]


def _no_orphans(order: int) -> Orphans:
    values = np.empty(0, np.float32)
    return Orphans(np.empty((0, order), np.uint32), values, values, np.empty(0, np.int64))


def _refuse_repeats(orphans: Orphans, nodes: np.ndarray) -> None:
    ascending = np.sort(nodes)
    for node in ascending[1:][ascending[1:] == ascending[:-1]]:
        raise RepeatedNgram(orphans.rows[nodes == node][0], orphans.lines[nodes == node])


@kernel(_nrt=False)
def _survey(rows: np.ndarray, columns: np.ndarray, reachable: np.ndarray) -> tuple[np.uint64, ...]:
    """Transpose the rows, find those with no `<s>` after the first word, and give the `_Digest` of those."""
    ngrams = suffixes = first = last = zero = np.uint64(0)
    for row in range(len(rows)):
        value, suffix, is_reachable = GOLDEN, zero, True
        for place in range(rows.shape[1] - 1, -1, -1):
            columns[place, row] = word = rows[row, place]
            suffix, value = value, (value + word) * GOLDEN
            value = (value ^ value >> np.uint64(32)) * GOLDEN
            is_reachable &= (word != BOS) | (place == 0)
        reachable[row] = is_reachable
        if is_reachable:
            ngrams += select(rows[row, 0] != BOS, value, zero)
            suffixes += select(suffix != last, suffix, zero)
            first, last = select(first == zero, suffix, first), suffix
    return ngrams, suffixes, first, last


@kernel
def _rank_siblings(parents: np.ndarray, sizes: np.ndarray, ranks: np.ndarray) -> None:
    for entry in range(len(parents)):
        prefetch(sizes, parents[min(entry + _AHEAD, len(parents) - 1)])
        ranks[entry] = sizes[parents[entry]]
        sizes[parents[entry]] += 1


@kernel
def _place(
    child: np.ndarray,
    ranks: np.ndarray,
    parents: np.ndarray,
    words: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    table_word: np.ndarray,
    table_logp: np.ndarray,
    table_backoff: np.ndarray,
) -> None:
    """Write each entry at its node. Both the node's number and its cells are fetched ahead: all are cache misses."""
    last = len(parents) - 1
    for entry in range(len(parents)):
        prefetch(child, parents[min(entry + 2 * _AHEAD, last)])
        soon = min(entry + _AHEAD, last)
        node = child[parents[soon]] + ranks[soon]
        prefetch(table_word, node)
        prefetch(table_logp, node)
        node, coming = child[parents[entry]] + ranks[entry], node
        table_word[node], table_logp[node] = words[entry], logp[entry]
        if len(table_backoff):
            prefetch(table_backoff, coming)
            table_backoff[node] = backoff[entry]
