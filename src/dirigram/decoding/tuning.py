"""Word errors, and the search for the weights that make the fewest."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from dirigram.runtime.jit import kernel

Point = tuple[float, float, float]  # alpha, beta and the score of an unknown word

_GRID = (0.15, 0.3, 0.6, 1.0, 1.6), (-1.0, 1.5, 4.0)  # of alpha and beta
_STRIDES = np.array([0.2, 1.0, 4.0])
_LIMITS = (0.0, -20.0, -40.0), (5.0, 20.0, 10.0)
_HALVINGS = 3


def word_errors(heard: Sequence[str], said: Sequence[str]) -> int:
    """The fewest substitutions, insertions and deletions that turn one list of words into the other."""
    numbers: dict[str, int] = {}
    one, other = (
        np.array([numbers.setdefault(word, len(numbers)) for word in each], np.int64) for each in (heard, said)
    )
    return int(_edit_distance(one, other))


@kernel
def _edit_distance(one: np.ndarray, other: np.ndarray) -> int:
    row = np.arange(len(other) + 1)
    for i in range(len(one)):
        diagonal, row[0] = row[0], i + 1
        for j in range(len(other)):
            diagonal, row[j + 1] = row[j + 1], min(diagonal + (one[i] != other[j]), row[j] + 1, row[j + 1] + 1)
    return row[-1]


def best_weights(errors: Callable[[Point], int], start: Point, dimensions: int) -> Point:
    """A coarse grid, then a pattern search along the first `dimensions` axes. Only fewer errors move the point.

    Errors are a step function of the weights, so there is no gradient to follow.
    """
    errors = cache(errors)
    best = min([start, *((alpha, beta, start[2]) for alpha, beta in product(*_GRID))], key=errors)
    for halving in range(_HALVINGS):
        moves = np.diag(_STRIDES / 2**halving)[:dimensions]
        while True:
            around = np.clip(np.concatenate([best + moves, best - moves]), *_LIMITS).round(4)
            nearby = min(map(tuple, around.tolist()), key=errors)
            if errors(nearby) >= errors(best):
                break
            best = nearby
    return best
