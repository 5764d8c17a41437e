"""What kernels know about a KenLM file, and how they read its bytes.

The file has no checksum. `Layout.read` has made sure that every section lies within it, and the kernels keep each
pointer that they find within its section.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.runtime.intrinsics import load_eight
from dirigram.runtime.jit import array_at, inlined, select
from dirigram.tables.kenlm.layout import Layout, Region
from dirigram.tables.table import ORDER

DAMAGED = "the KenLM file is damaged"
SIGN = 1 << 31
NOT_EXTENDED = SIGN  # the bits of a back-off of -0.0, which says that no longer n-gram starts with this one

_NO_WORD = 1 << 32
_FILE_FIELDS, _LEVEL_FIELDS = 12, len(Region._fields)


class File(NamedTuple):
    order: int
    data: np.ndarray
    is_trie: bool
    words: int  # the file's ids, of which 0 is <unk>
    bos: int  # 0 if the file lacks it
    eos: int
    first_marker: int  # the lower and the higher of those two ids, or _NO_WORD
    second_marker: int
    word_bits: int
    logp_bits: int  # 0 unless it is quantised
    backoff_bits: int
    levels: int  # the address of each order's `Region`, with that of the words' lookup first


def describe(layout: Layout, data: np.ndarray, words: int, bos: int, eos: int) -> list[int]:
    """The fields of the record that `view` reads."""
    markers = sorted([bos or _NO_WORD, eos or _NO_WORD])
    bits = layout.word_bits, layout.logp_bits, layout.backoff_bits
    levels = [field for level in (layout.lookup, *layout.levels) for field in level]
    return [data.ctypes.data, len(data), layout.is_trie, words, bos, eos, *markers, *bits, *levels]


@inlined
def view(address: int) -> File:
    start = address + 8 * ORDER
    at = array_at(start, _FILE_FIELDS, np.int64)
    data, levels = array_at(at[1], at[2], np.uint8), start + 8 * _FILE_FIELDS
    return File(at[0], data, at[3] != 0, at[4], at[5], at[6], at[7], at[8], at[9], at[10], at[11], levels)


@inlined
def level_of(file: File, order: int) -> Region:
    """Order 0 is the lookup of the words."""
    at = array_at(file.levels + 8 * _LEVEL_FIELDS * order, _LEVEL_FIELDS, np.int64)
    return Region(at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7])


@inlined
def file_id(file: File, word: int) -> int:
    """The file's id for one of ours. Apart from the three special words, the two run in the same order."""
    other = np.int64(word) - UNK
    other += other >= file.first_marker
    other += other >= file.second_marker
    return select(word == BOS, file.bos, select(word == EOS, file.eos, other))


@inlined
def our_id(file: File, word: int) -> int:
    other = word + UNK - (word > file.first_marker) - (word > file.second_marker)
    return UNK if word == 0 else BOS if word == file.bos else EOS if word == file.eos else other


@inlined
def eight(data: np.ndarray, offset: int) -> Any:
    """Eight bytes as an int64. Their last is read apart, for NUMBA_BOUNDSCHECK to see; otherwise that is dropped."""
    _ = data[np.uint64(offset + 7)]
    return np.int64(load_eight(data, offset))


@inlined
def four(data: np.ndarray, offset: int) -> Any:
    """Four bytes that are not among the first of the file."""
    return eight(data, offset - 4) >> 32 & 0xFFFFFFFF


@inlined
def as_float(bits: int) -> Any:
    return np.uint32(bits).view(np.float32)
