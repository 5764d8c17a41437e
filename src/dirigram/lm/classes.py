"""The model that `classes=True` trains: a back-off model mixed with n-gram models over word classes."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.container import Tree
from dirigram.lm.backoff import BackoffModel
from dirigram.lm.model import NO_ARPA_CLASSES, FilePath, LanguageModel
from dirigram.ngram.ids import BOS, NEVER
from dirigram.ngram.mixtures.classes import ClassMixture
from dirigram.ngram.mixtures.recent import default_gate


class ClassModel(LanguageModel):
    """`backoff` is the model that training gives without classes. A state is the last few ids."""

    kind = "classes"

    def __init__(
        self,
        backoff: BackoffModel,
        class_models: Sequence[BackoffModel],
        classes: np.ndarray,
        gate: np.ndarray,
        adaptation_gate: np.ndarray,
        interpolated: bool,
        open_vocabulary: bool,
    ) -> None:
        self.backoff, self.class_models, self.adaptation_gate = backoff, tuple(class_models), adaptation_gate
        tables = [model.table for model in class_models]
        self.mixture = ClassMixture(backoff.table, tables, classes, gate, interpolated, open_vocabulary)
        self.words, self.tokenizer, self.order = backoff.words, backoff.tokenizer, self.mixture.order
        if adaptation_gate.shape != default_gate(self.mixture.class_count).shape:
            raise ValueError("its adaptation weights do not fit its classes")

    def _to_tree(self) -> Tree:
        return {
            "kind": self.kind,
            "backoff": self.backoff._to_tree(),
            "class_models": {str(index): model._to_tree() for index, model in enumerate(self.class_models)},
            "classes": self.mixture.classes,
            "gate": self.mixture.gate,
            "adaptation_gate": self.adaptation_gate,
            "interpolated": self.mixture.interpolated,
            "open_vocabulary": self.mixture.open_vocabulary,
        }

    @classmethod
    def _from_tree(cls, tree: Tree) -> Self:
        class_trees = tree["class_models"]
        return cls(
            BackoffModel._from_tree(tree["backoff"]),
            [BackoffModel._from_tree(class_trees[str(index)]) for index in range(len(class_trees))],
            *(tree[name] for name in ("classes", "gate", "adaptation_gate", "interpolated", "open_vocabulary")),
        )

    def with_tables(self, backoff: BackoffModel, class_models: Sequence[BackoffModel], classes: np.ndarray) -> Self:
        """The same weights over other tables, whose classes are as many."""
        mixture = self.mixture
        settings = mixture.gate, self.adaptation_gate, mixture.interpolated, mixture.open_vocabulary
        return type(self)(backoff, class_models, classes, *settings)

    def _write_arpa(self, path: FilePath) -> None:
        raise InputError(NO_ARPA_CLASSES)

    def info(self) -> dict[str, Any]:
        return self.backoff.info() | {
            "kind": self.kind,
            "classes": [len(model.words) - 2 for model in self.class_models],
            "class_ngrams": [sum(model.table.trie.sizes) for model in self.class_models],
        }

    def classmates(self, word: str) -> list[str]:
        """The words that share a word's finest class, the likeliest first."""
        classes = self.mixture.classes[-1]
        ids = np.flatnonzero(classes == classes[self._id(word)])
        return [self.words.word(index) for index in ids[np.argsort(-self.backoff.table.logp[ids], kind="stable")]]

    def _score_ids(self, ids: np.ndarray, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        tokens = self.mixture.read(ids)
        with np.errstate(divide="ignore"):
            return np.log10(tokens.probability).astype(np.float32), tokens.length

    def start(self, bos: bool = True) -> tuple[int, ...]:
        return (BOS,) if bos and self.order > 1 else ()

    def step(self, state: tuple[int, ...], word: str) -> tuple[float, tuple[int, ...]]:
        index = self._id(word)
        if index == BOS:
            return NEVER, self.start()
        if type(state) is not tuple or not all(type(old) is int and 0 <= old < len(self.words) for old in state):
            raise InputError(f"{state!r:.80} is not a state from this model's start() or step()")
        ids = (*state, index)
        probability = self.mixture.read(np.array(ids, np.uint32)).probability[-1]
        return math.log10(probability) if probability else -math.inf, ids[max(len(ids) + 1 - self.order, 0) :]

    def _distribution(self, state: tuple[int, ...]) -> np.ndarray:
        return self.mixture.candidates(state).probability
