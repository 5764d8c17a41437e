"""How often each n-gram occurs in the text that a model writes.

The chain rule over a table's lower orders gets this wrong for Kneser-Ney and its relatives, whose lower orders describe
only what follows an unseen context. So these are found as the model's stationary distribution (Roark, Allauzen and
Riley 2013, "Smoothed marginal distribution constraints for language modeling").
"""

from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import column, pieces
from dirigram.runtime.progress import progress
from dirigram.tables.exchange import families
from dirigram.tables.normalising import children, power_of_ten, prefetch_suffix
from dirigram.tables.trie import TrieTable, frozen

_SETTLING_STEPS = 3  # beyond those that fill the longest context


class Marginals(NamedTuple):
    context: np.ndarray  # P(the words so far end in this node), for the nodes below the top order
    joint: np.ndarray  # P(they end in this node's parent, and its word comes next)


class _Model(NamedTuple):
    """A table's arrays, by node."""

    word: np.ndarray
    child: np.ndarray
    links: np.ndarray
    logp: np.ndarray
    backoff: np.ndarray
    own: np.ndarray


class _Carried(NamedTuple):
    """What the longer contexts add to the contexts of one order, and to their entries."""

    first: int  # the node of the first context
    reach: np.ndarray  # by context
    joint: np.ndarray  # by entry; empty where there are no longer contexts


def marginals(table: TrieTable, links: np.ndarray, own: np.ndarray) -> Marginals:
    """Start from the unigrams and let the model write on, carrying the probability of every n-gram along."""
    trie, top = table.trie, table.order
    starts = trie.starts.tolist()
    found = context, joint = Marginals(column(len(table.backoff), np.float32), column(len(own), np.float32))
    joint[: starts[1]] = own[: starts[1]]
    model = _Model(*map(frozen, (trie.word, trie.child, links, table.logp, table.backoff, own)))
    for step in progress(range(top + _SETTLING_STEPS if top > 1 else 0), description="weighing contexts"):
        scale = 1 / joint[: starts[1]].sum(dtype=np.float64)
        for piece in pieces(len(context)):
            np.multiply(joint[piece], scale, out=context[piece])
        context[BOS] = context[EOS]
        reached = min(step + 2, top)
        carried = _Carried(starts[reached - 2], column(trie.sizes[reached - 2], float), np.zeros(0))
        for order in range(reached, 1, -1):
            first = starts[order - 3] if order > 2 else 0
            shorter = _Carried(first, column(max(carried.first - first, 1), float), column(len(carried.reach), float))
            for contexts in families(trie, links, order - 1, 8, 8):
                _write_on(model, found, carried, shorter, contexts)
            carried = shorter
        joint[: starts[1]] = np.maximum((1 + carried.reach[0]) * own[: starts[1]] + carried.joint, 0)
    return found


@kernel(_nrt=False)
def _write_on(model: _Model, found: Marginals, carried: _Carried, shorter: _Carried, contexts: np.ndarray) -> None:
    """One more word after some contexts of one order.

    A context's reach is its probability with each history scaled by the back-off weights on the way down to it. Then
    joint(uw) = reach(u) P(w | u) + the sum of reach(v) own(vw) over the longer contexts v that end in u. `carried`
    brings both sums from the order above, and `shorter` takes them to the order below.
    """
    (word, child, links, logp, backoff, own), (context, joint) = model, found
    first, last = carried.first, carried.first + len(carried.reach)
    for node in contexts:
        if word[node] == EOS:
            context[node] = 0  # the sentence is over, and the mass has gone to <s>
        reach = max(context[node] + carried.reach[node - first], 0.0)
        prefetch_suffix(shorter.reach, links, node, shorter.first)
        suffix = np.int64(links[node]) - shorter.first if first else 0
        shorter.reach[suffix] += reach * power_of_ten(backoff[node]) - context[node]
        for ngram in children(child, node):
            prefetch_suffix(shorter.joint, links, ngram, first)
            extra = carried.joint[ngram - last] if len(carried.joint) else 0.0
            joint[ngram] = max(reach * power_of_ten(logp[ngram]) + extra, 0.0)
            shorter.joint[np.int64(links[ngram]) - first] += reach * own[ngram] + extra
