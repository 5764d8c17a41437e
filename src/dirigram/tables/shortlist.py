"""The likeliest of a few words, found by stepping with each. This serves any predictor that kernels can step."""

from typing import Any

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.predictor import State
from dirigram.tables.table import ADVANCE, advance_with

FEW_PREDICTIONS = 200  # up to here, keeping a sorted list beats computing the whole distribution


def blank_ranking(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for the best words and their log10 scores."""
    scores = np.empty(count)
    scores.fill(-np.inf)
    return np.zeros(count, np.int64), scores


def ranked(best: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and probabilities in the places that were filled."""
    if scores[-1] == -np.inf:
        best, scores = best[scores > -np.inf], scores[scores > -np.inf]
    return best, 10.0**scores


@inlined
def rank(best: np.ndarray, scores: np.ndarray, word: int, score: float) -> None:
    """Put a word in its place, if it has one. Ties go by id."""
    place = len(best) - 1
    if (score, -word) > (scores[place], -best[place]):
        while place and (score, -word) > (scores[place - 1], -best[place - 1]):
            best[place], scores[place] = best[place - 1], scores[place - 1]
            place -= 1
        best[place], scores[place] = word, score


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
