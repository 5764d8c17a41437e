"""The hierarchical Dirichlet model (MacKay and Peto, 1995)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dirigram.ngram.smoothing.rule import Level, Smoothing


@dataclass(frozen=True)
class HierarchicalDirichlet(Smoothing):
    name = "dirichlet"
    concentration: tuple[float, ...]  # one for each order, unigrams first

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        return level.tables, np.full(level.contexts, float(self.concentration[level.order - 1]))

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "concentration": self.concentration}
