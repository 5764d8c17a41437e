"""A back-off table in interpolated form, read from the nearest context outwards.

    P(w | u) = share(u w) + weight(u) · P(w | u without its first element)

In this form any probability can stand in for the shortest context's, which is how each tag gets its own spelling model
as a base. A decoder can also keep the work on a short context for all the longer ones.
"""

import numpy as np

from dirigram.jit import inlined, kernel, prefetch, select
from dirigram.tagging.conditionals import Table, listings

UNLISTED = 0  # an entry that changes no probability: its share is 0 and its weight 1
_FREE = np.uint64(0)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_HALF = np.uint64(32)
_ENTRY = np.dtype(
    [("key", np.uint64), ("share", np.float32), ("weight", np.float32), ("longer", np.uint64)], align=True
)


def interpolated(table: Table) -> np.ndarray:
    """Entries. Unigrams stand at their ids. The second half is a hash table, keyed by suffix and first element."""
    unigrams, *longer = listings(table)
    useful = [(order.share > 0) | (order.weight != 1) for order in longer]
    size = len(unigrams.rows)
    entries = np.zeros(2 * max(size, 2 * sum(map(np.count_nonzero, useful)) + 1), _ENTRY)
    entries["share"][:size], entries["weight"][:size] = unigrams.share, unigrams.weight
    entries[UNLISTED] = 1, 0, 1, 0
    for order, kept in zip(longer, useful, strict=True):
        _insert(np.ascontiguousarray(order.rows[kept]), order.share[kept], order.weight[kept], entries)
    return entries


@inlined
def _key(entry: int, element: int) -> np.uint64:
    return np.uint64(entry) << _HALF | np.uint64(element)


@inlined
def _bit(element: int) -> np.uint64:
    """An entry's `longer` has this bit for each element that extends it. So most vain searches miss no cache."""
    return np.uint64(1) << (np.uint64(element) & np.uint64(63))


@inlined
def _home(entries: np.ndarray, key: np.uint64) -> np.uint64:
    half = np.uint64(len(entries) >> 1)
    return half + ((((key ^ (key >> np.uint64(29))) * _SPREAD) >> _HALF) * half >> _HALF)


@inlined
def _slot(entries: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds the key, or else the free one where it belongs."""
    half, slot = np.uint64(len(entries) >> 1), _home(entries, key)
    while (entries[slot].key != key) & (entries[slot].key != _FREE):
        slot = select(slot + np.uint64(1) < half + half, slot + np.uint64(1), half)
    return slot


@kernel
def _insert(rows: np.ndarray, share: np.ndarray, weight: np.ndarray, entries: np.ndarray) -> None:
    """Add n-grams of one order, after their suffixes."""
    for row in range(len(rows)):
        suffix = np.int64(rows[row, -1])
        for column in range(rows.shape[1] - 2, 0, -1):
            suffix = extend(entries, suffix, rows[row, column])
        if suffix != UNLISTED:
            key = _key(suffix, rows[row, 0])
            entry = entries[_slot(entries, key)]
            entry.key, entry.share, entry.weight = key, share[row], weight[row]
            entries[suffix].longer |= _bit(rows[row, 0])


@inlined
def extend(entries: np.ndarray, entry: int, element: int) -> int:
    """The entry of an n-gram with one more element in front. It is UNLISTED if that or the n-gram is not listed."""
    if not entries[np.uint64(entry)].longer & _bit(element):
        return UNLISTED
    slot = _slot(entries, _key(entry, element))
    return select(entries[slot].key != _FREE, np.int64(slot), np.int64(UNLISTED))


@inlined
def expect(entries: np.ndarray, entry: int, element: int) -> None:
    """Start loading what `extend` will read for these arguments."""
    prefetch(entries, _home(entries, _key(entry, element)))


@inlined
def interpolate(entries: np.ndarray, entry: int, context: int, shorter: float) -> float:
    """An outcome's probability in a context, from that in the next shorter one. `entry` is context plus outcome."""
    return entries[np.uint64(entry)].share + entries[np.uint64(context)].weight * shorter
