"""A hash table from the bytes of a word to its id, which kernels reach through one address.

A slot is two 64-bit numbers. A word of up to 11 bytes stands in the slot itself with its length and id, so finding it
costs one cache line. A longer word leaves a hash there, and is compared with its stored spelling.
"""

import numpy as np

from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.intrinsics import load_eight, stack_address
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch

MISSING = 0xFFFFFFFF

# The fields of the header, which is the int64 array at a table's address.
SLOTS, SLOT_BITS, BLOB, BLOB_ROOM, OFFSETS, WORD_ROOM, SIZE, HEADER_SIZE = range(8)

_INLINE_BYTES = 11
_BATCH = 256
_LOW_HALF = np.uint64(0xFFFFFFFF)
_SECOND_FACTOR = np.uint64(0xD6E8FEB86659FD93)
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


@inlined
def _leading_bytes(data: np.ndarray, start: int, count: int) -> np.uint64:
    """Up to eight bytes as one number; bytewise only where a wide load would pass the end of the array."""
    if start + 8 <= len(data):
        return load_eight(data, start) & _BYTE_MASKS[np.uint64(count)]
    value = np.uint64(0)
    for i in range(count):
        value |= np.uint64(data[start + i]) << np.uint64(8 * i)
    return value


@inlined
def _key(data: np.ndarray, start: int, length: int) -> tuple[np.uint64, np.uint64]:
    """A word's 64-bit head and 32-bit tail. The tail is never zero, which marks an empty slot."""
    if length <= _INLINE_BYTES:
        rest = _leading_bytes(data, start + 8, max(length - 8, 0))
        return _leading_bytes(data, start, min(length, 8)), rest << np.uint64(8) | np.uint64(length + 1)
    head = load_eight(data, start + length - 8)
    for position in range(start, start + length - 8, 8):
        head *= GOLDEN
        head ^= (head >> np.uint64(32)) ^ load_eight(data, position)
    return head, np.uint64(length << 8 | 0xFF) & _LOW_HALF


@inlined
def _same_long_word(data: np.ndarray, start: int, length: int, blob: np.ndarray, first: int, last: int) -> bool:
    if last - first != length:
        return False
    difference = load_eight(data, start + length - 8) ^ load_eight(blob, last - 8)
    for i in range(0, length - 8, 8):
        difference |= load_eight(data, start + i) ^ load_eight(blob, first + i)
    return difference == 0


@kernel
def find_words(address: int, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, ids: np.ndarray) -> None:
    """Set ``ids[i]`` to the id of ``data[starts[i]:ends[i]]``. A new word is added if there is room, else MISSING.

    A batch is hashed, and its slots and long spellings prefetched, before any is probed: the cache misses overlap.
    """
    header = array_at(address, HEADER_SIZE, np.int64)
    slots = array_at(header[SLOTS], 2 << header[SLOT_BITS], np.uint64)
    blob = array_at(header[BLOB], header[BLOB_ROOM], np.uint8)
    offsets = array_at(header[OFFSETS], header[WORD_ROOM] + 1, np.int64)
    shift, wrap = np.uint64(64 - header[SLOT_BITS]), np.uint64(len(slots) - 1)
    heads = array_at(stack_address(_BATCH), _BATCH, np.uint64)
    tails = array_at(stack_address(_BATCH), _BATCH, np.uint64)
    homes = array_at(stack_address(_BATCH), _BATCH, np.uint64)
    long_words = array_at(stack_address(_BATCH), _BATCH, np.int64)
    for first in range(0, len(starts), _BATCH):
        count, long_count = min(_BATCH, len(starts) - first), 0
        for i in range(count):
            token = np.uint64(first + i)
            head, tail = _key(data, starts[token], ends[token] - starts[token])
            mixed = head * GOLDEN
            slot = ((mixed ^ (mixed >> np.uint64(32)) ^ tail) * _SECOND_FACTOR) >> shift << np.uint64(1)
            prefetch(slots, slot)
            heads[i], tails[i], homes[i] = head, tail, slot
            if ends[token] - starts[token] > _INLINE_BYTES:
                long_words[long_count] = i
                long_count += 1
        for j in range(long_count):
            i = long_words[j]
            while slots[homes[i]] != heads[i] and slots[homes[i] + np.uint64(1)] != 0:
                homes[i] = (homes[i] + np.uint64(2)) & wrap
            prefetch(offsets, slots[homes[i] + np.uint64(1)] >> np.uint64(32))
        for j in range(long_count):
            prefetch(blob, offsets[slots[homes[long_words[j]] + np.uint64(1)] >> np.uint64(32)])
        for i in range(count):
            token = np.uint64(first + i)
            head, tail, slot = heads[i], tails[i], homes[i]
            start, length = starts[token], ends[token] - starts[token]
            while True:
                entry = slots[slot + np.uint64(1)]
                word = np.int64(entry >> np.uint64(32))
                if (slots[slot] ^ head) | ((entry ^ tail) & _LOW_HALF) == 0 and (
                    length <= _INLINE_BYTES
                    or _same_long_word(data, start, length, blob, offsets[word], offsets[word + 1])
                ):
                    break
                if entry == 0:
                    word = header[SIZE]
                    used = offsets[word]
                    if word == header[WORD_ROOM] or used + length > len(blob):
                        word = np.int64(MISSING)
                        break
                    for byte in range(length):
                        blob[used + byte] = data[start + byte]
                    offsets[word + 1] = used + length
                    slots[slot], slots[slot + np.uint64(1)] = head, np.uint64(word) << np.uint64(32) | tail
                    header[SIZE] = word + 1
                    break
                slot = (slot + np.uint64(2)) & wrap
            ids[token] = word


@kernel
def _find_spelled(address: int, blob: int, offsets: int, ids: np.ndarray) -> None:
    """`find_words` on addresses, so that read-only and writable arrays share one compiled copy of it."""
    starts, ends = array_at(offsets, len(ids), np.int64), array_at(offsets + 8, len(ids), np.int64)
    find_words(address, array_at(blob, ends[-1], np.uint8), starts, ends, ids)


class WordTable:
    """Words numbered in the order in which they are added. Once it is full it only answers, from any thread."""

    def __init__(self, word_room: int, byte_room: int) -> None:
        self._allocate(word_room, byte_room)

    def _allocate(self, word_room: int, byte_room: int) -> None:
        slot_bits = max(4, (2 * word_room - 1).bit_length())  # at most half full
        self._slots = np.zeros(2 << slot_bits, np.uint64)
        self._blob = np.empty(byte_room, np.uint8)
        self._offsets = np.zeros(word_room + 1, np.int64)
        slots, blob, offsets = (array.ctypes.data for array in (self._slots, self._blob, self._offsets))
        self._header = np.array([slots, slot_bits, blob, byte_room, offsets, word_room, 0], np.int64)
        self.address: int = self._header.ctypes.data

    def __len__(self) -> int:
        return int(self._header[SIZE])

    def spellings(self) -> tuple[np.ndarray, np.ndarray]:
        """The words' bytes end to end, and the offsets that divide them."""
        offsets = self._offsets[: len(self) + 1]
        return self._blob[: offsets[-1]], offsets

    def reserve(self, words: int, size: int) -> None:
        """Make room for this many more words, of `size` bytes in all. This may change `address`."""
        blob, offsets = self.spellings()
        word_room, byte_room = len(self) + words, len(blob) + size
        if word_room >= len(self._offsets) or byte_room > len(self._blob):
            self._allocate(1 << (word_room * 3 // 2).bit_length(), 3 * byte_room)
            self.find(blob, offsets)

    def find(self, blob: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The ids of the words in contiguous uint8 `blob` and int64 `offsets`, as `find_words` gives them."""
        ids = np.empty(len(offsets) - 1, np.uint32)
        if len(ids):
            _find_spelled(self.address, blob.ctypes.data, offsets.ctypes.data, ids)
        return ids
