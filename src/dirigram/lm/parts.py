"""What a language model is made of, and the few questions about strings on which all its queries are built."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dirigram.backoff.model import KIND, Backoff
from dirigram.errors import InputError
from dirigram.formats.atomic import Revision
from dirigram.formats.container import ModelTree
from dirigram.ids import BOS, NEVER, UNK
from dirigram.tables.predictor import Predictor, State
from dirigram.text.sentences import Sentence, decoded, last_sentence, sentence_tokens, token_string
from dirigram.text.tokenizers import Tokenizer, utf8
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary

if TYPE_CHECKING:  # a plain model starts sooner without them
    from dirigram.classes.model import Classes
    from dirigram.lm.completer import Completer
    from dirigram.spelling.speller import Speller

WITH_CLASSES, OPEN = "classes", "open-vocabulary"  # the other kinds
BAD_STATE = TypeError, ValueError, IndexError, SystemError, OverflowError


@dataclass(frozen=True, eq=False)
class Parts:
    """A back-off model, perhaps mixed with classes, perhaps with a speller that shares out its `<unk>`."""

    backoff: Backoff
    classes: Classes | None = None
    speller: Speller | None = None
    file: Revision | None = None  # the file that it is mapped from, as it then was
    revision: Revision | None = None  # the file that it is an update of

    @cached_property
    def words(self) -> Vocabulary:
        return self.backoff.words

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.backoff.tokenizer

    @cached_property
    def predictor(self) -> Predictor:
        return self.classes.mixture if self.classes else self.backoff.table

    @property
    def kind(self) -> str:
        return OPEN if self.speller else WITH_CLASSES if self.classes else KIND

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (Parts(self.backoff, self.classes).to_tree(), self.speller)

    def to_tree(self) -> ModelTree:
        tree = self.backoff.to_tree()
        if self.classes:
            tree = {"kind": WITH_CLASSES, "backoff": tree, **self.classes.to_tree()}
        return {"kind": OPEN, "closed": tree, **self.speller.to_tree()} if self.speller else tree

    @classmethod
    def from_tree(cls, tree: ModelTree, verify: bool = True) -> Self:
        closed = tree["closed"] if tree["kind"] == OPEN else tree
        plain = closed["backoff"] if closed["kind"] == WITH_CLASSES else closed
        backoff, classes, speller = Backoff.from_tree(plain, verify), None, None
        if plain is not closed:
            from dirigram.classes.model import Classes

            classes = Classes.from_tree(backoff.table, closed, verify)
        if closed is not tree:
            from dirigram.spelling.speller import Speller

            speller = Speller.from_tree(backoff.words, backoff.tokenizer, tree)
        return cls(backoff, classes, speller)

    def info(self) -> dict[str, Any]:
        facts = self.backoff.info() | {"kind": self.kind}
        return facts | (self.classes.info() if self.classes else {}) | (self.speller.info() if self.speller else {})

    def id(self, word: str | int) -> int:
        spelling = self.tokenizer.token(word) if isinstance(word, str) else token_string(word, self.tokenizer)
        return self.words.index.get(spelling, UNK)

    def score(self, ids: np.ndarray, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        """As `Predictor.score`. `ids` is the encoding of `data`, less perhaps the first BOS or the last EOS."""
        logp, length = self.predictor.score(ids)
        if self.speller and (unknown := ids == UNK).any():
            logp[unknown] += self.speller.shares(self.words.unknown_words(data))
        return logp, length

    def characters(self, ids: np.ndarray, data: bytes) -> int:
        """The length of a text, if the model gives a probability to every spelling, and else 0."""
        return self.speller.characters(ids, data) if self.speller else 0

    @cached_property
    def opening(self) -> State:
        """The state at the start of a sentence."""
        return self.predictor.state([BOS])

    def step(self, state: State, word: str) -> tuple[float, State]:
        index = self.id(word)
        try:
            logp, following = self.predictor.step(state, index)
        except InputError:
            raise
        except BAD_STATE:
            raise InputError(f"{state!r:.80} is not a state from this model's start() or step()") from None
        if self.speller and index == UNK:
            logp += self.speller.share(token_string(word, self.tokenizer))
        return logp, following

    def context_tokens(self, context: Sentence) -> list[str]:
        if isinstance(context, str | bytes):
            earlier, sentence = last_sentence(decoded(context), self.tokenizer)
            return ["<s>"] * earlier + self.tokenizer.split_context(sentence)
        return list(sentence_tokens(context, self.tokenizer))

    def context_ids(self, context: Sentence, bos: bool) -> list[int]:
        """The ids of a context, from its last `<s>` on."""
        ids = [BOS] if bos else []
        if type(context) is str and type(self.tokenizer) is Tokenizer and context.isprintable() and "<" not in context:
            find = self.words.index.get  # the context is one sentence, and its only whitespace is the space
            return ids + [find(word, UNK) for word in context.split()]
        for index in map(self.id, self.context_tokens(context)):
            if index == BOS:
                ids.clear()
            ids.append(index)
        return ids

    def state(self, context: Sentence, bos: bool) -> State:
        return self.predictor.state(self.context_ids(context, bos))

    def word_tokens(self, word: str, context: Sentence) -> list[str]:
        """What `prob` predicts: the word itself if it is in the vocabulary, and else the tokens of that text."""
        if not isinstance(word, str) or word in SPECIAL_WORDS or self.id(word) != UNK:
            return [token_string(word, self.tokenizer)]
        first, *others = [
            one for line in word.split("\n") for one in self.tokenizer.sentences(line) if one.strip()
        ] or [""]
        follows = self.tokenizer != Tokenizer() and self.context_tokens(context)[-1:] not in ([], ["<s>"])
        tokens = self.tokenizer.split_following(first) if follows else self.tokenizer.split(first)
        for sentence in others:
            tokens += ["</s>", "<s>", *self.tokenizer.split(sentence)]
        return tokens or [token_string(word, self.tokenizer)]

    def prob(self, word: str, context: Sentence, bos: bool) -> float:
        context = list(context) if isinstance(context, Iterator) else context  # it is read twice
        tokens, state, total = self.word_tokens(word, context), self.state(context, bos), 0.0
        for token in tokens:
            logp, state = (0.0, self.opening) if token == "<s>" else self.step(state, token)
            if logp <= NEVER and not self.speller:
                return 0.0
            total += logp
        return 0.0 if tokens == ["<s>"] else 10**total

    def distribution(self, context: Sentence, bos: bool) -> np.ndarray:
        """For each id but BOS, scaled to sum to 1 exactly."""
        probabilities = self.predictor.weights(self.state(context, bos))[BOS + 1 :]
        probabilities /= probabilities.sum()
        return probabilities

    @cached_property
    def completer(self) -> Completer:
        from dirigram.lm.completer import Completer

        return Completer(self.words, self.tokenizer)

    @cached_property
    def starting_with(self) -> Callable[[str], np.ndarray]:
        """From a prefix to the mask of the words that may be predicted."""
        return lru_cache(64)(partial(_starting_with, self.words))


def _unpickled(tree: ModelTree, speller: Speller | None) -> Parts:
    """The speller travels apart, since a file cannot hold every base measure."""
    closed = Parts.from_tree(tree)
    return Parts(closed.backoff, closed.classes, speller)


def _starting_with(words: Vocabulary, prefix: str) -> np.ndarray:
    spelling = utf8(prefix)
    ids = np.flatnonzero(np.diff(words.offsets) >= len(spelling))
    for place, byte in enumerate(spelling):
        ids = ids[words.blob[words.offsets[ids] + place] == byte]
    allowed = np.zeros(len(words), bool)
    allowed[ids] = True
    allowed[[BOS, UNK]] = False
    return allowed
