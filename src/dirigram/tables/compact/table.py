"""The compact table as a `Table`."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, MAX_ORDER, UNK, index_dtype
from dirigram.runtime.bits import PADDING
from dirigram.tables.compact import entries, layout, search, unpacking
from dirigram.tables.compact.layout import BLOCK_CONTEXTS, MOST_CODE_BITS, Coding
from dirigram.tables.drawing import DrawableTable
from dirigram.tables.links import each_span
from dirigram.tables.logarithms import LN10, linear
from dirigram.tables.predictor import State
from dirigram.tables.sparse import Sparse
from dirigram.tables.trie import Trie, TrieTable, frozen

FORMAT = "compact"
_MOST_KEY_BITS = 32


class PackedLevel(NamedTuple):
    """The contexts of one length and their entries, as a file holds them. Codebooks are in natural logarithms."""

    entries: int
    empty_kind: bool
    key_bits: list[int]
    only_backoffs: np.ndarray  # the codebook of contexts with one entry
    backoffs: np.ndarray
    values: np.ndarray
    blocks: np.ndarray  # the index of their starts in `data`
    data: np.ndarray

    @property
    def codebooks(self) -> tuple[np.ndarray, ...]:
        return self.only_backoffs, self.backoffs, self.values

    def coding(self, interpolated: bool) -> Coding:
        widths = [*self.key_bits, *(len(book).bit_length() - 1 for book in self.codebooks), self.entries.bit_length()]
        return Coding(int(interpolated), int(self.empty_kind), *widths)

    def is_sound(self, contexts: int) -> bool:
        """All that the kernels take on trust. It reads neither `blocks` nor `data`."""
        blocks = -(-contexts // BLOCK_CONTEXTS)
        return (
            type(self.empty_kind) is bool
            and 0 <= self.entries <= 8 * len(self.data)
            and all(type(bits) is int and 0 <= bits <= _MOST_KEY_BITS for bits in self.key_bits)
            and all(book.shape in [(1 << bits,) for bits in range(MOST_CODE_BITS + 1)] for book in self.codebooks)
            and all(np.isfinite(book).all() for book in self.codebooks)
            and all(array.dtype == np.uint8 and array.ndim == 1 for array in (self.blocks, self.data))
            and len(self.data) >= PADDING
            and len(self.blocks) == blocks * layout.index_bits(len(self.data)) // 8 + PADDING
        )


class CompactTable(DrawableTable):
    """Every n-gram of a trie, with rounded values. `compacting.compacted` makes one."""

    kernels = search.score_tokens, search.trace_tokens, search.advance
    entry_kernels = entries.read_entries, entries.entry_word

    def __init__(self, unigrams: np.ndarray, levels: list[PackedLevel], interpolated: bool) -> None:
        self.unigram_logp, self.levels, self.interpolated = frozen(unigrams, np.float32), levels, bool(interpolated)
        if self.unigram_logp.ndim != 1 or len(unigrams) <= UNK or len(levels) >= MAX_ORDER:
            raise ValueError("the arrays of the table disagree in size")
        fields, self._decoded = [len(unigrams), self.unigram_logp.ctypes.data, self.interpolated], []
        for level, contexts in zip(levels, self.sizes, strict=False):
            if not level.is_sound(contexts):
                raise ValueError("the arrays of the table disagree in size")
            values = level.values.astype(np.float64)
            backoffs = layout.backoff_rows(self.interpolated, [level.only_backoffs, level.backoffs])
            self._decoded.append((backoffs, np.exp(values) if interpolated else values / LN10))
            coding = level.coding(self.interpolated)
            fields += layout.describe(coding, contexts, level.data, level.blocks, *self._decoded[-1])
        super().__init__(len(levels) + 1, len(unigrams), fields)

    @property
    def sizes(self) -> list[int]:
        return [len(self.unigram_logp), *(level.entries for level in self.levels)]

    def info(self) -> dict[str, Any]:
        return {"format": FORMAT, "coding": "interpolated" if self.interpolated else "direct"}

    def __reduce__(self) -> tuple[Any, ...]:
        return CompactTable, (self.unigram_logp, self.levels, self.interpolated)

    def to_tree(self) -> dict[str, Any]:
        levels = [level._asdict() for level in self.levels]
        return {"format": FORMAT, "interpolated": self.interpolated, "unigrams": self.unigram_logp, "levels": levels}

    @classmethod
    def from_tree(cls, tree: dict[str, Any], *, verify: bool = True) -> "CompactTable":
        table = cls(tree["unigrams"], [PackedLevel(**level) for level in tree["levels"]], tree["interpolated"])
        if verify and not table.unigram_logp.max() < np.inf:
            raise ValueError("its scores are not numbers")
        return table

    def listed(self, purpose: str) -> TrieTable:
        starts, size = np.cumsum([0, *self.sizes]), self.vocabulary_size
        nodes, contexts = int(starts[-1]), int(starts[-2])
        word, logp = np.zeros(nodes, np.uint32), np.zeros(nodes, np.float32)
        child, links = np.zeros(contexts + 1, index_dtype(nodes)), np.zeros(contexts, index_dtype(nodes))
        backoff, trie = np.zeros(contexts, np.float32), Trie(starts, word, child)
        word[:size], logp[:size], child[starts[:-1]] = np.arange(size), self.unigram_logp, starts[1:]

        def unpack(k: int, span: slice) -> None:
            unpacking.unpack_contexts(self.address, k, starts, span.start, span.stop, word, child, links, logp, backoff)

        try:
            for k in range(self.order - 1):
                each_span(partial(unpack, k), trie, k + 1)
            return TrieTable.from_tree({**trie._asdict(), "logp": logp, "backoff": backoff})
        except ValueError as error:
            raise InputError(f"the model is damaged: {error}") from error

    @cached_property
    def unigrams(self) -> np.ndarray:
        unigrams = linear(self.unigram_logp)
        unigrams[BOS] = 0
        return unigrams

    def sparse(self, state: State) -> Sparse:
        contexts = np.array([node for node in state[: self.order - 1] if node >= 0], np.int64)
        if len(state) != len(self.empty_state) or (contexts >= self.sizes[: len(contexts)]).any():
            raise InputError("the state does not come from this model, or the model is damaged")
        words, probabilities, factor = unpacking.listed_words(self.address, contexts)
        return Sparse(words, probabilities, np.array([factor]))
