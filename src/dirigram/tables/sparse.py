"""The next word's distribution without a number for each word.

A context lists few words. Any other word has its unigram probability u times a factor f that it shares with its group.
A table has one group, whose factor is the back-off weight; in a mixture with classes, a group is the words that agree
in every class. So the likeliest words and the entropy need a pass over the listed words and the groups alone:

    Σ p ln p = Σ listed p ln p + Σ groups f (ln f · Σ unlisted u + Σ unlisted u ln u)
"""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.jit import kernel
from dirigram.tables.ranking import blank_ranking, rank

_TINY = 1e-300


class Sparse(NamedTuple):
    words: np.ndarray  # int64, ascending
    probabilities: np.ndarray
    factors: np.ndarray  # [group]


class Groups(NamedTuple):
    """The words that each id of a table stands for: id i has those at `bounds[i] : bounds[i + 1]`, likeliest first."""

    bounds: np.ndarray
    word: np.ndarray
    share: np.ndarray  # P(word | id), or in proportion to it

    @classmethod
    def of(cls, ids: np.ndarray, shares: np.ndarray, id_count: int) -> Self:
        word = np.lexsort((-shares, ids))
        return cls(np.searchsorted(ids[word], np.arange(id_count + 1)), word.astype(np.uint32), shares[word])


class Unlisted:
    """The unigram probability and the uint32 group of each word, which complete a `Sparse`."""

    def __init__(self, unigrams: np.ndarray, group: np.ndarray) -> None:
        self.unigrams, self.group, self._group_count = unigrams, group, int(group.max()) + 1

    def distribution(self, sparse: Sparse) -> np.ndarray:
        out = self.unigrams * (sparse.factors.take(self.group) if self._group_count > 1 else sparse.factors)
        out[sparse.words], out[BOS] = sparse.probabilities, 0
        return out

    @cached_property
    def _members(self) -> Groups:
        return Groups.of(self.group, self.unigrams, self._group_count)

    @cached_property
    def _largest(self) -> np.ndarray:
        return self._members.share[self._members.bounds[:-1]]

    def top(self, sparse: Sparse, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Predictor.top`, for a small count."""
        best, probabilities = blank_ranking(count)
        found = _rank_sparse(*sparse, *self._members, self._largest, allowed, best, probabilities)
        return best[:found], probabilities[:found]

    @cached_property
    def _terms(self) -> tuple[np.ndarray, np.ndarray]:
        """u and u ln u, by word and by group."""
        terms = self.unigrams, self.unigrams * np.log(np.maximum(self.unigrams, _TINY))
        return np.stack(terms, axis=1), np.stack([np.bincount(self.group, term) for term in terms], axis=1)

    def entropy(self, sparse: Sparse) -> float | None:
        """In bits, of the distribution scaled to sum to 1. None if its numbers are too extreme for the formula."""
        by_word, by_group = self._terms
        with np.errstate(all="ignore"):
            logs = (np.log(np.maximum(values, _TINY)) for values in sparse[1:])
            bits = _entropy(*sparse, *logs, self.group, by_word, by_group)
        return bits if math.isfinite(bits) else None


@kernel(_nrt=False)
def _rank_sparse(
    words: np.ndarray,
    probabilities: np.ndarray,
    factors: np.ndarray,
    bounds: np.ndarray,
    members: np.ndarray,
    unigrams: np.ndarray,
    largest: np.ndarray,
    allowed: np.ndarray,
    best: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Rank the listed words, and each group's others until they are too unlikely. Returns the places filled."""
    last = len(best) - 1
    for place in range(len(words)):
        if probabilities[place] >= scores[last] and allowed[words[place]]:
            rank(best, scores, words[place], probabilities[place])
    for group in range(len(factors)):
        if factors[group] * largest[group] < scores[last]:
            continue
        for member in range(bounds[group], bounds[group + 1]):
            word, probability = np.int64(members[member]), factors[group] * unigrams[member]
            if probability < scores[last]:
                break
            if allowed[word]:
                listed = np.searchsorted(words, word)
                if listed == len(words) or words[listed] != word:
                    rank(best, scores, word, probability)
    while last >= 0 and scores[last] == -np.inf:
        last -= 1
    return last + 1


@kernel(fastmath={"reassoc"})
def _entropy(
    words: np.ndarray,
    probabilities: np.ndarray,
    factors: np.ndarray,
    logs: np.ndarray,
    factor_logs: np.ndarray,
    group: np.ndarray,
    by_word: np.ndarray,
    by_group: np.ndarray,
) -> float:
    """Every word counts as unlisted, and the listed ones are then put right. NaN if that cancels too many digits."""
    total = weighted = 0.0
    for each in range(len(factors)):
        total += factors[each] * by_group[each, 0]
        weighted += factors[each] * (factor_logs[each] * by_group[each, 0] + by_group[each, 1])
    unlisted = total
    for place in range(len(words)):
        word = np.uint64(words[place])
        factor, factor_log = factors[group[word]], factor_logs[group[word]]
        total += probabilities[place] - factor * by_word[word, 0]
        weighted += probabilities[place] * logs[place] - factor * (factor_log * by_word[word, 0] + by_word[word, 1])
    if not total > max(1e-6 * unlisted, 1e10 * _TINY):
        return math.nan
    return max(math.log(total) - weighted / total, 0.0) / math.log(2)
