"""The class mixture, a word at a time.

A state is that of the word table, and then that of each class table.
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
from dirigram.tables.drawing import backoff_of, listed_depth
from dirigram.tables.table import ABSENT, advance_with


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


@inlined
def describe_contexts(mixture: MixtureView, state: np.ndarray, depths: np.ndarray, inputs: GateInputs) -> None:
    """`describe_context` in the first row, from the word table's state and each table's depth."""
    sums = array_at(stack_memory(), 3, np.float32)
    sums[0] = sums[1] = sums[2] = 0
    for order in range(depths[0]):
        sums[min(order, 2)] += np.float32(backoff_of(mixture.read_entries[0], mixture.addresses[0], state[: order + 1]))
    describe_context(mixture, context_of(sums, depths, state[0]), inputs, 0)


@kernel(_nrt=False)
def describe_state(address: int, state: np.ndarray, inputs: GateInputs) -> None:
    """`describe_contexts`, for a state that the word table has accepted."""
    mixture = mixture_at(address)
    depths = array_at(stack_memory(), len(mixture.addresses), np.int64)
    for table in range(len(depths)):
        depths[table] = listed_depth(state[_part(mixture, table)], mixture.context_sizes[table])
    if state[0] >= len(mixture.emission):
        raise ValueError("the state does not come from this model")
    describe_contexts(mixture, state, depths, inputs)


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

    before = state[_part(mixture, 0)]
    whole = advance_with(mixture.addresses[0], before, word, following[_part(mixture, 0)])
    describe_state(address, state, inputs)
    for table in range(1, tables):
        states = state[_part(mixture, table)], following[_part(mixture, table)]
        logp = advance_with(mixture.addresses[table], states[0], mixture.classes[table - 1, word], states[1])[0]
        inputs.measure[0, FIRST_CLASS + table - 1] = rough_power(np.float32(logp)) * mixture.emission[word, table - 1]
    describe_word_after(mixture, before, word, whole, inputs)

    probability = array_at(stack_memory(), 1, np.float64)
    mix(mixture.gate, inputs, 0.0, probability)
    return np.float64(NEVER) if word == BOS else math.log10(probability[0]), whole[1]
