"""Following held-out tokens through the shards of a pilot model, to see what each of their contexts holds."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.ngram.ids import BOS, EOS
from dirigram.ngram.smoothing.rule import Level, Smoothing
from dirigram.training.count import Counted
from dirigram.training.smooth import Smoothed, smooth_shards, smooth_words, word_level
from dirigram.training.store import Store, Stored

# From a level, the positions of some tokens, their ascending contexts and their entries (-1 if unseen).
Observer = Callable[[Level, np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]]


class Sighting(NamedTuple):
    """Some held-out tokens whose context of one order is in the pilot model."""

    order: int
    positions: Stored
    observed: list[Stored]


def _look(store: Store, observer: Observer, level: Level, queries: np.ndarray) -> tuple[Sighting, np.ndarray]:
    """`queries` has the rows position, context and word. Also returns the position and entry of each token seen."""
    keys = level.context.astype(np.int64) << 32 | level.word
    wanted = queries[1] << 32 | queries[2]
    ranking = np.argsort(wanted)
    positions, contexts, wanted = queries[0, ranking], queries[1, ranking], wanted[ranking]
    entries = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    entries[(keys[entries] != wanted) | (level.tables[entries] == 0)] = -1
    observed = [store.keep(array) for array in observer(level, positions, contexts, entries)]
    return Sighting(level.order, store.keep(positions), observed), np.array([positions, entries])[:, entries >= 0]


def _look_in_task(store: Store, observer: Observer, smoothed: Smoothed) -> tuple[Sighting, np.ndarray, list] | None:
    task = smoothed.task
    if task.attachment is None:
        return None
    shards = [(shard, len(part.word)) for shard, part in zip(task.shards, task.parts, strict=True)]
    return *_look(store, observer, smoothed.level, task.attachment), shards


def follow(
    counted: Counted, pilot: Smoothing, base: np.ndarray, ids: np.ndarray, observer: Observer
) -> Iterator[Sighting]:
    """What `observer` makes of every token of `ids` in every context that was counted, the empty one first.

    An n-gram is in the same shard as the longer ones that start with it, so a token's entry is the next one's context.
    """
    store, plan = counted.workspace.store, counted.plan
    positions = np.flatnonzero(ids != BOS)
    root = word_level(counted, base)
    yield _look(store, observer, root, np.array([positions, np.zeros_like(positions), ids[positions]]))[0]

    positions = positions[counted.word_counts[ids[positions - 1]] > 0]
    positions = positions[np.argsort(ids[positions - 1])]
    previous = ids[positions - 1].astype(np.int64)
    waiting: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}  # by order and shard: positions and contexts
    for shards in plan.groups():
        words = plan.first_words(shards[0])
        span = slice(*np.searchsorted(previous, [words.start, words.stop]))
        waiting[2, shards[0]] = positions[span], previous[span] - words.start

    def queries(order: int, shard: int) -> np.ndarray | None:
        positions, contexts = waiting.pop((order, shard), ([], []))
        return np.array([positions, contexts, ids[positions]]) if len(positions) else None

    unigrams = smooth_words(counted, pilot, base)[0]
    for result in smooth_shards(counted, pilot, unigrams, partial(_look_in_task, store, observer), queries):
        if result:
            sighting, (positions, entries), shards = result
            yield sighting
            goes_on = (ids[positions] != EOS) & (ids.take(positions + 1, mode="wrap") != BOS)
            for shard, size in shards:
                here = goes_on & (entries >= 0) & (entries < size)
                waiting[sighting.order + 1, shard] = positions[here] + 1, entries[here]
                entries = entries - size
