"""The words that a KenLM file lists after a word.

Neither kind of file has a list of them, so every word is a candidate. A Bloom filter of the bigrams turns most away
sooner than the file does, as it is a tenth of the size and a test is one read.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.kenlm import packed
from dirigram.tables.kenlm.probing import longer_key
from dirigram.tables.kenlm.queries import keep_listed
from dirigram.tables.kenlm.record import eight, file_id, level_of, view

_BIGRAMS_PER_CELL = 5  # in 64 bits, of which each sets three: about one other bigram in 100 passes
_REMEMBERED = 1 << 13  # words whose followers are kept, in 4 bytes for each


def follower_finder(address: int, vocabulary_size: int, bigrams: int) -> Callable[[int], np.ndarray]:
    """From a token of a state to our ids of the words that are listed after it, ascending."""
    cells = np.zeros(min(bigrams // _BIGRAMS_PER_CELL + 1, 1 << 32), np.uint64)
    _fill_filter(address, cells)

    @lru_cache(_REMEMBERED)
    def followers(token: int) -> np.ndarray:
        ids = np.empty(vocabulary_size, np.int64)
        ids = ids[: _passing(address, cells, token >> 32, ids)]
        return ids[: keep_listed(address, np.array([token]), ids, np.empty(len(ids), np.float32))].astype(np.uint32)

    return followers


@inlined
def _cell_and_bits(cells: np.ndarray, key: int) -> tuple[Any, Any]:
    mixed = np.int64(np.uint64(key) * GOLDEN)
    cell = (np.uint64(mixed) >> np.uint64(32)) * np.uint64(len(cells)) >> np.uint64(32)
    return cell, np.uint64(1 << (mixed >> 26 & 63) | 1 << (mixed >> 20 & 63) | 1 << (mixed >> 14 & 63))


@inlined
def _add(cells: np.ndarray, key: int) -> None:
    cell, bits = _cell_and_bits(cells, key)
    cells[cell] |= bits


@kernel(_nrt=False)
def _fill_filter(address: int, cells: np.ndarray) -> None:
    """A bigram's key is that of a probing file."""
    file = view(address)
    level = level_of(file, 2)
    if file.is_trie:
        for word in range(file.words):
            _, _, first, size = packed.unigram(file, word)
            for record in range(first, first + size):
                _add(cells, longer_key(word, packed.word_at(file, level, record)))
    else:
        for bucket in range(level.size):
            _add(cells, eight(file.data, level.offset + bucket * level.width))


@kernel(_nrt=False)
def _passing(address: int, cells: np.ndarray, earlier: int, ids: np.ndarray) -> int:
    """Write our ids of the words that may follow one of the file's, and return their number."""
    file, count = view(address), 0
    for word in range(BOS + 1, len(ids)):
        cell, bits = _cell_and_bits(cells, longer_key(file_id(file, word), earlier))
        if cells[cell] & bits == bits:
            ids[count] = word
            count += 1
    return count
