"""Words and phrases that earn a bonus, as an Aho-Corasick automaton over the bytes of the text.

Each phrase has a space at both ends, so it matches whole words only. Away from the root, then, the automaton has
matched all of the current word so far.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dirigram.decoding.trie import ROOT, SpellingTrie, child, spelling_trie
from dirigram.runtime.jit import inlined, kernel
from dirigram.search.beam import NONE
from dirigram.text.vocabulary import spell

SPACE = ord(" ")
BETWEEN_WORDS = 1  # the node of a space alone


class Hotwords(NamedTuple):
    trie: SpellingTrie
    fallback: np.ndarray  # the node of the longest proper suffix that has one
    earned: np.ndarray  # the weights of the phrases that end at each node
    advance: np.ndarray  # a part of the weight, lent to an unfinished phrase so that it stays in the beam


def hotword_automaton(weights: Mapping[str, float]) -> Hotwords:
    """From phrases, whose words have single spaces between them, to their weights."""
    blob, offsets = spell([" ", *(f" {phrase} " for phrase in weights)])
    trie, values = spelling_trie(blob, offsets), np.array([0.0, *weights.values()])
    per_byte = np.maximum(trie.best_below(values / np.diff(offsets)), 0)
    hotwords = Hotwords(trie, np.full(len(trie.byte), ROOT, np.int32), np.append(values, 0)[trie.entry], per_byte)
    _link(hotwords, np.zeros(len(trie.byte), np.int64))
    return hotwords


@inlined
def follow(hotwords: Hotwords, node: int, byte: int) -> int:
    following = child(hotwords.trie, node, byte)
    while following == NONE and node != ROOT:
        node = hotwords.fallback[node]
        following = child(hotwords.trie, node, byte)
    return max(following, ROOT)


@kernel(_nrt=False)
def _link(hotwords: Hotwords, depth: np.ndarray) -> None:
    """Fill in the fallbacks, add what they earn, and turn `advance` from a rate for each byte into a total."""
    trie = hotwords.trie
    for parent in range(BETWEEN_WORDS, len(depth)):
        for node in range(trie.first[parent], trie.first[parent + 1]):
            depth[node] = depth[parent] + 1
            hotwords.fallback[node] = follow(hotwords, hotwords.fallback[parent], trie.byte[node])
            hotwords.earned[node] += hotwords.earned[hotwords.fallback[node]]
        is_unfinished = trie.first[parent] < trie.first[parent + 1]
        hotwords.advance[parent] *= depth[parent] * is_unfinished
    hotwords.advance[ROOT] = 0
