"""Tables that are larger than the budget, made by sorting their n-grams in shards. A row's value is its two numbers."""

from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from dirigram.counts.rows import ShardedRows
from dirigram.runtime.paging import column, pager, pieces
from dirigram.shards.workspace import Workspace
from dirigram.tables.assembly import Assembly, RepeatedNgram, fill_missing
from dirigram.tables.trie import TrieTable

_ASSEMBLY_BYTES = 40  # for each n-gram


def _value(logp: np.ndarray, backoff: np.ndarray) -> np.ndarray:
    """The bits of the probability are flipped, so that the value 0, of a row that was not given, stands for NaN."""
    halves = np.zeros((len(logp), 2), np.uint32)
    halves[:, 0], halves[: len(backoff), 1] = ~logp.view(np.uint32), backoff.view(np.uint32)
    return halves.view(np.uint64).ravel()


def _table(rows: ShardedRows, vocabulary_size: int, order: int) -> TrieTable:
    trie, values, links, repeated = rows.sorted(vocabulary_size, order)
    if repeated is not None:
        raise RepeatedNgram(repeated, repeated[:0])
    logp, backoff = column(len(values), np.float32), column(trie.starts[-2], np.float32)
    for piece in pieces(len(values)):
        flipped, weights = values[piece].view(np.uint32).reshape(-1, 2).T
        logp[piece], backoff[piece] = (~flipped).view(np.float32), weights[: len(backoff[piece])].view(np.float32)
    fill_missing(trie, links, logp, backoff)
    return TrieTable(trie, logp, backoff)


def renumbered(table: TrieTable, new_ids: np.ndarray) -> TrieTable:
    """The same table with its words in another order, within the current budget."""
    rows = ShardedRows(cast(Workspace, pager.get()))
    rows.add_trie(table.trie, new_ids, lambda span: _value(table.logp[span], table.backoff[span]))
    return _table(rows, len(new_ids), table.order)


def assembly_within_budget(logp: np.ndarray, backoff: np.ndarray, counts: Sequence[int]) -> Any:
    """An `Assembly`, which is several times faster, if the budget has room for one."""
    workspace: Any = pager.get()
    if workspace:
        workspace.make_room(len(logp))
        if _ASSEMBLY_BYTES * sum(counts) > workspace.store.allowance + workspace.window_bytes:
            return _ShardedAssembly(workspace, logp, backoff, len(counts) + 1)
    return Assembly(logp, backoff, counts)


class _ShardedAssembly:
    def __init__(self, workspace: Workspace, logp: np.ndarray, backoff: np.ndarray, order: int) -> None:
        self._rows, self._words, self._order = ShardedRows(workspace), len(logp), order
        self.attach(np.arange(len(logp), dtype=np.uint32)[:, None], logp, backoff)

    def attach(self, rows: np.ndarray, logp: np.ndarray, backoff: np.ndarray, lines: Any = None) -> None:
        self._rows.add(rows, _value(logp, backoff))

    def add_order(self, runs: Iterable[Any]) -> None:
        for _ in runs:
            pass

    def table(self) -> TrieTable:
        return _table(self._rows, self._words, self._order)
