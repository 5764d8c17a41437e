"""The one estimator: from counts to the arrays of a table, in memory or straight into a model file."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dirigram.counts.base import Block, NgramCounts, Run
from dirigram.ids import BOS, NEVER, UNK, index_dtype
from dirigram.runtime.pages import Receipt, complete_pages, write_whole_pages
from dirigram.runtime.paging import column
from dirigram.shards.store import Stored, load
from dirigram.shards.workspace import Cluster
from dirigram.smoothing.rule import Smoothed, Smoothing, family_bounds, smooth
from dirigram.tables.logarithms import log10
from dirigram.tables.trie import TrieTable

Allocate = Callable[[int, Any], Any]  # as `ModelWriter.reserve`: what it gives takes slice assignment


class Estimate(NamedTuple):
    table: dict[str, Any]  # as `TrieTable.to_tree`
    counts: dict[str, Any]  # as `Training.counts`
    smoothing: Smoothing  # with the numbers that it took from the counts
    listed_words: np.ndarray  # the mask of those that pass the unigram cut-off


class _Layout(NamedTuple):
    """Where results go."""

    arrays: dict[str, Any]  # those that are still to be filled
    cutoffs: tuple[int, ...]
    new_ids: Stored | None  # under a unigram cut-off: how many listed words come before each word, and in all
    on_cluster: bool  # several machines write into one file


def uniform_base(vocabulary_size: int) -> np.ndarray:
    """The same probability for every id but <s>."""
    base = np.full(vocabulary_size, 1 / (vocabulary_size - 1))
    base[BOS] = 0
    return base


def smooth_words(
    counts: NgramCounts, smoothing: Smoothing, base: np.ndarray, listed: np.ndarray | None = None
) -> tuple[Smoothed, np.ndarray]:
    """The unigrams, and log10 probabilities that are right even where a long word's base underflows float32."""
    base = smoothing.base(base)
    if listed is not None:
        base = base * listed / base[listed].sum()
    words = smooth(smoothing, counts.root(base), listed)
    logp = log10(np.where(words.probability < 1e-30, base * float(words.backoff[0]), words.probability))
    logp[BOS] = NEVER
    return words, logp


def _smooth_block(
    smoothing: Smoothing, layout: _Layout, block: Block, first_nodes: tuple[int, int]
) -> tuple[np.ndarray, list[Receipt]]:
    """`first_nodes` are the nodes of the block's first listed context and first listed entry."""
    level, (first_context, first_entry) = block.level, first_nodes
    context_cutoff, cutoff = layout.cutoffs[level.order - 2 : level.order]
    listed = block.count > cutoff if cutoff else None
    probability, backoff, total = smooth(smoothing, level, listed, block.missing)
    entries: Any = slice(None) if listed is None else listed
    contexts: Any = block.context_count > context_cutoff if context_cutoff else slice(None)
    word = level.word[entries]
    if layout.new_ids is not None:
        new_ids = load(layout.new_ids)
        word = new_ids.take(word)
        if level.order == 2:
            contexts = np.diff(new_ids[block.run.contexts.start : block.run.contexts.stop + 1]) > 0
    values = {
        "word": (first_entry, word),
        "logp": (first_entry, log10(probability[entries])),
        "backoff": (first_context, log10(backoff[contexts])),
        "count": (first_entry, block.count),
        "repeats": (first_entry, block.repeats),
    }
    if "total" in layout.arrays:
        values["total"] = first_context, total[contexts]
    if "child" in layout.arrays:
        values["child"] = (
            first_context,
            family_bounds(level.context[entries], level.contexts, first_entry)[:-1][contexts],
        )
    receipts = []
    for name, array in layout.arrays.items():
        start, part = values[name]
        if layout.on_cluster:
            offset = array.offset + start * array.dtype.itemsize
            receipts.append(write_whole_pages(array.path, offset, part.astype(array.dtype, copy=False)))
        else:
            array[start : start + len(part)] = part
    return probability, receipts


def _listed_before(counts: NgramCounts, order: int, cutoff: int, places: list[int]) -> list[int]:
    """How many n-grams of an order pass the cut-off before each of some ascending places."""
    if not cutoff:
        return places
    before, start = np.zeros(len(places), np.int64), 0
    for part in counts.occurrences(order):
        before += np.searchsorted(np.flatnonzero(part > cutoff) + start, places)
        start += len(part)
    return before.tolist()


def _number_nodes(
    counts: NgramCounts, cutoffs: tuple[int, ...], new_ids: np.ndarray
) -> tuple[list[int], dict[Run, tuple[int, int]]]:
    """The first node of each order, and those of each run's first listed context and entry."""
    starts, first_nodes = [0, int(new_ids[-1])], {}
    for order in range(2, counts.order + 1):
        runs = counts.runs(order)
        places = [run.contexts.start for run in runs]
        contexts = (
            new_ids[places].tolist() if order == 2 else _listed_before(counts, order - 1, cutoffs[order - 2], places)
        )
        places = [0, *(run.entries.stop for run in runs)]
        entries = _listed_before(counts, order, cutoffs[order - 1], places)
        for run, context, entry in zip(runs, contexts, entries, strict=False):
            first_nodes[run] = starts[-2] + context, starts[-1] + entry
        starts.append(starts[-1] + entries[-1])
    return starts, first_nodes


def estimate_arrays(
    counts: NgramCounts,
    smoothing: Smoothing,
    base: np.ndarray | None = None,
    cutoffs: Sequence[int] | None = None,
    keep_counts: bool = False,
    allocator: Callable[[int], Allocate | None] = lambda size: None,
) -> Estimate:
    """`base` is the prior mean of the unigrams. An n-gram seen no more often than its order's cut-off is not listed.

    `allocator` is told a bound on the bytes of the result. It says where they go, or gives None for memory.
    """
    cutoffs, smoothing = tuple(cutoffs or (0,) * counts.order), smoothing.prepared(counts.counts_of_counts)
    listed = counts.word_counts > (cutoffs[0] or -1)  # without a cut-off, words that were never seen pass too
    listed[: UNK + 1] = True
    new_ids = np.concatenate([[0], np.cumsum(listed)]).astype(np.uint32)
    starts, first_nodes = _number_nodes(counts, cutoffs, new_ids)
    size, contexts, nodes = starts[1], starts[-2], starts[-1]

    base = uniform_base(len(listed)) if base is None else base
    words, logp = smooth_words(counts, smoothing, base, listed if cutoffs[0] else None)
    columns = {  # each one's length and type, and the values that no block writes, from a position
        "word": (nodes, np.uint32, 0, np.arange(size, dtype=np.uint32)),
        "child": (contexts + 1, index_dtype(nodes), contexts, np.array([nodes])),
        "logp": (nodes, np.float32, 0, logp[listed]),
        "backoff": (contexts, np.float32, 0, logp[:0]),
    }
    is_whole = counts.is_complete and not any(cutoffs)
    for name, of_words in ("count", counts.word_counts), ("repeats", counts.word_repeats):
        if keep_counts and is_whole and of_words is not None:
            columns[name] = nodes, index_dtype(int(counts.word_counts.max())), 0, of_words
    if keep_counts and (smoothing.keeps_totals or not is_whole):
        columns["total"] = contexts + 1, np.float32, contexts, words.total
    allocate = allocator(28 * nodes)
    kept, new = {} if allocate or any(cutoffs) else counts.kept_arrays(), dict[str, Any]()
    for name, (length, dtype, start, values) in columns.items():
        if name not in kept:
            new[name] = (allocate or column)(length, dtype)
            new[name][start : start + len(values)] = values

    stored_ids = counts.workspace.store.keep(new_ids) if cutoffs[0] else None
    layout = _Layout(new, cutoffs, stored_ids, isinstance(counts.workspace, Cluster))
    receipts = counts.sweep(words.probability, partial(_smooth_block, smoothing, layout), first_nodes.__getitem__)
    complete_pages(chain.from_iterable(receipts))
    table = {"starts": starts} | {name: (kept | new)[name] for name in columns}
    beside: dict[str, Any] = {name: table.pop(name) for name in ("count", "repeats", "total") if name in table}
    return Estimate(table, beside, smoothing, listed)


def estimate(counts: NgramCounts, smoothing: Smoothing, base: np.ndarray | None = None) -> TrieTable:
    """A table in memory."""
    return TrieTable.from_tree(estimate_arrays(counts, smoothing, base).table, verify=False)
