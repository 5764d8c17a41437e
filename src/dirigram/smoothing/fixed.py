"""A hierarchical Pitman-Yor process with given hyperparameters and one table for each outcome (Teh, 2006)."""

from dataclasses import dataclass

import numpy as np

from dirigram.counts.base import Level
from dirigram.smoothing.rule import Smoothing


@dataclass(frozen=True)
class FixedPitmanYor(Smoothing):
    """For the small tables of tags and spellings, where fitting would take longer than the rest of training."""

    name = "fixed-pitman-yor"
    discount: tuple[float, ...]  # one for each order, unigrams first
    concentration: tuple[float, ...]

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        given_up = self.discount[level.order - 1] * np.minimum(level.continuations, 1)
        return level.continuations - given_up, level.sums(given_up) + self.concentration[level.order - 1]
