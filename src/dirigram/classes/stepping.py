"""The class mixture, a word at a time.

A state is the last words, the latest first and as far as the word table lists them, and then the state of each class
table. The word table's own state would not do: the gate needs the back-off weight of each order, which only a trace of
the words tells.
"""

import math
from typing import Any

import numpy as np

from dirigram.classes.components import CLASS_VALUES, Found, describe, gather, lexicon_at, rough_power
from dirigram.ids import BOS, NEVER
from dirigram.mixtures.gate import COMPONENTS, FEATURES, GateInputs, mix
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch
from dirigram.runtime.scratch import matrix_at, stack_memory
from dirigram.tables.table import ABSENT, advance_with, trace_with


@inlined
def listed_depth(state: np.ndarray, most: int) -> int:
    """The length of the longest context in a table's state."""
    depth = 0
    while depth < most and state[depth] != ABSENT:
        depth += 1
    return depth


@inlined
def one_token_inputs(memory: int) -> GateInputs:
    """Blank inputs at an address."""
    values = matrix_at(memory, 2, COMPONENTS, np.float64)
    rows = matrix_at(memory + 16 * COMPONENTS, 1, FEATURES, np.uint32)
    for component in range(COMPONENTS):
        values[0, component] = values[1, component] = 0
    return GateInputs(values[:1], values[1:], rows)


@kernel(_nrt=False)
def describe_step(address: int, state: np.ndarray, word: int, following: np.ndarray, inputs: GateInputs) -> Any:
    """Fill the first row of `inputs` and the next state. Returns the length of the word's longest listed n-gram."""
    lexicon = lexicon_at(address)
    tables, bounds, context_size = len(lexicon.addresses), lexicon.state_bounds, lexicon.context_sizes[0]
    prefetch(lexicon.emission, word * tables)
    for index in range(tables - 1):
        prefetch(lexicon.classes[index], word)
    last = listed_depth(state, context_size)
    size = last + 1
    found = Found(
        array_at(stack_memory(), size, np.uint32),
        matrix_at(stack_memory(), tables, size, np.uint8),
        matrix_at(stack_memory(), CLASS_VALUES + tables - 1, size, np.float32),
        matrix_at(stack_memory(), CLASS_VALUES + tables - 1, size, np.float32),
    )
    words, lengths, logs, values = found
    words[last] = word
    for back in range(last):
        if not 0 <= state[back] < len(lexicon.emission):
            raise ValueError("the state does not come from this model")
        words[last - 1 - back] = state[back]

    listed = matrix_at(stack_memory(), 3, size, np.float32)
    backoffs = matrix_at(stack_memory(), context_size, size, np.float32)
    trace_with(lexicon.addresses[0], words, lengths[0], listed, backoffs)
    gather(lengths[0], listed, backoffs, logs)
    for back in range(bounds[1]):
        following[back] = words[last - back] if back < min(lengths[0, last], context_size) else ABSENT

    for table in range(1, tables):
        before, after = state[bounds[table] : bounds[table + 1]], following[bounds[table] : bounds[table + 1]]
        for place in range(len(after)):
            after[place] = ABSENT
        lengths[table, max(last - 1, 0)] = listed_depth(before, lexicon.context_sizes[table])
        logp = advance_with(lexicon.addresses[table], before, lexicon.classes[table - 1, word], after)[0]
        logs[CLASS_VALUES + table - 1, last] = logp
    for value in range(len(logs)):
        values[value, last] = rough_power(logs[value, last])
    describe(lexicon, found, last, size, inputs)
    return np.int64(lengths[0, last])


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """The kernel behind `advance_with`."""
    inputs, probability = one_token_inputs(stack_memory()), array_at(stack_memory(), 1, np.float64)
    length = describe_step(address, state, word, following, inputs)
    mix(lexicon_at(address).gate, inputs, 0.0, probability)
    return np.float64(NEVER) if word == BOS else math.log10(probability[0]), length
