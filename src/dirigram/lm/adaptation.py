"""Adapting a trained model to the document that it is reading."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.distributing import model_map
from dirigram.lm.evaluation import Totals, sentence_batches, sentence_sums, totals
from dirigram.lm.parts import Parts
from dirigram.mixtures.cache import CacheModel, default_gate
from dirigram.mixtures.gate import Candidates, Tokens
from dirigram.runtime.threads import parallel_map
from dirigram.tables.logarithms import linear
from dirigram.tables.predictor import likeliest
from dirigram.text.reading import Block, Piece, drop_blank
from dirigram.text.sentences import Sentence, sentence_bytes, token_string
from dirigram.text.vocabulary import SPECIAL_WORDS

_HASHED_CLASSES = 1021  # without classes, the gate tells words apart by their ids modulo this
_LEAST_SPELLING = -150.0  # a log10 below this is carried apart, so that a long new word does not underflow


class _Prepared(NamedTuple):
    """What the trained model says about some text. Unlike adaptation, this can be computed in any order."""

    tokens: Tokens
    new_words: list[str]  # the word behind each UNK, if new words are learned
    spelling: np.ndarray  # each one's log10 share of the probability of <unk>


def _tokens(model: Parts, ids: np.ndarray) -> Tokens:
    if model.classes:
        return model.classes.mixture.read(ids)
    logp, length = model.predictor.score(ids)
    return Tokens.of(ids, linear(logp))._replace(length=length, word_class=ids % np.uint32(_HASHED_CLASSES))


def _candidates(model: Parts, context: list[int]) -> Candidates:
    if model.classes:
        return model.classes.mixture.candidates(context)
    return Candidates(model.predictor.weights(model.predictor.state(context)))


def _shared_out(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """One more probability for each share, taken out of that of `<unk>`."""
    result = np.append(probabilities, probabilities[UNK] * shares)
    result[UNK] *= max(1 - shares.sum(), 0)
    return result


def _spelling(model: Parts, words: list[str]) -> np.ndarray:
    """A closed vocabulary has no spelling model, so there every byte is equally likely."""
    if words and model.speller:
        return model.speller.shares(words)
    lengths = [0 if word in SPECIAL_WORDS else len(word.encode()) + 1 for word in words]
    return np.array(lengths) * -math.log10(257)


def _prepare(model: Parts, ids: np.ndarray, data: bytes, learns_words: bool) -> _Prepared:
    new_words = model.words.unknown_words(data) if learns_words and UNK in ids else []
    return _Prepared(_tokens(model, ids), new_words, _spelling(model, new_words))


def prepare_block(model: Parts, block: Block) -> tuple[_Prepared, np.ndarray]:
    """For `Adapter.observe`: the block without its blank lines, and where in that its documents start."""
    ids, documents = drop_blank(model.words.encode(block.data, keep_blank=True), block.documents)
    return _prepare(model, ids, block.data, bool(model.speller)), documents


def _prepare_piece(model: Parts, piece: Piece) -> tuple[_Prepared, np.ndarray, int, int]:
    prepared, documents = prepare_block(model, block := piece.read())
    return prepared, documents, model.characters(prepared.tokens.word, block.data), piece.size


def adapted_totals(model: Parts, pieces: Iterable[Piece], client: Any = None) -> Iterator[tuple[Totals, int]]:
    """Each piece's sums and size. Every document starts afresh."""
    adapter = Adapter(model)
    for prepared, documents, characters, size in model_map(model, _prepare_piece, pieces, client):
        yield totals(prepared.tokens.word, adapter.observe(prepared, documents.tolist()), characters), size


class Adapter:
    """A model that learns from the one document that it is fed; `lm.adapt()` makes it. Scores are log10.

    The trained model never changes, so any number of adapters can share it. One adapter serves one thread.
    """

    def __init__(self, model: Parts, new_words: bool = False) -> None:
        self._model = model
        self._learns_words = new_words or bool(model.speller)
        if model.classes:
            self._cache = CacheModel(model.classes.adaptation_gate, has_classes=True)
        else:
            self._cache = CacheModel(default_gate(_HASHED_CLASSES), has_classes=False)
        self._new_words: dict[str, tuple[int, float]] = {}  # each one's id and spelling, in order of id
        self._context: list[int] = []  # the last ids of the unfinished sentence

    def __repr__(self) -> str:
        return f"<adapter of a {self._model.kind} model>"

    def reset(self) -> None:
        """Forget everything, to begin a new document."""
        self._cache.reset()
        self._new_words, self._context = {}, []

    def feed(self, word: str) -> float:
        """Score the next token, and then learn from it. `</s>` ends a sentence, and the next begins by itself."""
        word = token_string(word, self._model.tokenizer)
        index = self._model.id(word)
        if index == BOS:
            raise InputError("a sentence begins by itself; feed </s> to end the one before")
        ids = [*self._sentence(), index]
        tokens = _tokens(self._model, np.array(ids, np.uint32)).part(len(ids) - 1, len(ids))
        new_words = [word] if index == UNK and self._learns_words else []
        logp = self.observe(_Prepared(tokens, new_words, _spelling(self._model, new_words)))
        self._context = [] if index == EOS else ids[-self._model.predictor.order :]
        return float(logp[0])

    def feed_sentences(self, sentences: Iterable[Sentence]) -> np.ndarray:
        """Feed whole sentences, far faster than token by token. Returns the score of each.

        A blank line gets the trained model's score and teaches nothing, so the others score as in `evaluate`.
        """
        if self._context[-1:] not in ([], [BOS]):
            raise InputError("a sentence is unfinished; feed </s> before feeding whole sentences")
        scores = [np.empty(0)]
        for prepared, blank in parallel_map(self._prepare_sentences, sentence_batches(sentences)):
            scores.append(np.full(len(blank), self._model.step(self._model.opening, "</s>")[0] if blank.any() else 0.0))
            if blank.all():
                continue
            ids, begun = prepared.tokens.word, len(self._context)
            logp = self.observe(prepared._replace(tokens=prepared.tokens.part(begun, len(ids))))
            scores[-1][~blank] = sentence_sums(ids, np.concatenate([np.zeros(begun), logp], dtype=np.float32))
            self._context = []
        return np.concatenate(scores)

    def distribution(self) -> np.ndarray:
        """The probability of each word of the model's `vocabulary` as the next token. `<unk>` includes new words."""
        probabilities, size = self._probabilities(), len(self._model.words)
        probabilities[UNK] += probabilities[size:].sum()
        return probabilities[BOS + 1 : size] / probabilities[:size].sum()

    def predict(self, k: int = 5, prefix: str = "") -> list[tuple[str, float]]:
        """The `k` likeliest next words that start with `prefix`, new words among them. Never `<unk>`."""
        count, prefix, known = whole_number("k", k), self._model.tokenizer.token(prefix), self._model.words.words
        if not count:
            return []
        new = list(self._new_words)
        allowed = np.append(
            self._model.starting_with(prefix), np.array([word.startswith(prefix) for word in new], bool)
        )
        ids, probabilities = likeliest(self._probabilities(), count, allowed)
        words = [known[index] if index < len(known) else new[index - len(known)] for index in ids.tolist()]
        return list(zip(words, probabilities.tolist(), strict=True))

    def _sentence(self) -> list[int]:
        """The context, after beginning a sentence if none is under way."""
        if not self._context:
            self._cache.read(_tokens(self._model, np.array([BOS], np.uint32)))
            self._context = [BOS]
        return self._context

    def _prepare_sentences(self, sentences: list[Sentence]) -> tuple[_Prepared, np.ndarray]:
        """The sentences that have words, and the mask of the others."""
        data = sentence_bytes(sentences, self._model.tokenizer)
        ids = self._model.words.encode(data, keep_blank=True)
        blank = ids[np.flatnonzero(ids == BOS) + 1] == EOS
        return _prepare(self._model, drop_blank(ids, np.empty(0, np.int64))[0], data, self._learns_words), blank

    def _probabilities(self) -> np.ndarray:
        """By id, and then for each new word, whose share is taken out of `<unk>`."""
        candidates = _candidates(self._model, self._sentence())
        if self._new_words:
            shares = 10 ** np.array([spelling for _, spelling in self._new_words.values()])
            candidates = candidates._replace(probability=_shared_out(candidates.probability, shares))
            if self._model.classes:
                word_class = np.append(candidates.word_class, candidates.word_class[UNK].repeat(len(shares)))
                candidates = candidates._replace(
                    word_class=word_class, emission=_shared_out(candidates.emission, shares)
                )
        return self._cache.distribution(candidates)

    def observe(self, prepared: _Prepared, documents: Iterable[int] = ()) -> np.ndarray:
        """The adapted score of each token. A new document begins at each of the given positions."""
        tokens = prepared.tokens
        places = np.flatnonzero(tokens.word == UNK) if prepared.new_words else np.empty(0, np.int64)
        if len(places):
            tokens = tokens._replace(word=tokens.word.copy())
            shares = 10 ** np.maximum(prepared.spelling, _LEAST_SPELLING)
            tokens.probability[places] *= shares
            tokens.emission[places] *= shares
        edges = [0, *documents, len(tokens.word)]
        firsts = np.searchsorted(places, edges).tolist()
        probability = np.empty(len(tokens.word))
        for number in range(len(edges) - 1):
            if number:
                self.reset()
            for new in range(firsts[number], firsts[number + 1]):
                tokens.word[places[new]] = self._new_id(prepared.new_words[new], prepared.spelling[new])
            start, stop = edges[number : number + 2]
            probability[start:stop] = self._cache.read(tokens.part(start, stop))
        with np.errstate(divide="ignore"):
            logp = np.log10(probability)
        unseated = logp[places] < _LEAST_SPELLING
        logp[places] += np.where(unseated, np.minimum(prepared.spelling - _LEAST_SPELLING, 0), 0)
        return logp

    def _new_id(self, word: str, spelling: float) -> int:
        if word in SPECIAL_WORDS:
            return UNK
        return self._new_words.setdefault(word, (len(self._model.words) + len(self._new_words), spelling))[0]
