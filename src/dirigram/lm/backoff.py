"""The plain back-off model: one table, as in an ARPA file."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.container import Tree
from dirigram.jit import entry_point
from dirigram.lm import lines
from dirigram.lm.model import FilePath, LanguageModel
from dirigram.ngram.ids import BOS, EOS
from dirigram.ngram.table import State, Table
from dirigram.text.sentences import Sentence
from dirigram.text.tokenizers import Tokenizer, tokenizer_from_tree
from dirigram.text.vocabulary import Vocabulary

_FEW_PREDICTIONS = 200  # up to here, keeping a sorted list beats computing the whole distribution
_HYPERPARAMETERS = {  # each smoothing's numbers for one order
    "pitman-yor": ("discounts", (3,)),
    "kneser-ney": ("discounts", (3,)),
    "dirichlet": ("concentration", ()),
}
_NOT_A_LINE = AttributeError, UnicodeEncodeError  # a list of tokens, or a string that the general path refuses by name


@dataclass(frozen=True)
class Training:
    """How a table was estimated. With `counts`, that is enough to estimate it again after more text."""

    smoothing: Tree
    tokens: int  # words and sentence ends
    fixed_vocabulary: bool = False
    cutoffs: list[int] | None = None
    base: np.ndarray | None = None  # the prior mean of the unigrams, if it is not uniform
    frequencies: np.ndarray | None = None  # by word, if the base comes from a list of frequencies
    counts: dict[str, np.ndarray] = field(default_factory=dict)  # by node; "count" is the number of occurrences

    def check(self, table: Table) -> None:
        """Raise if facts read from a file cannot belong to the table."""
        name, shape = _HYPERPARAMETERS[self.smoothing["name"]]
        values = np.array(self.smoothing[name], np.float64)
        if values.shape != (table.order, *shape) or not (values >= 0).all():
            raise ValueError("its smoothing has impossible numbers")
        if type(self.tokens) is not int or not isinstance(self.cutoffs, list | None):
            raise ValueError("the facts of its training are not numbers")
        for weights in self.base, self.frequencies:
            if weights is not None and (weights.shape != (table.vocabulary_size,) or not np.isfinite(weights).all()):
                raise ValueError("its prior does not fit the vocabulary")
        if any(counts.shape != table.logp.shape or counts.dtype.kind != "u" for counts in self.counts.values()):
            raise ValueError("its counts do not fit the table")


def backoff_tree(words: Vocabulary, tokenizer: Tokenizer, table: Tree, training: Training | None) -> Tree:
    """The large arrays come first, in the order in which training reserves them, so both write the same bytes."""
    facts = dict(vars(training)) if training else {}
    return {
        "kind": BackoffModel.kind,
        "table": table,
        "counts": facts.pop("counts", {}),
        "training": facts,
        "words": words.to_tree(),
        "tokenizer": tokenizer.to_tree(),
    }


class BackoffModel(LanguageModel):
    kind = "back-off"

    def __init__(self, words: Vocabulary, tokenizer: Tokenizer, table: Table, training: Training | None = None) -> None:
        if len(words) != table.vocabulary_size:
            raise ValueError("the vocabulary and the table disagree in size")
        self.words, self.tokenizer, self.table, self.training = words, tokenizer, table, training
        self.order = table.order

    def _to_tree(self) -> Tree:
        return backoff_tree(self.words, self.tokenizer, self.table.to_tree(), self.training)

    @classmethod
    def _from_tree(cls, tree: Tree, verify: bool = True) -> Self:
        table = Table.from_tree(tree["table"], verify=verify)
        training = Training(**tree["training"], counts=tree["counts"]) if tree["training"] else None
        if training and verify:
            training.check(table)
        return cls(Vocabulary.from_tree(tree["words"]), tokenizer_from_tree(tree["tokenizer"]), table, training)

    def _write_arpa(self, path: FilePath) -> None:
        from dirigram.formats.arpa import write_arpa

        write_arpa(path, self.words, self.table)
        if self.tokenizer != Tokenizer():
            message = f"ARPA has no place for the tokenizer ({self.tokenizer.name}), so {path} expects text in tokens"
            warnings.warn(message, stacklevel=3)

    def info(self) -> dict[str, Any]:
        facts = {
            "kind": self.kind,
            "order": self.order,
            "vocabulary": len(self.words) - 1,
            "ngrams": self.table.trie.sizes,
            "tokenizer": self.tokenizer.name,
            "counts": bool(self.training and self.training.counts),
        }
        if self.training:
            smoothing = self.training.smoothing
            facts |= {"smoothing": smoothing["name"], "tokens": self.training.tokens}
            facts |= {key: list(smoothing[key]) for key in ("concentration",) if key in smoothing}
            facts |= {"cutoffs": self.training.cutoffs} if self.training.cutoffs else {}
        return facts

    def _score_ids(self, ids: np.ndarray, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        return self.table.score(ids)

    def _line_query(self, query: Any) -> Callable[[bytes, int], Any]:
        """A kernel of `lines` for this model, which takes a sentence's bytes and the options."""
        direct = partial(entry_point(query, 0, 0, b"", 0), self.words.address, self.table.address)
        if type(self.tokenizer) is Tokenizer:
            return direct
        separate = self.tokenizer.separate
        return lambda line, options: direct(separate(line), options)

    @cached_property
    def _line_total(self) -> Callable[[bytes, int], float]:
        return self._line_query(lines.total)

    @cached_property
    def _line_tokens(self) -> Callable[[bytes, int], list[tuple[float, int, bool]]]:
        return self._line_query(lines.tokens)

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        try:
            options = 0 if bos is eos is True else lines.options(sentence, bos, eos)
            total = self._line_total(sentence.encode(), options)  # type: ignore[union-attr]
        except _NOT_A_LINE:
            total = math.nan
        return total if total == total else super().score(sentence, bos, eos)

    def perplexity(self, sentence: Sentence) -> float:
        try:
            value = self._line_total(sentence.encode(), lines.PERPLEXITY)  # type: ignore[union-attr]
        except _NOT_A_LINE:
            value = math.nan
        return value if value == value else super().perplexity(sentence)

    def full_scores(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Iterator[tuple[float, int, bool]]:
        try:
            options = 0 if bos is eos is True else lines.options(sentence, bos, eos)
            tokens = self._line_tokens(sentence.encode(), options)  # type: ignore[union-attr]
        except _NOT_A_LINE:
            tokens = []
        return iter(tokens) if tokens else super().full_scores(sentence, bos, eos)

    @cached_property
    def _start(self) -> State:
        return self.table.state([BOS])

    def start(self, bos: bool = True) -> State:
        return self._start if bos else self.table.empty_state

    @cached_property
    def _stepping(self) -> tuple[Callable[..., tuple[float, State]], int, dict[str, int]]:
        return self.table.stepper, self.table.address, self.words.index

    def step(self, state: State, word: str) -> tuple[float, State]:
        stepper, address, index = self._stepping
        try:
            return stepper(address, state, index.get(word) or self._id(word))
        except (TypeError, ValueError, IndexError, SystemError, OverflowError):
            self._id(word)
            raise InputError(f"{state!r:.80} is not a state from this model's start() or step()") from None

    def _distribution(self, state: State) -> np.ndarray:
        return self.table.distribution(state)

    def _top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            self.table.top(state, count, allowed) if count <= _FEW_PREDICTIONS else super()._top(state, count, allowed)
        )

    def _draw(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[list[str]]:
        for ids in self.table.sample(state, count, random, temperature, limit) if temperature else ():
            tokens = list(map(self.words.words.__getitem__, ids.tolist()))
            for before, end in pairwise([-1, *np.flatnonzero(ids == EOS).tolist()]):
                count -= 1
                yield tokens[before + 1 : end]
        yield from super()._draw(state, count, random, temperature, limit)
