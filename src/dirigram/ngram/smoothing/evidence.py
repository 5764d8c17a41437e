"""What held-out tokens say about the default smoothing, in a form that is small and quick to fit."""

from typing import NamedTuple

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.smoothing.features import CONTEXT_FEATURES, ENTRY_FEATURES, GRAIN, Start, blank_tile, describe
from dirigram.ngram.smoothing.network import TILE
from dirigram.ngram.smoothing.pitman_yor import PitmanYor
from dirigram.ngram.smoothing.rule import Detail, Level

RIVALS = 5  # entries that stand for a whole context, the token's own included
_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill the unit interval evenly


class Cases(NamedTuple):
    """A case is a held-out token in one context that the training text has.

    Where the token was seen there among other words, the case has rivals. The first is the token's own entry.
    """

    context_features: np.ndarray  # int8
    odds: np.ndarray  # of backing off, before learning
    share: np.ndarray  # the token's part of all that is kept, before learning
    rivals: np.ndarray  # uint8: how many
    rival_features: np.ndarray  # int8, case after case
    rival_weight: np.ndarray  # the part of the context that each stands for


def observe(rule: PitmanYor, level: Level, tokens: np.ndarray, contexts: np.ndarray, entries: np.ndarray) -> Cases:
    """The cases of some numbered tokens, given their contexts in ascending order and their entries (-1 if unseen)."""
    start = rule.start(level)
    opens = np.diff(contexts, prepend=-1) != 0
    features = _byte_rows(CONTEXT_FEATURES, level, start, contexts[opens])
    if level.order == 1:  # the root is only one context, so there is nothing to tell it from
        features[:] = 0
    total = start.total_kept[contexts]
    odds, share = start.total_tables[contexts] / total - 1, np.where(entries < 0, 0, start.kept[entries] / total)
    rivals, drawn = np.zeros(len(tokens), np.uint8), np.empty(len(tokens) * RIVALS, np.int64)
    weight = np.empty(len(drawn), np.float32)
    size = _draw_rivals(
        start, tokens * _GOLDEN % 1, contexts, entries, np.empty(len(level.word)), rivals, drawn, weight
    )
    return Cases(
        features.take(np.cumsum(opens) - 1, axis=0),
        odds.astype(np.float32),
        share.astype(np.float32),
        rivals,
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
def _draw_rivals(
    start: Start,
    offset: np.ndarray,
    contexts: np.ndarray,
    entries: np.ndarray,
    reach: np.ndarray,
    rivals: np.ndarray,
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
        for turn in range(min(last - first, RIVALS)):
            if last - first <= RIVALS:
                entry = first + (own - first + turn) % (last - first)
                drawn[size], weight[size] = entry, start.kept[entry] / total
            else:
                point = reach[own] - offset[case] * start.kept[own] + total * turn / RIVALS
                point, entry, span = point - total * (point > total), first, last - first
                while span > 1:
                    entry += (span >> 1) * (reach[np.uint64(entry + (span >> 1) - 1)] < point)
                    span -= span >> 1
                drawn[size], weight[size] = entry if turn else own, 1 / RIVALS
            size += start.kept[drawn[size]] > 0
        rivals[case] = size - opening
    return size
