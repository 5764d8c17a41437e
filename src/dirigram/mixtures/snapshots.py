"""A cache model's state in compact form, and the choice of the n-grams that stay in it when memory is full."""

from typing import NamedTuple

import numpy as np

from dirigram.mixtures.seating import (
    AS_CONTEXT,
    COUNTS,
    FAST,
    FIRST_NODE,
    LASTING,
    LINKED,
    ROOT,
    SIZE,
    SLOW,
    Seating,
    key_of,
    parent_of,
    seating_at,
    slot_of,
    word_of,
)
from dirigram.runtime.jit import inlined, kernel

_GRADES = 1024  # of a count: 16 in each octave, from 2 ** -24 up


class Snapshot(NamedTuple):
    """Nodes are numbered as in a `Seating`. Counts are as they weigh now, and the totals follow from them."""

    parent: np.ndarray  # [node]
    word: np.ndarray  # [node]
    word_class: np.ndarray  # [node], of a unigram
    counts: np.ndarray  # [node, lifetime]
    context: np.ndarray  # the nodes of the last 0, 1, ... tokens
    last: np.ndarray
    gate: np.ndarray

    def without(self, ngrams: list[list[int]]) -> "Snapshot":
        """Less every node whose n-gram holds one of these."""
        dropped, real = np.zeros(len(self.word), bool), np.arange(len(self.word)) >= FIRST_NODE
        for ngram in ngrams:
            ending = np.ones(len(self.word), bool)
            for word in ngram:
                ending = ending[self.parent] & (self.word == word) & real
            dropped |= ending
        return self.less(dropped)

    def less(self, dropped: np.ndarray) -> "Snapshot":
        """Less the nodes of a mask and all below them. A context that is among them starts afresh."""
        while (dropped[self.parent] > dropped).any():
            dropped = dropped | dropped[self.parent]
        kept = ~dropped
        number = np.cumsum(kept, dtype=np.uint32) - np.uint32(1)
        context = np.where(kept[self.context], number[self.context], np.arange(FIRST_NODE, dtype=np.uint32))
        nodes = number[self.parent[kept]], self.word[kept], self.word_class[kept], self.counts[kept]
        return Snapshot(*nodes, context, self.last, self.gate)


@inlined
def _grade(count: float) -> int:
    return max(0, min(int(np.float64(count).view(np.int64) >> 48) - 16 * (1023 - 24), _GRADES - 1))


@inlined
def _grades(seating: Seating, node: int) -> tuple[int, int, int]:
    """A node's contest (0 for words, 1 for longer n-grams), its grade there, and its grade as a recent n-gram."""
    recent = seating.counts[node * COUNTS + SLOW] / seating.scale[SLOW]
    overall = seating.counts[node * COUNTS + LASTING] + recent
    return int(parent_of(seating, node) != ROOT), _grade(overall), _grade(recent)


@kernel
def heaviest(address: int, quota: int, context: np.ndarray) -> np.ndarray:
    """The nodes that stay: up to `quota` each of the heaviest words, longer n-grams and recent ones, with parents.

    A histogram of the counts finds each threshold without sorting. Nodes of one grade stay or go together.
    """
    seating = seating_at(address)
    size, above = seating.facts[SIZE], np.zeros((3, _GRADES), np.int64)  # the nodes at each grade, then from it up
    for node in range(FIRST_NODE, size):
        contest, overall, recent = _grades(seating, node)
        above[contest, overall] += 1
        above[2, recent] += 1
    for contest in range(len(above)):
        for grade in range(_GRADES - 1, 0, -1):
            above[contest, grade - 1] += above[contest, grade]
    kept = np.zeros(size, np.bool_)
    for order in range(FIRST_NODE):
        kept[order] = kept[context[order]] = True
    for node in range(size - 1, FIRST_NODE - 1, -1):
        contest, overall, recent = _grades(seating, node)
        kept[node] |= min(above[contest, overall], above[2, recent]) <= quota
        kept[parent_of(seating, node)] |= kept[node]
    return np.flatnonzero(kept)


@kernel
def copy_nodes(address: int, nodes: np.ndarray, snapshot: Snapshot) -> None:
    """Fill a snapshot with some ascending nodes, and renumber its context."""
    seating = seating_at(address)
    number, fade = np.zeros(seating.facts[SIZE], np.uint32), (1 / seating.scale[FAST], 1 / seating.scale[SLOW], 1.0)
    for place, node in enumerate(nodes):
        number[node] = place
        snapshot.parent[place], snapshot.word[place] = number[parent_of(seating, node)], word_of(seating, node)
        snapshot.word_class[place] = seating.node_class[node]
        for lifetime in range(len(fade)):
            count = seating.counts[node * COUNTS + lifetime] * fade[lifetime]
            snapshot.counts[place, lifetime] = count * (count > 1e-30)  # arithmetic on smaller floats is slow
    for order in range(FIRST_NODE):
        snapshot.context[order] = number[snapshot.context[order]]


@kernel(_nrt=False)
def seat_nodes(address: int, snapshot: Snapshot) -> None:
    """Put a snapshot's nodes into an emptied seating, and add up the totals."""
    seating = seating_at(address)
    for node in range(FIRST_NODE, len(snapshot.word)):
        parent, word_class = np.int64(snapshot.parent[node]), snapshot.word_class[node]
        seating.keys[node], seating.node_class[node] = key_of(parent, snapshot.word[node]), word_class
        seating.slots[slot_of(seating, seating.keys[node])] = node
        for lifetime in range(AS_CONTEXT):
            seating.counts[node * COUNTS + lifetime] = count = snapshot.counts[node, lifetime]
            seating.counts[parent * COUNTS + AS_CONTEXT + lifetime] += count
            if parent == ROOT and lifetime != LASTING:
                seating.class_counts[2 * word_class + lifetime] += count
    seating.facts[SIZE], seating.facts[LINKED] = len(snapshot.word), 0
