"""P(word | tag) over all strings: a Pitman-Yor process for each tag, whose base is that tag's spelling model."""

from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.spelling.model import TagSpellings
from dirigram.tagging.conditionals import FIRST_ID, UNK, TrieTable, listings, pitman_yor, stored_table

FIRST_TAG = FIRST_ID  # the engine's ids are the tags, one id for the sentence boundary, then the words
# The spelling models replace the first level, so it keeps nothing. The tag follows, then the elements of the context.
_LEVELS = (0.0, np.inf), (0.6, 1.0), (0.9, 10.0), (0.9, 2.0)


def first_word_id(tag_count: int) -> int:
    return FIRST_TAG + tag_count + 1


def number_strings(strings: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct strings in order of first appearance, and each string's place among them."""
    distinct = list(dict.fromkeys(strings))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(places.__getitem__, strings), np.int64, len(strings))


class SeenTags(NamedTuple):
    """The tags that each word was seen with. P(word | tag) = share + new_word_share · P(spelling | tag)."""

    starts: np.ndarray  # a word's pairs are starts[word] : starts[word + 1]
    tags: np.ndarray
    log_shares: np.ndarray
    counts: np.ndarray
    log_new_word_share: np.ndarray  # by tag


@kernel(_nrt=False)
def _add_seen(seen: SeenTags, words: np.ndarray, logp: np.ndarray) -> None:
    """Turn `logp[word, tag]` from log P(spelling | tag) into log P(word | tag)."""
    for row, word in enumerate(words):
        for tag in range(logp.shape[1]):
            logp[row, tag] += seen.log_new_word_share[tag]
        for pair in range(seen.starts[word], seen.starts[word + 1]):
            logp[row, seen.tags[pair]] = np.logaddexp(logp[row, seen.tags[pair]], seen.log_shares[pair])


class Emissions:
    """The emission model of the tagger and the parser. Tags are numbered from 0."""

    def __init__(self, words: list[str], table: TrieTable, pair_counts: np.ndarray, spellings: TagSpellings) -> None:
        self.words, self.table, self.pair_counts, self.spellings = words, table, pair_counts, spellings
        self.tag_count = len(spellings.models)
        self.first_word = first_word_id(self.tag_count)
        self._ids = dict(zip(words, range(self.first_word, table.vocabulary_size), strict=True))
        unigrams, bigrams = islice(listings(table), 2)
        tags, ids = bigrams.rows.astype(np.int64).T - [[FIRST_TAG], [0]]
        is_pair = (tags >= 0) & (tags < self.tag_count) & (ids >= self.first_word)
        self._tags, self._words, self._shares = tags[is_pair], ids[is_pair], bigrams.share[is_pair]
        counted = pair_counts.shape == self._tags.shape and 0 <= pair_counts.min() <= float(pair_counts.max()) < 1e18
        if not counted or len(self._ids) != len(words) or not all(map(str.__len__, words)):
            raise ValueError("the parts of the emission model do not fit together")
        self.new_word_share = unigrams.weight[FIRST_TAG : FIRST_TAG + self.tag_count]
        self.types = np.bincount(self._tags, minlength=self.tag_count)
        self.tokens = np.bincount(self._tags, pair_counts, self.tag_count)
        by_word = np.argsort(self._words, kind="stable")
        self.seen = SeenTags(
            np.searchsorted(self._words[by_word], np.arange(table.vocabulary_size + 1)),
            self._tags[by_word],
            np.log(self._shares[by_word], out=np.full(len(by_word), -np.inf), where=self._shares[by_word] > 0),
            pair_counts[by_word].astype(np.float32),
            np.log(self.new_word_share),
        )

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
        size = first_word + len(words)
        pairs, places = np.unique(rows[:, -2] * size + rows[:, -1], return_inverse=True)
        spelled = np.array(words, object)[pairs % size - first_word]
        by_tag = np.split(spelled, np.searchsorted(pairs // size, FIRST_TAG + np.arange(1, tag_count)))
        spellings = TagSpellings.train([part.tolist() for part in by_tag])
        counts = np.bincount(places, weights).astype(np.float64)
        return cls(words, pitman_yor(rows, weights, size, _LEVELS), counts, spellings)

    def ids(self, words: Sequence[str]) -> np.ndarray:
        """The engine's id of each word; UNK for an unseen one."""
        return np.fromiter(map(self._ids.get, words, repeat(UNK)), np.int64, len(words))

    def log_likelihoods(self, words: Sequence[str], ids: np.ndarray) -> np.ndarray:
        """`logprob` in float64, for words whose `ids` are at hand."""
        logp = self.spellings.logpmf(words)
        _add_seen(self.seen, ids, logp)
        return logp

    def logprob(self, words: Sequence[str]) -> np.ndarray:
        """[word, tag]: the natural logarithm of P(word | tag), in float32. It is always finite."""
        distinct, places = number_strings(words)
        return self.log_likelihoods(distinct, self.ids(distinct)).astype(np.float32)[places]

    def sample(self, tag: int, random: np.random.Generator) -> str:
        """A word from a table of the tag's restaurant, or a newly spelled one."""
        first, last = np.searchsorted(self._tags, [tag, tag + 1])
        chosen = first + np.searchsorted(np.cumsum(self._shares[first:last]), random.random(), side="right")
        if chosen < last:
            return self.words[self._words[chosen] - self.first_word]
        return self.spellings.models[tag].rvs(random_state=random)

    def to_tree(self) -> dict[str, Any]:
        parts = {"table": self.table.to_tree(), "spellings": self.spellings.to_tree()}
        return {"words": self.words, "pair_counts": self.pair_counts, **parts}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        table, spellings = stored_table(tree["table"]), TagSpellings.from_tree(tree["spellings"])
        return cls(tree["words"], table, tree["pair_counts"], spellings)
