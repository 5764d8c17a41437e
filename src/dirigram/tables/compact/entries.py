"""The kernels through which `drawing.py` reads the entries of a compact table.

An entry holds only the rank of its suffix, so its word and its value are found through the shorter contexts.
"""

from typing import Any

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.jit import array_at, inlined, kernel, select
from dirigram.runtime.scratch import matrix_at, stack_memory
from dirigram.tables.compact.layout import (
    VOCABULARY_SIZE,
    Family,
    as_logp,
    block_of,
    bucket_of,
    family_of,
    level_at,
    log_backoff,
    low_key,
    shape_of,
    total_weight,
    unigram_value,
    value_of,
)
from dirigram.tables.table import field

_FAMILY_FIELDS = len(Family._fields)


@inlined
def _family(families: np.ndarray, k: int) -> Family:
    return Family(families[k, 0], families[k, 1], families[k, 2], families[k, 3], families[k, 4])


@kernel(no_cpython_wrapper=True, _nrt=False)
def _find_families(address: int, contexts: np.ndarray, families: np.ndarray) -> None:
    choices = field(address, VOCABULARY_SIZE)
    for k in range(len(contexts)):
        level = level_at(address, k)
        family = family_of(level, block_of(level, contexts[k]), contexts[k], choices)
        families[k, 0], families[k, 1], families[k, 2], families[k, 3], families[k, 4] = family
        choices = family.size


@kernel(no_cpython_wrapper=True, _nrt=False)
def _descend(address: int, families: np.ndarray, entry: int, ranks: np.ndarray) -> Any:
    """The word of an entry of the last family. `ranks` gets its place in each family."""
    for k in range(len(families) - 1, -1, -1):
        level, family = level_at(address, k), _family(families, k)
        shape = shape_of(level.coding, family.size, family.key_bits)
        ranks[k], key, step = entry, np.int64(0), 1 << family.key_bits >> 1
        while step >> shape.low_bits:  # to the last bucket that starts no later than the entry
            key = select(bucket_of(level, family, shape, key + step)[0] <= entry, key + step, key)
            step >>= 1
        choices = _family(families, k - 1).size if k else field(address, VOCABULARY_SIZE)
        entry = min(key | low_key(level, family, shape, entry), choices - 1)
    return entry


@kernel(_nrt=False)
def read_entries(address: int, contexts: np.ndarray, logp: np.ndarray) -> tuple[int, int, float]:
    depth, first = len(contexts), 0
    if not depth:
        size = field(address, VOCABULARY_SIZE) - BOS - 1
        for entry in range(size * (size <= len(logp))):
            logp[entry] = as_logp(address, unigram_value(address, BOS + 1 + entry))
        return BOS + 1, size, 0.0
    families = matrix_at(stack_memory(), depth, _FAMILY_FIELDS, np.int64)
    ranks, totals = array_at(stack_memory(), depth, np.int64), array_at(stack_memory(), depth, np.float64)
    _find_families(address, contexts, families)
    last = _family(families, depth - 1)
    for k in range(depth):
        level, family = level_at(address, k), _family(families, k)
        first += level.contexts
        if last.size <= len(logp):
            totals[k] = total_weight(level, family, shape_of(level.coding, family.size, family.key_bits))
    for entry in range(last.size * (last.size <= len(logp))):
        value = unigram_value(address, _descend(address, families, entry, ranks))
        for k in range(depth):
            level, family = level_at(address, k), _family(families, k)
            shape = shape_of(level.coding, family.size, family.key_bits)
            value = value_of(level, family, shape, ranks[k], totals[k], value)
        logp[entry] = as_logp(address, value)
    return first + last.first, last.size, log_backoff(level_at(address, depth - 1), last)


@kernel(_nrt=False)
def entry_word(address: int, contexts: np.ndarray, entry: int) -> int:
    families = matrix_at(stack_memory(), len(contexts), _FAMILY_FIELDS, np.int64)
    _find_families(address, contexts, families)
    return _descend(address, families, entry, array_at(stack_memory(), len(contexts), np.int64))
