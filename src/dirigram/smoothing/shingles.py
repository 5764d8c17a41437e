"""Shingles, which are hashes of runs of a few tokens, and where in a corpus they occur."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import kernel
from dirigram.shards.corpus import Chunk, Corpus

WHOLE = 1 << 62  # as the width of a shingle: a whole sentence
_MOST_PLACES = 100_000

Span = tuple[int, int]


def shingles(ids: np.ndarray, width: int) -> np.ndarray:
    """A hash of the `width` tokens that end at each position, or of a shorter sentence at its end, and else 0."""
    hashes = np.empty(len(ids), np.uint64)
    _hash_shingles(ids, width, np.uint64(pow(int(GOLDEN), width, 1 << 64)), hashes)
    return hashes


def sentence_bounds(ids: np.ndarray) -> np.ndarray:
    """Where the whole sentences start and the last one ends."""
    return np.append(0, np.flatnonzero(ids == EOS) + 1)


def _tally(slots: np.ndarray, width: int, chunks: Sequence[Chunk]) -> np.ndarray:
    counts = np.zeros(len(slots), np.uint32)
    for chunk in chunks:
        _count(shingles(chunk.ids(), width), slots, counts)
    return counts


def occurrences(corpus: Corpus, hashes: np.ndarray, width: int) -> np.ndarray:
    """How often the corpus has each of some shingles."""
    slots, places = np.zeros(1 << (2 * len(hashes)).bit_length(), np.uint64), np.zeros(len(hashes), np.int64)
    _insert(hashes, slots, places)
    tallies = corpus.workspace.map(partial(_tally, slots, width), corpus.shares())
    return sum((counts[places] for counts in tallies), np.zeros(len(hashes), np.int64)) * (hashes != 0)


def _spans_in(wanted: np.ndarray, width: int, chunk: Chunk) -> np.ndarray:
    ids = chunk.ids()
    hashes, bounds = shingles(ids, width), sentence_bounds(ids)
    ends = np.flatnonzero(hashes)
    found = ends[wanted.take(np.searchsorted(wanted, hashes[ends]), mode="clip") == hashes[ends]]
    return bounds[np.unique(np.searchsorted(bounds, found, "right"))[:, None] + [-1, 0]]


def sentences_with(corpus: Corpus, hashes: np.ndarray, width: int) -> list[Span] | None:
    """Where the sentences stand that have any of some shingles, or None if that is in too many places."""
    spans: list[Span] = []
    if len(hashes):
        step = partial(_spans_in, np.unique(hashes), width)
        for start, found in zip(corpus.starts, corpus.workspace.map(step, corpus.chunks), strict=False):
            spans += map(tuple, (found + start).tolist())
            if len(spans) > _MOST_PLACES:
                return None
    return spans


@kernel(_nrt=False)
def _hash_shingles(ids: np.ndarray, width: int, leaving: np.uint64, hashes: np.ndarray) -> None:
    """A rolling polynomial hash. `leaving` is the factor of the token that drops out of it."""
    value, length, one = np.uint64(0), 0, np.uint64(1)
    for i in range(len(ids)):
        if ids[i] == BOS:
            value, length = np.uint64(0), 0
        value, length = (value + ids[i] + one) * GOLDEN, length + 1
        if length > width:
            value -= (ids[np.uint64(i - width)] + one) * leaving * GOLDEN
        hashes[i] = value | one if length >= width or ids[i] == EOS else np.uint64(0)


@kernel(_nrt=False, no_cpython_wrapper=True)
def _slot_of(slots: np.ndarray, value: np.uint64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = value >> np.uint64(36) & mask
    while slots[slot] != value and slots[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel(_nrt=False)
def _insert(hashes: np.ndarray, slots: np.ndarray, places: np.ndarray) -> None:
    for i in range(len(hashes)):
        if hashes[i]:
            places[i] = _slot_of(slots, hashes[i])
            slots[places[i]] = hashes[i]


@kernel(_nrt=False)
def _count(hashes: np.ndarray, slots: np.ndarray, counts: np.ndarray) -> None:
    """A hash that is not in the table counts for an empty slot, which nobody reads."""
    for i in range(len(hashes)):
        if hashes[i]:
            counts[_slot_of(slots, hashes[i])] += 1
