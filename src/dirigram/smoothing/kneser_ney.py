"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), with the probabilities of KenLM's `lmplz`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dirigram.counts.base import Level
from dirigram.runtime.jit import kernel
from dirigram.smoothing.rule import Smoothing, check_numbers

FALLBACK = (0.5, 1.0, 1.5)  # those of `lmplz --discount_fallback`


def closed_form_discounts(counts_of_counts: np.ndarray) -> tuple[float, ...]:
    """The discounts of the counts 1, 2 and more, or fixed ones where the counts of counts give none."""
    n = counts_of_counts.astype(np.float64)
    if not n[1:4].all():
        return FALLBACK
    ratio = n[1] / (n[1] + 2 * n[2])
    discounts = tuple(float(t - (t + 1) * ratio * n[t + 1] / n[t]) for t in (1, 2, 3))
    return discounts if min(discounts) > 0 else FALLBACK


def given_up(continuations: np.ndarray, discounts: tuple[float, ...]) -> np.ndarray:
    """Each entry's discount."""
    out = np.empty_like(continuations)
    _discount(continuations, *discounts, out)
    return out


@dataclass(frozen=True)
class KneserNey(Smoothing):
    name = "kneser-ney"
    discounts: tuple[tuple[float, ...], ...] = ()  # three for each order

    def prepared(self, counts_of_counts: np.ndarray) -> Self:
        return replace(self, discounts=tuple(map(closed_form_discounts, counts_of_counts)))

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        discounts = given_up(level.continuations, self.discounts[level.order - 1])
        return level.continuations - discounts, level.sums(discounts)

    def check(self, order: int) -> None:
        check_numbers(self.discounts, order, 3)


@kernel
def _discount(continuations: np.ndarray, one: float, two: float, more: float, out: np.ndarray) -> None:
    """Linear between whole counts, so that fractional ones work too."""
    for i in range(len(continuations)):
        first, second, third = min(continuations[i], 1.0), min(continuations[i], 2.0), min(continuations[i], 3.0)
        out[i] = one * first + (two - one) * (second - first) + (more - two) * (third - second)
