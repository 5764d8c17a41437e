"""Strings as ids, with what is known of each gap between two characters before any model is asked."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dirigram.spelling.model import Alphabet

FREE, CUT, JOINED = range(3)
LONGEST = 40  # characters in a word; the probability of a longer one could underflow
_LETTER, _MARK, _DIGIT, _SIGN = range(4)
_KINDS = {"L": _LETTER, "M": _MARK, "N": _DIGIT}
_JOINERS = "\u200c\u200d"


class Strings(NamedTuple):
    characters: np.ndarray  # int32 ids of all strings, end to end, without whitespace
    gaps: np.ndarray  # uint8, for the gap after each character
    bounds: np.ndarray  # string i is bounds[i] : bounds[i + 1]
    examples: int  # how many strings, at the start, have a known segmentation


def _kind(character: str) -> int:
    return _MARK if character in _JOINERS else _KINDS.get(unicodedata.category(character)[0], _SIGN)


def encode(strings: Sequence[Sequence[str]], alphabet: Alphabet, longest: int, examples: int = 0) -> Strings:
    """Each string comes as its stretches between whitespace. In the first `examples` strings those are whole words.

    A combining mark stays with the character before it. Letters, digits and signs are parted from each other, but not
    where both are ASCII, since transcriptions write sounds with digits and signs.
    """
    stretches = [stretch for string in strings for stretch in string]
    points = np.frombuffer("".join(stretches).encode("utf-32-le"), "<u4")
    ends = np.cumsum([0, *map(len, stretches)])
    bounds = ends[np.cumsum([0, *map(len, strings)])]
    distinct, inverse = np.unique(points, return_inverse=True)
    ids = alphabet.encode(["".join(map(chr, distinct.tolist()))])[0][1:-1].astype(np.int32)
    kind = np.array([_kind(chr(point)) for point in distinct.tolist()], np.uint8)[inverse]

    gaps, is_mark = np.full(len(points), FREE, np.uint8), kind == _MARK
    kind[is_mark] = _LETTER
    gaps[:-1][(kind[:-1] != kind[1:]) & (np.maximum(points[:-1], points[1:]) > 127)] = CUT
    gaps[:-1][is_mark[1:]] = JOINED
    gaps[: bounds[examples]] = JOINED
    gaps[ends[1:] - 1] = CUT
    places = np.arange(len(gaps))
    run = places - np.maximum.accumulate(np.where(gaps == JOINED, -1, places))
    gaps[(gaps == JOINED) & (run % longest == 0)] = FREE  # or no word would be long enough
    return Strings(ids[inverse], gaps, bounds, examples)


def in_blocks(strings: Strings, most: int) -> Strings:
    """With no string empty or longer than `most`. A long one is divided where a cut is most certain."""
    gaps, added = strings.gaps.copy(), []
    for number in np.flatnonzero(np.diff(strings.bounds) > most):
        start, end = strings.bounds[number : number + 2]
        while end - start > most:
            latest_first = gaps[start + most // 2 : start + most][::-1]
            start += most - np.argmax(2 * (latest_first == CUT) + (latest_first == FREE))
            gaps[start - 1] = CUT
            added.append(start)
    bounds = np.union1d(strings.bounds, np.array(added, np.int64))
    return Strings(strings.characters, gaps, bounds, int(np.searchsorted(bounds, strings.bounds[strings.examples])))


def entropy(strings: Strings) -> float:
    """Of one character, in nats."""
    counts = np.bincount(strings.characters)
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
