"""A sampled seating as counts for the estimator."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dirigram.counts.base import Block, Level, Run, Visit
from dirigram.counts.in_trie import TrieCounts
from dirigram.smoothing.sampled.gibbs import Posterior
from dirigram.tables.trie import Trie


class SeatedCounts(TrieCounts):
    """Levels show the mean customers as `count` and the mean tables as `continuations`. Cut-offs go by occurrences."""

    def __init__(self, trie: Trie, count: np.ndarray, posterior: Posterior) -> None:
        super().__init__(trie, count)
        self._starts, self._posterior = trie.starts, posterior

    def _seated(self, level: Level, first_entry: int) -> Level:
        start = int(self._starts[level.order - 1]) + first_entry
        nodes, posterior = slice(start, start + len(level.word)), self._posterior
        return level._replace(count=posterior.customers[nodes].copy(), continuations=posterior.tables[nodes].copy())

    def root(self, base: np.ndarray) -> Level:
        return self._seated(super().root(base), 0)

    def sweep(self, unigrams: np.ndarray, visit: Visit, attach: Callable[[Run], Any]) -> Iterator[Any]:
        def visit_seated(block: Block, attachment: Any) -> tuple[np.ndarray, Any]:
            return visit(block._replace(level=self._seated(block.level, block.run.entries.start)), attachment)

        return super().sweep(unigrams, visit_seated, attach)
