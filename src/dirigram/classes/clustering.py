"""Word classes by exchange: take each word out of its class and put it where it is best predicted.

The algorithm is that of Kneser and Ney (1993), with a Bayesian criterion. Every class has a Dirichlet prior over the
classes of its neighbours and another over spelling traits, and a word joins the class under whose posterior its own
neighbours and traits are most probable. Frequent words are thus placed by their use, and rare words by their spelling.
"""

from typing import NamedTuple

import numpy as np

from dirigram.classes.neighbours import SIDES, WEIGHT_UNIT, Neighbours
from dirigram.ids import UNK
from dirigram.runtime.jit import inlined, kernel

_FIRST = UNK  # the classes below this one hold <s> and </s> alone
_PAIR_PRIOR = 0.2 * WEIGHT_UNIT
_TRAIT_PRIOR = 0.1
_TRAIT_CONCENTRATION = 20.0


class _Counts(NamedTuple):
    """What each class holds. Classes are the last axis, and one extra class pools the words not yet placed."""

    pairs: np.ndarray  # [side * classes + class of the neighbour, class]
    totals: np.ndarray  # [class], the weight of its pairs
    traits: np.ndarray  # [trait, class], in word types
    sizes: np.ndarray  # [class], in word types


def learn_classes(neighbours: Neighbours, traits: np.ndarray, passes: int, class_count: int) -> np.ndarray:
    """The class of each word; `traits[word]` holds small integers that describe its spelling.

    The most frequent words found the classes, of which there are fewer than `class_count` if words run out. No class
    is ever empty. `<s>` and `</s>` are classes 0 and 1.
    """
    words = _by_frequency(neighbours)
    founders = words[: class_count - _FIRST]
    class_count = _FIRST + max(len(founders), 1)
    classes = np.full(len(traits), class_count, np.uint32)
    classes[:_FIRST] = np.arange(_FIRST)
    classes[founders] = _FIRST + np.arange(len(founders))
    # Frequent words decide what the classes mean and are few, so they settle before the rest join.
    sweeps = [words[: multiple * class_count] for multiple in (4, 4, 12, 12)] + [words] * passes
    return _exchange(neighbours, traits, classes, class_count, np.concatenate(sweeps))


def refine_classes(neighbours: Neighbours, traits: np.ndarray, passes: int, classes: np.ndarray) -> np.ndarray:
    """More passes, over other text, which leave each class its number. Words that do not occur go by their spelling."""
    absent = UNK + 1 + np.flatnonzero(np.diff(neighbours.bounds[::SIDES])[UNK + 1 :] == 0)
    words = np.concatenate([_by_frequency(neighbours)] * passes + [absent])
    return _exchange(neighbours, traits, classes.copy(), int(classes.max()) + 1, words)


def extend_classes(neighbours: Neighbours, traits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Add a class for each word that has `traits` and no class yet. The other words stay where they are."""
    class_count, new = int(classes.max()) + 1, np.arange(len(classes), len(traits))
    classes = np.append(classes, np.full(len(new), class_count, np.uint32))
    return _exchange(neighbours, traits, classes, class_count, np.tile(new, 2))


def _by_frequency(neighbours: Neighbours) -> np.ndarray:
    """The words that occur, those with the most distinct neighbours first."""
    entries = np.diff(neighbours.bounds[::SIDES])
    entries[:_FIRST] = 0
    return np.argsort(-entries, kind="stable")[: np.count_nonzero(entries)]


def _exchange(
    neighbours: Neighbours, traits: np.ndarray, classes: np.ndarray, class_count: int, words: np.ndarray
) -> np.ndarray:
    width = class_count + 1
    pairs = np.zeros((SIDES * width, width), np.int32)
    _count_pairs(neighbours, classes, pairs)
    trait_counts = np.zeros((int(traits.max()) + 1, width), np.int32)
    np.add.at(trait_counts, (traits, classes[:, None]), np.int32(1))
    sizes = np.bincount(classes, minlength=width).astype(np.int32)
    counts = _Counts(pairs, pairs.sum(axis=0, dtype=np.int32), trait_counts, sizes)

    weights, rows = np.zeros(len(pairs), np.int32), np.empty(len(pairs) + 1, np.uint32)
    _sweep(words, neighbours, traits, classes, counts, weights, rows, np.empty(class_count, np.float32))

    # A word that never occurs, as <unk> seldom does, is most like the rarest words that do.
    ranked = _by_frequency(neighbours)
    rarest = classes[ranked[len(ranked) * 3 // 4 :]]
    classes[classes == class_count] = _FIRST + np.bincount(rarest, minlength=width)[_FIRST:].argmax()
    return classes


@kernel(_nrt=False)
def _count_pairs(neighbours: Neighbours, classes: np.ndarray, pairs: np.ndarray) -> None:
    width = pairs.shape[1]
    for group in range(len(neighbours.bounds) - 1):
        # The table is symmetric between opposite sides; filling the mirror image keeps a group's writes in one row.
        row = ((group % SIDES) ^ 1) * width + classes[group // SIDES]
        for entry in range(neighbours.bounds[group], neighbours.bounds[group + 1]):
            pairs[row, classes[neighbours.word[entry]]] += neighbours.weight[entry]


@inlined
def _rough_log(value: np.float32) -> np.float32:
    """The binary logarithm to three decimals, in arithmetic that the compiler can apply to many classes at once.

    Read as an integer, a float's bits are its logarithm with straight lines between powers of two. A cubic bends them.
    """
    bits = np.float32(value).view(np.int32)
    mantissa = np.float32(np.int32(bits & 0x7FFFFF))
    bend = (
        mantissa
        * (np.float32(2**23) - mantissa)
        * (np.float32(0.4229 / 2.0**46) - mantissa * np.float32(0.1592 / 2.0**69))
    )
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23) + bend


@inlined
def _add_logs(evidence: np.ndarray, counts: np.ndarray, factor: float, shift: float) -> None:
    for candidate in range(len(evidence)):
        evidence[candidate] += np.float32(factor) * _rough_log(np.float32(counts[candidate]) + np.float32(shift))


@inlined
def _add_rising_factorials(evidence: np.ndarray, counts: np.ndarray, weight: int, prior: float, sign: float) -> None:
    """log Γ(count + prior + n) − log Γ(count + prior), taken as n times the logarithm of a factor near the middle."""
    _add_logs(evidence, counts, sign * weight / WEIGHT_UNIT, prior + 0.45 * max(weight - WEIGHT_UNIT, 0))


@inlined
def _move(counts: _Counts, target: int, sign: int, traits: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """Add a word to a class, or with a sign of -1 take it out."""
    width = len(counts.sizes)
    for row in rows:
        change = sign * weights[row]
        counts.pairs[row, target] += change
        counts.pairs[((row // width) ^ 1) * width + target, row % width] += change
        counts.totals[target] += change
    for trait in traits:
        counts.traits[trait, target] += sign
    counts.sizes[target] += sign


@kernel(_nrt=False)
def _sweep(
    words: np.ndarray,
    neighbours: Neighbours,
    traits: np.ndarray,
    classes: np.ndarray,
    counts: _Counts,
    weights: np.ndarray,
    rows: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Move each of `words` in turn to its best class. `weights`, `rows` and `evidence` are scratch space."""
    width = len(counts.sizes)
    for word in words:
        if counts.sizes[classes[word]] == 1 and classes[word] < len(evidence):
            continue
        used = total = 0
        for side in range(SIDES):
            for entry in range(neighbours.bounds[SIDES * word + side], neighbours.bounds[SIDES * word + side + 1]):
                row = side * width + classes[neighbours.word[entry]]
                rows[used] = row
                used += weights[row] == 0
                weights[row] += neighbours.weight[entry]
                total += neighbours.weight[entry]
        _move(counts, classes[word], -1, traits[word], rows[:used], weights)

        for candidate in range(len(evidence)):
            evidence[candidate] = 0
        for row in rows[:used]:
            _add_rising_factorials(evidence, counts.pairs[row], weights[row], _PAIR_PRIOR, 1.0)
        _add_rising_factorials(evidence, counts.totals, total, 2 * width * _PAIR_PRIOR, -1.0)
        for trait in traits[word]:
            _add_logs(evidence, counts.traits[trait], 1.0, _TRAIT_PRIOR)
        _add_logs(evidence, counts.sizes, -1.0 * traits.shape[1], _TRAIT_CONCENTRATION)
        _add_logs(evidence, counts.sizes, 1.0, 1.0)  # as in a Chinese restaurant, large classes attract more words

        best = _FIRST
        for candidate in range(_FIRST + 1, len(evidence)):
            if evidence[candidate] > evidence[best]:
                best = candidate
        classes[word] = best
        _move(counts, classes[word], 1, traits[word], rows[:used], weights)
        for row in rows[:used]:
            weights[row] = 0
