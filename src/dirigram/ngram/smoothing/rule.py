"""What a smoothing is, and the formula that all of them share.

P(w | u) = (kept(u, w) + strength(u) · P(w | u without its first word)) / (Σ kept(u, ·) + strength(u))
"""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.ids import NEVER

SPECTRUM_SIZE = 6


class Detail(NamedTuple):
    """More about a level, for the rules that ask for it."""

    repeats: np.ndarray  # float32: each entry's occurrences that closely follow another
    first_word: np.ndarray  # uint32: of each context
    last_word: np.ndarray
    variety: np.ndarray  # float32: each context's own tables for each of its occurrences
    traits: np.ndarray  # `word_traits` of the whole vocabulary


class Level(NamedTuple):
    """Some contexts of one order with all their entries, in trie order. Counts and probabilities are float32."""

    order: int
    contexts: int
    context: np.ndarray  # uint32, ascending: each entry's context, counted from 0
    word: np.ndarray
    count: np.ndarray  # type: ignore[assignment]  # occurrences
    tables: np.ndarray  # distinct left neighbours; the count itself at the top order and after <s>
    lower: np.ndarray  # the entry's probability under the shorter context
    detail: Detail | None = None

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each context's float64 sum of a float32 value of its entries."""
        sums = np.zeros(self.contexts)
        add_at(sums, self.context, values)
        return sums


class Smoothing:
    """A picklable rule. `split` may use nothing but its own fields and the level that it is given."""

    name: ClassVar[str]
    detailed: ClassVar[bool] = False  # whether `split` needs `level.detail`

    def prepared(self, spectrum: np.ndarray) -> Self:
        """The rule for a corpus in which spectrum[k - 1, t] k-grams have t tables. The last column is "or more"."""
        return self

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """What each entry keeps (float32), and each context's strength (float64; infinity skips the context)."""
        raise NotImplementedError

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name}


def spectrum_of(tables: np.ndarray) -> np.ndarray:
    """How many entries have 0, 1, 2, ... tables, to the nearest whole number."""
    reaching = [np.count_nonzero(tables >= threshold - 0.5) for threshold in range(1, SPECTRUM_SIZE)]
    return -np.diff([len(tables), *reaching, 0])


def family_bounds(context: np.ndarray, contexts: int, first: int = 0) -> np.ndarray:
    """Where each context's entries start and the last one's end, if entries are numbered from `first`."""
    bounds = np.zeros(contexts + 1, np.int64)
    _mark_families(context, first, bounds)
    return bounds


def smooth(smoothing: Smoothing, level: Level, listed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's probability and each context's back-off weight. Entries not `listed` give up all that they have."""
    kept, strength = smoothing.split(level)
    if listed is not None:
        strength = strength + level.sums(np.where(listed, np.float32(0), kept))
        kept = np.where(listed, kept, np.float32(0))
    probability, backoff = np.empty(len(kept), np.float32), np.empty(level.contexts, np.float32)
    _interpolate(level.context, kept, level.lower, strength, level.sums(kept), probability, backoff)
    return probability, backoff


def log10(probability: np.ndarray) -> np.ndarray:
    """Finite logarithms, by way of the natural one, for which NumPy has vector code on more processors."""
    with np.errstate(divide="ignore"):
        logarithm = np.log(probability)
    logarithm *= 1 / math.log(10)
    return np.maximum(logarithm, NEVER, out=logarithm).astype(np.float32, copy=False)


def smooth_unigrams(
    smoothing: Smoothing, level: Level, base: np.ndarray, listed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The unigrams' probabilities and their log10, which is right even where a long word's base underflows float32."""
    probability, backoff = smooth(smoothing, level, listed)
    return probability, log10(np.where(probability < 1e-30, base * float(backoff[0]), probability))


@kernel
def add_at(sums: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """`numpy.add.at` without the interpreter lock."""
    for i in range(len(places)):
        sums[places[i]] += values[i]


@kernel
def _mark_families(context: np.ndarray, first: int, bounds: np.ndarray) -> None:
    """Mark where each family ends, then carry the marks over contexts that have none."""
    for entry in range(len(context)):
        bounds[np.uint64(context[entry] + 1)] = entry + 1
    end = 0
    for u in range(len(bounds)):
        end = max(end, bounds[u])
        bounds[u] = first + end


@kernel
def _interpolate(
    context: np.ndarray,
    kept: np.ndarray,
    lower: np.ndarray,
    strength: np.ndarray,
    total: np.ndarray,
    probability: np.ndarray,
    backoff: np.ndarray,
) -> None:
    """Flat loops, because most contexts have one or two entries and a loop for each would be mispredicted."""
    for u in range(len(total)):
        whole = total[u] + strength[u]
        skipped = (whole == 0) | (whole == np.inf)
        total[u] = 0.0 if skipped else 1 / whole
        backoff[u] = 1.0 if skipped else strength[u] * total[u]
    for i in range(len(context)):
        probability[i] = min(kept[i] * total[context[i]] + np.float64(backoff[context[i]]) * lower[i], 1.0)
