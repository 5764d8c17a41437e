"""Sorting many runs of (key, row) items at once. Most runs are tiny and a few are huge."""

import numpy as np

from dirigram.runtime.bits import bit_length
from dirigram.runtime.jit import inlined, kernel

ROW_BITS = 32  # an item is an int64: its key above these bits and its row in them
ROW_MASK = (1 << ROW_BITS) - 1
_SMALL = 40
_DIGIT_BITS = 11


@inlined
def _rank_sort(items: np.ndarray, spare: np.ndarray) -> None:
    """Put each item at the number of smaller ones. That is quadratic, but has no branch to mispredict."""
    for i in range(len(items)):
        spare[i] = items[i]
    for i in range(len(items)):
        rank = np.uint64(0)
        for j in range(len(items)):
            rank += np.uint64(spare[j] < spare[i])
        items[rank] = spare[i]


@inlined
def _radix_sort(items: np.ndarray, spare: np.ndarray, places: np.ndarray) -> None:
    """Stable passes over only those bits in which the keys differ, with digits no larger than the run."""
    differing = 0
    for i in range(len(items)):
        differing |= items[i] ^ items[0]
    key_bits = bit_length(differing >> ROW_BITS)
    widest = min(bit_length(len(items)), _DIGIT_BITS)
    passes = (key_bits + widest - 1) // widest
    source, target = items, spare
    for digit in range(passes):
        bits = (key_bits + passes - 1) // passes
        shift, mask = ROW_BITS + digit * bits, (1 << bits) - 1
        for bucket in range(mask + 1):
            places[bucket] = 0
        for i in range(len(items)):
            places[np.uint64((source[i] >> shift) & mask)] += 1
        total = 0
        for bucket in range(mask + 1):
            places[bucket], total = total, total + places[bucket]
        for i in range(len(items)):
            item = source[i]
            slot = np.uint64((item >> shift) & mask)
            target[places[slot]] = item
            places[slot] += 1
        source, target = target, source
    if passes & 1:
        for i in range(len(items)):
            items[i] = spare[i]


@kernel(_nrt=False)
def _sort_runs(items: np.ndarray, run: np.ndarray, spare: np.ndarray, edges: np.ndarray, places: np.ndarray) -> None:
    """Runs of one item, the usual kind, never reach the second loop."""
    count, inside = np.uint64(0), False
    for i in range(len(items) - 1):
        continues = run[i] == run[i + 1]
        edges[count] = i
        count += np.uint64(continues != inside)
        inside = continues
    edges[count] = len(items) - 1
    for edge in range(0, np.int64(count), 2):
        first, last = edges[edge], edges[edge + 1]
        if last == first + 1:
            items[first], items[last] = min(items[first], items[last]), max(items[first], items[last])
        elif last < first + _SMALL:
            _rank_sort(items[first : last + 1], spare)
        else:
            _radix_sort(items[first : last + 1], spare, places)


def sort_runs(items: np.ndarray, run: np.ndarray) -> None:
    """Sort in place each stretch of items with the same `run`. Within a run, rows must already ascend."""
    edges, places = np.empty(len(items) + 1, np.uint32), np.empty(1 << _DIGIT_BITS, np.uint32)
    _sort_runs(items, run, np.empty_like(items), edges, places)
