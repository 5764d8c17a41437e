"""A table over fewer words, and scaling each context of a table so that it sums to 1."""

import math
from functools import partial

import numpy as np

from dirigram.ids import BOS, NEVER, UNK
from dirigram.runtime.jit import kernel
from dirigram.tables.links import each_span, suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.normalising import children, power_of_ten, prefetch_suffix
from dirigram.tables.rows import trie_from_families
from dirigram.tables.trie import Trie, TrieTable, frozen

_TINY = 1e-300


def restrict(table: TrieTable, ids: np.ndarray, *, as_unknown: bool = False, unknown_ngrams: bool = True) -> TrieTable:
    """The table over the ascending `ids`, which start with the special ones. The n-grams of other words go.

    The words that stay keep their proportions in every context. With `as_unknown`, the unigram `<unk>` first takes
    the probability of those that go. Without `unknown_ngrams`, it is the only n-gram that holds `<unk>`.
    """
    trie, size = table.trie, table.vocabulary_size
    keep, new_id = np.zeros(len(trie.word), bool), np.zeros(size, np.uint32)
    keep[ids], new_id[ids] = True, np.arange(len(ids))
    allowed = keep[:size].copy()
    allowed[UNK] = unknown_ngrams
    words, sizes = [], []
    for order in range(2, trie.order + 1):
        contexts, entries = trie.level(order - 1), trie.level(order)
        prefixes = allowed if order == 2 else keep[contexts]
        keep[entries] = prefixes.repeat(trie.family_sizes(contexts).astype(np.intp)) & allowed.take(trie.word[entries])
        before = np.zeros(entries.stop - entries.start + 1, trie.child.dtype)
        np.cumsum(keep[entries], out=before[1:])
        words.append(new_id.take(trie.word[entries][keep[entries]]))
        sizes.append(np.diff(before[trie.child[contexts.start : contexts.stop + 1] - entries.start])[keep[contexts]])
    logp = table.logp[keep]
    if as_unknown:
        logp[UNK] = log10(
            np.sum(linear(table.logp[:size]), where=~keep[:size] | (np.arange(size) == UNK), keepdims=True)
        )[0]
    return rescaled(trie_from_families(len(ids), words, sizes), logp, table.backoff[keep[: len(table.backoff)]])


def rescaled(trie: Trie, logp: np.ndarray, backoff: np.ndarray) -> TrieTable:
    """Divide all that each context predicts by its total. This overwrites the arrays.

    Unlike fitting new back-off weights, it changes no ratio of two words, so an interpolated table stays interpolated.
    """
    unigrams, totals = logp[BOS + 1 : trie.vocabulary_size], np.empty(len(backoff))
    root = linear(unigrams).sum() + _TINY
    unigrams -= math.log10(root)
    divide = partial(_divide, frozen(trie.child), frozen(suffix_links(trie)), logp, backoff, totals, root)
    for order in range(1, trie.order):
        each_span(lambda span: divide(span.start, span.stop), trie, order)
    return TrieTable(trie, np.clip(logp, NEVER, 0, out=logp), np.maximum(backoff, NEVER, out=backoff))


@kernel
def _divide(
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    totals: np.ndarray,
    root: float,
    first: int,
    last: int,
) -> None:
    """total(u) = its entries + backoff(u) total(shorter u) (1 - their suffixes), once shorter contexts are divided."""
    for context in range(first, last):
        listed, room = 0.0, 1.0
        for node in children(child, context):
            prefetch_suffix(logp, links, node, 0)
            listed += power_of_ten(logp[node])
            room -= power_of_ten(logp[links[node]])
        passed = power_of_ten(backoff[context]) * (root if links[context] == context else totals[links[context]])
        totals[context] = total = listed + passed * max(room, 0.0) + _TINY
        backoff[context] = math.log10((passed + _TINY) / total)
        for node in children(child, context):
            logp[node] -= math.log10(total)
