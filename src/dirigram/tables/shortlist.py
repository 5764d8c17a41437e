"""The likeliest of a few words, found by stepping with each. This serves any predictor that kernels can step."""

from typing import Any

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.tables.predictor import State
from dirigram.tables.ranking import blank_ranking, rank, ranked
from dirigram.tables.table import ADVANCE, advance_with


@kernel
def rank_words(address: int, state: np.ndarray, words: np.ndarray, best: np.ndarray, scores: np.ndarray) -> None:
    following = np.empty(len(state), np.int64)
    for word in words:
        rank(best, scores, word, advance_with(address, state, word, following)[0])


def best_of(predictor: Any, state: State, count: int, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `Predictor.top`, among distinct int64 ids."""
    ranking = blank_ranking(count)
    rank_words(predictor.bound(ADVANCE), np.array(state, np.int64), words, *ranking)
    return ranked(*ranking)
