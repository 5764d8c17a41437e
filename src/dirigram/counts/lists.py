"""Lists of counts, as count files hold them. Whole orders may be missing from one, and so may its rare n-grams."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dirigram.counts.base import COUNTS_OF_COUNTS, Block, Run
from dirigram.counts.in_trie import TrieCounts
from dirigram.counts.rows import ShardedRows
from dirigram.ids import EOS, index_dtype
from dirigram.runtime.paging import column, copied, pieces
from dirigram.shards.workspace import Workspace
from dirigram.tables.exchange import add_to_suffixes
from dirigram.tables.links import context_spans, family_sums, opening_nodes, spans
from dirigram.tables.trie import Trie, frozen

_RARITY = 2.5  # in text, the number of n-grams that occur c times falls about as c to this power
_LARGEST_CUTOFF = 10_000  # the sums over a larger one are the same


@dataclass(frozen=True)
class CountList:
    """To training it stands in for a `Corpus`."""

    trie: Trie
    count: np.ndarray  # by node
    is_complete: bool  # whether every occurrence below the top order is part of a longer n-gram, on both sides
    workspace: Workspace

    @classmethod
    def from_rows(cls, rows: ShardedRows, vocabulary_size: int, order: int) -> Self:
        """An n-gram occurs at least as often as the longer ones that start with it, and as those that end with it."""
        trie, count, links, _ = rows.sorted(vocabulary_size, order)
        before, is_complete = column(trie.starts[-2], np.uint64), True
        for length in range(order - 1, 0, -1):
            add_to_suffixes(trie, links, length + 1, before, count.__getitem__)
            opening = opening_nodes(trie, length).stop
            for span in context_spans(trie, length + 1):
                after, here = family_sums(trie, span, count), count[span]
                np.maximum(here, np.maximum(before[span], after), out=here)
                is_complete &= not (
                    ((here > after) & (trie.last_words(span) != EOS)).any()
                    or (here > before[span])[max(opening - span.start, 0) :].any()
                )
        narrow = copied(count, index_dtype(int(count[:vocabulary_size].max())))
        return cls(trie, frozen(narrow), is_complete, rows.workspace)

    @classmethod
    def added(cls, lists: Iterable[tuple["CountList", np.ndarray]], words: int, workspace: Workspace) -> Self:
        """The sum of some lists, each with the ids that its words have among `words` words."""
        rows, order = ShardedRows(workspace), 1
        for each, new_ids in lists:
            rows.add_trie(each.trie, new_ids, each.count.__getitem__)
            order = max(order, each.trie.order)
        return cls.from_rows(rows, words, order)

    @property
    def counts(self) -> np.ndarray:
        """Of the words."""
        return self.count[: self.trie.vocabulary_size].astype(np.int64)

    def mapped(self, mapping: np.ndarray, vocabulary_size: int) -> Self:
        return self.added([(self, mapping.astype(np.uint32))], vocabulary_size, self.workspace)

    def lowered(self, order: int) -> Self:
        trie = self.trie.lowered(order)
        return replace(self, trie=trie, count=self.count[: trie.starts[-1]])

    def for_estimator(self, detailed: bool = False) -> TrieCounts:
        """A list does not say where its n-grams occurred, so none of them is a repeat."""
        repeats = frozen(column(len(self.count), self.count.dtype)) if detailed else None
        return (TrieCounts if self.is_complete else _WithGaps)(self.trie, self.count, repeats, None, self.workspace)


class _WithGaps(TrieCounts):
    """Counts that lack their rare n-grams. What a shorter n-gram has beyond its longer ones is what those lack.

    These occurrences go to backing off. They also belong to unlisted n-grams, whose number adds to the continuation
    counts and to the counts of counts. That number is exact if only the n-grams seen once are missing.
    """

    is_complete = False

    def _lacking(self, order: int) -> np.ndarray:
        """For each c from 1: the missing n-grams of an order that occur c times, for each missing occurrence."""
        least = min((int(self._count[span].min()) for span in spans(self._trie, order)), default=1)
        counts = np.arange(1, min(max(least, 2), _LARGEST_CUTOFF))
        return counts**-_RARITY / np.sum(counts ** (1 - _RARITY))

    def _continue(self, order: int) -> None:
        trie, count = self._trie, self._count
        before, each = column(trie.starts[order], np.uint64), self._lacking(order + 1).sum()
        add_to_suffixes(trie, self._links, order + 1, before, lambda nodes: count[nodes].astype(np.uint64))
        for span in pieces(trie.starts[order], opening_nodes(trie, order).stop):
            unlisted = count[span] - before[span]
            self._continuations[span] = np.maximum(each * unlisted, np.minimum(unlisted, 1))
        super()._continue(order)

    def _count_counts(self, order: int) -> np.ndarray:
        counts_of_counts = super()._count_counts(order)
        if order > 1:
            occurrences = sum(self._missing(span).sum() for span in context_spans(self._trie, order))
            for count, share in enumerate(self._lacking(order), 1):
                counts_of_counts[min(count, COUNTS_OF_COUNTS - 1)] += round(share * occurrences)
        return counts_of_counts

    def _missing(self, contexts: slice) -> np.ndarray:
        missing = (self._count[contexts] - family_sums(self._trie, contexts, self._count)).astype(np.float64)
        return missing * (self._trie.last_words(contexts) != EOS)

    def _block(self, run: Run, lower: np.ndarray) -> Block:
        return super()._block(run, lower)._replace(missing=self._missing(self._nodes(run.order - 1, run.contexts)))
