"""A table from n-grams that arrive an order at a time, unsorted, and perhaps without their prefixes or suffixes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, index_dtype
from dirigram.runtime.jit import kernel, prefetch
from dirigram.runtime.threads import parallel_map
from dirigram.tables.links import each_span, find_children, locate, no_node, parents_of, parents_of_span, suffix_links
from dirigram.tables.merge import union
from dirigram.tables.rows import pack, rows_of, trie_from_rows
from dirigram.tables.trie import Trie, TrieTable, frozen

_AHEAD = 32  # entries between a prefetch and its use


class Entries(NamedTuple):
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
        self._trie = self._trie_so_far()

    def attach(
        self, rows: np.ndarray, logp: np.ndarray, backoff: np.ndarray, lines: np.ndarray
    ) -> tuple[Entries, Orphans]:
        """Find the prefixes of some n-grams of the next order. Any thread may call this.

        An n-gram with `<s>` after its first word is left out: no sentence can reach it.
        """
        columns = np.ascontiguousarray(rows.T)
        parents = columns[0].astype(self._child.dtype)
        for column in columns[1:-1]:
            parents = find_children(self._trie, parents, column)
        entries = Entries(parents, columns[-1].copy(), logp, backoff, lines)
        reachable, attached = columns[1:].min(axis=0) > BOS, parents != no_node(self._trie)
        orphans, attached = np.flatnonzero(reachable & ~attached), reachable & attached
        entries = entries if attached.all() else Entries(*(array[attached] for array in entries))
        return entries, Orphans(rows[orphans], logp[orphans], backoff[orphans], lines[orphans])

    def add_order(self, runs: Iterable[tuple[int, tuple[Entries, Orphans]]]) -> None:
        """Take all that `attach` gave for the next order, each with a number to add to its `lines`.

        It is a counting sort by parent. Ranks among siblings are dealt as the runs arrive, so threads can place them.
        """
        order = len(self._starts)
        ranked, orphans = [], [_no_orphans(order)]
        for first_line, (entries, orphan) in runs:
            ranks = np.empty(len(entries.parents), np.uint32)
            _rank_siblings(entries.parents, self._child[1:], ranks)
            ranked.append((entries, ranks, first_line))
            orphans.append(orphan._replace(lines=orphan.lines.astype(np.int64) + first_line))
        self._orphans.append(Orphans(*map(np.concatenate, zip(*orphans, strict=True))))
        bounds = self._child[self._starts[-2] : self._starts[-1] + 1]
        np.cumsum(bounds, out=bounds)
        self._starts.append(int(bounds[-1]))
        self._trie = trie = self._trie_so_far()
        columns = self._word, self._logp, self._backoff if order < self._top else self._backoff[:0]
        for _ in parallel_map(lambda run: _place(self._child, run[1], *run[0][:4], *columns), ranked):
            pass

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
                    run.lines[(run.parents == parent) & (run.words == word)].astype(np.int64) + first_line
                    for run, _, first_line in ranked
                ]
                raise RepeatedNgram(rows_of(trie, np.array([span.start + place]), order)[0], np.concatenate(lines))

        each_span(sort_siblings, trie, order - 1)

    def table(self) -> TrieTable:
        """The finished table. A missing prefix or suffix gets the probability that backing off gives it."""
        trie = self._trie
        logp, backoff = self._logp[: len(trie.word)], self._backoff[: len(trie.child) - 1]
        unlinked = np.flatnonzero(suffix_links(trie, closed=False) == no_node(trie))
        if len(unlinked) or any(len(orphans.rows) for orphans in self._orphans):
            trie, logp, backoff = self._closed(unlinked, logp, backoff)
        return TrieTable(trie, logp, backoff)

    def _trie_so_far(self) -> Trie:
        starts = self._starts
        return Trie(*map(frozen, (np.array(starts), self._word[: starts[-1]], self._child[: starts[-2] + 1])))

    def _closed(
        self, unlinked: np.ndarray, old_logp: np.ndarray, old_backoff: np.ndarray
    ) -> tuple[Trie, np.ndarray, np.ndarray]:
        old, size = self._trie, self._starts[1]
        by_order = np.split(unlinked, np.searchsorted(unlinked, old.starts[2:]))
        rows = [
            np.concatenate([orphans.rows, rows_of(old, nodes, order + 1)[:, 1:]])
            for order, (orphans, nodes) in enumerate(zip(self._orphans, by_order, strict=True), 1)
        ]
        extra, row_nodes = trie_from_rows(rows, size)
        trie = union([old, extra], [np.arange(size, dtype=np.uint32)] * 2, size)
        logp, backoff = np.full(len(trie.word), np.nan, np.float32), np.zeros(len(trie.child) - 1, np.float32)
        moved = locate(old, trie)
        logp[moved], backoff[moved[: len(old_backoff)]] = old_logp, old_backoff
        moved, links = locate(extra, trie), suffix_links(trie)
        for order, (orphans, nodes) in enumerate(zip(self._orphans, row_nodes, strict=True), 1):
            nodes = moved[nodes[: len(orphans.rows)]]
            _refuse_repeats(orphans, nodes)
            logp[nodes] = orphans.logp
            if order < self._top:
                backoff[nodes] = orphans.backoff
            first, last = trie.starts[order - 1 : order + 1]
            added = first + np.flatnonzero(np.isnan(logp[first:last]))
            logp[added] = backoff[parents_of(trie, added)] + logp[links[added]]
        return trie, logp, backoff


def _no_orphans(order: int) -> Orphans:
    values = np.empty(0, np.float32)
    return Orphans(np.empty((0, order), np.uint32), values, values, np.empty(0, np.int64))


def _refuse_repeats(orphans: Orphans, nodes: np.ndarray) -> None:
    ascending = np.sort(nodes)
    for node in ascending[1:][ascending[1:] == ascending[:-1]]:
        raise RepeatedNgram(orphans.rows[nodes == node][0], orphans.lines[nodes == node])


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
