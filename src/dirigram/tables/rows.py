"""Between tries and rows of word ids, one n-gram to a row."""

from collections.abc import Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import index_dtype
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import accumulate, filled
from dirigram.tables.links import parents_of
from dirigram.tables.trie import Trie, frozen

_WORD_BITS = np.uint64(32)


def pack(parents: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Keys that sort as n-grams do, from each parent's position within its order and the last word."""
    keys = parents.astype(np.uint64)
    keys <<= _WORD_BITS
    keys |= words
    return keys


def unpack(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parents and the words of packed keys."""
    return (keys >> _WORD_BITS).view(np.int64), keys.astype(np.uint32)


def trie_from_families(vocabulary_size: int, words: Sequence[np.ndarray], sizes: Sequence[np.ndarray]) -> Trie:
    """A trie from the last words of each order above 1 and the number of children of each node one order below."""
    starts = np.cumsum([0, vocabulary_size, *map(len, words)], dtype=np.int64)
    accumulate(child := filled(starts[-2] + 1, index_dtype(int(starts[-1])), [starts[1:2], *sizes]))
    word = filled(starts[-1], np.uint32, [np.arange(vocabulary_size), *words])
    return Trie(frozen(starts), frozen(word), frozen(child))


def rows_of(trie: Trie, nodes: np.ndarray, order: int) -> np.ndarray:
    """The words of some ascending nodes of one order. Each column is contiguous."""
    columns = np.empty((order, len(nodes)), np.uint32)
    for column in range(order - 1, 0, -1):
        columns[column] = trie.word.take(nodes)
        nodes = parents_of(trie, nodes)
    columns[0] = nodes
    return columns.T


def trie_from_rows(rows: Sequence[np.ndarray], vocabulary_size: int) -> tuple[Trie, list[np.ndarray]]:
    """The smallest trie that holds the rows with all their prefixes and suffixes, and the node of each row.

    `rows[k - 1]` has k columns. Rows may repeat and may come in any order.
    """
    rows = [np.asarray(block).reshape(-1, order) for order, block in enumerate(rows, 1)]
    if any(block.size and not 0 <= block.min() <= block.max() < vocabulary_size for block in rows):
        raise InputError(f"an n-gram holds a word id outside the vocabulary of {vocabulary_size} words")
    levels: list[_Level] = []
    for _ in rows[1:]:
        levels.append(_Level(levels[-1] if levels else None))
    numbers = []
    for block in rows:
        number = block[:, 0].astype(np.uint32)
        for level, column in zip(levels, block.T[1:], strict=False):
            number = level.add(number, column.astype(np.uint32))
        numbers.append(number)

    ranks, words, sizes = [np.arange(vocabulary_size)], [], []
    for level in levels:
        parents, last_words = unpack(level.keys)
        parents = ranks[-1].take(parents)
        ascending = np.argsort(pack(parents, last_words))
        words.append(last_words.take(ascending))
        sizes.append(np.bincount(parents, minlength=len(ranks[-1])))
        ranks.append(np.empty_like(ascending))
        ranks[-1][ascending] = np.arange(len(ascending))
    trie = trie_from_families(vocabulary_size, words, sizes)
    return trie, [start + rank.take(number) for start, rank, number in zip(trie.starts, ranks, numbers, strict=False)]


class _Level:
    """The distinct n-grams of one order above 1, numbered as they come. Adding one adds its suffix to `shorter`."""

    def __init__(self, shorter: "_Level | None") -> None:
        self.shorter = shorter
        self.keys = np.empty(0, np.uint64)
        self.suffixes = np.empty(0, np.uint32)
        self.slots = np.zeros(0, np.uint32)

    def add(self, parents: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The number of each n-gram, given by the number of its prefix and by its last word."""
        if not len(words):
            return words
        known = len(self.keys)
        keys = np.concatenate([self.keys, pack(parents, words)])
        start = known
        if 2 * len(keys) > len(self.slots):
            self.slots, start = np.zeros(1 << (3 * len(keys)).bit_length(), np.uint32), 0
        numbers = np.empty(len(keys), np.uint32)
        self.keys = keys[: _number_keys(keys, start, self.slots, numbers)]
        new_parents, suffixes = unpack(self.keys[known:])
        if self.shorter:
            suffixes = self.shorter.add(self.shorter.suffixes.take(new_parents), suffixes)
        self.suffixes = np.concatenate([self.suffixes, suffixes])
        return numbers[known:]


@kernel
def _number_keys(keys: np.ndarray, start: int, slots: np.ndarray, numbers: np.ndarray) -> int:
    """Number `keys[start:]` through a hash table of number + 1, and close up the distinct keys in place."""
    mask = np.uint64(len(slots) - 1)
    count = start
    for position in range(start, len(keys)):
        key = keys[position]
        slot = (((key ^ (key >> np.uint64(29))) * GOLDEN) >> _WORD_BITS) & mask
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            keys[count] = key
            count += 1
            slots[slot] = count
        numbers[position] = slots[slot] - 1
    return count
