"""`LanguageModel.restricted` and `with_words`: fitting a model to a list of words."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.lm.distilling import distilled
from dirigram.lm.options import VocabularySpec, check_vocabulary
from dirigram.lm.parts import Parts
from dirigram.tables import new_words
from dirigram.tables.restricting import restrict
from dirigram.text.files import display_name, read_lines
from dirigram.text.sentences import token_string
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary, united
from dirigram.text.word_lists import listed_vocabulary

WordsToAdd = Mapping[str, str | None] | Iterable[str] | str | os.PathLike[str]

_CSV_ROW = re.compile(r"[^,;]*[^\d,;][^,;]*[,;][^,;]*")


def restricted(parts: Parts, words: VocabularySpec | Vocabulary, encoding: str) -> Parts:
    model = parts.backoff
    lexicon = words if isinstance(words, Vocabulary) else check_vocabulary(words, parts.tokenizer, encoding)
    if lexicon is None:
        raise InputError("give the words to keep: a list, a file with one on each line, or their number")
    table = (distilled(parts).backoff if parts.classes else model).table.listed("restricting to a lexicon")
    if isinstance(lexicon, int):
        kept = np.argsort(-table.distribution(table.empty_state)[UNK + 1 :], kind="stable")[:lexicon] + UNK + 1
    elif (kept := model.words.find(lexicon)).max() <= UNK:
        raise InputError(f"the model has none of the lexicon's words, such as {lexicon.word(UNK + 1)!r:.60}")
    ids = np.union1d(np.arange(UNK + 1), kept)
    fewer = model.words.select(ids)
    if isinstance(lexicon, Vocabulary) and lexicon.capital_unk:
        fewer = Vocabulary(fewer.blob, fewer.offsets, capital_unk=True)
    backoff = Backoff(fewer, model.tokenizer, restrict(table, ids, unknown_ngrams=False))
    return Parts(backoff, speller=parts.speller and parts.speller.updated(fewer, np.ones(len(fewer), bool)))


def with_words(parts: Parts, words: WordsToAdd, weight: float, encoding: str) -> Parts:
    if isinstance(weight, bool) or not (isinstance(weight, Real) and 0 < weight < math.inf):
        raise InputError(f"the weight must be a positive number, not {weight!r:.80}")
    given = _checked(parts, _read(words, encoding) if isinstance(words, str | os.PathLike) else words)
    more, table = united([parts.words, listed_vocabulary(given)]), parts.backoff.table.listed("adding words")
    patterns = np.array([new_words.RARE if like is None else parts.words.index[like] for like in given.values()])
    likeness = new_words.Likeness(more.find(given).astype(np.int64), patterns)
    backoff, classes = Backoff(more, parts.tokenizer, new_words.with_words(table, likeness, weight)), parts.classes
    if classes:  # a new word joins the classes of its pattern, or those that hold the most rare words
        old = classes.mixture.classes
        commonest = [np.bincount(row).argmax() for row in old[:, new_words.rare_words(table)]]
        added = np.column_stack([old, commonest])[:, patterns[likeness.words >= len(parts.words)]]
        classes = classes.with_tables(backoff.table, classes.models, np.hstack([old, added]))
    return Parts(backoff, classes, parts.speller and parts.speller.over(more))


def _read(path: str | os.PathLike[str], encoding: str) -> dict[str, str | None]:
    """Lines of a word, and perhaps the word that it is like."""
    words: dict[str, str | None] = {}
    for number, line in enumerate(read_lines(path, encoding), 1):
        fields = [field.decode() for field in line.encode().split()]
        if len(fields) > 2:
            problem = f"expected a word, and perhaps the word that it is like, not {line.strip()!r:.60}"
            raise InputError(f"{display_name(path)}, line {number}: {problem}")
        if fields:
            words[fields[0]] = fields[1] if fields[1:] else None
    if 2 * len(rows := list(filter(_CSV_ROW.fullmatch, words))) > len(words):
        raise InputError(
            f"{display_name(path)} has rows such as {rows[0]!r:.60}; put a space or a tab between a word and the word "
            "that it is like"
        )
    return words


def _checked(parts: Parts, words: Any) -> dict[str, str | None]:
    """Each word as the model spells it, and its pattern."""
    if not isinstance(words, Iterable) or isinstance(words, bytes):
        raise InputError(f"give a list of words, or a dict from each to the word that it is like, not {words!r:.80}")
    if not isinstance(words, Mapping):
        words = dict.fromkeys(sorted(words) if isinstance(words, set | frozenset) else words)
    given: dict[str, str | None] = {}
    for word, like in words.items():
        token = token_string(word, parts.tokenizer)
        if token in (*SPECIAL_WORDS, "<UNK>"):
            raise InputError(f"{token} is a marker, and cannot be added or boosted")
        if token not in parts.words.index and len(pieces := parts.tokenizer.split(str(word))) != 1:
            raise InputError(f"this model's tokenizer reads {word!r:.60} as {pieces!r:.80}; add each token on its own")
        given[token] = pattern = None if like is None else token_string(like, parts.tokenizer)
        if pattern is not None and parts.words.index.get(pattern, 0) < UNK:
            raise InputError(f"{word!r:.60} cannot be like {like!r:.60}, which is not a word of the model")
    if not given:
        raise InputError("there are no words to add")
    return given
