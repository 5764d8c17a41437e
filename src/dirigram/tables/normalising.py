"""Back-off weights that make every context sum to 1, and the part of a probability that is not backed off."""

import math
from functools import partial

import numpy as np

from dirigram.ids import BOS, NEVER
from dirigram.runtime.jit import inlined, kernel, prefetch
from dirigram.runtime.paging import column, copied, pieces
from dirigram.runtime.threads import parallel_each, parallel_map
from dirigram.tables.exchange import families
from dirigram.tables.logarithms import LN10, linear
from dirigram.tables.trie import Trie, TrieTable, frozen

_NOISE = 1e-7  # float32 logarithms cannot resolve a smaller remainder of 1
_SLACK = 0.01  # in a sum of probabilities; some toolkits write only four decimals
AHEAD = 24  # nodes between a prefetch and its use


def normalised(trie: Trie, logp: np.ndarray, links: np.ndarray) -> TrieTable:
    """The table with these listed probabilities. Where no back-off weight can help, `logp` is rescaled in place."""
    for piece in pieces(len(logp)):
        np.clip(logp[piece], NEVER, 0, out=logp[piece])
    unigrams = logp[: trie.starts[1]]
    unigrams[BOS] = NEVER
    unigrams[BOS + 1 :] -= np.log10(np.sum(linear(unigrams[BOS + 1 :])))
    backoff = column(len(trie.child) - 1, np.float32)
    fit = partial(_fit_backoffs, frozen(trie.child), frozen(links), logp, backoff)
    for order in range(1, trie.order):
        parallel_each(fit, families(trie, links, order, 4))
    return TrieTable(trie, logp, backoff)


def with_own_probabilities(table: TrieTable, links: np.ndarray) -> tuple[TrieTable, np.ndarray]:
    """The table, and P(w | u) - backoff(u) P(w | shorter u) for each n-gram: what interpolation keeps for it.

    That means little unless every context sums to 1, so a table that is far from it is normalised first.
    """
    own, proper = _own_probabilities(table, links)
    if not proper:
        table = normalised(table.trie, copied(table.logp), links)
        own, _ = _own_probabilities(table, links)
    return table, own


def _own_probabilities(table: TrieTable, links: np.ndarray) -> tuple[np.ndarray, bool]:
    trie = table.trie
    own = column(len(trie.word), np.float32)
    own[: trie.starts[1]] = linear(table.logp[: trie.starts[1]])
    own[BOS] = 0
    fill = partial(_fill_own, *map(frozen, (trie.child, links, table.logp, table.backoff)), own)
    improper = sum(sum(parallel_map(fill, families(trie, links, order, 4))) for order in range(1, trie.order))
    return own, not improper and abs(own[: trie.starts[1]].sum(dtype=np.float64) - 1) < _SLACK


@inlined
def power_of_ten(exponent: float) -> float:
    return math.exp(LN10 * exponent)


@inlined
def prefetch_suffix(values: np.ndarray, links: np.ndarray, node: int, offset: int) -> None:
    """In a walk along the nodes, fetch the value of a suffix that will soon be needed."""
    prefetch(values, np.int64(links[min(node + AHEAD, len(links) - 1)]) - offset)


@inlined
def children(child: np.ndarray, context: int) -> range:
    return range(np.int64(child[context]), np.int64(child[context + 1]))


@inlined
def listed_and_room(child: np.ndarray, links: np.ndarray, logp: np.ndarray, context: int) -> tuple[float, float]:
    """The probability of a context's entries, and what the shorter context leaves to all other words."""
    listed, room = 0.0, 1.0
    for node in children(child, context):
        prefetch_suffix(logp, links, node, 0)
        listed += power_of_ten(logp[node])
        room -= power_of_ten(logp[links[node]])
    return listed, room


@kernel
def _fit_backoffs(
    child: np.ndarray, links: np.ndarray, logp: np.ndarray, backoff: np.ndarray, contexts: np.ndarray
) -> None:
    """The weight is the mass that a context leaves, over the room that its unlisted words have one order down."""
    for context in contexts:
        listed, room = listed_and_room(child, links, logp, context)
        left = max(1 - listed, _NOISE)
        if room < _NOISE:
            left = room = _NOISE
        backoff[context] = math.log10(left / room)
        if abs(listed + left - 1) > 10 * _NOISE:
            for node in children(child, context):
                logp[node] += math.log10((1 - left) / listed)


@kernel
def _fill_own(
    child: np.ndarray, links: np.ndarray, logp: np.ndarray, backoff: np.ndarray, own: np.ndarray, contexts: np.ndarray
) -> int:
    """Returns the number of contexts that do not sum to 1."""
    improper = 0
    for context in contexts:
        total = weight = power_of_ten(backoff[context])
        for node in children(child, context):
            prefetch_suffix(logp, links, node, 0)
            own[node] = power_of_ten(logp[node]) - weight * power_of_ten(logp[links[node]])
            total += own[node]
        improper += not abs(total - 1) < _SLACK
    return improper
