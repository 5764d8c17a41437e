"""Growing a new trie an order at a time, and keeping track of what other tables say about its n-grams."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from dirigram.runtime.jit import kernel, prefetch
from dirigram.tables.links import find_children, no_node, parents_of_span, suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.marginals import marginals
from dirigram.tables.merge import child_keys
from dirigram.tables.normalising import AHEAD, children, normalised, with_own_probabilities
from dirigram.tables.rows import unpack
from dirigram.tables.sparse import Groups
from dirigram.tables.trie import Trie, TrieTable, frozen

_LEAST_MASS = 1e-25  # below this, a context's marginals are rounding errors
_FIRST_ROOM = 1 << 18  # proposals


class Entries(NamedTuple):
    """N-grams that extend a span of contexts."""

    parent: np.ndarray  # the position of the prefix in the span
    word: np.ndarray
    suffix: np.ndarray  # its position among all the contexts of that order

    @classmethod
    def with_suffixes(cls, trie: Trie, context_suffixes: np.ndarray, keys: np.ndarray) -> Self:
        """Those of some packed entries whose suffixes are in the top order of the trie, as their contexts are."""
        parents, words = unpack(keys)
        if trie.order == 1:
            return cls(parents, words, words)
        suffixes = find_children(trie, context_suffixes.take(parents) + trie.starts[-3], words)
        entries = cls(parents, words, suffixes - suffixes.dtype.type(trie.starts[-2]))
        return entries.take(np.flatnonzero(suffixes != no_node(trie)))

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(*(column.take(positions) for column in self))


class Matches(NamedTuple):
    """What one table says about each of some n-grams of one order."""

    node: np.ndarray  # its node for the n-gram, or no_node
    logp: np.ndarray  # of the last word after the others, backing off where it must

    @classmethod
    def of_unigrams(cls, table: TrieTable, ids: np.ndarray) -> Self:
        return cls(ids.astype(table.trie.child.dtype), table.logp.take(ids))

    def as_contexts(self, table: TrieTable) -> tuple[np.ndarray, np.ndarray]:
        """Whether the table lists each n-gram as a context, and its back-off, or else 0."""
        listed = self.node < len(table.backoff)
        return listed, table.backoff.take(self.node * listed) * listed if listed.any() else np.zeros_like(self.logp)

    def longer(self, table: TrieTable, span: slice, entries: Entries, ids: np.ndarray) -> "Matches":
        """For some entries of a span of these n-grams. `ids` maps words to the table's ids."""
        contexts = Matches(self.node[span], self.logp[span])
        nodes = find_children(table.trie, contexts.node.take(entries.parent), ids.take(entries.word))
        backed_off = contexts.as_contexts(table)[1].take(entries.parent) + self.logp.take(entries.suffix)
        return Matches(nodes, np.where(nodes < len(table.logp), table.logp.take(nodes, mode="clip"), backed_off))

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(*(column.take(positions) for column in self))

    def listed(self, table: TrieTable) -> np.ndarray:
        return self.node != no_node(table.trie)


def joined_links(trie: Trie, suffixes: Sequence[np.ndarray]) -> np.ndarray:
    """What `suffix_links` would find, from each order's positions of suffixes in the order below."""
    links = np.concatenate(suffixes, dtype=trie.child.dtype, casting="unsafe")
    for order in range(3, trie.order + 1):
        links[trie.level(order)] += links.dtype.type(trie.starts[order - 2])
    return links


def towards_marginals(table: TrieTable, weight: float) -> tuple[TrieTable, np.ndarray]:
    """The table with each P(w | u) moved some way to its mean over all that may come before u, and P(w) in that mean.

    The lower orders of Kneser-Ney are for contexts whose longer forms are unseen. These suit contexts whose longer
    forms are unknown.
    """
    trie, size = table.trie, table.vocabulary_size
    links = suffix_links(trie)
    table, own = with_own_probabilities(table, links)
    context, joint = marginals(table, links, own)
    probability, unigrams = linear(table.logp), joint[:size] / joint[:size].sum()
    probability[:size] += weight * (unigrams - probability[:size])
    if len(joint) > size:
        mass, longer = context.take(parents_of_span(trie, slice(size, len(joint)))), probability[size:]
        longer += weight * (mass > _LEAST_MASS) * (joint[size:] / (mass + _LEAST_MASS) - longer)
    return normalised(trie, log10(probability), links), unigrams


def divergence(probability: np.ndarray, shorter: np.ndarray) -> np.ndarray:
    """p log(p / q) - p + q: the entropy that an entry saves, for each use of its context, if p and q are small."""
    ratio = probability / np.maximum(shorter, np.float32(_LEAST_MASS))
    return probability * np.log(np.maximum(ratio, np.float32(_LEAST_MASS))) - probability + shorter


class Proposer:
    """Proposes words for contexts: those that the entries of a table stand for, where they promise enough.

    An entry's promise is its `divergence` from the shorter context, which its words divide by their shares.
    """

    def __init__(self, table: TrieTable, groups: Groups) -> None:
        self._trie, self._groups, probability = table.trie, groups, linear(table.logp).astype(np.float32)
        self._promise = divergence(probability, probability.take(suffix_links(table.trie)))
        self._best = np.zeros(len(table.backoff), np.float32)
        _fill_best(table.trie.word, table.trie.child, self._promise, groups, self._best)

    def keys(self, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The packed position and word of each proposal whose promise, times its context's weight, is at least 1."""
        arguments = self._trie.word, self._trie.child, self._promise, self._best, self._groups, frozen(nodes), weights
        keys = np.empty(_FIRST_ROOM, np.uint64)
        while (count := _propose(*arguments, keys)) > len(keys):
            keys = np.empty(count, np.uint64)
        return keys[:count]


def entry_keys(table: TrieTable, nodes: np.ndarray) -> np.ndarray:
    """The packed position and word of each entry of those contexts that the table lists."""
    return child_keys(table.trie, table.trie.word[: table.vocabulary_size], nodes)


@kernel(_nrt=False)
def _fill_best(word: np.ndarray, child: np.ndarray, promise: np.ndarray, groups: Groups, best: np.ndarray) -> None:
    """The most that any word promises in each context."""
    for context in range(len(best)):
        for entry in children(child, context):
            first, stop = groups.bounds[word[entry]], groups.bounds[word[entry] + 1]
            if first < stop:
                best[context] = max(best[context], promise[entry] * groups.share[first])


@kernel(_nrt=False)
def _propose(
    word: np.ndarray,
    child: np.ndarray,
    promise: np.ndarray,
    best: np.ndarray,
    groups: Groups,
    nodes: np.ndarray,
    weights: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Returns the number of keys, of which it writes as many as fit."""
    count = 0
    for position in range(len(nodes)):
        prefetch(best, nodes[min(position + AHEAD, len(nodes) - 1)])
        if nodes[position] >= len(best) or weights[position] * best[nodes[position]] < 1:
            continue
        for entry in children(child, nodes[position]):
            for member in range(groups.bounds[word[entry]], groups.bounds[word[entry] + 1]):
                if not weights[position] * promise[entry] * groups.share[member] >= 1:
                    break
                if count < len(keys):
                    keys[count] = np.uint64(position) << np.uint64(32) | np.uint64(groups.word[member])
                count += 1
    return count
