"""A back-off table from counts that are already in memory. They may be weighted and fractional."""

from collections.abc import Iterator

import numpy as np

from dirigram.ngram.ids import BOS, NEVER
from dirigram.ngram.links import parents_of_span, suffix_links
from dirigram.ngram.rows import trie_from_rows
from dirigram.ngram.smoothing.rule import Detail, Level, Smoothing, add_at, log10, smooth, smooth_unigrams, spectrum_of
from dirigram.ngram.table import Table, Trie
from dirigram.threads import parallel_map

_SPAN = 1 << 17  # entries in one task


def uniform_base(vocabulary_size: int) -> np.ndarray:
    """The same probability for every id but <s>."""
    base = np.full(vocabulary_size, 1 / (vocabulary_size - 1))
    base[BOS] = 0
    return base


def root_level(
    count: np.ndarray,
    tables: np.ndarray,
    base: np.ndarray,
    repeats: np.ndarray | None = None,
    traits: np.ndarray | None = None,
) -> Level:
    """The unigrams, as the entries of the empty context. <s> is never predicted, so its counts are dropped."""
    count, tables = count.astype(np.float32), tables.astype(np.float32)
    count[BOS] = tables[BOS] = 0
    words = np.arange(len(base), dtype=np.uint32)
    detail = None
    if repeats is not None and traits is not None:
        detail = Detail(repeats.astype(np.float32), words[:1], words[:1], np.ones(1, np.float32), traits)
    return Level(1, 1, np.zeros_like(words), words, count, tables, base.astype(np.float32), detail)


def variety_of(tables: np.ndarray, count: np.ndarray) -> np.ndarray:
    """`Detail.variety` of contexts of two or more words. That of one word is among its traits, and counts as 1."""
    return tables.astype(np.float32) / count.astype(np.float32)


def _context_spans(trie: Trie, order: int) -> Iterator[slice]:
    """The contexts of one order, in runs with about the same number of entries."""
    contexts, entries = trie.level(order - 1), trie.level(order)
    marks = np.arange(entries.start + _SPAN, entries.stop, _SPAN).astype(trie.child.dtype)
    cuts = sorted({contexts.start, *np.searchsorted(trie.child, marks).tolist(), contexts.stop})
    return map(slice, cuts, cuts[1:])


def estimate(
    trie: Trie,
    counts: np.ndarray,
    smoothing: Smoothing,
    base: np.ndarray | None = None,
    links: np.ndarray | None = None,
) -> Table:
    """Smooth one count for each node. `base` is the prior mean of the unigrams, and `links` the suffix links."""
    base = uniform_base(trie.vocabulary_size) if base is None else base
    links = suffix_links(trie) if links is None else links
    counts = counts.astype(np.float32)
    longer = slice(trie.vocabulary_size, None)
    tables = np.zeros(len(counts))
    add_at(tables, links[longer], np.minimum(counts[longer], 1))
    tables = np.where(tables > 0, tables.astype(np.float32), counts)
    tables[BOS] = 0
    orders = range(1, trie.order + 1)
    smoothing = smoothing.prepared(np.array([spectrum_of(tables[trie.level(order)]) for order in orders]))

    probability, logp = np.empty((2, len(counts)), np.float32)
    backoff = np.empty(trie.starts[-2], np.float32)
    words = trie.level(1)
    probability[words], logp[words] = smooth_unigrams(smoothing, root_level(counts[words], tables[words], base), base)
    logp[BOS] = NEVER

    def smooth_span(task: tuple[int, slice]) -> None:
        order, contexts = task
        span = slice(int(trie.child[contexts.start]), int(trie.child[contexts.stop]))
        parents = parents_of_span(trie, span) if span.stop > span.start else np.empty(0, np.int64)
        context = (parents - contexts.start).astype(np.uint32)
        entries = trie.word[span], counts[span], tables[span], probability.take(links[span])
        probability[span], weights = smooth(smoothing, Level(order, contexts.stop - contexts.start, context, *entries))
        logp[span], backoff[contexts] = log10(probability[span]), log10(weights)

    for order in orders[1:]:
        list(parallel_map(smooth_span, [(order, contexts) for contexts in _context_spans(trie, order)]))
    return Table(trie, logp, backoff)


def count_events(
    rows: np.ndarray, weights: np.ndarray | None, vocabulary_size: int
) -> tuple[Trie, np.ndarray, np.ndarray]:
    """The trie of some rows, the weight of the rows that end in each of its nodes, and its suffix links."""
    width = rows.shape[1]
    trie, nodes = trie_from_rows([*(rows[:0, :k] for k in range(1, width)), rows], vocabulary_size)
    links = suffix_links(trie)
    counts = np.bincount(nodes[-1], weights, len(links)).astype(np.float64)
    for order in range(width, 1, -1):
        add_at(counts, links[trie.level(order)], counts[trie.level(order)].astype(np.float32))
    return trie, counts, links


def estimate_events(
    rows: np.ndarray,
    weights: np.ndarray | None,
    vocabulary_size: int,
    smoothing: Smoothing,
    base: np.ndarray | None = None,
) -> Table:
    """P(last column | earlier columns), backing off by dropping the first column. Ask it with `Table.conditional`."""
    trie, counts, links = count_events(rows, weights, vocabulary_size)
    return estimate(trie, counts, smoothing, base, links)
