"""From text as it is typed to the likeliest ways of finishing its last word."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.lm.new_words import NewWords
from dirigram.lm.pieces import PieceCompleter
from dirigram.tables.predictor import Predictor
from dirigram.tables.shortlist import best_of
from dirigram.text.prefixes import PrefixIndex, is_word, spelled
from dirigram.text.tokenizer import Tokenizer, utf8
from dirigram.text.vocabulary import Vocabulary

_FEW_WORDS = 300  # up to here, stepping with each word beats reading all that a context lists
_MASKS = 128  # each takes a byte for every word
_IMPOSSIBLE = 10**NEVER
_LETTER = "A"  # typed after the text, it ends up in the word that is being typed


class Request(NamedTuple):
    count: int  # type: ignore[assignment]
    ignore_case: bool
    punctuation: bool


def _last_line(text: str, words: int) -> str:
    """The end of the last line: at least so many words, if it has them."""
    if not isinstance(text, str):
        raise InputError(f"complete takes the text as typed, a str, not {type(text).__name__}; for tokens, use predict")
    line = text[text.rfind("\n") + 1 :]
    first, *rest = line.rsplit(None, words) or [""]
    return line[len(first) :] if len(rest) == words else line


class Completer:
    """The indexes of one vocabulary. A model and all its adapters share them."""

    def __init__(self, words: Vocabulary, tokenizer: Tokenizer) -> None:
        self._words, self._tokenizer = words, tokenizer
        self._index: Callable[[bool, bool], PrefixIndex] = lru_cache(4)(self._make_index)
        self._mask: Callable[[PrefixIndex, range], np.ndarray] = lru_cache(_MASKS)(self._make_mask)
        self._pieces = lru_cache(4)(partial(PieceCompleter, words, tokenizer))

    def _make_index(self, ignore_case: bool, punctuation: bool) -> PrefixIndex:
        numbered = enumerate(self._words.words[UNK + 1 :], UNK + 1)
        offered = {number: spelled(word, ignore_case) for number, word in numbered if punctuation or is_word(word)}
        return PrefixIndex(offered | ({EOS: "</s>"} if punctuation else {}))

    def _make_mask(self, index: PrefixIndex, span: range) -> np.ndarray:
        allowed = np.zeros(len(self._words), bool)
        allowed[index.ids(span)] = True
        return allowed

    def complete(
        self, predictor: Predictor, text: str, k: int, ignore_case: bool, punctuation: bool, new: NewWords | None = None
    ) -> list[tuple[str, float]]:
        """`new` are an adapter's words, if the predictor is an adapter's."""
        tokenizer = self._tokenizer
        sentence = tokenizer.sentences(_last_line(text, predictor.order + 2) + _LETTER)[-1]
        if not (count := whole_number("k", k)):
            return []
        if tokenizer.subwords or tokenizer.name == "chars":
            return self._pieces(ignore_case, punctuation).complete(predictor, sentence[: -len(_LETTER)], count)
        *tokens, last = map(bytes.decode, tokenizer.separate(utf8(sentence)).split())
        known = self._words.index
        ids = [known[token] if token in known else new.id(token) if new else UNK for token in tokens]
        offers = self.top(predictor, [BOS, *ids], last[: -len(_LETTER)], Request(count, ignore_case, punctuation), new)
        return [offer for offer in offers if offer[1] > _IMPOSSIBLE]

    def top(
        self, predictor: Predictor, context: list[int], prefix: str, request: Request, new: NewWords | None = None
    ) -> list[tuple[str, float]]:
        """The likeliest tokens that start with a prefix."""
        count, ignore_case, punctuation = request
        index, prefix, state = (
            self._index(ignore_case, punctuation),
            spelled(prefix, ignore_case),
            predictor.state(context),
        )
        span, known = index.span(prefix), self._words.words
        extra = new.starting_with(prefix, ignore_case, punctuation) if new and new.words else np.empty(0, np.int64)
        if not (count := min(count, len(span) + len(extra))):
            return []
        if len(span) + len(extra) <= _FEW_WORDS:
            ids, probabilities = best_of(predictor, state, count, np.concatenate([index.ids(span), extra]))
        else:
            allowed = self._mask(index, span)
            if new and new.words:
                allowed = np.concatenate([allowed, np.zeros(len(new.words), bool)])
                allowed[extra] = True
            ids, probabilities = predictor.top(state, count, allowed)
        words = [new.words[each - len(known)] if new and each >= len(known) else known[each] for each in ids.tolist()]
        return list(zip(words, probabilities.tolist(), strict=True))
