"""The nested Pitman-Yor model (Mochihashi et al., 2009): bigrams, if any, over words over a spelling model.

All three are one franchise. A node is a dish, and also the restaurant of what may follow it. Nodes are made when first
needed, and found by hashing a prefix node and a symbol:

    word        the word without its last character, and that character
    bigram      the first word, and ~ the second word
    spelling    the n-gram of characters without its last, and that character or EOS

Each table of the restaurant WORDS has its word's characters as customers of the spelling model. The empty word opens
and closes every string.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import EOS
from dirigram.processes.franchise import NONE, Franchise, kept, probability, shares
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import inlined, kernel

_FIXED: Any = np.arange(FIXED_NODES := 4)  # NumPy's integers, since Numba would compile helpers again for each literal
WORDS, EMPTY, CHARACTERS, WORD_START = _FIXED  # the last two are contexts of the spelling model
WORD_LEVEL, BIGRAM_LEVEL, SPELLING_LEVEL = range(3)  # and one more level for each character of context
FIXED_LEVELS = WORD_LEVEL, BIGRAM_LEVEL, SPELLING_LEVEL, SPELLING_LEVEL + 1
LEAST_BASE = 1e-280  # added to the probability of a spelling, so that it never underflows
SLOT = np.dtype([("prefix", np.int32), ("symbol", np.int32), ("node", np.int32)], align=True)  # node 0 marks a free one


class Nested(NamedTuple):
    franchise: Franchise
    slots: np.ndarray  # a hash table whose size is a power of two
    used: np.ndarray  # one number: the nodes so far
    any_character: float  # the base of the spelling model
    has_bigrams: bool


@inlined
def _slot_of(slots: np.ndarray, prefix: int, symbol: int) -> np.uint64:
    """Where a node is, or would go."""
    mask = np.uint64(len(slots) - 1)
    place = np.uint64((np.int64(prefix) << 32) + symbol) * GOLDEN
    place = (place ^ (place >> np.uint64(32))) * GOLDEN >> np.uint64(32) & mask
    while slots[place].node and (slots[place].prefix != prefix or slots[place].symbol != symbol):
        place = (place + np.uint64(1)) & mask
    return place


@inlined
def find(model: Nested, prefix: int, symbol: int) -> int:
    node = model.slots[_slot_of(model.slots, prefix, symbol)].node
    return node if node else NONE


@kernel(_nrt=False)
def fill_slots(slots: np.ndarray, prefix: np.ndarray, symbol: np.ndarray) -> None:
    for node in range(FIXED_NODES, len(prefix)):
        slot = slots[_slot_of(slots, prefix[node], symbol[node])]
        slot.prefix, slot.symbol, slot.node = prefix[node], symbol[node], node


@inlined
def _node(model: Nested, prefix: int, symbol: int, restaurant: int, parent: int, level: int) -> int:
    """A node, made if need be as a dish of `restaurant` and as a restaurant of `level`."""
    slot = model.slots[_slot_of(model.slots, prefix, symbol)]
    if not slot.node:
        slot.prefix, slot.symbol, slot.node = prefix, symbol, model.used[0]
        model.used[0] += 1
        dish = model.franchise.dishes[slot.node]
        dish.restaurant, dish.parent = restaurant, parent
        model.franchise.restaurants[slot.node].level = level
    return slot.node


@inlined
def word_node(model: Nested, characters: np.ndarray, start: int, end: int) -> int:
    node = EMPTY
    for place in range(start, end):
        node = _node(model, node, characters[place], WORDS, NONE, BIGRAM_LEVEL)
    return node


@inlined
def token_dish(model: Nested, previous: int, word: int) -> int:
    """The dish of a word after another."""
    return _node(model, previous, ~word, previous, word, WORD_LEVEL) if model.has_bigrams else word


@inlined
def _shorter(model: Nested, context: int) -> int:
    """A context of the spelling model without its first character."""
    parent = model.franchise.dishes[np.uint64(context)].parent
    return CHARACTERS if parent == NONE else parent


@inlined
def _as_context(model: Nested, ngram: int) -> int:
    """An n-gram of the top order is no restaurant, which its level of 0 shows."""
    return ngram if model.franchise.restaurants[np.uint64(ngram)].level else _shorter(model, ngram)


@inlined
def spelling_dishes(model: Nested, characters: np.ndarray, start: int, end: int, dishes: np.ndarray) -> None:
    """The dish of each character of a word, and of its end."""
    context, franchise = WORD_START, model.franchise
    for place in range(start, end + 1):
        symbol = np.int64(characters[place]) if place < end else EOS
        dish = find(model, context, symbol)
        while dish == NONE:  # make the shortest n-gram that is missing
            prefix, parent = context, NONE
            while prefix != CHARACTERS:
                parent = find(model, _shorter(model, prefix), symbol)
                if parent != NONE:
                    break
                prefix = _shorter(model, prefix)
            level = franchise.restaurants[prefix].level + 1
            _node(model, prefix, symbol, prefix, parent, level if level < len(franchise.discount) else 0)
            dish = find(model, context, symbol)
        dishes[place - start], context = dish, _as_context(model, dish)


@inlined
def next_character(model: Nested, context: int, symbol: int) -> tuple[float, int]:
    """The spelling model's probability of a character, and its context after that. No node is made."""
    reach, dish = 1.0, find(model, context, symbol)
    while dish == NONE:
        reach *= shares(model.franchise, context)[2]
        if context == CHARACTERS:
            return reach * model.any_character, CHARACTERS
        context = _shorter(model, context)
        dish = find(model, context, symbol)
    return reach * probability(model.franchise, dish, model.any_character), _as_context(model, dish)


@inlined
def bigram_weight(model: Nested, previous: int, word: int) -> float:
    """The weight of a word's tables in the restaurant of the word before it."""
    dish = find(model, previous, ~word)
    return 0.0 if dish == NONE else kept(model.franchise, dish, model.franchise.discount[BIGRAM_LEVEL])
