"""Finding the words that start with some letters."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

_LAST_CHARACTER = "\U0010ffff"

is_word = re.compile(r"[^\W_]").search  # whether a token has a letter or a digit


def spelled(word: str, ignore_case: bool) -> str:
    """A word as it is compared."""
    return word.casefold() if ignore_case else word


class PrefixIndex:
    """Spellings in alphabetical order, each with an id."""

    def __init__(self, spellings: Mapping[int, str]) -> None:
        self._ids = array("q", sorted(spellings, key=spellings.__getitem__))
        self._spellings = list(map(spellings.__getitem__, self._ids))

    def add(self, spelling: str, index: int) -> None:
        place = bisect_left(self._spellings, spelling)
        self._spellings.insert(place, spelling)
        self._ids.insert(place, index)

    def span(self, prefix: str, whole: bool = False) -> range:
        """The places of the spellings that start with `prefix`, or that are it if it is `whole`."""
        first = bisect_left(self._spellings, prefix)
        return range(first, bisect_left(self._spellings, prefix + ("\0" if whole else _LAST_CHARACTER), first))

    def ids(self, span: range) -> np.ndarray:
        return np.frombuffer(self._ids[span.start : span.stop], np.int64)
