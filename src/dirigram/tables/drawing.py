"""Kernels that draw random sentences from a back-off table."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.logarithms import LN10
from dirigram.tables.next_word import is_listed
from dirigram.tables.search import View, children, find, view

_PATIENCE = 10_000  # refused proposals for one word, where an interpolated table needs about two
_FEW = 16  # adding up fewer entries than this is quicker than fetching their sums from memory


class Sampler(NamedTuple):
    """A temperature, and the running sums of the entries of each large context that has been visited."""

    temperature: float
    sums: np.ndarray  # first, room for the small contexts of one draw; a context's sums follow the log of their total
    places: np.ndarray  # by first entry // _FEW: where a large context stands in `sums`, or 0; lastly, the room used

    @classmethod
    def of(cls, temperature: float, nodes: int, order: int) -> Self:
        places = np.zeros(nodes // _FEW + 2, np.int64)
        places[-1] = order * _FEW
        return cls(temperature, np.empty(places[-1] + nodes + len(places)), places)


@inlined
def _entries(table: View, contexts: np.ndarray, k: int) -> tuple[int, int]:
    """The entries of the context of k words. The unigrams leave out <s>."""
    return children(table, contexts[k - 1]) if k else (BOS + 1, table.vocabulary_size - 1)


@inlined
def _summed(table: View, sampler: Sampler, contexts: np.ndarray, k: int) -> int:
    """The place in `sampler.sums` of the context of k words."""
    first, size = _entries(table, contexts, k)
    place = k * _FEW
    if size >= _FEW:
        if sampler.places[first // _FEW]:
            return sampler.places[first // _FEW]
        place = sampler.places[first // _FEW] = sampler.places[-1]
        sampler.places[-1] += size + 1
    power, largest, total = LN10 / sampler.temperature, -np.inf, 0.0
    for i in range(size):
        largest = max(largest, table.logp[first + i])
    for i in range(size):
        total += math.exp(power * (table.logp[first + i] - largest))
        sampler.sums[place + 1 + i] = total
    sampler.sums[place] = power * largest + math.log(total)
    return place


@inlined
def pick_weighted(sums: np.ndarray, start: int, size: int, uniform: float) -> int:
    """Which of `size` items has the uniform number in its share of the running sums."""
    target, chosen = uniform * sums[start + size - 1], 0
    while size > 1:
        half = size >> 1
        chosen += half * (sums[start + chosen + half - 1] <= target)
        size -= half
    return chosen


@inlined
def draw_word(
    table: View,
    sampler: Sampler,
    contexts: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    random: np.random.Generator,
) -> int:
    """Propose an entry of any of the contexts by its backed-off weight, and refuse it if a longer context lists it.

    This is exact at any temperature, normalised table or not, and never reads the whole vocabulary.
    """
    depth = len(contexts)
    backoff, largest = 0.0, -np.inf
    for k in range(depth, -1, -1):
        places[k] = _summed(table, sampler, contexts, k)
        weights[k] = backoff + sampler.sums[places[k]]
        largest = max(largest, weights[k])
        if k:
            backoff += table.backoff[contexts[k - 1]] * LN10 / sampler.temperature
    for k in range(depth + 1):
        weights[k] = math.exp(weights[k] - largest) + (weights[k - 1] if k else 0.0)
    if weights[depth] > 0:
        for _ in range(_PATIENCE):
            k = pick_weighted(weights, 0, depth + 1, random.random())
            first, size = _entries(table, contexts, k)
            word: Any = np.int64(table.word[first + pick_weighted(sampler.sums, places[k] + 1, size, random.random())])
            if word != BOS and not is_listed(table, contexts, k, word):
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
    nodes, places, weights = np.empty(table.order, np.int64), np.empty(table.order, np.int64), np.empty(table.order)
    used = 0
    for _ in range(count):
        depth = len(start)
        for k in range(depth):
            nodes[k] = start[k]
        for _ in range(limit):
            word = draw_word(table, sampler, nodes[:depth], weights, places, random)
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
