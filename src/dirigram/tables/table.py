"""The interface of a back-off table, whatever its format.

A table is one address: that of a record of int64, which starts with the addresses of three kernels of its format and
with its order. The rest of the record is the format's own. Other kernels query any table through `score_with`,
`trace_with` and `advance_with`, so they are compiled once for all formats.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dirigram.ids import BOS, MAX_ORDER
from dirigram.runtime.jit import array_at, entry_point, inlined, kernel
from dirigram.runtime.pointers import Signature, address_of_copy, tuple_at
from dirigram.runtime.threads import parallel_map
from dirigram.tables.logarithms import linear
from dirigram.tables.predictor import Predictor, State
from dirigram.tables.ranking import FEW_PREDICTIONS
from dirigram.tables.sparse import Sparse, Unlisted

ABSENT = -1  # in place of the node of an n-gram that the table lacks
SCORE, TRACE, ADVANCE, ORDER, FORMAT_FIELDS = range(5)  # places in the record

_IDS, _LENGTHS, _STATE = np.empty(0, np.uint32), np.empty(0, np.uint8), np.empty(0, np.int64)
SIGNATURES = (
    Signature(None, 0, 0, _IDS, np.empty(0, np.float32), _LENGTHS),
    Signature(None, 0, _IDS, _LENGTHS, *np.empty((2, 0, 0), np.float32)),
    Signature((0.0, 0), 0, _STATE, 0, _STATE),
)
_call_score, _call_trace, _call_advance = (signature.caller() for signature in SIGNATURES)
_ROWS_AT_ONCE = 1 << 17


@inlined
def field(address: int, place: int) -> Any:
    return array_at(address, place + 1, np.int64)[place]


@inlined
def score_with(address: int, order: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    """Each token's log10 probability from n-grams up to `order`, and the length of the n-gram that gave it."""
    _call_score(field(address, SCORE), (address, order, ids, logp, length))


@inlined
def trace_with(address: int, ids: np.ndarray, length: np.ndarray, logp: np.ndarray, backoff: np.ndarray) -> None:
    """Fill in a `Trace`."""
    _call_trace(field(address, TRACE), (address, ids, length, logp, backoff))


@inlined
def advance_with(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """One word's log10 probability and the length of its n-gram. The next state is written to another array.

    A state has an int64 for the last 1, 2, ... tokens, up to the order less one, and ABSENT from the first context that
    is not listed. What the numbers mean is up to the format, but equal states have equal futures.
    """
    return _call_advance(field(address, ADVANCE), (address, state, word, following))


class Trace(NamedTuple):
    """What a table lists about each token, at every order. No back-off is added in."""

    length: np.ndarray  # uint8: of the longest listed n-gram that ends in the token
    logp: np.ndarray  # [r, token]: of the longest one of at most r + 1 words; in the last row, of the longest of all
    backoff: np.ndarray  # [k - 1, token]: of the k-gram that ends in the token, or 0; for each order but the top


class CompiledPredictor(Predictor):
    """A predictor with a record at its `address`, through which kernels step it with `advance_with`."""

    _last_asked: tuple[State, Sparse] | None = None  # each letter of a word that is typed asks about the same state

    @property
    @abstractmethod
    def unlisted(self) -> Unlisted: ...

    @abstractmethod
    def sparse(self, state: State) -> Sparse:
        """The next word's distribution. A state from elsewhere raises ValueError."""

    @abstractmethod
    def bound(self, *places: int) -> int:
        """The address, once the kernels at these places of the record are ready to be called through it."""

    @cached_property
    def stepper(self) -> Callable[[int, State, int], tuple[float, State]]:
        return entry_point(_step, self.bound(ADVANCE), self.empty_state, 0)

    def step(self, state: State, word: int) -> tuple[float, State]:
        if not 0 <= word < self.vocabulary_size:
            raise ValueError(f"id {word} is outside the vocabulary of {self.vocabulary_size}")
        return self.stepper(self.address, state, word)

    def distribution(self, state: State) -> np.ndarray:
        return self.unlisted.distribution(self.sparse(state))

    def top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if count > FEW_PREDICTIONS:
            return super().top(state, count, allowed)
        return self.unlisted.top(self._remembered(state), count, allowed)

    def _remembered(self, state: State) -> Sparse:
        if (last := self._last_asked) is None or last[0] != state:
            last = self._last_asked = state, self.sparse(state)
        return last[1]

    def entropy(self, state: State) -> float:
        bits = self.unlisted.entropy(self.sparse(state))
        return super().entropy(state) if bits is None else bits


class Table(CompiledPredictor):
    """A format gives its three kernels, with the arguments of the functions above, and the rest of its record."""

    kernels: ClassVar[tuple[Any, Any, Any]]  # to score, to trace and to advance

    def __init__(self, order: int, vocabulary_size: int, fields: Sequence[int]) -> None:
        self.order, self.vocabulary_size = order, vocabulary_size
        self._record = np.array([0, 0, 0, order, *fields], np.int64)
        self.address = self._record.ctypes.data
        # Each width of state is compiled apart, so there are only two.
        self.empty_state: State = (ABSENT,) * (4 if order <= 5 else MAX_ORDER - 1)

    @property
    @abstractmethod
    def sizes(self) -> list[int]:
        """The number of n-grams of each order."""

    @abstractmethod
    def listed(self, purpose: str) -> Any:
        """The same model as a `TrieTable`, whose n-grams can be walked, or an InputError that says why not."""

    def to_tree(self) -> dict[str, Any]:
        """For a `.dgm` file. A format that has a tree of its own names itself there under "format"."""
        return self.listed("saving as .dgm").to_tree()

    def info(self) -> dict[str, Any]:
        """Facts about a format other than the plain one, as JSON values."""
        return {}

    def bound(self, *places: int) -> int:
        for place in places:
            if not self._record[place]:
                self._record[place] = SIGNATURES[place].address_of(self.kernels[place])
        return self.address

    def _checked(self, ids: Any) -> np.ndarray:
        ids = np.require(ids, np.uint32, ["C", "W"])
        if ids.size and ids.max() >= self.vocabulary_size:
            raise ValueError(f"id {ids.max()} is outside the vocabulary of {self.vocabulary_size}")
        return ids

    def score(self, ids: np.ndarray, order: int = MAX_ORDER) -> tuple[np.ndarray, np.ndarray]:
        ids = self._checked(ids)
        logp, length = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
        self.kernels[SCORE](self.address, min(order, self.order), ids, logp, length)
        return logp, length

    def trace(self, ids: np.ndarray) -> Trace:
        ids = self._checked(ids)
        values = (np.empty((rows, len(ids)), np.float32) for rows in (self.order, self.order - 1))
        trace = Trace(np.empty(len(ids), np.uint8), *values)
        self.kernels[TRACE](self.address, ids, *trace)
        return trace

    def conditional(self, rows: np.ndarray) -> np.ndarray:
        """The log10 probability of each row's last id after its other ids."""
        rows = rows[:, -self.order :]
        width = rows.shape[1]
        count = _ROWS_AT_ONCE // width

        def last_scores(start: int) -> np.ndarray:
            return self.score(rows[start : start + count].ravel(), width)[0][width - 1 :: width]

        return np.concatenate(list(parallel_map(last_scores, range(0, max(len(rows), 1), count))))

    def _stepped(self, state: State) -> np.ndarray:
        """`distribution`, by a step with each word."""
        self.step(state, BOS)  # which refuses a state from elsewhere
        logp = np.empty(self.vocabulary_size)
        _score_all(self.address, np.array(state, np.int64), logp)
        logp[BOS] = -np.inf
        return linear(logp)

    @cached_property
    def unigrams(self) -> np.ndarray:
        """Each word's probability with no context; 0 for BOS."""
        return self._stepped(self.empty_state)

    @cached_property
    def unlisted(self) -> Unlisted:
        return Unlisted(self.unigrams, np.zeros(self.vocabulary_size, np.uint32))

    def sparse(self, state: State) -> Sparse:
        """The same words are listed after all states with one last token. A format that knows which lists fewer."""
        return Sparse(np.arange(self.vocabulary_size), self._stepped(state), np.zeros(1))


@kernel(nogil=False, _nrt=False)
def _step(address: int, state: Any, word: int) -> tuple[float, Any]:
    """Tuples cross from Python more cheaply than arrays, and they hash."""
    after = address_of_copy(state)
    before, following = array_at(address_of_copy(state), len(state), np.int64), array_at(after, len(state), np.int64)
    return advance_with(address, before, word, following)[0], tuple_at(after, state)


@kernel(nogil=False, _nrt=False)
def ngram_length(address: int, state: Any, word: int) -> int:
    """The length of the n-gram that gives a word its probability after a state."""
    before, after = address_of_copy(state), address_of_copy(state)
    return advance_with(address, array_at(before, len(state), np.int64), word, array_at(after, len(state), np.int64))[1]


@kernel
def _score_all(address: int, state: np.ndarray, logp: np.ndarray) -> None:
    following = np.empty(len(state), np.int64)
    for word in range(len(logp)):
        logp[word] = advance_with(address, state, word, following)[0]
