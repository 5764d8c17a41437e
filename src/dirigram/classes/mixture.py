"""A word table and class tables as the components of one gate (`gate.py`).

A class table predicts P(class | classes of the context) · P(word | class). The word table enters in three parts: what
it passes down to unigrams, what it passes down to bigrams, and the rest. The gate can thus give the classes the mass
that the word table would have spread by frequency alone, while trusting its long matches.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.mixtures.gate import BUCKETS, COMPONENTS, Candidates, GateInputs, Tokens, bucket, mix, shares
from dirigram.runtime.jit import inlined, kernel, prefetch, select
from dirigram.tables.predictor import Predictor, State
from dirigram.tables.table import SCORE, TRACE, Table, score_with, trace_with
from dirigram.tables.trie import frozen

_UNIGRAM, _BIGRAM, _LONGER, _UNKNOWN, _FIRST_CLASS = range(5)
MAX_CLASS_TABLES = COMPONENTS - _FIRST_CLASS

# The gate's rows: the back-off weights of the last one, two, and three or more words; the length of the last match in
# the first and in the last class table; the last word's class in the first.
_MATCH_ROWS = 3 * BUCKETS
CLASS_ROWS = _MATCH_ROWS + 2 * BUCKETS
_CHUNK = 65_536  # tokens: enough that the top of each table stays cached while it is searched
_AHEAD = 32  # tokens between a prefetch and its use
_PIECE = 2048  # tokens whose inputs fits the second-level cache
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


def without_long_matches(inputs: GateInputs) -> GateInputs:
    """GateInputs whose "probability" is the share of the mass that does not go to n-grams of three or more words."""
    return inputs._replace(measure=inputs.mass * (np.arange(COMPONENTS) != _LONGER))


class ClassMixture(Predictor):
    """`classes[i]` maps words to the ids of `class_tables[i]`.

    Only an `interpolated` word table, whose every probability includes the shorter context's, splits into parts that
    are never negative; any other enters whole. With an `open_vocabulary`, `<unk>` is a component of its own, because
    the class tables have never seen a new word. A state is the last few ids.
    """

    empty_state = ()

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
        self.vocabulary_size = table.vocabulary_size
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

    @cached_property
    def _bound(self) -> _Lexicon:
        """Kernels are compiled at the first query, not when the model is loaded."""
        self.table.bound(TRACE)
        for table in self.class_tables:
            table.bound(SCORE)
        return self._lexicon

    def score(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tokens = self.read(ids)
        with np.errstate(divide="ignore"):
            return np.log10(tokens.probability).astype(np.float32), tokens.length

    def state(self, ids: Sequence[int] | np.ndarray = ()) -> State:
        return tuple(map(int, ids[max(len(ids) + 1 - self.order, 0) :]))

    def step(self, state: State, word: int) -> tuple[float, State]:
        if word == BOS:
            return NEVER, self.state([BOS])
        if type(state) is not tuple or not all(type(old) is int and 0 <= old < self.vocabulary_size for old in state):
            raise ValueError("the state does not come from this model")
        probability = self.read(np.array([*state, word], np.uint32)).probability[-1]
        return math.log10(probability) if probability else -math.inf, self.state([*state, word])

    def distribution(self, state: State) -> np.ndarray:
        return self.candidates(state).probability

    def inputs(self, ids: np.ndarray) -> GateInputs:
        """What the gate sees of each token."""
        inputs = GateInputs.blank(len(ids))
        if len(ids):
            _read(self._bound, self.gate, ids, 0, inputs, Tokens.blank(len(ids)))
        return inputs

    def read(self, ids: np.ndarray) -> Tokens:
        """Each token's probability after those before it. BOS has probability 1 and starts a new context."""
        tokens, buffer = Tokens.blank(len(ids)), GateInputs.blank(min(len(ids), _PIECE))
        for start in range(0, len(ids), _CHUNK):
            first, stop = max(start - self.order, 0), start + _CHUNK
            _read(self._bound, self.gate, ids[first:stop], start - first, buffer, tokens.part(first, stop))
        return tokens

    def candidates(self, context: Sequence[int]) -> Candidates:
        """What `read` would say of every id as the next token after `context`."""
        ids = np.array([*context[-self.order :], EOS], np.uint32)
        inputs = self.inputs(ids)
        share, mass = shares(self.gate, inputs), inputs.mass[-1]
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
def _read(lexicon: _Lexicon, gate: np.ndarray, ids: np.ndarray, first: int, inputs: GateInputs, tokens: Tokens) -> None:
    """Fill `tokens` from `first` on. `inputs` takes as many of them at a time as it has room for."""
    size, tables = len(ids), len(lexicon.addresses)
    listed, backoffs = np.empty((3, size), np.float32), np.empty((lexicon.context_sizes[0], size), np.float32)
    logs = np.empty((_CLASS_VALUES + tables - 1, size), np.float32)
    found = _Found(ids, np.empty((tables, size), np.uint8), logs, np.empty(logs.shape, np.float32))
    trace_with(lexicon.addresses[0], ids, found.lengths[0], listed, backoffs)
    _gather(found.lengths[0], listed, backoffs, logs)

    class_ids = np.empty(size, np.uint32)
    for table in range(1, tables):
        for token in range(size):
            class_ids[token] = lexicon.classes[table - 1, ids[token]]
        order, scores = lexicon.context_sizes[table] + 1, logs[_CLASS_VALUES + table - 1]
        score_with(lexicon.addresses[table], order, class_ids, scores, found.lengths[table])
    for value in range(len(logs)):
        for token in range(size):
            found.values[value, token] = _power_of_ten(logs[value, token])

    while first < size:
        stop = min(first + len(inputs.rows), size)
        _describe(lexicon, found, first, stop, inputs, tokens)
        mix(gate, inputs, 0.0, tokens.probability[first:stop])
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
def _gather(length: np.ndarray, listed: np.ndarray, backoffs: np.ndarray, logs: np.ndarray) -> None:
    """The word table's values for each token, from its `Trace`."""
    for token in range(len(length)):
        logs[0, token] = logs[1, token] = logs[2, token] = 0
        logs[_BIGRAM_VALUE, token], logs[_WHOLE_VALUE, token] = listed[1, token], listed[2, token]
    for order in range(len(backoffs)):
        for token in range(1, len(length)):
            logs[min(order, 2), token] += backoffs[order, token - 1]
            logs[_WHOLE_VALUE, token] += backoffs[order, token - 1] * np.float32(order >= length[token] - 1)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _describe(lexicon: _Lexicon, found: _Found, first: int, stop: int, inputs: GateInputs, tokens: Tokens) -> None:
    """Fill `inputs` for the tokens from `first` to `stop`, and `tokens` at their places."""
    measure, mass, rows = inputs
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
