"""Choosing the few values that stand for all of a level's, and the widths of its keys."""

from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from dirigram.tables.compact.layout import MOST_CODE_BITS

LIMIT = 255  # values are natural logarithms of at most this size; ARPA's -99 is -228
_BINS_PER_UNIT = 64
_BINS = 2 * (LIMIT + 1) * _BINS_PER_UNIT
_LEAST_BITS = 3  # weights are only estimates, so values that seem unused still get a few codes
_LLOYD_STEPS = 20
_FAMILY_BITS = 18  # about what it costs to list a context in its block's directory


def _bins(values: np.ndarray) -> np.ndarray:
    return ((values + np.float32(LIMIT + 1)) * np.float32(_BINS_PER_UNIT)).astype(np.intp)


def histogram(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight in each bin and the weighted sum of its values. Histograms add."""
    bins = _bins(values)
    return np.stack([np.bincount(bins, weights, _BINS), np.bincount(bins, weights * values, _BINS)])


class Codebook(NamedTuple):
    centres: np.ndarray  # a power of two of them, ascending
    code_of_bin: np.ndarray

    @classmethod
    def fit(cls, counted: np.ndarray, allowance: float) -> Self:
        """The shortest codes for a `histogram` whose weighted sum of squared errors is within the allowance."""
        filled = np.flatnonzero(counted[0])
        weights, values = counted[0, filled], counted[1, filled] / counted[0, filled]
        for bits in range(min(max(len(values) - 1, 0).bit_length(), _LEAST_BITS), MOST_CODE_BITS + 1):
            centres = _centres(values, weights, 1 << bits)
            codes = _nearest(centres, values)
            if np.sum(weights * (values - centres[codes]) ** 2) <= allowance:
                break
        code_of_bin = np.zeros(_BINS, np.uint16)
        code_of_bin[filled] = codes
        return cls(centres.astype(np.float32), code_of_bin)

    def codes(self, values: np.ndarray) -> np.ndarray:
        """For values that were in the histogram."""
        return self.code_of_bin.take(_bins(values))


def _nearest(centres: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.searchsorted((centres[1:] + centres[:-1]) / 2, values)


def _centres(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Lloyd's algorithm. It starts as dense as the cube root of the weight, which is best when centres are many."""
    if len(values) <= count:
        return np.pad(values, (0, count - len(values)), "edge") if len(values) else np.zeros(count)
    spread = np.cbrt(weights * np.gradient(values) ** 2)
    centres = np.interp((np.arange(count) + 0.5) / count * spread.sum(), np.cumsum(spread) - spread / 2, values)
    for _ in range(_LLOYD_STEPS):
        codes = _nearest(centres, values)
        mass = np.bincount(codes, weights, count)
        np.divide(np.bincount(codes, weights * values, count), mass, out=centres, where=mass > 0)
    return centres


def choose_kinds(key_lengths: np.ndarray, empty: int, keep_empty: bool) -> tuple[bool, list[int]]:
    """Whether to have a kind for empty contexts, and the width of key in each kind, that take the fewest bits.

    `key_lengths[b]` only children have keys of b bits. One that fits no kind is stored as a family. With `keep_empty`,
    empty contexts may not be.
    """
    counts = np.trim_zeros(key_lengths, "b").tolist() or [0]

    def bits(empty_kind: bool, widths: tuple[int, ...]) -> int:
        fitting = (next((w for w in widths if w >= b), b + _FAMILY_BITS) for b in range(len(counts)))
        return sum(map(int.__mul__, counts, fitting)) + (0 if empty_kind else empty * _FAMILY_BITS)

    choices = [
        (empty_kind, widths)
        for empty_kind in ([True] if keep_empty and empty else [False, True])
        for widths in combinations_with_replacement(range(len(counts)), 3 - empty_kind)
    ]
    empty_kind, widths = min(choices, key=lambda choice: bits(*choice))
    return empty_kind, [0] * empty_kind + list(widths)
