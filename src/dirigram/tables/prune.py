"""Which n-grams a table can spare: Stolcke 1998, "Entropy-based pruning of backoff language models"."""

import math
from functools import partial

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.tables.links import each_span, suffix_links
from dirigram.tables.marginals import Marginals, marginals
from dirigram.tables.normalising import (
    children,
    normalised,
    power_of_ten,
    prefetch_suffix,
    with_own_probabilities,
)
from dirigram.tables.refit import refitted
from dirigram.tables.rows import trie_from_families
from dirigram.tables.trie import Trie, TrieTable, frozen

_TINY = 1e-30
_NOISE = 1e-7


def prune(table: TrieTable, threshold: float, size: int, order: int) -> TrieTable:
    """Keep at most `size` n-grams of at most `order` words, those whose loss would raise perplexity by `threshold`."""
    trie = table.trie
    links = suffix_links(trie)
    if threshold == 0 and size >= len(trie.word) and trie.starts[order] == len(trie.word):
        return normalised(_subtrie(trie, np.ones(len(trie.word), bool), order), np.array(table.logp), links)
    table, own = with_own_probabilities(table, links)
    context, joint = marginals(table, links, own)
    del own
    worth = _worth(table, links, Marginals(context, joint), order)
    del links
    keep = _choose(worth, math.log1p(threshold), size)
    del worth
    smaller = _subtrie(trie, keep, order)
    contexts = int(trie.starts[order - 1])
    target = Marginals(context[:contexts][keep[:contexts]], joint[: len(keep)][keep])
    del context, joint
    return refitted(smaller, table.logp[: len(keep)][keep], target)


def _worth(table: TrieTable, links: np.ndarray, marginal: Marginals, top: int) -> np.ndarray:
    """The entropy, in nats, that losing each n-gram would add, or more if a longer n-gram needs it."""
    trie = table.trie
    worth = np.empty(trie.starts[top], np.float32)
    worth[: trie.starts[1]] = np.inf
    child, links = frozen(trie.child), frozen(links)
    fill = partial(_fill_losses, child, links, table.logp, marginal.context, marginal.joint, worth)
    for order in range(1, top):
        each_span(lambda span: fill(span.start, span.stop), trie, order)
    _protect_parts(child, links, worth, int(trie.starts[1]), int(trie.starts[top - 1]))
    return worth


def _choose(worth: np.ndarray, least: float, size: int) -> np.ndarray:
    """Ties go to earlier nodes, which keeps the result closed: a prefix or suffix comes before its n-gram."""
    keep = worth >= least
    if np.count_nonzero(keep) > size:
        cut = np.partition(worth, -size)[-size]
        keep = worth > cut
        keep[np.flatnonzero(worth == cut)[: size - np.count_nonzero(keep)]] = True
    return keep


def _subtrie(trie: Trie, keep: np.ndarray, top: int) -> Trie:
    words, sizes = [], []
    for order in range(2, top + 1):
        below, first, last = trie.starts[order - 2 : order + 1]
        words.append(trie.word[first:last][keep[first:last]])
        before = np.zeros(last - first + 1, trie.child.dtype)
        np.cumsum(keep[first:last], out=before[1:])
        bounds = trie.child[below : first + 1] - first.astype(trie.child.dtype)
        sizes.append(np.diff(before[bounds])[keep[below:first]])
    return trie_from_families(int(trie.starts[1]), words, sizes)


@kernel
def _fill_losses(
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    context: np.ndarray,
    joint: np.ndarray,
    losses: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Stolcke's formula, with P(w | u) read from the marginals: that is what u predicts once longer contexts go."""
    for node in range(first, last):
        weight = np.float64(context[node]) + _TINY
        left = room = 1.0
        for ngram in children(child, node):
            prefetch_suffix(logp, links, ngram, 0)
            left -= joint[ngram] / weight
            room -= power_of_ten(logp[links[ngram]])
        left, room = max(left, _NOISE), max(room, _NOISE)
        for ngram in children(child, node):
            here, shorter = joint[ngram] / weight + _TINY, power_of_ten(logp[links[ngram]]) + _TINY
            backoff = (left + here) / (room + shorter)
            loss = here * math.log(here / (backoff * shorter)) + left * math.log(left / (room * backoff))
            losses[ngram] = weight * loss if loss > 0 else 0.0


@kernel
def _protect_parts(child: np.ndarray, links: np.ndarray, worth: np.ndarray, first: int, last: int) -> None:
    """From the longest n-grams down, make each prefix and suffix worth at least as much as the n-gram."""
    for node in range(last - 1, first - 1, -1):
        for ngram in children(child, node):
            worth[node] = max(worth[node], worth[ngram])
            worth[links[ngram]] = max(worth[links[ngram]], worth[ngram])
