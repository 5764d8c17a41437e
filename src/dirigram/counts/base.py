"""What the estimator needs of counts, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dirigram.counts.detail import Detail, word_traits
from dirigram.ids import BOS
from dirigram.runtime.scatter import add_at
from dirigram.shards.workspace import Workspace

COUNTS_OF_COUNTS = 6  # columns: 0, 1, 2, 3, 4, and 5 or more


class Level(NamedTuple):
    """Some contexts of one order with all their entries, in trie order. Counts and probabilities are float32."""

    order: int
    contexts: int
    context: np.ndarray  # uint32, ascending: each entry's context, counted from 0
    word: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # occurrences
    continuations: np.ndarray  # distinct words before the n-gram; the count itself at the top order and after <s>
    lower: np.ndarray  # the entry's probability under the shorter context
    detail: Detail | None = None
    opening: int = 0  # the contexts that start with <s>, which come first

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each context's float64 sum of a float32 value of its entries."""
        sums = np.zeros(self.contexts)
        add_at(sums, self.context, values)
        return sums


class Run(NamedTuple):
    """A run of whole contexts and their entries, each numbered from the start of its order."""

    order: int  # of the entries
    contexts: range
    entries: range


class Block(NamedTuple):
    """One run as a sweep visits it. Its counts are exact, which the level's float32 ones are not beyond 2^24."""

    run: Run
    level: Level
    count: np.ndarray  # type: ignore[assignment]
    repeats: np.ndarray
    context_count: np.ndarray
    missing: np.ndarray | None = None  # by context: the continuation counts of the entries that a list of counts lacks


# From a block and what was attached to its run: the probability of each entry, and a result for the caller.
Visit = Callable[[Block, Any], tuple[np.ndarray, Any]]


class NgramCounts(ABC):
    """Sorted n-grams of every order up to `order`, closed under prefix and suffix, with their counts.

    A sweep uses them up.
    """

    order: int
    workspace: Workspace
    word_counts: np.ndarray
    word_continuations: np.ndarray
    word_repeats: np.ndarray | None  # only if counted in detail
    followers: np.ndarray  # the distinct words after each word, if counted in detail
    counts_of_counts: np.ndarray  # [k - 1, c]: the k-grams whose continuation count is c
    is_complete = True  # whether no rare n-grams are missing

    @abstractmethod
    def runs(self, order: int) -> list[Run]:
        """How the entries of an order above 1 are divided among visits."""

    @abstractmethod
    def occurrences(self, order: int) -> Iterator[np.ndarray]:
        """The count of each n-gram of an order above 1, a part at a time."""

    @abstractmethod
    def sweep(self, unigrams: np.ndarray, visit: Visit, attach: Callable[[Run], Any]) -> Iterator[Any]:
        """Visit every run, order by order, handing each n-gram the probability that its suffix was given.

        `visit` is picklable and runs where the counts are. `attach` is called for a run once all the results of the
        order below have been taken.
        """

    def kept_arrays(self) -> dict[str, np.ndarray]:
        """Any of a table's "word" and "child" and of its "count" and "repeats" that exist already."""
        return {}

    @cached_property
    def traits(self) -> np.ndarray | None:
        if self.word_repeats is None:
            return None
        return word_traits(self.word_counts, self.word_repeats, self.word_continuations, self.followers)

    def root(self, base: np.ndarray) -> Level:
        """The unigrams, as the entries of the empty context. <s> is never predicted, so its count is dropped."""
        count, continuations = self.word_counts.astype(np.float32), self.word_continuations.astype(np.float32)
        count[BOS] = 0
        words, detail = np.arange(len(base), dtype=np.uint32), None
        if self.word_repeats is not None and self.traits is not None:
            repeats = self.word_repeats.astype(np.float32)
            detail = Detail(repeats, words[:1], words[:1], np.ones(1, np.float32), self.traits)
        return Level(1, 1, np.zeros_like(words), words, count, continuations, base.astype(np.float32), detail)


def count_counts(continuations: np.ndarray) -> np.ndarray:
    """How many entries have the count 0, 1, 2, ..., to the nearest whole number."""
    reaching = [np.count_nonzero(continuations >= threshold - 0.5) for threshold in range(1, COUNTS_OF_COUNTS)]
    return -np.diff([len(continuations), *reaching, 0])
