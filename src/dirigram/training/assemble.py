"""Writing smoothed shards into the flat arrays of a table, in memory or straight into a model file."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dirigram.formats.pages import Receipt, complete_pages, write_whole_pages
from dirigram.ngram.estimate import uniform_base
from dirigram.ngram.ids import index_dtype
from dirigram.ngram.smoothing.rule import Smoothing, family_bounds, log10
from dirigram.ngram.table import Table
from dirigram.training.corpus import Corpus
from dirigram.training.count import Counted, count_corpus
from dirigram.training.shards import Plan
from dirigram.training.smooth import Smoothed, smooth_shards, smooth_words
from dirigram.training.store import Stored, load
from dirigram.training.workspace import Cluster

Allocate = Callable[[int, Any], Any]  # np.empty, or `ModelWriter.reserve`: what it gives takes slice assignment


class _Layout(NamedTuple):
    """Where each task's results go. Shards are ranges of n-grams, so they follow one another within an order."""

    table: dict[str, Any]
    counts: dict[str, Any]
    first_node: np.ndarray  # [k - 1, shard]: the shard's first k-gram
    cutoffs: tuple[int, ...]
    plan: Plan
    new_ids: Stored | None  # under a unigram cut-off: how many listed words come before each word, and in all
    on_cluster: bool  # several machines write into one file


def _write(layout: _Layout, writes: list[tuple[Any, int, np.ndarray]]) -> list[Receipt]:
    """Put values into arrays, each from a given position. A cluster's arrays are sections of a file."""
    receipts = []
    for array, start, values in writes:
        if layout.on_cluster:
            offset = array.offset + int(start) * array.dtype.itemsize
            receipts.append(write_whole_pages(array.path, offset, values.astype(array.dtype, copy=False)))
        else:
            array[start : start + len(values)] = values
    return receipts


def _write_task(layout: _Layout, smoothed: Smoothed) -> list[Receipt]:
    task, level, count, repeats, listed, probability, backoff = smoothed
    context, word, order, shard = level.context, level.word, task.order, task.shards[0]
    node, first_context = layout.first_node[order - 1, shard], layout.first_node[order - 2, shard]
    if listed is not None:
        context, word, probability = context[listed], word[listed], probability[listed]
    child = family_bounds(context, level.contexts, node)[:-1]
    listed_contexts = load(task.context_counts) > layout.cutoffs[order - 2] if layout.cutoffs[order - 2] else None
    if layout.new_ids is not None:
        new_ids = load(layout.new_ids)
        word = new_ids.take(word)
        if order == 2:
            words = layout.plan.first_words(shard)
            listed_contexts = np.diff(new_ids[words.start : words.stop + 1]) > 0
    if listed_contexts is not None:
        child, backoff = child[listed_contexts], backoff[listed_contexts]
    table, counts = layout.table, {"count": count, "repeats": repeats}
    writes = [
        (table["word"], node, word),
        (table["logp"], node, log10(probability)),
        (table["child"], first_context, child),
        (table["backoff"], first_context, log10(backoff)),
        *((array, node, counts[name]) for name, array in layout.counts.items()),
    ]
    return _write(layout, writes)


def table_bytes(counted: Counted) -> int:
    """A bound on the size of what `assemble` allocates."""
    return 28 * (len(counted.word_counts) + int(counted.listed.sum()))


def assemble(
    counted: Counted,
    smoothing: Smoothing,
    base: np.ndarray | None = None,
    allocate: Allocate = np.empty,
    keep_counts: bool = True,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tree of the table, and its counts by node (none under cut-offs). `smoothing` must be prepared."""
    listed_words, plan = counted.listed_words, counted.plan
    new_ids = np.concatenate([[0], np.cumsum(listed_words)]).astype(np.uint32)
    size = int(new_ids[-1])
    starts = np.cumsum([0, size, *counted.listed.sum(axis=1)]).tolist()
    first_node = np.empty((counted.order, plan.count), np.int64)
    first_node[0] = new_ids[[plan.first_words(shard).start for shard in range(plan.count)]]
    first_node[1:] = size + (np.cumsum(counted.listed) - counted.listed.ravel()).reshape(counted.listed.shape)

    nodes, contexts = starts[-1], starts[-2]
    table: dict[str, Any] = {
        "starts": starts,
        "word": allocate(nodes, np.uint32),
        "child": allocate(contexts + 1, index_dtype(nodes)),
        "logp": allocate(nodes, np.float32),
        "backoff": allocate(contexts, np.float32),
    }
    counts = {}
    if keep_counts and not any(counted.cutoffs):
        for name, of_words in (("count", counted.word_counts), ("repeats", counted.word_repeats)):
            if of_words is not None:
                counts[name] = allocate(nodes, index_dtype(int(counted.word_counts.max())))
                counts[name][:size] = of_words

    base = uniform_base(len(listed_words)) if base is None else base
    probability, logp = smooth_words(counted, smoothing, base)
    table["word"][:size], table["logp"][:size] = np.arange(size, dtype=np.uint32), logp[listed_words]
    table["child"][contexts:] = np.array([nodes])
    stored_ids = counted.workspace.store.keep(new_ids) if counted.cutoffs[0] else None
    layout = _Layout(
        table, counts, first_node, counted.cutoffs, plan, stored_ids, isinstance(counted.workspace, Cluster)
    )
    complete_pages(chain.from_iterable(smooth_shards(counted, smoothing, probability, partial(_write_task, layout))))
    return table, counts


def train_table(corpus: Corpus, order: int, smoothing: Smoothing, base: np.ndarray | None = None) -> Table:
    """All steps at once, for a table that fits in memory."""
    counted = count_corpus(corpus, order, detailed=smoothing.detailed)
    tree, _ = assemble(counted, smoothing.prepared(counted.spectrum), base, keep_counts=False)
    return Table.from_tree(tree, verify=False)
