"""Kernels about the next word after a context: its whole distribution and its likeliest values.

`contexts` are the nodes of the last 1, 2, ... tokens, as far as the table lists them.
"""

import math
from typing import Any

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.logarithms import LN10
from dirigram.tables.ranking import rank
from dirigram.tables.search import View, children, find, view

_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(11, -1, -1))  # of 2 ** x


@kernel
def fill_distribution(address: int, contexts: np.ndarray, unigrams: np.ndarray, out: np.ndarray) -> None:
    """Write every word's probability. Longer contexts overwrite the words that they list."""
    table = view(address)
    backoff = 0.0
    for node in contexts:
        backoff += table.backoff[node]
    scale = math.exp(LN10 * backoff)
    for word in range(len(out)):
        out[word] = unigrams[word] * scale
    for node in contexts:
        backoff -= table.backoff[node]
        first, size = children(table, node)
        for entry in range(first, first + size):
            out[table.word[entry]] = math.exp(LN10 * (table.logp[entry] + backoff))


@kernel
def listed_words(address: int, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The parts of a `Sparse`. A longer context lists some of the words that the last token does."""
    table = view(address)
    start, count = children(table, contexts[0]) if len(contexts) else (0, 0)
    words, logp, backoff = np.empty(count, np.int64), np.zeros(count), 0.0
    for node in contexts:
        backoff += table.backoff[node]
    factors = np.full(1, math.exp(LN10 * backoff))
    for place in range(count):
        words[place] = table.word[start + place]
    for k, node in enumerate(contexts):
        backoff -= table.backoff[node]
        (first, size), place = children(table, node), 0
        for entry in range(size):
            place = _seek(words, place, table.word[first + entry]) if k else entry
            if place < count:
                logp[place] = table.logp[first + entry] + backoff
    _raise_ten(logp)
    return words, logp, factors


@kernel(no_cpython_wrapper=True, _nrt=False, fastmath={"contract"})
def _raise_ten(values: np.ndarray) -> None:
    """Replace each x by 10 ** x, to 14 digits. Unlike `math.exp`, this is done for several values at once."""
    for place in range(len(values)):
        binary = min(max(values[place] * math.log2(10), -1023.0), 1024.0)  # the exponents of 0 and of infinity
        whole, power = np.rint(binary), 0.0
        for coefficient in _SERIES:
            power = power * (binary - whole) + coefficient
        values[place] = power * np.int64(np.int64(np.int32(whole) + 1023) << 52).view(np.float64)


@inlined
def _seek(words: np.ndarray, place: int, word: int) -> int:
    """The first place from one on whose word is not less, by steps that grow and then shrink."""
    step = 1
    while place + step <= len(words) and words[place + step - 1] < word:
        place, step = place + step, 2 * step
    while step > 1:
        step >>= 1
        place += step * (place + step <= len(words) and words[place + step - 1] < word)
    return place


@kernel(_nrt=False)
def read_entries(address: int, contexts: np.ndarray, logp: np.ndarray) -> tuple[int, int, float]:
    """This and the next are the kernels of a `DrawableTable`."""
    table = view(address)
    first, size = children(table, contexts[-1]) if len(contexts) else (BOS + 1, table.vocabulary_size - BOS - 1)
    size = min(size, table.vocabulary_size)  # as it is, unless the table is damaged
    for entry in range(size * (size <= len(logp))):
        logp[entry] = table.logp[first + entry]
    return first, size, np.float64(table.backoff[contexts[-1]]) if len(contexts) else 0.0


@kernel(_nrt=False)
def entry_word(address: int, contexts: np.ndarray, entry: int) -> Any:
    table = view(address)
    return np.int64(table.word[children(table, contexts[-1])[0] + entry])


@inlined
def _is_listed(table: View, contexts: np.ndarray, k: int, word: int) -> bool:
    """Whether contexts[k] lists the word. If it does not, no longer context does."""
    if k >= len(contexts):
        return False
    first, size = children(table, contexts[k])
    return find(table.word, first, size, word) >= 0


@kernel
def top_words(
    address: int, contexts: np.ndarray, ranking: np.ndarray, allowed: np.ndarray, best: np.ndarray, scores: np.ndarray
) -> None:
    """Keep the likeliest `allowed` words in `best`, with their log10 `scores`, which start at -inf. Ties go by id.

    `ranking` holds the candidates by falling unigram probability, so that the unigrams need not all be read.
    """
    table = view(address)
    last = len(best) - 1
    backoff = 0.0
    for k in range(len(contexts), -1, -1):
        first, size = children(table, contexts[k - 1]) if k else (0, len(ranking))
        for place in range(first, first + size):
            entry = place if k else ranking[place]
            score = table.logp[entry] + backoff
            if score < scores[last]:
                if k:
                    continue
                break
            word = np.int64(table.word[entry])
            if not allowed[word] or (score == scores[last] and word > best[last]):
                continue
            if not _is_listed(table, contexts, k, word):
                rank(best, scores, word, score)
        if k:
            backoff += table.backoff[contexts[k - 1]]
