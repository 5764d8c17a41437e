"""The class mixture as one large back-off table: the word table's n-grams, and the unseen ones that matter.

The table grows an order at a time. After a context u, the class tables propose words, and the mixture gives each its
probability p(w | u). A new n-gram is listed if its suffix is, and if its expected gain passes a threshold:

    gain(uw) = P(u) · divergence(p(w | u), what backing off from u would give w)

P(u) follows by the chain rule. Here u is all that is known of the history, not all that the class tables would match,
so their lower orders are moved towards their marginals, and the gate is told that they match further back.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.classes.components import FIRST_CLASS, UNKNOWN, MixtureView, context_of, describe_context, describe_word
from dirigram.classes.mixture import ClassMixture
from dirigram.ids import BOS, EOS, UNK
from dirigram.mixtures.gate import COMPONENTS, GateInputs, fill_shares, mixed
from dirigram.runtime.jit import kernel
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables.growing import (
    Entries,
    Matches,
    Proposer,
    divergence,
    entry_keys,
    joined_links,
    towards_marginals,
)
from dirigram.tables.logarithms import LN10, log10
from dirigram.tables.normalising import normalised
from dirigram.tables.rows import pack, trie_from_families
from dirigram.tables.sparse import Groups
from dirigram.tables.trie import Trie, TrieTable

_MARGINAL_WEIGHT = 0.7
_USUAL_DEPTH = 3  # how far back a class table is taken to match, if it matches all that is known
_WORK_AT_ONCE = 1 << 14  # contexts and expected proposals in one task
_PROPOSALS = 0.03  # for a context whose probability is that of the threshold
_LEAST_ROOM = 1e-6


class _Level(NamedTuple):
    """The n-grams of one order. Those of the top order are never contexts, and have only the first three columns."""

    word: np.ndarray
    probability: np.ndarray  # the mixture's, of the last word
    suffix: np.ndarray  # its position one order down
    weight: np.ndarray  # the probability that the history ends in the n-gram
    as_bigram: np.ndarray  # the word table's log10 probability of the last word after the one before it
    backoffs: np.ndarray  # [n-gram, 3]: as in `Context`
    depths: np.ndarray  # [n-gram, table]: of its longest suffix that is listed as a context
    matches: list[Matches]  # by table


class Lister:
    """Holds what does not depend on the threshold."""

    def __init__(self, mixture: ClassMixture) -> None:
        self._view = view = mixture.view

        def prepare(index: int) -> tuple[TrieTable, np.ndarray, Proposer]:
            table, frequencies = towards_marginals(mixture.class_tables[index].listed("distilling"), _MARGINAL_WEIGHT)
            classes, emission = view.classes[index], view.emission[:, index]
            proposer = Proposer(table, Groups.of(classes, emission, table.vocabulary_size))
            return table, frequencies[classes] * emission, proposer

        tables, frequencies, self._proposers = zip(*parallel_map(prepare, range(len(view.classes))), strict=True)
        self._tables: list[TrieTable] = [mixture.table.listed("distilling"), *tables]
        self._frequencies = frequencies[-1].astype(np.float32)
        self._ids = [np.arange(mixture.vocabulary_size, dtype=np.uint32), *view.classes]
        self._order = mixture.order

    def table(self, threshold: float, longest_new: int) -> TrieTable:
        """With the unseen n-grams of up to `longest_new` words that gain more than `threshold` nats for each token."""
        level, size = self._unigrams(), len(self._frequencies)
        words, sizes, logp = list[np.ndarray](), list[np.ndarray](), [log10(level.probability)]
        suffixes = [level.suffix]
        for order in progress(range(2, self._order + 1), description="choosing n-grams"):
            least = threshold if order <= longest_new else np.inf
            extend = partial(self._extended, trie_from_families(size, words, sizes), level, least)
            families, runs = zip(*parallel_map(extend, _spans(level.weight, least)), strict=True)
            del extend, level
            level = _joined(list(runs))
            del runs
            words.append(level.word)
            sizes.append(np.concatenate(families))
            logp.append(log10(level.probability))
            suffixes.append(level.suffix)
        trie = trie_from_families(size, words, sizes)
        return normalised(trie, np.concatenate(logp), joined_links(trie, suffixes))

    def _unigrams(self) -> _Level:
        view, words = self._view, self._ids[0]
        matches = [Matches.of_unigrams(table, ids) for table, ids in zip(self._tables, self._ids, strict=True)]
        weight, probability = self._frequencies.copy(), view.emission[:, -1].astype(np.float32)
        weight[BOS], weight[EOS] = weight[EOS], 0
        backoffs, depths = np.zeros((len(words), 3), np.float32), np.zeros((len(words), len(matches)), np.uint8)
        level = _Level(words, probability, words, weight, matches[0].logp, backoffs, depths, matches)
        if view.open_vocabulary:  # the word table's <unk> is far rarer than the mixture's
            probability[UNK] += self._contexts(level, slice(1), 0)[1][0, UNKNOWN]
            weight[UNK] = probability[UNK]
        return self._as_contexts(level, 1)

    def _as_contexts(self, level: _Level, order: int) -> _Level:
        """To the back-offs and depths of the suffixes, add those of the n-grams themselves."""
        for index, (table, matches) in enumerate(zip(self._tables, level.matches, strict=True)):
            listed, backoff = matches.as_contexts(table)
            level.depths[:, index] += listed
            if not index:
                level.backoffs[:, min(order, 3) - 1] += backoff
        return level

    def _contexts(self, level: _Level, span: slice, order: int) -> tuple[GateInputs, np.ndarray]:
        """The masses of some contexts, and the shares of their components."""
        words, depths = level.word[span], level.depths[span].copy()
        if 0 < order < _USUAL_DEPTH:
            depths[:, 1:] += (depths[:, 1:] == order) * np.uint8(_USUAL_DEPTH - order)
        inputs, shares = GateInputs.blank(len(words)), np.empty((len(words), COMPONENTS))
        _describe_contexts(self._view, words, level.backoffs[span], depths, inputs, shares)
        return inputs, shares

    def _candidates(self, level: _Level, span: slice, scaled: np.ndarray) -> np.ndarray:
        """The packed position in the span and the word of each. `scaled` is each component's weight, in thresholds."""
        found = [entry_keys(self._tables[0], level.matches[0].node[span])]
        for index, proposer in enumerate(self._proposers):
            found.append(proposer.keys(level.matches[1 + index].node[span], scaled[:, FIRST_CLASS + index].copy()))
        if self._view.open_vocabulary:
            found.append(pack(np.flatnonzero(scaled[:, UNKNOWN] >= 1), np.array(UNK, np.uint32)))
        keys = np.concatenate(found)
        keys.sort()
        keys = np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])
        return keys[keys.astype(np.uint32) != BOS]

    def _extended(self, trie: Trie, level: _Level, threshold: float, span: slice) -> tuple[np.ndarray, _Level]:
        """The entries of a span of the contexts in `level`, which is the top order of `trie`, and how many each has."""
        order, weight = trie.order, level.weight[span]
        inputs, shares = self._contexts(level, span, order)
        keys = self._candidates(level, span, shares * (weight / threshold)[:, None])
        entries = Entries.with_suffixes(trie, level.suffix[span], keys)
        sources = zip(level.matches, self._tables, self._ids, strict=True)
        matches = [shorter.longer(table, span, entries, ids) for shorter, table, ids in sources]

        as_bigram = level.as_bigram.take(entries.suffix) if order > 1 else matches[0].logp
        values = np.exp(np.stack([as_bigram, *(each.logp for each in matches)]) * np.float32(LN10))
        probability = np.empty(len(entries.word), np.float32)
        _mix_entries(self._view, inputs, shares, entries.parent, entries.word, values, probability)
        gains = _gains(weight, entries.parent, probability, level.probability.take(entries.suffix))
        seen = matches[0].listed(self._tables[0])
        kept = np.flatnonzero((gains > threshold) | seen)

        (parents, words, suffixes), probability = entries.take(kept), probability.take(kept)
        families = np.bincount(parents, minlength=len(weight)).astype(np.uint32)
        if order + 1 == self._order:
            return families, _Level._make([words, probability, suffixes, *np.empty((4, 0)), []])
        longer = _Level(
            words,
            probability,
            suffixes,
            weight.take(parents) * probability * (words != EOS),
            as_bigram.take(kept),
            level.backoffs.take(suffixes, axis=0),
            level.depths.take(suffixes, axis=0),
            [each.take(kept) for each in matches],
        )
        return families, self._as_contexts(longer, order + 1)


def _spans(weight: np.ndarray, threshold: float) -> Iterator[slice]:
    """Runs of contexts with about the same work. There is always one."""
    work = np.cumsum(1 + np.minimum(weight * np.float32(_PROPOSALS / threshold), _WORK_AT_ONCE), dtype=np.float64)
    marks = np.arange(_WORK_AT_ONCE, work[-1:].sum(), _WORK_AT_ONCE)
    cuts = [0, *np.unique(np.searchsorted(work, marks)).tolist(), len(weight)]
    return map(slice, cuts, cuts[1:])


def _joined(runs: list[_Level]) -> _Level:
    *columns, matches = zip(*runs, strict=True)
    tables = [Matches(*parallel_map(np.concatenate, zip(*each, strict=True))) for each in zip(*matches, strict=True)]
    return _Level._make([*parallel_map(np.concatenate, columns), tables])


def _gains(weight: np.ndarray, parents: np.ndarray, probability: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    """The back-off weight is taken to be the one that listing all the candidates would give."""
    left, room = (np.maximum(1 - np.bincount(parents, each), _LEAST_ROOM) for each in (probability, shorter))
    return weight.take(parents) * divergence(probability, shorter * (left / room).astype(np.float32).take(parents))


@kernel(_nrt=False)
def _describe_contexts(
    view: MixtureView,
    words: np.ndarray,
    backoffs: np.ndarray,
    depths: np.ndarray,
    inputs: GateInputs,
    shares: np.ndarray,
) -> None:
    for row in range(len(words)):
        describe_context(view, context_of(backoffs[row], depths[row], words[row]), inputs, row)
        fill_shares(view.gate, inputs, row, shares)


@kernel(_nrt=False)
def _mix_entries(
    view: MixtureView,
    inputs: GateInputs,
    shares: np.ndarray,
    parents: np.ndarray,
    words: np.ndarray,
    values: np.ndarray,
    probability: np.ndarray,
) -> None:
    """`values` are the word table's probabilities after the last word and after all, and then each class table's.

    They have the back-offs in them, so every word can be described as if it were listed at length 3.
    """
    for entry in range(len(words)):
        row, word = parents[entry], words[entry]
        describe_word(view, word, 3, values[0, entry], values[1, entry], inputs, row)
        total = mixed(shares, inputs, row)
        for index in range(len(view.classes)):
            total += shares[row, FIRST_CLASS + index] * values[2 + index, entry] * view.emission[word, index]
        probability[entry] = total
