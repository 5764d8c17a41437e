"""All the segmentations of one string under a fixed model: summing over them, drawing one, and each cut's probability.

cells[end, length] is the word of that length that ends after `end` characters. The empty word before the string is
cells[0, 1], and the one after it is cells[size + 1, 1].
"""

from typing import NamedTuple

import numpy as np

from dirigram.ids import EOS
from dirigram.processes.franchise import NONE, kept, probability, shares, uniform
from dirigram.runtime.jit import inlined, kernel
from dirigram.segmentation.nested import EMPTY, LEAST_BASE, WORD_START, Nested, bigram_weight, find, next_character
from dirigram.segmentation.strings import CUT, JOINED, Strings

_CELL = np.dtype([("word", np.int64), ("unigram", float), ("forward", float), ("posterior", float)])
_PLACE = np.dtype([("context", np.int32), ("after", np.int32), ("going", float), ("ending", float), ("shrink", float)])
_NEGLIGIBLE = 1e-7


class Lattice(NamedTuple):
    length_prior: np.ndarray  # a factor for each word of each length, up to the longest
    cells: np.ndarray  # `word` is NONE for a new word. `forward` is scaled to sum to 1 over the words with one end
    places: np.ndarray  # the spelling model's last step over each character, and the scale of the words that end there
    weights: np.ndarray  # scratch, by length
    known: np.ndarray  # scratch: the words before a place that have bigrams


def empty_lattice(length_prior: np.ndarray, strings: Strings) -> Lattice:
    places, lengths = int((strings.bounds[1:] - strings.bounds[:-1]).max(initial=0)) + 2, len(length_prior)
    cells, scratch = np.zeros((places, lengths), _CELL), (np.zeros(lengths), np.zeros(lengths, np.int64))
    return Lattice(np.array(length_prior), cells, np.zeros(places, _PLACE), *scratch)


@inlined
def _arrive(model: Nested, lattice: Lattice, end: int) -> tuple[float, int]:
    """Scale the words that end at a place. Gives the mass that backs off from them, and how many have bigrams."""
    cells, lengths = lattice.cells, min(max(end, 1), len(lattice.length_prior) - 1)
    total, factor = 0.0, 1.0
    for length in range(1, lengths + 1):
        cells[end, length].forward *= factor
        total += cells[end, length].forward
        factor = min(factor * lattice.places[max(end - length, 0)].shrink, 1e300)
    lattice.places[end].shrink = shrink = 1 / total if total else 1.0
    backing_off, count = 0.0, 0
    for length in range(1, lengths + 1):
        cell = cells[end, length]
        cell.forward *= shrink
        onward = 1.0
        if model.has_bigrams and cell.forward and cell.word != NONE:
            _, unit, onward = shares(model.franchise, cell.word)
            lattice.known[count], lattice.weights[count] = cell.word, cell.forward * unit
            count += 1
        backing_off += cell.forward * onward
    return backing_off, count


@kernel(_nrt=False)
def fill_forward(model: Nested, lattice: Lattice, characters: np.ndarray, gaps: np.ndarray) -> None:
    """forward(word) = length_prior · Σ forward(previous) · P(word | previous), over the words that end where it starts.

    The back-off part of that sum is shared by all words with one start, so only known pairs cost a look-up. Words with
    different starts soon share their context in the spelling model, so its step over each character is remembered.
    """
    franchise, cells, size, longest = model.franchise, lattice.cells, len(characters), len(lattice.length_prior) - 1
    for end in range(size + 2):
        lattice.places[end].context = NONE
        for length in range(1, longest + 1):
            cells[end, length].forward = 0
    cells[0, 1].word, cells[0, 1].forward = EMPTY, 1
    discount, unit, onward = shares(franchise, franchise.dishes[EMPTY].restaurant)
    for start in range(size + 1):
        backing_off, known = _arrive(model, lattice, start)
        context, node, spelled = WORD_START, EMPTY, onward
        for place in range(start, min(start + longest, size) if backing_off else start):
            step, length = lattice.places[place], place + 1 - start
            if step.context != context:
                step.context = context
                step.going, step.after = next_character(model, context, characters[place])
                step.ending = next_character(model, step.after, EOS)[0]
            context, spelled = step.after, spelled * step.going
            if node != NONE:
                node = find(model, node, characters[place])
            if gaps[place] == JOINED:
                continue
            cell, through_bigrams = cells[place + 1, length], 0.0
            cell.word, cell.unigram = NONE, spelled * step.ending + LEAST_BASE
            if node != NONE and franchise.dishes[node].customers:
                cell.word = node
                cell.unigram += unit * kept(franchise, node, discount)
                for previous in range(known):
                    through_bigrams += lattice.weights[previous] * bigram_weight(model, lattice.known[previous], node)
            cell.forward = (backing_off * cell.unigram + through_bigrams) * lattice.length_prior[length]
            if gaps[place] == CUT:
                break
    closing = cells[size + 1, 1]
    closing.word, closing.unigram = EMPTY, probability(franchise, EMPTY, next_character(model, WORD_START, EOS)[0])


@inlined
def _transition(model: Nested, previous: int, word: int, unigram: float) -> float:
    """P(word | previous)."""
    if previous == NONE or not model.has_bigrams:
        return unigram
    _, unit, onward = shares(model.franchise, previous)
    return onward * unigram + (0.0 if word == NONE else unit * bigram_weight(model, previous, word))


@inlined
def _weigh_previous(model: Nested, lattice: Lattice, end: int, length: int) -> float:
    """Set `weights` in proportion to the probability of each word before a given one, and give their sum."""
    cell, total = lattice.cells[end, length], 0.0
    for before in range(1, len(lattice.weights)):
        previous = lattice.cells[end - length, before]
        weight = previous.forward
        if weight:
            weight *= _transition(model, previous.word, cell.word, cell.unigram)
        lattice.weights[before] = weight
        total += weight
    return total


@kernel(_nrt=False)
def draw_backward(model: Nested, lattice: Lattice, cuts: np.ndarray) -> None:
    """Draw a segmentation from the last word to the first. cuts[i] says whether a word ends with character i."""
    for place in range(len(cuts)):
        cuts[place] = False
    end, length = len(cuts) + 1, 1
    while end > length:
        point = _weigh_previous(model, lattice, end, length) * uniform(model.franchise)
        end, length = end - length, 1
        cuts[end - 1] = True
        for before in range(1, len(lattice.weights)):
            if lattice.weights[before] > 0 and point >= 0:
                length, point = before, point - lattice.weights[before]


@kernel(_nrt=False)
def log_path(model: Nested, lattice: Lattice, cuts: np.ndarray) -> float:
    """The log probability of one segmentation, without the prior on lengths."""
    total, previous, start = 0.0, EMPTY, 0
    for end in range(1, len(cuts) + 2):
        if end > len(cuts) or cuts[end - 1]:
            cell = lattice.cells[end, end - start]
            total += np.log(_transition(model, previous, cell.word, cell.unigram))
            previous, start = cell.word, end
    return total


@kernel(_nrt=False)
def add_cut_probabilities(model: Nested, lattice: Lattice, strings: Strings, totals: np.ndarray) -> None:
    """Add to each character the probability that a word ends with it. A word shares out its own to those before it."""
    cells, lengths = lattice.cells, len(lattice.weights)
    for number in range(len(strings.bounds) - 1):
        first, last = strings.bounds[number], strings.bounds[number + 1]
        fill_forward(model, lattice, strings.characters[first:last], strings.gaps[first:last])
        closing = last - first + 1
        for end in range(closing + 1):
            for length in range(lengths):
                cells[end, length].posterior = 0
        cells[closing, 1].posterior = 1
        for end in range(closing, 0, -1):
            for length in range(1, min(end + 1, lengths)):
                posterior = cells[end, length].posterior
                if end < closing:
                    totals[first + end - 1] += posterior
                if posterior > _NEGLIGIBLE:
                    share = posterior / _weigh_previous(model, lattice, end, length)
                    for before in range(1, lengths):
                        cells[end - length, before].posterior += share * lattice.weights[before]
