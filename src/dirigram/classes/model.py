"""What `classes=True` adds to a back-off model: n-gram models over word classes, and the weights that mix them in."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.classes.mixture import ClassMixture
from dirigram.formats.container import ModelTree
from dirigram.mixtures.cache import default_gate
from dirigram.tables.table import Table


class Classes:
    """`class_sets[i]` maps words to the ids of `models[i]`. `table` is the word table."""

    def __init__(
        self,
        table: Table,
        models: Sequence[Backoff],
        class_sets: np.ndarray,
        gate: np.ndarray,
        adaptation_gate: np.ndarray,
        interpolated: bool,
        open_vocabulary: bool,
    ) -> None:
        self.models, self.adaptation_gate = tuple(models), adaptation_gate
        tables = [model.table for model in models]
        self.mixture = ClassMixture(table, tables, class_sets, gate, interpolated, open_vocabulary)
        if adaptation_gate.shape != default_gate(self.mixture.class_count).shape:
            raise ValueError("its adaptation weights do not fit its classes")

    def to_tree(self) -> ModelTree:
        return {
            "class_models": {str(index): model.to_tree() for index, model in enumerate(self.models)},
            "classes": self.mixture.classes,
            "gate": self.mixture.gate,
            "adaptation_gate": self.adaptation_gate,
            "interpolated": self.mixture.interpolated,
            "open_vocabulary": self.mixture.open_vocabulary,
        }

    @classmethod
    def from_tree(cls, table: Table, tree: ModelTree, verify: bool = True) -> Self:
        trees = tree["class_models"]
        models = [Backoff.from_tree(trees[str(index)], verify) for index in range(len(trees))]
        names = "classes", "gate", "adaptation_gate", "interpolated", "open_vocabulary"
        return cls(table, models, *(tree[name] for name in names))

    def with_tables(self, table: Table, models: Sequence[Backoff], class_sets: np.ndarray) -> Self:
        """The same weights over other tables, whose classes are as many."""
        mixture = self.mixture
        settings = mixture.gate, self.adaptation_gate, mixture.interpolated, mixture.open_vocabulary
        return type(self)(table, models, class_sets, *settings)

    def info(self) -> dict[str, Any]:
        return {
            "classes": [len(model.words) - 2 for model in self.models],
            "class_ngrams": [sum(model.table.sizes) for model in self.models],
        }

    def classmates(self, word: int) -> np.ndarray:
        """The ids that share a word's finest class, the likeliest first."""
        classes, table = self.mixture.classes[-1], self.mixture.table
        ids = np.flatnonzero(classes == classes[word])
        return ids[np.argsort(-table.distribution(table.empty_state)[ids], kind="stable")]
