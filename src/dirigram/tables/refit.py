"""Probabilities for a pruned trie that bring it as close as possible to the model that it came from.

After pruning, a short context answers for the longer ones that are gone, which its old probabilities were never meant
to do. Backing off is drawing from the shorter context until the word is one that the longer context does not list.
With the rejected draws as hidden data, expectation maximisation lowers the relative entropy at every step, and each
order is a problem of its own.
"""

from collections.abc import Iterable

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import column, copied, filled, is_tight, pieces
from dirigram.runtime.threads import parallel_each
from dirigram.tables.exchange import families
from dirigram.tables.links import context_spans, suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.marginals import Marginals
from dirigram.tables.normalising import children, normalised, prefetch_suffix
from dirigram.tables.trie import Trie, TrieTable, frozen

_STEPS = 8
_INERTIA = 1e-4  # the share of a context's mass that votes for no change; it drowns the rounding of the marginals
_TINY = 1e-30


def refitted(trie: Trie, logp: np.ndarray, target: Marginals) -> TrieTable:
    """The normalised table that best matches `target`. `logp` is the starting point, and is overwritten."""
    starts, top = trie.starts.tolist(), trie.order
    links = frozen(suffix_links(trie))
    child = frozen(trie.child)

    def refit(order: int) -> None:
        first, last = starts[order - 1], starts[order]
        probability = filled(last - first, float, (linear(logp[piece]) for piece in pieces(last, first)))
        used, rejections = copied(target.joint[first:last], float), column(last - first, float)
        escapes = column(last - first if order < top else 0, np.float32)
        for contexts in families(trie, links, order, 8) if order < top else ():
            _count_uses(child, links, target.context, target.joint, used, escapes, first, contexts)
        for _ in range(_STEPS if order < top else 1):
            for contexts in families(trie, links, order, 16) if order < top else ():
                _count_rejections(child, links, escapes, probability, rejections, first, contexts)
            for bounds, weights in runs(order):
                _reestimate(bounds, weights, target.joint, used, rejections, probability, first)
        for piece in pieces(last - first):
            logp[first:last][piece] = log10(probability[piece])

    def runs(order: int) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Where the entries of some contexts start and end, and the mass of each context."""
        if order == 1:
            return [(frozen(np.array([0, starts[1]], child.dtype)), np.ones(1, np.float32))]
        return ((child[span.start : span.stop + 1], target.context[span]) for span in context_spans(trie, order))

    parallel_each(refit, range(1, top + 1), threads=1 if is_tight(16 * len(logp)) else min(2, top))
    return normalised(trie, logp, links)


@kernel
def _count_uses(
    child: np.ndarray,
    links: np.ndarray,
    context: np.ndarray,
    joint: np.ndarray,
    used: np.ndarray,
    escapes: np.ndarray,
    first: int,
    contexts: np.ndarray,
) -> None:
    """Take from each n-gram's mass what longer n-grams answer for, and find the mass that backs off from it."""
    for node in contexts:
        escape = np.float64(context[node])
        for ngram in children(child, node):
            prefetch_suffix(used, links, ngram, first)
            used[np.int64(links[ngram]) - first] -= joint[ngram]
            escape -= joint[ngram]
        escapes[node - first] = max(escape, 0.0)


@kernel
def _count_rejections(
    child: np.ndarray,
    links: np.ndarray,
    escapes: np.ndarray,
    probability: np.ndarray,
    rejections: np.ndarray,
    first: int,
    contexts: np.ndarray,
) -> None:
    """The expected draws of each n-gram that a longer context rejects, for each unit of its probability."""
    for node in contexts:
        room = 1.0
        for ngram in children(child, node):
            prefetch_suffix(probability, links, ngram, first)
            prefetch_suffix(rejections, links, ngram, first)
            room -= probability[np.int64(links[ngram]) - first]
        for ngram in children(child, node):
            rejections[np.int64(links[ngram]) - first] += escapes[node - first] / max(room, _INERTIA)


@kernel
def _reestimate(
    bounds: np.ndarray,
    weights: np.ndarray,
    joint: np.ndarray,
    used: np.ndarray,
    rejections: np.ndarray,
    probability: np.ndarray,
    first: int,
) -> None:
    """Make each context's probabilities proportional to their expected draws, and clear `rejections`."""
    for context in range(len(weights)):
        inertia = _INERTIA * weights[context] + _TINY
        escape, left, total = np.float64(weights[context]), 1.0, 0.0
        for ngram in children(bounds, context):
            position = ngram - first
            escape -= joint[ngram]
            left -= probability[position]
            probability[position] = max(used[position], 0.0) + probability[position] * (rejections[position] + inertia)
            rejections[position] = 0
            total += probability[position]
        total += max(escape, 0.0) + inertia * max(left, 0.0)
        for ngram in children(bounds, context):
            probability[ngram - first] /= total
