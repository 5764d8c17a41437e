"""Anything that predicts the next id. Each query is written once, on three methods; a subclass may be faster."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, EOS

State = tuple[int, ...]

_LEAST_TOTAL = 1e-290  # below this, floats lose the digits of a distribution


class Predictor(ABC):
    order: int
    vocabulary_size: int
    empty_state: State  # with no context
    address = 0

    @abstractmethod
    def score(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each token's float32 log10 probability after those before it, and the length of the n-gram that gave it.

        BOS scores 0 and starts a new context. This runs on the caller's thread.
        """

    @abstractmethod
    def step(self, state: State, word: int) -> tuple[float, State]:
        """One token's log10 probability, and the state after it. A state from elsewhere raises ValueError."""

    @abstractmethod
    def distribution(self, state: State) -> np.ndarray:
        """A new float64 array of each id's probability as the next word; 0 for BOS."""

    @property
    def stepper(self) -> Callable[[int, State, int], tuple[float, State]]:
        """The fastest form of `step`, for an id that is known to be valid. Its first argument is `address`."""
        return lambda _, state, word: self.step(state, word)

    def state(self, ids: Sequence[int] | np.ndarray = ()) -> State:
        """The state after some ids, with nothing before them."""
        state = self.empty_state
        for word in ids[-self.order :]:
            state = self.step(state, int(word))[1]
        return state

    def weights(self, state: State) -> np.ndarray:
        """`distribution`, rescaled from the logarithms if an ARPA file's numbers lie outside the range of floats."""
        probabilities = self.distribution(state)
        if _LEAST_TOTAL < probabilities.sum() < math.inf:
            return probabilities
        logp = np.array([-math.inf, *(self.step(state, word)[0] for word in range(BOS + 1, self.vocabulary_size))])
        if not math.isfinite(logp.max()):
            raise InputError("the model is damaged: its scores are not numbers")
        probabilities = 10 ** (logp - logp.max())
        return probabilities / probabilities.sum()

    def entropy(self, state: State) -> float:
        """Of the next word, in bits."""
        weights = self.weights(state)
        total = weights.sum()
        return math.log2(total) - float(weights @ np.log2(np.maximum(weights, 1e-300))) / total

    def top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids and probabilities of the likeliest next words among those that the mask allows. Ties go by id."""
        return likeliest(self.distribution(state), count, allowed)

    def sample(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[np.ndarray]:
        """`count` sentences of up to `limit` words that follow `state`, in batches. Each is ended by EOS."""
        for _ in range(count):
            current, sentence = state, list[int]()
            while len(sentence) < limit and (word := _draw(self.weights(current), random, temperature)) != EOS:
                sentence.append(word)
                current = self.step(current, word)[1]
            yield np.array([*sentence, EOS], np.uint32)


def _draw(probabilities: np.ndarray, random: np.random.Generator, temperature: float) -> int:
    if temperature == 0:
        return int(probabilities.argmax())
    weights = probabilities if temperature == 1 else (probabilities / probabilities.max()) ** (1 / temperature)
    cumulative = np.cumsum(weights)
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1], side="right"))


def likeliest(probabilities: np.ndarray, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and values of the `count` largest allowed probabilities. Ties go by id."""
    ids = np.flatnonzero(allowed)
    values = probabilities[ids]
    if count < len(ids):
        near = values >= np.partition(values, -count)[-count]
        ids, values = ids[near], values[near]
    best = np.argsort(-values, kind="stable")[:count]
    return ids[best], values[best]
