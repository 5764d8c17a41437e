"""The restaurants of the cache model: a trie of the n-grams that have been read, with their counts.

Every count is kept three times. One copy fades within a paragraph or so, one over a chapter, and one lasts. Old counts
are never touched: each new customer weighs more than the last, and readers scale the sums back.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.mixtures.gate import BUCKETS, GateInputs, Tokens, bucket
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch
from dirigram.runtime.lanes import store, times

ORDER = 3
LIFETIMES = (150.0, 5000.0)  # tokens after which a count has faded by a factor of e
FAST, SLOW, LASTING = range(3)
AS_CONTEXT, COUNTS = 3, 6  # a node's counts as an n-gram, and then as a context
CLASS_CONCENTRATION = 0.3
ROOT, NOWHERE = 0, ORDER  # nodes 1 to ORDER stand for the start of the document, and the last of them is never counted
FIRST_NODE = ORDER + 1
SLOT_BITS = 19

# The gate's rows: how much the restaurants have helped lately, how full those of orders 2 and 3 are, how surprising the
# last token was at each matched length, and the last token's class.
SURPRISE_ROWS = ORDER * BUCKETS
CLASS_ROWS = SURPRISE_ROWS + 4 * BUCKETS

# In one restaurant, the lasting counts together weigh about as much as a share of the slow ones, and some more.
LASTING_SHARE, LASTING_WEIGHT, LASTING_SHRINKAGE = 0.15, 1.0, 20.0
LASTING_FROM = 2000.0  # customers; in a shorter text nothing has faded yet

SIZE, LINKED, HAS_CLASSES = range(3)  # places in `Seating.facts`
HELP, SURPRISE_ROW, CLASS_ROW = range(3)  # places in `Seating.last`


class Seating(NamedTuple):
    """A node comes after its parent."""

    facts: np.ndarray  # the number of nodes, how many of them `link` has seen, and whether the model has classes
    slots: np.ndarray  # a hash table of nodes
    keys: np.ndarray  # [node], its parent in the high half and its word in the low half
    counts: np.ndarray  # [node * COUNTS + lifetime]
    node_class: np.ndarray  # [node], of a unigram
    class_counts: np.ndarray  # [class * 2 + lifetime]
    scale: np.ndarray  # [lifetime], the weight of a customer who arrives now
    last: np.ndarray  # how much the restaurants have helped lately, and the last token's two rows of the gate
    child: np.ndarray  # [node], its newest child, or 0
    sibling: np.ndarray  # [node], the child of its parent before it, or 0

    @classmethod
    def blank(cls, nodes: int, classes: int) -> "Seating":
        sizes = 3, 1 << SLOT_BITS, nodes, nodes * COUNTS, nodes, 2 * classes, 2, 3, nodes, nodes
        dtypes = np.int64, np.uint32, np.uint64, float, np.uint32, float, float, float, np.uint32, np.uint32
        return cls(*map(np.zeros, sizes, dtypes))

    def record(self) -> np.ndarray:
        """What `seating_at` reads."""
        return np.array([(array.ctypes.data, len(array)) for array in self], np.int64)


@inlined
def seating_at(address: int) -> Seating:
    record = array_at(address, 20, np.int64)
    return Seating(
        array_at(record[0], record[1], np.int64),
        array_at(record[2], record[3], np.uint32),
        array_at(record[4], record[5], np.uint64),
        array_at(record[6], record[7], np.float64),
        array_at(record[8], record[9], np.uint32),
        array_at(record[10], record[11], np.float64),
        array_at(record[12], record[13], np.float64),
        array_at(record[14], record[15], np.float64),
        array_at(record[16], record[17], np.uint32),
        array_at(record[18], record[19], np.uint32),
    )


@inlined
def key_of(parent: int, word: int) -> np.uint64:
    return np.uint64(parent) << np.uint64(32) | np.uint64(word)


@inlined
def word_of(seating: Seating, node: int) -> np.int64:
    return np.int64(seating.keys[node] & np.uint64(0xFFFFFFFF))


@inlined
def parent_of(seating: Seating, node: int) -> np.int64:
    return np.int64(seating.keys[node] >> np.uint64(32))


@inlined
def _home(key: np.uint64) -> np.uint64:
    return (key ^ key >> np.uint64(23)) * GOLDEN >> np.uint64(64 - SLOT_BITS)


@inlined
def slot_of(seating: Seating, key: np.uint64) -> np.uint64:
    """Where the key's node stands, or the empty slot that it would take."""
    slot = _home(key)
    while seating.slots[slot] != 0 and seating.keys[seating.slots[slot]] != key:
        slot = (slot + np.uint64(1)) & np.uint64((1 << SLOT_BITS) - 1)
    return slot


@inlined
def find_node(seating: Seating, parent: int, word: int) -> np.int64:
    return np.int64(max(seating.slots[slot_of(seating, key_of(parent, word))], NOWHERE))


@kernel(_nrt=False)
def add_nodes(address: int, words: np.ndarray, nodes: np.ndarray) -> None:
    """Set nodes[k, i + 1] to the k-gram that ends at words[i], adding it if it is new.

    Within one order no search waits for another, so their slots can be prefetched.
    """
    seating = seating_at(address)
    slots, keys, size = seating.slots, seating.keys, seating.facts[SIZE]
    for order in range(1, ORDER + 1):
        for token in range(len(words)):
            ahead = min(token + 16, len(words) - 1)
            prefetch(slots, _home(key_of(nodes[order - 1, ahead], words[ahead])))
            ahead = min(token + 8, len(words) - 1)
            prefetch(keys, slots[_home(key_of(nodes[order - 1, ahead], words[ahead]))])
            key = key_of(nodes[order - 1, token], words[token])
            slot = slot_of(seating, key)
            if slots[slot] == 0:
                slots[slot], keys[size] = size, key
                size += 1
            nodes[order, token + 1] = slots[slot]
    seating.facts[SIZE] = size


@inlined
def link(seating: Seating) -> None:
    """Bring `child` and `sibling` up to date. Only predictions need them, so reading does not pay for them."""
    for node in range(seating.facts[LINKED], seating.facts[SIZE]):
        seating.child[node] = 0
        if node >= FIRST_NODE:
            parent = parent_of(seating, node)
            seating.sibling[node], seating.child[parent] = seating.child[parent], node
    seating.facts[LINKED] = seating.facts[SIZE]


class Restaurant(NamedTuple):
    """One context, as two components of the gate: its fast counts, and its slow and lasting ones together."""

    per_fast: float  # what one unit of each count adds to its component
    per_slow: float
    per_lasting: float
    fast_mass: float
    slow_mass: float
    fullness: int  # a bucket


@inlined
def restaurant(seating: Seating, context: int) -> Restaurant:
    """Each component gives a word its count / (the context's total + 1)."""
    counts, first = seating.counts, np.uint64(context) * np.uint64(COUNTS) + np.uint64(AS_CONTEXT)
    fast, slow, lasting = counts[first], counts[first + np.uint64(SLOW)], counts[first + np.uint64(LASTING)]
    fade, per_fast = 1 / seating.scale[SLOW], 1 / (fast + seating.scale[FAST])
    slow *= fade
    worth = (LASTING_SHARE * slow + LASTING_WEIGHT) / (lasting + LASTING_SHRINKAGE)
    worth *= counts[AS_CONTEXT + LASTING] > LASTING_FROM
    total = slow + worth * lasting
    shrink = 1 / (total + 1)
    octave = max(0, min(int(np.float64(16 * total).view(np.int64) >> 52) - 1023, BUCKETS - 1))
    return Restaurant(per_fast, fade * shrink, worth * shrink, fast * per_fast, total * shrink, octave)


@inlined
def recalled(seating: Seating, context: Restaurant, node: int) -> tuple[float, float]:
    """What the two components give to one of the context's n-grams."""
    counts, first = seating.counts, np.uint64(node) * np.uint64(COUNTS)
    fast, slow, lasting = counts[first], counts[first + np.uint64(SLOW)], counts[first + np.uint64(LASTING)]
    return fast * context.per_fast, slow * context.per_slow + lasting * context.per_lasting


@inlined
def within_class(seating: Seating, node: int, word_class: int, emission: float, lifetime: int) -> float:
    """P(word | class) in the class's restaurant, whose base is the trained model's `emission`."""
    base = CLASS_CONCENTRATION * seating.scale[lifetime]
    count = seating.counts[np.uint64(node * COUNTS + lifetime)]
    return (count + base * emission) / (seating.class_counts[np.uint64(2 * word_class + lifetime)] + base)


@inlined
def measures(
    seating: Seating, contexts: Any, ngrams: Any, probability: float, by_class: tuple[float, float]
) -> tuple[float, ...]:
    """What each component gives to a word: the trained model, the class restaurants, and orders 1 to 3."""
    one, two = recalled(seating, contexts[0], ngrams[0]), recalled(seating, contexts[1], ngrams[1])
    return (probability, *by_class, *one, *two, recalled(seating, contexts[2], ngrams[2])[1])


@inlined
def masses(seating: Seating, contexts: Any) -> tuple[float, ...]:
    one, two, three = contexts
    classes = np.float64(seating.facts[HAS_CLASSES])
    return 1.0, classes, classes, one.fast_mass, one.slow_mass, two.fast_mass, two.slow_mass, three.slow_mass


@inlined
def first_rows(seating: Seating, contexts: Any) -> tuple[int, int, int]:
    """The rows of the gate that do not depend on the last token."""
    return bucket(seating.last[HELP] * 2 * BUCKETS), BUCKETS + contexts[1].fullness, 2 * BUCKETS + contexts[2].fullness


@inlined
def surprise_of(probability: float) -> float:
    return -math.log2(min(max(probability, 1e-12), 1.0))


@inlined
def surprise_row(surprise: float, length: int) -> int:
    return SURPRISE_ROWS + (min(max(length, 1), 4) - 1) * BUCKETS + bucket(0.7 * surprise)


@kernel(_nrt=False)
def seat(address: int, tokens: Tokens, nodes: np.ndarray, inputs: GateInputs) -> None:
    """For each token, write down what the restaurants say about it, and only then give it a seat."""
    seating = seating_at(address)
    counts, scale, last, rows = seating.counts, seating.scale, seating.last, inputs.rows
    for token in range(len(tokens.word)):
        for order in range(1, ORDER + 1):
            ahead = COUNTS * np.int64(nodes[order, min(token + 8, len(tokens.word))])
            prefetch(counts, ahead)
            prefetch(counts, ahead + COUNTS - 1)
        word, word_class, probability = tokens.word[token], tokens.word_class[token], tokens.probability[token]
        ngrams = nodes[1, token + 1], nodes[2, token + 1], nodes[3, token + 1]
        contexts = restaurant(seating, ROOT), restaurant(seating, nodes[1, token]), restaurant(seating, nodes[2, token])
        by_class = 0.0, 0.0
        if seating.facts[HAS_CLASSES]:
            chance, emission = tokens.class_probability[token], tokens.emission[token]
            by_class = (
                chance * within_class(seating, ngrams[0], word_class, emission, FAST),
                chance * within_class(seating, ngrams[0], word_class, emission, SLOW),
            )
        measure, predicted = measures(seating, contexts, ngrams, probability, by_class), np.float64(word != BOS)
        store(inputs.measure, token, times(measure, predicted))
        store(inputs.mass, token, times(masses(seating, contexts), predicted))
        rows[token, 0], rows[token, 1], rows[token, 2] = first_rows(seating, contexts)
        rows[token, 3], rows[token, 4] = last[SURPRISE_ROW], last[CLASS_ROW]

        surprise = surprise_of(probability)
        last[SURPRISE_ROW], last[CLASS_ROW] = surprise_row(surprise, tokens.length[token]), CLASS_ROWS + word_class
        if (word == BOS) | (word == UNK):
            continue
        found = measure[3] + measure[4] + measure[5] + measure[6] + measure[7]
        last[HELP] += (found / (found + 10 * probability + 1e-300) - last[HELP]) / 30

        # A word that the trained model expected says little about the topic, so it takes a smaller seat at order 1.
        topical, weights = surprise / 7, (scale[FAST], scale[SLOW], 1.0)
        for order in range(ORDER):
            own, total = COUNTS * np.int64(ngrams[order]), COUNTS * np.int64(nodes[order, token]) + AS_CONTEXT
            for lifetime in range(len(weights)):
                weight = weights[lifetime] * (1.0 if order else topical)
                counts[np.uint64(own + lifetime)] += weight
                counts[np.uint64(total + lifetime)] += weight
        seating.node_class[ngrams[0]] = word_class
        for lifetime in range(len(LIFETIMES)):
            seating.class_counts[np.uint64(2 * word_class + lifetime)] += topical * weights[lifetime]
            scale[lifetime] *= 1 + 1 / LIFETIMES[lifetime]
