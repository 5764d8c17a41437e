"""A word table and class tables as the components of one gate (`gate.py`).

A class table predicts P(class | classes of the context) · P(word | class). The word table enters in three parts: what
it passes down to unigrams, what it passes down to bigrams, and the rest. The gate can thus give the classes the mass
that the word table would have spread by frequency alone, while trusting its long matches.
"""

import math
from typing import Any, NamedTuple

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
_AHEAD = np.uint64(32)  # tokens between a prefetch and its use
_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))  # of 2 ** x

# A token's values: the back-off weights of the last one, two, and three or more words, and then these probabilities.
_BIGRAM_VALUE, _WHOLE_VALUE, _CLASS_VALUES = range(3, 6)


class _Found(NamedTuple):
    """What the tables say about a run of tokens."""

    words: np.ndarray
    lengths: np.ndarray  # [table, token], of the longest listed n-gram
    logs: np.ndarray  # [value, token]
    values: np.ndarray


class Context(NamedTuple):
    """What the gate's weights depend on."""

    backoffs: tuple[Any, Any, Any]  # log10, of the last one, two, and three or more words
    weights: tuple[Any, Any, Any]  # the same, not in logarithms
    depths: tuple[Any, Any, Any]  # of the longest listed context in the word table and the first and last class table
    last_word: int
    predicted: float  # 0 before BOS, which has no mass, so that the gate skips it


class MixtureView(NamedTuple):
    """A mixture, as kernels see it."""

    classes: np.ndarray  # [class table, word]
    emission: np.ndarray  # [word, class table]: P(word | class), and last P(word), in the same cache line
    gate: np.ndarray  # [row, component]
    addresses: np.ndarray  # [table]; the word table is first
    context_sizes: np.ndarray  # [table], its order less one
    state_bounds: np.ndarray  # of each table's part of a state
    read_entries: np.ndarray  # [1]: the address of that kernel of the word table, once it is bound
    interpolated: bool
    open_vocabulary: bool


def record_fields(mixture: MixtureView) -> list[int]:
    """What `mixture_at` reads. The caller keeps the arrays alive."""
    sizes = [len(mixture.emission), len(mixture.addresses), len(mixture.gate)]
    return [*sizes, mixture.interpolated, mixture.open_vocabulary, *(array.ctypes.data for array in mixture[:-2])]


@inlined
def mixture_at(address: int) -> MixtureView:
    record = array_at(address + 8 * FORMAT_FIELDS, 12, np.int64)
    words, tables, rows = record[0], record[1], record[2]
    return MixtureView(
        matrix_at(record[5], tables - 1, words, np.uint32),
        matrix_at(record[6], words, tables, np.float64),
        matrix_at(record[7], rows, COMPONENTS, np.float64),
        array_at(record[8], tables, np.int64),
        array_at(record[9], tables, np.int64),
        array_at(record[10], tables + 1, np.int64),
        array_at(record[11], 1, np.int64),
        record[3] != 0,
        record[4] != 0,
    )


@kernel
def read_tokens(address: int, ids: np.ndarray, first: int, inputs: GateInputs, tokens: Tokens) -> None:
    """Fill `tokens` from `first` on; its columns about classes may be empty. `inputs` takes a piece of them at a time.

    Each class table reads all the ids at once, so that its top stays cached. The rest stays in the cache by pieces.
    """
    mixture = mixture_at(address)
    tables, context_size = len(mixture.addresses), mixture.context_sizes[0]
    class_ids = np.empty(len(ids), np.uint32)
    scores, lengths = np.empty((tables - 1, len(ids)), np.float32), np.empty((tables - 1, len(ids)), np.uint8)
    for index in range(tables - 1):
        for token in range(len(ids)):
            class_ids[token] = mixture.classes[index, ids[token]]
        order = mixture.context_sizes[1 + index] + 1
        score_with(mixture.addresses[1 + index], order, class_ids, scores[index], lengths[index])

    while first < len(ids):
        start, stop = max(first - context_size - 1, 0), min(first + len(inputs.rows), len(ids))
        size = stop - start
        listed, backoffs = np.empty((3, size), np.float32), np.empty((context_size, size), np.float32)
        logs = np.empty((_CLASS_VALUES + tables - 1, size), np.float32)
        found = _Found(ids[start:stop], np.empty((tables, size), np.uint8), logs, np.empty(logs.shape, np.float32))
        trace_with(mixture.addresses[0], found.words, found.lengths[0], listed, backoffs)
        _gather(found.lengths[0], listed, backoffs, logs)
        for index in range(tables - 1):
            _copy(scores[index, start:stop], logs[_CLASS_VALUES + index])
            _copy(lengths[index, start:stop], found.lengths[1 + index])
        for value in range(len(logs)):
            for token in range(size):
                found.values[value, token] = rough_power(logs[value, token])
        _describe(mixture, found, first - start, size, inputs)
        mix(mixture.gate, inputs, 0.0, tokens.probability[first:stop])
        _copy(found.lengths[0, first - start :], tokens.length[first:stop])
        if len(tokens.word):
            _note_classes(mixture, found, first - start, start, tokens)
        first = stop


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@inlined
def rough_power(log: np.float32) -> np.float32:
    """Kept within the range of float32, in arithmetic that the compiler can apply to many values at once."""
    binary = min(max(log * np.float32(math.log2(10)), np.float32(-125)), np.float32(125))
    whole = np.rint(binary)
    power = np.float32(0)
    for coefficient in _SERIES:
        power = power * (binary - whole) + coefficient
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inlined
def context_of(backoffs: np.ndarray, depths: np.ndarray, last_word: int) -> Context:
    """From the three sums of back-offs and each table's depth."""
    weights = rough_power(backoffs[0]), rough_power(backoffs[1]), rough_power(backoffs[2])
    return Context((backoffs[0], backoffs[1], backoffs[2]), weights, (depths[0], depths[1], depths[-1]), last_word, 1.0)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _gather(length: np.ndarray, listed: np.ndarray, backoffs: np.ndarray, logs: np.ndarray) -> None:
    """The word table's values for each token, from its `Trace`."""
    for token in range(len(length)):
        logs[0, token] = logs[1, token] = logs[2, token] = 0
        logs[_BIGRAM_VALUE, token], logs[_WHOLE_VALUE, token] = listed[1, token], listed[2, token]
    for order in range(len(backoffs)):
        before, lengths, sums, whole = backoffs[order], length[1:], logs[min(order, 2), 1:], logs[_WHOLE_VALUE, 1:]
        for token in range(len(lengths)):
            sums[token] += before[token]
            whole[token] += before[token] * np.float32(order + 1 >= lengths[token])


@inlined
def describe_context(mixture: MixtureView, context: Context, inputs: GateInputs, row: int) -> None:
    """Fill a row of the masses and of the gate's features."""
    _, mass, rows = inputs
    to_bigrams = context.predicted * mixture.interpolated * context.weights[1] * context.weights[2]
    to_unigrams = to_bigrams * context.weights[0]
    mass[row, UNIGRAM], mass[row, BIGRAM] = to_unigrams, to_bigrams - to_unigrams
    mass[row, LONGER], mass[row, UNKNOWN] = context.predicted - to_bigrams, context.predicted * mixture.open_vocabulary
    for index in range(len(mixture.classes)):
        mass[row, FIRST_CLASS + index] = context.predicted

    sizes = mixture.context_sizes
    depth = min(context.depths[0], sizes[0])
    for order in range(3):
        rows[row, order] = order * BUCKETS + (depth > order) * max(bucket(1 - 10 * context.backoffs[order]), 1)
    coarse, fine = min(context.depths[1], sizes[1], 7), min(context.depths[2], sizes[-1], 3)
    rows[row, 3] = _MATCH_ROWS + (depth > 0) * (4 * coarse + fine)
    rows[row, 4] = CLASS_ROWS + (mixture.classes[0, context.last_word] if depth else EOS)


@inlined
def describe_word(
    mixture: MixtureView, word: int, length: int, as_bigram: float, as_whole: float, inputs: GateInputs, row: int
) -> None:
    """Split a word's probability among the word table's parts, in a row whose context is described.

    `length` is that of its longest listed n-gram, and `as_bigram` its probability after the last word alone.
    """
    measure, mass, _ = inputs
    unigram = mass[row, UNIGRAM] * mixture.emission[word, -1]
    bigram = select(length >= 2, (mass[row, UNIGRAM] + mass[row, BIGRAM]) * as_bigram, unigram)
    whole = select((length >= 3) | (not mixture.interpolated), mass[row, FIRST_CLASS] * as_whole, bigram)
    measure[row, UNIGRAM], measure[row, BIGRAM] = unigram, max(bigram - unigram, 0.0)
    measure[row, LONGER], measure[row, UNKNOWN] = max(whole - bigram, 0.0), mass[row, UNKNOWN] * (word == UNK)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _describe(mixture: MixtureView, found: _Found, first: int, stop: int, inputs: GateInputs) -> None:
    """Fill `inputs` for the tokens from `first` to `stop`."""
    words, lengths, logs, values = found
    row: Any  # unsigned, which spares Numba's check for negative indices
    for row in range(np.uint64(stop - first)):
        token = np.uint64(first) + row
        prefetch(mixture.emission, np.int64(words[min(token + _AHEAD, np.uint64(len(words) - 1))]) * len(lengths))
        word, previous = words[token], token - np.uint64(token > 0)
        context = Context(
            (logs[0, token], logs[1, token], logs[2, token]),
            (values[0, token], values[1, token], values[2, token]),
            ((token > 0) * np.int64(lengths[0, previous]), lengths[1, previous], lengths[-1, previous]),
            words[previous],
            np.float64(word != BOS),
        )
        describe_context(mixture, context, inputs, row)
        as_bigram, as_whole = values[_BIGRAM_VALUE, token], values[_WHOLE_VALUE, token]
        describe_word(mixture, word, lengths[0, token], as_bigram, as_whole, inputs, row)
        for index in range(len(lengths) - 1):
            by_class = values[_CLASS_VALUES + index, token] * mixture.emission[word, index]
            inputs.measure[row, FIRST_CLASS + index] = context.predicted * by_class


@inlined
def _note_classes(mixture: MixtureView, found: _Found, first: int, start: int, tokens: Tokens) -> None:
    """For those of `found` from `first` on. It starts at `start` in `tokens`."""
    for place in range(first, len(found.words)):
        token, word = start + place, found.words[place]
        tokens.word[token], tokens.word_class[token] = word, mixture.classes[0, word]
        tokens.class_probability[token] = found.values[_CLASS_VALUES, place]
        tokens.emission[token] = mixture.emission[word, 0]
