"""A distribution over strings."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any, ClassVar, Self

import numpy as np

from dirigram.distributions.checks import as_numbers, as_positive, as_scalar, on_simplex
from dirigram.distributions.outcomes import ComparedByValue, count_outcomes
from dirigram.errors import InputError
from dirigram.processes.common import OneAtATime, log_add

EM_ROUNDS = 100
EM_TOLERANCE = 3e-4  # nats per word


class Mark(Enum):
    """The states that write nothing."""

    START = 0
    STOP = 1
    SHARED = 2

    def __repr__(self) -> str:
        return self.name


START, STOP, SHARED = Mark
State = str | Mark
Transitions = Mapping[Any, Mapping[Any, float]]


class MarkovChain(OneAtATime, ComparedByValue):
    """Writes a string one morpheme at a time, each depending on the one before. A morpheme may be one character.

    `transitions[state]` maps what may come next to its probability. The chain begins at `MarkovChain.START` and ends at
    `MarkovChain.STOP` or after a morpheme that has no row. A move to `MarkovChain.SHARED` goes on by that state's row,
    which lets many states share their rare moves. The probability of a string sums over all the ways to write it.

    Args:
        transitions: The rows, as a mapping from state to a mapping from move to probability.

    Examples:
        >>> chain = MarkovChain({MarkovChain.START: {"ha": 1}, "ha": {"ha": 0.5, MarkovChain.STOP: 0.5}})
        >>> print(chain.pmf("haha").round(2))
        0.25
    """

    START: ClassVar[Mark] = START
    STOP: ClassVar[Mark] = STOP
    SHARED: ClassVar[Mark] = SHARED

    def __init__(self, transitions: Transitions) -> None:
        if not isinstance(transitions, Mapping) or START not in transitions:
            raise InputError("transitions must be a mapping with a row for MarkovChain.START")
        rows = {state: _checked_row(state, row) for state, row in transitions.items()}
        self.morphemes = tuple(dict.fromkeys(move for row in rows.values() for move in row if isinstance(move, str)))
        self.transitions: Transitions = rows | {last: {STOP: 1.0} for last in self.morphemes if last not in rows}
        _require_an_end(self.transitions)
        self._known = frozenset(self.morphemes)
        self._lengths = sorted({len(morpheme) for morpheme in self.morphemes})

    @classmethod
    def fit(
        cls,
        words: Iterable[str] | Mapping[str, float],
        morphemes: Iterable[str] | None = None,
        *,
        concentration: float = 1.0,
    ) -> Self:
        """The chain for a word list, or for a mapping from word to count, over `morphemes` or the words' characters.

        Each row is the posterior mean under a Dirichlet prior with this concentration, whose base is the frequency of
        the morphemes, so every sequence of them stays possible. Ambiguous splits are weighed by EM.

        Args:
            words: A list of strings, or a mapping from string to count.
            morphemes: The parts that words are written with; by default their characters.
            concentration: Of the prior on each row.

        Returns:
            The fitted chain.
        """
        counts = count_outcomes(words, "words")
        concentration = as_scalar(as_positive(concentration, "the concentration"), "the concentration")
        if not counts:
            raise InputError("there are no words to fit")
        for word in counts:
            if not isinstance(word, str) or not word:
                raise InputError(f"words must be strings that are not empty; found {word!r}")
        inventory = sorted(set("".join(counts)) if morphemes is None else set(morphemes), key=str)
        if not inventory:
            raise InputError("there are no morphemes")
        chain, previous = cls(_smoothed({}, inventory, concentration)), -math.inf
        for _ in range(EM_ROUNDS):
            moves, log_likelihood = chain._expected_moves(counts)
            chain = cls(_smoothed(moves, inventory, concentration))
            if chain._lengths == [1] or abs(log_likelihood - previous) < EM_TOLERANCE * sum(counts.values()):
                break
            previous = log_likelihood
        return chain

    def to_tree(self) -> dict[str, Any]:
        """The chain as JSON values."""
        rows = self.transitions.items()
        return {"rows": [[_plain(state), [[_plain(move), p] for move, p in row.items()]] for state, row in rows]}

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        """The chain that `to_tree` described."""
        return cls({_marked(state): {_marked(move): p for move, p in row} for state, row in tree["rows"]})

    def __repr__(self) -> str:
        return f"MarkovChain({len(self.morphemes)} morphemes)"

    def _value(self) -> object:
        return frozenset((state, frozenset(row.items())) for state, row in self.transitions.items())

    def _log_move(self, state: State, move: State) -> float:
        row = self.transitions[state]
        p = row.get(move, 0.0)
        if SHARED in row:
            p += row[SHARED] * self.transitions[SHARED].get(move, 0.0)
        return math.log(p) if p > 0 else -math.inf

    def _morphemes_at(self, string: str, start: int) -> Iterator[str]:
        for length in self._lengths:
            if start + length <= len(string) and (morpheme := string[start : start + length]) in self._known:
                yield morpheme

    def _forward(self, string: str) -> list[dict[State, float]]:
        """For each length and last morpheme, the log probability of writing that much of the string."""
        reached: list[dict[State, float]] = [{START: 0.0}, *({} for _ in string)]
        for start in range(len(string)):
            for morpheme in self._morphemes_at(string, start) if reached[start] else ():
                reached[start + len(morpheme)][morpheme] = self._log_arrival(reached[start], morpheme)
        return reached

    def _log_arrival(self, states: Mapping[State, float], move: State) -> float:
        total = -math.inf
        for state, log_p in states.items():
            total = log_add(total, log_p + self._log_move(state, move))
        return total

    def _log_probability(self, string: Any) -> float:
        if not isinstance(string, str):
            return -math.inf
        if self._is_spelled_by_letters(string):
            return sum(starmap(self._log_move, pairwise((START, *string, STOP))))
        return self._log_arrival(self._forward(string)[-1], STOP)

    def _is_spelled_by_letters(self, string: str) -> bool:
        """Then there is one split, and nothing to sum or to weigh."""
        return self._lengths == [1] and self._known.issuperset(string)

    def _expected_moves(self, counts: Mapping[str, float]) -> tuple[dict[State, dict[State, float]], float]:
        """How often each move is expected to be made in writing the words, and their log likelihood."""
        moves: dict[State, dict[State, float]] = defaultdict(lambda: defaultdict(float))
        log_likelihood = 0.0
        for word, count in counts.items():
            if self._is_spelled_by_letters(word):
                for state, move in pairwise((START, *word, STOP)):
                    moves[state][move] += count
                continue
            reached = self._forward(word)
            log_word = self._log_arrival(reached[-1], STOP)
            if log_word == -math.inf:
                raise InputError(f"{word!r} does not split into the morphemes; add its parts or its characters to them")
            log_likelihood += count * log_word
            for state, move, share in self._backward(word, reached, log_word):
                moves[state][move] += count * share
        return moves, log_likelihood

    def _backward(
        self, word: str, reached: list[dict[State, float]], log_word: float
    ) -> Iterator[tuple[State, State, float]]:
        """Each move of the forward pass, with the share of the word's probability that goes through it."""
        remaining: list[dict[State, float]] = [{} for _ in reached]
        for start in range(len(word), -1, -1):
            onward: dict[State, float] = {STOP: 0.0} if start == len(word) else {}
            for morpheme in self._morphemes_at(word, start) if reached[start] else ():
                onward[morpheme] = remaining[start + len(morpheme)][morpheme]
            for state, log_before in reached[start].items():
                remaining[start][state] = -math.inf
                for move, log_after in onward.items():
                    log_rest = self._log_move(state, move) + log_after
                    remaining[start][state] = log_add(remaining[start][state], log_rest)
                    yield state, move, math.exp(log_before + log_rest - log_word)

    @cached_property
    def _cumulative(self) -> dict[State, tuple[list[State], list[float]]]:
        return {state: (list(row), list(accumulate(row.values()))) for state, row in self.transitions.items()}

    def _draw(self, random: np.random.Generator) -> str:
        written: list[str] = []
        state: State = START
        while state is not STOP:
            moves, cumulative = self._cumulative[state]
            state = moves[bisect_right(cumulative, random.random(), hi=len(moves) - 1)]
            if isinstance(state, str):
                written.append(state)
        return "".join(written)


def _smoothed(moves: Transitions, morphemes: list[str], concentration: float) -> Transitions:
    """Posterior means of the rows. The first cannot stop, so the empty string has no probability."""
    frequency: dict[State, float] = dict.fromkeys([*morphemes, STOP], 1.0)
    for row in moves.values():
        for move, count in row.items():
            frequency[move] += count
    first = _normalised({morpheme: frequency[morpheme] for morpheme in morphemes})
    rows: dict[State, Mapping[State, float]] = {
        START: {move: moves.get(START, {}).get(move, 0.0) + concentration * p for move, p in first.items()},
        SHARED: frequency,
    }
    rows |= {morpheme: {**moves.get(morpheme, {}), SHARED: concentration} for morpheme in morphemes}
    return {state: _normalised(row) for state, row in rows.items()}


def _normalised(weights: Mapping[Any, float]) -> dict[Any, float]:
    total = math.fsum(weights.values())
    return {move: weight / total for move, weight in weights.items()}


def _checked_row(state: State, row: Mapping[State, float]) -> dict[State, float]:
    """The moves that have any probability."""
    if not isinstance(row, Mapping) or state is STOP:
        raise InputError(f"the row of {state!r} must map morphemes to probabilities, and STOP has none")
    for move in row:
        if not (move is STOP or (move is SHARED and state is not SHARED) or (isinstance(move, str) and move)):
            raise InputError(f"{state!r} moves to {move!r}, which is neither a morpheme nor MarkovChain.STOP")
    name = f"the probabilities after {state!r}"
    probabilities = on_simplex(as_numbers(list(row.values()), name), name).tolist()
    return {move: p for move, p in zip(row, probabilities, strict=True) if p > 0}


def _require_an_end(transitions: Transitions) -> None:
    """Every state must lead to STOP, or the probabilities of all strings would not sum to 1."""
    sources = defaultdict(list)
    for state, row in transitions.items():
        for move in row:
            sources[move].append(state)
    ending: set[State] = set()
    pending: list[State] = [STOP]
    while pending:
        found = set(sources[pending.pop()]) - ending
        ending |= found
        pending += found
    for state in transitions:
        if state not in ending:
            raise InputError(f"the chain never stops once it is at {state!r}; add a move to MarkovChain.STOP")
    if sources[SHARED] and SHARED not in transitions:
        raise InputError("a row moves to MarkovChain.SHARED, which has no row")


def _plain(state: State) -> str | int:
    return state.value if isinstance(state, Mark) else state


def _marked(value: str | int) -> State:
    return value if isinstance(value, str) else Mark(value)
