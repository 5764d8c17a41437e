"""Kernels about the next word after a context: its whole distribution and its likeliest values.

`contexts` are the nodes of the last 1, 2, ... tokens, as far as the table lists them.
"""

import math

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.logarithms import LN10
from dirigram.tables.search import View, children, find, view
from dirigram.tables.shortlist import rank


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


@inlined
def is_listed(table: View, contexts: np.ndarray, k: int, word: int) -> bool:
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
            if not is_listed(table, contexts, k, word):
                rank(best, scores, word, score)
        if k:
            backoff += table.backoff[contexts[k - 1]]
