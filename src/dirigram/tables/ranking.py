"""The best few words so far, kept in order of their scores."""

import numpy as np

from dirigram.runtime.jit import inlined

FEW_PREDICTIONS = 200  # up to here, keeping a sorted list beats computing the whole distribution


def blank_ranking(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for the best words and their scores."""
    scores = np.empty(count)
    scores.fill(-np.inf)
    return np.zeros(count, np.int64), scores


def ranked(best: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and probabilities in the places that were filled, from log10 scores."""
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
