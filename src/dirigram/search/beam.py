"""The beam that every search shares: hypotheses with their model states, found by key, recombined and pruned.

A search extends each hypothesis, joins the extensions that have the same text, and calls `prune`. Its kernels allocate
nothing, which spares them reference counts: one that runs out of room returns, and is called again with more.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined, kernel

NONE = -1
WIDEST = 10_000

# A search adds fields of its own to these.
FIELDS = [
    ("score", np.float64),  # hypotheses are ranked by this
    ("text", np.uint64),  # the hash of all that it has read
    ("context", np.uint64),  # the hash of the model's state
    ("future", np.uint64),  # hypotheses that agree in this get the same scores from here on
]


class Beam(NamedTuple):
    hypotheses: np.ndarray  # records that start with FIELDS
    states: np.ndarray  # [hypothesis, place]


class Index(NamedTuple):
    """A hash table from keys to numbers, and the ranking that `prune` leaves."""

    keys: np.ndarray
    values: np.ndarray
    ranking: np.ndarray
    scores: np.ndarray  # beside the ranking, so that sorting touches no hypothesis


def new_beam(fields: np.dtype, room: int, state: tuple[int, ...]) -> Beam:
    """Its first hypothesis is all zeros, in this state."""
    beam = Beam(np.empty(room, fields), np.empty((room, len(state)), np.int64))
    beam.hypotheses[:1].view(np.uint8)[:], beam.states[0] = 0, state
    return beam


def new_index(room: int) -> Index:
    size = 4 << room.bit_length()
    return Index(np.empty(size, np.uint64), np.empty(size, np.int32), np.empty(room, np.int32), np.empty(room))


def enlarged(array: np.ndarray, rows: int) -> np.ndarray:
    larger = np.empty((rows, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@inlined
def copy(source: Beam, row: int, target: Beam, place: int) -> Any:
    """Copy a hypothesis with its state, and return the copy."""
    target.hypotheses[place] = source.hypotheses[row]
    for k in range(source.states.shape[1]):
        target.states[place, k] = source.states[row, k]
    return target.hypotheses[place]


@inlined
def clear(index: Index, count: int) -> np.uint64:
    """Empty as much of the table as `count` keys need. Returns the mask that `slot_of` takes."""
    size = 4
    while size < 2 * count:
        size *= 2
    for slot in range(size):
        index.values[slot] = NONE
    return np.uint64(size - 1)


@inlined
def slot_of(index: Index, mask: np.uint64, key: np.uint64) -> np.uint64:
    """The key's place in `index.values`. That holds NONE until the caller sets it."""
    slot = key & mask
    while index.values[slot] != NONE and index.keys[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    index.keys[slot] = key
    return slot


@inlined
def _sort(scores: np.ndarray, ranking: np.ndarray, count: int) -> None:
    """Shell's sort, best first. It needs no memory, and a beam is short and nearly in order."""
    start: Any  # these are unsigned, which spares Numba's check for negative indices
    place: Any
    gap: Any = np.uint64(1)
    while gap < count // 16:
        gap = np.uint64(4) * gap + np.uint64(1)
    while gap:
        for start in range(gap, np.uint64(count)):
            score, row, place = scores[start], ranking[start], start
            while place >= gap and scores[place - gap] < score:
                scores[place], ranking[place] = scores[place - gap], ranking[place - gap]
                place -= gap
            scores[place], ranking[place] = score, row
        gap //= np.uint64(4)


@kernel(no_cpython_wrapper=True, _nrt=False)
def prune(hypotheses: np.ndarray, count: int, index: Index, floor: float, width: int, paths: int, crowd: int) -> int:
    """Put the rows of the best hypotheses in `index.ranking`, best first, and return their number.

    At most `width` stay, and none that scores below `floor`. If more than `crowd` are left, they are recombined: of
    those with the same future only the best `paths` stay, since the others can never overtake them.
    """
    ranking, passing = index.ranking, 0
    for row in range(count):
        ranking[passing], index.scores[passing] = row, hypotheses[row].score
        passing += hypotheses[row].score >= floor
    _sort(index.scores, ranking, passing)
    if passing <= crowd:
        return min(passing, width)
    mask, kept = clear(index, min(passing, width)), 0
    for rank in range(passing):
        slot = slot_of(index, mask, hypotheses[ranking[rank]].future)
        better = max(index.values[slot], 0)
        if better < paths:
            index.values[slot], ranking[kept] = better + 1, ranking[rank]
            kept += 1
            if kept == width:
                break
    return kept
