"""Kernels that find n-grams in the hash tables of a probing file."""

from typing import Any

import numpy as np

from dirigram.runtime.jit import inlined, kernel, prefetch
from dirigram.tables.kenlm.layout import Region
from dirigram.tables.kenlm.record import DAMAGED, SIGN, File, eight, four, level_of, view

_KEY_FACTOR, _WORD_FACTOR = np.uint64(8978948897894561157), np.uint64(17894857484156487943)
_LONGEST_RUN = 1 << 20  # of full buckets; even with 1% to spare, a run this long has a chance below 1e-20


@inlined
def longer_key(key: int, word: int) -> Any:
    """The key of an n-gram, from its suffix's key and its first word. A unigram's key is its word."""
    return np.int64((np.uint64(key) * _KEY_FACTOR) ^ (np.uint64(word + 1) * _WORD_FACTOR))


@inlined
def home(level: Region, key: int) -> Any:
    """The offset of the bucket at which the search for a key starts."""
    return level.offset + np.int64(np.uint64(key) % np.uint64(level.size)) * level.width


@inlined
def probe(data: np.ndarray, level: Region, key: int, bucket: int) -> int:
    """The offset of the key's bucket, or 0."""
    for _ in range(_LONGEST_RUN):
        stored = eight(data, bucket)
        if stored == 0 or stored == key:
            return bucket if stored else 0
        bucket += level.width
        if bucket == level.offset + level.size * level.width:
            bucket = level.offset
    raise ValueError(DAMAGED)


@inlined
def values(file: File, order: int, offset: int) -> tuple[int, int, int]:
    """The bits of a probability and of its back-off, and 1 if some longer n-gram ends with this one."""
    logp = four(file.data, offset)
    return logp | SIGN, four(file.data, offset + 4) if order < file.order else 0, 1 - (logp >> 31)


@inlined
def unigram(file: File, word: int) -> tuple[int, int, int, int]:
    """As `values`, with the key in third place."""
    level = level_of(file, 1)
    logp, backoff, extended = values(file, 1, level.offset + word * level.width)
    return logp, backoff, word, extended


@kernel(no_cpython_wrapper=True, _nrt=False)
def extend(address: int, order: int, block: Any, count: int) -> int:
    """Look for the n-gram of one order that ends at each of `block.tokens[:count]`. See `queries.Block`."""
    file = view(address)
    level, buckets = level_of(file, order), block.pivot
    for search in range(count):
        i = np.uint64(block.tokens[search])
        block.node[i] = key = longer_key(block.node[i], block.word[np.uint64(block.tokens[search] + 1 - order)])
        buckets[search] = home(level, key)
        prefetch(file.data, buckets[search])
        prefetch(file.data, buckets[search] + 48)
    found = 0
    for search in range(count):
        i = np.uint64(block.tokens[search])
        bucket = probe(file.data, level, block.node[i], buckets[search])
        if bucket:
            block.logp[i], block.backoff[i], block.size[i] = values(file, order, bucket + 8)
            block.tokens[np.uint64(found)] = i
            found += 1
    return found
