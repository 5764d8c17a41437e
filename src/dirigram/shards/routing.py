"""What passes between shards. It is addressed to a box, which is a range of the first two words of n-grams.

Windows go to the box of their first two words. Probabilities go up one order at a time: a shard knows the left
neighbours of its n-grams, so it sends each n-gram's probability to the box of every (neighbour, n-gram). Messages
with one first word then arrive in exactly the order of the entries that need them, so no search is made.
"""

from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import inlined, kernel

OPENS_ENTRY = 1 << 31  # marks the first left neighbour of each n-gram
WORD_BITS = 32  # a bigram's key is an int64 with the first word above these bits and the second in them


class Router(NamedTuple):
    cuts: np.ndarray  # int64: box s has the keys cuts[s] : cuts[s + 1]
    first_box: np.ndarray  # uint32: the first box of each first word


def make_router(cuts: np.ndarray, vocabulary_size: int) -> Router:
    keys = np.arange(vocabulary_size, dtype=np.int64) << WORD_BITS
    return Router(cuts, (np.searchsorted(cuts, keys, side="right") - 1).astype(np.uint32))


def cut_windows(
    ids: np.ndarray, size: int, order: int, router: Router, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The windows at ids[1 : size + 1], grouped by box, and where each box's start. `ids` runs `order` further.

    Unless `places` is empty, it has each window's place in the text, which becomes one more column.
    """
    boxes, offsets = np.empty(size, np.uint32), np.zeros(len(router.cuts) + 1, np.int64)
    _route_windows(ids, *router, boxes, offsets[1:])
    np.cumsum(offsets, out=offsets)
    windows = np.empty((offsets[-2], order + 1 + bool(len(places))), np.uint32)
    _scatter_windows(ids, places, boxes, offsets[:-2].copy(), windows)
    return windows, offsets[:-1]


def address_messages(
    probability: np.ndarray, left: np.ndarray, firsts: np.ndarray, first_word: int, router: Router
) -> tuple[np.ndarray, np.ndarray]:
    """A (neighbour, probability) message for each left neighbour, grouped by box, and where each box's start."""
    opening = int(firsts[1]) if first_word == BOS else 0
    boxes, offsets = np.empty(len(left), np.uint32), np.zeros(len(router.cuts), np.int64)
    _route_messages(left, opening, firsts, first_word, *router, boxes, offsets[1:])
    np.cumsum(offsets, out=offsets)
    messages = np.empty((len(left), 2), np.uint32)
    _scatter_messages(left, probability[opening:].view(np.uint32), boxes, offsets[:-1].copy(), messages)
    return messages, offsets


def deliver(messages: np.ndarray, firsts: np.ndarray, first_word: int) -> np.ndarray:
    """Each entry's lower-order probability, from a box's messages in the order of their senders."""
    lower = np.empty(len(messages), np.uint32)
    _deliver(messages, firsts.copy(), first_word, lower)
    return lower.view(np.float32)


@inlined
def _box_of(cuts: np.ndarray, first_box: np.ndarray, first: np.uint32, second: int) -> np.uint64:
    box, key = np.uint64(first_box[first]), np.int64(first) << WORD_BITS | second
    while key >= cuts[box + np.uint64(1)]:  # only the commonest words have more than one box
        box += np.uint64(1)
    return box


@kernel(_nrt=False)
def _route_windows(
    ids: np.ndarray, cuts: np.ndarray, first_box: np.ndarray, boxes: np.ndarray, sizes: np.ndarray
) -> None:
    """No n-gram starts at a sentence end, so those positions go to one more box, which is not kept."""
    for i in range(len(boxes)):
        box = _box_of(cuts, first_box, ids[i + 1], ids[i + 2])
        boxes[i] = box if ids[i + 1] != EOS else np.uint64(len(cuts) - 1)
        sizes[boxes[i]] += 1


@kernel
def _scatter_windows(
    ids: np.ndarray, places: np.ndarray, boxes: np.ndarray, rows: np.ndarray, windows: np.ndarray
) -> None:
    for i in range(len(boxes)):
        if boxes[i] < len(rows):
            row = np.uint64(rows[boxes[i]])
            rows[boxes[i]] += 1
            for column in range(windows.shape[1]):
                windows[row, column] = ids[i + column]
            if len(places):
                windows[row, windows.shape[1] - 1] = places[i]


@kernel(_nrt=False)
def _route_messages(
    left: np.ndarray,
    opening: int,
    firsts: np.ndarray,
    first_word: int,
    cuts: np.ndarray,
    first_box: np.ndarray,
    boxes: np.ndarray,
    sizes: np.ndarray,
) -> None:
    entry, word = opening - 1, 0
    for i in range(len(left)):
        entry += left[i] >= OPENS_ENTRY
        while entry >= firsts[np.uint64(word + 1)]:
            word += 1
        boxes[i] = _box_of(cuts, first_box, np.uint32(left[i] & ~OPENS_ENTRY), first_word + word)
        sizes[boxes[i]] += 1


@kernel
def _scatter_messages(
    left: np.ndarray, values: np.ndarray, boxes: np.ndarray, places: np.ndarray, messages: np.ndarray
) -> None:
    entry = -1
    for i in range(len(left)):
        entry += left[i] >= OPENS_ENTRY
        place = np.uint64(places[boxes[i]])
        places[boxes[i]] += 1
        messages[place, 0], messages[place, 1] = left[i] & ~OPENS_ENTRY, values[np.uint64(entry)]


@kernel
def _deliver(messages: np.ndarray, places: np.ndarray, first_word: int, lower: np.ndarray) -> None:
    for i in range(len(messages)):
        word = np.uint64(messages[i, 0] - first_word)
        lower[places[word]] = messages[i, 1]
        places[word] += 1
