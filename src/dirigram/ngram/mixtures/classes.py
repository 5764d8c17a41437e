"""A word table and class tables as the components of one gate (`gate.py`).

A class table predicts P(class | classes of the context) · P(word | class). The word table enters in three parts: what
it passes down to unigrams, what it passes down to bigrams, and the rest. The gate can thus give the classes the mass
that the word table would have spread by frequency alone, while trusting its long matches.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel, prefetch, select
from dirigram.ngram.ids import BOS, EOS, UNK
from dirigram.ngram.mixtures.gate import BUCKETS, COMPONENTS, Candidates, Evidence, Tokens, bucket, mix, shares
from dirigram.ngram.search import ABSENT, match_tokens, score_tokens, view
from dirigram.ngram.table import Table, frozen

_UNIGRAM, _BIGRAM, _LONGER, _UNKNOWN, _FIRST_CLASS = range(5)
MAX_CLASS_TABLES = COMPONENTS - _FIRST_CLASS

# The gate's rows: the back-off weights of the last one, two, and three or more words; the length of the last match in
# the first and in the last class table; the last word's class in the first.
_MATCH_ROWS = 3 * BUCKETS
CLASS_ROWS = _MATCH_ROWS + 2 * BUCKETS
_CHUNK = 65_536  # tokens: enough that the top of each table stays cached while it is searched
_AHEAD = 32  # tokens between a prefetch and its use
_PIECE = 2048  # tokens whose evidence fits the second-level cache
_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))  # of 2 ** x

# A token's values: the back-off weights of the last one, two, and three or more words, and then these probabilities.
_BIGRAM_VALUE, _WHOLE_VALUE, _CLASS_VALUES = range(3, 6)


class _Found(NamedTuple):
    """What the tables say about a run of tokens."""

    words: np.ndarray
    lengths: np.ndarray  # [table, token], of the longest listed n-gram
    logs: np.ndarray  # [value, token]
    values: np.ndarray


class _Lexicon(NamedTuple):
    classes: np.ndarray  # [class table, word]
    emission: np.ndarray  # [word, class table]: P(word | class), and last P(word), in the same cache line
    addresses: np.ndarray  # [table]; the word table is first
    context_sizes: np.ndarray  # [table], its order less one
    interpolated: bool
    open_vocabulary: bool


def default_gate(class_count: int) -> np.ndarray:
    """The gate before any learning."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, _UNKNOWN] = 0.02
    gate[:BUCKETS, _FIRST_CLASS:] = 0.2
    return gate


def word_table_gate(class_count: int) -> np.ndarray:
    """The gate under which the word table predicts all but alone."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, _UNKNOWN:] = 0.001
    return gate


def without_long_matches(evidence: Evidence) -> Evidence:
    """Evidence whose "probability" is the share of the mass that does not go to n-grams of three or more words."""
    return evidence._replace(measure=evidence.mass * (np.arange(COMPONENTS) != _LONGER))


class ClassMixture:
    """`classes[i]` maps words to the ids of `class_tables[i]`.

    Only an `interpolated` word table, whose every probability includes the shorter context's, splits into parts that
    are never negative; any other enters whole. With an `open_vocabulary`, `<unk>` is a component of its own, because
    the class tables have never seen a new word.
    """

    def __init__(
        self,
        table: Table,
        class_tables: Sequence[Table],
        classes: np.ndarray,
        gate: np.ndarray,
        interpolated: bool,
        open_vocabulary: bool,
    ) -> None:
        self.table, self.class_tables, self.classes = table, list(class_tables), frozen(classes, np.uint32)
        self.gate = np.array(gate, np.float64, order="C")
        self.interpolated, self.open_vocabulary = bool(interpolated), bool(open_vocabulary)
        self.order = max(each.order for each in (table, *class_tables))
        self.class_count = class_tables[0].vocabulary_size
        sizes = [each.vocabulary_size for each in class_tables]
        if (
            self.classes.shape != (len(sizes), table.vocabulary_size)
            or len(sizes) > MAX_CLASS_TABLES
            or (self.classes.max(axis=1) >= sizes).any()
            or self.gate.shape != (CLASS_ROWS + self.class_count, COMPONENTS)
        ):
            raise ValueError("its classes do not fit its tables")

        unigram = table.distribution(table.empty_state)
        weight = np.maximum(unigram, 1e-100)
        emission = np.stack([weight / np.bincount(row, weight)[row] for row in self.classes] + [unigram], axis=1)
        addresses = np.array([each.address for each in (table, *class_tables)])
        context_sizes = np.array([each.order - 1 for each in (table, *class_tables)])
        self._lexicon = _Lexicon(
            self.classes, emission, addresses, context_sizes, self.interpolated, self.open_vocabulary
        )

    def evidence(self, ids: np.ndarray) -> Evidence:
        """What the gate sees of each token."""
        evidence = Evidence.blank(len(ids))
        if len(ids):
            _read(self._lexicon, self.gate, ids, 0, evidence, Tokens.blank(len(ids)))
        return evidence

    def read(self, ids: np.ndarray) -> Tokens:
        """Each token's probability after those before it. BOS has probability 1 and starts a new context."""
        tokens, buffer = Tokens.blank(len(ids)), Evidence.blank(min(len(ids), _PIECE))
        for start in range(0, len(ids), _CHUNK):
            first, stop = max(start - self.order, 0), start + _CHUNK
            _read(self._lexicon, self.gate, ids[first:stop], start - first, buffer, tokens.part(first, stop))
        return tokens

    def candidates(self, context: Sequence[int]) -> Candidates:
        """What `read` would say of every id as the next token after `context`."""
        ids = np.array([*context[-self.order :], EOS], np.uint32)
        evidence = self.evidence(ids)
        share, mass = shares(self.gate, evidence), evidence.mass[-1]
        ids = ids[:-1]

        bigram = self.table.distribution(self.table.state(ids[-1:]))
        probability = self.table.distribution(self.table.state(ids))
        by_class = np.zeros((len(self.class_tables), max(table.vocabulary_size for table in self.class_tables)))
        for row, table, classes in zip(by_class, self.class_tables, self.classes, strict=True):
            row[: table.vocabulary_size] = table.distribution(table.state(classes[ids]))
        _mix_distributions(self._lexicon, share, mass, bigram, by_class, probability)
        probability[UNK] += share[_UNKNOWN] * mass[_UNKNOWN]
        return Candidates(probability, self.classes[0], by_class[0, : self.class_count], self._lexicon.emission[:, 0])


@kernel(_nrt=False)
def _mix_distributions(
    lexicon: _Lexicon, share: np.ndarray, mass: np.ndarray, bigrams: np.ndarray, by_class: np.ndarray, out: np.ndarray
) -> None:
    """`out` starts as the word table's distribution, which holds the bigrams' part, which holds the unigrams'."""
    for word in range(len(out)):
        unigram = mass[_UNIGRAM] * lexicon.emission[word, -1]
        bigram = (mass[_UNIGRAM] + mass[_BIGRAM]) * bigrams[word]
        total = share[_UNIGRAM] * unigram + share[_BIGRAM] * max(bigram - unigram, 0.0)
        total += share[_LONGER] * max(out[word] - bigram, 0.0)
        for index in range(len(by_class)):
            class_probability = by_class[index, lexicon.classes[index, word]]
            total += share[_FIRST_CLASS + index] * class_probability * lexicon.emission[word, index]
        out[word] = total


@kernel
def _read(lexicon: _Lexicon, gate: np.ndarray, ids: np.ndarray, first: int, evidence: Evidence, tokens: Tokens) -> None:
    """Fill `tokens` from `first` on. `evidence` takes as many of them at a time as it has room for."""
    size, tables = len(ids), len(lexicon.addresses)
    nodes = np.empty((lexicon.context_sizes[0] + 1, size), np.int64)
    logs = np.empty((_CLASS_VALUES + tables - 1, size), np.float32)
    found = _Found(ids, np.empty((tables, size), np.uint8), logs, np.empty(logs.shape, np.float32))
    nodes.fill(ABSENT)
    match_tokens(lexicon.addresses[0], ids, nodes)
    _gather(lexicon.addresses[0], nodes, logs, found.lengths[0])

    class_ids = np.empty(size, np.uint32)
    for table in range(1, tables):
        for token in range(size):
            class_ids[token] = lexicon.classes[table - 1, ids[token]]
        order, scores = lexicon.context_sizes[table] + 1, logs[_CLASS_VALUES + table - 1]
        score_tokens(lexicon.addresses[table], order, class_ids, scores, found.lengths[table])
    for value in range(len(logs)):
        for token in range(size):
            found.values[value, token] = _power_of_ten(logs[value, token])

    while first < size:
        stop = min(first + len(evidence.rows), size)
        _describe(lexicon, found, first, stop, evidence, tokens)
        mix(gate, evidence, 0.0, tokens.probability[first:stop])
        first = stop


@inlined
def _power_of_ten(log: np.float32) -> np.float32:
    """Kept within the range of float32, in arithmetic that the compiler can apply to many values at once."""
    binary = min(max(log * np.float32(math.log2(10)), np.float32(-125)), np.float32(125))
    whole = np.rint(binary)
    power = np.float32(0)
    for coefficient in _SERIES:
        power = power * (binary - whole) + coefficient
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _gather(address: int, nodes: np.ndarray, logs: np.ndarray, length: np.ndarray) -> None:
    """Write down what the word table holds at its matches (`Table.match`).

    The loops are short and have no branches, so many cache misses overlap.
    """
    table = view(address)
    for token in range(len(length)):
        length[token] = logs[0, token] = logs[1, token] = logs[2, token] = 0
    for order in range(len(nodes)):
        for token in range(len(length)):
            length[token] += nodes[order, token] >= 0
    last, second = len(length) - 1, min(1, len(nodes) - 1)
    for token in range(len(length)):
        ahead = min(token + _AHEAD, last)
        prefetch(table.logp, max(nodes[second, ahead], 0))
        prefetch(table.logp, nodes[length[ahead] - 1, ahead])
        logs[_BIGRAM_VALUE, token] = table.logp[max(nodes[second, token], 0)]
        logs[_WHOLE_VALUE, token] = table.logp[nodes[length[token] - 1, token]]
    for order in range(len(nodes) - 1):
        for token in range(1, len(length)):
            prefetch(table.backoff, max(nodes[order, min(token + _AHEAD, last)], 0))
            context = nodes[order, token - 1]
            backoff = table.backoff[max(context, 0)] * np.float32(context >= 0)
            logs[min(order, 2), token] += backoff
            logs[_WHOLE_VALUE, token] += backoff * np.float32(order >= length[token] - 1)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _describe(lexicon: _Lexicon, found: _Found, first: int, stop: int, evidence: Evidence, tokens: Tokens) -> None:
    """Fill `evidence` for the tokens from `first` to `stop`, and `tokens` at their places."""
    measure, mass, rows = evidence
    words, lengths, logs, values = found
    for row in range(stop - first):
        token = first + row
        prefetch(lexicon.emission, np.int64(words[min(token + _AHEAD, len(words) - 1)]) * len(lengths))
        word, length, previous = words[token], lengths[0, token], max(token - 1, 0)
        predicted = np.float64(word != BOS)  # BOS has no mass, so the gate skips it

        to_bigrams = predicted * lexicon.interpolated * values[1, token] * values[2, token]
        to_unigrams = to_bigrams * values[0, token]
        unigram = to_unigrams * lexicon.emission[word, -1]
        bigram = select(length >= 2, to_bigrams * values[_BIGRAM_VALUE, token], unigram)
        whole = select((length >= 3) | (not lexicon.interpolated), predicted * values[_WHOLE_VALUE, token], bigram)
        measure[row, _UNIGRAM], mass[row, _UNIGRAM] = unigram, to_unigrams
        measure[row, _BIGRAM], mass[row, _BIGRAM] = max(bigram - unigram, 0.0), to_bigrams - to_unigrams
        measure[row, _LONGER], mass[row, _LONGER] = max(whole - bigram, 0.0), predicted - to_bigrams
        mass[row, _UNKNOWN] = predicted * lexicon.open_vocabulary
        measure[row, _UNKNOWN] = mass[row, _UNKNOWN] * (word == UNK)
        for index in range(len(lengths) - 1):
            by_class = values[_CLASS_VALUES + index, token] * lexicon.emission[word, index]
            measure[row, _FIRST_CLASS + index], mass[row, _FIRST_CLASS + index] = predicted * by_class, predicted

        seen = token > 0 and lexicon.context_sizes[0] > 0
        depth = seen * min(lengths[0, previous], lexicon.context_sizes[0])  # of the longest listed context
        for order in range(3):
            rows[row, order] = order * BUCKETS + (depth > order) * max(bucket(1 - 10 * logs[order, token]), 1)
        coarse = min(lengths[1, previous], lexicon.context_sizes[1], 7)
        fine = min(lengths[-1, previous], lexicon.context_sizes[-1], 3)
        rows[row, 3] = _MATCH_ROWS + seen * (4 * coarse + fine)
        rows[row, 4] = CLASS_ROWS + (lexicon.classes[0, words[previous]] if seen else EOS)

        tokens.word[token], tokens.length[token], tokens.word_class[token] = word, length, lexicon.classes[0, word]
        tokens.class_probability[token] = values[_CLASS_VALUES, token]
        tokens.emission[token] = lexicon.emission[word, 0]
