"""The back-off table: every model's query form."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dirigram.jit import entry_point
from dirigram.ngram import next_word, search
from dirigram.ngram.drawing import Sampler, draw_sentences
from dirigram.ngram.ids import BOS, EOS, MAX_ORDER, NEVER, UNK, index_dtype
from dirigram.threads import parallel_map

__all__ = ["BOS", "EOS", "MAX_ORDER", "NEVER", "UNK", "State", "Table", "Trie", "frozen", "index_dtype"]

State = tuple[int, ...]
_SLICE = 1 << 20  # items for one thread at a time


def frozen(values: Any, dtype: Any = None) -> np.ndarray:
    """A contiguous read-only view. Numba compiles apart for read-only arrays, so mapped and new tables must agree."""
    result = np.ascontiguousarray(values, dtype).view()
    result.flags.writeable = False
    return result


class Trie(NamedTuple):
    """N-grams of all orders as numbered nodes, by order and then in lexicographic order. Node i is the unigram i.

    Every n-gram's prefix and suffix are present, and BOS stands only first.
    """

    starts: np.ndarray  # order k is the nodes starts[k - 1] : starts[k]
    word: np.ndarray  # each node's last word
    child: np.ndarray  # node i is the prefix of child[i] : child[i + 1]; the top order has no entries

    @property
    def order(self) -> int:
        return len(self.starts) - 1

    @property
    def vocabulary_size(self) -> int:
        return int(self.starts[1])

    @property
    def sizes(self) -> list[int]:
        return np.diff(self.starts).tolist()

    def level(self, order: int) -> slice:
        return slice(int(self.starts[order - 1]), int(self.starts[order]))


class Table:
    """A trie with ARPA's two numbers for each n-gram: its log10 probability and, below the top order, its back-off."""

    def __init__(self, trie: Trie, logp: np.ndarray, backoff: np.ndarray) -> None:
        child_dtype = np.uint64 if trie.child.itemsize == 8 else np.uint32
        self.trie = Trie(frozen(trie.starts, np.int64), frozen(trie.word, np.uint32), frozen(trie.child, child_dtype))
        self.logp = frozen(logp, np.float32)
        self.backoff = frozen(backoff, np.float32)
        self.order = self.trie.order
        self.vocabulary_size = self.trie.vocabulary_size
        nodes, contexts = trie.starts[-1], trie.starts[-2]
        shapes = [array.shape for array in (trie.word, logp, backoff, trie.child)]
        if self.order > MAX_ORDER or shapes != [(nodes,), (nodes,), (contexts,), (contexts + 1,)]:
            raise ValueError("the arrays of the table disagree in size")
        self._record = search.describe(*self.trie, self.logp, self.backoff)
        self.address: int = self._record.ctypes.data
        # Each width of state is compiled apart, so there are only two.
        self.empty_state: State = (search.ABSENT,) * (4 if self.order <= 5 else MAX_ORDER - 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.trie, self.logp, self.backoff)

    def to_tree(self) -> dict[str, Any]:
        return {**self.trie._asdict(), "starts": self.trie.starts.tolist(), "logp": self.logp, "backoff": self.backoff}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], *, verify: bool = True) -> "Table":
        """Kernels do not check bounds, so `verify` makes sure that no entry of a stored table points outside it."""
        table = cls(
            Trie(np.array(tree["starts"], np.int64), tree["word"], tree["child"]), tree["logp"], tree["backoff"]
        )
        if verify and not table._is_sound():
            raise ValueError("its n-grams point outside the table, or their scores are not numbers")
        return table

    def _is_sound(self) -> bool:
        starts, word, child = self.trie

        def sound(start: int) -> bool:
            part, bounds = slice(start, start + _SLICE), child[start : start + _SLICE + 1]
            numbers = all(values[part].max(initial=0) < np.inf for values in (self.logp, self.backoff))
            return numbers and word[part].max() < starts[1] and not (bounds[1:] < bounds[:-1]).any()

        return (
            starts[0] == 0
            and starts[1] > UNK
            and min(self.trie.sizes) >= 0
            and np.array_equal(word[: starts[1]], np.arange(starts[1]))
            and (self.order == 1 or np.array_equal(child[starts[:-1]], starts[1:]))
            and all(parallel_map(sound, range(0, len(word), _SLICE)))
        )

    def _checked(self, ids: Any) -> np.ndarray:
        ids = np.require(ids, np.uint32, ["C", "W"])
        if ids.size and ids.max() >= self.vocabulary_size:
            raise ValueError(f"id {ids.max()} is outside the vocabulary of {self.vocabulary_size}")
        return ids

    def score(self, ids: np.ndarray, order: int = MAX_ORDER) -> tuple[np.ndarray, np.ndarray]:
        """Each token's log10 probability after those before it, and the length of the n-gram that gave it.

        BOS scores 0 and starts a new context. This runs on the caller's thread.
        """
        ids = self._checked(ids)
        logp, length = np.empty(len(ids), np.float32), np.empty(len(ids), np.uint8)
        search.score_tokens(self.address, min(order, self.order), ids, logp, length)
        return logp, length

    def match(self, ids: np.ndarray) -> np.ndarray:
        """[k - 1, i] is the node of the k-gram that ends at ids[i], or ABSENT (-1)."""
        nodes = np.full((self.order, len(ids)), search.ABSENT, np.int64)
        search.match_tokens(self.address, self._checked(ids), nodes)
        return nodes

    def conditional(self, rows: np.ndarray) -> np.ndarray:
        """The log10 probability of each row's last id after its other ids."""
        rows = rows[:, -self.order :]
        width = rows.shape[1]
        count = _SLICE // 8 // width

        def last_scores(start: int) -> np.ndarray:
            return self.score(rows[start : start + count].ravel(), width)[0][width - 1 :: width]

        return np.concatenate(list(parallel_map(last_scores, range(0, max(len(rows), 1), count))))

    @cached_property
    def stepper(self) -> Callable[[int, State, int], tuple[float, State]]:
        """`search.step` without dispatch or a check of the id; its first argument is `address`."""
        return entry_point(search.step, self.address, self.empty_state, 0)

    def step(self, state: State, word: int) -> tuple[float, State]:
        if not 0 <= word < self.vocabulary_size:
            raise ValueError(f"id {word} is outside the vocabulary of {self.vocabulary_size}")
        return self.stepper(self.address, state, word)

    def state(self, ids: Any = ()) -> State:
        """The state after some ids, with nothing before them."""
        state = self.empty_state
        for word in ids[-self.order :]:
            state = self.step(state, word)[1]
        return state

    def _contexts(self, state: State) -> np.ndarray:
        if len(state) != len(self.empty_state) or max(state) >= len(self.backoff):
            raise ValueError("the state does not come from this model")
        return np.array([node for node in state[: self.order - 1] if node >= 0], np.int64)

    @cached_property
    def _unigrams(self) -> np.ndarray:
        return 10 ** self.logp[: self.vocabulary_size].astype(np.float64)

    def distribution(self, state: State) -> np.ndarray:
        """The probability of every id as the next word; 0 for BOS."""
        out = np.empty(self.vocabulary_size)
        next_word.fill_distribution(self.address, self._contexts(state), self._unigrams, out)
        out[BOS] = 0
        return out

    @cached_property
    def _ranking(self) -> np.ndarray:
        return np.argsort(-self.logp[: self.vocabulary_size])

    def top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids and probabilities of the likeliest next words among those that the mask allows. For small counts."""
        best, scores = np.zeros(count, np.int64), np.full(count, -np.inf)
        next_word.top_words(self.address, self._contexts(state), self._ranking, allowed, best, scores)
        found = scores > -np.inf
        return best[found], 10 ** scores[found]

    def sample(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[np.ndarray]:
        """Batches of sentences that follow `state`, each ended by EOS. Stops early if the table defeats the method."""
        sampler = self.__dict__.pop("_sampler", None)  # the last call's sums, which one thread at a time may use
        if sampler is None or sampler.temperature != temperature:
            sampler = Sampler.of(float(temperature), len(self.logp), self.order)
        batch = max(1, 4 * _SLICE // (limit + 1))
        for done in range(0, count, batch):
            size = min(batch, count - done)
            out = np.empty(size * (limit + 1), np.uint32)
            used = draw_sentences(self.address, sampler, self._contexts(state), random, size, out, limit)
            if used < 0:
                return
            yield out[:used]
        self._sampler = sampler
