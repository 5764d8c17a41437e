"""P(word | tag) over all strings: a Pitman-Yor process for each tag, whose base is that tag's spelling model."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np

from dirigram.ngram.estimate import count_events, estimate
from dirigram.ngram.ids import UNK
from dirigram.ngram.smoothing.fixed import FixedPitmanYor
from dirigram.ngram.soundness import stored_table
from dirigram.ngram.table import Table, Trie
from dirigram.spelling import TagSpellings
from dirigram.tagging.interpolation import shares

FIRST_TAG = UNK + 1  # the engine's ids are the tags, one id for the sentence boundary, then the words
# The spelling models replace the first level, so it keeps nothing. The tag follows, then the elements of the context.
_SMOOTHING = FixedPitmanYor(discount=(0.0, 0.6, 0.9, 0.9), concentration=(np.inf, 1.0, 10.0, 2.0))


def first_word_id(tag_count: int) -> int:
    return FIRST_TAG + tag_count + 1


def number_strings(strings: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct strings in order of first appearance, and each string's place among them."""
    distinct = list(dict.fromkeys(strings))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(places.__getitem__, strings), np.int64, len(strings))


class Emissions:
    """The emission model of the tagger and the parser. Tags are numbered from 0."""

    def __init__(self, words: list[str], table: Table, pair_counts: np.ndarray, spellings: TagSpellings) -> None:
        self.words, self.table, self.pair_counts, self.spellings = words, table, pair_counts, spellings
        self.tag_count = len(spellings.models)
        self.first_word = first_word_id(self.tag_count)
        self._ids = dict(zip(words, range(self.first_word, table.vocabulary_size), strict=True))
        self._nodes, self._tags, self._words = _pairs(table.trie, self.tag_count)
        counted = pair_counts.shape == self._nodes.shape and 0 <= pair_counts.min() <= float(pair_counts.max()) < 1e18
        if not counted or len(self._ids) != len(words) or not all(map(str.__len__, words)):
            raise ValueError("the parts of the emission model do not fit together")
        self._shares = shares(table, self._nodes, self._words)
        self.new_word_share = 10 ** table.backoff[FIRST_TAG : FIRST_TAG + self.tag_count].astype(np.float64)
        self.types = np.bincount(self._tags, minlength=self.tag_count)
        self._frequencies = np.bincount(self._words, pair_counts, table.vocabulary_size)
        self._by_word = np.argsort(self._words, kind="stable")
        self._starts = np.searchsorted(self._words[self._by_word], np.arange(table.vocabulary_size + 1))

    @classmethod
    def train(cls, words: Sequence[str], tags: np.ndarray, tag_count: int, weights: np.ndarray | None = None) -> Self:
        """From tokens with their tags, or from (word, tag) pairs with their counts."""
        distinct, places = number_strings(words)
        rows = np.column_stack([np.asarray(tags, np.int64) + FIRST_TAG, places + first_word_id(tag_count)])
        return cls.from_rows(distinct, rows, tag_count, weights)

    @classmethod
    def from_rows(cls, words: list[str], rows: np.ndarray, tag_count: int, weights: np.ndarray | None = None) -> Self:
        """From rows of the engine's ids: up to two elements of context, the tag and the word."""
        first_word = first_word_id(tag_count)
        trie, counts, links = count_events(rows, weights, first_word + len(words))
        nodes, tags, ids = _pairs(trie, tag_count)
        spelled = np.array(words, object)[ids - first_word]
        by_tag = np.split(spelled, np.searchsorted(tags, np.arange(1, tag_count)))
        spellings = TagSpellings.train([part.tolist() for part in by_tag])
        return cls(words, estimate(trie, counts, _SMOOTHING, links=links), counts[nodes], spellings)

    def ids(self, words: Sequence[str]) -> np.ndarray:
        """The engine's id of each word; UNK for an unseen one."""
        return np.fromiter(map(self._ids.get, words, repeat(UNK)), np.int64, len(words))

    def counts(self, words: Sequence[str]) -> np.ndarray:
        """How often each word occurs in the training data."""
        return self._frequencies[self.ids(words)]

    def prices(self, words: Sequence[str], ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[word, tag]: `logprob` in float64 and the training counts, for words whose `ids` are at hand."""
        logp = self.spellings.logpmf(words)
        logp += np.log(self.new_word_share)
        sizes = self._starts[ids + 1] - self._starts[ids]
        rows = np.repeat(np.arange(len(ids)), sizes)
        pairs = self._by_word[np.arange(len(rows)) + (self._starts[ids] - np.cumsum(sizes) + sizes)[rows]]
        cells, counts = (rows, self._tags[pairs]), np.zeros(logp.shape, np.float32)
        with np.errstate(divide="ignore"):
            logp[cells], counts[cells] = np.logaddexp(logp[cells], np.log(self._shares[pairs])), self.pair_counts[pairs]
        return logp, counts

    def logprob(self, words: Sequence[str]) -> np.ndarray:
        """[word, tag]: the natural logarithm of P(word | tag), in float32. It is always finite."""
        distinct, places = number_strings(words)
        return self.prices(distinct, self.ids(distinct))[0].astype(np.float32)[places]

    def sample(self, tag: int, random: np.random.Generator) -> str:
        """A word from a table of the tag's restaurant, or a newly spelled one."""
        first, last = np.searchsorted(self._tags, [tag, tag + 1])
        chosen = first + np.searchsorted(np.cumsum(self._shares[first:last]), random.random(), side="right")
        if chosen < last:
            return self.words[self._words[chosen] - self.first_word]
        return self.spellings.models[tag].rvs(random_state=random)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_tree, (self.to_tree(),)

    def to_tree(self) -> dict[str, Any]:
        parts = {"table": self.table.to_tree(), "spellings": self.spellings.to_tree()}
        return {"words": self.words, "pair_counts": self.pair_counts, **parts}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        table, spellings = stored_table(tree["table"]), TagSpellings.from_tree(tree["spellings"])
        return cls(tree["words"], table, tree["pair_counts"], spellings)


def _pairs(trie: Trie, tag_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The node, the tag and the word id of each word seen with a tag, in the order of the tags."""
    bounds = trie.child[FIRST_TAG : FIRST_TAG + tag_count + 1].astype(np.int64)
    nodes, tags = np.arange(bounds[0], bounds[-1]), np.repeat(np.arange(tag_count), np.diff(bounds))
    ids = trie.word[nodes].astype(np.int64)
    is_word = ids >= first_word_id(tag_count)
    return nodes[is_word], tags[is_word], ids[is_word]
