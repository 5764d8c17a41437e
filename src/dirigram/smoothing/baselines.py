"""The textbook baselines, which use plain counts at every order: maximum likelihood, add-k and Witten-Bell."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dirigram.counts.base import Level
from dirigram.errors import InputError
from dirigram.ids import EOS, UNK
from dirigram.smoothing.rule import Smoothing, check_numbers


@dataclass(frozen=True)
class Baseline(Smoothing):
    """Each entry keeps its count. Without `eos` or `unk`, the sentence end or the unknown word is no outcome."""

    keeps_totals = True
    eos: bool = True
    unk: bool = True

    def strength(self, level: Level, count: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def base(self, usual: np.ndarray) -> np.ndarray:
        base = usual.copy()
        base[[EOS, UNK]] *= self.eos, self.unk
        return base / base.sum()

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        if not self.unk and level.order == 1 and level.count[UNK]:
            raise InputError(
                f"{level.count[UNK]:,.0f} of the text's tokens are <unk> or outside the vocabulary, "
                "which unk=False (--no-unk) rules out; add their words to the vocabulary, or keep <unk>"
            )
        count = level.count if self.eos else level.count * (level.word != EOS)
        return count, self.strength(level, count)

    def info(self) -> dict[str, Any]:
        return {name: False for name in ("eos", "unk") if not getattr(self, name)}


@dataclass(frozen=True)
class MaximumLikelihood(Baseline):
    """count(u, w) / count(u). A context that was never seen predicts as the next shorter one does."""

    name = "mle"

    def strength(self, level: Level, count: np.ndarray) -> np.ndarray:
        return np.zeros(level.contexts)


@dataclass(frozen=True)
class WittenBell(Baseline):
    """A context backs off as often as it has met a new word (Witten and Bell, 1991)."""

    name = "witten-bell"

    def strength(self, level: Level, count: np.ndarray) -> np.ndarray:
        return level.sums(np.minimum(count, 1))


@dataclass(frozen=True)
class AddK(Baseline):
    """(count(u, w) + k) / (count(u) + k · V), for V outcomes.

    That backs off straight to the base. So only full contexts count: those of the top order and those that open a
    sentence. All others are skipped.
    """

    name = "add-k"
    k: float = 1.0
    order: int = 0
    outcomes: int = 0

    def prepared(self, counts_of_counts: np.ndarray) -> Self:
        words = int(counts_of_counts[0].sum()) - (UNK + 1)
        return replace(self, order=len(counts_of_counts), outcomes=words + self.eos + self.unk)

    def strength(self, level: Level, count: np.ndarray) -> np.ndarray:
        full = level.contexts if level.order == self.order else level.opening
        return np.where(np.arange(level.contexts) < full, self.k * self.outcomes, np.inf)

    def check(self, order: int) -> None:
        check_numbers(self.k)

    def info(self) -> dict[str, Any]:
        return {"k": self.k, **super().info()}


BASELINES: dict[str, type[Baseline]] = {kind.name: kind for kind in (MaximumLikelihood, AddK, WittenBell)}
