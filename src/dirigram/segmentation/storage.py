"""Making room for a nested model's nodes, and the plain arrays in which a sample of it is kept."""

from typing import NamedTuple

import numpy as np

from dirigram.ids import UNK
from dirigram.processes.franchise import NONE, empty_franchise
from dirigram.segmentation.nested import (
    BIGRAM_LEVEL,
    EMPTY,
    FIXED_LEVELS,
    FIXED_NODES,
    SLOT,
    SPELLING_LEVEL,
    WORDS,
    Nested,
    fill_slots,
)


class Sample(NamedTuple):
    """All of a model that predictions need, by node and then by level. A node comes after those that it refers to."""

    prefix: np.ndarray
    symbol: np.ndarray
    parent: np.ndarray
    level: np.ndarray
    customers: np.ndarray
    tables: np.ndarray
    discount: np.ndarray
    concentration: np.ndarray

    @property
    def is_word(self) -> np.ndarray:
        return self.level == BIGRAM_LEVEL

    def check(self, symbols: int) -> None:
        """Kernels take these numbers on trust."""
        nodes, levels, later = np.arange(len(self.prefix)), len(self.discount), slice(FIXED_NODES, None)
        if not (
            all(column.shape == nodes.shape and column.dtype == np.int32 for column in self[:6])
            and self.discount.shape == self.concentration.shape == (levels,)
            and levels > SPELLING_LEVEL
            and tuple(self.level[:FIXED_NODES]) == FIXED_LEVELS
            and not self.prefix[:FIXED_NODES].any()
            and (self.parent[:FIXED_NODES] == NONE).all()
            and ((self.prefix >= 0) & (self.prefix < nodes) & (self.level >= 0) & (self.level < levels))[later].all()
            and ((self.parent >= NONE) & (self.parent < nodes) & (self.parent != WORDS))[later].all()
            and ((self.tables >= 0) & (self.tables <= self.customers)).all()
            and ((self.discount >= 0) & (self.discount < 1) & (self.concentration > 0)).all()
            and (self.symbol < symbols).all()
            and ((self.symbol > UNK) & self.is_word[self.prefix])[later][self.is_word[later]].all()
            and (self.parent[self.symbol < 0] > WORDS).all()
            and np.isfinite(self.concentration).all()
        ):
            raise ValueError("one of its samples is not a seating")

    def lexicon(self, characters: list[str]) -> dict[str, float]:
        """Each word's tokens. `characters` is by symbol."""
        spellings, bigrams = {EMPTY: ""}, self.symbol < 0
        tokens = self.customers + np.bincount(
            self.parent[bigrams], (self.customers - self.tables)[bigrams], len(self.parent)
        )
        nodes = np.flatnonzero(self.is_word)[1:]
        for node, prefix, symbol in zip(
            *np.array([nodes, self.prefix[nodes], self.symbol[nodes]]).tolist(), strict=True
        ):
            spellings[node] = spellings[prefix] + characters[symbol]
        nodes = nodes[tokens[nodes] > 0]
        return dict(zip(map(spellings.__getitem__, nodes.tolist()), tokens[nodes].tolist(), strict=True))


def empty_sample(discount: np.ndarray, concentration: np.ndarray) -> Sample:
    zeros = np.zeros(FIXED_NODES, np.int32)
    return Sample(zeros, zeros, zeros + NONE, np.array(FIXED_LEVELS, np.int32), zeros, zeros, discount, concentration)


def sample_of(model: Nested) -> tuple[Sample, np.ndarray]:
    """The nodes that have customers or lead to one that has, numbered afresh, and their old numbers."""
    used, franchise = int(model.used[0]), model.franchise
    slots = model.slots[model.slots["node"] > 0]
    prefix, symbol = np.zeros((2, used), np.int32)
    prefix[slots["node"]], symbol[slots["node"]] = slots["prefix"], slots["symbol"]
    is_live = franchise.dishes["customers"][:used] > 0
    is_live[:FIXED_NODES] = True
    nodes: np.ndarray = np.flatnonzero(is_live)
    while len(nodes := prefix[nodes][~is_live[prefix[nodes]]]):
        is_live[nodes] = True
    nodes = np.flatnonzero(is_live)
    number = np.append(np.cumsum(is_live) - 1, NONE).astype(np.int32)
    dishes, symbol = franchise.dishes[nodes], symbol[nodes]
    parent = number[dishes["parent"]]
    symbol = np.where(symbol < 0, ~parent, symbol)
    counts = dishes["customers"].copy(), dishes["tables"].copy()
    hyperparameters = franchise.discount.copy(), franchise.concentration.copy()
    level = franchise.restaurants["level"][nodes]
    return Sample(number[prefix[nodes]], symbol, parent, level, *counts, *hyperparameters), nodes


def model_of(sample: Sample, symbols: int, has_bigrams: bool, room: int = 0) -> Nested:
    """A model for predictions, with `room` for more nodes. It does not know the sizes of its tables."""
    used, levels = len(sample.prefix), len(sample.discount)
    franchise = empty_franchise(used + room, used + room, 0, levels, np.random.default_rng(0))
    dishes, restaurants = franchise.dishes[:used], franchise.restaurants[:used]
    dishes["restaurant"] = np.where(sample.is_word, WORDS, sample.prefix)
    dishes["parent"], restaurants["level"] = sample.parent, sample.level
    for name in "customers", "tables":
        dishes[name] = getattr(sample, name)
        restaurants[name] = np.bincount(dishes["restaurant"], dishes[name], used)
    franchise.discount[:], franchise.concentration[:] = sample.discount, sample.concentration
    slots = np.zeros(1 << (2 * (used + room)).bit_length(), SLOT)
    fill_slots(slots, sample.prefix.copy(), sample.symbol.copy())
    return Nested(franchise, slots, np.array([used]), 1 / symbols, has_bigrams)


def with_room(model: Nested, room: int) -> Nested:
    """The same seating without its dead nodes, and with room for this many new ones and half as many as it has."""
    (sample, nodes), old = sample_of(model), model.franchise
    new = model_of(sample, round(1 / model.any_character), model.has_bigrams, room + len(nodes) // 2)
    new.franchise.dishes["first_bin"][: len(nodes)] = old.dishes["first_bin"][nodes]
    return new._replace(franchise=old._replace(dishes=new.franchise.dishes, restaurants=new.franchise.restaurants))
