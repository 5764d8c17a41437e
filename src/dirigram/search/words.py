"""The likeliest whole words under a model of characters or subwords, found best first.

A longer word is never likelier than its beginning, so the search is exact, and stops once no beginning that is left can
beat the words that it has. A beam would have to guess its width, since words of all lengths compete.
"""

import math
from typing import NamedTuple

import numpy as np

from dirigram.mixtures.adapted import adapted_distribution
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.drawing import listed_depth
from dirigram.tables.logarithms import LN10
from dirigram.tables.next_word import fill_distribution
from dirigram.tables.ranking import rank
from dirigram.tables.table import ORDER, advance_with, field

# A trie fills in its whole distribution sooner than it steps with more arcs than this, or than this share of its words.
_MANY_ARCS, _LARGE_SHARE = 100, 1 / 16


class Arcs(NamedTuple):
    """The tokens that fit at each place in the typed letters. At the last place, those that go on with a word."""

    bounds: np.ndarray  # [place], and one more
    tokens: np.ndarray
    ends: np.ndarray  # the place after each token


class Beginnings(NamedTuple):
    """A tree of tokens. Node 0 is the empty beginning."""

    parent: np.ndarray
    token: np.ndarray


@inlined
def _probabilities(address: int, trie: int, unigrams: np.ndarray, state: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    result = np.empty(len(tokens))
    if trie and len(tokens) > min(_MANY_ARCS, _LARGE_SHARE * len(unigrams)):
        everything = np.empty(len(unigrams))
        fill_distribution(trie, state[: listed_depth(state, field(trie, ORDER) - 1)], unigrams, everything)
        if trie != address:
            everything = adapted_distribution(address, state, everything, np.empty(0))
        for arc in range(len(tokens)):
            result[arc] = everything[tokens[arc]]
    else:
        following = np.empty(len(state), np.int64)
        for arc in range(len(tokens)):
            result[arc] = math.exp(LN10 * advance_with(address, state, tokens[arc], following)[0])
    return result


@inlined
def _largest(values: np.ndarray) -> tuple[int, float]:
    place, largest = 0, 0.0
    for other in range(len(values)):
        if values[other] > largest:
            place, largest = other, values[other]
    return place, largest


@kernel
def best_words(
    address: int,
    trie: int,
    unigrams: np.ndarray,
    state: np.ndarray,
    arcs: Arcs,
    can_end: np.ndarray,
    tree: Beginnings,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Rank the nodes that are words, by P(their tokens) · P(the next token does not go on with the word).

    If the model is a plain trie or adapts one, `trie` is its address and `unigrams` are its words' probabilities.
    Otherwise it is 0. `can_end` says which tokens may be a word's last. The search also stops when the tree is full.
    """
    room, last = len(tree.token), len(arcs.bounds) - 2
    states, place = np.empty((room, len(state)), np.int64), np.zeros(room, np.int64)
    chance, offer, offered = np.ones(room), np.empty(room), np.empty(room, np.int64)  # an offer is a node's best arc
    untried = []  # for each node, the probability of each arc, or 0 once it has been taken
    for k in range(len(state)):
        states[0, k] = state[k]
    for node in range(room):
        if node:
            parent, likeliest = _largest(offer[:node])
            if likeliest == 0 or math.log10(likeliest) <= scores[-1]:
                return
            arc = arcs.bounds[place[parent]] + offered[parent]
            tree.parent[node], tree.token[node] = parent, arcs.tokens[arc]
            place[node], chance[node] = arcs.ends[arc], likeliest
            advance_with(address, states[parent], arcs.tokens[arc], states[node])
        tokens = arcs.tokens[arcs.bounds[place[node]] : arcs.bounds[place[node] + 1]]
        untried.append(_probabilities(address, trie, unigrams, states[node], tokens))
        if node and place[node] == last and can_end[tree.token[node]]:
            rank(best, scores, node, math.log10(chance[node] * max(1 - untried[node].sum(), 1e-9)))
        if node:
            untried[parent][offered[parent]] = 0
        for each in node, tree.parent[node]:
            offered[each], probability = _largest(untried[each])
            offer[each] = chance[each] * probability
