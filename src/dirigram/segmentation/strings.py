"""Strings as ids, with what is known of each gap between two characters before any model is asked."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import kernel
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


class _Kinds(dict[int, int]):
    """From a code point to its kind, for `str.translate`."""

    def __missing__(self, point: int) -> int:
        character = chr(point)
        kind = self[point] = _MARK if character in _JOINERS else _KINDS.get(unicodedata.category(character)[0], _SIGN)
        return kind


_KIND_OF = _Kinds()


def encode(strings: Sequence[Sequence[str]], alphabet: Alphabet, longest: int, examples: int = 0) -> Strings:
    """Each string comes as its stretches between whitespace. In the first `examples` strings those are whole words.

    A combining mark stays with the character before it. Letters, digits and signs are parted from each other, but not
    where both are ASCII, since transcriptions write sounds with digits and signs.
    """
    stretches = [stretch for string in strings for stretch in string]
    text = "".join(stretches)
    points, kinds = (
        np.frombuffer(text.encode("utf-32-le"), "<u4"),
        np.frombuffer(text.translate(_KIND_OF).encode(), np.uint8),
    )
    ends = np.fromiter(accumulate(map(len, stretches), initial=0), np.int64)
    bounds = ends[np.fromiter(accumulate(map(len, strings), initial=0), np.int64)]
    gaps = _gaps(points, kinds, ends, bounds[examples], longest)
    return Strings(alphabet.ids(text).astype(np.int32), gaps, bounds, examples)


@kernel
def _gaps(points: np.ndarray, kinds: np.ndarray, ends: np.ndarray, known: int, longest: int) -> np.ndarray:
    """The gap after each character. The first `known` characters are those of the examples."""
    gaps = np.empty(len(points), np.uint8)
    for stretch in range(1, len(ends)):
        run = 0  # of joined gaps
        for place in range(ends[stretch - 1], ends[stretch]):
            if place + 1 == ends[stretch]:
                gaps[place] = CUT
            elif place < known or kinds[place + 1] == _MARK:
                run += 1
                gaps[place] = JOINED if run % longest else FREE  # or no word would be long enough
            else:
                run, kind = 0, _LETTER if kinds[place] == _MARK else kinds[place]
                gaps[place] = CUT if kind != kinds[place + 1] and max(points[place], points[place + 1]) > 127 else FREE
    return gaps


def in_blocks(strings: Strings, most: int) -> Strings:
    """With no string empty or longer than `most`. A long one is divided where a cut is most certain."""
    lengths = strings.bounds[1:] - strings.bounds[:-1]
    if len(strings.gaps) <= most and lengths.all():
        return strings
    gaps, added = strings.gaps.copy(), []
    for number in np.flatnonzero(lengths > most):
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
