"""What clustering knows about a word's spelling."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

_TRAITS = 1 << 14  # hashed, so that the table of traits by class is bounded for any script and vocabulary


def _traits(word: str) -> tuple[str, str, str]:
    shape = f"{word[0].isupper():d}{word[0].isdigit():d}{'-' in word:d}{min(len(word) // 3, 4)}"
    return " " + word[-2:], "\t" + word[-4 if len(word) > 5 else -3 :], shape


def spelling_traits(words: Sequence[str]) -> np.ndarray:
    """[word, 3]: numbers for its short ending, its long ending, and its shape (case, digit, hyphen and length)."""
    hashes = (crc32(trait.encode()) % _TRAITS for word in words for trait in _traits(word))
    return np.fromiter(hashes, np.uint32, 3 * len(words)).reshape(-1, 3)
