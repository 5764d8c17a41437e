"""Kernels that read whole families of a compact table: for the next word's distribution, and to make the trie again."""

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.compact.layout import (
    VOCABULARY_SIZE,
    Family,
    LevelView,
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
from dirigram.tables.normalising import power_of_ten
from dirigram.tables.table import field


@inlined
def _read_keys(level: LevelView, family: Family, choices: int, keys: np.ndarray) -> None:
    shape = shape_of(level.coding, family.size, family.key_bits)
    for entry in range(family.size):
        keys[entry] = 0
    for bucket in range(1 << (family.key_bits - shape.low_bits)):
        start, count = bucket_of(level, family, shape, bucket << shape.low_bits)
        for entry in range(start, start + count):
            keys[entry] = min(bucket << shape.low_bits | low_key(level, family, shape, entry), choices - 1)


@kernel
def listed_words(address: int, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """After the nodes of the last 1, 2, ... tokens: the words that some context lists, and their probabilities.

    The third result is the factor by which all other words back off to their unigrams.
    """
    families, choices, backoff = [], field(address, VOCABULARY_SIZE), 0.0
    for k in range(len(contexts)):
        level = level_at(address, k)
        families.append(family_of(level, block_of(level, contexts[k]), contexts[k], choices))
        choices, backoff = families[k].size, backoff + log_backoff(level, families[k])
    count, scale = families[0].size if len(contexts) else 0, power_of_ten(backoff)
    words, places = np.empty(count, np.int64), np.arange(count)  # `places` leads from a family's entries to `words`
    keys, values, probabilities = np.empty(count, np.int64), np.empty(count), np.empty(count)
    for k in range(len(contexts)):
        level, family = level_at(address, k), families[k]
        shape = shape_of(level.coding, family.size, family.key_bits)
        total, backoff = total_weight(level, family, shape), backoff - log_backoff(level, family)
        passed = power_of_ten(backoff)
        _read_keys(level, family, families[k - 1].size if k else field(address, VOCABULARY_SIZE), keys if k else words)
        for entry in range(family.size):  # no key is less than its entry, and longer contexts overwrite
            places[entry] = place = places[keys[entry]] if k else entry
            shorter = values[place] if k else unigram_value(address, words[entry])
            values[place] = value = value_of(level, family, shape, entry, total, shorter)
            probabilities[place] = value * passed if level.coding.interpolated else power_of_ten(value + backoff)
    return words, probabilities, scale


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
