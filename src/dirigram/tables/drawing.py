"""Drawing random sentences from a table whose format can go through the entries of a context."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.runtime.pointers import Signature
from dirigram.tables.logarithms import LN10
from dirigram.tables.predictor import State
from dirigram.tables.table import ABSENT, ADVANCE, Table, advance_with

IDS_AT_ONCE = 1 << 22
_PATIENCE = 10_000  # refused proposals for one word, where an interpolated table needs about two
_FEW = 16  # adding up fewer entries than this is quicker than fetching their sums from memory
_MOST_SUMS = 1 << 26  # beyond this many, all are forgotten

_CONTEXTS = np.empty(0, np.int64)
_SIGNATURES = Signature((0, 0, 0.0), 0, _CONTEXTS, np.empty(0)), Signature(0, 0, _CONTEXTS, 0)
_call_entries, _call_word = (signature.caller() for signature in _SIGNATURES)


class Sampler(NamedTuple):
    """A table, a temperature, and the running sums of the entries of each large context that has been visited."""

    address: int
    entry_kernels: tuple[int, int]
    order: int
    temperature: float
    full: int  # the room used beyond which another draw may not fit
    sums: np.ndarray  # first, room for the small contexts of one draw; a context's sums follow the log of their total
    places: np.ndarray  # by first entry // _FEW: where a large context stands in `sums`, or 0; lastly, the room used
    work: np.ndarray  # for one draw, by the length of the context: its place in `sums`, and its number of entries
    weights: np.ndarray


class DrawableTable(Table):
    """A table whose state is the nodes of the last 1, 2, ... tokens, and which has two more kernels.

    Both take its address and the start of a state, and are about the entries of the longest context there. With no
    context, the first is about the words after BOS.

    - The first writes their log10 probabilities to an array, if all fit. It returns the number of the first entry
      among all nodes, how many they are, and the context's back-off.
    - The second gives the word of one entry.
    """

    entry_kernels: ClassVar[tuple[Any, Any]]

    def entry_kernel(self, which: int) -> int:
        """The address of one of the two."""
        return _SIGNATURES[which].address_of(self.entry_kernels[which])

    def sampler(self, temperature: float) -> Sampler:
        nodes, kernels = sum(self.sizes), (self.entry_kernel(0), self.entry_kernel(1))
        places = np.zeros(nodes // _FEW + 2, np.int64)
        places[-1] = self.order * _FEW
        full = int(places[-1]) + min(nodes + len(places), _MOST_SUMS)
        sums = np.empty(full + self.order * (self.vocabulary_size + 1))
        scratch = np.empty((self.order, 2), np.int64), np.empty(self.order)
        return Sampler(self.bound(ADVANCE), kernels, self.order, temperature, full, sums, places, *scratch)

    def sample(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[np.ndarray]:
        self.step(state, BOS)  # which refuses a state from elsewhere
        sampler = self.__dict__.pop("_sampler", None)  # the last call's sums, which one thread at a time may use
        if sampler is None or sampler.temperature != temperature:
            sampler = self.sampler(float(temperature))
        while count and temperature:
            size = min(max(1, IDS_AT_ONCE // (limit + 1)), count)
            out = np.empty(size * (limit + 1), np.uint32)
            if (used := _draw_sentences(sampler, np.array(state, np.int64), random, size, out, limit)) < 0:
                break  # the table defeats this method
            count -= size
            yield out[:used]
        self._sampler = sampler
        yield from super().sample(state, count, random, temperature, limit)


@inlined
def listed_depth(state: np.ndarray, most: int) -> int:
    """The length of the longest context in a table's state."""
    depth = 0
    while depth < most and state[depth] > ABSENT:
        depth += 1
    return depth


@inlined
def backoff_of(first_kernel: int, address: int, contexts: np.ndarray) -> float:
    return _call_entries(first_kernel, (address, contexts, array_at(address, 0, np.float64)))[2]


@inlined
def _summed(sampler: Sampler, contexts: np.ndarray) -> tuple[int, int, float]:
    """The longest context's place in `sampler.sums`, its number of entries and its back-off."""
    sums, places, read = sampler.sums, sampler.places, sampler.entry_kernels[0]
    place = len(contexts) * _FEW
    first, size, backoff = _call_entries(read, (sampler.address, contexts, sums[place + 1 : place + _FEW]))
    if size >= _FEW:
        slot = min(max(first // _FEW, 0), len(places) - 2)  # a damaged table may give any number
        if places[slot]:
            return places[slot], size, backoff
        place = places[slot] = places[-1]
        places[-1] += size + 1
        _call_entries(read, (sampler.address, contexts, sums[place + 1 :]))
    power, largest, total = LN10 / sampler.temperature, -np.inf, 0.0
    for i in range(place + 1, place + 1 + size):
        largest = max(largest, sums[i])
    for i in range(place + 1, place + 1 + size):
        total += math.exp(power * (sums[i] - largest))
        sums[i] = total
    sums[place] = power * largest + math.log(total)
    return place, size, backoff


@inlined
def pick_weighted(sums: np.ndarray, start: int, size: int, uniform: float) -> int:
    """Which of `size` items has the uniform number in its share of the running sums."""
    target, chosen = uniform * sums[start + size - 1], 0
    while size > 1:
        half = size >> 1
        chosen += half * (sums[start + chosen + half - 1] <= target)
        size -= half
    return chosen


@inlined
def draw_word(sampler: Sampler, state: np.ndarray, following: np.ndarray, random: np.random.Generator) -> int:
    """Propose an entry of any of the contexts by its backed-off weight, and refuse it if a longer context lists it.

    This is exact at any temperature, normalised table or not, and never reads the whole vocabulary. `following` gets
    the state after the word.
    """
    if sampler.places[-1] > sampler.full:
        sampler.places[:-1], sampler.places[-1] = 0, sampler.order * _FEW
    work, weights, depth = sampler.work, sampler.weights, listed_depth(state, sampler.order - 1)
    passed, largest = 0.0, -np.inf
    for k in range(depth, -1, -1):
        work[k, 0], work[k, 1], backoff = _summed(sampler, state[:k])
        weights[k] = passed + sampler.sums[work[k, 0]]
        largest = max(largest, weights[k])
        passed += backoff * LN10 / sampler.temperature
    for k in range(depth + 1):
        weights[k] = math.exp(weights[k] - largest) + (weights[k - 1] if k else 0.0)
    if weights[depth] > 0:
        for _ in range(_PATIENCE):
            k = pick_weighted(weights, 0, depth + 1, random.random())
            entry = pick_weighted(sampler.sums, work[k, 0] + 1, work[k, 1], random.random())
            word = _call_word(sampler.entry_kernels[1], (sampler.address, state[:k], entry)) if k else BOS + 1 + entry
            if word > BOS and advance_with(sampler.address, state, word, following)[1] <= k + 1:
                return word
    return -1


@kernel
def _draw_sentences(
    sampler: Sampler, start: np.ndarray, random: np.random.Generator, count: int, out: np.ndarray, limit: int
) -> int:
    """Write `count` sentences of up to `limit` words, each after the state `start` and ended by EOS.

    Returns the number of ids written, or -1 for a table whose back-offs make nearly every proposal fail.
    """
    state, following, used = np.empty(len(start), np.int64), np.empty(len(start), np.int64), 0
    for _ in range(count):
        for k in range(len(start)):
            state[k] = start[k]
        for _ in range(limit):
            word = draw_word(sampler, state, following, random)
            if word < 0:
                return -1
            if word == EOS:
                break
            out[used] = word
            used += 1
            state, following = following, state
        out[used] = EOS
        used += 1
    return used
