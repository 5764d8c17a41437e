"""The words of a model and their ids."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain, pairwise
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import EOS, UNK
from dirigram.text.encoding import NEWLINE, WINDOW_TOKENS, count_ids, encode_from, id_capacity
from dirigram.text.word_table import MISSING, WordTable

SPECIAL_WORDS = ("<s>", "</s>", "<unk>")
CAPITAL_UNK = "<UNK>"  # Kaldi's and the CMU toolkit's spelling of the unknown word

_SHORT_TEXT = 4096  # bytes; below this, splitting in Python beats setting up a table


def spell(words: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 of the words end to end, and the offsets that divide them."""
    spellings = list(map(str.encode, words))
    offsets = np.zeros(len(spellings) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, spellings), np.int64, len(spellings)), out=offsets[1:])
    return np.frombuffer(b"".join(spellings), np.uint8), offsets


class Vocabulary:
    """An immutable list of distinct words that starts with ``<s>``, ``</s>`` and ``<unk>``.

    Word i is the UTF-8 ``blob[offsets[i]:offsets[i + 1]]``. The strings and the hash table are made on first use, so
    a large vocabulary costs little to open. With `capital_unk`, ARPA files spell the unknown word ``<UNK>``.
    """

    has_strings = True  # or else it can only look words up

    def __init__(self, blob: np.ndarray, offsets: np.ndarray, capital_unk: bool = False) -> None:
        self.capital_unk = capital_unk
        self.blob = np.ascontiguousarray(blob, np.uint8).view()
        self.offsets = np.ascontiguousarray(offsets, np.int64).view()
        self.blob.flags.writeable = self.offsets.flags.writeable = False

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Vocabulary:
        """The special words, then `words` in their order, each once."""
        return cls(*spell(dict.fromkeys(chain(SPECIAL_WORDS, words))))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Vocabulary):
            return NotImplemented
        return np.array_equal(self.offsets, other.offsets) and np.array_equal(self.blob, other.blob)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.blob, self.offsets, self.capital_unk)

    def word(self, word_id: int) -> str:
        """One word, without making the strings of all."""
        return self.blob[self.offsets[word_id] : self.offsets[word_id + 1]].tobytes().decode()

    def word_at(self, place: int) -> str:
        """The word that holds this byte of `blob`."""
        return self.word(int(np.searchsorted(self.offsets, place, side="right")) - 1)

    @cached_property
    def words(self) -> list[str]:
        """The words by id."""
        if NEWLINE not in self.blob:
            return np.insert(self.blob, self.offsets[1:-1], NEWLINE).tobytes().decode().split("\n")
        data = self.blob.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    @cached_property
    def index(self) -> dict[str, int]:
        """The ids by word."""
        return dict(zip(self.words, range(len(self)), strict=True))

    @cached_property
    def _table(self) -> WordTable:
        table = WordTable(len(self), len(self.blob))
        table.find(self.blob, self.offsets)
        if len(table) != len(self):
            raise InputError("the vocabulary is damaged: it lists a word twice")
        # Threads may race to build it. Each keeps the first, whose address may already be in use.
        return self.__dict__.setdefault("_first_table", table)

    @cached_property
    def address(self) -> int:
        """What `encode_into` and `find_words` take. It is valid for as long as this object lives."""
        return self._table.address

    def find(self, other: Vocabulary | Iterable[str]) -> np.ndarray:
        """The id here of each of the other words; that of ``<unk>`` for a word that is not here."""
        ids = self._table.find(*((other.blob, other.offsets) if isinstance(other, Vocabulary) else spell(other)))
        ids[ids == MISSING] = UNK
        return ids

    def select(self, ids: np.ndarray) -> Vocabulary:
        """The vocabulary of the distinct words `ids`, which start with the three special ones."""
        starts = self.offsets[:-1][ids]
        lengths = self.offsets[1:][ids] - starts
        offsets = np.concatenate(([0], np.cumsum(lengths)))
        return Vocabulary(
            self.blob[np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets, self.capital_unk
        )

    def encode(self, data: bytes, keep_blank: bool = False) -> np.ndarray:
        """The ids ``<s> w w </s>`` of each line of `data`. A blank line is an empty sentence if `keep_blank`.

        A line may come wrapped in ``<s> ... </s>``. Anywhere else, those two count as unknown words.
        """
        text, ids = np.frombuffer(data, np.uint8), np.empty(id_capacity(len(data)), np.uint32)
        _, count, _ = encode_from(self.address, text.ctypes.data, len(text), 0, ids, 0, keep_blank, False)
        ids.resize(count, refcheck=False)
        return ids

    def unknown_words(self, data: bytes) -> list[str]:
        """The word behind each ``<unk>`` of ``encode(data)``, in order."""
        if len(data) < _SHORT_TEXT and b"s>" not in data:  # with no markers, each token has one id past EOS
            word_ids = (word for word in self.encode(data).tolist() if word > EOS)
            return [token.decode() for token, word in zip(data.split(), word_ids, strict=True) if word == UNK]
        seen, ids, _ = _learn(data, keep_blank=False)
        unknown = ids[(self.find(seen) == UNK)[ids]]
        return list(map(seen.words.__getitem__, unknown.tolist()))

    def to_tree(self, compact: bool = False) -> dict[str, Any]:
        """A `compact` tree has the words' lengths, in the narrowest type, in place of their offsets."""
        lengths = np.diff(self.offsets)
        bounds = (
            {"lengths": lengths.astype(np.min_scalar_type(lengths.max()))} if compact else {"offsets": self.offsets}
        )
        return {"blob": self.blob, **bounds} | ({"capital_unk": True} if self.capital_unk else {})

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Vocabulary:
        """Rebuild a saved vocabulary, checking all that kernels take on trust."""
        offsets = np.append(0, tree["lengths"].cumsum(dtype=np.int64)) if "lengths" in tree else tree["offsets"]
        vocabulary = cls(tree["blob"], offsets, bool(tree.get("capital_unk")))
        if not vocabulary._is_sound():
            raise InputError("the vocabulary is damaged")
        return vocabulary

    def _is_sound(self) -> bool:
        blob, offsets = self.blob, self.offsets
        if blob.ndim != 1 or offsets.ndim != 1 or len(offsets) <= len(SPECIAL_WORDS):
            return False
        if offsets[0] != 0 or offsets[-1] != len(blob) or (offsets[1:] < offsets[:-1]).any():
            return False
        try:
            str(blob.data, "utf-8")
        except UnicodeDecodeError:
            return False
        splits_a_character = (blob[offsets[offsets < len(blob)]] >> 6 == 2).any()
        return not splits_a_character and tuple(map(self.word, range(len(SPECIAL_WORDS)))) == SPECIAL_WORDS


_SPECIALS = Vocabulary.from_words(())


class VocabularyBuilder:
    """The union of vocabularies, numbered in order of first appearance."""

    def __init__(self) -> None:
        self._table, self._capital_unk = WordTable(0, 0), False
        self.add(_SPECIALS)

    def __len__(self) -> int:
        return len(self._table)

    def add(self, vocabulary: Vocabulary) -> np.ndarray:
        """Take in the words of `vocabulary`, and return the id in the union of each."""
        self._capital_unk |= vocabulary.capital_unk
        self._table.reserve(len(vocabulary), len(vocabulary.blob))
        return self._table.find(vocabulary.blob, vocabulary.offsets)

    def build(self) -> Vocabulary:
        return copy_words(self._table, self._capital_unk)


def copy_words(table: WordTable, capital_unk: bool = False) -> Vocabulary:
    blob, offsets = table.spellings()
    return Vocabulary(blob.copy(), offsets.copy(), capital_unk)


def _learn(data: bytes, keep_blank: bool) -> tuple[Vocabulary, np.ndarray, int]:
    """The words of `data`, its ids among them, and the number of sentence markers that stand inside a line."""
    text, ids = np.frombuffer(data, np.uint8), np.empty(id_capacity(len(data)), np.uint32)
    table = WordTable(min(len(data) + len(_SPECIALS), 1 << 16), len(data) + len(_SPECIALS.blob))
    table.find(_SPECIALS.blob, _SPECIALS.offsets)
    position = count = strays = 0
    while position < len(text):
        table.reserve(min(WINDOW_TOKENS, len(text)), len(text) - position)
        position, count, more = encode_from(
            table.address, text.ctypes.data, len(text), position, ids, count, keep_blank, True
        )
        strays += more
    ids.resize(count, refcheck=False)
    return copy_words(table), ids, strays


def as_written(data: bytes) -> tuple[Vocabulary, np.ndarray]:
    """The words of `data` as it spells them, and its encoding in those words, with blank lines kept."""
    return _learn(data, keep_blank=True)[:2]


def scan(data: bytes, keep_blank: bool = False) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
    """The words of `data` in order of first appearance, its encoding in those words, and each one's count.

    ``<UNK>`` is the unknown word, as it is to KenLM.
    """
    vocabulary, ids, strays = _learn(data, keep_blank)
    if strays:
        message = "<s> or </s> stands inside a line and is counted as <unk>; put each sentence on a line of its own"
        warnings.warn(message, stacklevel=1)
    if CAPITAL_UNK.encode() in vocabulary.blob.tobytes() and (capitals := vocabulary.find([CAPITAL_UNK])[0]) != UNK:
        others = vocabulary.select(np.delete(np.arange(len(vocabulary)), capitals))
        vocabulary, ids = others, others.find(vocabulary)[ids]
    counts = np.zeros(len(vocabulary), np.int64)
    count_ids(ids, counts)
    return vocabulary, ids, counts


def united(vocabularies: Iterable[Vocabulary]) -> Vocabulary:
    builder = VocabularyBuilder()
    for vocabulary in vocabularies:
        builder.add(vocabulary)
    return builder.build()
