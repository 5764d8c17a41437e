"""From a trie to a compact table, in two passes: one chooses the codebooks, and the other writes the blocks.

Both take a run of contexts at a time and keep nothing for each n-gram but the result, so the trie may be mapped from
a file that is larger than memory.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from dirigram.errors import InputError
from dirigram.runtime.bits import PADDING
from dirigram.runtime.jit import inlined, kernel
from dirigram.runtime.limits import resident_memory
from dirigram.runtime.pages import release
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables.compact.codebooks import LIMIT, Codebook, choose_kinds, histogram
from dirigram.tables.compact.layout import BLOCK_CONTEXTS, index_bits
from dirigram.tables.compact.packing import CodedRun, packed
from dirigram.tables.compact.table import CompactTable, PackedLevel
from dirigram.tables.links import context_spans, find_children, no_node, parents_of_span
from dirigram.tables.logarithms import LN10
from dirigram.tables.normalising import power_of_ten, prefetch_suffix
from dirigram.tables.table import Table
from dirigram.tables.trie import Trie, TrieTable, frozen

Result = TypeVar("Result")

_LOSS = 0.006  # what rounding may add to the cross-entropy, in nats, if every codebook uses all of its allowance
_SMALL = 1_000_000  # n-grams. A smaller model is rounded less, since its words take much of its file.
_LEAST_ERROR, _MOST_ERROR = 0.025, 0.35  # of a codebook: the root mean square, in natural logarithms
_SLACK = 1e-3  # how far a file's rounded numbers may be from an interpolated model's
_LEAST_MASS = 1e-4  # a smaller back-off mass says no more about how often its context is used
_LEAST_USE = 0.02  # so that no value is too rare to have a code near it
_TINY = 1e-12
_KEY_LENGTHS = 33


class _Run(NamedTuple):
    """Some contexts and their entries, with the values to be coded and the cost of an error in each."""

    bounds: np.ndarray
    choices: np.ndarray
    keys: np.ndarray
    backoffs: np.ndarray
    backoff_costs: np.ndarray
    values: np.ndarray
    value_costs: np.ndarray


class _Survey(NamedTuple):
    """What the first pass learns about a level. Surveys add."""

    histograms: np.ndarray  # of the back-offs of contexts with one entry, of those of the others, and of the entries
    coded: np.ndarray  # the number of values in each
    key_lengths: np.ndarray  # of only children
    empty: int


class _NotInterpolated(Exception):
    pass


def compacted(table: Table, memory: int | None = None) -> CompactTable:
    """The same n-grams with rounded values. Past `memory` resident bytes, the pages of a mapped table are let go."""
    if isinstance(table, CompactTable):
        return table
    listed = table.listed("making a compact model")
    try:
        return _Compactor(listed, True, memory).table()
    except _NotInterpolated:
        return _Compactor(listed, False, memory).table()


class _Compactor(NamedTuple):
    source: TrieTable
    interpolated: bool
    memory: int | None

    def table(self) -> CompactTable:
        orders = range(2, self.source.order + 1)
        surveys = [self._survey(order) for order in progress(orders, description="choosing codes")]
        # An error e costs about e² / 2 nats each time that its value is used, and the text had at least as many tokens
        # as an order has n-grams. Bits are spent best when each value has an equal part of the loss.
        loss = _LOSS * min(math.sqrt(sum(self.source.sizes) / _SMALL), 1)
        allowance = 2 * loss * max(self.source.sizes) / max(sum(survey.coded.sum() for survey in surveys), 1)
        levels = [self._level(k, surveys[k - 2], allowance) for k in progress(orders, description="compacting")]
        return CompactTable(self.source.logp[: self.source.vocabulary_size].copy(), levels, self.interpolated)

    def _each_run(self, task: Callable[[slice], Result], order: int) -> Iterator[Result]:
        """A task's results for the contexts of an order's entries, in runs of whole blocks."""
        trie = self.source.trie
        level = trie.level(order - 1)
        starts = {span.start - (span.start - level.start) % BLOCK_CONTEXTS for span in context_spans(trie, order)}
        cuts = sorted(starts | {level.stop})
        for result in parallel_map(task, map(slice, cuts, cuts[1:])):
            if self.memory is not None and resident_memory() > self.memory:
                release(self.source.logp)
            yield result

    def _read(self, order: int, contexts: slice) -> _Run:
        table, trie, count = self.source, self.source.trie, contexts.stop - contexts.start
        entries, sizes = trie.children(contexts), trie.family_sizes(contexts).astype(np.int64)
        if order == 2:
            siblings, choices = np.zeros(count, np.int64), np.full(count, table.vocabulary_size)
            links = trie.word[entries].astype(trie.child.dtype)
        else:
            shorter = _suffixes(trie, order - 1, contexts)
            siblings = trie.child.take(shorter).astype(np.int64)
            choices = trie.child[1:].take(shorter).astype(np.int64) - siblings
            links = _checked(trie, find_children(trie, shorter.repeat(sizes), trie.word[entries]))
        bounds, keys = np.concatenate([[0], np.cumsum(sizes)]), links.astype(np.int64) - siblings.repeat(sizes)
        run = _Run(bounds, choices, keys, *np.empty((2, count), np.float32), *np.empty((2, len(keys)), np.float32))
        if not self.interpolated:
            _fill_direct(table.logp[entries], table.backoff[contexts], run)
        elif not _fill_interpolated(table.logp, entries.start, frozen(links), table.backoff[contexts], run):
            raise _NotInterpolated
        return run

    def _is_empty(self, contexts: slice, sizes: np.ndarray) -> np.ndarray:
        return (sizes == 0) & (self.interpolated | (self.source.backoff[contexts] == 0))

    def _survey_run(self, order: int, contexts: slice) -> _Survey:
        run = self._read(order, contexts)
        sizes = np.diff(run.bounds)
        only, empty = sizes == 1, self._is_empty(contexts, sizes)
        histograms = [histogram(run.backoffs, run.backoff_costs * among) for among in (only, ~only & ~empty)]
        lengths = np.bincount(np.frexp(run.keys.take(run.bounds[:-1][only]))[1], minlength=_KEY_LENGTHS)
        histograms.append(histogram(run.values, run.value_costs))
        coded = np.array([only.sum(), (~only & ~empty).sum(), np.count_nonzero(run.value_costs)])
        return _Survey(np.stack(histograms), coded, lengths, empty.sum())

    def _survey(self, order: int) -> _Survey:
        nothing = np.stack([histogram(*np.empty((2, 0), np.float32))] * 3)
        total = _Survey(nothing, np.zeros(3, np.int64), np.zeros(_KEY_LENGTHS, np.int64), 0)
        for survey in self._each_run(partial(self._survey_run, order), order):
            total = _Survey(*(one + other for one, other in zip(total, survey, strict=True)))  # type: ignore[operator]
        return total

    def _level(self, order: int, survey: _Survey, allowance: float) -> PackedLevel:
        weights = survey.histograms[:, 0].sum(axis=1)
        most = _MOST_ERROR if self.interpolated else _LEAST_ERROR  # a direct code's error also spoils its context's sum
        allowances = np.clip(allowance * survey.coded, _LEAST_ERROR**2 * weights, most**2 * weights)
        only, backoffs, values = books = list(map(Codebook.fit, survey.histograms, allowances))
        kinds = choose_kinds(survey.key_lengths, int(survey.empty), keep_empty=not self.interpolated)
        trie, padding = self.source.trie, np.zeros(PADDING, np.uint8)
        level = PackedLevel(trie.sizes[order - 1], *kinds, *(book.centres for book in books), padding, padding)  # type: ignore[call-arg]
        coding, weights = level.coding(self.interpolated), np.exp(values.centres.astype(np.float64))

        def pack(contexts: slice) -> tuple[np.ndarray, np.ndarray]:
            run = self._read(order, contexts)
            sizes, first = np.diff(run.bounds), trie.children(contexts).start - trie.level(order).start
            codes = np.where(sizes == 1, only.codes(run.backoffs), backoffs.codes(run.backoffs))
            by_context = run.bounds, run.choices, self._is_empty(contexts, sizes), codes
            return packed(coding, CodedRun(first, *by_context, run.keys, values.codes(run.values)), weights)

        runs = list(self._each_run(pack, order))
        data = np.concatenate([*(blocks for blocks, _ in runs), padding])
        starts = np.cumsum(np.concatenate([[0], *(sizes for _, sizes in runs)]))[:-1].astype("<u8")
        index = starts.view(np.uint8).reshape(-1, 8)[:, : index_bits(len(data)) // 8]
        return level._replace(blocks=np.concatenate([index.ravel(), padding]), data=data)


def _checked(trie: Trie, links: np.ndarray) -> np.ndarray:
    if links.max(initial=0) == no_node(trie):
        raise InputError("the model is damaged: it lacks the suffix of one of its n-grams")
    return links


def _suffixes(trie: Trie, order: int, nodes: slice) -> np.ndarray:
    """The suffix of each node in a run of an order above 1. It is a child of the suffix of the node's parent."""
    if order == 2:
        return trie.word[nodes]
    parents = parents_of_span(trie, nodes)
    above = _suffixes(trie, order - 1, slice(int(parents[0]), int(parents[-1]) + 1))
    return _checked(trie, find_children(trie, above.take(parents - parents[0]), trie.word[nodes]))


@inlined
def _use(size: int, mass: float) -> float:
    """About how often new text has a context, up to a factor: its count, which is near size / mass, less one."""
    return max(size / max(mass, _LEAST_MASS) - 1, _LEAST_USE)


@inlined
def _bounded(value: float) -> float:
    return min(max(value, -LIMIT), LIMIT)


@kernel(_nrt=False)
def _fill_interpolated(logp: np.ndarray, first: int, links: np.ndarray, backoff: np.ndarray, run: _Run) -> bool:
    """The log odds of each back-off mass b, and the log of each entry's weight. False if the run does not interpolate.

    An entry's own probability is P(w | u) - b P(w | shorter u). Its weight is that over b / the family's size, which
    is near its count and so means the same in every family.
    """
    for context in range(len(backoff)):
        start, stop = run.bounds[context], run.bounds[context + 1]
        mass, rest = power_of_ten(backoff[context]), 0.0
        use, scale = _use(stop - start, mass), (stop - start) / max(mass, _LEAST_MASS)
        for entry in range(start, stop):
            prefetch_suffix(logp, links, entry, 0)
            probability = power_of_ten(logp[first + entry])
            own = probability - mass * power_of_ten(logp[links[entry]])
            if not own >= -_SLACK * probability:
                return False
            rest += max(own, 0.0)
            run.values[entry] = math.log(max(own * scale, _TINY)) if stop - start > 1 else 0.0
            run.value_costs[entry] = max(use * own, _LEAST_USE) * (stop - start > 1)
        if not abs(mass + rest - 1) < _SLACK:
            return False
        run.backoffs[context] = _bounded(LN10 * backoff[context] - math.log(max(rest, _TINY)))
        run.backoff_costs[context] = max(use * mass * rest, _LEAST_USE)
    return True


@kernel(_nrt=False)
def _fill_direct(logp: np.ndarray, backoff: np.ndarray, run: _Run) -> None:
    """ARPA's numbers as natural logarithms. A context is taken to be used as often as it has entries."""
    for context in range(len(backoff)):
        start, stop = run.bounds[context], run.bounds[context + 1]
        left = 1.0
        for entry in range(start, stop):
            probability = min(power_of_ten(logp[entry]), 1.0)
            left -= probability
            run.values[entry] = _bounded(LN10 * logp[entry])
            run.value_costs[entry] = max((stop - start) * probability, _LEAST_USE)
        run.backoffs[context] = _bounded(LN10 * backoff[context])
        run.backoff_costs[context] = max(max(stop - start, 1) * left, _LEAST_USE)
