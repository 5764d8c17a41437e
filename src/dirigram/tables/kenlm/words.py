"""Finding words in a KenLM file, which knows them by their hashes."""

from typing import Any

import numpy as np

from dirigram.runtime.intrinsics import load_eight, stack_address
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch
from dirigram.tables.kenlm.layout import WORD_BUCKET, Layout
from dirigram.tables.kenlm.probing import home, probe
from dirigram.tables.kenlm.record import File, eight, four, level_of, our_id, view

BOS_HASH, EOS_HASH = 0x00758639BD217E70, 0x6BE0737DF1F76C0A  # constants, so that opening a file needs no kernel

_FACTOR, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
_BATCH = 64
_INTERPOLATIONS = 8  # then a search halves, so that it stays short even if the hashes are damaged


@inlined
def murmur(data: np.ndarray, start: int, stop: int) -> Any:
    """Austin Appleby's MurmurHash64A of `data[start:stop]`, with the seed 0."""
    state = np.uint64(stop - start) * _FACTOR
    while start + 8 <= stop:
        chunk = load_eight(data, start) * _FACTOR
        state = (state ^ (chunk ^ chunk >> _SHIFT) * _FACTOR) * _FACTOR
        start += 8
    if start < stop:
        if start + 8 <= len(data):
            state ^= load_eight(data, start) & np.uint64((1 << 8 * (stop - start)) - 1)
        else:
            for i in range(start, stop):
                state ^= np.uint64(data[i]) << np.uint64(8 * (i - start))
        state *= _FACTOR
    state = (state ^ state >> _SHIFT) * _FACTOR
    return state ^ state >> _SHIFT


@inlined
def _share(hashed: Any, size: int) -> Any:
    """How many of `size` evenly spread hashes lie below this one."""
    return np.int64(hashed >> np.uint64(32)) * size >> 32


@inlined
def _sorted_id(file: File, hashed: Any) -> int:
    """Each probe moves on by the number of hashes that should lie between the one it saw and the one it wants."""
    lookup = level_of(file, 0)
    low, high, place, probes = 0, lookup.size, _share(hashed, lookup.size), 0
    while low < high:
        place = min(max(place, low), high - 1) if probes < _INTERPOLATIONS else (low + high) >> 1
        seen = np.uint64(eight(file.data, lookup.offset + 8 * place))
        if seen == hashed:
            return place + 1
        low, high = (place + 1, high) if seen < hashed else (low, place)
        place, probes = place + _share(hashed, lookup.size) - _share(seen, lookup.size), probes + 1
    return 0


@kernel(no_cpython_wrapper=True, _nrt=False)
def find_hashed(address: int, data: np.ndarray, starts: np.ndarray, ends: np.ndarray, ids: np.ndarray) -> None:
    """Set `ids[i]` to our id of `data[starts[i]:ends[i]]`, which is that of `<unk>` if the file lacks the word."""
    file, hashes = view(address), array_at(stack_address(_BATCH), _BATCH, np.int64)
    lookup = level_of(file, 0)
    for first in range(0, len(starts), _BATCH):
        count = min(_BATCH, len(starts) - first)
        for i in range(count):
            hashes[i] = hashed = murmur(data, starts[first + i], ends[first + i])
            prefetch(
                file.data, lookup.offset + 8 * _share(hashed, lookup.size) if file.is_trie else home(lookup, hashed)
            )
        for i in range(count):
            if file.is_trie:
                word = _sorted_id(file, np.uint64(hashes[i]))
            else:
                bucket = probe(file.data, lookup, hashes[i], home(lookup, hashes[i]))
                word = four(file.data, bucket + 8) if bucket else 0
            ids[first + i] = our_id(file, word if word < file.words else 0)


@kernel
def find_spelled(address: int, blob: np.ndarray, offsets: np.ndarray, ids: np.ndarray) -> None:
    """`find_hashed` for words that stand end to end."""
    text, at = array_at(np.int64(blob.ctypes.data), len(blob), np.uint8), np.int64(offsets.ctypes.data)
    find_hashed(address, text, array_at(at, len(ids), np.int64), array_at(at + 8, len(ids), np.int64), ids)


@kernel
def hash_spelled(blob: np.ndarray, offsets: np.ndarray, hashes: np.ndarray) -> None:
    for word in range(len(hashes)):
        hashes[word] = murmur(blob, offsets[word], offsets[word + 1])


def word_count(layout: Layout, data: np.ndarray) -> int:
    """The number of the file's ids. A probing file's header does not count an `<unk>` that the ARPA file lacked."""
    before = data[layout.lookup.offset - 8 : layout.lookup.offset]
    version, count = (0, int(before.view("<u8")[0]) + 1) if layout.is_trie else before.view("<u4").tolist()
    if version or not 0 < count <= layout.counts[0] + (not layout.is_trie):
        raise ValueError("its vocabulary does not fit its header")
    return count


def marker_id(layout: Layout, data: np.ndarray, hashed: int) -> int:
    """The file's id of the word with this hash, or 0."""
    lookup = layout.lookup
    section = data[lookup.offset : lookup.offset + lookup.size * lookup.width]
    if layout.is_trie:
        hashes = section.view("<u8")
        place = int(np.searchsorted(hashes, np.uint64(hashed)))
        return place + 1 if hashes[place : place + 1].tolist() == [hashed] else 0
    buckets, start = section.view(WORD_BUCKET), hashed % lookup.size
    for run in buckets[start : start + _BATCH], buckets[start:], buckets:
        for place in np.flatnonzero((run["hash"] == np.uint64(hashed)) | (run["hash"] == 0))[:1]:
            return int(run["id"][place]) if run["hash"][place] else 0
    raise ValueError("its vocabulary has no empty bucket")
