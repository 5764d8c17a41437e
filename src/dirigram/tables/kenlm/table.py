"""A KenLM binary file of any of the six types, as a table."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, UNK
from dirigram.tables.kenlm import queries, words
from dirigram.tables.kenlm.followers import follower_finder
from dirigram.tables.kenlm.layout import TYPE_NAMES, Layout
from dirigram.tables.kenlm.record import DAMAGED, describe
from dirigram.tables.logarithms import linear
from dirigram.tables.predictor import State
from dirigram.tables.sparse import Sparse
from dirigram.tables.table import Table, Trace
from dirigram.tables.trie import TrieTable, frozen


class KenlmTable(Table):
    """Queries the bytes of a file in place. Opening reads only the header and the ids of `<s>` and `</s>`."""

    kernels = queries.score_tokens, queries.trace_tokens, queries.advance

    def __init__(self, data: np.ndarray, name: str = "the KenLM model") -> None:
        self.data, self.name = frozen(data, np.uint8), name
        self.layout = layout = Layout.read(self.data)
        self.word_count = count = words.word_count(layout, self.data)
        self.markers = bos, eos = [
            words.marker_id(layout, self.data, each) for each in (words.BOS_HASH, words.EOS_HASH)
        ]
        if max(bos, eos) >= count or bos == eos != 0 or (layout.is_trie and count != layout.counts[0]):
            raise ValueError("its vocabulary does not fit its header")
        super().__init__(
            len(layout.counts), count + self.markers.count(0), describe(layout, self.data, count, bos, eos)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return KenlmTable, (self.data, self.name)

    @property
    def sizes(self) -> list[int]:
        return [self.vocabulary_size, *self.layout.counts[1:]]

    def info(self) -> dict[str, Any]:
        return {"format": f"KenLM {TYPE_NAMES[self.layout.kind]}"}

    @cached_property
    def file_ids(self) -> np.ndarray:
        """The file's id for each of ours. A sentence marker that it lacks is `<unk>`, as in KenLM."""
        others = np.delete(np.arange(self.word_count), [0, *self.markers])
        return np.concatenate([self.markers, [0], others])

    def find(self, blob: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Our ids of the words that stand end to end in `blob`."""
        ids = np.full(len(offsets) - 1, UNK, np.uint32)
        with self._naming_damage():
            words.find_spelled(self.address, frozen(blob), frozen(offsets), ids)
        return ids

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if str(error) != DAMAGED:
                raise
            raise InputError(f"{self.name} is damaged: it holds impossible numbers; build or copy it again") from None

    def score(self, *arguments: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        with self._naming_damage():
            return super().score(*arguments, **options)

    def trace(self, ids: np.ndarray) -> Trace:
        with self._naming_damage():
            return super().trace(ids)

    def step(self, state: State, word: int) -> tuple[float, State]:
        with self._naming_damage():
            return super().step(state, word)

    def _stepped(self, state: State) -> np.ndarray:
        with self._naming_damage():
            return super()._stepped(state)

    @cached_property
    def _followers(self) -> Callable[[int], np.ndarray]:
        return follower_finder(self.address, self.vocabulary_size, self.sizes[1])

    def sparse(self, state: State) -> Sparse:
        self.step(state, BOS)  # which refuses a state from elsewhere
        tokens = np.array([*takewhile(lambda token: token >= 0, state[: self.order - 1])], np.int64)
        if not len(tokens):
            return Sparse(tokens, np.empty(0), np.ones(1))
        with self._naming_damage():
            ids = self._followers(state[0]).astype(np.int64)
            count = queries.keep_listed(self.address, tokens, ids, logp := np.empty(len(ids), np.float32))
        backoffs = tokens.astype(np.uint32).view(np.float32)
        return Sparse(ids[:count], linear(logp[:count]), linear(backoffs.sum(dtype=np.float64, keepdims=True)))

    def listed(self, purpose: str) -> TrieTable:
        if not self.layout.is_trie:
            raise InputError(
                f"{purpose} needs the model's n-grams, but {self.name} is a KenLM probing file, which keeps only their "
                "hashes; use the ARPA file that it was built from, or a trie"
            )
        self.check_strings(purpose)
        return self._listed

    @cached_property
    def _listed(self) -> TrieTable:
        from dirigram.tables.kenlm.listing import listed

        with self._naming_damage():
            return listed(self.address, self.layout.counts, self.file_ids)

    def check_strings(self, purpose: str) -> None:
        if not self.layout.has_strings:
            raise InputError(
                f"{purpose} needs the model's words, but {self.name} was built without them (build_binary -v) and can "
                "only score; use the ARPA file that it was built from"
            )

    def to_tree(self) -> dict[str, Any]:
        return {"format": "kenlm", "file": self.data}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], *, verify: bool = True) -> Self:
        return cls(tree["file"].reshape(-1))
