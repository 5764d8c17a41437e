"""How often each n-gram occurs in the text that a model writes.

The chain rule over a table's lower orders gets this wrong for Kneser-Ney and its relatives, whose lower orders describe
only what follows an unseen context. So these are found as the model's stationary distribution (Roark, Allauzen and
Riley 2013, "Smoothed marginal distribution constraints for language modeling").
"""

from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import kernel
from dirigram.runtime.progress import progress
from dirigram.tables.normalising import children, power_of_ten, prefetch_suffix
from dirigram.tables.trie import TrieTable, frozen

_SETTLING_STEPS = 3  # beyond those that fill the longest context


class Marginals(NamedTuple):
    context: np.ndarray  # P(the words so far end in this node), for the nodes below the top order
    joint: np.ndarray  # P(they end in this node's parent, and its word comes next)


def marginals(table: TrieTable, links: np.ndarray, own: np.ndarray) -> Marginals:
    """Start from the unigrams and let the model write on, carrying the probability of every n-gram along."""
    trie, top = table.trie, table.order
    starts = trie.starts.tolist()
    joint = np.zeros(len(own), np.float32)
    joint[: starts[1]] = own[: starts[1]]
    context = np.zeros(len(table.backoff), np.float32)
    arrays = tuple(map(frozen, (trie.word, trie.child, links, table.logp, table.backoff, own)))
    for step in progress(range(top + _SETTLING_STEPS if top > 1 else 0), description="weighing contexts"):
        np.multiply(joint[: len(context)], 1 / joint[: starts[1]].sum(dtype=np.float64), out=context)
        context[BOS] = context[EOS]
        reached = min(step + 2, top)
        extra_reach = np.zeros(starts[reached - 1] - starts[reached - 2])
        extra_joint = np.zeros(0)
        for order in range(reached, 1, -1):
            first, last = starts[order - 2], starts[order - 1]
            shorter_start = starts[order - 3] if order > 2 else 0
            shorter_reach = np.zeros(max(first - shorter_start, 1))
            shorter_joint = np.zeros(last - first)
            sums = extra_reach, extra_joint, shorter_reach, shorter_joint
            _write_on(*arrays, context, joint, *sums, shorter_start, first, last)
            extra_reach, extra_joint = shorter_reach, shorter_joint
        joint[: starts[1]] = np.maximum((1 + extra_reach[0]) * own[: starts[1]] + extra_joint, 0)
    return Marginals(context, joint)


@kernel
def _write_on(
    word: np.ndarray,
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    own: np.ndarray,
    context: np.ndarray,
    joint: np.ndarray,
    extra_reach: np.ndarray,
    extra_joint: np.ndarray,
    shorter_reach: np.ndarray,
    shorter_joint: np.ndarray,
    shorter_start: int,
    first: int,
    last: int,
) -> None:
    """One more word after the contexts `first:last`, which are one whole order.

    A context's reach is its probability with each history scaled by the back-off weights on the way down to it. Then
    joint(uw) = reach(u) P(w | u) + the sum of reach(v) own(vw) over the longer contexts v that end in u. The `extra`
    arrays bring both sums from the order above, and the `shorter` arrays take them to the order below.
    """
    for node in range(first, last):
        if word[node] == EOS:
            context[node] = 0  # the sentence is over, and the mass has gone to <s>
        reach = max(context[node] + extra_reach[node - first], 0.0)
        prefetch_suffix(shorter_reach, links, node, shorter_start)
        suffix = np.int64(links[node]) - shorter_start if first else 0
        shorter_reach[suffix] += reach * power_of_ten(backoff[node]) - context[node]
        for ngram in children(child, node):
            prefetch_suffix(shorter_joint, links, ngram, first)
            extra = extra_joint[ngram - last] if len(extra_joint) else 0.0
            joint[ngram] = max(reach * power_of_ten(logp[ngram]) + extra, 0.0)
            shorter_joint[np.int64(links[ngram]) - first] += reach * own[ngram] + extra
