"""All that the search knows about the language, as arrays: labels, lexicon, unknown words."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from dirigram.decoding.fit import CHARACTERS, LABELS, PIECES, WORDS, gap_token, normalised, unit_of
from dirigram.decoding.labels import Labels
from dirigram.decoding.pieces import Pieces, new_pieces
from dirigram.decoding.trie import SpellingTrie, spelling_trie
from dirigram.errors import InputError
from dirigram.ids import BOS, NEVER, UNK
from dirigram.lm.parts import Parts
from dirigram.lm.searchable import Searchable
from dirigram.search.beam import NONE
from dirigram.tables.logarithms import LN10
from dirigram.tables.table import ADVANCE
from dirigram.text.vocabulary import SPECIAL_WORDS, spell


class LabelSpellings(NamedTuple):
    """Of the labels. Those of label i lie between bounds i and i + 1."""

    blank: int
    opens: np.ndarray
    letter_bounds: np.ndarray
    letters: np.ndarray
    token_bounds: np.ndarray
    tokens: np.ndarray  # the ids that the model steps by as soon as the label is read
    gap: int  # the id that a model of characters has between words, or NONE


class ListedWords(NamedTuple):
    """The listed words. All values are log10."""

    trie: SpellingTrie
    ids: np.ndarray  # of each entry, in a model of words
    lookahead: np.ndarray  # for each node, the best unigram score of the words that it can become
    is_closed: bool  # no other word is allowed
    unknown_unigram: float
    listed_share: float  # of `<unk>`, for a listed word that the model lacks: it is as likely as the rarest word
    letter_share: float  # of `<unk>`, for each letter of any other word: all letters are equally likely


class SpellerView(NamedTuple):
    """The spelling model of an open vocabulary, which then gives the shares of `<unk>`. Address 0 means none."""

    address: int
    opening: np.ndarray  # its state at the start of a word
    word_share: float  # log10, added once for each word
    foreign_share: float  # and for each character that it has never seen


class Language(NamedTuple):
    unit: int
    spellings: LabelSpellings
    lexicon: ListedWords
    speller: SpellerView
    pieces: Pieces  # the subwords of a model of PIECES, or the characters of the speller


def new_language(model: Searchable, labels: Labels, words: Sequence[str] | None) -> Language:
    """`words` is the lexicon. The result holds addresses inside the model, which the caller keeps alive."""
    parts, table = model.parts, model.parts.backoff.table
    unigrams = table.weights(table.empty_state)
    unit = unit_of(parts, labels, unigrams)
    if model.new_words:
        unigrams = model.predictor.weights(model.predictor.empty_state)
    spellings = _spellings(model, labels, unit)
    speller, pieces = _speller(parts if unit == WORDS else None)
    lexicon = _lexicon(model, spellings, words, unit, np.log10(np.maximum(unigrams, 10**NEVER)), labels)
    return Language(unit, spellings, lexicon, speller, _subwords(parts) if unit == PIECES else pieces)


def _joined(lists: Sequence[Iterable[int]], dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    rows = list(map(list, lists))
    return np.array([0, *accumulate(map(len, rows))]), np.array(list(chain.from_iterable(rows)), dtype)


def _spellings(model: Searchable, labels: Labels, unit: int) -> LabelSpellings:
    parts = model.parts
    texts = [normalised(parts.tokenizer, text) for text in labels.texts]
    letters = [text.encode() or raw for text, raw in zip(texts, labels.letters, strict=True)]
    tokens: Sequence[Iterable[str]] = [()] * len(labels)
    if unit == CHARACTERS:
        tokens = texts
    elif unit == LABELS:
        tokens = [
            [name] * bool(text or opens) for name, text, opens in zip(labels.names, letters, labels.opens, strict=True)
        ]
    gap = gap_token(parts) if unit == CHARACTERS and labels.have_boundary else None
    ids = _joined([map(model.id, each) for each in tokens], np.int64)
    return LabelSpellings(
        labels.blank, np.array(labels.opens), *_joined(letters, np.uint8), *ids, parts.id(gap) if gap else NONE
    )


def _entries(model: Searchable, words: Sequence[str] | None, unit: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The listed words' spellings, offsets and ids. Without a lexicon, a model of words lists its own."""
    known, first = model.parts.words, UNK + 1
    if words is None and unit == WORDS:
        blob, offsets = spell(model.new_words)
        ids = np.array([*range(first, len(known)), *model.new_words.values()], np.int64)
        return np.append(known.blob, blob), np.append(known.offsets[first:-1], len(known.blob) + offsets), ids
    words = [normalised(model.parts.tokenizer, word) for word in words or () if word not in SPECIAL_WORDS]
    ids = known.find(words).astype(np.int64)
    for place in np.flatnonzero(ids == UNK).tolist():
        ids[place] = model.new_words.get(words[place], UNK)
    if unit == WORDS and (ids == UNK).all():
        raise InputError("the model knows no word of the lexicon; check that they have the same case")
    return *spell(words), ids


def _lexicon(
    model: Searchable,
    spellings: LabelSpellings,
    words: Sequence[str] | None,
    unit: int,
    unigrams: np.ndarray,
    labels: Labels,
) -> ListedWords:
    """Words that the labels cannot spell are left out."""
    blob, offsets, ids = _entries(model, words, unit)
    foreign = np.concatenate([[0], np.cumsum(~np.isin(np.arange(256), spellings.letters)[blob])])
    trie = spelling_trie(blob, offsets, np.flatnonzero(np.diff(foreign[offsets]) == 0))
    unknown, rarest = float(unigrams[UNK]), float(unigrams[UNK + 1 : len(model.parts.words)].min(initial=0))
    listed_share = min(rarest - unknown, 0.0)
    lookahead = trie.best_below(np.where(ids == UNK, unknown + listed_share, unigrams[ids])).astype(np.float32)
    letter_share = -math.log10(len(set("".join(labels.texts))) + 1)
    return ListedWords(trie, ids, lookahead, bool(words), unknown, listed_share, letter_share)


def _speller(parts: Parts | None) -> tuple[SpellerView, Pieces]:
    """Only a spelling model can be stepped by a kernel. With any other base measure, letters are equally likely."""
    measure: Any = parts and parts.speller and parts.speller.measure
    if not (parts and parts.speller and hasattr(measure, "alphabet") and hasattr(measure, "log_nonempty")):
        return SpellerView(0, np.empty(0, np.int64), 0.0, 0.0), new_pieces()
    table, alphabet = measure.table, measure.alphabet
    word_share = -measure.log_nonempty / LN10 - math.log10(parts.speller.new_mass or 1)
    speller = SpellerView(table.bound(ADVANCE), np.array(table.state([BOS])), word_share, -math.log10(alphabet.others))
    return speller, new_pieces(list(map(chr, alphabet.points)), range(UNK + 1, alphabet.size))


def _subwords(parts: Parts) -> Pieces:
    tokenizer: Any = getattr(parts.tokenizer, "inner", parts.tokenizer)
    processor = tokenizer.processor
    special = processor.is_control, processor.is_unknown, processor.is_byte, processor.is_unused
    numbers = [number for number in range(len(processor)) if not any(test(number) for test in special)]
    pieces = processor.id_to_piece(numbers)
    return new_pieces(pieces, list(map(parts.id, pieces)), list(map(processor.get_score, numbers)))
