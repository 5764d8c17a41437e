"""What a smoothing is, and the formula that all of them share.

P(w | u) = (kept(u, w) + strength(u) · P(w | u without its first word)) / (Σ kept(u, ·) + strength(u))
"""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dirigram.counts.base import Level
from dirigram.runtime.jit import kernel


class Smoothing:
    """A picklable rule, usually a frozen dataclass. `split` may use only its fields and the level that it is given."""

    name: ClassVar[str]
    detailed: ClassVar[bool] = False  # whether `split` needs `level.detail`
    keeps_totals: ClassVar[bool] = False  # whether intervals need totals stored, as they are not continuation counts

    def prepared(self, counts_of_counts: np.ndarray) -> Self:
        """The rule for a corpus in which counts_of_counts[k - 1, c] k-grams have the continuation count c."""
        return self

    def base(self, usual: np.ndarray) -> np.ndarray:
        """The prior mean of the unigrams, given the uniform one or the user's."""
        return usual

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        """What each entry keeps (float32), and each context's strength (float64; infinity skips the context)."""
        raise NotImplementedError

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        return cls(**{key: value for key, value in tree.items() if key != "name"})

    def check(self, order: int) -> None:
        """Raise ValueError if numbers read from a file cannot be those of a model of this order."""

    def info(self) -> dict[str, Any]:
        """What `lm.info()` shows besides the name."""
        return {}


def check_numbers(values: Any, *shape: int) -> None:
    if np.shape(values) != shape or not (np.array(values, np.float64) >= 0).all():
        raise ValueError("its smoothing has impossible numbers")


def family_bounds(context: np.ndarray, contexts: int, first: int = 0) -> np.ndarray:
    """Where each context's entries start and the last one's end, if entries are numbered from `first`."""
    bounds = np.zeros(contexts + 1, np.int64)
    _mark_families(context, first, bounds)
    return bounds


class Smoothed(NamedTuple):
    probability: np.ndarray  # of each entry
    backoff: np.ndarray  # of each context
    total: np.ndarray  # of each context: the formula's denominator, which is the observations that it is worth


def smooth(
    smoothing: Smoothing, level: Level, listed: np.ndarray | None = None, missing: np.ndarray | None = None
) -> Smoothed:
    """Entries not `listed` give up all that they have. So do a context's `missing` ones, whose sum is given."""
    kept, strength = smoothing.split(level)
    if listed is not None:
        strength = strength + level.sums(np.where(listed, np.float32(0), kept))
        kept = np.where(listed, kept, np.float32(0))
    if missing is not None:
        strength = strength + missing
    result = Smoothed(np.empty(len(kept), np.float32), *np.empty((2, level.contexts), np.float32))
    _interpolate(level.context, kept, level.lower, strength, level.sums(kept), *result)
    return result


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
    sums: np.ndarray,
    probability: np.ndarray,
    backoff: np.ndarray,
    total: np.ndarray,
) -> None:
    """Flat loops, because most contexts have one or two entries and a loop for each would be mispredicted."""
    for u in range(len(sums)):
        total[u] = whole = sums[u] + strength[u]
        skipped = (whole == 0) | (whole == np.inf)
        sums[u] = 0.0 if skipped else 1 / whole
        backoff[u] = 1.0 if skipped else strength[u] * sums[u]
    for i in range(len(context)):
        probability[i] = min(kept[i] * sums[context[i]] + np.float64(backoff[context[i]]) * lower[i], 1.0)
