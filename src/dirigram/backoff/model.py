"""A table with its words, and how it was estimated."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

import numpy as np

from dirigram.formats.container import ModelTree
from dirigram.smoothing.names import smoothing_from_tree
from dirigram.tables.table import Table
from dirigram.text.tokenizers import Tokenizer, tokenizer_from_tree
from dirigram.text.vocabulary import Vocabulary

KIND = "back-off"
_TABLE_FORMATS = {  # by the name in a table's tree
    None: ("dirigram.tables.trie", "TrieTable"),
    "compact": ("dirigram.tables.compact.table", "CompactTable"),
    "kenlm": ("dirigram.tables.kenlm.table", "KenlmTable"),
}


@dataclass(frozen=True)
class Training:
    """How a table was estimated. With `counts`, that is enough to estimate it again after more text."""

    smoothing: ModelTree
    tokens: int  # words and sentence ends
    fixed_vocabulary: bool = False
    cutoffs: list[int] | None = None
    base: np.ndarray | None = None  # the prior mean of the unigrams, if it is not uniform
    frequencies: np.ndarray | None = None  # by word, if the base comes from a list of frequencies
    learned_on: int | None = None  # the tokens when it last learned, if updates have added some since
    # "count" and "repeats" are by node. "total" is by context, with the empty one last.
    counts: dict[str, np.ndarray] = field(default_factory=dict)

    def check(self, table: Table) -> None:
        """Raise if facts read from a file cannot belong to the table."""
        smoothing_from_tree(self.smoothing).check(table.order)
        if (
            type(self.tokens) is not int
            or not isinstance(self.learned_on, int | None)
            or not isinstance(self.cutoffs, list | None)
        ):
            raise ValueError("the facts of its training are not numbers")
        for weights in self.base, self.frequencies:
            if weights is not None and (weights.shape != (table.vocabulary_size,) or not np.isfinite(weights).all()):
                raise ValueError("its prior does not fit the vocabulary")
        for name, counts in getattr(self.counts, "unchecked", self.counts).items():  # no value is read
            length, kind = (sum(table.sizes[:-1]) + 1, "f") if name == "total" else (sum(table.sizes), "u")
            if counts.shape != (length,) or counts.dtype.kind != kind:
                raise ValueError("its counts do not fit the table")


def backoff_tree(words: Vocabulary, tokenizer: Tokenizer, table: ModelTree, training: Training | None) -> ModelTree:
    """The large arrays come first, in the order in which training reserves them, so both write the same bytes."""
    facts = dict(vars(training)) if training else {}
    return {
        "kind": KIND,
        "table": table,
        "counts": facts.pop("counts", {}),
        "training": facts,
        "words": words.to_tree(),
        "tokenizer": tokenizer.to_tree(),
    }


@dataclass(frozen=True, eq=False)
class Backoff:
    words: Vocabulary
    tokenizer: Tokenizer
    table: Table
    training: Training | None = None
    weights: list[float] | None = None  # of the models that it is a mixture of

    def __post_init__(self) -> None:
        if len(self.words) != self.table.vocabulary_size:
            raise ValueError("the vocabulary and the table disagree in size")

    @property
    def counts(self) -> dict[str, np.ndarray]:
        return self.training.counts if self.training else {}

    def to_tree(self) -> ModelTree:
        tree = backoff_tree(self.words, self.tokenizer, self.table.to_tree(), self.training)
        if tree["table"].get("format") == "compact":
            tree["words"] = self.words.to_tree(compact=True)
        return tree | ({"weights": self.weights} if self.weights else {})

    @classmethod
    def from_tree(cls, tree: ModelTree, verify: bool = True) -> Self:
        module, name = _TABLE_FORMATS[tree["table"].get("format")]
        table = getattr(import_module(module), name).from_tree(tree["table"], verify=verify)
        training = Training(**tree["training"], counts=tree["counts"]) if tree["training"] else None
        if training and verify:
            training.check(table)
        if tree["words"] or name != "KenlmTable":
            words = Vocabulary.from_tree(tree["words"])
        else:  # a KenLM file without strings
            words = import_module("dirigram.formats.kenlm.reader").words_of(table)
        return cls(words, tokenizer_from_tree(tree["tokenizer"]), table, training, tree.get("weights"))

    def info(self) -> dict[str, Any]:
        facts = {
            "kind": KIND,
            "order": self.table.order,
            "vocabulary": len(self.words) - 1,
            "ngrams": self.table.sizes,
            "tokenizer": self.tokenizer.name,
            **{name: True for name in ("lowercase", "split_sentences") if getattr(self.tokenizer, name)},
            "counts": "count" in self.counts,
            **self.table.info(),
            **({"weights": self.weights} if self.weights else {}),
        }
        if self.training:
            smoothing = smoothing_from_tree(self.training.smoothing)
            facts |= {"smoothing": smoothing.name, "tokens": self.training.tokens, **smoothing.info()}
            facts |= {"cutoffs": self.training.cutoffs} if self.training.cutoffs else {}
        return facts
