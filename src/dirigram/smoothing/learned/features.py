"""What the default smoothing knows about a word, a context and an entry.

Every feature comes from counts that add up over texts, so a model can be updated exactly. The constants only centre
and scale the features for the fit. Most are logarithms; "below" means under the shorter context.
"""

import math
from typing import NamedTuple

import numpy as np

from dirigram.counts.base import Level
from dirigram.counts.detail import (
    BURSTINESS,
    FREQUENCY,
    GRAIN,
    REPEAT_DISCOUNT,
    TRAITS,
    VARIETY_AFTER,
    VARIETY_BEFORE,
    Detail,
)
from dirigram.runtime.jit import inlined, kernel
from dirigram.smoothing.learned.network import TILE

_TRAIT_NAMES = "frequency", "burstiness", "variety before", "variety after"
CONTEXT_FEATURE_NAMES = (
    *("continuation counts", "entries", "1 / entries", "odds of backing off", "count / continuation counts"),
    *("share not repeated", "1 / count not repeated", "mass covered below", "log mass covered below"),
    *("mean log probability below", "divergence from below", "own variety"),
    *(f"{whose} {trait}" for whose in ("entries' mean", "last word's", "first word's") for trait in _TRAIT_NAMES),
)
ENTRY_FEATURE_NAMES = (
    *("continuation count", "1 / continuation count", "count / continuation count", "share not repeated"),
    *("1 / count not repeated", "probability below", "share of what is kept", "context's continuation counts"),
    *(f"word's {trait}" for trait in _TRAIT_NAMES),
)
CONTEXT_FEATURES, ENTRY_FEATURES = len(CONTEXT_FEATURE_NAMES), len(ENTRY_FEATURE_NAMES)
_VARIETY = CONTEXT_FEATURE_NAMES.index("own variety")
_MEAN_TRAITS = CONTEXT_FEATURE_NAMES.index("entries' mean frequency")
_LAST_TRAITS = CONTEXT_FEATURE_NAMES.index("last word's frequency")
_FIRST_TRAITS = CONTEXT_FEATURE_NAMES.index("first word's frequency")
_WORD_TRAITS = ENTRY_FEATURE_NAMES.index("word's frequency")
_COUNTS, _MORE = 0, 4  # before a tile holds features, it holds two groups of four raw numbers from these columns
_LIMIT = np.float32(127 / 16)  # what a byte holds
f32 = np.float32


class Start(NamedTuple):
    """A level under fixed discounts, which the networks correct. Describing a context fills in its totals."""

    bounds: np.ndarray  # int64: context u has the entries bounds[u] : bounds[u + 1]
    kept: np.ndarray
    total_kept: np.ndarray
    total_continuations: np.ndarray


@inlined
def _log(value: float) -> np.float32:
    """The natural logarithm to within 0.06, from the bits of the float. A feature needs no more."""
    return f32(np.int32(f32(value).view(np.int32) - 0x3F800000)) * f32(math.log(2) / (1 << 23))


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
        count = continuations = kept = 0.0
        fresh = covered = log_lower = divergence = f32(0)
        frequency = burstiness = before = after = 0
        for i in range(first, last):
            count += level.count[i]
            continuations += level.continuations[i]
            kept += start.kept[i]
            fresh += level.count[i] - REPEAT_DISCOUNT * detail.repeats[i]
            covered += level.lower[i]
            log_lower += _log(level.lower[i])
            divergence += start.kept[i] * (_log(start.kept[i]) - _log(level.lower[i]))
            word = detail.traits[level.word[i]]
            frequency, burstiness = frequency + _trait(word, FREQUENCY), burstiness + _trait(word, BURSTINESS)
            before, after = before + _trait(word, VARIETY_BEFORE), after + _trait(word, VARIETY_AFTER)
        start.total_kept[u], start.total_continuations[u] = kept, continuations
        _put(tile, row, _COUNTS, (f32(count), fresh, f32(continuations), f32(kept)))
        _put(tile, row, _MORE, (f32(np.int64(last - first)), covered, log_lower, divergence))
        _put(tile, row, _VARIETY, (detail.variety[u], f32(frequency), f32(burstiness), f32(before), f32(after)))
        traits[row] = detail.traits[detail.last_word[u]]
        traits[np.uint64(TILE + row)] = detail.traits[detail.first_word[u]]


@inlined
def _context_features(tile: np.ndarray, traits: np.ndarray) -> None:
    for row in range(TILE):
        count, fresh, continuations, kept = _get(tile, row, _COUNTS)
        size, covered, log_lower, divergence = _get(tile, row, _MORE)
        each = f32(1) / size
        features = (  # in the order of their names
            _log(continuations) * f32(0.5) - f32(1),
            _log(each) * f32(-0.5) - f32(1),
            each,
            _log(continuations - kept) - _log(kept),
            _log(count) - _log(continuations),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            covered * f32(3),
            _log(covered) * f32(0.5) + f32(1.5),
            log_lower * each * f32(0.5) + f32(3),
            (divergence / kept - _log(kept)) * f32(0.5) - f32(1),
            _log(tile[_VARIETY * TILE + row]),
        )
        _put(tile, row, 0, features)
        for mean_trait in range(_MEAN_TRAITS, _LAST_TRAITS):
            tile[mean_trait * TILE + row] *= each * GRAIN
    for row in range(TILE):
        last_word, first_word = traits[row], traits[TILE + row]
        _put_traits(tile, row, _LAST_TRAITS, last_word)
        _put_traits(tile, row, _FIRST_TRAITS, first_word)


@inlined
def _fetch_entries(
    level: Level, detail: Detail, start: Start, entries: np.ndarray, tile: np.ndarray, traits: np.ndarray
) -> None:
    for row in range(len(entries)):
        i = np.uint64(entries[row])
        totals = f32(start.total_kept[level.context[i]]), f32(start.total_continuations[level.context[i]])
        _put(tile, row, _COUNTS, (level.count[i], detail.repeats[i], level.continuations[i], start.kept[i]))
        _put(tile, row, _MORE, (level.lower[i], totals[0], totals[1]))
        traits[row] = detail.traits[level.word[i]]


@inlined
def _entry_features(tile: np.ndarray, traits: np.ndarray) -> None:
    for row in range(TILE):
        count, repeats, continuations, kept = _get(tile, row, _COUNTS)
        lower, total_kept, total_continuations, _ = _get(tile, row, _MORE)
        fresh = count - REPEAT_DISCOUNT * repeats
        features = (  # in the order of their names
            _log(continuations) * f32(0.7) - f32(1),
            f32(1) / continuations,
            _log(count) - _log(continuations),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            _log(lower) * f32(0.5) + f32(3),
            (_log(kept) - _log(total_kept)) * f32(0.5) + f32(2.5),
            _log(total_continuations) * f32(0.5) - f32(2),
        )
        _put(tile, row, 0, features)
        _put_traits(tile, row, _WORD_TRAITS, traits[row])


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
