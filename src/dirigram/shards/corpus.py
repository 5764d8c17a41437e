"""The training text as ids, in chunks that wait in the store."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, EOS
from dirigram.runtime.progress import progress
from dirigram.shards.store import Store, Stored, load
from dirigram.shards.workspace import Workspace
from dirigram.text.blocks import Piece
from dirigram.text.encoding import count_ids
from dirigram.text.vocabulary import Vocabulary, VocabularyBuilder, scan


class Chunk(NamedTuple):
    """Whole sentences from one file, in the chunk's own numbering of words."""

    local_ids: Stored
    mapping: Stored  # the corpus's id for each of the chunk's
    source: int

    def ids(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return load(self.mapping).take(load(self.local_ids[start:stop]))


@dataclass(frozen=True)
class Corpus:
    """A stream of ids, `<s> w w </s> <s> ...`. How it is cut into chunks never affects a result."""

    chunks: Sequence[Chunk]
    counts: np.ndarray  # int64: the occurrences of each id
    workspace: Workspace

    @classmethod
    def from_ids(cls, ids: np.ndarray, vocabulary_size: int, workspace: Workspace | None = None) -> "Corpus":
        workspace = workspace or Workspace()
        ids = np.require(ids, np.uint32, ["C", "W"])
        if not len(ids) or ids[0] != BOS or ids[-1] != EOS or ids.max() >= vocabulary_size:
            raise ValueError("ids must be whole sentences over the vocabulary")
        counts = np.zeros(vocabulary_size, np.int64)
        count_ids(ids, counts)
        keep = workspace.store.keep
        return cls([Chunk(keep(ids), keep(np.arange(vocabulary_size, dtype=np.uint32)), 0)], counts, workspace)

    def __len__(self) -> int:
        return self.starts[-1]

    @property
    def vocabulary_size(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> list[int]:
        """The position of each chunk in the stream, and the stream's length."""
        return [0, *accumulate(len(chunk.local_ids) for chunk in self.chunks)]

    def ids(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """A stretch of the stream, by default all of it."""
        stop = len(self) if stop is None else min(stop, len(self))
        parts = [np.empty(0, np.uint32)]
        for number in range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, stop - 1)):
            parts.append(self.chunks[number].ids(max(start - self.starts[number], 0), stop - self.starts[number]))
        return np.concatenate(parts)

    def mapped(self, mapping: np.ndarray, vocabulary_size: int) -> "Corpus":
        """The same text with each id replaced by `mapping[id]`. Sentence starts and ends keep their ids."""
        keep, mapping = self.workspace.store.keep, mapping.astype(np.uint32)
        chunks = [chunk._replace(mapping=keep(mapping.take(load(chunk.mapping)))) for chunk in self.chunks]
        counts = np.zeros(vocabulary_size, np.int64)
        np.add.at(counts, mapping, self.counts)
        return replace(self, chunks=chunks, counts=counts)

    def without(self, ranges: Iterable[tuple[int, int]]) -> "Corpus":
        """The text less some ascending, disjoint stretches of whole sentences. Nothing is copied."""
        edges = [0, *(edge for stretch in ranges for edge in stretch)]
        chunks = []
        for start, stop in zip(edges[::2], [*edges[1::2], len(self)], strict=True):
            for number in range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, stop - 1)):
                chunk, offset = self.chunks[number], self.starts[number]
                chunks.append(chunk._replace(local_ids=chunk.local_ids[max(start - offset, 0) : stop - offset]))
        rest = replace(self, chunks=[chunk for chunk in chunks if len(chunk.local_ids)])
        counts = self.workspace.map(partial(_count_words, self.vocabulary_size), rest.shares())
        return replace(rest, counts=sum(counts, np.zeros_like(self.counts)))

    def shares(self) -> list[Sequence[Chunk]]:
        """The chunks, dealt out to the threads."""
        threads = self.workspace.threads
        return [self.chunks[start::threads] for start in range(min(threads, len(self.chunks)))]


def _count_words(vocabulary_size: int, chunks: Sequence[Chunk]) -> np.ndarray:
    counts = np.zeros(vocabulary_size, np.int64)
    for chunk in chunks:
        count_ids(chunk.ids(), counts)
    return counts


def _scan_piece(store: Store, piece: Piece) -> tuple[Vocabulary, Stored, np.ndarray, int, int]:
    words, ids, counts = scan(piece.read().data)
    return words, store.keep(ids), counts, piece.source, piece.size


def read_corpus(pieces: Iterator[Piece], workspace: Workspace, size: int | None = None) -> tuple[Vocabulary, Corpus]:
    """Number the words of a text of about `size` bytes, in order of first appearance."""
    builder, chunks, counts = VocabularyBuilder(), [], np.zeros(0, np.int64)
    step: Callable[[Piece], tuple] = partial(_scan_piece, workspace.store)
    with progress(description="reading", total=size, unit="B") as bar:
        for words, ids, word_counts, source, piece_size in workspace.map(step, pieces):
            mapping = builder.add(words)
            workspace.make_room(len(builder))
            if len(builder) > len(counts):
                counts = np.append(counts, np.zeros(len(builder) * 5 // 4 - len(counts), np.int64))
            counts[mapping] += word_counts
            if len(ids):
                chunks.append(Chunk(ids, workspace.store.keep(mapping), source))
            bar.update(piece_size)
    if not chunks:
        raise InputError("the text has no sentences: it is empty or blank, or it is an iterator that was already used")
    return builder.build(), Corpus(chunks, counts[: len(builder)], workspace)


def end_share(counts: np.ndarray) -> float:
    """The share of the tokens that end a sentence, in a text with these counts of words."""
    return float(counts[EOS] / counts[BOS + 1 :].sum())
