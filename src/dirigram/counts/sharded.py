"""Counts in shards, which may wait in files and be smoothed on a cluster. Only suffixes' probabilities cross shards."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from dirigram.counts.base import Block, Level, NgramCounts, Run, Visit, count_counts
from dirigram.counts.detail import Detail, variety_of
from dirigram.ids import BOS
from dirigram.runtime.progress import progress
from dirigram.shards.plan import Partitioned, Plan, addressed_to, token_bytes
from dirigram.shards.routing import address_messages, deliver
from dirigram.shards.store import Store, Stored, discard, join, load, rows_between
from dirigram.shards.workspace import Workspace


class StoredEntries(NamedTuple):
    """`ShardEntries` in the store. Each array of counts has the narrowest type that holds it."""

    context: Stored
    word: Stored
    count: Stored  # type: ignore[assignment]
    continuations: Stored
    left: Stored
    firsts: Stored
    repeats: Stored


class _Task(NamedTuple):
    """One shard's contexts of one order, or the one context that several shards share."""

    run: Run
    first_word: int
    parts: list[StoredEntries]
    context_count: Stored
    shorter: StoredEntries | None  # the contexts, as entries of the order below; none for bigrams
    lower: list[Stored]  # for bigrams the unigram probabilities, and above them the messages from the order below
    attachment: Any = None


class ShardedCounts(NgramCounts):
    """`parts` holds the orders from 2, each by shard. `counts_of_counts` is filled in but for the unigrams."""

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        parts: dict[int, list[StoredEntries]],
        counts_of_counts: np.ndarray,
        word_counts: np.ndarray,
        word_repeats: np.ndarray | None = None,
    ) -> None:
        self.workspace, self.order, self._plan, self._parts = workspace, len(parts) + 1, plan, parts
        self.word_counts, self.word_repeats, self.counts_of_counts = word_counts, word_repeats, counts_of_counts
        self.word_continuations, self.followers = word_counts.copy(), np.zeros_like(word_counts)
        if parts:
            batches = [parts[2][start :: workspace.threads] for start in range(min(workspace.threads, plan.count))]
            self.word_continuations = sum(workspace.map(partial(_bigram_ends, len(word_counts)), batches))  # type: ignore[assignment]
            for shard, part in enumerate(parts[2] if word_repeats is not None else ()):
                words = plan.first_words(shard)
                self.followers[words.start : words.stop] += np.diff(load(part.firsts))
        self.word_continuations[BOS] = 0
        counts_of_counts[0] = count_counts(self.word_continuations)
        self._starts = {k: list(accumulate((len(part.word) for part in parts[k]), initial=0)) for k in parts}

    def runs(self, order: int) -> list[Run]:
        runs, entries = [], self._starts[order]
        for shards in self._plan.groups(order):
            first = shards.start
            contexts = self._plan.first_words(first) if order == 2 else range(*self._starts[order - 1][first:][:2])
            runs.append(Run(order, contexts, range(entries[first], entries[shards.stop])))
        return runs

    def occurrences(self, order: int) -> Iterator[np.ndarray]:
        return (load(part.count) for part in self._parts[order])

    def sweep(self, unigrams: np.ndarray, visit: Visit, attach: Callable[[Run], Any]) -> Iterator[Any]:
        store, messages = self.workspace.store, list[Partitioned]()
        traits = None if self.traits is None else store.keep(self.traits)
        step, stored_unigrams = partial(_visit, store, self._plan, self.order, traits, visit), store.keep(unigrams)
        with progress(description="smoothing", total=(self.order - 1) * self._plan.count) as bar:
            for order in range(2, self.order + 1):
                sent: list[Partitioned] = []
                needs = [len(run.entries) * token_bytes(0) for run in self.runs(order)]
                planned = self._tasks(order, stored_unigrams, messages)
                tasks = (task._replace(attachment=attach(task.run)) for task in planned)
                for result, outgoing in self.workspace.map(step, tasks, needs):
                    sent += outgoing
                    bar.update(len(outgoing) or 1)
                    yield result
                discard(each.rows for each in messages)
                discard(array for part in self._parts.pop(order - 1, ()) for array in part)
                messages = sent
            discard(array for part in self._parts.pop(self.order, ()) for array in part)

    def _tasks(self, order: int, unigrams: Stored, messages: list[Partitioned]) -> Iterator[_Task]:
        plan, planned = self._plan, zip(self._plan.groups(order), self.runs(order), strict=True)
        for box, groups in groupby(planned, lambda group: int(plan.box[group[0].start])):
            received, start = addressed_to(box, messages), 0  # in the order of the box's entries
            for shards, run in groups:
                first_word, parts = plan.first_words(shards.start).start, self._parts[order][shards.start : shards.stop]
                if order == 2:
                    context_count = self.word_counts[run.contexts.start : run.contexts.stop]
                    yield _Task(run, first_word, parts, context_count, None, [unigrams])
                else:
                    shorter, stop = self._parts[order - 1][shards.start], start + len(run.entries)
                    yield _Task(run, first_word, parts, shorter.count, shorter, rows_between(received, start, stop))
                    start = stop


def _bigram_ends(vocabulary_size: int, bigrams: Sequence[StoredEntries]) -> np.ndarray:
    ends = np.zeros(vocabulary_size, np.int64)
    for part in bigrams:
        np.add.at(ends, load(part.word), 1)
    return ends


def _joined(arrays: Sequence[Stored]) -> np.ndarray:
    if len(arrays) == 1:
        return load(arrays[0]).astype(np.uint32, copy=False)
    return np.concatenate(list(map(load, arrays)), dtype=np.uint32)


def _detail(task: _Task, repeats: np.ndarray, context_count: np.ndarray, traits: np.ndarray) -> Detail:
    if task.shorter is None:
        words = np.arange(task.first_word, task.first_word + len(context_count), dtype=np.uint32)
        return Detail(repeats.astype(np.float32), words, words, np.ones(len(words), np.float32), traits)
    sizes = np.diff(load(task.shorter.firsts))
    first_words = np.arange(task.first_word, task.first_word + len(sizes), dtype=np.uint32).repeat(sizes)
    variety = variety_of(load(task.shorter.continuations), context_count)
    return Detail(repeats.astype(np.float32), first_words, load(task.shorter.word), variety, traits)


def _visit(
    store: Store, plan: Plan, top: int, traits: Stored | None, visit: Visit, task: _Task
) -> tuple[Any, list[Partitioned]]:
    order, context_count = task.run.order, load(task.context_count)
    context, word, count, continuations = (_joined(arrays) for arrays in list(zip(*task.parts, strict=True))[:4])
    if order == 2:
        lower = load(task.lower[0]).take(word)
    else:
        lower = deliver(join(task.lower), load(task.parts[0].firsts), task.first_word)
    repeats = _joined([part.repeats for part in task.parts])
    detail = None if traits is None else _detail(task, repeats, context_count, load(traits))
    counts = count.astype(np.float32), continuations.astype(np.float32)
    opening = 0 if task.first_word != BOS else 1 if task.shorter is None else int(load(task.shorter.firsts)[1])
    level = Level(order, len(context_count), context, word, *counts, lower, detail, opening)
    probability, result = visit(Block(task.run, level, count, repeats, context_count), task.attachment)
    outgoing = []
    if order < top:
        bounds = pairwise(accumulate((len(part.word) for part in task.parts), initial=0))
        for part, (start, stop) in zip(task.parts, bounds, strict=True):
            sender = probability[start:stop], _joined([part.left]), load(part.firsts), task.first_word
            messages, offsets = address_messages(*sender, plan.router())
            outgoing.append(Partitioned(store.keep(messages), offsets))
    return result, outgoing
