"""Blocks of tokenised text, and the pieces from which threads or Dask workers read them on their own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.text.files import UndecodableError, clean_lines, count_byte
from dirigram.text.rows import Part, Rows
from dirigram.text.sentences import document_bytes
from dirigram.text.sources import Lines
from dirigram.text.tokenizer import Tokenizer

MAX_TOKEN_BYTES = 64 << 10

_SPACE = re.compile(rb"\s")


class TextBlock(NamedTuple):
    """Tokenised text: valid UTF-8, ASCII whitespace between tokens and a line feed after each sentence.

    `documents` holds the lines at which a document starts. Blank lines are kept, and count as lines.
    """

    data: bytes
    documents: np.ndarray


class Piece(Protocol):
    """A picklable part of a text. `source` numbers its file, or its run of sentences, and `size` is in bytes."""

    @property
    def source(self) -> int: ...

    @property
    def size(self) -> int: ...

    def read(self) -> TextBlock: ...


def _block(data: bytes, documents: Sequence[int] | np.ndarray, where: Callable[[int], str], scored: bool) -> TextBlock:
    """Refuses overlong tokens, unless the text is only `scored`, where they are unknown words.

    One must cover a whole stride of half the limit, so few bytes need a look.
    """
    stride = MAX_TOKEN_BYTES // 2
    for position in () if scored else range(0, len(data) - stride + 1, stride):
        if not _SPACE.search(data, position, position + stride):
            near = data[max(position - stride, 0) : position + MAX_TOKEN_BYTES + 1]
            if len(token := max(near.split(), key=len)) > MAX_TOKEN_BYTES:
                line = data.count(b"\n", 0, position)
                raise InputError(
                    f"{where(line)}: the token {token[:20].decode(errors='ignore')!r}... is longer than 64 KiB; "
                    "for text without spaces use --tokenizer chars"
                )
    return TextBlock(data, np.array(documents, np.int64))


class TokenisedRows(NamedTuple):
    """Tokenised rows or lines. `firsts` holds the sentence at which each starts."""

    block: TextBlock
    firsts: np.ndarray
    rows: Rows | None  # None for lines that are all sound, unless rows were asked for
    is_plain: bool  # whether these are lines of one document, and not a document each
    size: int
    error: InputError | None = None  # of the bad row before which the batch was cut off


def read_batch(part: Part, tokenizer: Tokenizer, skip_bad: bool = False, as_rows: bool = False) -> TokenisedRows:
    """With `as_rows`, each line of a plain file is a row and a document."""
    documents = None
    if isinstance(part, Lines) and not as_rows:
        documents = np.zeros(int(part.chunk.is_first), np.int64)
        if not tokenizer.split_sentences:
            with suppress(UndecodableError):
                data = tokenizer.separate(clean_lines(part.chunk))
                return TokenisedRows(
                    TextBlock(data, documents), np.arange(count_byte(data, "\n")), None, True, part.size
                )
    (rows, data, firsts), error = part.load().tokenised(tokenizer), None
    if rows.faults and not skip_bad:
        rows, error = rows.until_fault()
        data, firsts = document_bytes(rows.texts, tokenizer)
    block = TextBlock(data, firsts if documents is None else documents)
    return TokenisedRows(block, firsts, rows, documents is not None, part.size, error)


@dataclass(frozen=True)
class PartPiece:
    """Lines of a text file, which is one document, or rows of a table, each of which is one."""

    source: int
    part: Part
    tokenizer: Tokenizer
    scored: bool

    @property
    def size(self) -> int:
        return self.part.size

    def read(self) -> TextBlock:
        batch = read_batch(self.part, self.tokenizer)
        if batch.error:
            raise batch.error
        return _block(batch.block.data, batch.block.documents, self.locate, self.scored)

    def lines(self) -> list[str]:
        """The tokenised sentences, blank ones included."""
        return self.read().data.decode().split("\n")[:-1]

    def locate(self, sentence: int) -> str:
        """The file and line number, for a message, of a sentence of the piece, counted from 0."""
        rows, _, firsts = self.part.load().tokenised(self.tokenizer)
        return rows.locate(int(np.searchsorted(firsts, sentence, "right")) - 1)


@dataclass(frozen=True)
class MemoryPiece:
    """Sentences that were given in memory, after `before` others of the same run."""

    source: int
    data: bytes
    before: int
    scored: bool

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self) -> TextBlock:
        return _block(
            self.data, [] if self.before else [0], lambda line: f"sentence {self.before + line + 1}", self.scored
        )


def without_blank(ids: np.ndarray) -> np.ndarray:
    return drop_blank(ids, np.empty(0, np.int64))[0]


def drop_blank(ids: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a block's ids with blank lines kept: the ids without them, and where in those each document starts."""
    starts = np.flatnonzero(ids == BOS)
    blank = starts[np.diff(starts, append=len(ids)) == 2]
    positions = np.append(starts, len(ids))[documents]
    if len(blank):
        ids = np.delete(ids, np.concatenate((blank, blank + 1)))
    return ids, positions - 2 * np.searchsorted(blank, positions)
