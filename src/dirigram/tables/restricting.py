"""A table over fewer words, and scaling each context of a table so that it sums to 1."""

import math
from functools import partial

import numpy as np

from dirigram.ids import BOS, NEVER, UNK
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import column, pieces
from dirigram.runtime.threads import parallel_each
from dirigram.tables.exchange import families
from dirigram.tables.links import context_spans, suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.normalising import children, listed_and_room, power_of_ten
from dirigram.tables.prune import kept, subtrie
from dirigram.tables.trie import Trie, TrieTable, frozen

_TINY = 1e-300


def restrict(table: TrieTable, ids: np.ndarray, *, as_unknown: bool = False, unknown_ngrams: bool = True) -> TrieTable:
    """The table over the ascending `ids`, which start with the special ones. The n-grams of other words go.

    The words that stay keep their proportions in every context. With `as_unknown`, the unigram `<unk>` first takes
    the probability of those that go. Without `unknown_ngrams`, it is the only n-gram that holds `<unk>`.
    """
    trie, size = table.trie, table.vocabulary_size
    keep, new_id = column(len(trie.word), bool), np.zeros(size, np.uint32)
    keep[ids], new_id[ids] = True, np.arange(len(ids))
    allowed = keep[:size].copy()
    allowed[UNK] = unknown_ngrams
    for order in range(2, trie.order + 1):
        for contexts in context_spans(trie, order):
            entries, sizes = trie.children(contexts), trie.family_sizes(contexts).astype(np.intp)
            keep[entries] = (allowed if order == 2 else keep)[contexts].repeat(sizes) & allowed.take(trie.word[entries])
    smaller = subtrie(trie, keep, trie.order, new_id)
    logp = kept(table.logp, keep, smaller.starts[-1])
    if as_unknown:
        logp[UNK] = log10(
            np.sum(linear(table.logp[:size]), where=~keep[:size] | (np.arange(size) == UNK), keepdims=True)
        )[0]
    return rescaled(smaller, logp, kept(table.backoff, keep[: len(table.backoff)], smaller.starts[-2]))


def rescaled(trie: Trie, logp: np.ndarray, backoff: np.ndarray) -> TrieTable:
    """Divide all that each context predicts by its total. This overwrites the arrays.

    Unlike fitting new back-off weights, it changes no ratio of two words, so an interpolated table stays interpolated.
    """
    unigrams, totals = logp[BOS + 1 : trie.vocabulary_size], column(len(backoff), float)
    root = linear(unigrams).sum() + _TINY
    unigrams -= math.log10(root)
    links = frozen(suffix_links(trie))
    divide = partial(_divide, frozen(trie.child), links, logp, backoff, totals, root)
    for order in range(1, trie.order):
        parallel_each(divide, families(trie, links, order, 4, 8))
    for piece in pieces(len(logp)):
        np.clip(logp[piece], NEVER, 0, out=logp[piece])
        np.maximum(backoff[piece], NEVER, out=backoff[piece])
    return TrieTable(trie, logp, backoff)


@kernel
def _divide(
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    totals: np.ndarray,
    root: float,
    contexts: np.ndarray,
) -> None:
    """total(u) = its entries + backoff(u) total(shorter u) (1 - their suffixes), once shorter contexts are divided."""
    for context in contexts:
        listed, room = listed_and_room(child, links, logp, context)
        passed = power_of_ten(backoff[context]) * (root if links[context] == context else totals[links[context]])
        totals[context] = total = listed + passed * max(room, 0.0) + _TINY
        backoff[context] = math.log10((passed + _TINY) / total)
        for node in children(child, context):
            logp[node] -= math.log10(total)
