"""The default smoothing: Kneser-Ney with two learned corrections.

One network scales what an entry keeps against the other entries of its context, and one scales the odds of backing off.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from dirigram.counts.base import Level
from dirigram.counts.detail import Detail
from dirigram.runtime.jit import kernel
from dirigram.smoothing.kneser_ney import closed_form_discounts, given_up
from dirigram.smoothing.learned.features import CONTEXT_FEATURES, ENTRY_FEATURES, Start, blank_tile, describe
from dirigram.smoothing.learned.network import TILE, UNITS, forward_tile, growth, neutral_weights
from dirigram.smoothing.rule import Smoothing, check_numbers, family_bounds

STARTING_WEIGHTS = Path(__file__).with_name("starting_weights.npz")
STARTING_ORDERS = 2, 3, 5
_LARGEST_DISCOUNTS = (0.995, 1.99, 2.99)  # every entry keeps something that can be scaled


@dataclass(frozen=True, eq=False)
class Learned(Smoothing):
    name = "learned"
    detailed = True
    entry_weights: np.ndarray
    context_weights: np.ndarray
    discounts: tuple[tuple[float, ...], ...] = ()  # three for each order

    @classmethod
    def neutral(cls, order: int) -> Self:
        """The rule that has learned nothing, and so agrees with Kneser-Ney."""
        return cls(neutral_weights(order, ENTRY_FEATURES), neutral_weights(order, CONTEXT_FEATURES))

    def with_starting_weights(self) -> Self:
        """Networks that suit text in general, so that a short fit is enough. See `scripts/starting_weights.py`."""
        order = len(self.entry_weights)
        with np.load(STARTING_WEIGHTS) as file:
            stored = file[str(min(STARTING_ORDERS, key=lambda known: (abs(known - order), -known)))]
        chosen = np.append(np.minimum(np.arange(order - 1), len(stored) - 2), len(stored) - 1 if order > 1 else 0)
        entry_weights, context_weights = np.split(stored[chosen], [ENTRY_FEATURES + 2], axis=2)
        return replace(self, entry_weights=entry_weights.copy(), context_weights=context_weights.copy())

    @property
    def has_learned(self) -> bool:
        return bool(self.entry_weights.any() or self.context_weights.any())

    def scaled(self, trust: float) -> Self:
        """The rule whose networks give `trust` times these outputs."""
        entry_weights, context_weights = self.entry_weights.copy(), self.context_weights.copy()
        for weights in entry_weights, context_weights:
            weights[:, :-1, -1] *= trust
            weights[:, -1, :-1] *= trust  # the linear unit, whose output weight stays 1
        return replace(self, entry_weights=entry_weights, context_weights=context_weights)

    def prepared(self, counts_of_counts: np.ndarray) -> Self:
        """Weights are learned against particular discounts, so a rule that has discounts keeps them."""
        discounts = np.minimum(list(map(closed_form_discounts, counts_of_counts)), _LARGEST_DISCOUNTS)
        return replace(self, discounts=self.discounts or tuple(map(tuple, discounts.tolist())))

    def start(self, level: Level) -> Start:
        kept = level.continuations - given_up(level.continuations, self.discounts[level.order - 1])
        return Start(family_bounds(level.context, level.contexts), kept, *np.zeros((2, level.contexts)))

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        start = self.start(level)
        contexts, entries = np.empty(level.contexts + 1, np.int64), np.empty(len(level.word) + 1, np.int64)
        used_contexts, used_entries = _select(level.context, start, contexts, entries)
        strength, kept = np.ones(level.contexts, np.float32), start.kept.copy()
        plain, work = level._replace(detail=None), np.empty((UNITS + 1, TILE), np.float32)
        for weights, rows, values in (
            (self.context_weights[level.order - 1], contexts[:used_contexts], strength),
            (self.entry_weights[level.order - 1], entries[:used_entries], kept),
        ):
            _scale(plain, level.detail, start, rows, *blank_tile(weights.shape[1] - 2), weights, work, values)
        return kept, _restore_totals(level.context, start, level.sums(kept), strength, kept)

    def check(self, order: int) -> None:
        if self.discounts:
            check_numbers(self.discounts, order, 3)

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        """Kernels do not check bounds, so the shapes of the weights are checked here."""
        neutral = cls.neutral(len(tree["discounts"]))
        weights = {name: np.array(tree[name], np.float32) for name in ("entry_weights", "context_weights")}
        if any(array.shape != getattr(neutral, name).shape for name, array in weights.items()):
            raise ValueError("the weights of the smoothing have the wrong shape")
        if not any(array.any() for array in weights.values()):  # nothing was learned against these discounts
            return neutral
        return cls(**weights, discounts=tuple(map(tuple, tree["discounts"])))


@kernel
def _select(context: np.ndarray, start: Start, contexts: np.ndarray, entries: np.ndarray) -> tuple[np.int64, np.int64]:
    """List the contexts that have entries, and the entries that have siblings; scaling any other changes nothing."""
    used_contexts, used_entries, previous = np.uint64(0), np.uint64(0), np.int64(-1)
    for i in range(len(context)):
        u, seen = np.int64(context[i]), start.kept[i] > 0
        contexts[used_contexts], entries[used_entries] = u, i
        used_contexts += np.uint64(seen & (u != previous))
        used_entries += np.uint64(seen & (start.bounds[np.uint64(u + 1)] - start.bounds[np.uint64(u)] > 1))
        previous = u if seen else previous
    return np.int64(used_contexts), np.int64(used_entries)


@kernel(_nrt=False)
def _scale(
    level: Level,
    detail: Detail,
    start: Start,
    rows: np.ndarray,
    tile: np.ndarray,
    spare: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    values: np.ndarray,
) -> None:
    """Multiply the values of some contexts or entries by a network's factors. One tile at a time stays in the cache."""
    output = work[UNITS]
    for first in range(0, len(rows), TILE):
        part = rows[first : first + TILE]
        describe(level, detail, start, part, tile, spare)
        forward_tile(weights, tile, work, output)
        for row in range(TILE):
            output[row] = growth(output[row])[0]
        for row in range(len(part)):
            values[np.uint64(part[row])] *= output[row]


@kernel
def _restore_totals(
    context: np.ndarray, start: Start, sums: np.ndarray, factor: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """Scale `kept` in place and return the strengths, so that each context's total stays the same.

    The odds of backing off are those of the start times the square of `factor`.
    """
    strength = start.total_continuations
    for u in range(len(sums)):
        continuations, keeping = start.total_continuations[u], start.total_kept[u]
        giving = (continuations - keeping) * factor[u] * factor[u]
        scale = continuations / max(keeping + giving, 1e-300)
        strength[u], sums[u] = giving * scale, keeping * scale / max(sums[u], 1e-300)
    for i in range(len(context)):
        kept[i] *= sums[context[i]]
    return strength
