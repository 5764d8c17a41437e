"""Kernels about the next word after a context: its whole distribution, its likeliest values and random draws.

`contexts` are the nodes of the last 1, 2, ... tokens, as far as the table lists them.
"""

import math
from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel
from dirigram.ngram.ids import BOS, EOS
from dirigram.ngram.search import View, children, find, view

_LN10 = math.log(10)
_PATIENCE = 10_000  # refused proposals for one word, where an interpolated table needs about two


@kernel
def fill_distribution(address: int, contexts: np.ndarray, unigrams: np.ndarray, out: np.ndarray) -> None:
    """Write every word's probability. Longer contexts overwrite the words that they list."""
    table = view(address)
    backoff = 0.0
    for node in contexts:
        backoff += table.backoff[node]
    scale = math.exp(_LN10 * backoff)
    for word in range(len(out)):
        out[word] = unigrams[word] * scale
    for node in contexts:
        backoff -= table.backoff[node]
        first, size = children(table, node)
        for entry in range(first, first + size):
            out[table.word[entry]] = math.exp(_LN10 * (table.logp[entry] + backoff))


@inlined
def _listed(table: View, contexts: np.ndarray, k: int, word: int) -> bool:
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
            if not _listed(table, contexts, k, word):
                rank = last
                while rank and (score, -word) > (scores[rank - 1], -best[rank - 1]):
                    best[rank], scores[rank] = best[rank - 1], scores[rank - 1]
                    rank -= 1
                best[rank], scores[rank] = word, score
        if k:
            backoff += table.backoff[contexts[k - 1]]


class Sampler(NamedTuple):
    """A temperature, and sums that start as zeros and are filled for each context at its first visit."""

    temperature: float
    cumulative: np.ndarray  # by node: the running share of a context's entries
    log_mass: np.ndarray  # by context, the empty one last: the log of the sum of its entries


@inlined
def _entries(table: View, context: int) -> tuple[int, int]:
    """The entries of a context, or for -1 the unigrams without <s>."""
    return children(table, context) if context >= 0 else (BOS + 1, table.vocabulary_size - 1)


@inlined
def _log_mass(table: View, sampler: Sampler, context: int) -> float:
    first, size = _entries(table, context)
    if size == 0:
        return -np.inf
    if sampler.cumulative[first + size - 1] == 0:
        power, largest, total = _LN10 / sampler.temperature, -np.inf, 0.0
        for entry in range(first, first + size):
            largest = max(largest, table.logp[entry])
        for entry in range(first, first + size):
            total += math.exp(power * (table.logp[entry] - largest))
            sampler.cumulative[entry] = total
        sampler.log_mass[context] = power * largest + math.log(total)
    return sampler.log_mass[context]


@inlined
def _pick(cumulative: np.ndarray, first: int, size: int, uniform: float) -> int:
    target = uniform * cumulative[first + size - 1]
    while size > 1:
        half = size >> 1
        if cumulative[first + half - 1] <= target:
            first += half
        size -= half
    return first


@inlined
def _draw(table: View, sampler: Sampler, contexts: np.ndarray, weights: np.ndarray, random: np.random.Generator) -> int:
    """Propose an entry of any of the contexts by its backed-off weight, and refuse it if a longer context lists it.

    This is exact at any temperature, normalised table or not, and never reads the whole vocabulary.
    """
    depth = len(contexts)
    backoff, largest = 0.0, -np.inf
    for k in range(depth, -1, -1):
        weights[k] = backoff + _log_mass(table, sampler, contexts[k - 1] if k else -1)
        largest = max(largest, weights[k])
        if k:
            backoff += table.backoff[contexts[k - 1]] * _LN10 / sampler.temperature
    for k in range(depth + 1):
        weights[k] = math.exp(weights[k] - largest) + (weights[k - 1] if k else 0.0)
    if weights[depth] > 0:
        for _ in range(_PATIENCE):
            k = _pick(weights, 0, depth + 1, random.random())
            first, size = _entries(table, contexts[k - 1] if k else -1)
            word = np.int64(table.word[_pick(sampler.cumulative, first, size, random.random())])
            if word != BOS and not _listed(table, contexts, k, word):
                return word
    return -1


@kernel
def draw_sentences(
    address: int,
    sampler: Sampler,
    start: np.ndarray,
    random: np.random.Generator,
    count: int,
    out: np.ndarray,
    limit: int,
) -> int:
    """Write `count` sentences of up to `limit` words, each after the contexts `start` and ended by EOS.

    Returns the number of ids written, or -1 for a table whose back-offs make nearly every proposal fail.
    """
    table = view(address)
    nodes, weights = np.empty(table.order, np.int64), np.empty(table.order)
    used = 0
    for _ in range(count):
        depth = len(start)
        for k in range(depth):
            nodes[k] = start[k]
        for _ in range(limit):
            word = _draw(table, sampler, nodes[:depth], weights, random)
            if word < 0:
                return -1
            if word == EOS:
                break
            out[used] = word
            used += 1
            node, earlier, depth = word, depth, 0
            while node >= 0 and depth < table.order - 1:
                context, nodes[depth] = nodes[depth], node
                first, size = children(table, context) if depth < earlier else (0, 0)
                node = find(table.word, first, size, word)
                depth += 1
        out[used] = EOS
        used += 1
    return used
