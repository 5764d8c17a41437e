"""What the default smoothing knows about a word, a context and an entry.

Every feature comes from counts that add up over texts, so a model can be updated exactly. The constants only centre
and scale the features for the fit.
"""

import math
from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel
from dirigram.ngram.smoothing.network import TILE
from dirigram.ngram.smoothing.rule import Detail, Level

TRAITS, ENTRY_FEATURES, CONTEXT_FEATURES = 4, 12, 24
GRAIN = np.float32(1 / 16)  # the unit of a feature that is stored in one byte
_REPEAT = np.float32(0.9)  # how much less than a first occurrence a repeat counts
_LIMIT = np.float32(127 / 16)  # what a byte holds
f32 = np.float32


class Start(NamedTuple):
    """A level under fixed discounts, which the networks correct. Describing a context fills in its totals."""

    bounds: np.ndarray  # int64: context u has the entries bounds[u] : bounds[u + 1]
    kept: np.ndarray
    total_kept: np.ndarray
    total_tables: np.ndarray


@inlined
def _log(value: float) -> np.float32:
    """The natural logarithm to within 0.06, from the bits of the float. A feature needs no more."""
    return f32(np.int32(f32(value).view(np.int32) - 0x3F800000)) * f32(math.log(2) / (1 << 23))


def _to_bytes(features: np.ndarray) -> np.ndarray:
    return np.rint(features / GRAIN).clip(-127, 127).astype(np.int8)


def word_traits(count: np.ndarray, repeats: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How frequent and how bursty each word is, and how varied the words before and after it are: a byte each."""
    traits = np.empty((len(count), TRAITS), np.int8)
    count, repeats, before, after = np.array([np.maximum(count, 1), repeats, before, after], np.float64)
    traits[:, 0] = _to_bytes(0.4 * np.log(count) - 2)
    for column, (part, scale) in enumerate([(count - _REPEAT * repeats, 2), (before, 1), (after, 1)], 1):
        traits[:, column] = _to_bytes(scale * np.log(np.maximum(part, 1) / count))
    return traits.view(np.int32).ravel()


@inlined
def _trait(traits: np.int32, number: int) -> np.int8:
    return np.int8(traits >> 8 * number)


@inlined
def _put(tile: np.ndarray, row: int, first: int, values: tuple[np.float32, ...]) -> None:
    for number in range(len(values)):
        tile[np.uint64((first + number) * TILE + row)] = values[number]


@inlined
def _get(tile: np.ndarray, row: int, first: int) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    at = first * TILE + row
    return tile[at], tile[at + TILE], tile[at + 2 * TILE], tile[at + 3 * TILE]


@inlined
def _put_traits(tile: np.ndarray, row: int, first: int, traits: np.int32) -> None:
    for number in range(TRAITS):
        tile[(first + number) * TILE + row] = f32(_trait(traits, number)) * GRAIN


@inlined
def _sum_contexts(
    level: Level, detail: Detail, start: Start, contexts: np.ndarray, tile: np.ndarray, traits: np.ndarray
) -> None:
    for row in range(len(contexts)):
        u = np.uint64(contexts[row])
        first, last = np.uint64(start.bounds[u]), np.uint64(start.bounds[u + np.uint64(1)])
        count = tables = kept = 0.0
        fresh = covered = log_lower = divergence = f32(0)
        frequency = burstiness = before = after = 0
        for i in range(first, last):
            count += level.count[i]
            tables += level.tables[i]
            kept += start.kept[i]
            fresh += level.count[i] - _REPEAT * detail.repeats[i]
            covered += level.lower[i]
            log_lower += _log(level.lower[i])
            divergence += start.kept[i] * (_log(start.kept[i]) - _log(level.lower[i]))
            word = detail.traits[level.word[i]]
            frequency, burstiness = frequency + _trait(word, 0), burstiness + _trait(word, 1)
            before, after = before + _trait(word, 2), after + _trait(word, 3)
        start.total_kept[u], start.total_tables[u] = kept, tables
        _put(tile, row, 0, (f32(count), fresh, f32(tables), f32(kept)))
        _put(tile, row, 4, (f32(np.int64(last - first)), covered, log_lower, divergence))
        _put(tile, row, 11, (detail.variety[u], f32(frequency), f32(burstiness), f32(before), f32(after)))
        traits[row] = detail.traits[detail.last_word[u]]
        traits[np.uint64(TILE + row)] = detail.traits[detail.first_word[u]]


@inlined
def _context_features(tile: np.ndarray, traits: np.ndarray) -> None:
    for row in range(TILE):
        count, fresh, tables, kept = _get(tile, row, 0)
        size, covered, log_lower, divergence = _get(tile, row, 4)
        each = f32(1) / size
        features = (
            _log(tables) * f32(0.5) - f32(1),
            _log(each) * f32(-0.5) - f32(1),
            each,
            _log(tables - kept) - _log(kept),
            _log(count) - _log(tables),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            covered * f32(3),
            _log(covered) * f32(0.5) + f32(1.5),
            log_lower * each * f32(0.5) + f32(3),
            (divergence / kept - _log(kept)) * f32(0.5) - f32(1),
            _log(tile[11 * TILE + row]),
        )
        _put(tile, row, 0, features)
        for mean_trait in range(12, 16):
            tile[mean_trait * TILE + row] *= each * GRAIN
    for row in range(TILE):
        last_word, first_word = traits[row], traits[TILE + row]
        _put_traits(tile, row, 16, last_word)
        _put_traits(tile, row, 20, first_word)


@inlined
def _fetch_entries(
    level: Level, detail: Detail, start: Start, entries: np.ndarray, tile: np.ndarray, traits: np.ndarray
) -> None:
    for row in range(len(entries)):
        i = np.uint64(entries[row])
        totals = f32(start.total_kept[level.context[i]]), f32(start.total_tables[level.context[i]])
        _put(tile, row, 0, (level.count[i], detail.repeats[i], level.tables[i], start.kept[i]))
        _put(tile, row, 4, (level.lower[i], totals[0], totals[1]))
        traits[row] = detail.traits[level.word[i]]


@inlined
def _entry_features(tile: np.ndarray, traits: np.ndarray) -> None:
    for row in range(TILE):
        count, repeats, tables, kept = _get(tile, row, 0)
        lower, total_kept, total_tables, _ = _get(tile, row, 4)
        fresh = count - _REPEAT * repeats
        features = (
            _log(tables) * f32(0.7) - f32(1),
            f32(1) / tables,
            _log(count) - _log(tables),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            _log(lower) * f32(0.5) + f32(3),
            (_log(kept) - _log(total_kept)) * f32(0.5) + f32(2.5),
            _log(total_tables) * f32(0.5) - f32(2),
        )
        _put(tile, row, 0, features)
        _put_traits(tile, row, 8, traits[row])


@kernel(_nrt=False)
def describe(level: Level, detail: Detail, start: Start, rows: np.ndarray, tile: np.ndarray, spare: np.ndarray) -> None:
    """Fill a flat tile for up to TILE contexts that have entries, or for entries, whichever its width is for.

    An entry must have been seen, and its context described. The counts are first copied into the tile, so that the
    arithmetic on them becomes vector code. `spare` is 2 · TILE int32.
    """
    if len(tile) == CONTEXT_FEATURES * TILE:
        _sum_contexts(level, detail, start, rows, tile, spare)
        _context_features(tile, spare)
    else:
        _fetch_entries(level, detail, start, rows, tile, spare)
        _entry_features(tile, spare)
    for i in range(len(tile) * 2 // 3):  # the traits are within the limits already
        tile[i] = min(max(tile[i], -_LIMIT), _LIMIT)


def blank_tile(features: int) -> tuple[np.ndarray, np.ndarray]:
    """The last two arguments of `describe`."""
    return np.zeros(features * TILE, np.float32), np.zeros(2 * TILE, np.int32)
