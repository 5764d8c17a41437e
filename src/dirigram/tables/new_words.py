"""Adding words to a table, or raising their probabilities, after the pattern of other words.

A word that is like a pattern gains `weight` times the pattern's probability in every context. If it is new, it also
stands for the pattern in contexts. Each context is then divided by its new total.
"""

from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, UNK
from dirigram.tables.links import find_children, no_node, parents_of
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.merge import with_rows
from dirigram.tables.restricting import rescaled, restrict
from dirigram.tables.rows import rows_of
from dirigram.tables.trie import Trie, TrieTable

RARE = -1  # as a pattern: rare words in general

_MOST_ADDED = 0.004  # the share of a text's probability that all the words together may take
_RARE_MASS = 0.05  # the rare words are the least likely, which have this much of the unigrams' probability
_RARE_NEIGHBOURS = 300  # the words before and the words after a rare word that are listed for it
_DRAWN_SENTENCES, _DRAWN_LENGTH = 10_000, 100
_MOST_COMBINATIONS = 64  # an n-gram with more ways to put words in has one put in at a time
_MOST_COPIES = 30_000_000


class Likeness(NamedTuple):
    """Word `words[i]` is like `patterns[i]`. New words are numbered on from the table's."""

    words: np.ndarray
    patterns: np.ndarray


def rare_words(table: TrieTable) -> np.ndarray:
    """The ids of the rare words, or of `<unk>` if there are no words."""
    probability = linear(table.logp[UNK + 1 : table.vocabulary_size])
    if not len(probability):
        return np.array([UNK])
    ascending = np.sort(probability)
    last = np.searchsorted(np.cumsum(ascending), _RARE_MASS * ascending.sum())
    return np.flatnonzero(probability <= ascending[last]) + UNK + 1


def with_words(table: TrieTable, likeness: Likeness, weight: float) -> TrieTable:
    words, patterns = likeness
    old_size, frequency = table.vocabulary_size, _frequencies(table)
    size = max(old_size, int(words.max()) + 1)
    if has_rare := bool((patterns == RARE).any()):  # the average rare word is made a word of its own for a while
        rare = rare_words(table)
        frequency = np.append(frequency, frequency[rare].mean())
        table, words = _with_average(table, rare), words + (words >= old_size)
        patterns = np.where(patterns == RARE, old_size, patterns)
    weight *= min(1, _MOST_ADDED / (frequency[patterns].sum() or 1))
    trie, logp, backoff = _with_copies(table, Likeness(words, patterns), weight)
    if has_rare:
        return restrict(TrieTable(trie, logp, backoff), np.delete(np.arange(size + 1), old_size))
    return rescaled(trie, logp, backoff)


def _frequencies(table: TrieTable) -> np.ndarray:
    """Each word's share of a text: its unigram probability or, if more, its share of text that the model writes.

    Kneser-Ney's unigrams underrate a word that is frequent in few contexts.
    """
    batches = table.sample(table.state([BOS]), _DRAWN_SENTENCES, np.random.default_rng(0), 1.0, _DRAWN_LENGTH)
    counts = np.bincount(np.concatenate(list(batches)), minlength=table.vocabulary_size)
    return np.maximum(table.distribution(table.empty_state), counts / counts.sum())


def _with_average(table: TrieTable, ids: np.ndarray) -> TrieTable:
    """One more word, which is the mean of these words in its unigram and in its commonest bigrams."""
    size, trie = table.vocabulary_size, table.trie
    unigrams = linear(table.logp[:size])
    mean, rows, values, backoffs = unigrams[ids].mean(), [np.array([[size]])], [], []
    values.append(log10(np.array([mean])))
    backoffs.append(np.zeros(1))
    if table.order > 1:
        bigrams, passed = trie.level(2), linear(table.backoff[:size])
        first, second = parents_of(trie, np.arange(bigrams.start, bigrams.stop)), trie.word[bigrams]
        own = np.maximum(linear(table.logp[bigrams]) - passed[first] * unigrams[second], 0) / len(ids)
        member = np.zeros(size, bool)
        member[ids] = True

        def neighbours(others: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            counts = np.bincount(others[among], minlength=size)
            best = np.argsort(-counts, kind="stable")[: min(_RARE_NEIGHBOURS, np.count_nonzero(counts))]
            return best, np.bincount(others[among], own[among], size)[best]

        (before, own_before), (after, own_after) = neighbours(first, member[second]), neighbours(second, member[first])
        left = max(1 - own_after.sum(), passed[ids].mean())
        backoffs[0] = log10(np.array([left]))
        pairs = [np.column_stack(np.broadcast_arrays(*pair)) for pair in ((before, size), (size, after))]
        rows.append(np.concatenate(pairs))
        values.append(log10(np.concatenate([own_before + passed[before] * mean, own_after + left * unigrams[after]])))
        backoffs.append(np.zeros(len(rows[1])))
    return TrieTable(*_with_ngrams(table, size + 1, rows, values, backoffs))


def _with_copies(table: TrieTable, likeness: Likeness, weight: float) -> tuple[Trie, np.ndarray, np.ndarray]:
    """The table with the words put in, before it is divided by its totals."""
    trie, old_size = table.trie, table.vocabulary_size
    size = max(old_size, int(likeness.words.max()) + 1)
    pattern = np.arange(size, dtype=np.uint32)  # of each word, or itself
    pattern[likeness.words] = likeness.patterns
    source = np.where(np.arange(size) < old_size, np.arange(size, dtype=np.uint32), pattern)  # in the table's contexts
    is_pattern, is_given = np.isin(np.arange(size), likeness.patterns), np.isin(np.arange(size), likeness.words)
    new = Likeness(*(column[likeness.words >= old_size] for column in likeness))
    is_copied = np.isin(np.arange(size), new.patterns)

    rows, values, backoffs = [], [], []
    holds, room = np.zeros(old_size, bool), _MOST_COPIES  # whether a node's context has a word that is copied
    for order in range(1, trie.order + 1):
        level = trie.level(order)
        if order > 1:
            holds = holds.repeat(trie.family_sizes(trie.level(order - 1)).astype(np.intp))
        nodes = level.start + np.flatnonzero(holds | (is_pattern | is_given).take(trie.word[level]))
        holds |= is_copied.take(trie.word[level])
        rows.append(block := _substituted(rows_of(trie, nodes, order), new, likeness, size, room))
        room -= len(block)
        old, last = source.take(block), block[:, -1]
        backoffs.append(_backoffs(table, old))
        probability = linear(table.conditional(old)) * (last < old_size)
        old[:, -1] = pattern.take(last)
        values.append(log10(probability + weight * is_given.take(last) * linear(table.conditional(old))))
    return _with_ngrams(table, size, rows, values, backoffs)


def _substituted(rows: np.ndarray, in_context: Likeness, at_end: Likeness, size: int, room: int) -> np.ndarray:
    """The rows, and their copies with words in place of their patterns."""
    combinations = np.prod(1.0 + np.bincount(at_end.patterns, minlength=size)[rows], axis=1)
    is_free, is_open = combinations <= _MOST_COMBINATIONS, np.ones(len(rows), bool)
    for column in range(rows.shape[1]):
        words, patterns = at_end if column == rows.shape[1] - 1 else in_context
        counts, by_pattern = np.bincount(patterns, minlength=size), words[np.argsort(patterns, kind="stable")]
        repeats = counts[rows[:, column]] * is_open
        if len(rows) + repeats.sum() > room:
            raise InputError(
                f"these words would add more than {_MOST_COPIES:,} n-grams; make them like a rarer word, "
                "or like rare words in general by giving a plain list"
            )
        originals = np.arange(len(rows)).repeat(repeats)
        copies, nth = rows[originals], np.arange(len(originals)) - (np.cumsum(repeats) - repeats)[originals]
        copies[:, column] = by_pattern[(np.cumsum(counts) - counts)[copies[:, column]] + nth]
        rows, is_open = np.concatenate([rows, copies]), np.concatenate([is_open, is_free[originals]])
        is_free = np.concatenate([is_free, is_free[originals]])
    return rows


def _backoffs(table: TrieTable, rows: np.ndarray) -> np.ndarray:
    """Of each row's n-gram, or 0 if the table lacks it."""
    nodes = rows[:, 0].astype(table.trie.child.dtype)
    for column in rows.T[1:]:
        nodes = find_children(table.trie, nodes, column)
    backoffs, listed = np.zeros(len(rows), np.float32), (nodes != no_node(table.trie)) & (nodes < len(table.backoff))
    backoffs[listed] = table.backoff[nodes[listed]]
    return backoffs


def _with_ngrams(
    table: TrieTable, size: int, rows: list[np.ndarray], values: list[np.ndarray], backoffs: list[np.ndarray]
) -> tuple[Trie, np.ndarray, np.ndarray]:
    """The table's arrays with these n-grams set, in a vocabulary of `size`. Together they must be closed."""
    trie, logp, backoff, row_nodes = with_rows(table, size, rows)
    for order, (nodes, value, weight) in enumerate(zip(row_nodes, values, backoffs, strict=True), 1):
        logp[nodes] = value
        if order < trie.order:
            backoff[nodes] = weight
    return trie, logp, backoff
