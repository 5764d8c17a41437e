"""The hierarchical Dirichlet model (MacKay and Peto, 1995)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dirigram.counts.base import Level
from dirigram.smoothing.rule import Smoothing, check_numbers


@dataclass(frozen=True)
class DirichletSmoothing(Smoothing):
    name = "dirichlet"
    concentration: tuple[float, ...]  # one for each order, unigrams first
    has_learned: bool = False  # or else the user gave them

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        return level.continuations, np.full(level.contexts, float(self.concentration[level.order - 1]))

    def check(self, order: int) -> None:
        check_numbers(self.concentration, order)

    def info(self) -> dict[str, Any]:
        return {"concentration": list(self.concentration)}
