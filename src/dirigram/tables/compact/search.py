"""The three kernels of a compact table. A node is an n-gram's number within its order."""

from typing import Any, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.runtime.jit import inlined, kernel, prefetch
from dirigram.tables.compact.layout import (
    VOCABULARY_SIZE,
    Family,
    as_logp,
    block_of,
    bucket_of,
    bucket_position,
    family_of,
    find,
    index_position,
    level_at,
    log_backoff,
    record_position,
    shape_of,
    total_weight,
    unigram_value,
    value_of,
)
from dirigram.tables.table import ABSENT, ORDER, field

_TOKENS = 256  # searched together: enough to hide memory latency, few enough to stay in the nearest caches
_LINE = 64  # bytes in a cache line

# The columns of a token's row of work. The first five are the family of its context.
_KEY, _NODE, _BLOCK, _START, _COUNT, _COLUMNS = range(5, 11)
_SIZE = Family._fields.index("size")


class _Matches(NamedTuple):
    """What a table lists about a run of tokens. There is room for one more, which has a context and no word."""

    length: np.ndarray
    values: np.ndarray  # [token, k - 1]: of the k-gram that ends in the token, up to its `length`
    backoffs: np.ndarray  # [token, k - 1]: of the k words before the token, as far as they are listed
    work: np.ndarray
    active: np.ndarray


@inlined
def _room(order: int, tokens: int) -> _Matches:
    size = min(tokens, _TOKENS + order) + 1
    numbers, values = np.empty(size * (_COLUMNS + 2), np.int64), np.empty((2, size, order))
    work = numbers[2 * size :].reshape(size, _COLUMNS)
    return _Matches(numbers[:size], values[0], values[1], work, numbers[size : 2 * size])


@inlined
def _family(work: np.ndarray, token: Any) -> Family:
    return Family(work[token, 0], work[token, 1], work[token, 2], work[token, 3], work[token, 4])


@kernel(no_cpython_wrapper=True, _nrt=False)
def _match(address: int, order: int, ids: np.ndarray, matches: _Matches) -> None:
    """An order at a time, for the tokens whose context is listed.

    Each loop takes one step of all their searches and prefetches the next, so that the cache misses overlap.
    """
    length, values, backoffs, work, active = matches
    one, count = np.uint64(1), len(ids)
    for token in range(count):
        length[token], values[token, 0], active[token] = 1, unigram_value(address, ids[token]), token + 1
        work[token, _KEY] = work[token, _NODE] = ids[token]
        work[token + 1, _SIZE] = field(address, VOCABULARY_SIZE)
    work[count, _KEY] = ABSENT
    i: Any  # unsigned, which spares Numba's check for negative indices
    for k in range(order - 1):
        level = level_at(address, k)
        for search in range(count):
            i = np.uint64(active[search])
            work[i, _BLOCK] = block = block_of(level, work[i - one, _NODE])
            for line in range(3):
                prefetch(level.data, block + line * _LINE)
        for search in range(count):
            i = np.uint64(active[search])
            family = family_of(level, work[i, _BLOCK], work[i - one, _NODE], work[i, _SIZE])
            work[i, 0], work[i, 1], work[i, 2], work[i, 3], work[i, 4] = family
            shape = shape_of(level.coding, family.size, family.key_bits)
            prefetch(level.data, bucket_position(family, shape, work[i, _KEY]) >> 3)
            backoffs[i, k] = log_backoff(level, family)
        searches = 0
        for search in range(count):
            active[searches] = active[search]
            searches += work[np.uint64(active[search]), _KEY] >= 0
        for search in range(searches):
            i = np.uint64(active[search])
            family = _family(work, i)
            shape = shape_of(level.coding, family.size, family.key_bits)
            work[i, _START], work[i, _COUNT] = start, size = bucket_of(level, family, shape, work[i, _KEY])
            prefetch(level.data, record_position(family, shape, start) >> 3)
            prefetch(level.data, record_position(family, shape, start + (size >> 1)) >> 3)
        following, count = level_at(address, min(k + 1, order - 2)), 0
        for search in range(searches):
            i = np.uint64(active[search])
            family = _family(work, i)
            shape = shape_of(level.coding, family.size, family.key_bits)
            work[i, _KEY] = rank = find(level, family, shape, work[i, _START], work[i, _COUNT], work[i, _KEY])
            if rank >= 0:
                work[i, _NODE], length[i], active[count] = family.first + rank, k + 2, i + one
                prefetch(following.blocks, index_position(following, family.first + rank) >> 3)
                total = total_weight(level, family, shape)
                values[i, k + 1] = value_of(level, family, shape, rank, total, values[i, k])
                count += 1


@kernel
def score_tokens(address: int, order: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    """Each run of tokens is searched with the context of its first."""
    matches = _room(order, len(ids))
    for start in range(0, len(ids), _TOKENS):
        first, stop = max(start + 1 - order, 0), min(start + _TOKENS, len(ids))
        _match(address, order, ids[first:stop], matches)
        for token in range(start, stop):
            i = token - first
            length[token] = longest = matches.length[i]
            score = as_logp(address, matches.values[i, longest - 1])
            for k in range(longest - 1, min(matches.length[i - 1], order - 1) if i else 0):
                score += matches.backoffs[i, k]
            logp[token] = 0 if ids[token] == BOS else score


@kernel
def trace_tokens(address: int, ids: np.ndarray, length: np.ndarray, logp: np.ndarray, backoff: np.ndarray) -> None:
    order = field(address, ORDER)
    matches = _room(order, len(ids))
    for start in range(0, len(ids), _TOKENS):
        first, stop = max(start + 1 - order, 0), min(start + _TOKENS, len(ids))
        _match(address, order, ids[first:stop], matches)
        for token in range(start, stop):
            i = token - first
            length[token] = longest = matches.length[i]
            for row in range(len(logp)):
                most = min(row + 1, longest) if row < len(logp) - 1 else longest
                logp[row, token] = as_logp(address, matches.values[i, most - 1])
            for k in range(order - 1):
                backoff[k, token] = matches.backoffs[i + 1, k] if k < longest else 0.0


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """A state holds the nodes of the last 1, 2, ... tokens."""
    levels, depth = field(address, ORDER) - 1, 0
    while depth < levels and state[depth] >= 0:
        level = level_at(address, depth)
        if state[depth] >= level.contexts:
            raise InputError("the state does not come from this model, or the model is damaged")
        prefetch(level.data, block_of(level, state[depth]))
        prefetch(level.data, block_of(level, state[depth]) + _LINE)
        depth += 1
    key, node, choices, length, backoff = word, word, field(address, VOCABULARY_SIZE), 1, 0.0
    value = unigram_value(address, word)
    for k in range(levels):
        following[k], node = node, ABSENT
        if k < depth:
            level = level_at(address, k)
            family = family_of(level, block_of(level, state[k]), state[k], choices)
            shape, choices = shape_of(level.coding, family.size, family.key_bits), family.size
            if key >= 0:
                start, count = bucket_of(level, family, shape, key)
                key = find(level, family, shape, start, count, key)
            if key >= 0:
                value = value_of(level, family, shape, key, total_weight(level, family, shape), value)
                node, length = family.first + key, k + 2
            else:
                backoff += log_backoff(level, family)
    return np.float64(np.float32(as_logp(address, value) + backoff)), length  # rounded as in a batch
