"""What is counted besides occurrences, for the smoothing that learns. All of it adds up over texts."""

from typing import NamedTuple

import numpy as np

FREQUENCY, BURSTINESS, VARIETY_BEFORE, VARIETY_AFTER = range(TRAITS := 4)
GRAIN = np.float32(1 / 16)  # the unit of a number that is stored in one byte
REPEAT_DISCOUNT = np.float32(0.9)  # how much less than a first occurrence a repeat counts


class Detail(NamedTuple):
    """More about a level."""

    repeats: np.ndarray  # float32: each entry's occurrences that closely follow another
    first_word: np.ndarray  # uint32: of each context
    last_word: np.ndarray
    variety: np.ndarray  # float32: each context's continuation count over its count; 1 for a single word
    traits: np.ndarray  # `word_traits` of the whole vocabulary


def variety_of(continuations: np.ndarray, count: np.ndarray) -> np.ndarray:
    return continuations.astype(np.float32) / count.astype(np.float32)


def word_traits(count: np.ndarray, repeats: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How frequent and how bursty each word is, and how varied the words before and after it are: a byte each."""
    count, repeats, before, after = np.array([np.maximum(count, 1), repeats, before, after], np.float64)
    traits = np.empty((len(count), TRAITS))
    traits[:, FREQUENCY] = 0.4 * np.log(count) - 2
    traits[:, BURSTINESS] = 2 * np.log(np.maximum(count - REPEAT_DISCOUNT * repeats, 1) / count)
    traits[:, VARIETY_BEFORE] = np.log(np.maximum(before, 1) / count)
    traits[:, VARIETY_AFTER] = np.log(np.maximum(after, 1) / count)
    return np.rint(traits / GRAIN).clip(-127, 127).astype(np.int8).view(np.int32).ravel()
