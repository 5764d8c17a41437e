"""What an adapter has learned, in ids: the cache model with its history, and the new words."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.new_words import NewWords
from dirigram.lm.parts import Parts
from dirigram.mixtures.adapted import AdaptedPredictor, WordClasses
from dirigram.mixtures.cache import CacheModel, default_gate
from dirigram.mixtures.gate import Tokens
from dirigram.mixtures.history import History
from dirigram.mixtures.seating import ORDER
from dirigram.mixtures.snapshots import Snapshot
from dirigram.tables.logarithms import linear
from dirigram.text.vocabulary import SPECIAL_WORDS

_HASHED_CLASSES = 1021  # without classes, the gate tells words apart by their ids modulo this
_LEAST_SPELLING = -150.0  # a log10 below this is carried apart, so that a long new word does not underflow


class Prepared(NamedTuple):
    """What the trained model says about some text. Unlike adaptation, this can be computed in any order."""

    tokens: Tokens
    new_words: list[str]  # the word behind each UNK, if new words are learned
    spelling: np.ndarray  # each one's log10 share of the probability of <unk>


def word_classes(model: Parts, ids: np.ndarray) -> np.ndarray:
    return model.classes.mixture.classes[0, ids] if model.classes else ids % np.uint32(_HASHED_CLASSES)


def trained_tokens(model: Parts, ids: np.ndarray) -> Tokens:
    if model.classes:
        return model.classes.mixture.read(ids)
    logp, length = model.predictor.score(ids)
    return Tokens.of(ids, linear(logp))._replace(length=length, word_class=word_classes(model, ids))


def spelling_of(model: Parts, words: list[str]) -> np.ndarray:
    """Each word's log10 share of `<unk>`. A closed vocabulary has no spelling model, so every byte is as likely."""
    if words and model.speller:
        return model.speller.shares(words)
    lengths = [0 if word in SPECIAL_WORDS else len(word.encode()) + 1 for word in words]
    return np.array(lengths) * -math.log10(257)


def shares_of(spelling: np.ndarray) -> np.ndarray:
    return 10 ** np.maximum(spelling, _LEAST_SPELLING)


def with_spelling(logp: np.ndarray, spelling: np.ndarray) -> np.ndarray:
    """The scores of new words, with the part that `shares_of` left out wherever the cache had nothing to add."""
    return logp + np.where(logp < _LEAST_SPELLING, np.minimum(spelling - _LEAST_SPELLING, 0), 0)


class AdapterMemory:
    def __init__(self, model: Parts) -> None:
        self.model = model
        gate = model.classes.adaptation_gate if model.classes else default_gate(_HASHED_CLASSES)
        self.cache = CacheModel(gate, has_classes=bool(model.classes))
        self.history, self.new_words = History(self.cache), NewWords(len(model.words))

    @cached_property
    def predictor(self) -> AdaptedPredictor:
        """It follows what is learned, at one address."""
        model = self.model
        classes = WordClasses(word_classes(model, np.arange(len(model.words), dtype=np.uint32)))
        if model.classes:
            view, table = model.classes.mixture.view, model.classes.mixture.class_tables[0]
            classes = WordClasses(classes.of_word, view.emission[:, 0].copy(), table, slice(*view.state_bounds[1:3]))
        predictor = AdaptedPredictor(model.predictor, self.cache, classes)
        predictor.set_new_words(self.new_words.shares[: len(self.new_words.words)])
        return predictor

    def _share_new_words(self) -> None:
        if "predictor" in vars(self):
            self.predictor.set_new_words(self.new_words.shares[: len(self.new_words.words)])

    def _free_new_words(self) -> None:
        self.new_words.keep(self.history.base.word, self.history.before, self.history.words)

    def known(self, ids: np.ndarray) -> np.ndarray:
        """With `<unk>` for each new word."""
        return np.where(ids < self.new_words.first, ids, np.uint32(UNK))

    def sentence(self) -> list[int]:
        """The last ids of the unfinished sentence, if there is one."""
        length = max(self.model.predictor.order, ORDER) + 1
        ids = [*self.history.before[-length:].tolist(), *self.history.words[-length:].tolist()][-length:]
        while BOS in ids[1:]:
            del ids[: ids.index(BOS, 1)]
        return [] if ids[-1:] == [EOS] else ids

    def reset(self) -> None:
        self.history.begin(self.cache.empty, np.empty(0, np.uint32))
        self.new_words = NewWords(self.new_words.first)
        self._share_new_words()

    def observe(self, prepared: Prepared, documents: Iterable[int] = ()) -> np.ndarray:
        """The adapted score of each token. A new document begins at each of the given positions."""
        tokens, base = prepared.tokens, self.history.base
        places = np.flatnonzero(tokens.word == UNK) if prepared.new_words else np.empty(0, np.int64)
        shares = []
        if len(places):
            tokens, shares = tokens._replace(word=tokens.word.copy()), shares_of(prepared.spelling).tolist()
            tokens.probability[places] *= shares
            tokens.emission[places] *= shares
        edges = [0, *documents, len(tokens.word)]
        firsts = places.searchsorted(edges).tolist()
        probability = np.empty(len(tokens.word))
        for number in range(len(edges) - 1):
            if number:
                self.reset()
            if (new := slice(*firsts[number : number + 2])).start < new.stop:
                tokens.word[places[new]] = list(map(self.new_words.add, prepared.new_words[new], shares[new]))
                self._share_new_words()
            start, stop = edges[number : number + 2]
            probability[start:stop] = self.history.read(tokens.part(start, stop))
        if self.history.base is not base:
            self._free_new_words()
        with np.errstate(divide="ignore"):
            logp = np.log10(probability)
        if len(places):
            logp[places] = with_spelling(logp[places], prepared.spelling)
        return logp

    def rewind(self, size: int) -> None:
        """Keep only the first `size` words of the history."""
        self.history.rewind(size)
        self._free_new_words()

    def rewrite(self, base: Snapshot, before: np.ndarray, words: np.ndarray) -> None:
        """Become what reading `words` after a snapshot makes it. `before` is their context."""
        ids = np.concatenate([before, words])
        tokens, new = trained_tokens(self.model, self.known(ids))._replace(word=ids), ids >= self.new_words.first
        for column in tokens.probability, tokens.emission:
            column[new] *= self.new_words.shares[ids[new] - self.new_words.first]
        self.history.begin(base, before)
        self.history.read(tokens.part(len(before), len(ids)))
        self._free_new_words()
        self._share_new_words()

    def forget(self, phrases: list[list[int]]) -> None:
        """Take each phrase out of the history, and its longest n-grams and its new words out of the older counts."""
        base, before, words = self.history.base, self.history.before, self.history.words
        for phrase in phrases:
            ngrams = [*sliding_window_view(phrase, min(len(phrase), ORDER)).tolist()]
            base = base.without(ngrams + [[word] for word in phrase if word >= self.new_words.first])
            joined = np.concatenate([before, words])
            while not (kept := _outside(joined, phrase)).all():
                before, joined = before[kept[: len(before)]], joined[kept]
            words = joined[len(before) :]
        self.rewrite(base, before, words[_outside(words, [BOS, EOS])])


def _outside(ids: np.ndarray, phrase: list[int]) -> np.ndarray:
    """The mask of the ids that are part of no occurrence of the phrase."""
    starts = np.arange(len(ids) - len(phrase) + 1)
    for offset, word in enumerate(phrase):
        starts = starts[ids[starts + offset] == word]
    outside = np.ones(len(ids), bool)
    outside[np.add.outer(starts, np.arange(len(phrase)))] = False
    return outside
