"""What held-out tokens say about the default smoothing, in a form that is small and quick to fit."""

from typing import NamedTuple

import numpy as np

from dirigram.counts.base import Level
from dirigram.counts.detail import GRAIN, Detail
from dirigram.runtime.jit import kernel
from dirigram.smoothing.learned.features import CONTEXT_FEATURES, ENTRY_FEATURES, Start, blank_tile, describe
from dirigram.smoothing.learned.network import TILE
from dirigram.smoothing.learned.rule import Learned

SIBLINGS = 5  # entries that stand for a whole context, the token's own included
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval evenly


class Cases(NamedTuple):
    """A case is a held-out token in one context that the training text has.

    Where the token was seen there among other words, the case has siblings. The first is the token's own entry.
    """

    context_features: np.ndarray  # int8
    odds: np.ndarray  # of backing off, before learning
    share: np.ndarray  # the token's part of all that is kept, before learning
    siblings: np.ndarray  # uint8: how many
    sibling_features: np.ndarray  # int8, case after case
    sibling_weight: np.ndarray  # the part of the context that each stands for


def observe(rule: Learned, level: Level, tokens: np.ndarray, contexts: np.ndarray, entries: np.ndarray) -> Cases:
    """The cases of some numbered tokens, given their contexts in ascending order and their entries (-1 if unseen)."""
    start = rule.start(level)
    opens = np.diff(contexts, prepend=-1) != 0
    features = _byte_rows(CONTEXT_FEATURES, level, start, contexts[opens])
    if level.order == 1:  # the root is only one context, so there is nothing to tell it from
        features[:] = 0
    total = start.total_kept[contexts]
    odds, share = start.total_continuations[contexts] / total - 1, np.where(entries < 0, 0, start.kept[entries] / total)
    siblings, drawn = np.zeros(len(tokens), np.uint8), np.empty(len(tokens) * SIBLINGS, np.int64)
    weight = np.empty(len(drawn), np.float32)
    size = _draw_siblings(
        start, tokens * _GOLDEN % 1, contexts, entries, np.empty(len(level.word)), siblings, drawn, weight
    )
    return Cases(
        features.take(np.cumsum(opens) - 1, axis=0),
        odds.astype(np.float32),
        share.astype(np.float32),
        siblings,
        _byte_rows(ENTRY_FEATURES, level, start, drawn[:size]),
        weight[:size].copy(),
    )


def _byte_rows(width: int, level: Level, start: Start, rows: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), width), np.int8)
    _store_rows(level._replace(detail=None), level.detail, start, rows, *blank_tile(width), out)
    return out


@kernel(_nrt=False)
def _store_rows(
    level: Level, detail: Detail, start: Start, rows: np.ndarray, tile: np.ndarray, spare: np.ndarray, out: np.ndarray
) -> None:
    for first in range(0, len(rows), TILE):
        part = rows[first : first + TILE]
        describe(level, detail, start, part, tile, spare)
        for row in range(len(part)):
            for feature in range(out.shape[1]):
                out[first + row, feature] = np.rint(tile[feature * TILE + row] / GRAIN)


@kernel
def _draw_siblings(
    start: Start,
    offset: np.ndarray,
    contexts: np.ndarray,
    entries: np.ndarray,
    reach: np.ndarray,
    siblings: np.ndarray,
    drawn: np.ndarray,
    weight: np.ndarray,
) -> int:
    """All entries of a small context, or else evenly spaced draws in proportion to what the entries keep.

    The draws pass through the token's own entry, so that a fit on them does not favour it. Returns their number.
    """
    size, summed = 0, -1
    for case in range(len(contexts)):
        u, own = contexts[case], entries[case]
        first, last = start.bounds[u], start.bounds[u + 1]
        if own < 0 or last - first == 1:
            continue
        if u != summed:
            summed, running = u, 0.0
            for i in range(first, last):
                running += start.kept[i]
                reach[i] = running
        total, opening = reach[last - 1], size
        for turn in range(min(last - first, SIBLINGS)):
            if last - first <= SIBLINGS:
                entry = first + (own - first + turn) % (last - first)
                drawn[size], weight[size] = entry, start.kept[entry] / total
            else:
                point = reach[own] - offset[case] * start.kept[own] + total * turn / SIBLINGS
                point, entry, span = point - total * (point > total), first, last - first
                while span > 1:
                    entry += (span >> 1) * (reach[np.uint64(entry + (span >> 1) - 1)] < point)
                    span -= span >> 1
                drawn[size], weight[size] = entry if turn else own, 1 / SIBLINGS
            size += start.kept[drawn[size]] > 0
        siblings[case] = size - opening
    return size
