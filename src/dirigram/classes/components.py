"""A word table and class tables as the components of one gate (`gate.py`).

A class table predicts P(class | classes of the context) · P(word | class). The word table enters in three parts: what
it passes down to unigrams, what it passes down to bigrams, and the rest. The gate can thus give the classes the mass
that the word table would have spread by frequency alone, while trusting its long matches.
"""

import math
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.mixtures.gate import BUCKETS, COMPONENTS, GateInputs, Tokens, bucket, mix
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch, select
from dirigram.runtime.scratch import matrix_at
from dirigram.tables.table import FORMAT_FIELDS, score_with, trace_with

UNIGRAM, BIGRAM, LONGER, UNKNOWN, FIRST_CLASS = range(5)
MAX_CLASS_TABLES = COMPONENTS - FIRST_CLASS

# The gate's rows: the back-off weights of the last one, two, and three or more words; the length of the last match in
# the first and in the last class table; the last word's class in the first.
_MATCH_ROWS = 3 * BUCKETS
CLASS_ROWS = _MATCH_ROWS + 2 * BUCKETS
_AHEAD = 32  # tokens between a prefetch and its use
_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))  # of 2 ** x

# A token's values: the back-off weights of the last one, two, and three or more words, and then these probabilities.
_BIGRAM_VALUE, _WHOLE_VALUE, CLASS_VALUES = range(3, 6)


class Found(NamedTuple):
    """What the tables say about a run of tokens."""

    words: np.ndarray
    lengths: np.ndarray  # [table, token], of the longest listed n-gram
    logs: np.ndarray  # [value, token]
    values: np.ndarray


class Lexicon(NamedTuple):
    """A mixture, as kernels see it."""

    classes: np.ndarray  # [class table, word]
    emission: np.ndarray  # [word, class table]: P(word | class), and last P(word), in the same cache line
    gate: np.ndarray  # [row, component]
    addresses: np.ndarray  # [table]; the word table is first
    context_sizes: np.ndarray  # [table], its order less one
    state_bounds: np.ndarray  # [table + 1]: where its part of a state starts
    interpolated: bool
    open_vocabulary: bool


def record_fields(lexicon: Lexicon) -> list[int]:
    """What `lexicon_at` reads. The caller keeps the arrays alive."""
    sizes = [len(lexicon.emission), len(lexicon.addresses), len(lexicon.gate)]
    return [*sizes, lexicon.interpolated, lexicon.open_vocabulary, *(array.ctypes.data for array in lexicon[:-2])]


@inlined
def lexicon_at(address: int) -> Lexicon:
    record = array_at(address + 8 * FORMAT_FIELDS, 11, np.int64)
    words, tables, rows = record[0], record[1], record[2]
    return Lexicon(
        matrix_at(record[5], tables - 1, words, np.uint32),
        matrix_at(record[6], words, tables, np.float64),
        matrix_at(record[7], rows, COMPONENTS, np.float64),
        array_at(record[8], tables, np.int64),
        array_at(record[9], tables, np.int64),
        array_at(record[10], tables + 1, np.int64),
        record[3] != 0,
        record[4] != 0,
    )


@kernel
def read_tokens(address: int, ids: np.ndarray, first: int, inputs: GateInputs, tokens: Tokens) -> None:
    """Fill `tokens` from `first` on. `inputs` takes as many of them at a time as it has room for."""
    lexicon = lexicon_at(address)
    size, tables = len(ids), len(lexicon.addresses)
    listed, backoffs = np.empty((3, size), np.float32), np.empty((lexicon.context_sizes[0], size), np.float32)
    logs = np.empty((CLASS_VALUES + tables - 1, size), np.float32)
    found = Found(ids, np.empty((tables, size), np.uint8), logs, np.empty(logs.shape, np.float32))
    trace_with(lexicon.addresses[0], ids, found.lengths[0], listed, backoffs)
    gather(found.lengths[0], listed, backoffs, logs)

    class_ids = np.empty(size, np.uint32)
    for table in range(1, tables):
        for token in range(size):
            class_ids[token] = lexicon.classes[table - 1, ids[token]]
        order, scores = lexicon.context_sizes[table] + 1, logs[CLASS_VALUES + table - 1]
        score_with(lexicon.addresses[table], order, class_ids, scores, found.lengths[table])
    for value in range(len(logs)):
        for token in range(size):
            found.values[value, token] = rough_power(logs[value, token])

    while first < size:
        stop = min(first + len(inputs.rows), size)
        describe(lexicon, found, first, stop, inputs)
        _note_tokens(lexicon, found, first, stop, tokens)
        mix(lexicon.gate, inputs, 0.0, tokens.probability[first:stop])
        first = stop


@inlined
def rough_power(log: np.float32) -> np.float32:
    """Kept within the range of float32, in arithmetic that the compiler can apply to many values at once."""
    binary = min(max(log * np.float32(math.log2(10)), np.float32(-125)), np.float32(125))
    whole = np.rint(binary)
    power = np.float32(0)
    for coefficient in _SERIES:
        power = power * (binary - whole) + coefficient
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel(no_cpython_wrapper=True, _nrt=False)
def gather(length: np.ndarray, listed: np.ndarray, backoffs: np.ndarray, logs: np.ndarray) -> None:
    """The word table's values for each token, from its `Trace`."""
    for token in range(len(length)):
        logs[0, token] = logs[1, token] = logs[2, token] = 0
        logs[_BIGRAM_VALUE, token], logs[_WHOLE_VALUE, token] = listed[1, token], listed[2, token]
    for order in range(len(backoffs)):
        for token in range(1, len(length)):
            logs[min(order, 2), token] += backoffs[order, token - 1]
            logs[_WHOLE_VALUE, token] += backoffs[order, token - 1] * np.float32(order >= length[token] - 1)


@kernel(no_cpython_wrapper=True, _nrt=False)
def describe(lexicon: Lexicon, found: Found, first: int, stop: int, inputs: GateInputs) -> None:
    """Fill `inputs` for the tokens from `first` to `stop`."""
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
        measure[row, UNIGRAM], mass[row, UNIGRAM] = unigram, to_unigrams
        measure[row, BIGRAM], mass[row, BIGRAM] = max(bigram - unigram, 0.0), to_bigrams - to_unigrams
        measure[row, LONGER], mass[row, LONGER] = max(whole - bigram, 0.0), predicted - to_bigrams
        mass[row, UNKNOWN] = predicted * lexicon.open_vocabulary
        measure[row, UNKNOWN] = mass[row, UNKNOWN] * (word == UNK)
        for index in range(len(lengths) - 1):
            by_class = values[CLASS_VALUES + index, token] * lexicon.emission[word, index]
            measure[row, FIRST_CLASS + index], mass[row, FIRST_CLASS + index] = predicted * by_class, predicted

        seen = token > 0 and lexicon.context_sizes[0] > 0
        depth = seen * min(lengths[0, previous], lexicon.context_sizes[0])  # of the longest listed context
        for order in range(3):
            rows[row, order] = order * BUCKETS + (depth > order) * max(bucket(1 - 10 * logs[order, token]), 1)
        coarse = min(lengths[1, previous], lexicon.context_sizes[1], 7)
        fine = min(lengths[-1, previous], lexicon.context_sizes[-1], 3)
        rows[row, 3] = _MATCH_ROWS + seen * (4 * coarse + fine)
        rows[row, 4] = CLASS_ROWS + (lexicon.classes[0, words[previous]] if seen else EOS)


@inlined
def _note_tokens(lexicon: Lexicon, found: Found, first: int, stop: int, tokens: Tokens) -> None:
    for token in range(first, stop):
        word = found.words[token]
        tokens.word[token], tokens.length[token] = word, found.lengths[0, token]
        tokens.word_class[token], tokens.emission[token] = lexicon.classes[0, word], lexicon.emission[word, 0]
        tokens.class_probability[token] = found.values[CLASS_VALUES, token]
