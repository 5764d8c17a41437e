"""Following held-out tokens through the counts of a pilot model, to see what each of their contexts holds."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.counts.base import Block, Level, NgramCounts, Run
from dirigram.ids import BOS, EOS
from dirigram.shards.store import Store, Stored
from dirigram.smoothing.estimate import smooth_words
from dirigram.smoothing.rule import Smoothing, smooth

# From a level, the positions of some tokens, their ascending contexts and their entries (-1 if unseen).
Observer = Callable[[Level, np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


class Observation(NamedTuple):
    """Some held-out tokens whose context of one order is in the pilot model."""

    order: int
    positions: Stored
    observed: list[Stored]


def _look(store: Store, observer: Observer, level: Level, queries: np.ndarray) -> tuple[Observation, np.ndarray]:
    """`queries` has the rows position, context and word. Also returns the position and entry of each token seen."""
    keys = level.context.astype(np.int64) << 32 | level.word
    wanted = queries[1] << 32 | queries[2]
    ranking = np.argsort(wanted)
    positions, contexts, wanted = queries[0, ranking], queries[1, ranking], wanted[ranking]
    entries = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    entries[(keys[entries] != wanted) | (level.continuations[entries] == 0)] = -1
    observed = [store.keep(array) for array in observer(level, positions, contexts, entries)]
    return Observation(level.order, store.keep(positions), observed), np.array([positions, entries])[:, entries >= 0]


def _visit(
    store: Store, pilot: Smoothing, observer: Observer, top: int, block: Block, queries: np.ndarray
) -> tuple[np.ndarray, tuple[Observation, np.ndarray] | None]:
    probability = smooth(pilot, block.level).probability if block.level.order < top else block.level.lower
    if not queries.size:
        return probability, None
    observation, seen = _look(store, observer, block.level, queries)
    seen[1] += block.run.entries.start
    return probability, (observation, seen)


def follow(
    counts: NgramCounts, pilot: Smoothing, base: np.ndarray, ids: np.ndarray, observer: Observer
) -> Iterator[Observation]:
    """What `observer` makes of every token of `ids` in every context that was counted, the empty one first.

    A token's entry at one order is the next token's context at the order above.
    """
    store, positions = counts.workspace.store, np.flatnonzero(ids != BOS)
    yield _look(store, observer, counts.root(base), np.array([positions, np.zeros_like(positions), ids[positions]]))[0]

    positions = positions[counts.word_counts[ids[positions - 1]] > 0]
    positions = positions[np.argsort(ids[positions - 1])]
    waiting = {2: [np.array([positions, ids[positions - 1]])]}  # by order: positions over their ascending contexts

    def queries(run: Run) -> np.ndarray:
        parts = waiting.setdefault(run.order, [np.empty((2, 0), np.int64)])
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts, axis=1)]
        positions, contexts = parts[0][:, slice(*np.searchsorted(parts[0][1], [run.contexts.start, run.contexts.stop]))]
        return np.array([positions, contexts - run.contexts.start, ids[positions]])

    visit = partial(_visit, store, pilot, observer, counts.order)
    for result in counts.sweep(smooth_words(counts, pilot, base)[0].probability, visit, queries):
        if result:
            observation, (positions, entries) = result
            yield observation
            goes_on = (ids[positions] != EOS) & (ids.take(positions + 1, mode="wrap") != BOS)
            waiting.setdefault(observation.order + 1, []).append(np.array([positions[goes_on] + 1, entries[goes_on]]))
