"""The tagger's tables in the form that the search reads: interpolated, and keyed by words first and then by tags.

    P(outcome | context) = share(context, outcome) + weight(context) · P(outcome | the next shorter context)

Any probability can stand in for the shortest context's, which is how each tag gets its own spelling model as a base.
Below, a, b and c are the tags of three tokens in a row, and v and w the words of the last two.
"""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.runtime.threads import parallel_map
from dirigram.tagging.conditionals import FIRST_ID, Listing, TrieTable, listings
from dirigram.tagging.tag_trie import Paths, tag_trie
from dirigram.text.word_table import WordTable, find_words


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

    def __init__(self, keys: np.ndarray) -> None:
        keys = np.sort(keys)
        keys = keys[np.diff(keys, prepend=-1) > 0]
        self.table, self.count = WordTable(len(keys), keys.nbytes), len(keys)
        bigram_numbers(self.table.address, keys)


@kernel
def bigram_keys(last_words: np.ndarray, words: np.ndarray) -> np.ndarray:
    keys = np.empty(len(words), np.int64)
    for i in range(len(words)):
        keys[i] = np.int64(words[i]) << 32 | np.int64(last_words[i])
    return keys


@kernel
def bigram_numbers(table: int, keys: np.ndarray) -> np.ndarray:
    """The number of each pair in the table of some `Bigrams`, or 0 for one that was not seen."""
    bounds, numbers = np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.uint32)
    for i in range(len(bounds)):
        bounds[i] = keys.itemsize * i
    find_words(table, keys.view(np.uint8), bounds[:-1], bounds[1:], numbers)
    for i in range(len(numbers)):
        numbers[i] += 1  # the table's MISSING wraps around
    return numbers


def search_form(
    transitions: TrieTable, emissions: TrieTable, cases: np.ndarray, boundary: int
) -> tuple[Factors, Bigrams]:
    """From the tables of the events a v b c and v b c w."""
    move, write = parallel_map(lambda table: list(listings(table)), [transitions, emissions])

    def paths(orders: list[Listing], ngram: str, path: str, field: str) -> Paths:
        """One field of the n-grams that have their tags and words where `ngram` has, reordered as in `path`."""
        listing = orders[len(ngram) - 1]
        values = getattr(listing, field)
        kept = (values != (0 if field == "share" else 1)) & (listing.rows[:, 0] >= FIRST_ID)
        for name, column in zip(ngram, listing.rows.T, strict=True):
            kept &= column <= boundary if name in "abc" else column >= boundary
        columns = [listing.rows[:, ngram.index(name)][kept] for name in path]
        return (columns, values[kept], 1.0) if field == "share" else (columns, 0.0, values[kept])

    (v, w, c, b), share, _ = paths(write, "vbcw", "vwcb", "share")
    keys = bigram_keys(v.astype(np.uint32), w.astype(np.uint32))
    bigrams, size, labels = Bigrams(keys), transitions.vocabulary_size, boundary + 1
    tags = [paths(move, "b", "b", "share"), paths(move, "b", "b", "weight")]
    tags += [paths(move, "bc", "bc", "share"), paths(write, "bc", "bc", "weight")]
    after_word = [paths(move, "vb", "vb", "weight"), paths(move, "avbc", "vbca", "share")]
    after_word += [paths(move, "vbc", "vbc", "share"), paths(write, "vbc", "vbc", "weight")]
    tries: dict[str, tuple[int, list[Paths]]] = {
        "tags": (labels, tags),
        "after_word": (size, after_word),
        "far_contexts": (size, [paths(move, "avb", "vba", "weight")]),
        "words": (size, [paths(write, "bcw", "wcb", "share")]),
        "bigrams": (bigrams.count + 1, [([bigram_numbers(bigrams.table.address, keys), c, b], share, 1.0)]),
    }
    built = parallel_map(lambda trie: tag_trie(trie[0], labels, *trie[1]), tries.values())
    return Factors(**dict(zip(tries, built, strict=True)), cases=cases, boundary=boundary), bigrams
