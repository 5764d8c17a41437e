"""Where the bits of a compact table stand, and how kernels read them. docs/model-file.md has the same as tables.

A level holds the contexts of one length with their entries, in the order of the trie, in blocks of 64 contexts.

- An entry's key is the rank of its suffix among that suffix's siblings. A search has just found that suffix, and a long
  context leaves few choices, so keys are short. A bigram's key is its last word.
- Most contexts have one entry. Two bits give each context's kind: one of three sizes of record for such an only child,
  or a family. Counting the kinds before a context finds its record, so only families need pointers.
- Values are codes into small codebooks. In the interpolated coding, a context has a back-off mass b and an entry has a
  weight: P(w | u) = (1 - b) weight / (the family's weights) + b P(w | shorter u). That sums to 1 whatever the rounding,
  and an only child needs no weight. In the direct coding, the codes stand for ARPA's two numbers.

Every read is kept inside its array, so a damaged table gives wrong answers and never a crash.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dirigram.runtime.bits import bit_length, count_ones, eight_bytes, float_of_bits, read_bits
from dirigram.runtime.jit import array_at, inlined, select
from dirigram.tables.logarithms import LN10
from dirigram.tables.table import ABSENT, FORMAT_FIELDS, field

BLOCK_CONTEXTS = 64
KIND_BITS = 2 * BLOCK_CONTEXTS  # the low bit of each context's kind, and then the high bit of each
WIDTH_BITS = 6  # for the width of a column of a block's directory
TOTAL_BITS = 32  # for the sum of a large family's weights
FAMILY = 3  # the kind of a context that is in its block's directory
FEW = 16  # a family with more entries stores its total and is cut into buckets
MOST_CODE_BITS = 12

# The record has the vocabulary's size, the address of the unigrams, whether it is interpolated, and then each level.
VOCABULARY_SIZE, _UNIGRAMS, _INTERPOLATED, _LEVELS = range(FORMAT_FIELDS, FORMAT_FIELDS + 4)
_LEVEL_FIELDS = 16
_LOG, _MASS, _REST, _COLUMNS = range(4)  # of a back-off: its log10, itself, and 1 less it


class Coding(NamedTuple):
    """The widths that one level uses."""

    interpolated: int
    empty_kind: int  # whether kind 0 is a context with no entries and no back-off, which takes no room
    key_bits_0: int  # of an only child of each kind
    key_bits_1: int
    key_bits_2: int
    only_bits: int  # of the back-off code of a context with one entry
    backoff_bits: int  # of that of any other context
    entry_bits: int
    node_bits: int  # of an entry's number within its order


class LevelView(NamedTuple):
    coding: Coding
    contexts: int
    data: np.ndarray
    blocks: np.ndarray  # an index of the byte at which each block starts, in `index_bits`
    index_bits: int
    backoffs: np.ndarray  # see `backoff_rows`
    values: np.ndarray  # by entry code: a weight, or a log10 probability


class Family(NamedTuple):
    """The entries of one context."""

    first: int  # the number of the first within its order
    size: int
    position: int  # of their bits
    key_bits: int
    backoff: int  # a row of `LevelView.backoffs`


class Shape(NamedTuple):
    """A family's bits: perhaps its total, perhaps the start of each bucket, and then a code and a key for each entry.

    A bucket is the entries whose keys agree in their high bits, so only the low bits are stored.
    """

    buckets: int  # the distance to the buckets' starts
    start_bits: int
    records: int  # the distance to the entries
    code_bits: int
    low_bits: int


def backoff_rows(interpolated: bool, codebooks: list[np.ndarray]) -> np.ndarray:
    """A row for no back-off, and one for each code. A codebook holds log odds if `interpolated`, or else logs."""
    centres = np.concatenate([[np.inf if interpolated else 0], *codebooks], dtype=np.float64)
    log = -np.logaddexp(0, -centres) if interpolated else centres
    return np.stack([log / LN10, np.exp(log), -np.expm1(log)], axis=1).ravel()


def describe(
    coding: Coding, contexts: int, data: np.ndarray, index: np.ndarray, backoffs: np.ndarray, values: np.ndarray
) -> list[int]:
    """The fields that `level_at` reads."""
    addresses = [array.ctypes.data for array in (data, index, backoffs, values)]
    return [*coding[1:], contexts, len(data), len(index), index_bits(len(data)), *addresses]


def index_bits(data_bytes: int) -> int:
    """Whole bytes, so that NumPy can pack the index."""
    return -(-data_bytes.bit_length() // 8) * 8


@inlined
def level_at(address: int, number: int) -> LevelView:
    """The level whose contexts have `number + 1` words."""
    at = array_at(address + 8 * (_LEVELS + number * _LEVEL_FIELDS), _LEVEL_FIELDS, np.int64)
    coding = Coding(field(address, _INTERPOLATED), at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7])
    data, index = array_at(at[12], at[9], np.uint8), array_at(at[13], at[10], np.uint8)
    backoffs = array_at(at[14], _COLUMNS * (1 + (1 << coding.only_bits) + (1 << coding.backoff_bits)), np.float64)
    return LevelView(coding, at[8], data, index, at[11], backoffs, array_at(at[15], 1 << coding.entry_bits, np.float64))


@inlined
def unigram_value(address: int, word: int) -> float:
    unigrams = array_at(field(address, _UNIGRAMS), field(address, VOCABULARY_SIZE), np.float32)
    return as_value(address, unigrams[np.uint64(word)])


@inlined
def only_key_bits(coding: Coding, kind: int) -> Any:
    return select(kind == 0, coding.key_bits_0, select(kind == 1, coding.key_bits_1, coding.key_bits_2))


@inlined
def backoff_code_bits(coding: Coding, size: int) -> Any:
    """In the interpolated coding, a context without entries passes everything on."""
    return select(size == 1, coding.only_bits, coding.backoff_bits * ((size > 0) | (coding.interpolated == 0)))


@inlined
def shape_of(coding: Coding, size: int, key_bits: int) -> Shape:
    large = size > FEW
    start_bits = bit_length(size) * large
    high_bits = min(max(start_bits - 4, 0), key_bits)  # 8 to 16 entries to a bucket
    buckets = TOTAL_BITS * coding.interpolated * large
    code_bits = coding.entry_bits * ((size > 1) | (coding.interpolated == 0))
    return Shape(buckets, start_bits, buckets + start_bits * ((1 << high_bits) + 1), code_bits, key_bits - high_bits)


@inlined
def only_children(coding: Coding, low: int, high: int, among: int) -> tuple[Any, Any]:
    """How many of the contexts in the mask `among` are of a kind with one entry, and how many bits they take."""
    first = count_ones(~low & ~high & among) * (1 - coding.empty_kind)
    second, third = count_ones(low & ~high & among), count_ones(~low & high & among)
    count, codes = first + second + third, coding.only_bits + coding.entry_bits * (1 - coding.interpolated)
    return count, count * codes + first * coding.key_bits_0 + second * coding.key_bits_1 + third * coding.key_bits_2


@inlined
def index_position(level: LevelView, context: int) -> int:
    return (context >> 6) * level.index_bits


@inlined
def block_of(level: LevelView, context: int) -> Any:
    return read_bits(level.blocks, index_position(level, context), level.index_bits)


@inlined
def family_of(level: LevelView, block: int, context: int, choices: int) -> Family:
    """`choices` is the number of entries of the context's suffix, or the vocabulary's size.

    A block has the kinds, the number of its first entry, the widths of its directory, the only children, the directory
    and the families. A row of the directory has the entries of the families so far, and where this one starts.
    """
    coding, data, place = level.coding, level.data, context & (BLOCK_CONTEXTS - 1)
    low, high = eight_bytes(data, block), eight_bytes(data, block + 8)
    before, kind = (1 << place) - 1, (low >> place & 1) | (high >> place & 1) << 1
    position = 8 * block + KIND_BITS
    first = read_bits(data, position, coding.node_bits)
    size_bits = read_bits(data, position + coding.node_bits, WIDTH_BITS)
    offset_bits = read_bits(data, position + coding.node_bits + WIDTH_BITS, WIDTH_BITS)
    position += coding.node_bits + 2 * WIDTH_BITS

    singles, skipped = only_children(coding, low, high, before)
    directory, row_bits = position + only_children(coding, low, high, -1)[1], size_bits + offset_bits
    families = count_ones(low & high & before)
    row = directory + families * row_bits
    earlier = read_bits(data, row - row_bits, size_bits) * (families > 0)
    offset = directory + count_ones(low & high) * row_bits + read_bits(data, row + size_bits, offset_bits)

    is_family, is_empty = kind == FAMILY, (kind == 0) & (coding.empty_kind != 0)
    size = min(max(select(is_family, read_bits(data, row, size_bits) - earlier, 1 - is_empty), 0), choices)
    position = select(is_family, offset, position + skipped)
    code_bits = backoff_code_bits(coding, size)
    backoff = 1 + ((size != 1) << coding.only_bits) + read_bits(data, position, code_bits)
    backoff *= not (is_empty | ((size == 0) & (coding.interpolated != 0)))
    key_bits = select(is_family, bit_length(max(choices - 1, 0)), only_key_bits(coding, kind))
    return Family(first + singles + earlier, size, position + code_bits, key_bits, backoff)


@inlined
def bucket_position(family: Family, shape: Shape, key: int) -> int:
    return family.position + shape.buckets + (key >> shape.low_bits) * shape.start_bits


@inlined
def bucket_of(level: LevelView, family: Family, shape: Shape, key: int) -> tuple[Any, Any]:
    """The first of the entries that may have this key, and how many they are."""
    position = bucket_position(family, shape, key)
    start = read_bits(level.data, position, shape.start_bits)
    stop = read_bits(level.data, position + shape.start_bits, shape.start_bits)
    stop = select(family.size > FEW, min(stop, family.size), family.size)
    return start, (stop - start) * (key >> family.key_bits == 0)


@inlined
def record_position(family: Family, shape: Shape, entry: int) -> int:
    return family.position + shape.records + entry * (shape.code_bits + shape.low_bits)


@inlined
def low_key(level: LevelView, family: Family, shape: Shape, entry: int) -> Any:
    return read_bits(level.data, record_position(family, shape, entry) + shape.code_bits, shape.low_bits)


@inlined
def find(level: LevelView, family: Family, shape: Shape, start: int, count: int, key: int) -> Any:
    """The rank in its family of the entry with this key, or ABSENT. `start` and `count` are its bucket."""
    low = key & ((1 << shape.low_bits) - 1)
    while count > 1:
        half = count >> 1
        start, count = select(low_key(level, family, shape, start + half) <= low, start + half, start), count - half
    return select((count > 0) & (low_key(level, family, shape, start) == low), start, np.int64(ABSENT))


@inlined
def _coded(level: LevelView, family: Family, shape: Shape, entry: int) -> Any:
    return level.values[np.uint64(read_bits(level.data, record_position(family, shape, entry), shape.code_bits))]


@inlined
def total_weight(level: LevelView, family: Family, shape: Shape) -> float:
    if not level.coding.interpolated:
        return 1.0
    if family.size > FEW:
        return float_of_bits(read_bits(level.data, family.position, TOTAL_BITS))
    total = 0.0
    for entry in range(family.size):
        total += _coded(level, family, shape, entry)
    return total


@inlined
def value_of(level: LevelView, family: Family, shape: Shape, entry: int, total: float, shorter: float) -> float:
    """An entry's value, from that of its suffix. A value is a probability if interpolated, or else its log10."""
    coded, row = _coded(level, family, shape, entry), np.uint64(_COLUMNS * family.backoff)
    if not level.coding.interpolated:
        return coded
    return level.backoffs[row + np.uint64(_REST)] * coded / total + level.backoffs[row + np.uint64(_MASS)] * shorter


@inlined
def log_backoff(level: LevelView, family: Family) -> float:
    return level.backoffs[np.uint64(_COLUMNS * family.backoff + _LOG)]


@inlined
def as_value(address: int, logp: float) -> float:
    return math.exp(LN10 * logp) if field(address, _INTERPOLATED) else np.float64(logp)


@inlined
def as_logp(address: int, value: float) -> float:
    return math.log(value) * (1 / LN10) if field(address, _INTERPOLATED) else value
