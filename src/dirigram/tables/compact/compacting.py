"""From a trie to a compact table, in two passes: one chooses the codebooks, and the other writes the blocks.

Both take a run of contexts at a time, so the trie may be mapped from a file that is larger than memory.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from dirigram.ids import NEVER
from dirigram.runtime.bits import PADDING
from dirigram.runtime.jit import inlined, kernel
from dirigram.runtime.paging import filled
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables.compact.codebooks import LIMIT, Codebook, choose_kinds, histogram
from dirigram.tables.compact.layout import BLOCK_CONTEXTS, index_bits
from dirigram.tables.compact.packing import CodedRun, packed
from dirigram.tables.compact.table import CompactTable, PackedLevel
from dirigram.tables.exchange import from_suffixes
from dirigram.tables.links import context_spans, suffix_links
from dirigram.tables.logarithms import LN10
from dirigram.tables.normalising import power_of_ten
from dirigram.tables.table import Table
from dirigram.tables.trie import TrieTable

Result = TypeVar("Result")
_Fetch = Callable[[slice], np.ndarray]

_LOSS = 0.006  # what rounding may add to the cross-entropy, in nats, if every codebook uses all of its allowance
_SMALL = 1_000_000  # n-grams. A smaller model is rounded less, since its words take much of its file.
_LEAST_ERROR, _MOST_ERROR = 0.025, 0.35  # of a codebook: the root mean square, in natural logarithms
_SLACK = 1e-3  # how far a file's rounded numbers may be from an interpolated model's
_LEAST_MASS = 1e-4  # a smaller back-off mass says no more about how often its context is used
_LEAST_USE = 0.02  # so that no value is too rare to have a code near it
_TINY = 1e-12
_NOTHING = math.exp(-LIMIT)  # in its place for what is impossible, which must stay below ARPA's -99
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


def compacted(table: Table) -> CompactTable:
    """The same n-grams with rounded values."""
    if isinstance(table, CompactTable):
        return table
    listed = table.listed("making a compact model")
    links = suffix_links(listed.trie)
    try:
        return _Compactor(listed, links, True).table()
    except _NotInterpolated:
        return _Compactor(listed, links, False).table()


class _Compactor(NamedTuple):
    source: TrieTable
    links: np.ndarray
    interpolated: bool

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
        return parallel_map(task, map(slice, cuts, cuts[1:]))

    def _reader(self, order: int) -> Callable[[slice], _Run]:
        trie, links = self.source.trie, self.links
        bounds = [from_suffixes(trie, links, order - 1, trie.child[end:]) for end in (0, 1) if order > 2]
        return partial(self._read, bounds, from_suffixes(trie, links, order, self.source.logp))

    def _read(self, shorter_bounds: list[_Fetch], shorter_logp: _Fetch, contexts: slice) -> _Run:
        """`shorter_bounds` give where the entries of each context's suffix start and end; a word has none."""
        table, trie, count = self.source, self.source.trie, contexts.stop - contexts.start
        entries, sizes = trie.children(contexts), trie.family_sizes(contexts).astype(np.int64)
        links, siblings, choices = self.links[entries], np.zeros(count, np.int64), np.full(count, table.vocabulary_size)
        if shorter_bounds:
            siblings, ends = (fetch(contexts).astype(np.int64) for fetch in shorter_bounds)
            choices = ends - siblings
        bounds, keys = np.concatenate([[0], np.cumsum(sizes)]), links.astype(np.int64) - siblings.repeat(sizes)
        run = _Run(bounds, choices, keys, *np.empty((2, count), np.float32), *np.empty((2, len(keys)), np.float32))
        if not self.interpolated:
            _fill_direct(table.logp[entries], table.backoff[contexts], run)
        elif not _fill_interpolated(table.logp[entries], shorter_logp(entries), table.backoff[contexts], run):
            raise _NotInterpolated
        return run

    def _is_empty(self, contexts: slice, sizes: np.ndarray) -> np.ndarray:
        return (sizes == 0) & (self.interpolated | (self.source.backoff[contexts] == 0))

    def _survey_run(self, read: Callable[[slice], _Run], contexts: slice) -> _Survey:
        run = read(contexts)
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
        for survey in self._each_run(partial(self._survey_run, self._reader(order)), order):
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

        read = self._reader(order)

        def pack(contexts: slice) -> tuple[np.ndarray, np.ndarray]:
            run = read(contexts)
            sizes, first = np.diff(run.bounds), trie.children(contexts).start - trie.level(order).start
            codes = np.where(sizes == 1, only.codes(run.backoffs), backoffs.codes(run.backoffs))
            by_context = run.bounds, run.choices, self._is_empty(contexts, sizes), codes
            return packed(coding, CodedRun(first, *by_context, run.keys, values.codes(run.values)), weights)

        runs = [*self._each_run(pack, order)]
        parts = [*(blocks for blocks, _ in runs), padding]
        data = filled(sum(map(len, parts)), np.uint8, parts)
        starts = np.cumsum(np.concatenate([[0], *(sizes for _, sizes in runs)]))[:-1].astype("<u8")
        index = starts.view(np.uint8).reshape(-1, 8)[:, : index_bits(len(data)) // 8]
        return level._replace(blocks=np.concatenate([index.ravel(), padding]), data=data)


@inlined
def _use(size: int, mass: float) -> float:
    """About how often new text has a context, up to a factor: its count, which is near size / mass, less one."""
    return max(size / max(mass, _LEAST_MASS) - 1, _LEAST_USE)


@inlined
def _bounded(value: float) -> float:
    return min(max(value, -LIMIT), LIMIT)


@kernel(_nrt=False)
def _fill_interpolated(logp: np.ndarray, shorter: np.ndarray, backoff: np.ndarray, run: _Run) -> bool:
    """The log odds of each back-off mass b, and the log of each entry's weight. False if the run does not interpolate.

    An entry's own probability is P(w | u) - b P(w | shorter u). Its weight is that over b / the family's size, which
    is near its count and so means the same in every family.
    """
    for context in range(len(backoff)):
        start, stop = run.bounds[context], run.bounds[context + 1]
        mass, rest, least_rest = power_of_ten(backoff[context]), 0.0, _NOTHING if stop > start else _TINY
        use, scale = _use(stop - start, mass), (stop - start) / max(mass, _LEAST_MASS)
        for entry in range(start, stop):
            probability = power_of_ten(logp[entry])
            own = probability - mass * power_of_ten(shorter[entry])
            if not own >= -_SLACK * probability:
                return False
            weight = _NOTHING
            if logp[entry] > NEVER:
                rest, weight, least_rest = rest + max(own, 0.0), max(own * scale, _TINY), _TINY
            run.values[entry] = math.log(weight) if stop - start > 1 else 0.0
            run.value_costs[entry] = max(use * own, _LEAST_USE) * (stop - start > 1)
        if not abs(mass + rest - 1) < _SLACK:
            return False
        run.backoffs[context] = _bounded(LN10 * backoff[context] - math.log(max(rest, least_rest)))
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
