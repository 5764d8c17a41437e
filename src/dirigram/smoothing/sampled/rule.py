"""The prediction of a hierarchical Pitman-Yor process, given its customers and tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dirigram.counts.base import Level
from dirigram.smoothing.rule import Smoothing, check_numbers


@dataclass(frozen=True)
class PitmanYor(Smoothing):
    """It needs `SeatedCounts`, whose levels have customers for `count` and tables for `continuations`.

    Before sampling, a hyperparameter that is None is one to infer. After it, each is its posterior mean.
    """

    name = "pitman-yor"
    sweeps: int = 100
    seed: int = 0
    discount: tuple[float, ...] | None = None  # one for each order, unigrams first
    concentration: tuple[float, ...] | None = None
    log_evidence: tuple[float, ...] = ()  # of the text and its seating, after each sweep

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        assert self.discount and self.concentration
        given_up = np.float32(self.discount[level.order - 1]) * level.continuations
        return np.maximum(level.count - given_up, 0), level.sums(given_up) + self.concentration[level.order - 1]

    def check(self, order: int) -> None:
        check_numbers([self.discount, self.concentration], 2, order)
        check_numbers(1 - np.array(self.discount), order)
        check_numbers(np.abs(self.log_evidence), self.sweeps)

    def info(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}
