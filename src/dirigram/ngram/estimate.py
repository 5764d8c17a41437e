"""A back-off table from counts that are already in memory. They may be weighted and fractional."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dirigram.jit import kernel, prefetch
from dirigram.ngram.ids import BOS, NEVER
from dirigram.ngram.links import parents_of, parents_of_span, spans, suffix_links
from dirigram.ngram.rows import trie_from_rows
from dirigram.ngram.smoothing.features import word_traits
from dirigram.ngram.smoothing.rule import (
    SPECTRUM_SIZE,
    Detail,
    Level,
    Smoothing,
    add_at,
    log10,
    smooth,
    smooth_unigrams,
    spectrum_of,
)
from dirigram.ngram.table import Table, Trie
from dirigram.threads import parallel_map

_SPAN = 1 << 17  # entries in one task
_AHEAD = 64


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


class Tally(NamedTuple):
    """The counts of a trie, by node, with all that smoothing derives from them. Smoothing uses it up."""

    trie: Trie
    counts: np.ndarray
    repeats: np.ndarray | None  # only for a `detailed` smoothing
    links: np.ndarray  # to suffixes
    tables: np.ndarray  # float32, below the top order
    spectrum: np.ndarray  # what `Smoothing.prepared` takes

    def tables_of(self, span: slice) -> np.ndarray:
        return self.tables[span] if span.start < len(self.tables) else self.counts[span].astype(np.float32)


def tally(trie: Trie, counts: np.ndarray, repeats: np.ndarray | None = None, links: np.ndarray | None = None) -> Tally:
    """An n-gram has a table for each longer one that ends in it, or its own count if there is none."""
    links = suffix_links(trie) if links is None else links.copy()
    tables = np.zeros(trie.starts[-2], np.float32)
    result = Tally(trie, counts, repeats, links, tables, np.zeros((trie.order, SPECTRUM_SIZE), np.int64))

    def seat(order: int) -> None:
        for span in spans(trie, order + 1) if order < trie.order else ():
            _add_scattered(tables, links[span], np.minimum(counts[span], 1).astype(np.float32))
        for span in spans(trie, order):
            seated = result.tables_of(span)
            np.copyto(seated, counts[span], "unsafe", where=seated == 0)
            if span.start == BOS:
                seated[BOS] = 0
            result.spectrum[order - 1] += spectrum_of(seated)

    list(parallel_map(seat, [*range(trie.order - 1, 0, -1), trie.order]))  # the longest tasks first
    return result


def _traits(counted: Tally) -> np.ndarray | None:
    if counted.repeats is None:
        return None
    trie, words = counted.trie, counted.trie.level(1)
    followers = np.diff(trie.child[: words.stop + 1]) if trie.order > 1 else np.zeros(words.stop)
    tables = counted.tables_of(words) * (np.arange(words.stop) != BOS)
    return word_traits(counted.counts[words], counted.repeats[words], tables, followers)


def _level(counted: Tally, order: int, contexts: slice, probability: np.ndarray, traits: np.ndarray | None) -> Level:
    trie = counted.trie
    span = slice(int(trie.child[contexts.start]), int(trie.child[contexts.stop]))
    parents = parents_of_span(trie, span) if span.stop > span.start else np.empty(0, np.int64)
    count, lower = counted.counts[span].astype(np.float32), np.empty(len(parents), np.float32)
    _take_scattered(probability, counted.links[span], lower)
    detail = None
    if counted.repeats is not None and traits is not None:
        variety = np.ones(contexts.stop - contexts.start, np.float32)
        if order > 2:
            variety = variety_of(counted.tables[contexts], counted.counts[contexts])
        last_words, repeats = trie.word[contexts].copy(), counted.repeats[span].astype(np.float32)
        detail = Detail(repeats, _first_words(trie, order - 1, contexts), last_words, variety, traits)
    context, tables = (parents - contexts.start).astype(np.uint32), counted.tables_of(span)
    return Level(order, contexts.stop - contexts.start, context, trie.word[span].copy(), count, tables, lower, detail)


def _first_words(trie: Trie, order: int, span: slice) -> np.ndarray:
    """The first word of each node in a run of one order."""
    ends = np.array([span.start, span.stop - 1])
    for _ in range(order - 1):
        ends = parents_of(trie, ends)
    words = np.arange(ends[0], ends[1] + 1, dtype=np.uint32)
    bounds = np.arange(ends[0], ends[1] + 2)
    for _ in range(order - 1):
        bounds = trie.child[bounds].astype(np.int64)
    return words.repeat(np.diff(bounds.clip(span.start, span.stop)))


def smooth_tally(counted: Tally, smoothing: Smoothing, base: np.ndarray | None = None) -> Table:
    """The table that training in shards gives for the same counts. `smoothing` must be prepared.

    Fresh memory costs as much as the arithmetic, so probabilities overwrite the links and back-offs the tables.
    """
    trie, words, traits = counted.trie, counted.trie.level(1), _traits(counted)
    base = uniform_base(trie.vocabulary_size) if base is None else base
    values, backoff = counted.links.view(np.float32), counted.tables
    if len(values) > len(trie.word):
        values = np.empty(len(trie.word), np.float32)
    repeats = None if counted.repeats is None else counted.repeats[words]
    root = root_level(counted.counts[words], counted.tables_of(words), base, repeats, traits)
    values[words], unigram_logp = smooth_unigrams(smoothing, root, base)

    def smooth_span(task: tuple[int, slice]) -> None:
        order, contexts = task
        span = slice(int(trie.child[contexts.start]), int(trie.child[contexts.stop]))
        values[span], weights = smooth(smoothing, _level(counted, order, contexts, values, traits))
        backoff[contexts] = log10(weights)

    def take_logarithms(start: int) -> None:
        values[start : start + _SPAN] = log10(values[start : start + _SPAN])

    for order in range(2, trie.order + 1):
        list(parallel_map(smooth_span, [(order, contexts) for contexts in _context_spans(trie, order)]))
    list(parallel_map(take_logarithms, range(words.stop, len(values), _SPAN)))
    values[words], values[BOS] = unigram_logp, NEVER
    return Table(trie, values, backoff)


def estimate(
    trie: Trie,
    counts: np.ndarray,
    smoothing: Smoothing,
    base: np.ndarray | None = None,
    links: np.ndarray | None = None,
) -> Table:
    """Smooth one count for each node. `base` is the prior mean of the unigrams, and `links` the suffix links."""
    counted = tally(trie, counts.astype(np.float32), links=links)
    return smooth_tally(counted, smoothing.prepared(counted.spectrum), base)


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


@kernel
def _add_scattered(sums: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    """`add_at` for places that lie all over a large array."""
    for i in range(len(places)):
        prefetch(sums, places[np.uint64(min(i + _AHEAD, len(places) - 1))])
        sums[places[i]] += values[i]


@kernel
def _take_scattered(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(places)):
        prefetch(values, places[np.uint64(min(i + _AHEAD, len(places) - 1))])
        out[i] = values[places[i]]
