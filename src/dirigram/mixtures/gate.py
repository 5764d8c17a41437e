"""Mixture weights that depend on the context.

Each component is a measure over the next word, whose total mass is known. A context has a few features, each feature
selects one row of a table, and a component's weight is the product of its entries in those rows:

    P(w | context) = Σ weight · measure(w) / Σ weight · mass

Features and masses depend only on earlier tokens, so the result sums to 1 whatever positive numbers the table holds.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined, kernel, select
from dirigram.runtime.lanes import LANES, load, plus, store, times

COMPONENTS = LANES  # a component without mass is unused
FEATURES = 5
BUCKETS = 16  # rows for a feature that is a quantity
_RATES = (0.04, 0.02, 0.01, 0.004)


class Tokens(NamedTuple):
    """A run of tokens, with what a trained model says about each."""

    word: np.ndarray  # a word outside the vocabulary may have an id of its own past the vocabulary's end
    probability: np.ndarray
    length: np.ndarray  # of the n-gram that gave the probability
    word_class: np.ndarray
    class_probability: np.ndarray  # P(class | context)
    emission: np.ndarray  # P(word | class)

    @classmethod
    def blank(cls, size: int) -> "Tokens":
        return cls(*[np.zeros(size, dtype) for dtype in (np.uint32, float, np.uint8, np.uint32, float, float)])

    @classmethod
    def of(cls, word: np.ndarray, probability: np.ndarray) -> "Tokens":
        return cls.blank(len(word))._replace(word=word.astype(np.uint32), probability=probability)

    def part(self, start: int, stop: int) -> "Tokens":
        return self if stop >= len(self.length) and not start else Tokens(*[each[start:stop] for each in self])


class GateInputs(NamedTuple):
    """What the components say about a run of tokens."""

    measure: np.ndarray  # [token, component], of the token that came
    mass: np.ndarray  # [token, component]
    rows: np.ndarray  # [token, feature]

    @classmethod
    def blank(cls, size: int) -> "GateInputs":
        return cls(np.zeros((size, COMPONENTS)), np.zeros((size, COMPONENTS)), np.zeros((size, FEATURES), np.uint32))

    @classmethod
    def join(cls, runs: Iterable["GateInputs"]) -> "GateInputs":
        """Each run is copied as it comes, so it may be a buffer that the next one overwrites."""
        copies = [[column.copy() for column in run] for run in runs]
        return cls(*map(np.concatenate, zip(cls.blank(0), *copies, strict=True)))

    def select(self, tokens: np.ndarray | slice) -> "GateInputs":
        return GateInputs(self.measure[tokens], self.mass[tokens], self.rows[tokens])


@inlined
def bucket(value: float) -> int:
    """The whole part, kept among the buckets whatever the value."""
    return int(min(select(value > 0, np.float64(value), 0.0), BUCKETS - 1.0))


@inlined
def total_of(lanes: tuple[float, ...]) -> float:
    return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))


@inlined
def _weights(gate: np.ndarray, rows: np.ndarray, token: int) -> tuple[float, ...]:
    weight = load(gate, rows[token, 0])
    for feature in range(1, FEATURES):
        weight = times(weight, load(gate, rows[token, feature]))
    return weight


@inlined
def fill_shares(gate: np.ndarray, inputs: GateInputs, token: int, shares: np.ndarray) -> None:
    """Set `shares[token]` to what each component's measure is multiplied by in that token's context."""
    weight = _weights(gate, inputs.rows, token)
    store(shares, token, times(weight, 1 / total_of(times(weight, load(inputs.mass, token)))))


@inlined
def mixed(shares: np.ndarray, inputs: GateInputs, token: int) -> float:
    return total_of(times(load(shares, token), load(inputs.measure, token)))


@kernel(_nrt=False)
def mix(gate: np.ndarray, inputs: GateInputs, rate: float, probability: np.ndarray) -> None:
    """Each token's probability. With a positive `rate`, a token then moves its rows of `gate` one step uphill.

    The step is gradient ascent on the logarithms of the entries. Keeping the entries themselves spares exponentials.
    A token without mass is skipped and gets probability 1.
    """
    measure, mass, rows = inputs
    for token in range(len(probability)):
        weight = _weights(gate, rows, token)
        found, offered = times(weight, load(measure, token)), times(weight, load(mass, token))
        found_sum, offered_sum = total_of(found), total_of(offered)
        probability[token] = found_sum / offered_sum if offered_sum > 0 else 1.0
        if rate > 0 and found_sum > 0:
            step = plus(times(found, rate / found_sum), times(offered, -rate / offered_sum))
            factor = plus(times(step, plus(times(step, 0.5), 1.0)), 1.0)  # exp(step), to second order
            for feature in range(FEATURES):
                store(gate, rows[token, feature], times(load(gate, rows[token, feature]), factor))


def shares(gate: np.ndarray, inputs: GateInputs) -> np.ndarray:
    """What each component's measure is multiplied by in the context of the last token."""
    weight = gate[inputs.rows[-1]].prod(axis=0)
    return weight / (weight @ inputs.mass[-1])


def fit_gate(start: np.ndarray, inputs: GateInputs, tokens: np.ndarray) -> np.ndarray:
    """A few shuffled passes over some of the tokens, with falling steps. Rows that few select stay near `start`."""
    gate = start.copy()
    for number, rate in enumerate(_RATES):
        order = np.random.RandomState(number).permutation(tokens)  # the one stream that NumPy promises never to change
        for part in np.array_split(order, 64):
            mix(gate, inputs.select(part), rate, np.empty(len(part)))
    return gate
