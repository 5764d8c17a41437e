"""Counts beside a trie in memory, as a saved model keeps them. They may be weighted and fractional."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dirigram.counts.base import COUNTS_OF_COUNTS, Block, Level, NgramCounts, Run, Visit, count_counts
from dirigram.counts.detail import Detail, variety_of
from dirigram.ids import BOS
from dirigram.runtime.scatter import add_at, take_into
from dirigram.runtime.threads import parallel_map
from dirigram.shards.workspace import Workspace
from dirigram.tables.links import context_spans, first_words, parents_of_span, spans, suffix_links
from dirigram.tables.rows import trie_from_rows
from dirigram.tables.trie import Trie


class TrieCounts(NgramCounts):
    """`count` and `repeats` are by node. `links` are the suffix links, if they are known; they are overwritten.

    An n-gram's continuation count is the number of longer ones that end in it, or its own count if there is none.
    """

    def __init__(
        self, trie: Trie, count: np.ndarray, repeats: np.ndarray | None = None, links: np.ndarray | None = None
    ) -> None:
        self.order, self.workspace, self._trie, self._count, self._repeats = (
            trie.order,
            Workspace(),
            trie,
            count,
            repeats,
        )
        self._links = suffix_links(trie) if links is None else links
        self._continuations = np.zeros(trie.starts[-2], np.float32)  # below the top order
        self.counts_of_counts = np.zeros((trie.order, COUNTS_OF_COUNTS), np.int64)
        orders = [*range(trie.order - 1, 0, -1), trie.order]  # the longest tasks first
        list(parallel_map(self._continue, orders, self._threads))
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
        for span in spans(self._trie, order + 1) if order < self.order else ():
            add_at(self._continuations, self._links[span], np.minimum(self._count[span], 1).astype(np.float32))
        for span in spans(self._trie, order):
            continuations = self._continuations_of(span)
            np.copyto(continuations, self._count[span], "unsafe", where=continuations == 0)
            if span.start == BOS:
                continuations[BOS] = 0
            self.counts_of_counts[order - 1] += count_counts(continuations)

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
            probability = np.empty(len(self._links), np.float32)
        probability[: len(unigrams)] = unigrams

        def step(task: tuple[Run, Any]) -> Any:
            run, attachment = task
            probability[self._nodes(run.order, run.entries)], result = visit(self._block(run, probability), attachment)
            return result

        for order in range(2, self.order + 1):
            yield from parallel_map(step, ((run, attach(run)) for run in self.runs(order)), self._threads)

    def _block(self, run: Run, probability: np.ndarray) -> Block:
        trie, contexts, entries = (
            self._trie,
            self._nodes(run.order - 1, run.contexts),
            self._nodes(run.order, run.entries),
        )
        parents = parents_of_span(trie, entries) if run.entries else np.empty(0, np.int64)
        count, lower = self._count[entries], np.empty(len(parents), np.float32)
        take_into(probability, self._links[entries], lower)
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
        level = Level(run.order, len(run.contexts), context, trie.last_words(entries), *counts, lower, detail)
        return Block(run, level, count, repeats, self._count[contexts])
