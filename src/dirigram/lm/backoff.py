"""The plain back-off model: one table, as in an ARPA file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.container import Tree
from dirigram.jit import array_at, entry_point, kernel
from dirigram.lm.model import FilePath, LanguageModel
from dirigram.ngram.ids import BOS, EOS
from dirigram.ngram.search import score_tokens
from dirigram.ngram.table import State, Table
from dirigram.text.encoding import encode_into
from dirigram.text.sentences import Sentence
from dirigram.text.tokenizers import Tokenizer, tokenizer_from_tree
from dirigram.text.vocabulary import Vocabulary

_FEW_PREDICTIONS = 200  # up to here, keeping a sorted list beats computing the whole distribution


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


@kernel(nogil=False)
def _score_line(words: int, table: int, order: int, line: bytes) -> float:
    """From bytes to a sentence's score in one call. Returns NaN unless they hold exactly one sentence."""
    room = 2 * len(line) + 2
    scratch = np.empty(3 * room, np.uint32)
    size = encode_into(words, np.frombuffer(line, np.uint8), scratch[:room], False)
    logp = array_at(scratch[room:].ctypes.data, size, np.float32)
    score_tokens(table, order, scratch[:size], logp, array_at(scratch[2 * room :].ctypes.data, size, np.uint8))
    total, sentences = 0.0, 0
    for i in range(size):
        total += logp[i]
        sentences += scratch[i] == BOS
    return total if sentences == 1 and scratch[size - 1] == EOS else np.nan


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
        if any(counts.shape != table.logp.shape for counts in tree["counts"].values()):
            raise ValueError("the counts and the table disagree in size")
        training = Training(**tree["training"], counts=tree["counts"]) if tree["training"] else None
        return cls(Vocabulary.from_tree(tree["words"]), tokenizer_from_tree(tree["tokenizer"]), table, training)

    def _write_arpa(self, path: FilePath) -> None:
        from dirigram.formats.arpa import write_arpa

        write_arpa(path, self.words, self.table)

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

    @cached_property
    def _line_scorer(self) -> tuple[Callable[..., float], int, int, Callable[[bytes], bytes] | None]:
        separate = None if type(self.tokenizer) is Tokenizer else self.tokenizer.separate
        return entry_point(_score_line, 0, 0, 0, b""), self.words.address, self.table.address, separate

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        if type(sentence) is str and bos and eos:
            score_line, words, table, separate = self._line_scorer
            try:
                line = sentence.encode()
            except UnicodeEncodeError:
                line = b""
            total = score_line(words, table, self.order, separate(line) if separate else line)
            if total == total:
                return total
        return super().score(sentence, bos, eos)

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
