"""Tables of surprisal, with a row for each written word or each token."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.row_files import FORMATS
from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.lm.parts import Parts
from dirigram.runtime.threads import parallel_map
from dirigram.tables.entropy import Entropies
from dirigram.tables.logarithms import BITS
from dirigram.tables.predictor import Predictor
from dirigram.text.reading import Text, read_rows
from dirigram.text.records import DEFAULT_FIELD
from dirigram.text.rows import Columns, Rows
from dirigram.text.sentences import decoded, document_bytes, sentence_spans, sentence_tokens
from dirigram.text.sources import Reading, ending_of

UNITS = "word", "token"
_PART_BYTES = 1 << 18


class SurprisalOptions(NamedTuple):
    """The rows and columns that are asked for."""

    unit: str = "word"
    entropy: bool = True
    level: float | None = None
    eos: bool = False


class _Tokens(NamedTuple):
    """The tokens of some texts. Offsets are into the texts joined by line feeds."""

    names: list[str]
    start: np.ndarray
    end: np.ndarray
    item: np.ndarray
    sentence: np.ndarray

    @classmethod
    def of(cls, model: Parts, texts: list[str], origins: np.ndarray) -> _Tokens:
        items = [sentence_spans(text, model.tokenizer) for text in texts]
        sentences = list(chain.from_iterable(items))
        spans = list(chain.from_iterable(sentences))
        sentence = np.arange(len(sentences)).repeat(list(map(len, sentences)))
        item = np.arange(len(items)).repeat(list(map(len, items)))[sentence]
        start, end = (np.array([span[k] for span in spans], np.int64) + origins[item] for k in (1, 2))
        return cls([span[0] for span in spans], start, end, item, sentence)


@cache
def _spaces() -> np.ndarray:
    """Whether each code point is whitespace. The last entry serves all that are higher."""
    return np.array([chr(code).isspace() for code in range(0x3002)])


def _written_words(text: str, tokens: _Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first token of each written word, and the word's start and end. A gap belongs to the word after it."""
    blank = _spaces().take(np.frombuffer(f" {text} ".encode("utf-32-le"), np.uint32), mode="clip")
    starts, ends = np.append(np.flatnonzero(np.diff(blank)), [len(text)] * 2).reshape(-1, 2).T
    last = np.maximum(starts.searchsorted(tokens.end) - 1, 0)  # the word in or after which each token ends
    final = last[tokens.sentence.searchsorted(tokens.sentence, "right") - 1]
    word = np.minimum(ends[:-1].searchsorted(tokens.start, "right"), final)
    reached = np.maximum(word, last)
    firsts = np.flatnonzero((word > np.append(-1, reached[:-1])) | (np.diff(tokens.sentence, prepend=-1) > 0))
    start = np.maximum(starts[word[firsts]], tokens.start[firsts])
    end = np.minimum(ends[np.maximum.reduceat(reached, firsts)], np.maximum.reduceat(tokens.end, firsts))
    return firsts, start, np.maximum(start, end)


def _summed_entropies(predictor: Predictor, ids: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For a mixture, whose entropy does not fall into parts, and for a table that cannot list its n-grams."""
    entropy = lru_cache(1 << 12)(predictor.entropy)
    firsts = np.maximum.accumulate(np.where(ids == BOS, np.arange(len(ids)), 0))[places]
    return np.array([entropy(predictor.state(ids[first:place])) for first, place in zip(firsts, places, strict=True)])


class Surprisals:
    """Makes the tables of one model, and keeps the sums that its entropies share."""

    def __init__(self, model: Parts) -> None:
        self._model = model

    @cached_property
    def _entropies(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        if not self._model.classes:
            with suppress(InputError):  # which KenLM's probing files raise
                return Entropies(self._model.backoff.table.listed("entropy")).before
        return partial(_summed_entropies, self._model.predictor)

    def columns(self, texts: list[str], options: SurprisalOptions) -> dict[str, Any]:
        model, text = self._model, "\n".join(texts)
        data, origins = document_bytes(list(texts), model.tokenizer)[0], np.cumsum([0, *(len(t) + 1 for t in texts)])
        ids, tokens = model.words.encode(data, keep_blank=True), _Tokens.of(model, texts, origins)
        places = np.flatnonzero(ids > EOS)  # of the tokens among the ids
        if len(places) != len(tokens.names):
            raise InputError("<s> or </s> stands where it cannot be told from a word; take the markers out")
        if options.unit == "word" and len(places):
            firsts, start, end = _written_words(text, tokens)
            names = [text[first:last] for first, last in zip(start.tolist(), end.tolist(), strict=True)]
        else:
            firsts, start, end, names = np.arange(len(places)), tokens.start, tokens.end, tokens.names
        item, words, first_ids = tokens.item[firsts], np.array(names, object), places[firsts]
        if options.eos:  # after the last row of each sentence
            after = np.flatnonzero(np.diff(tokens.sentence[firsts], append=-1)) + 1
            ends = np.flatnonzero((ids == EOS) & (np.roll(ids, 1) != BOS))
            rows = (item, item[after - 1]), (start, end[after - 1]), (end, end[after - 1]), (first_ids, ends)
            item, start, end, first_ids = (np.insert(column, after, values) for column, values in rows)
            words = np.insert(words, after, "</s>")

        def summed(values: np.ndarray) -> np.ndarray:
            counted = (ids > EOS) | ((ids == EOS) & (np.roll(ids, 1) != BOS) & options.eos)
            return np.add.reduceat(np.where(counted, values, 0), first_ids, axis=-1, dtype=np.float64)

        logp = model.score(ids, data)[0]
        bits = 0.0 - BITS * summed(logp if model.speller else np.where(logp > NEVER, logp, -np.inf))  # as in `prob`
        table = {"item": item, "word": words, "start": start - origins[item], "end": end - origins[item]}
        table["surprisal"] = bits
        if options.entropy:
            table["entropy"] = self._entropies(ids, first_ids)
        table["unknown"] = summed(ids == UNK) > 0
        if options.level is not None:
            from dirigram.lm.sampling_error import squared_moves

            fall, rise = np.sqrt(summed(squared_moves(model, ids, options.level)))
            table |= {"low": np.maximum(bits - rise, 0), "high": bits + fall}
        return table

    def _word_rows(self, options: SurprisalOptions, field: str | None, numbered: tuple[int, Rows]) -> Rows:
        """The input's other fields are repeated in each row. Where one has a column's name, the column gives way."""
        (before, rows), tokenizer = numbered, self._model.tokenizer
        texts = [
            decoded(text) if isinstance(text, str | bytes) else tokenizer.join(sentence_tokens(text, tokenizer))
            for text in rows.texts
        ]
        table, field = self.columns(texts, options), field or DEFAULT_FIELD
        items = table["item"].tolist()
        names = [name for name in rows.fields.names if name not in (field, field.split(".")[0])]
        fields = Columns({name: list(map(rows.fields.column(name).__getitem__, items)) for name in names})
        table["item"] += before
        added = {f"lm_{name}" if name in names else name: column for name, column in table.items()}
        return Rows([""] * len(items), fields, rows.locate, rows.size, {}, "tsv", added)

    def rows(self, texts: Text, options: SurprisalOptions, field: str | None, encoding: str) -> Iterator[Rows]:
        """The table, a batch at a time."""
        if options.unit not in UNITS:
            raise InputError(f"the unit is 'word' or 'token', not {options.unit!r:.60}")
        if options.level is not None:
            from dirigram.lm.sampling_error import checked_level

            options = options._replace(level=checked_level(self._model, options.level))

        def numbered() -> Iterator[tuple[int, Rows]]:
            before = 0
            for rows in read_rows(texts, Reading(field, encoding, _PART_BYTES)):
                yield before, rows
                before += len(rows)
            if not before:
                yield 0, Rows([""], Columns({}), str, 0, {})  # which gives the columns

        return parallel_map(partial(self._word_rows, options, field), numbered())


def as_texts(texts: Any) -> Text:
    """A string is a text, unless it names a file or looks like the name of one."""
    if not isinstance(texts, str) or os.path.isfile(texts):
        return texts
    return texts if len(texts.split()) == 1 and ending_of(texts) in (".txt", ".xlsx", *FORMATS) else [texts]
