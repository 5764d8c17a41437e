"""The smoothing step: from counts to probabilities, one order after another."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from dirigram.ngram.estimate import root_level, variety_of
from dirigram.ngram.ids import BOS, NEVER
from dirigram.ngram.routing import address_messages, deliver
from dirigram.ngram.smoothing.rule import Detail, Level, Smoothing, smooth, smooth_unigrams
from dirigram.progress import progress
from dirigram.training.count import Counted, Part
from dirigram.training.shards import Mailbag, Plan, addressed_to, token_bytes
from dirigram.training.store import Store, Stored, discard, join, load, rows_between


class Task(NamedTuple):
    """Whole contexts of one order: one shard's, or the one context that several shards share."""

    order: int
    shards: range
    parts: list[Part]
    context_counts: Stored  # how often each context occurs
    shorter: Part | None  # the contexts, as entries of the order below; none for bigrams
    lower: list[Stored]  # for bigrams the unigram probabilities, and above them the messages from the order below
    attachment: Any = None  # for whoever uses the result


class Smoothed(NamedTuple):
    task: Task
    level: Level
    count: np.ndarray  # type: ignore[assignment]  # whole numbers, which the level's float32 ones are not beyond 2^24
    repeats: np.ndarray
    listed: np.ndarray | None  # the entries that pass the cut-off, if there is one
    probability: np.ndarray
    backoff: np.ndarray


def word_level(counted: Counted, base: np.ndarray) -> Level:
    return root_level(counted.word_counts, counted.word_tables, base, counted.word_repeats, counted.traits)


def smooth_words(counted: Counted, smoothing: Smoothing, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unigrams' probabilities and their log10. Words under the cut-off leave the base too."""
    listed = counted.listed_words if counted.cutoffs[0] else None
    if listed is not None:
        base = base * listed / base[listed].sum()
    probability, logp = smooth_unigrams(smoothing, word_level(counted, base), base, listed)
    logp[BOS] = NEVER
    return probability, logp


def _joined(arrays: Sequence[Stored]) -> np.ndarray:
    if len(arrays) == 1:
        return load(arrays[0]).astype(np.uint32, copy=False)
    return np.concatenate(list(map(load, arrays)), dtype=np.uint32)


def _detail(task: Task, first_word: int, repeats: np.ndarray, traits: np.ndarray) -> Detail:
    if task.shorter is None:
        words = np.arange(first_word, first_word + len(task.context_counts), dtype=np.uint32)
        return Detail(repeats.astype(np.float32), words, words, np.ones(len(words), np.float32), traits)
    sizes = np.diff(load(task.shorter.firsts))
    first_words = np.arange(first_word, first_word + len(sizes), dtype=np.uint32).repeat(sizes)
    variety = variety_of(load(task.shorter.tables), load(task.shorter.count))
    return Detail(repeats.astype(np.float32), first_words, load(task.shorter.word), variety, traits)


def _smooth_task(
    store: Store,
    plan: Plan,
    cutoffs: tuple[int, ...],
    traits: Stored | None,
    smoothing: Smoothing,
    use: Callable[[Smoothed], Any],
    task: Task,
) -> tuple[Any, list[Mailbag]]:
    order, first_word = task.order, plan.first_words(task.shards[0]).start
    context, word, count, tables = (_joined(arrays) for arrays in list(zip(*task.parts, strict=True))[:4])
    if order == 2:
        lower = load(task.lower[0]).take(word)
    else:
        lower = deliver(join(task.lower), load(task.parts[0].firsts), first_word)
    counts = count.astype(np.float32), tables.astype(np.float32)
    repeats = _joined([part.repeats for part in task.parts])
    detail = None if traits is None else _detail(task, first_word, repeats, load(traits))
    level = Level(order, len(task.context_counts), context, word, *counts, lower, detail)
    listed = count > cutoffs[order - 1] if cutoffs[order - 1] else None
    probability, backoff = smooth(smoothing, level, listed)
    mail = []
    if order < len(cutoffs):
        bounds = pairwise(accumulate((len(part.word) for part in task.parts), initial=0))
        for part, (start, stop) in zip(task.parts, bounds, strict=True):
            sender = probability[start:stop], _joined([part.left]), load(part.firsts), first_word
            messages, offsets = address_messages(*sender, plan.router())
            mail.append(Mailbag(store.keep(messages), offsets))
    return use(Smoothed(task, level, count, repeats, listed, probability, backoff)), mail


def _tasks(counted: Counted, order: int, unigrams: Stored, mail: list[Mailbag]) -> Iterator[Task]:
    plan, parts = counted.plan, counted.parts[order]
    if order == 2:
        for shards in plan.groups():
            words = plan.first_words(shards[0])
            context_counts = counted.word_counts[words.start : words.stop]
            yield Task(order, shards, parts[shards.start : shards.stop], context_counts, None, [unigrams])
        return
    for box, groups in groupby(plan.groups(order), lambda shards: int(plan.box[shards.start])):
        messages, start = addressed_to(box, mail), 0  # in the order of the box's entries
        for shards in groups:
            own, shorter = parts[shards.start : shards.stop], counted.parts[order - 1][shards.start]
            stop = start + sum(len(part.word) for part in own)
            yield Task(order, shards, own, shorter.count, shorter, rows_between(messages, start, stop))
            start = stop


def smooth_shards(
    counted: Counted,
    smoothing: Smoothing,
    unigrams: np.ndarray,
    use: Callable[[Smoothed], Any],
    attach: Callable[[int, int], Any] = lambda order, shard: None,
) -> Iterator[Any]:
    """Smooth every order from 2 up, and yield what the picklable `use` makes of each task where the task ran.

    `attach` gives the attachment of each task, once all results of the order below have been taken.
    """
    workspace, plan = counted.workspace, counted.plan
    traits = None if counted.traits is None else workspace.store.keep(counted.traits)
    step = partial(_smooth_task, workspace.store, plan, counted.cutoffs, traits, smoothing, use)
    stored_unigrams = workspace.store.keep(unigrams)
    mail: list[Mailbag] = []
    with progress(description="smoothing", total=(counted.order - 1) * plan.count) as bar:
        for order in range(2, counted.order + 1):
            sent: list[Mailbag] = []
            sizes = [len(part.word) for part in counted.parts[order]]
            needs = [sum(sizes[shards.start : shards.stop]) * token_bytes(0) for shards in plan.groups(order)]
            planned = _tasks(counted, order, stored_unigrams, mail)
            tasks = (task._replace(attachment=attach(task.order, task.shards[0])) for task in planned)
            for result, bags in workspace.map(step, tasks, needs):
                sent += bags
                bar.update(len(bags) or 1)
                yield result
            discard(bag.rows for bag in mail)
            discard(array for part in counted.parts.pop(order - 1, ()) for array in part)
            mail = sent
        discard(array for part in counted.parts.pop(counted.order, ()) for array in part)
