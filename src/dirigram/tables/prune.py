"""Which n-grams a table can spare: Stolcke 1998, "Entropy-based pruning of backoff language models"."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import column, copied, filled, pieces
from dirigram.runtime.threads import parallel_each
from dirigram.tables.exchange import families
from dirigram.tables.links import context_spans, family_sums, suffix_links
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
    if threshold == 0 and size >= len(trie.word) and trie.starts[order] == len(trie.word):
        return normalised(trie.lowered(order), copied(table.logp), suffix_links(trie))
    return refitted(*_Weighed.of(table, order).best(threshold, size))


def pruner(table: TrieTable) -> Callable[[int], TrieTable]:
    """`prune` to any number of sizes. The n-grams are weighed only once, which is most of the work."""
    weighed = cache(partial(_Weighed.of, table, table.order))
    return lambda size: (
        refitted(*weighed().best(0.0, size)) if size < len(table.logp) else prune(table, 0.0, size, table.order)
    )


class _Weighed(NamedTuple):
    """A table with what each n-gram of up to `order` words is worth."""

    table: TrieTable
    order: int
    marginal: Marginals
    worth: np.ndarray

    @classmethod
    def of(cls, table: TrieTable, order: int) -> Self:
        links = suffix_links(table.trie)
        table, own = with_own_probabilities(table, links)
        marginal = marginals(table, links, own)
        del own
        return cls(table, order, marginal, _worth(table, links, marginal, order))

    def best(self, threshold: float, size: int) -> tuple[Trie, np.ndarray, Marginals]:
        """The n-grams that stay, with their probabilities and marginals."""
        trie, keep = self.table.trie, _choose(self.worth, math.log1p(threshold), size)
        smaller = subtrie(trie, keep, self.order)
        contexts, nodes = smaller.starts[-2:]
        context = kept(self.marginal.context, keep[: trie.starts[self.order - 1]], contexts)
        return smaller, kept(self.table.logp, keep, nodes), Marginals(context, kept(self.marginal.joint, keep, nodes))


def _worth(table: TrieTable, links: np.ndarray, marginal: Marginals, top: int) -> np.ndarray:
    """The entropy, in nats, that losing each n-gram would add, or more if a longer n-gram needs it."""
    trie = table.trie
    worth = column(trie.starts[top], np.float32)
    worth[: trie.starts[1]] = np.inf
    child, links = frozen(trie.child), frozen(links)
    fill = partial(_fill_losses, child, links, table.logp, marginal.context, marginal.joint, worth)
    for order in range(1, top):
        parallel_each(fill, families(trie, links, order, 4))
    for order in range(top - 1, 1, -1):
        for contexts in families(trie, links, order, 4):
            _protect_parts(child, links, worth, contexts)
    return worth


def _choose(worth: np.ndarray, least: float, size: int) -> np.ndarray:
    """Ties go to earlier nodes, which keeps the result closed: a prefix or suffix comes before its n-gram."""
    keep = filled(len(worth), bool, (worth[piece] >= least for piece in pieces(len(worth))))
    if _count(keep) > size:
        bits = worth.view(np.uint32)  # no worth is negative, so its bits rank as it does
        cut, ties = _least_of_best(bits, size)
        for piece in pieces(len(keep)):
            keep[piece], tied = bits[piece] > cut, np.flatnonzero(bits[piece] == cut)[:ties]
            keep[piece][tied], ties = True, ties - len(tied)
    return keep


def _least_of_best(values: np.ndarray, size: int) -> tuple[int, int]:
    """The least of the `size` largest values, and how many of those equal it. Its halves are found by histograms."""
    cut = 0
    for shift in 16, 0:
        histogram = np.zeros(1 << 16, np.int64)
        for part in map(values.__getitem__, pieces(len(values))):
            histogram += np.bincount(part >> 16 if shift else part[part >> 16 == cut >> 16] & 0xFFFF, minlength=1 << 16)
        half = int(np.flatnonzero(np.cumsum(histogram[::-1])[::-1] >= size)[-1])
        cut, size = cut | half << shift, size - int(histogram[half + 1 :].sum())
    return cut, size


def _count(keep: np.ndarray) -> int:
    return sum(int(np.count_nonzero(keep[piece])) for piece in pieces(len(keep)))


def kept(values: np.ndarray, keep: np.ndarray, count: int) -> np.ndarray:
    return filled(count, values.dtype, (values[piece][keep[piece]] for piece in pieces(len(keep))))


def subtrie(trie: Trie, keep: np.ndarray, top: int, new_ids: np.ndarray | None = None) -> Trie:
    """The nodes in a mask, up to an order. `new_ids` is needed if words go."""
    words, sizes, counts = [], [], [_count(keep[: trie.vocabulary_size])]
    for order in range(2, top + 1):
        counts.append(_count(keep[trie.level(order)]))
        words.append(kept(trie.word[trie.level(order)], keep[trie.level(order)], counts[-1]))
        for piece in pieces(counts[-1]) if new_ids is not None else ():
            words[-1][piece] = new_ids.take(words[-1][piece])  # type: ignore[union-attr]
        parts = (family_sums(trie, span, keep)[keep[span]] for span in context_spans(trie, order))
        sizes.append(filled(counts[-2], np.uint32, parts))
    return trie_from_families(counts[0], words, sizes)


@kernel
def _fill_losses(
    child: np.ndarray,
    links: np.ndarray,
    logp: np.ndarray,
    context: np.ndarray,
    joint: np.ndarray,
    losses: np.ndarray,
    contexts: np.ndarray,
) -> None:
    """Stolcke's formula, with P(w | u) read from the marginals: that is what u predicts once longer contexts go."""
    for node in contexts:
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
def _protect_parts(child: np.ndarray, links: np.ndarray, worth: np.ndarray, contexts: np.ndarray) -> None:
    """Make the prefix and the suffix of each entry worth at least as much as the entry."""
    for node in contexts:
        for ngram in children(child, node):
            worth[node] = max(worth[node], worth[ngram])
            worth[links[ngram]] = max(worth[links[ngram]], worth[ngram])
