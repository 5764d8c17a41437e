"""A back-off table in interpolated form, read from the nearest context outwards.

    P(w | u) = share(u w) + weight(u) · P(w | u without its first element)

In this form any probability can stand in for the shortest context's, which is how each tag gets its own spelling model
as a base. A decoder can also keep the work on a short context for all the longer ones.
"""

import numpy as np

from dirigram.jit import inlined, kernel, prefetch, select
from dirigram.ngram.links import parents_of, suffix_links
from dirigram.ngram.table import Table

ABSENT = 0  # an entry that changes no probability: its share is 0 and its weight 1
_FREE = np.uint64(0)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_HALF = np.uint64(32)
_ROUNDING = 1e-5  # of the table's float32 logarithms
_ENTRY = np.dtype(
    [("key", np.uint64), ("share", np.float32), ("weight", np.float32), ("longer", np.uint64)], align=True
)


def shares(table: Table, nodes: np.ndarray, suffixes: np.ndarray) -> np.ndarray:
    """What is left of the probability of ascending nodes, above the unigrams, without the part from backing off."""
    logp = table.logp[nodes].astype(np.float64)
    backed_off = table.backoff[parents_of(table.trie, nodes)] + table.logp[suffixes].astype(np.float64)
    part = -np.expm1(np.log(10) * (backed_off - logp))
    return np.where(part > _ROUNDING, part * np.exp(np.log(10) * logp), 0)


def interpolated(table: Table) -> np.ndarray:
    """Entries. Unigrams stand at their ids. The second half is a hash table, keyed by suffix and first element."""
    trie, size = table.trie, table.vocabulary_size
    suffixes, values = suffix_links(trie).astype(np.int64), np.zeros(len(trie.word), _ENTRY)
    values["weight"] = 1
    values["share"][:size] = 10 ** table.logp[:size]
    values["share"][size:] = shares(table, np.arange(size, len(values)), suffixes[size:])
    values["weight"][: len(table.backoff)] = 10**table.backoff
    first_children = np.arange(size + 1)
    for order in range(2, table.order + 1):
        first_children = trie.child[first_children]
        values["key"][trie.level(order)] = np.repeat(np.arange(size), np.diff(first_children).astype(np.int64))
    useful = size + np.flatnonzero((values["share"][size:] > 0) | (values["weight"][size:] != 1))
    entries = np.zeros(2 * max(size, 2 * len(useful) + 1), _ENTRY)
    entries[:size] = values[:size]
    entries[ABSENT] = 1, 0, 1, 0
    places = np.zeros(len(values), np.int64)
    places[:size] = np.arange(size)
    _insert(values, suffixes, useful, places, entries)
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
def _insert(
    values: np.ndarray, suffixes: np.ndarray, nodes: np.ndarray, places: np.ndarray, entries: np.ndarray
) -> None:
    """`values` has each node's first element as its key. Nodes ascend, so a suffix is placed before it is needed."""
    for node in nodes:
        key = _key(places[suffixes[node]], values[node].key)
        places[node] = _slot(entries, key)
        entry = entries[places[node]]
        entry.key, entry.share, entry.weight = key, values[node].share, values[node].weight
        entries[places[suffixes[node]]].longer |= _bit(values[node].key)


@inlined
def extend(entries: np.ndarray, entry: int, element: int) -> int:
    """The entry of an n-gram with one more element in front. It is ABSENT if that or the n-gram is not listed."""
    if not entries[np.uint64(entry)].longer & _bit(element):
        return ABSENT
    slot = _slot(entries, _key(entry, element))
    return select(entries[slot].key != _FREE, np.int64(slot), np.int64(ABSENT))


@inlined
def expect(entries: np.ndarray, entry: int, element: int) -> None:
    """Start loading what `extend` will read for these arguments."""
    prefetch(entries, _home(entries, _key(entry, element)))


@inlined
def interpolate(entries: np.ndarray, entry: int, context: int, shorter: float) -> float:
    """An outcome's probability in a context, from that in the next shorter one. `entry` is context plus outcome."""
    return entries[np.uint64(entry)].share + entries[np.uint64(context)].weight * shorter
