"""Kernels that read whole families of a compact table: for the next word's distribution, and to make the trie again."""

import math

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.compact.layout import (
    Family,
    Level,
    as_logp,
    as_value,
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
from dirigram.tables.logarithms import LN10


@inlined
def _read_keys(level: Level, family: Family, choices: int, keys: np.ndarray) -> None:
    shape = shape_of(level.coding, family.size, family.key_bits)
    for entry in range(family.size):
        keys[entry] = 0
    for bucket in range(1 << (family.key_bits - shape.low_bits)):
        start, count = bucket_of(level, family, shape, bucket << shape.low_bits)
        for entry in range(start, start + count):
            keys[entry] = min(bucket << shape.low_bits | low_key(level, family, shape, entry), choices - 1)


@kernel
def fill_distribution(address: int, contexts: np.ndarray, unigrams: np.ndarray, out: np.ndarray) -> None:
    """Write every word's probability after the nodes of the last 1, 2, ... tokens. Longer contexts overwrite."""
    families, choices, backoff = [], len(out), 0.0
    for k in range(len(contexts)):
        level = level_at(address, k)
        families.append(family_of(level, block_of(level, contexts[k]), contexts[k], choices))
        choices, backoff = families[k].size, backoff + log_backoff(level, families[k])
    scale = math.exp(LN10 * backoff)
    for word in range(len(out)):
        out[word] = unigrams[word] * scale

    words, values = np.empty(0, np.int64), np.empty(0)
    for k in range(len(contexts)):
        level, family = level_at(address, k), families[k]
        shape = shape_of(level.coding, family.size, family.key_bits)
        keys, total, longer = np.empty(family.size, np.int64), total_weight(level, family, shape), np.empty(family.size)
        _read_keys(level, family, len(words) if k else len(out), keys)
        backoff -= log_backoff(level, family)
        for entry in range(family.size):
            shorter = values[keys[entry]] if k else unigram_value(address, keys[entry])
            keys[entry] = words[keys[entry]] if k else keys[entry]
            longer[entry] = value_of(level, family, shape, entry, total, shorter)
            out[keys[entry]] = math.exp(LN10 * (as_logp(address, longer[entry]) + backoff))
        words, values = keys, longer


@kernel
def unpack_contexts(
    address: int,
    k: int,
    starts: np.ndarray,
    first: int,
    last: int,
    word: np.ndarray,
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
) -> None:
    """Fill in a trie's arrays for a run of its contexts of k + 1 words, once the shorter ones are done."""
    level, keys = level_at(address, k), np.empty(starts[1], np.int64)
    for node in range(first, last):
        siblings, stop = (np.int64(child[links[node]]), np.int64(child[links[node] + 1])) if k else (0, starts[1])
        if not 0 <= siblings <= stop <= min(siblings + len(keys), len(links)):
            raise ValueError("its n-grams point outside the table")
        family = family_of(level, block_of(level, node - starts[k]), node - starts[k], stop - siblings)
        if not 0 <= family.first <= starts[k + 2] - starts[k + 1] - family.size:
            raise ValueError("its n-grams point outside the table")
        shape = shape_of(level.coding, family.size, family.key_bits)
        total = total_weight(level, family, shape)
        child[node], backoff[node] = starts[k + 1] + family.first, log_backoff(level, family)
        _read_keys(level, family, stop - siblings, keys)
        for entry in range(family.size):
            ngram, suffix = starts[k + 1] + family.first + entry, siblings + keys[entry]
            value = value_of(level, family, shape, entry, total, as_value(address, logp[suffix]))
            word[ngram], logp[ngram] = word[suffix], as_logp(address, value)
            if ngram < len(links):
                links[ngram] = suffix
