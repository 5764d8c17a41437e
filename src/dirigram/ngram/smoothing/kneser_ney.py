"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), with the probabilities of KenLM's `lmplz`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.smoothing.rule import Level, Smoothing

FALLBACK = (0.5, 1.0, 1.5)  # those of `lmplz --discount_fallback`


def closed_form_discounts(spectrum: np.ndarray) -> tuple[float, ...]:
    """The discounts of entries with one, two and more tables, or fixed ones where the counts of counts give none."""
    n = spectrum.astype(np.float64)
    if not n[1:4].all():
        return FALLBACK
    ratio = n[1] / (n[1] + 2 * n[2])
    discounts = tuple(float(t - (t + 1) * ratio * n[t + 1] / n[t]) for t in (1, 2, 3))
    return discounts if min(discounts) > 0 else FALLBACK


def given_up(tables: np.ndarray, discounts: tuple[float, ...]) -> np.ndarray:
    """Each entry's discount."""
    out = np.empty_like(tables)
    _discount(tables, *discounts, out)
    return out


@dataclass(frozen=True)
class KneserNey(Smoothing):
    name = "kneser-ney"
    discounts: tuple[tuple[float, ...], ...] = ()  # three for each order

    def prepared(self, spectrum: np.ndarray) -> Self:
        return replace(self, discounts=tuple(map(closed_form_discounts, spectrum)))

    def split(self, level: Level) -> tuple[np.ndarray, np.ndarray]:
        discounts = given_up(level.tables, self.discounts[level.order - 1])
        return level.tables - discounts, level.sums(discounts)

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "discounts": self.discounts}


@kernel
def _discount(tables: np.ndarray, one: float, two: float, more: float, out: np.ndarray) -> None:
    """Linear between whole counts, so that fractional ones work too."""
    for i in range(len(tables)):
        first, second, third = min(tables[i], 1.0), min(tables[i], 2.0), min(tables[i], 3.0)
        out[i] = one * first + (two - one) * (second - first) + (more - two) * (third - second)
