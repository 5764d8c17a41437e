"""Counting, for each word, the occurrences that closely follow another. Longer n-grams are counted in their shards."""

from functools import partial

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.shards.corpus import Corpus
from dirigram.shards.plan import NEARBY, Stretch, batches_of

_BATCH = 1 << 17  # positions; more than NEARBY


@kernel
def _count_repeats(ids: np.ndarray, place: int, last_seen: np.ndarray, repeats: np.ndarray) -> None:
    for i in range(len(ids)):
        repeats[ids[i]] += place + i - last_seen[ids[i]] <= NEARBY
        last_seen[ids[i]] = place + i


def _repeats_in(vocabulary_size: int, task: tuple[list[list[Stretch]], list[list[Stretch]]]) -> np.ndarray:
    """The repeats in the second list of batches. The first is the text just before it."""
    last_seen = np.full(vocabulary_size, -NEARBY - 1, np.int64)
    for batches in task:
        repeats = np.zeros(vocabulary_size, np.int64)
        for stretch in (stretch for batch in batches for stretch in batch):
            _count_repeats(stretch.ids(), stretch.place, last_seen, repeats)
    return repeats


def word_repeats(corpus: Corpus) -> np.ndarray:
    batches = list(batches_of(corpus, _BATCH))
    size = -(-len(batches) // corpus.workspace.threads)
    tasks = [(batches[max(at - 1, 0) : at], batches[at : at + size]) for at in range(0, len(batches), size)]
    results = corpus.workspace.map(partial(_repeats_in, corpus.vocabulary_size), tasks)
    return sum(results, np.zeros(corpus.vocabulary_size, np.int64))
