"""Blocked sampling: each string's words leave the model, and a new segmentation is drawn from its lattice.

The lattice holds the model fixed, though each word of a string changes it for the next. A Metropolis-Hastings step
corrects for that, so the chain's stationary distribution is the exact posterior.
"""

from collections.abc import Iterator

import numpy as np

from dirigram.processes.franchise import commit, empty_franchise, probability, roll_back, seat, uniform, unseat
from dirigram.processes.hyperparameters import resample, seatings_by_level
from dirigram.runtime.jit import inlined, kernel
from dirigram.segmentation.lattice import Lattice, draw_backward, empty_lattice, fill_forward, log_path
from dirigram.segmentation.merging import with_bound_pieces_joined
from dirigram.segmentation.nested import EMPTY, LEAST_BASE, Nested, spelling_dishes, token_dish, word_node
from dirigram.segmentation.storage import Sample, model_of, sample_of, with_room
from dirigram.segmentation.strings import LONGEST, Strings

_STRETCH = 1 << 11  # strings in one call
_RUN = 16  # strings that are visited together: neighbours in a sorted list use the same nodes, which stay in the cache


class Chain:
    """A segmentation of some strings, none of them empty, with the seating of its words."""

    def __init__(
        self, strings: Strings, start: Sample, symbols: int, has_bigrams: bool, random: np.random.Generator
    ) -> None:
        self.strings, self.cuts, self._random = strings, np.zeros(len(strings.characters), bool), random
        levels, size = len(start.discount), int(np.diff(strings.bounds).max()) + 1
        self._room = 4 * levels * size  # bounds the nodes that one string makes, and its changes to the seating
        customers = 2 * levels * (len(self.cuts) + len(strings.bounds))
        seating, model = (
            empty_franchise(0, 0, customers, levels, random, self._room),
            model_of(start, symbols, has_bigrams),
        )
        franchise = model.franchise._replace(bins=seating.bins, journal=seating.journal, counters=seating.counters)
        self.model = model._replace(franchise=franchise)
        self._scratch = np.zeros(size, bool), np.zeros(LONGEST + 1, np.int64)

    def sweep(self, length_prior: np.ndarray, exact: bool = True, merging: bool = False) -> Iterator[int]:
        """Segment each string again, in random order but with examples first. Yields the number done, now and then.

        Unless `exact`, every proposal is taken, as suits a burn-in. So does `merging` bound pieces.
        """
        lattice, order = empty_lattice(length_prior, self.strings), np.arange(len(self.strings.bounds) - 1)
        rank = self._random.random(len(order))[order // _RUN] + (order >= self.strings.examples)
        order = np.argsort(rank, kind="stable")
        strings = with_bound_pieces_joined(self.strings, self.cuts, len(length_prior) - 1) if merging else self.strings
        while len(order):
            if self.model.used[0] + self._room > len(self.model.franchise.dishes):
                self.model = with_room(self.model, self._room + len(self.cuts) // 8)
            state = self.model, lattice, strings, self.cuts, *self._scratch
            yield (done := _resegment(*state, order[:_STRETCH], self._room, exact))
            order = order[done:]

    def resample_hyperparameters(self) -> None:
        resample(self.model.franchise, seatings_by_level(self.model.franchise), self._random)

    def sample(self) -> Sample:
        return sample_of(self.model)[0]


@inlined
def _spelled(model: Nested, letters: np.ndarray, length: int) -> float:
    """The base probability of a word, with the spelling model held fixed."""
    product = 1.0
    for place in range(length + 1):
        product *= probability(model.franchise, letters[place], model.any_character)
    return product + LEAST_BASE


@kernel(_nrt=False)
def _add_words(model: Nested, characters: np.ndarray, cuts: np.ndarray, letters: np.ndarray) -> float:
    """Seat a string's words and its end. Gives the log of the product of their probabilities, each given those before.

    If a word opens a table, its characters are seated in turn, and their probabilities replace the fixed base.
    """
    total, previous, start, size = 0.0, EMPTY, 0, len(cuts)
    for place in range(size + 1):
        if place < size and not cuts[place]:
            continue
        end = min(place + 1, size)
        word = word_node(model, characters, start, end)
        spelling_dishes(model, characters, start, end, letters)
        base = _spelled(model, letters, end - start)
        weight, opened = seat(model.franchise, token_dish(model, previous, word), base)
        if opened:
            weight /= base
            for letter in range(end - start + 1):
                weight *= seat(model.franchise, letters[letter], model.any_character)[0]
        total += np.log(weight)
        previous, start = word, end
    return total


@kernel(_nrt=False)
def _remove_words(model: Nested, characters: np.ndarray, cuts: np.ndarray, letters: np.ndarray, exact: bool) -> float:
    """`_add_words` backwards. If `exact`, it gives the result that that would have had."""
    franchise, total, word, start, end = model.franchise, 0.0, EMPTY, len(cuts), len(cuts)
    while end > 0:
        before = max(start - 1, 0)
        while before > 0 and not cuts[before - 1]:
            before -= 1
        previous = word_node(model, characters, before, start)
        dish, weight = token_dish(model, previous, word), 1.0
        closed = unseat(franchise, dish)
        if closed or exact:
            spelling_dishes(model, characters, start, end, letters)
        for letter in range(end - start if closed else -1, -1, -1):
            unseat(franchise, letters[letter])
            weight *= probability(franchise, letters[letter], model.any_character) if exact else 1.0
        if exact:
            base = _spelled(model, letters, end - start)
            total += np.log(probability(franchise, dish, base) * (weight / base if closed else 1.0))
        word, start, end = previous, before, start
    return total


@kernel(_nrt=False)
def _resegment(
    model: Nested,
    lattice: Lattice,
    strings: Strings,
    all_cuts: np.ndarray,
    scratch: np.ndarray,
    letters: np.ndarray,
    order: np.ndarray,
    room: int,
    exact: bool,
) -> int:
    """One step for each string in `order`, as long as the model has room. Gives the number of steps taken.

    A proposal is accepted with probability (model / lattice)(new) / (model / lattice)(old).
    """
    for step in range(len(order)):
        if model.used[0] + room > len(model.franchise.dishes):
            return step
        first, last = strings.bounds[order[step]], strings.bounds[order[step] + 1]
        characters, cuts, proposal = strings.characters[first:last], all_cuts[first:last], scratch[: last - first]
        is_seated = cuts[-1]
        commit(model.franchise)
        log_ratio = -_remove_words(model, characters, cuts, letters, exact) if is_seated else 0.0
        fill_forward(model, lattice, characters, strings.gaps[first:last])
        draw_backward(model, lattice, proposal)
        if exact and is_seated:
            log_ratio += log_path(model, lattice, cuts) - log_path(model, lattice, proposal)
        log_ratio += _add_words(model, characters, proposal, letters)
        if exact and is_seated and np.log(uniform(model.franchise)) > log_ratio:
            roll_back(model.franchise)
        else:
            for place in range(len(cuts)):
                cuts[place] = proposal[place]
    return len(order)
