"""Dividing the n-grams into shards, and bringing each shard its windows of the text."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dirigram.ids import EOS
from dirigram.runtime.progress import progress
from dirigram.shards.corpus import Chunk, Corpus
from dirigram.shards.routing import WORD_BITS, Router, cut_windows, make_router
from dirigram.shards.store import Store, Stored, load
from dirigram.shards.workspace import Workspace

NEARBY = 1000  # an occurrence is a repeat if the one before it is at most this many positions back, in the same file
_FEW_SHARDS = 128  # each pair of shards exchanges a slice, so beyond this they grow if the budget allows
_SAMPLES = 512  # bigrams drawn for each shard, to place the cuts


class Plan(NamedTuple):
    """The shards of one corpus. Rows are sent to boxes, which are ranges of bigrams.

    A box is one shard, unless it is a single bigram that is too frequent for one.
    """

    cuts: np.ndarray  # between boxes
    first_box: Stored  # of each first word
    box: np.ndarray  # of each shard
    shared: np.ndarray  # how many first words each shard has in common with the one before

    @property
    def count(self) -> int:  # type: ignore[override]
        return len(self.box)

    def router(self) -> Router:
        return Router(self.cuts.copy(), load(self.first_box))

    def first_words(self, shard: int) -> range:
        low, high = self.cuts[self.box[shard] : self.box[shard] + 2].tolist()
        return range(low >> WORD_BITS, (high - 1 >> WORD_BITS) + 1)

    def groups(self, order: int = 2) -> list[range]:
        """Runs of shards that hold whole contexts of an order."""
        starts = np.flatnonzero(self.shared < order - 1).tolist()
        return [range(start, stop) for start, stop in pairwise([*starts, self.count])]


class Partitioned(NamedTuple):
    """Rows from one step, grouped by the box that they are for."""

    rows: Stored
    offsets: np.ndarray


def partitioned(store: Store, rows: np.ndarray, boxes: np.ndarray, count: int) -> Partitioned:
    """Rows grouped by their boxes, of which there are `count`. Those of one box keep their order."""
    ranking = np.argsort(boxes.astype(np.min_scalar_type(count), copy=False), kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.bincount(boxes, minlength=count))])
    return Partitioned(store.keep(rows.take(ranking, axis=0)), offsets)


def addressed_to(box: int, sent: Sequence[Partitioned]) -> list[Stored]:
    return [part.rows[part.offsets[box] : part.offsets[box + 1]] for part in sent]


def token_bytes(order: int) -> int:
    """The most memory that any step needs for each token of its shard."""
    return 4 * order + 130


def most_tokens(workspace: Workspace, order: int) -> int:
    """The largest shard that every thread can work on at once."""
    return min(workspace.working_bytes // workspace.process_threads // token_bytes(order), 1 << 31)


def shard_size(workspace: Workspace, rows: int, order: int) -> int:
    """The size to aim at. Cuts fall between words or bigrams, so a box may come out nearly twice as large."""
    preferred = max(min(workspace.shard_tokens, max(rows // (4 * workspace.threads), 1 << 15)), 1)
    return min(max(preferred, rows // max(_FEW_SHARDS, 4 * workspace.threads)), most_tokens(workspace, order) // 2)


def _sample_bigrams(share: float, chunks: Sequence[Chunk]) -> np.ndarray:
    random, keys = np.random.default_rng(0), []
    for chunk in chunks:
        local_ids, mapping = load(chunk.local_ids), load(chunk.mapping)
        places = random.integers(len(local_ids) - 1, size=round(share * len(local_ids) + random.random() - 0.5))
        first, second = mapping.take(local_ids.take(places)), mapping.take(local_ids.take(places + 1))
        keys.append((first.astype(np.int64) << WORD_BITS | second)[first != EOS])
    return np.concatenate(keys)


def plan_shards(corpus: Corpus, order: int) -> Plan:
    """Cut the bigrams into ranges of about equal frequency."""
    size, words = shard_size(corpus.workspace, len(corpus), order), corpus.vocabulary_size
    cuts = [np.array([0, words << WORD_BITS])]
    if len(corpus) > size:
        samples = corpus.workspace.map(partial(_sample_bigrams, min(_SAMPLES / size, 1)), corpus.shares())
        sample, stride = np.sort(np.concatenate(list(samples))), min(_SAMPLES, size)
        keys = sample[stride::stride]
        frequent = np.searchsorted(sample, keys, "right") - np.searchsorted(sample, keys) > stride // 4
        first = keys >> WORD_BITS
        common = (corpus.counts[first] > size // 2) | frequent
        cuts += [first << WORD_BITS, keys[common], keys[frequent] + 1, (first[common] + 1) << WORD_BITS]
    router = make_router(np.array(sorted(set(np.concatenate(cuts).tolist())), np.int64), words)
    shared = np.minimum(router.cuts[:-1] % (1 << WORD_BITS), 1)
    return Plan(router.cuts, corpus.workspace.store.keep(router.first_box), np.arange(len(shared)), shared)


class Stretch(NamedTuple):
    """The positions start : stop of a chunk."""

    chunk: Chunk
    start: int
    stop: int
    place: int  # of the first in the whole text, with a gap between files so that nothing repeats across them

    def ids(self) -> np.ndarray:
        return self.chunk.ids(self.start, self.stop)


def batches_of(corpus: Corpus, size: int) -> Iterator[list[Stretch]]:
    """The text in batches of `size` positions, whether its chunks are tiny or one holds it all."""
    batch, room = [], size
    for chunk, offset in zip(corpus.chunks, corpus.starts, strict=False):
        start = 0
        while start < len(chunk.local_ids):
            stop = min(start + room, len(chunk.local_ids))
            batch.append(Stretch(chunk, start, stop, offset + start + chunk.source * NEARBY))
            start, room = stop, room - (stop - start)
            if not room:
                yield batch
                batch, room = [], size
    if batch:
        yield batch


def _send_windows(store: Store, plan: Plan, order: int, placed: bool, batch: list[Stretch]) -> Partitioned:
    """Inside a batch, stretches meet only between sentences. At its two ends the windows reach beyond it."""
    first, last, padding = batch[0], batch[-1], np.full(order, EOS, np.uint32)
    before = first.chunk.ids(first.start - 1, first.start) if first.start else padding[:1]
    parts = [stretch.ids() for stretch in batch]
    ids = np.concatenate([before, *parts, last.chunk.ids(last.stop, last.stop + order), padding])
    places = [
        np.arange(stop - start, dtype=np.uint32) + np.uint32(at % 2**32) for _, start, stop, at in batch if placed
    ]
    windows, offsets = cut_windows(ids, sum(map(len, parts)), order, plan.router(), np.concatenate([ids[:0], *places]))
    return Partitioned(store.keep(windows), offsets)


def send_windows(corpus: Corpus, plan: Plan, order: int, placed: bool) -> list[Partitioned]:
    """Every position's window, in text order within each shard, and with its place in the text if `placed`."""
    batches = list(batches_of(corpus, 2 * shard_size(corpus.workspace, len(corpus), order)))
    parts = corpus.workspace.map(partial(_send_windows, corpus.workspace.store, plan, order, placed), batches)
    return list(progress(parts, description="sharding", total=len(batches)))
