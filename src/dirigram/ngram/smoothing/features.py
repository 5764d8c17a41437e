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
    return f32(f32(value).view(np.int32) - 0x3F800000) * f32(math.log(2) / (1 << 23))


def to_bytes(features: np.ndarray) -> np.ndarray:
    return np.rint(features / GRAIN).clip(-127, 127).astype(np.int8)


def word_traits(count: np.ndarray, repeats: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """How frequent and how bursty each word is, and how varied the words before and after it are."""
    traits = np.empty((len(count), TRAITS), np.int8)
    count, repeats, before, after = np.array([np.maximum(count, 1), repeats, before, after], np.float64)
    traits[:, 0] = to_bytes(0.4 * np.log(count) - 2)
    for column, (part, scale) in enumerate([(count - _REPEAT * repeats, 2), (before, 1), (after, 1)], 1):
        traits[:, column] = to_bytes(scale * np.log(np.maximum(part, 1) / count))
    return traits


@kernel(_nrt=False)
def describe_contexts(level: Level, detail: Detail, start: Start, contexts: np.ndarray, out: np.ndarray) -> None:
    """Fill the tiles `out` for some contexts that have entries."""
    traits = detail.traits
    for row in range(len(contexts)):
        u = np.uint64(contexts[row])
        first, last = np.uint64(start.bounds[u]), np.uint64(start.bounds[u + np.uint64(1)])
        count = repeats = tables = kept = covered = log_lower = divergence = 0.0
        frequency = burstiness = before = after = 0
        for i in range(first, last):
            count += level.count[i]
            tables += level.tables[i]
            kept += start.kept[i]
            repeats += detail.repeats[i]
            covered += level.lower[i]
            log_lower += _log(level.lower[i])
            divergence += start.kept[i] * (_log(start.kept[i]) - _log(level.lower[i]))
            word = level.word[i]
            frequency, burstiness = frequency + traits[word, 0], burstiness + traits[word, 1]
            before, after = before + traits[word, 2], after + traits[word, 3]
        start.total_kept[u], start.total_tables[u] = kept, tables
        each, fresh = f32(1) / f32(np.int64(last - first)), f32(count - _REPEAT * repeats)
        features = (
            _log(tables) * f32(0.5) - f32(1),
            _log(each) * f32(-0.5) - f32(1),
            each,
            _log(tables - kept) - _log(kept),
            _log(count) - _log(tables),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            f32(covered) * f32(3),
            _log(covered) * f32(0.5) + f32(1.5),
            f32(log_lower) * each * f32(0.5) + f32(3),
            (f32(divergence) / f32(kept) - _log(kept)) * f32(0.5) - f32(1),
            _log(detail.variety[u]),
            f32(frequency) * each * GRAIN,
            f32(burstiness) * each * GRAIN,
            f32(before) * each * GRAIN,
            f32(after) * each * GRAIN,
        )
        column = out[np.uint64(row) // np.uint64(TILE), :, np.uint64(row) % np.uint64(TILE)]
        for feature in range(len(features)):
            column[feature] = min(max(features[feature], -_LIMIT), _LIMIT)
        for trait in range(TRAITS):
            column[len(features) + trait] = f32(traits[detail.last_word[u], trait]) * GRAIN
            column[len(features) + TRAITS + trait] = f32(traits[detail.first_word[u], trait]) * GRAIN


@kernel(_nrt=False)
def describe_entries(level: Level, detail: Detail, start: Start, entries: np.ndarray, out: np.ndarray) -> None:
    """Fill the tiles `out` for some entries that were seen, and whose contexts have been described."""
    for row in range(len(entries)):
        i = np.uint64(entries[row])
        u, count, tables = level.context[i], level.count[i], level.tables[i]
        fresh = count - _REPEAT * detail.repeats[i]
        features = (
            _log(tables) * f32(0.7) - f32(1),
            f32(1) / tables,
            _log(count) - _log(tables),
            (_log(fresh) - _log(count)) * f32(2),
            f32(1) / fresh,
            _log(level.lower[i]) * f32(0.5) + f32(3),
            (_log(start.kept[i]) - _log(start.total_kept[u])) * f32(0.5) + f32(2.5),
            _log(start.total_tables[u]) * f32(0.5) - f32(2),
        )
        column = out[np.uint64(row) // np.uint64(TILE), :, np.uint64(row) % np.uint64(TILE)]
        for feature in range(len(features)):
            column[feature] = min(max(features[feature], -_LIMIT), _LIMIT)
        for trait in range(TRAITS):
            column[len(features) + trait] = f32(detail.traits[level.word[i], trait]) * GRAIN
