"""Opening a KenLM binary file, and the vocabulary that it holds."""

import mmap
import os
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.atomic import open_replaceable
from dirigram.formats.container import refusing_damage
from dirigram.ids import UNK
from dirigram.tables.kenlm.table import KenlmTable
from dirigram.text.blocks import without_blank
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary, as_written, spell


def read_kenlm(path: str | os.PathLike[str]) -> tuple[Vocabulary, KenlmTable]:
    """The words and the table of a file, which is mapped and not read."""
    with open_replaceable(path) as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    with refusing_damage(path):
        table = KenlmTable(np.frombuffer(data, np.uint8), os.fspath(path))
    return words_of(table), table


def words_of(table: KenlmTable) -> Vocabulary:
    return (_Strings if table.layout.has_strings else HashedWords)(table)


class _Strings(Vocabulary):
    """The strings at the end of a file, which are read when they are first needed."""

    def __init__(self, table: KenlmTable) -> None:
        self.table, self.capital_unk = table, False

    def __len__(self) -> int:
        return self.table.vocabulary_size

    @cached_property
    def blob(self) -> np.ndarray:  # type: ignore[override]
        return self._read.blob

    @cached_property
    def offsets(self) -> np.ndarray:  # type: ignore[override]
        return self._read.offsets

    @cached_property
    def _read(self) -> Vocabulary:
        table = self.table
        table.check_strings("this")
        strings = table.data[table.layout.end :]
        ends = np.flatnonzero(strings == 0)
        damaged = InputError(f"{table.name} is truncated or damaged: its words do not match their hashes")
        if len(ends) < table.word_count:
            raise damaged
        blob, offsets = spell(SPECIAL_WORDS)
        offsets = np.concatenate([offsets, offsets[-1] + ends - np.arange(len(ends))])
        listed = Vocabulary(np.concatenate([blob, strings[strings != 0]]), offsets)
        words = listed.select(np.concatenate([np.arange(UNK + 1), table.file_ids[UNK + 1 :] + UNK + 1]))
        found = table.find(words.blob, words.offsets)
        shadowed = UNK + 1 + np.flatnonzero((found != np.arange(len(words)))[UNK + 1 :])
        if words.select(shadowed) != words.select(found[shadowed]):
            raise damaged
        return words if words._is_sound() and not len(shadowed) else _respelled(words, shadowed)


def _respelled(words: Vocabulary, shadowed: np.ndarray) -> Vocabulary:
    """With escapes for bytes that are not UTF-8, and a number after each copy of a word, which no query reaches."""
    data, bounds = words.blob.tobytes(), words.offsets.tolist()
    spellings = [data[start:end].decode(errors="backslashreplace") for start, end in pairwise(bounds)]
    for word in shadowed.tolist():
        spellings[word] += f"<{word}>"
    return Vocabulary(*spell(spellings))


class HashedWords(_Strings):
    """The vocabulary of a file without strings. It finds the id of any word, but cannot list them."""

    has_strings = False

    def word(self, word_id: int) -> str:
        return SPECIAL_WORDS[word_id] if word_id <= UNK else super().word(word_id)

    @cached_property
    def index(self) -> dict[str, int]:
        return _FoundSoFar(self)

    @cached_property
    def address(self) -> int:
        """There is no table of spellings for kernels."""
        return 0

    def find(self, other: Any) -> np.ndarray:
        return self.table.find(*((other.blob, other.offsets) if isinstance(other, Vocabulary) else spell(other)))

    def encode(self, data: bytes, keep_blank: bool = False) -> np.ndarray:
        seen, ids = as_written(data)
        found = self.find(seen)
        found[:UNK] = range(UNK)
        return found.take(ids if keep_blank else without_blank(ids))

    def to_tree(self, compact: bool = False) -> dict[str, Any]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return HashedWords, (self.table,)


class _FoundSoFar(dict[str, int]):
    """`Vocabulary.index` for words that can only be looked up."""

    def __init__(self, words: HashedWords) -> None:
        super().__init__(zip(SPECIAL_WORDS, range(UNK + 1), strict=True))
        self._find = words.table.find

    def __missing__(self, word: str) -> int:
        spelling = np.frombuffer(str.encode(word, errors="surrogatepass"), np.uint8)
        if (found := int(self._find(spelling, np.array([0, len(spelling)]))[0])) == UNK:
            raise KeyError(word)
        return self.setdefault(word, found)

    def get(self, word: str, default: Any = None) -> Any:
        try:
            return self[word]
        except KeyError:
            return default

    def __contains__(self, word: Any) -> bool:
        return self.get(word) is not None
