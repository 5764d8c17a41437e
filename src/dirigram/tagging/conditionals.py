"""Conditional distributions from rows of ids: all that the tagger and the parser ask of the n-gram engine.

A row is an event. Its last column is the outcome, and the others are conditions, of which the first is dropped first.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dirigram.counts.in_trie import TrieCounts
from dirigram.ids import UNK
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.estimate import estimate
from dirigram.smoothing.fixed import FixedPitmanYor
from dirigram.tables.links import parents_of, suffix_links
from dirigram.tables.logarithms import LN10, linear
from dirigram.tables.rows import rows_of
from dirigram.tables.soundness import stored_table
from dirigram.tables.trie import TrieTable, frozen

__all__ = ["FIRST_ID", "UNK", "Listing", "TrieTable", "dirichlet", "frozen", "listings", "pitman_yor", "stored_table"]

FIRST_ID = UNK + 1  # the engine keeps the ids below this for itself
_ROUNDING = 1e-5  # of a table's float32 logarithms


def pitman_yor(
    rows: np.ndarray,
    weights: np.ndarray | None,
    size: int,
    levels: Sequence[tuple[float, float]],
    base: np.ndarray | None = None,
) -> TrieTable:
    """A hierarchical Pitman-Yor model over `size` ids. `levels` has each order's discount and concentration."""
    discounts, concentrations = zip(*levels, strict=True)
    return estimate(TrieCounts.from_rows(rows, weights, size), FixedPitmanYor(discounts, concentrations), base)


def dirichlet(rows: np.ndarray, weights: np.ndarray, concentration: float, base: np.ndarray) -> TrieTable:
    """A hierarchical Dirichlet model over the ids of `base`, with one concentration for all orders."""
    return estimate(
        TrieCounts.from_rows(rows, weights, len(base)), DirichletSmoothing((concentration,) * rows.shape[1]), base
    )


class Listing(NamedTuple):
    """The sorted n-grams of one order, in interpolated form.

    P(w | u) = share(u w) + weight(u) · P(w | u without its first element)
    """

    rows: np.ndarray
    share: np.ndarray
    weight: np.ndarray  # of the n-gram as a context
    context: np.ndarray  # the place of the n-gram without its last element in the listing before


def listings(table: TrieTable) -> Iterator[Listing]:
    """A table's orders, unigrams first. Each is worked out only when it is asked for."""
    trie = table.trie
    for order in range(1, table.order + 1):
        level = trie.level(order)
        nodes, logp = np.arange(level.start, level.stop), table.logp[level].astype(np.float64)
        rows, share, context = rows_of(trie, nodes, order), linear(logp), np.zeros_like(nodes)
        if order == 3:
            links = suffix_links(trie)
        if order > 1:
            parents, suffixes = parents_of(trie, nodes), rows[:, 1] if order == 2 else links[level]
            backed_off = table.backoff[parents] + table.logp[suffixes].astype(np.float64)
            own = -np.expm1(np.float64(LN10) * (backed_off - logp))
            share, context = np.where(own > _ROUNDING, own * share, 0), parents - trie.level(order - 1).start
        backoff = table.backoff[level] if order < table.order else np.zeros(len(nodes))
        yield Listing(rows, share, linear(backoff), context)
