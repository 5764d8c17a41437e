"""Which words stand near each word, and how often: the evidence that word classes are learned from."""

from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, index_dtype
from dirigram.runtime.jit import kernel, prefetch

SIDES = 4  # one word to the right, one to the left, two to the right, two to the left; `side ^ 1` is the opposite side
WEIGHT_UNIT = 4  # the weight of one adjacent pair; weights are integers so that their sums never drift
TOKEN_BYTES = 8 + 8 * SIDES  # the most that finding neighbours holds for each token
_DAMPING = 0.7  # classes matter where words are rare, so a pair seen n times weighs only n ** 0.7


class Neighbours(NamedTuple):
    """The entries of word w on side s are `bounds[SIDES * w + s] : bounds[SIDES * w + s + 1]`."""

    bounds: np.ndarray
    word: np.ndarray
    weight: np.ndarray


def find_neighbours(ids: np.ndarray, vocabulary_size: int) -> Neighbours:
    """The neighbours within each sentence of a token stream. A word is never its own neighbour."""
    starts = np.zeros(vocabulary_size + 1, np.int64)
    np.add.at(starts[1:], ids, 1)
    np.cumsum(starts, out=starts)
    positions = np.empty(len(ids), index_dtype(len(ids)))
    _sort_positions(ids, starts[:-1].copy(), positions)

    capacity = SIDES * int(np.minimum(np.diff(starts), vocabulary_size).sum())
    bounds = np.zeros(SIDES * vocabulary_size + 1, np.int64)
    found = Neighbours(bounds, np.empty(capacity, np.uint32), np.empty(capacity, np.int32))
    _collect(ids, starts, positions, np.zeros(vocabulary_size, np.int64), found)
    return Neighbours(bounds, found.word[: bounds[-1]], found.weight[: bounds[-1]])


@kernel
def _sort_positions(ids: np.ndarray, cursor: np.ndarray, positions: np.ndarray) -> None:
    for position in range(len(ids)):
        positions[cursor[ids[position]]] = position
        cursor[ids[position]] += 1


@kernel
def _collect(ids: np.ndarray, starts: np.ndarray, positions: np.ndarray, tally: np.ndarray, found: Neighbours) -> None:
    """Tally one word's neighbours at a time in a dense array, so that pairs need no sorting."""
    size = 0
    for word in range(len(starts) - 1):
        for side in range(SIDES):
            direction = -1 if side & 1 else 1
            distance = 1 + side // 2
            edge = BOS if side & 1 else EOS
            first = size
            for index in range(starts[word], starts[word] if word == edge else starts[word + 1]):
                prefetch(ids, positions[min(index + 16, len(positions) - 1)])
                position = np.int64(positions[index])
                if distance == 2 and ids[position + direction] == edge:
                    continue
                neighbour = ids[position + direction * distance]
                if neighbour == word:
                    continue
                if tally[neighbour] == 0:
                    found.word[size] = neighbour
                    size += 1
                tally[neighbour] += 1
            for entry in range(first, size):
                count = tally[found.word[entry]]
                damped = 1.0 if count == 1 else count**_DAMPING
                found.weight[entry] = int(damped * WEIGHT_UNIT / distance + 0.5)
                tally[found.word[entry]] = 0
            found.bounds[SIDES * word + side + 1] = size
