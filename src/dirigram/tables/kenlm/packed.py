"""Kernels that find n-grams in KenLM's tries, whose records are packed bit by bit.

The trie is reversed: an n-gram's children are those with one more word in front. Ids follow the words' hashes, so a
family's words are spread evenly, and a search by interpolation needs few probes.
"""

from typing import Any

import numpy as np

from dirigram.runtime.jit import inlined, kernel, prefetch, select
from dirigram.tables.kenlm.layout import Region
from dirigram.tables.kenlm.record import SIGN, File, eight, four, level_of, view


@inlined
def _bits(file: File, level: Region, record: int, skipped: int, count: int) -> Any:
    """A field of up to 57 bits."""
    place = record * level.width + skipped
    return eight(file.data, level.offset + (place >> 3)) >> (place & 7) & ((1 << count) - 1)


@inlined
def word_at(file: File, level: Region, record: int) -> int:
    return _bits(file, level, record, 0, file.word_bits)


@inlined
def values(file: File, level: Region, order: int, record: int) -> tuple[int, int]:
    """The bits of a record's probability and of its back-off."""
    has_backoff, skipped = order < file.order, file.word_bits
    if not file.logp_bits:
        backoff = _bits(file, level, record, skipped + 31, 32) if has_backoff else 0
        return _bits(file, level, record, skipped, 31) | SIGN, backoff
    backoff = 0
    if has_backoff:
        code = _bits(file, level, record, skipped, file.backoff_bits)
        backoff, skipped = (
            four(file.data, level.centres + (4 << file.logp_bits) + 4 * code),
            skipped + file.backoff_bits,
        )
    return four(file.data, level.centres + 4 * _bits(file, level, record, skipped, file.logp_bits)), backoff


@inlined
def _top_bits(file: File, level: Region, record: int) -> int:
    """The last mark that is at most the record."""
    mark, size = 0, level.mark_count
    while size > 1:
        half = size >> 1
        mark = select(eight(file.data, level.marks + 8 * (mark + half)) <= record, mark + half, mark)
        size -= half
    return mark


@inlined
def _within(file: File, order: int, first: int, stop: int) -> tuple[int, int]:
    """A family of this order as its first record and its size. One that cannot be is empty."""
    sound = (first >= 0) & (first <= stop) & (stop <= level_of(file, order).size) & (stop - first <= file.words)
    return first, select(sound, stop - first, np.int64(0))


@inlined
def children(file: File, level: Region, order: int, record: int) -> tuple[int, int]:
    """The first child of a record below the top order, and how many it has."""
    bits = level.pointer_bits
    top = next_top = _top_bits(file, level, record)
    if top + 1 < level.mark_count and eight(file.data, level.marks + 8 * (top + 1)) <= record + 1:
        next_top = _top_bits(file, level, record + 1)
    first = top << bits | _bits(file, level, record, level.width - bits, bits)
    return _within(file, order + 1, first, next_top << bits | _bits(file, level, record + 1, level.width - bits, bits))


@inlined
def unigram(file: File, word: int) -> tuple[int, int, int, int]:
    """The bits of a word's probability and of its back-off, its first child, and how many it has."""
    data, level = file.data, level_of(file, 1)
    offset = level.offset + word * level.width
    first, size = _within(file, 2, eight(data, offset + 8), eight(data, offset + level.width + 8))
    return four(data, offset), four(data, offset + 4), first, size


@inlined
def _pivot(first: int, size: int, low: int, high: int, word: int) -> int:
    """Where a word should stand among `size` records whose words lie from `low` to below `high`."""
    return first + min(int(np.float32(size) * np.float32(word - low) / np.float32(high - low)), size - 1)


@inlined
def _narrowed(first: int, size: int, low: int, high: int, word: int, pivot: int, seen: int) -> tuple[Any, ...]:
    """What is left of a search after it has seen a word at the pivot. Always low <= word < high."""
    later = seen < word
    size = select(later, first + size - pivot - 1, pivot - first)
    return select(later, pivot + 1, first), size, select(later, seen + 1, low), select(later, high, seen)


@inlined
def find(file: File, level: Region, first: int, size: int, word: int) -> int:
    """The record of a word in a family, or -1."""
    low, high = np.int64(0), file.words
    while size > 0:
        pivot = _pivot(first, size, low, high, word)
        seen = word_at(file, level, pivot)
        if seen == word:
            return pivot
        first, size, low, high = _narrowed(first, size, low, high, word, pivot, seen)
    return -1


@kernel(no_cpython_wrapper=True, _nrt=False)
def extend(address: int, order: int, block: Any, count: int) -> int:
    """As `probing.extend`. The searches advance in step, so that their cache misses overlap."""
    file = view(address)
    level, active = level_of(file, order), block.active
    for search in range(count):
        active[search] = block.tokens[search]
        block.low[np.uint64(active[search])], block.high[np.uint64(active[search])] = 0, file.words
    found = 0
    while count:
        for search in range(count):
            i, word = np.uint64(active[search]), block.word[np.uint64(active[search] + 1 - order)]
            block.pivot[i] = _pivot(block.node[i], block.size[i], block.low[i], block.high[i], word)
            prefetch(file.data, level.offset + (block.pivot[i] * level.width >> 3))
            prefetch(file.data, level.offset + (block.pivot[i] * level.width >> 3) + 16)
        remaining = 0
        for search in range(count):
            i, word = np.uint64(active[search]), block.word[np.uint64(active[search] + 1 - order)]
            seen = word_at(file, level, block.pivot[i])
            left = _narrowed(block.node[i], block.size[i], block.low[i], block.high[i], word, block.pivot[i], seen)
            block.node[i], block.size[i], block.low[i], block.high[i] = left
            block.tokens[np.uint64(found)] = active[np.uint64(remaining)] = i
            found += seen == word
            remaining += (seen != word) & (left[1] > 0)
        count = remaining
    for search in range(found):
        i = np.uint64(block.tokens[search])
        block.logp[i], block.backoff[i] = values(file, level, order, block.pivot[i])
        if order < file.order:
            block.node[i], block.size[i] = children(file, level, order, block.pivot[i])
    return found
