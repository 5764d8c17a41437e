"""Counts beside a trie, as a saved model keeps them. They may be weighted and fractional."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dirigram.counts.base import COUNTS_OF_COUNTS, Block, Level, NgramCounts, Run, Visit, count_counts
from dirigram.counts.detail import Detail, variety_of
from dirigram.ids import BOS
from dirigram.runtime.paging import column
from dirigram.runtime.scatter import add_at
from dirigram.runtime.threads import parallel_each, parallel_map
from dirigram.shards.workspace import Workspace
from dirigram.tables.exchange import add_to_suffixes, from_suffixes
from dirigram.tables.links import context_spans, first_words, opening_nodes, parents_of_span, spans, suffix_links
from dirigram.tables.rows import trie_from_rows
from dirigram.tables.trie import Trie
from dirigram.tables.windows import Nodes, windows


class TrieCounts(NgramCounts):
    """`count` and `repeats` are by node. `links` are the suffix links, if they are known; they are overwritten.

    An n-gram's continuation count is the number of longer ones that end in it, or its own count if there is none.
    """

    def __init__(
        self,
        trie: Trie,
        count: np.ndarray,
        repeats: np.ndarray | None = None,
        links: np.ndarray | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.order, self.workspace = trie.order, workspace or Workspace()
        self._trie, self._count, self._repeats = trie, count, repeats
        self._links = suffix_links(trie) if links is None else links
        self._continuations = column(trie.starts[-2], np.float32)  # below the top order
        # Each order reads a window of its own, so under a tight budget they take turns.
        is_tight = len(windows(trie, trie.order - 1, 4 * trie.order)) > 1
        parallel_each(self._continue, range(trie.order - 1, 0, -1), 1 if is_tight else self._threads)
        self.counts_of_counts = np.array(
            list(parallel_map(self._count_counts, range(1, trie.order + 1), self._threads))
        )
        words = trie.level(1)
        self.word_counts, self.word_repeats = count[words], None if repeats is None else repeats[words]
        self.word_continuations = self._continuations_of(words) * (np.arange(words.stop) != BOS)
        self.followers = trie.family_sizes(words) if trie.order > 1 else np.zeros(words.stop)

    @classmethod
    def from_rows(cls, rows: np.ndarray, weights: np.ndarray | None, vocabulary_size: int) -> "TrieCounts":
        """Each row is an event: its last column is the outcome, and a shorter context drops the first."""
        width = rows.shape[1]
        trie, nodes = trie_from_rows([*(rows[:0, :k] for k in range(1, width)), rows], vocabulary_size)
        links = suffix_links(trie)
        count = np.bincount(nodes[-1], weights, len(links)).astype(np.float64)
        for order in range(width, 1, -1):
            add_at(count, links[trie.level(order)], count[trie.level(order)].astype(np.float32))
        return cls(trie, count.astype(np.float32), links=links)

    @property
    def _threads(self) -> int:
        """The parser estimates many tiny tables, for which starting threads would take longer than the work."""
        return 1 if len(self._count) < 1 << 16 else 0

    def _continuations_of(self, span: slice) -> np.ndarray:
        below_top = span.start < len(self._continuations)
        return self._continuations[span] if below_top else self._count[span].astype(np.float32)

    def _continue(self, order: int) -> None:
        """Find the continuation counts of an order below the top."""
        count, continuations = self._count, self._continuations

        def occurs(nodes: Nodes) -> np.ndarray:
            return np.minimum(count[nodes], 1).astype(np.float32)

        add_to_suffixes(self._trie, self._links, order + 1, continuations, occurs)
        for span in spans(self._trie, order):
            np.copyto(continuations[span], count[span], "unsafe", where=continuations[span] == 0)

    def _count_counts(self, order: int) -> np.ndarray:
        parts = (self._continuations_of(span) for span in spans(self._trie, order))
        if order == 1:  # <s> is never predicted
            parts = (part * (np.arange(len(part)) != BOS) for part in [self._continuations_of(self._trie.level(1))])
        return sum(map(count_counts, parts), np.zeros(COUNTS_OF_COUNTS, np.int64))

    def _nodes(self, order: int, places: range) -> slice:
        first = int(self._trie.starts[order - 1])
        return slice(first + places.start, first + places.stop)

    def runs(self, order: int) -> list[Run]:
        def places(order: int, nodes: slice) -> range:
            first = int(self._trie.starts[order - 1])
            return range(nodes.start - first, nodes.stop - first)

        contexts = context_spans(self._trie, order)
        return [Run(order, places(order - 1, span), places(order, self._trie.children(span))) for span in contexts]

    def occurrences(self, order: int) -> Iterator[np.ndarray]:
        return (self._count[span] for span in spans(self._trie, order))

    def kept_arrays(self) -> dict[str, np.ndarray]:
        repeats = {} if self._repeats is None else {"repeats": self._repeats}
        return {**self._trie._asdict(), "count": self._count, **repeats}

    def sweep(self, unigrams: np.ndarray, visit: Visit, attach: Callable[[Run], Any]) -> Iterator[Any]:
        probability = self._links.view(np.float32)  # fresh memory costs as much as the arithmetic
        if len(probability) > len(self._links):
            probability = column(len(self._links), np.float32)
        probability[: len(unigrams)] = unigrams

        def step(lower: Callable[[slice], np.ndarray], task: tuple[Run, Any]) -> Any:
            run, attachment = task
            entries = self._nodes(run.order, run.entries)
            probabilities, result = visit(self._block(run, lower(entries)), attachment)
            if run.order < self.order:
                probability[entries] = probabilities
            return result

        for order in range(2, self.order + 1):
            lower = from_suffixes(self._trie, self._links, order, probability)
            tasks = ((run, attach(run)) for run in self.runs(order))
            yield from parallel_map(partial(step, lower), tasks, self._threads)

    def _block(self, run: Run, lower: np.ndarray) -> Block:
        contexts, entries = self._nodes(run.order - 1, run.contexts), self._nodes(run.order, run.entries)
        trie, count = self._trie, self._count[entries]
        parents = parents_of_span(trie, entries) if run.entries else np.empty(0, np.int64)
        repeats, detail = count[:0], None
        if self._repeats is not None and self.traits is not None:
            repeats, variety = self._repeats[entries], np.ones(len(run.contexts), np.float32)
            if run.order > 2:
                variety = variety_of(self._continuations[contexts], self._count[contexts])
            ends = first_words(trie, run.order - 1, contexts), trie.last_words(contexts)
            detail = Detail(repeats.astype(np.float32), *ends, variety, self.traits)
        context, counts = (
            (parents - contexts.start).astype(np.uint32),
            (count.astype(np.float32), self._continuations_of(entries)),
        )
        opening = max(opening_nodes(trie, run.order - 1).stop - contexts.start, 0)
        level = Level(run.order, len(run.contexts), context, trie.last_words(entries), *counts, lower, detail, opening)
        return Block(run, level, count, repeats, self._count[contexts])
