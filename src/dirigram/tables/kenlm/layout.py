"""Where each part of a KenLM file lies. The file stores no offsets: all follow from its header."""

import math
import struct
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dirigram.ids import MAX_ORDER

MAGIC = b"mmap lm http://kheafield.com/code "
PROBING, REST_PROBING, TRIE, QUANTISED_TRIE, ARRAY_TRIE, QUANTISED_ARRAY_TRIE = range(6)
TYPE_NAMES = "probing", "rest-probing", "trie", "quantised trie", "array trie", "quantised array trie"
MOST_CODE_BITS = 25
QUANTISER_VERSION = 2
WORD_BUCKET = np.dtype([("hash", "<u8"), ("id", "<u4")])
TRIE_UNIGRAM = np.dtype([("logp", "<f4"), ("backoff", "<f4"), ("child", "<u8")])

_FIRST_LINE = MAGIC + b"format version 5\n"
_SANITY = struct.pack("<56s3f3IQ", _FIRST_LINE, 0, 1, -0.5, 1, 0xFFFFFFFF, 0, 1)
_SETTINGS = struct.Struct("<B3xfIB3xI")  # order, multiplier, type, has strings, structure version
_MOST_WORDS = (1 << 31) - 3  # a state holds a word in 31 bits


class Region(NamedTuple):
    """The records of one order. A trie's unigrams, and all that a probing file holds, use only the first three."""

    offset: int
    size: int  # buckets or records
    width: int  # of one, in bytes or, if they are packed, in bits
    pointer_bits: int = 0  # those in the record
    marks: int = 0  # the offset of the first record at which the pointers' top bits reach 0, 1, 2, ...
    mark_count: int = 0
    centres: int = 0  # the offset of the quantiser's probabilities, which its back-offs follow
    block: int = 0  # the offset of the two bytes that describe the marks


@dataclass(frozen=True)
class Layout:
    kind: int
    counts: tuple[int, ...]
    multiplier: float = 1.5  # buckets for each n-gram
    has_strings: bool = True
    logp_bits: int = 0  # of a quantised probability
    backoff_bits: int = 0
    most_top_bits: int = 0  # of a pointer, that an array trie may move into its marks

    @property
    def is_trie(self) -> bool:
        return self.kind >= TRIE

    @property
    def is_quantised(self) -> bool:
        return self.kind in (QUANTISED_TRIE, QUANTISED_ARRAY_TRIE)

    @property
    def word_bits(self) -> int:
        return self.counts[0].bit_length()

    def buckets(self, entries: int) -> int:
        """Both the count and the product are rounded to float32, which shows from 2^24 on."""
        return max(entries + 1, int(np.float32(self.multiplier) * np.float32(entries)))

    @property
    def lookup(self) -> Region:
        """The hashes of the words. Eight bytes stand before them, and in a trie eight after."""
        offset = 120 + 8 * len(self.counts)
        if self.is_trie:
            return Region(offset, self.counts[0] - 1, 8)
        return Region(offset, self.buckets(self.counts[0]), WORD_BUCKET.itemsize)

    @property
    def after_lookup(self) -> int:
        return self.lookup.offset + (self.lookup.size + self.is_trie) * self.lookup.width

    @property
    def levels(self) -> list[Region]:
        return self._placed[0]

    @property
    def end(self) -> int:
        """Where the strings start, if there are any."""
        return self._placed[1]

    @cached_property
    def _placed(self) -> tuple[list[Region], int]:
        return self._trie_levels() if self.is_trie else self._probing_levels()

    def _probing_levels(self) -> tuple[list[Region], int]:
        values, offset, levels = 12 if self.kind == REST_PROBING else 8, self.after_lookup, []
        for order, count in enumerate(self.counts, 1):
            if order == 1:
                levels.append(Region(offset, count + 1, values))
            else:
                levels.append(Region(offset, self.buckets(count), 8 + (values if order < len(self.counts) else 4)))
            offset += levels[-1].size * levels[-1].width
        return levels, offset

    def _trie_levels(self) -> tuple[list[Region], int]:
        offset, top, centres = self.after_lookup, len(self.counts), [0] * len(self.counts)
        if self.is_quantised:
            offset += 8
            for order in range(2, top + 1):
                centres[order - 1] = offset
                offset += (4 << self.logp_bits) + (order < top) * (4 << self.backoff_bits)
        logp_bits, backoff_bits = (self.logp_bits, self.backoff_bits) if self.is_quantised else (31, 32)
        levels = [Region(offset, self.counts[0], TRIE_UNIGRAM.itemsize)]
        offset += (self.counts[0] + 2) * TRIE_UNIGRAM.itemsize
        for order, count in enumerate(self.counts[1:], 2):
            width, pointer_bits, marks, mark_count, block = self.word_bits + logp_bits, 0, 0, 0, 0
            if order < top:
                longer = self.counts[order]
                pointer_bits = longer.bit_length()
                if self.kind >= ARRAY_TRIE:
                    pointer_bits -= self._top_bits(count, longer)
                    block, marks, mark_count = offset, -(-offset // 8) * 8 + 8, (longer >> pointer_bits) + 1
                    offset += 8 * mark_count + 15
                width += backoff_bits + pointer_bits
            levels.append(Region(offset, count, width, pointer_bits, marks, mark_count, centres[order - 1], block))
            offset += -(-(count + 1) * width // 8) + 8
        return levels, offset

    def _top_bits(self, count: int, longer: int) -> int:
        """The number of each pointer's bits that it saves most room to move into the marks."""
        bits = longer.bit_length()
        choices = range(min(bits, self.most_top_bits) + 1)
        return min(choices, key=lambda top: 64 * (longer >> (bits - top)) - (count + 1) * top)

    def header(self) -> bytes:
        settings = _SETTINGS.pack(len(self.counts), self.multiplier, self.kind, self.has_strings, self.is_trie)
        return _SANITY + settings + struct.pack(f"<{len(self.counts)}Q4x", *self.counts)

    @classmethod
    def read(cls, data: np.ndarray) -> Self:
        """The layout of a file's bytes. It is a ValueError unless all that it describes lies within them."""
        start = data[: len(_SANITY)].tobytes()
        if start.startswith(MAGIC + b"incomplete"):
            raise ValueError("build_binary did not finish writing it")
        if start != _SANITY[: len(start)]:
            raise ValueError("its header is not that of KenLM's format version 5 on a little-endian, 64-bit machine")
        _need(data, len(_SANITY) + _SETTINGS.size)
        order, multiplier, kind, has_strings, version = _SETTINGS.unpack_from(data.data, len(_SANITY))
        if kind >= len(TYPE_NAMES) or version != (kind >= TRIE) or has_strings > 1:
            raise ValueError(f"its header names an unknown structure (type {kind}, version {version})")
        if not 2 <= order <= MAX_ORDER:
            raise ValueError(f"its order is {order}, and not from 2 to {MAX_ORDER}")
        _need(data, 120 + 8 * order)
        counts = struct.unpack_from(f"<{order}Q", data.data, len(_SANITY) + _SETTINGS.size)
        if not (1 <= multiplier < math.inf and 0 < counts[0] < _MOST_WORDS and max(counts) * multiplier < 2**56):
            raise ValueError("its header holds impossible sizes")
        layout = cls(kind, counts, multiplier, bool(has_strings))
        if layout.is_quantised:
            _need(data, layout.after_lookup + 3)
            version, logp_bits, backoff_bits = data[layout.after_lookup :][:3].tolist()
            if version != QUANTISER_VERSION or not all(
                0 < bits <= MOST_CODE_BITS for bits in (logp_bits, backoff_bits)
            ):
                raise ValueError("its quantiser is of an unknown kind")
            layout = replace(layout, logp_bits=logp_bits, backoff_bits=backoff_bits)
        if block := layout.levels[1].block:
            _need(data, block + 2)
            if data[block]:
                raise ValueError("its pointers are compressed in an unknown way")
            layout = replace(layout, most_top_bits=int(data[block + 1]))
        _need(data, layout.end)
        if has_strings and (data[layout.end :][:6].tobytes() != b"<unk>\0" or data[-1]):
            raise ValueError("its words do not stand where the header says, or the last is cut short")
        if not has_strings and len(data) > layout.end:
            raise ValueError(f"it has {len(data):,} bytes and should have {layout.end:,}")
        return layout


def _need(data: np.ndarray, size: int) -> None:
    if len(data) < size:
        raise ValueError(f"it has {len(data):,} bytes and should have at least {size:,}")
