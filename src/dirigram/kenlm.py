"""KenLM's Python interface, for programs that were written against it: `from dirigram import kenlm`.

`dirigram shims` makes `import kenlm` give this module. New programs are better served by `dirigram.load`.
"""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, total_ordering
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.lm import as_written
from dirigram.lm.exact_start import load_with_start
from dirigram.lm.parts import BAD_STATE
from dirigram.runtime.jit import entry_point
from dirigram.tables.table import ngram_length
from dirigram.text.tokenizers import Tokenizer

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State"]


class LoadMethod:
    """The values of `Config.load_method`."""

    LAZY, POPULATE_OR_LAZY, POPULATE_OR_READ, READ, PARALLEL_READ = range(5)


class ARPALoadComplain:
    """The values of `Config.arpa_complain`."""

    ALL, EXPENSIVE, NONE = range(3)


class Config:
    """KenLM's settings for loading. None of them changes a score, and here none has an effect."""

    load_method = LoadMethod.POPULATE_OR_READ
    show_progress = True
    arpa_complain = ARPALoadComplain.ALL


@dataclass(frozen=True, repr=False, slots=True)
class FullScoreReturn:
    """A word's log10 probability, the length of the n-gram that gave it, and whether the word is unknown."""

    log_prob: float
    ngram_length: int
    oov: bool

    def __repr__(self) -> str:
        return f"FullScoreReturn({float(self.log_prob)!r}, {self.ngram_length!r}, {self.oov!r})"


@total_ordering
class State:
    """What a model remembers of the words so far. Equal states have equal futures. A new one has no context."""

    _context: tuple[int, ...] = ()

    def _key(self) -> tuple[int, ...]:
        return self._context if max(self._context, default=-1) >= 0 else ()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, State) else NotImplemented

    def __lt__(self, other: "State") -> bool:
        return self._key() < other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def _encoded(text: str | bytes) -> bytes:
    if not isinstance(text, str | bytes):
        raise TypeError(f"Cannot convert {type(text)} to string")
    return text.encode() if isinstance(text, str) else text


class Model:
    """A language model with KenLM's methods. Scores are log10.

    Args:
        path: A KenLM binary, ARPA or `.dgm` file. If it cannot be used, the error is an OSError.
        config: Has no effect.

    Attributes:
        order: The length of the longest n-grams.
        path: The file's absolute path, as bytes.

    Examples:
        >>> import dirigram as dg
        >>> from dirigram import kenlm
        >>> dg.train(["a b", "a c"], 2, "kneser-ney").save("model.bin")
        >>> round(kenlm.Model("model.bin").score("a b"), 2)
        -0.86
    """

    def __init__(self, path: str | bytes | os.PathLike[str], config: Config | None = None) -> None:
        self.path = os.path.abspath(os.fsencode(path))
        try:
            self._parts = parts = load_with_start(os.fsdecode(path))
        except InputError as error:
            raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({error})") from None
        self.order = parts.predictor.order

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.path,)

    def __contains__(self, word: str | bytes) -> bool:
        parts = self._parts
        word = word if isinstance(word, str) else _encoded(word).decode(errors="backslashreplace")
        return parts.words.index.get(parts.tokenizer.token(word), UNK) != UNK

    @cached_property
    def _line_sums(self) -> Callable[[bytes, bool, bool], tuple[float, int, float, int]]:
        return as_written.bind(as_written.sums, self._parts, (math.nan, 0, 0.0, 0))

    @cached_property
    def _line_tokens(self) -> Callable[[bytes, bool, bool], list[tuple[float, int, bool]]]:
        return as_written.bind(as_written.tokens, self._parts, [])

    def _words(self, line: bytes) -> list[str]:
        return self._parts.tokenizer.split(line.decode(errors="backslashreplace"))

    def _sums(self, line: bytes, bos: bool, eos: bool) -> tuple[float, int, float, int]:
        """As `as_written.sums`, for any sentence."""
        sums = self._line_sums(line, bos, eos)
        if sums[0] == sums[0]:
            return sums
        tokens = list(self.full_scores(line, bos, eos))
        unknown = [logp for logp, _, oov in tokens if oov]
        total = sum((np.float32(logp) for logp, _, _ in tokens), np.float32(0))
        return float(total), len(tokens), sum(unknown), len(unknown)

    def score(self, sentence: str | bytes, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence.

        Args:
            sentence: Words with spaces between them.
            bos: Whether `<s>` is the first word's context.
            eos: Whether to score `</s>` after the last word.
        """
        return self._sums(sentence.encode() if type(sentence) is str else _encoded(sentence), bos, eos)[0]

    def perplexity(self, sentence: str | bytes) -> float:
        """The perplexity of a sentence, whose end counts as a token."""
        total, tokens, _, _ = self._sums(_encoded(sentence), True, True)
        return 10.0 ** (-total / tokens)

    def full_scores(
        self, sentence: str | bytes, bos: bool = True, eos: bool = True
    ) -> Iterator[tuple[float, int, bool]]:
        """For each token: its log10 probability, the length of the n-gram that gave it, and whether it is unknown.

        Args:
            sentence: Words with spaces between them.
            bos: Whether `<s>` is the first word's context.
            eos: Whether to score `</s>` after the last word.
        """
        line, parts = _encoded(sentence), self._parts
        if not (tokens := [*self._line_tokens(line, bos, eos)]):
            state = parts.opening if bos else parts.predictor.empty_state
            for word in self._words(line) + ["</s>"] * bool(eos):
                logp, length, oov, state = as_written.stepped(parts, state, word)
                tokens.append((logp, length, oov))
        yield from tokens

    def BeginSentenceWrite(self, state: State) -> None:
        """Make `state` that of the start of a sentence."""
        state._context = self._parts.opening

    def NullContextWrite(self, state: State) -> None:
        """Make `state` that of no context."""
        state._context = self._parts.predictor.empty_state

    @cached_property
    def _stepping(self) -> tuple[Callable[..., Any], int, Callable[..., Any], int | None, tuple[int, ...]]:
        """The fourth item is the id of any word that the index lacks, if it is as simple as that."""
        parts = self._parts
        unknown = None if parts.speller or type(parts.tokenizer) is not Tokenizer else UNK
        return (
            parts.predictor.stepper,
            parts.predictor.address,
            parts.words.index.get,
            unknown,
            parts.predictor.empty_state,
        )

    @cached_property
    def _ngram_length(self) -> Callable[..., int]:
        return entry_point(ngram_length, 0, self._parts.predictor.empty_state, 0)

    def BaseScore(self, in_state: State, word: str, out_state: State) -> float:
        """The log10 probability of a word after `in_state`. The state after the word is written to `out_state`."""
        stepper, address, find, unknown, empty = self._stepping
        try:
            if type(word) is str:
                logp, out_state._context = stepper(address, in_state._context or empty, find(word, unknown))
                return logp
        except BAD_STATE:
            pass  # the general path serves, or names the cause
        return self.BaseFullScore(in_state, word, out_state).log_prob

    def BaseFullScore(self, in_state: State, word: str, out_state: State) -> FullScoreReturn:
        """As `BaseScore`, with the length of the n-gram and whether the word is unknown.

        Args:
            in_state: The state before the word.
            word: One token.
            out_state: Is set to the state after the word.
        """
        if not (isinstance(word, str) and isinstance(in_state, State) and isinstance(out_state, State)):
            raise TypeError("the arguments are a State, a str and a State")
        stepper, address, find, unknown, empty = self._stepping
        context, index = in_state._context or empty, find(word, unknown)
        try:
            logp, out_state._context = stepper(address, context, index)
            return FullScoreReturn(logp, self._ngram_length(address, context, index), index == UNK)
        except BAD_STATE:
            pass  # as in BaseScore
        logp, length, oov, out_state._context = as_written.stepped(self._parts, context, word)
        return FullScoreReturn(logp, length, oov)


class LanguageModel(Model):
    """KenLM's older name for `Model`."""
