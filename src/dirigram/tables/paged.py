"""Asking a few questions of a table that is larger than the budget. The usual kernels would touch all of its pages."""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np

from dirigram.ids import BOS, EOS, MAX_ORDER
from dirigram.runtime.paging import is_tight, relieve
from dirigram.tables.links import find_children, no_node
from dirigram.tables.predictor import State
from dirigram.tables.table import Table
from dirigram.tables.trie import TrieTable
from dirigram.tables.windows import numbers, windows, within

AnyTable = TypeVar("AnyTable", bound=Table)


def paged(table: AnyTable) -> "AnyTable | TrieTable":
    """The table, with the same scores and draws, for use within the budget."""
    if isinstance(table, TrieTable) and is_tight(12 * sum(table.sizes)):
        return _PagedTable(table.trie, table.logp, table.backoff)
    return table


class _PagedTable(TrieTable):
    def score(self, ids: np.ndarray, order: int = MAX_ORDER) -> tuple[np.ndarray, np.ndarray]:
        """An order at a time, and within it a window of contexts at a time."""
        trie, ids, absent = self.trie, self._checked(ids), no_node(self.trie)
        nodes, logp, length = ids.astype(trie.child.dtype), self.logp.take(ids), np.ones(len(ids), np.uint8)
        for k in range(2, min(order, self.order) + 1):
            contexts, nodes = np.where(ids == BOS, absent, np.append(absent, nodes[:-1])), np.full_like(nodes, absent)
            for window in windows(trie, k - 1, 8, 8):
                relieve()
                at = numbers(within(slice(0, len(ids)), contexts, window))
                at = at[contexts[at] != absent]
                nodes[at] = find_children(trie, contexts[at], ids[at])
                listed, unlisted = at[nodes[at] != absent], at[nodes[at] == absent]
                logp[listed], length[listed] = self.logp[nodes[listed]], k
                logp[unlisted] += self.backoff[contexts[unlisted]]
        return logp * (ids != BOS), length

    def sample(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[np.ndarray]:
        """A word at a time."""
        for _ in range(count):
            words, here = list[int](), state
            while len(words) < limit and words[-1:] != [EOS]:
                relieve()
                (drawn,) = super().sample(here, 1, random, temperature, 1)
                words.append(int(drawn[0]))
                here = self.step(here, words[-1])[1]
            yield np.array(words + [EOS] * (words[-1] != EOS), np.uint32)
