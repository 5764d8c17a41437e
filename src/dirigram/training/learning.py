"""Choosing a smoothing by name, and learning its hyperparameters."""

from typing import Any

import numpy as np

from dirigram.ngram.smoothing.dirichlet import HierarchicalDirichlet
from dirigram.ngram.smoothing.kneser_ney import KneserNey
from dirigram.ngram.smoothing.rule import Smoothing
from dirigram.training.corpus import Corpus

SMOOTHINGS = ("pitman-yor", "dirichlet", "kneser-ney")
DEFAULT_SMOOTHING = "kneser-ney"


def learn_smoothing(
    name: str,
    corpus: Corpus,
    order: int,
    base: np.ndarray | None = None,
    concentration: tuple[float, ...] | None = None,
    validation: np.ndarray | None = None,
) -> Smoothing:
    if name == "kneser-ney":
        return KneserNey()
    if concentration is None:
        raise NotImplementedError
    return HierarchicalDirichlet(concentration)


def smoothing_from_tree(tree: dict[str, Any]) -> Smoothing:
    if tree["name"] == "kneser-ney":
        return KneserNey(tuple(map(tuple, tree["discounts"])))
    return HierarchicalDirichlet(tuple(tree["concentration"]))
