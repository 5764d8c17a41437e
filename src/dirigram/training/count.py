"""The counting step: from a corpus to each shard's n-grams."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from dirigram.ngram.counting import count_windows
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.smoothing.features import word_traits
from dirigram.ngram.smoothing.rule import SPECTRUM_SIZE, spectrum_of
from dirigram.progress import progress
from dirigram.training.corpus import Corpus
from dirigram.training.dividing import Share, divide
from dirigram.training.repeats import word_repeats
from dirigram.training.shards import Mailbag, Plan, addressed_to, mail_windows, most_tokens, plan_shards, token_bytes
from dirigram.training.store import Store, Stored, discard, join, load
from dirigram.training.workspace import Workspace


class Part(NamedTuple):
    """A shard's `Entries` of one order, in the store. Each array of counts has the narrowest type that holds it."""

    context: Stored
    word: Stored
    count: Stored  # type: ignore[assignment]
    tables: Stored
    left: Stored
    firsts: Stored
    repeats: Stored


class Counted(NamedTuple):
    """All counts of a corpus. Smoothing uses them up."""

    workspace: Workspace
    plan: Plan
    cutoffs: tuple[int, ...]  # for each order: n-grams seen this often or less are not listed
    word_counts: np.ndarray
    word_tables: np.ndarray
    parts: dict[int, list[Part]]  # by order from 2, then by shard
    listed: np.ndarray  # [k - 2, shard]: the k-grams that pass their cut-off
    spectrum: np.ndarray  # what `Smoothing.prepared` takes
    word_repeats: np.ndarray | None  # these two only if counted in detail
    traits: np.ndarray | None

    @property
    def order(self) -> int:
        return len(self.cutoffs)

    @property
    def listed_words(self) -> np.ndarray:
        """Which words pass the unigram cut-off. Without one, words that were never seen pass too."""
        listed = self.word_counts > (self.cutoffs[0] or -1)
        listed[: UNK + 1] = True
        return listed


def _narrowed(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)), copy=False)


def _count_shard(
    store: Store, cutoffs: tuple[int, ...], vocabulary_size: int, task: tuple[range, Share]
) -> list[tuple[Part, int, np.ndarray]]:
    first_words, share = task
    results = []
    counted = share.with_prefixes(count_windows(join(share.windows), len(cutoffs), first_words, vocabulary_size))
    for entries, cutoff in zip(counted, cutoffs[1:], strict=True):
        distinct = {id(array): array for array in entries}  # at the top order, `tables` is `count`
        small = set(map(id, (entries.count, entries.tables, entries.repeats)))
        kept = {key: store.keep(_narrowed(array) if key in small else array) for key, array in distinct.items()}
        listed = int(np.count_nonzero(entries.count > cutoff))
        results.append((Part(*(kept[id(array)] for array in entries)), listed, spectrum_of(entries.tables)))
    return results


def _word_tables(vocabulary_size: int, bigrams: Sequence[Part]) -> np.ndarray:
    """A word has one table for each distinct bigram that ends in it."""
    tables = np.zeros(vocabulary_size, np.int64)
    for part in bigrams:
        np.add.at(tables, load(part.word), 1)
    return tables


def _divided(corpus: Corpus, order: int, plan: Plan, mail: list[Mailbag]) -> tuple[Plan, dict[int, Share], list[int]]:
    """The plan once oversized bigrams are divided, the shares of those by shard, and the size of every shard."""
    workspace, limit = corpus.workspace, most_tokens(corpus.workspace, order)
    box_sizes = reduce(np.add, (np.diff(bag.offsets) for bag in mail))
    oversized = np.flatnonzero((box_sizes > limit) & (np.diff(plan.cuts) == 1)).tolist()
    step = partial(divide, workspace.store, order, corpus.vocabulary_size, limit)
    divided = dict(zip(oversized, workspace.map(step, (addressed_to(box, mail) for box in oversized)), strict=True))
    boxes = np.repeat(plan.box, [len(divided[box]) if box in divided else 1 for box in range(plan.count)])
    shared, sizes, shares = plan.shared[boxes], box_sizes[boxes].tolist(), {}
    for box in divided:
        for shard, share in enumerate(divided[box], int(np.searchsorted(boxes, box))):
            shares[shard], sizes[shard] = share, sum(map(len, share.windows))
            if earlier := sum(prefix is None for prefix in share.prefixes):
                shared[shard] = 1 + earlier
    return plan._replace(box=boxes, shared=shared), shares, sizes


def count_corpus(corpus: Corpus, order: int, cutoffs: Sequence[int] | None = None, detailed: bool = False) -> Counted:
    """`detailed` adds what `Smoothing.detailed` asks for."""
    workspace, words = corpus.workspace, corpus.vocabulary_size
    cutoffs = tuple(cutoffs or (0,) * order)
    plan = plan_shards(corpus, order)
    mail = mail_windows(corpus, plan, order, detailed) if order > 1 else []
    plan, shares, sizes = _divided(corpus, order, plan, mail) if mail else (plan, {}, [])
    parts: dict[int, list[Part]] = {k: [] for k in range(2, order + 1)}
    listed, spectrum = np.zeros((order - 1, plan.count), np.int64), np.zeros((order, SPECTRUM_SIZE), np.int64)
    word_tables, followers = corpus.counts.copy(), np.zeros(words, np.int64)
    if order > 1:
        tasks = (
            (plan.first_words(shard), shares.get(shard) or Share(addressed_to(box, mail)))
            for shard, box in enumerate(plan.box)
        )
        step = partial(_count_shard, workspace.store, cutoffs, words)
        results = workspace.map(step, tasks, [size * token_bytes(order) for size in sizes])
        for shard, result in enumerate(progress(results, description="counting", total=plan.count)):
            for k, (part, size, part_spectrum) in enumerate(result, 2):
                parts[k].append(part)
                listed[k - 2, shard] = size
                spectrum[k - 1] += part_spectrum
        discard([*(bag.rows for bag in mail), *(part for share in shares.values() for part in share.windows)])
        mail.clear()
        shares.clear()
        for shard, part in enumerate(parts[2] if detailed else ()):
            first_words = plan.first_words(shard)
            followers[first_words.start : first_words.stop] += np.diff(load(part.firsts))
        batches = [parts[2][start :: workspace.threads] for start in range(min(workspace.threads, plan.count))]
        word_tables = sum(workspace.map(partial(_word_tables, words), batches), np.zeros(words, np.int64))
    word_tables[BOS] = 0
    spectrum[0] = spectrum_of(word_tables)
    repeats = word_repeats(corpus) if detailed else None
    traits = None if repeats is None else word_traits(corpus.counts, repeats, word_tables, followers)
    return Counted(workspace, plan, cutoffs, corpus.counts, word_tables, parts, listed, spectrum, repeats, traits)
