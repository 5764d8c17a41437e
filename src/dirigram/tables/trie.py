"""The plain table: a trie in flat arrays. Every estimate and every edit gives one."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dirigram.ids import BOS, MAX_ORDER, UNK
from dirigram.runtime.pages import release
from dirigram.runtime.threads import parallel_map
from dirigram.tables import next_word, search
from dirigram.tables.drawing import DrawableTable
from dirigram.tables.predictor import State
from dirigram.tables.ranking import FEW_PREDICTIONS, blank_ranking, ranked
from dirigram.tables.sparse import Sparse
from dirigram.tables.table import ABSENT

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

    def children(self, contexts: slice) -> slice:
        """The entries of a run of contexts."""
        return slice(int(self.child[contexts.start]), int(self.child[contexts.stop]))

    def family_sizes(self, contexts: slice) -> np.ndarray:
        return np.diff(self.child[contexts.start : contexts.stop + 1])

    def release(self) -> None:
        """Stop holding the pages of the model file that this is mapped from, if it is."""
        release(self.word)

    def lowered(self, order: int) -> "Trie":
        """Without the n-grams that are longer. Nothing is copied."""
        return Trie(self.starts[: order + 1], self.word[: self.starts[order]], self.child[: self.starts[order - 1] + 1])

    def last_words(self, nodes: slice | np.ndarray) -> np.ndarray:
        return self.word[nodes].copy()


class TrieTable(DrawableTable):
    """A trie with ARPA's two numbers for each n-gram: its log10 probability and, below the top order, its back-off."""

    kernels = search.score_tokens, search.trace_tokens, search.advance
    entry_kernels = next_word.read_entries, next_word.entry_word

    def __init__(self, trie: Trie, logp: np.ndarray, backoff: np.ndarray) -> None:
        child_dtype = np.uint64 if trie.child.itemsize == 8 else np.uint32
        self.trie = Trie(frozen(trie.starts, np.int64), frozen(trie.word, np.uint32), frozen(trie.child, child_dtype))
        self.logp = frozen(logp, np.float32)
        self.backoff = frozen(backoff, np.float32)
        nodes, contexts = trie.starts[-1], trie.starts[-2]
        shapes = [array.shape for array in (trie.word, logp, backoff, trie.child)]
        if trie.order > MAX_ORDER or shapes != [(nodes,), (nodes,), (contexts,), (contexts + 1,)]:
            raise ValueError("the arrays of the table disagree in size")
        super().__init__(trie.order, trie.vocabulary_size, search.describe(*self.trie, self.logp, self.backoff))

    @property
    def sizes(self) -> list[int]:
        return self.trie.sizes

    def listed(self, purpose: str) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return TrieTable, (self.trie, self.logp, self.backoff)

    def to_tree(self) -> dict[str, Any]:
        return {**self.trie._asdict(), "starts": self.trie.starts.tolist(), "logp": self.logp, "backoff": self.backoff}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], *, verify: bool = True) -> "TrieTable":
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

    def match(self, ids: np.ndarray) -> np.ndarray:
        """[k - 1, i] is the node of the k-gram that ends at ids[i], or ABSENT (-1)."""
        nodes = np.full((self.order, len(ids)), ABSENT, np.int64)
        search.match_tokens(self.address, self._checked(ids), nodes)
        return nodes

    def _contexts(self, state: State) -> np.ndarray:
        if len(state) != len(self.empty_state) or max(state) >= len(self.backoff):
            raise ValueError("the state does not come from this model")
        return np.array([node for node in state[: self.order - 1] if node >= 0], np.int64)

    @cached_property
    def unigrams(self) -> np.ndarray:
        unigrams = 10 ** self.logp[: self.vocabulary_size].astype(np.float64)
        unigrams[BOS] = 0
        return unigrams

    def sparse(self, state: State) -> Sparse:
        return Sparse(*next_word.listed_words(self.address, self._contexts(state)))

    def distribution(self, state: State) -> np.ndarray:
        out = np.empty(self.vocabulary_size)
        next_word.fill_distribution(self.address, self._contexts(state), self.unigrams, out)
        out[BOS] = 0
        return out

    @cached_property
    def _ranking(self) -> np.ndarray:
        return np.argsort(-self.logp[: self.vocabulary_size])

    def top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if count > FEW_PREDICTIONS:
            return super().top(state, count, allowed)
        ranking = blank_ranking(count)
        next_word.top_words(self.address, self._contexts(state), self._ranking, allowed, *ranking)
        return ranked(*ranking)
