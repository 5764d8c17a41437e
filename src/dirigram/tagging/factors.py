"""The tagger's tables in the form that the search reads: interpolated, and keyed by words first and then by tags.

    P(outcome | context) = share(context, outcome) + weight(context) · P(outcome | the next shorter context)

Any probability can stand in for the shortest context's, which is how each tag gets its own spelling model as a base.
Below, a, b and c are the tags of three tokens in a row, and v and w the words of the last two.
"""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from dirigram.tagging.conditionals import FIRST_ID, Listing, Table, listings
from dirigram.tagging.tag_trie import Paths, tag_trie
from dirigram.text.word_table import WordTable


class Factors(NamedTuple):
    """Tries of `tag_trie`. Tags and words are ids of the engine."""

    tags: np.ndarray  # b: P(b), weight of transitions after b; b c: transition's share, weight of emissions given b c
    after_word: np.ndarray  # v b: weight of transitions; v b c: like b c; v b c a: transition's share
    far_contexts: np.ndarray  # v b a: weight of transitions
    words: np.ndarray  # w c b: emission's share
    bigrams: np.ndarray  # (v w) c b: emission's share
    cases: np.ndarray  # [last case, tag, case]
    boundary: int  # the tag, and the word, of the token between sentences


class Bigrams:
    """The pairs of words that were seen in a row, numbered from 1."""

    def __init__(self, last_words: np.ndarray, words: np.ndarray) -> None:
        keys = np.unique(_keys(last_words, words))
        self._table = WordTable(len(keys), keys.nbytes)
        self._find(keys)
        self.count = len(keys)

    def numbers(self, last_words: np.ndarray, words: np.ndarray) -> np.ndarray:
        """0 for a pair that was not seen."""
        return self._find(_keys(last_words, words)) + np.uint32(1)  # the table's MISSING wraps around

    def _find(self, keys: np.ndarray) -> np.ndarray:
        return self._table.find(keys.view(np.uint8), np.arange(0, keys.nbytes + 1, keys.itemsize, dtype=np.int64))


def _keys(last_words: np.ndarray, words: np.ndarray) -> np.ndarray:
    return words.astype(np.int64) << 32 | last_words


def search_form(transitions: Table, emissions: Table, cases: np.ndarray, boundary: int) -> tuple[Factors, Bigrams]:
    """From the tables of the events a v b c and v b c w."""
    move, write = (dict(enumerate(listings(table), 1)) for table in (transitions, emissions))

    def paths(orders: dict[int, Listing], ngram: str, path: str, field: str) -> Paths:
        """One field of the n-grams that have their tags and words where `ngram` has, reordered as in `path`."""
        listing = orders[len(ngram)]
        values = getattr(listing, field)
        kept = (values != (0 if field == "share" else 1)) & (listing.rows[:, 0] >= FIRST_ID)
        for name, column in zip(ngram, listing.rows.T, strict=True):
            kept &= column <= boundary if name in "abc" else column >= boundary
        columns = [listing.rows[:, ngram.index(name)][kept] for name in path]
        return (columns, values[kept], 1.0) if field == "share" else (columns, 0.0, values[kept])

    (v, w, c, b), share, _ = paths(write, "vbcw", "vwcb", "share")
    bigrams, size, labels = Bigrams(v, w), transitions.vocabulary_size, boundary + 1
    tags = [(move, "b", "b", "share"), (move, "b", "b", "weight"), (move, "bc", "bc", "share")]
    after_word = [(move, "vb", "vb", "weight"), (move, "vbc", "vbc", "share"), (move, "avbc", "vbca", "share")]
    return Factors(
        tag_trie(labels, labels, *starmap(paths, tags), paths(write, "bc", "bc", "weight")),
        tag_trie(size, labels, *starmap(paths, after_word), paths(write, "vbc", "vbc", "weight")),
        tag_trie(size, labels, paths(move, "avb", "vba", "weight")),
        tag_trie(size, labels, paths(write, "bcw", "wcb", "share")),
        tag_trie(bigrams.count + 1, labels, ([bigrams.numbers(v, w), c, b], share, 1.0)),
        cases,
        boundary,
    ), bigrams
