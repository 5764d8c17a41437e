"""Counting a corpus, shard by shard."""

from functools import partial, reduce

import numpy as np

from dirigram.counts.base import COUNTS_OF_COUNTS, count_counts
from dirigram.counts.dividing import Share, divide
from dirigram.counts.repeats import word_repeats
from dirigram.counts.sharded import ShardedCounts, StoredEntries
from dirigram.counts.windows import count_windows
from dirigram.runtime.progress import progress
from dirigram.shards.corpus import Corpus
from dirigram.shards.plan import Partitioned, Plan, addressed_to, most_tokens, plan_shards, send_windows, token_bytes
from dirigram.shards.store import Store, discard, join


def _narrowed(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)), copy=False)


def _count_shard(
    store: Store, order: int, words: int, task: tuple[range, Share]
) -> list[tuple[StoredEntries, np.ndarray]]:
    first_words, share = task
    results = []
    for entries in share.with_prefixes(count_windows(join(share.windows), order, first_words, words)):
        distinct = {id(array): array for array in entries}  # at the top order, `continuations` is `count`
        small = set(map(id, (entries.count, entries.continuations, entries.repeats)))
        kept = {key: store.keep(_narrowed(array) if key in small else array) for key, array in distinct.items()}
        results.append((StoredEntries(*(kept[id(array)] for array in entries)), count_counts(entries.continuations)))
    return results


def _divided(
    corpus: Corpus, order: int, plan: Plan, windows: list[Partitioned]
) -> tuple[Plan, dict[int, Share], list[int]]:
    """The plan once oversized bigrams are divided, the shares of those by shard, and the size of every shard."""
    workspace, limit = corpus.workspace, most_tokens(corpus.workspace, order)
    box_sizes = reduce(np.add, (np.diff(each.offsets) for each in windows))
    oversized = np.flatnonzero((box_sizes > limit) & (np.diff(plan.cuts) == 1)).tolist()
    step = partial(divide, workspace.store, order, corpus.vocabulary_size, limit)
    divided = dict(zip(oversized, workspace.map(step, (addressed_to(box, windows) for box in oversized)), strict=True))
    boxes = np.repeat(plan.box, [len(divided[box]) if box in divided else 1 for box in range(plan.count)])
    shared, sizes, shares = plan.shared[boxes], box_sizes[boxes].tolist(), {}
    for box in divided:
        for shard, share in enumerate(divided[box], int(np.searchsorted(boxes, box))):
            shares[shard], sizes[shard] = share, sum(map(len, share.windows))
            if earlier := sum(prefix is None for prefix in share.prefixes):
                shared[shard] = 1 + earlier
    return plan._replace(box=boxes, shared=shared), shares, sizes


def count_corpus(corpus: Corpus, order: int, detailed: bool = False) -> ShardedCounts:
    """`detailed` also counts repeats."""
    workspace, plan = corpus.workspace, plan_shards(corpus, order)
    parts: dict[int, list[StoredEntries]] = {k: [] for k in range(2, order + 1)}
    counts_of_counts = np.zeros((order, COUNTS_OF_COUNTS), np.int64)
    if order > 1:
        windows = send_windows(corpus, plan, order, detailed)
        plan, shares, sizes = _divided(corpus, order, plan, windows)
        tasks = (
            (plan.first_words(shard), shares.get(shard) or Share(addressed_to(box, windows)))
            for shard, box in enumerate(plan.box)
        )
        step = partial(_count_shard, workspace.store, order, corpus.vocabulary_size)
        results = workspace.map(step, tasks, [size * token_bytes(order) for size in sizes])
        for result in progress(results, description="counting", total=plan.count):
            for k, (part, part_counts) in enumerate(result, 2):
                parts[k].append(part)
                counts_of_counts[k - 1] += part_counts
        discard([*(each.rows for each in windows), *(part for share in shares.values() for part in share.windows)])
        windows.clear()
        shares.clear()
    repeats = word_repeats(corpus) if detailed else None
    return ShardedCounts(workspace, plan, parts, counts_of_counts, corpus.counts, repeats)
