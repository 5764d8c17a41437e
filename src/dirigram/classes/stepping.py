"""The class mixture, a word at a time.

A state is the last words, the latest first and as far as the word table lists them, then the state of each class table,
and last that of the word table. The words are there because the gate needs the back-off weight of each order, which a
table tells only in a trace. That reads what the last step has brought into the cache.
"""

import math

import numpy as np

from dirigram.classes.components import (
    FIRST_CLASS,
    MixtureView,
    context_of,
    describe_context,
    describe_word,
    mixture_at,
    rough_power,
)
from dirigram.ids import BOS, NEVER
from dirigram.mixtures.gate import COMPONENTS, FEATURES, GateInputs, mix
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch
from dirigram.runtime.scratch import matrix_at, stack_memory
from dirigram.tables.drawing import listed_depth
from dirigram.tables.table import ABSENT, advance_with, trace_with


@inlined
def one_token_inputs(memory: int) -> GateInputs:
    """Blank inputs at an address."""
    values = matrix_at(memory, 2, COMPONENTS, np.float64)
    rows = matrix_at(memory + 16 * COMPONENTS, 1, FEATURES, np.uint32)
    for component in range(COMPONENTS):
        values[0, component] = values[1, component] = 0
    return GateInputs(values[:1], values[1:], rows)


@inlined
def _part(mixture: MixtureView, part: int) -> slice:
    return slice(mixture.state_bounds[part], mixture.state_bounds[part + 1])


@inlined
def describe_word_after(
    mixture: MixtureView, state: np.ndarray, word: int, whole: tuple[float, int], inputs: GateInputs
) -> None:
    """`describe_word` in the first row, from the word table's state and its answer there."""
    as_bigram, length = whole
    if len(state) > 1 and state[1] != ABSENT:
        shortened, unused = (
            array_at(stack_memory(), len(state), np.int64),
            array_at(stack_memory(), len(state), np.int64),
        )
        for place in range(len(state)):
            shortened[place] = ABSENT if place else state[0]
        as_bigram = advance_with(mixture.addresses[0], shortened, word, unused)[0]
    describe_word(
        mixture, word, length, rough_power(np.float32(as_bigram)), rough_power(np.float32(whole[0])), inputs, 0
    )


@kernel(_nrt=False)
def describe_state(address: int, state: np.ndarray, inputs: GateInputs) -> None:
    """`describe_context` in the first row."""
    mixture = mixture_at(address)
    depths = array_at(stack_memory(), len(mixture.addresses), np.int64)
    for table in range(len(depths)):
        depths[table] = listed_depth(state[_part(mixture, table)], mixture.context_sizes[table])
    size, sums = depths[0], array_at(stack_memory(), 3, np.float32)
    sums[0] = sums[1] = sums[2] = 0
    if size:
        words, lengths = array_at(stack_memory(), size, np.uint32), array_at(stack_memory(), size, np.uint8)
        for back in range(size):
            if not 0 <= state[back] < len(mixture.emission):
                raise ValueError("the state does not come from this model")
            words[size - 1 - back] = state[back]
        backoffs = matrix_at(stack_memory(), mixture.context_sizes[0], size, np.float32)
        trace_with(mixture.addresses[0], words, lengths, matrix_at(stack_memory(), 1, size, np.float32), backoffs)
        for order in range(size):
            sums[min(order, 2)] += backoffs[order, size - 1]
    describe_context(mixture, context_of(sums, depths, state[0]), inputs, 0)


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """The kernel behind `advance_with`."""
    mixture, inputs = mixture_at(address), one_token_inputs(stack_memory())
    tables = len(mixture.addresses)
    prefetch(mixture.emission, word * tables)
    for index in range(tables - 1):
        prefetch(mixture.classes[index], word)
    for place in range(mixture.state_bounds[-1]):
        following[place] = ABSENT
    describe_state(address, state, inputs)

    before = state[_part(mixture, tables)]
    whole = advance_with(mixture.addresses[0], before, word, following[_part(mixture, tables)])
    for back in range(min(whole[1], mixture.context_sizes[0])):
        following[back] = state[back - 1] if back else word
    for table in range(1, tables):
        states = state[_part(mixture, table)], following[_part(mixture, table)]
        logp = advance_with(mixture.addresses[table], states[0], mixture.classes[table - 1, word], states[1])[0]
        inputs.measure[0, FIRST_CLASS + table - 1] = rough_power(np.float32(logp)) * mixture.emission[word, table - 1]
    describe_word_after(mixture, before, word, whole, inputs)

    probability = array_at(stack_memory(), 1, np.float64)
    mix(mixture.gate, inputs, 0.0, probability)
    return np.float64(NEVER) if word == BOS else math.log10(probability[0]), whole[1]
