"""CacheModel over a document's earlier tokens, with counts that fade.

There is a restaurant for each context of up to two tokens, and one for each word class. Every count is kept twice:
one copy fades within a paragraph or so, the other over a chapter. The counts are the components of a gate (`gate.py`),
which weighs them against the trained model and goes on learning as it reads.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.mixtures.gate import BUCKETS, COMPONENTS, Candidates, GateInputs, Tokens, bucket, mix, shares
from dirigram.runtime.jit import inlined, kernel, prefetch

ORDER = 3
HORIZON = 65_536  # tokens held at most
KEPT = 8192  # tokens that stay when the horizon is reached
LIFETIMES = (150.0, 5000.0)  # tokens after which a count has faded by a factor of e
CLASS_CONCENTRATION = 0.3
_FAST, _SLOW = 0, 1

# The components: the trained model, then the class restaurants, then the n-gram restaurants as (order, lifetime).
CLASS_COMPONENTS = (_FAST, _SLOW)
NGRAM_COMPONENTS = ((1, _FAST), (1, _SLOW), (2, _FAST), (2, _SLOW), (3, _SLOW))
_FIRST_NGRAM = 1 + len(CLASS_COMPONENTS)
_FIRST_WEIGHTS = (0.04, 0.04, 0.06, 0.025, 0.12, 0.07, 0.22)  # of the restaurants, where the trained model has 1

# The gate's rows: how much the restaurants have helped lately, how full those of orders 2 and 3 are, how surprising the
# last token was at each matched length, and the last token's class.
_SURPRISE_ROWS = ORDER * BUCKETS
_CLASS_ROWS = _SURPRISE_ROWS + 4 * BUCKETS

_RATE = 0.02  # of the gate's learning within a document
_CHUNK = 4096  # tokens seated at a time; it divides KEPT
_SLOT_BITS = 19  # over twice the most nodes that a horizon can hold


class _Seating(NamedTuple):
    """A trie of the recent n-grams. Node 0 is its root, and nodes 1 to ORDER stand for the start of the document.

    Old counts are never touched: each new customer weighs more than the last, and readers scale the sums back.
    """

    slots: np.ndarray  # a hash table of nodes
    keys: np.ndarray  # [node], its parent in the high half and its word in the low half
    counts: np.ndarray  # [node, 0, lifetime] as an n-gram and [node, 1, lifetime] as a context
    class_counts: np.ndarray  # [class, lifetime]
    scale: np.ndarray  # [lifetime], the weight of a customer who arrives now
    last: np.ndarray  # how much the restaurants have helped lately, and the last token's two rows of the gate


def default_gate(class_count: int) -> np.ndarray:
    """The gate before any learning: the more the restaurants have helped lately, the more they weigh."""
    gate = np.ones((_CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, 1:] = np.outer((np.arange(1, BUCKETS + 1) / 7) ** 1.3, _FIRST_WEIGHTS)
    return gate


class CacheModel:
    """The state of one document. Results do not depend on how its tokens are divided among calls."""

    def __init__(self, gate: np.ndarray, has_classes: bool) -> None:
        self._first_gate, self._has_classes = gate, has_classes
        capacity = ORDER * (HORIZON + 1) + 1
        self._seating = _Seating(
            np.zeros(1 << _SLOT_BITS, np.uint32),
            np.zeros(capacity, np.uint64),
            np.zeros((capacity, 2, len(LIFETIMES))),
            np.zeros((len(gate) - _CLASS_ROWS, len(LIFETIMES))),
            np.ones(len(LIFETIMES)),
            np.zeros(3),
        )
        self._history = Tokens.blank(HORIZON)
        self._inputs = GateInputs.blank(_CHUNK)
        self._size = 0
        self.reset()

    def reset(self) -> None:
        """Begin a new document."""
        self._gate = np.array(self._first_gate, np.float64, order="C")
        self._seating.last[:] = 0.1, _SURPRISE_ROWS, _CLASS_ROWS
        self._empty()

    def read(self, tokens: Tokens) -> np.ndarray:
        """Each token's probability, given the tokens before it."""
        probability = np.empty(len(tokens.word))
        done = 0
        for inputs in self.inputs(tokens):
            mix(self._gate, inputs, _RATE, probability[done : done + len(inputs.rows)])
            done += len(inputs.rows)
        return probability

    def inputs(self, tokens: Tokens) -> Iterator[GateInputs]:
        """Seat the tokens. Each piece of inputs is overwritten by the next."""
        start = 0
        while start < len(tokens.word):
            chunk = tokens.part(start, start + min(_CHUNK, HORIZON - self._held))
            yield self._seat(chunk)
            start += len(chunk.word)
            if self._held == HORIZON:
                self._forget()

    def distribution(self, candidates: Candidates) -> np.ndarray:
        """The probability that `read` would give each word as the next token."""
        seating, inputs = self._seating, GateInputs.blank(1)
        nobody = Tokens.of(np.array([UNK]), np.ones(1))  # <unk>, which takes no seat
        nodes = np.stack([self._context, self._context], axis=1)
        _seat(seating._replace(last=seating.last.copy()), nobody, nodes, self._has_classes, inputs)
        share = shares(self._gate, inputs)

        parents = seating.keys[ORDER + 1 : self._size] >> np.uint64(32)
        seated = []  # by order: the words that have followed its context, and their counts by lifetime
        for context in self._context[:ORDER]:
            children = ORDER + 1 + np.flatnonzero(parents == context)
            seated.append((seating.keys[children].astype(np.uint32), seating.counts[children, 0] / seating.scale))

        result = share[0] * candidates.probability
        for component, (order, lifetime) in enumerate(NGRAM_COMPONENTS, _FIRST_NGRAM):
            words, counts = seated[order - 1]
            total = seating.counts[self._context[order - 1], 1, lifetime] / seating.scale[lifetime]
            result[words] += share[component] * counts[:, lifetime] / (total + 1)
        if self._has_classes:
            words, counts = seated[0]
            per_customer = np.zeros(seating.class_counts.shape)
            per_customer[:, CLASS_COMPONENTS] = np.outer(candidates.class_probability, share[1:_FIRST_NGRAM])
            per_customer /= seating.class_counts / seating.scale + CLASS_CONCENTRATION
            result += (CLASS_CONCENTRATION * per_customer.sum(axis=1)).take(candidates.word_class) * candidates.emission
            result[words] += (per_customer[candidates.word_class[words]] * counts).sum(axis=1)
        return result

    def _empty(self) -> None:
        self._seating.slots[:] = self._seating.counts[: self._size] = self._seating.class_counts[:] = 0
        self._seating.scale[:] = 1
        self._context = np.arange(ORDER + 1, dtype=np.uint32)
        self._size, self._held = ORDER + 1, 0

    def _forget(self) -> None:
        """Empty the restaurants and seat the latest tokens again, which bounds memory and keeps every sum exact."""
        last = self._seating.last.copy()
        self._empty()
        for start in range(HORIZON - KEPT, HORIZON, _CHUNK):
            self._seat(self._history.part(start, start + _CHUNK))
        self._seating.last[:] = last

    def _seat(self, tokens: Tokens) -> GateInputs:
        size = len(tokens.word)
        nodes = np.zeros((ORDER + 1, size + 1), np.uint32)
        nodes[:, 0] = self._context
        self._size = _find_nodes(self._seating, self._size, tokens.word, nodes)
        self._context = nodes[:, -1]
        inputs = self._inputs.select(slice(size))
        _seat(self._seating, tokens, nodes, self._has_classes, inputs)
        for held, column in zip(self._history, tokens, strict=True):
            held[self._held : self._held + size] = column
        self._held += size
        return inputs


@inlined
def _key(parent: int, word: int) -> np.uint64:
    return np.uint64(parent) << np.uint64(32) | np.uint64(word)


@inlined
def _slot(key: np.uint64) -> np.uint64:
    return (key ^ key >> np.uint64(23)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - _SLOT_BITS)


@kernel(_nrt=False)
def _find_nodes(seating: _Seating, size: int, words: np.ndarray, nodes: np.ndarray) -> int:
    """Set nodes[k, i + 1] to the k-gram that ends at words[i], adding it if it is new. Returns the trie's new size.

    Within one order no search waits for another, so their slots can be prefetched.
    """
    slots, keys = seating.slots, seating.keys
    for order in range(1, ORDER + 1):
        for token in range(len(words)):
            ahead = min(token + 16, len(words) - 1)
            prefetch(slots, _slot(_key(nodes[order - 1, ahead], words[ahead])))
            ahead = min(token + 8, len(words) - 1)
            prefetch(keys, slots[_slot(_key(nodes[order - 1, ahead], words[ahead]))])
            key = _key(nodes[order - 1, token], words[token])
            slot = _slot(key)
            while slots[slot] != 0 and keys[slots[slot]] != key:
                slot = (slot + np.uint64(1)) & np.uint64((1 << _SLOT_BITS) - 1)
            if slots[slot] == 0:
                slots[slot], keys[size] = size, key
                size += 1
            nodes[order, token + 1] = slots[slot]
    return size


@inlined
def _octave(value: float) -> int:
    """The whole part of the binary logarithm, kept among the buckets."""
    return max(0, min(int(np.float64(value).view(np.int64) >> 52) - 1023, BUCKETS - 1))


@kernel(_nrt=False)
def _seat(seating: _Seating, tokens: Tokens, nodes: np.ndarray, has_classes: bool, inputs: GateInputs) -> None:
    """For each token, write down what the restaurants say about it, and only then give it a seat."""
    counts, class_counts, scale, last = seating.counts, seating.class_counts, seating.scale, seating.last
    measure, mass, rows = inputs
    for token in range(len(tokens.word)):
        for order in range(1, ORDER + 1):
            prefetch(counts, 4 * np.int64(nodes[order, min(token + 8, len(tokens.word))]))
        word, word_class, probability = tokens.word[token], tokens.word_class[token], tokens.probability[token]
        fade = (1 / scale[_FAST], 1 / scale[_SLOW])

        rows[token, 0] = bucket(last[0] * 2 * BUCKETS)
        for order in range(2, ORDER + 1):
            total = counts[nodes[order - 1, token], 1, _SLOW] * fade[_SLOW]
            rows[token, order - 1] = (order - 1) * BUCKETS + _octave(16 * total)
        rows[token, ORDER], rows[token, ORDER + 1] = last[1], last[2]

        measure[token, 0], mass[token, 0] = probability, 1.0
        for index in range(len(CLASS_COMPONENTS)):
            lifetime = CLASS_COMPONENTS[index]
            count = counts[nodes[1, token + 1], 0, lifetime] * fade[lifetime]
            total = class_counts[word_class, lifetime] * fade[lifetime]
            within = (count + CLASS_CONCENTRATION * tokens.emission[token]) / (total + CLASS_CONCENTRATION)
            measure[token, 1 + index] = tokens.class_probability[token] * within if has_classes else 0.0
            mass[token, 1 + index] = has_classes
        recalled = 0.0
        for index in range(len(NGRAM_COMPONENTS)):
            order, lifetime = NGRAM_COMPONENTS[index]
            total = counts[nodes[order - 1, token], 1, lifetime]
            shrink = 1 / (total + scale[lifetime])
            measure[token, _FIRST_NGRAM + index] = counts[nodes[order, token + 1], 0, lifetime] * shrink
            mass[token, _FIRST_NGRAM + index] = total * shrink
            recalled += measure[token, _FIRST_NGRAM + index]

        surprise = -math.log2(min(max(probability, 1e-12), 1.0))
        last[1] = _SURPRISE_ROWS + (min(max(tokens.length[token], 1), 4) - 1) * BUCKETS + bucket(0.7 * surprise)
        last[2] = _CLASS_ROWS + word_class
        if word == BOS:
            for component in range(COMPONENTS):
                measure[token, component] = mass[token, component] = 0.0
        if (word == BOS) | (word == UNK):
            continue
        last[0] += (recalled / (recalled + 10 * probability + 1e-300) - last[0]) / 30

        # A word that the trained model expected says little about the topic, so it takes a smaller seat at order 1.
        topical = surprise / 7
        for lifetime in range(len(LIFETIMES)):
            class_counts[word_class, lifetime] += topical * scale[lifetime]
            for order in range(1, ORDER + 1):
                weight = topical * scale[lifetime] if order == 1 else scale[lifetime]
                counts[nodes[order, token + 1], 0, lifetime] += weight
                counts[nodes[order - 1, token], 1, lifetime] += weight
            scale[lifetime] *= 1 + 1 / LIFETIMES[lifetime]
