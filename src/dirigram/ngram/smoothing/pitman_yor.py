"""The default smoothing: an empirical-Bayes approximation of the hierarchical Pitman-Yor model (Teh, 2006).

In that model an entry keeps its count less a discount for each of its tables, and a context's strength is a
concentration plus those discounts. Kneser-Ney assumes one table for each entry and no concentration. We start there,
and two learned functions stand in for the posterior over tables: one scales what an entry keeps against the other
entries of its context, and one scales the odds of backing off.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.smoothing.features import (
    CONTEXT_FEATURES,
    ENTRY_FEATURES,
    Start,
    describe_contexts,
    describe_entries,
)
from dirigram.ngram.smoothing.kneser_ney import closed_form_discounts, given_up
from dirigram.ngram.smoothing.network import Batch, forward, growth, neutral_weights
from dirigram.ngram.smoothing.rule import Level, Smoothing, family_bounds

_LARGEST_DISCOUNTS = (0.995, 1.99, 2.99)  # every entry keeps something that can be scaled
_ROWS = 4096  # described at a time: their features stay in the cache


@dataclass(frozen=True, eq=False)
class PitmanYor(Smoothing):
    name = "pitman-yor"
    detailed = True
    entry_weights: np.ndarray
    context_weights: np.ndarray
    discounts: tuple[tuple[float, ...], ...] = ()  # three for each order

    @classmethod
    def neutral(cls, order: int) -> Self:
        """The rule that has learned nothing, and so agrees with Kneser-Ney."""
        return cls(neutral_weights(order, ENTRY_FEATURES), neutral_weights(order, CONTEXT_FEATURES))

    def prepared(self, spectrum: np.ndarray) -> Self:
        """Weights are learned against particular discounts, so a rule that has discounts keeps them."""
        discounts = np.minimum(list(map(closed_form_discounts, spectrum)), _LARGEST_DISCOUNTS)
        return replace(self, discounts=self.discounts or tuple(map(tuple, discounts.tolist())))

    def start(self, level: Level) -> Start:
        kept = level.tables - given_up(level.tables, self.discounts[level.order - 1])
        return Start(family_bounds(level.context, level.contexts), kept, *np.zeros((2, level.contexts)))

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        start, order = self.start(level), slice(level.order - 1, level.order)
        contexts, entries = np.empty(level.contexts + 1, np.int64), np.empty(len(level.word) + 1, np.int64)
        used_contexts, used_entries = _select(level.context, start, contexts, entries)
        strength, kept = np.ones(level.contexts, np.float32), start.kept.copy()
        for describe, weights, rows, values in (
            (describe_contexts, self.context_weights[order], contexts[:used_contexts], strength),
            (describe_entries, self.entry_weights[order], entries[:used_entries], kept),
        ):
            for part, batch in described(describe, weights.shape[2] - 2, level, start, rows):
                forward(weights, batch)
                _scale(batch.output.reshape(-1), part, values)
        return kept, _restore_totals(level.context, start, level.sums(kept), strength, kept)

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}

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


def described(
    describe: Callable[..., None], features: int, level: Level, start: Start, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Batch]]:
    """Some contexts or entries, a part at a time, with their features. The batch is used again for the next part."""
    batch = Batch.blank(1, min(len(rows), _ROWS), features)
    plain = level._replace(detail=None)
    for first in range(0, len(rows), _ROWS):
        part = rows[first : first + _ROWS]
        describe(plain, level.detail, start, part, batch.features[0])
        batch.rows[0] = len(part)
        yield part, batch


@kernel
def _select(context: np.ndarray, start: Start, contexts: np.ndarray, entries: np.ndarray) -> tuple[int, int]:
    """List the contexts that have entries, and the entries that have rivals; scaling any other changes nothing."""
    used_contexts, used_entries, previous = np.uint64(0), np.uint64(0), -1
    for i in range(len(context)):
        u, seen = np.int64(context[i]), start.kept[i] > 0
        contexts[used_contexts], entries[used_entries] = u, i
        used_contexts += np.uint64(seen & (u != previous))
        used_entries += np.uint64(seen & (start.bounds[np.uint64(u + 1)] - start.bounds[np.uint64(u)] > 1))
        previous = u if seen else previous
    return np.int64(used_contexts), np.int64(used_entries)


@kernel
def _scale(output: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(places)):
        output[row] = growth(output[row])[0]
    for row in range(len(places)):
        values[np.uint64(places[row])] *= output[row]


@kernel
def _restore_totals(
    context: np.ndarray, start: Start, sums: np.ndarray, factor: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """Scale `kept` in place and return the strengths, so that together they still add up to each context's tables.

    The odds of backing off are those of the start times the square of `factor`.
    """
    strength = start.total_tables
    for u in range(len(sums)):
        tables, keeping = start.total_tables[u], start.total_kept[u]
        giving = (tables - keeping) * factor[u] * factor[u]
        scale = tables / max(keeping + giving, 1e-300)
        strength[u], sums[u] = giving * scale, keeping * scale / max(sums[u], 1e-300)
    for i in range(len(context)):
        kept[i] *= sums[context[i]]
    return strength
