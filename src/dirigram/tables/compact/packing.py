"""Writing the blocks that `layout.py` reads."""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.bits import PADDING, bit_length, bits_of_float, write_bits
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.compact.layout import (
    BLOCK_CONTEXTS,
    FAMILY,
    FEW,
    KIND_BITS,
    TOTAL_BITS,
    WIDTH_BITS,
    Coding,
    backoff_code_bits,
    only_key_bits,
    shape_of,
)

_MOST_BYTES = 24  # that a context or an entry can take, with its part of the headers


class CodedRun(NamedTuple):
    """Some contexts, of which the first starts a block, and their entries."""

    first: int  # the number of the first entry within its order
    bounds: np.ndarray  # context i has the entries bounds[i] : bounds[i + 1]
    choices: np.ndarray  # by context: the number of entries of its suffix
    is_empty: np.ndarray  # by context: whether it has no entries and no back-off
    backoffs: np.ndarray  # by context: its code
    keys: np.ndarray
    codes: np.ndarray


def packed(coding: Coding, run: CodedRun, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of a run's blocks, and the size of each. `weights` is the codebook of the entries."""
    sizes = np.empty(-(-len(run.choices) // BLOCK_CONTEXTS), np.int64)
    data = np.zeros(_MOST_BYTES * (len(run.bounds) + len(run.keys) + BLOCK_CONTEXTS) + PADDING, np.uint8)
    _pack_blocks(coding, run, weights, data, sizes)
    return data[: sizes.sum()].copy(), sizes


@inlined
def _kind(coding: Coding, run: CodedRun, context: int) -> int:
    if coding.empty_kind and run.is_empty[context]:
        return 0
    if run.bounds[context + 1] - run.bounds[context] == 1:
        for kind in range(coding.empty_kind, FAMILY):
            if run.keys[run.bounds[context]] >> only_key_bits(coding, kind) == 0:
                return kind
    return FAMILY


@inlined
def _family_bits(coding: Coding, run: CodedRun, context: int) -> int:
    size = run.bounds[context + 1] - run.bounds[context]
    shape = shape_of(coding, size, bit_length(max(run.choices[context] - 1, 0)))
    return backoff_code_bits(coding, size) + shape.records + size * (shape.code_bits + shape.low_bits)


@inlined
def _write_context(
    coding: Coding, run: CodedRun, context: int, key_bits: int, weights: np.ndarray, data: np.ndarray, position: int
) -> int:
    start, stop = run.bounds[context], run.bounds[context + 1]
    shape = shape_of(coding, stop - start, key_bits)
    width = backoff_code_bits(coding, stop - start)
    position = write_bits(data, position, width, run.backoffs[context] & ((1 << width) - 1))
    if stop - start > FEW:
        if coding.interpolated:
            total = 0.0
            for entry in range(start, stop):
                total += weights[run.codes[entry]]
            position = write_bits(data, position, TOTAL_BITS, bits_of_float(total))
        entry = start
        for bucket in range((1 << (key_bits - shape.low_bits)) + 1):
            while entry < stop and run.keys[entry] >> shape.low_bits < bucket:
                entry += 1
            position = write_bits(data, position, shape.start_bits, entry - start)
    for entry in range(start, stop):
        low, code = run.keys[entry] & ((1 << shape.low_bits) - 1), run.codes[entry] & ((1 << shape.code_bits) - 1)
        position = write_bits(data, position, shape.code_bits + shape.low_bits, low << shape.code_bits | code)
    return position


@kernel(_nrt=False)
def _pack_blocks(coding: Coding, run: CodedRun, weights: np.ndarray, data: np.ndarray, sizes: np.ndarray) -> None:
    """Three passes over each block: to size its directory, to write its only children, and to write its families."""
    start = 0
    for block in range(len(sizes)):
        first = block * BLOCK_CONTEXTS
        contexts = range(first, min(first + BLOCK_CONTEXTS, len(run.choices)))
        low = high = families = entries = offset = last_offset = 0
        for context in contexts:
            kind = _kind(coding, run, context)
            low, high = low | (kind & 1) << (context - first), high | (kind >> 1) << (context - first)
            if kind == FAMILY:
                families, entries = families + 1, entries + run.bounds[context + 1] - run.bounds[context]
                last_offset, offset = offset, offset + _family_bits(coding, run, context)
        size_bits, offset_bits = bit_length(entries), bit_length(last_offset)
        write_bits(data, write_bits(data, 8 * start, BLOCK_CONTEXTS, low), BLOCK_CONTEXTS, high)
        position = write_bits(data, 8 * start + KIND_BITS, coding.node_bits, run.first + run.bounds[first])
        position = write_bits(data, position, 2 * WIDTH_BITS, size_bits | offset_bits << WIDTH_BITS)

        for place in range(BLOCK_CONTEXTS):
            kind = (low >> place & 1) | (high >> place & 1) << 1
            if coding.empty_kind <= kind < FAMILY:
                key_bits = only_key_bits(coding, kind)
                if place < len(contexts):
                    position = _write_context(coding, run, first + place, key_bits, weights, data, position)
                else:  # the last block is filled up with contexts of kind 0
                    position += coding.only_bits + shape_of(coding, 1, key_bits).code_bits + key_bits

        row, entries = position, 0
        position = bodies = row + families * (size_bits + offset_bits)
        for context in contexts:
            if (low & high) >> (context - first) & 1:
                entries += run.bounds[context + 1] - run.bounds[context]
                row = write_bits(data, write_bits(data, row, size_bits, entries), offset_bits, position - bodies)
                key_bits = bit_length(max(run.choices[context] - 1, 0))
                position = _write_context(coding, run, context, key_bits, weights, data, position)
        sizes[block] = (position + 7 >> 3) - start
        start += sizes[block]
