"""Splitting a word into a model's tokens inside a kernel, by either of SentencePiece's two methods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dirigram.decoding.trie import LONGEST, ROOT, SpellingTrie, child, spelling_trie
from dirigram.ids import UNK
from dirigram.runtime.intrinsics import stack_address
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.search.beam import NONE
from dirigram.text.vocabulary import spell

ROOM = LONGEST + 1
_UNLISTED = -1000.0  # the score of a character that is no piece


class Pieces(NamedTuple):
    trie: SpellingTrie
    ids: np.ndarray  # each piece's id in the model
    scores: np.ndarray
    merges: bool  # the scores rank merges, as in byte-pair encoding; otherwise they are log probabilities


def new_pieces(spellings: Sequence[str] = (), ids: Any = (), scores: Any = None) -> Pieces:
    scores = np.zeros(len(spellings), np.float32) if scores is None else np.array(scores, np.float32)
    merges = bool(scores.any() and (scores == scores.round()).all())
    return Pieces(spelling_trie(*spell(spellings)), np.array(ids, np.int64), scores, merges)


@inlined
def starts_character(byte: int) -> bool:
    return byte >> 6 != 2


@inlined
def _piece(pieces: Pieces, word: np.ndarray, start: int, end: int) -> int:
    node = ROOT
    for place in range(start, end):
        node = child(pieces.trie, node, word[place])
    return NONE if node == NONE else pieces.trie.entry[node]


@inlined
def _merge(pieces: Pieces, word: np.ndarray, ends: np.ndarray) -> None:
    """Join the two neighbours that make the best piece, until no two make one."""
    while True:
        start, chosen, best = 0, NONE, -np.inf
        while ends[start] < len(word):
            piece = _piece(pieces, word, start, ends[ends[start]])
            if piece != NONE and pieces.scores[piece] > best:
                chosen, best = start, pieces.scores[piece]
            start = ends[start]
        if chosen == NONE:
            return
        ends[chosen] = ends[ends[chosen]]


@inlined
def _viterbi(pieces: Pieces, word: np.ndarray, ends: np.ndarray) -> None:
    """best[start] = max over the pieces that start there of (its score + best[its end])"""
    best = array_at(stack_address(ROOM), ROOM, np.float64)
    best[len(word)] = 0
    for start in range(len(word) - 1, -1, -1):
        best[start], node = _UNLISTED + best[ends[start]], ROOT
        for end in range(start + 1, len(word) + 1):
            node = child(pieces.trie, node, word[end - 1])
            if node == NONE:
                break
            piece = pieces.trie.entry[node]
            if piece != NONE and pieces.scores[piece] + best[end] > best[start]:
                best[start], ends[start] = pieces.scores[piece] + best[end], end


@kernel(_nrt=False)
def split(pieces: Pieces, word: np.ndarray, ids: np.ndarray) -> int:
    """Write the ids of a word of 1 to LONGEST bytes, and return their number. A character that is no piece is UNK."""
    ends = array_at(stack_address(ROOM), ROOM, np.int64)  # of the piece that starts at each byte; at first a character
    end = len(word)
    for start in range(len(word) - 1, -1, -1):
        ends[start] = end
        if starts_character(word[start]):
            end = start
    if pieces.merges:
        _merge(pieces, word, ends)
    else:
        _viterbi(pieces, word, ends)
    start = count = 0
    while start < len(word):
        piece = _piece(pieces, word, start, ends[start])
        ids[count] = UNK if piece == NONE else pieces.ids[piece]
        start, count = ends[start], count + 1
    return count
