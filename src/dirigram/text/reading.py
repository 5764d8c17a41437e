"""Any *text* of the public interface, cut into pieces that threads or Dask workers read on their own."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.text.files import (
    CHUNK_BYTES,
    Chunk,
    FilePath,
    check_readable,
    clean_lines,
    is_plain,
    locate,
    read_chunks,
    read_lines,
    with_newlines,
)
from dirigram.text.records import Records, holds_records, locate_record, parse_records, record_sentences
from dirigram.text.sentences import Sentence, sentence_bytes
from dirigram.text.signatures import HEAD_BYTES, refuse_structured_text
from dirigram.text.tokenizers import Tokenizer

__all__ = ["Block", "Piece", "Text", "drop_blank", "read_lines", "sentence_bytes", "split_text", "text_size"]

Text = FilePath | Iterable[Sentence | os.PathLike[str]]

MAX_TOKEN_BYTES = 64 << 10

_SPACE = re.compile(rb"\s")
_SENTENCE_BATCH = 1024


class Block(NamedTuple):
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

    def read(self) -> Block: ...


def _block(data: bytes, documents: Sequence[int] | np.ndarray, where: Callable[[int], str], scored: bool) -> Block:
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
    return Block(data, np.array(documents, np.int64))


@dataclass(frozen=True)
class FilePiece:
    """Lines of a text file, which is one document."""

    source: int
    chunk: Chunk
    tokenizer: Tokenizer
    scored: bool

    @property
    def size(self) -> int:
        return self.chunk.size

    def read(self) -> Block:
        data = self.tokenizer.separate(clean_lines(self.chunk))
        return _block(data, [0] * self.chunk.is_first, self.locate, self.scored)

    def lines(self) -> list[str]:
        """The tokenised sentences, blank ones included."""
        return self.read().data.decode().split("\n")[:-1]

    def locate(self, sentence: int) -> str:
        """The file and line number, for a message, of a sentence of the piece, counted from 0."""
        return locate(self.chunk, sentence)


@dataclass(frozen=True)
class RecordPiece(FilePiece):
    """Lines of a JSON Lines file, each of which is a document."""

    field: str

    def read(self) -> Block:
        return self.read_records()[0]

    def read_records(self) -> tuple[Block, Records]:
        """The text, and the record behind each of its documents."""
        records, contents = parse_records(self.chunk, self.field)
        sentences, sizes = record_sentences(contents)
        documents = np.cumsum([0, *sizes])[:-1]

        try:
            data = sentence_bytes(sentences, self.tokenizer)
        except InputError:
            for line, sentence in enumerate(sentences):
                try:
                    sentence_bytes([sentence], self.tokenizer)
                except InputError as error:
                    raise InputError(f"{self.locate(line)}: {error}") from None
            raise
        return _block(data, documents, self.locate, self.scored), records

    def locate(self, sentence: int) -> str:
        sizes = record_sentences(parse_records(self.chunk, self.field)[1])[1]
        return locate_record(self.chunk, int(np.searchsorted(np.cumsum(sizes), sentence, "right")))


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

    def read(self) -> Block:
        return _block(
            self.data, [] if self.before else [0], lambda line: f"sentence {self.before + line + 1}", self.scored
        )


def file_pieces(
    path: FilePath,
    source: int,
    tokenizer: Tokenizer,
    encoding: str,
    field: str,
    size: int,
    eager: bool = False,
    scored: bool = False,
) -> Iterator[FilePiece]:
    """The pieces of one file. If `eager`, a pipe's lines are passed on as soon as they arrive."""
    records = None
    for chunk in read_chunks(path, encoding, size, eager):
        if records is None:
            records = holds_records(path, chunk, field)
        yield (
            RecordPiece(source, chunk, tokenizer, scored, field)
            if records
            else FilePiece(source, chunk, tokenizer, scored)
        )


def sentence_pieces(pieces: Iterable[FilePiece]) -> Iterator[FilePiece]:
    """The pieces of a file that must hold sentences, and not a model or a treebank."""
    for piece in pieces:
        if piece.chunk.is_first and not isinstance(piece, RecordPiece):
            head = with_newlines(piece.chunk.load()[:HEAD_BYTES]).removeprefix(codecs.BOM_UTF8)
            refuse_structured_text(piece.chunk.name, head)
        yield piece


def _refuse_file_names(items: Sequence[Any]) -> None:
    if items and all(isinstance(item, str) and os.path.isfile(item) for item in items):
        raise InputError(
            f"these strings name files, such as {items[0]!r}, but strings in a list are sentences; "
            "to read the files, give [Path(name) for name in names]"
        )


def _batches(items: Iterable[Any]) -> Iterator[os.PathLike[str] | list[Sentence]]:
    """Paths one by one and sentences in lists. A batch is tested as a whole, which keeps the loop out of Python."""
    iterator = iter(items)
    first = list(islice(iterator, _SENTENCE_BATCH))
    _refuse_file_names(first)
    for batch in chain([first] if first else [], iter(lambda: list(islice(iterator, _SENTENCE_BATCH)), [])):
        if not any(issubclass(kind, os.PathLike) for kind in set(map(type, batch))):
            yield batch
            continue
        for are_paths, run in groupby(batch, lambda item: isinstance(item, os.PathLike)):
            members = list(run)
            yield from members if are_paths else [members]


def _memory_pieces(
    batches: Iterable[Any], source: int, tokenizer: Tokenizer, size: int, scored: bool
) -> Iterator[Piece]:
    parts: list[bytes] = []
    before = count = held = 0
    for batch in batches:
        parts.append(sentence_bytes(batch, tokenizer))
        count, held = count + len(batch), held + len(parts[-1])
        if held >= size:
            yield MemoryPiece(source, b"".join(parts), before, scored)
            parts, before, held = [], count, 0
    if parts:
        yield MemoryPiece(source, b"".join(parts), before, scored)


def _items(text: Text) -> Iterable[Any]:
    """The sentences and paths of `text`, with all that can be refused before the work starts refused."""
    if isinstance(text, str | os.PathLike):
        check_readable(text)
        return [_FileName(os.fspath(text))]
    if isinstance(text, bytes | dict) or not isinstance(text, Iterable):
        raise InputError(f"text is a file name, or an iterable of sentences or Paths, not {type(text).__name__}")
    if isinstance(text, list | tuple) and text:
        _refuse_file_names(text)
        if isinstance(text[0], os.PathLike):
            for path in text:
                if isinstance(path, os.PathLike):
                    check_readable(path)
    return text


@dataclass(frozen=True)
class _FileName:
    """A string marked as a path. `Path` would do, but it turns ``./-`` into standard input."""

    name: str

    def __fspath__(self) -> str:
        return self.name


def split_text(
    text: Text,
    tokenizer: Tokenizer,
    *,
    encoding: str = "utf-8",
    field: str = "text",
    piece_bytes: int = CHUNK_BYTES,
    scored: bool = False,
) -> Iterator[Piece]:
    """Cut `text` at line ends into pieces of about `piece_bytes`, in order. `scored` text is not learned from."""

    def pieces(items: Iterable[Any]) -> Iterator[Iterator[Piece]]:
        source = 0
        for are_sentences, run in groupby(_batches(items), lambda item: isinstance(item, list)):
            if are_sentences:
                yield _memory_pieces(run, source, tokenizer, piece_bytes, scored)
                source += 1
                continue
            for path in run:
                yield sentence_pieces(file_pieces(path, source, tokenizer, encoding, field, piece_bytes, scored=scored))  # type: ignore[arg-type]
                source += 1

    return chain.from_iterable(pieces(_items(text)))


def text_size(text: Text) -> int | None:
    """The bytes in all pieces of `text`, if that is known without reading it."""
    paths: Any = [text] if isinstance(text, str | os.PathLike) else text
    if paths is text and not (isinstance(text, list | tuple) and all(isinstance(path, os.PathLike) for path in text)):
        return None
    return sum(map(os.path.getsize, paths)) if all(is_plain(path, "utf-8") for path in paths) else None


def drop_blank(ids: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a block's ids with blank lines kept: the ids without them, and where in those each document starts."""
    starts = np.flatnonzero(ids == BOS)
    blank = starts[np.diff(starts, append=len(ids)) == 2]
    positions = np.append(starts, len(ids))[documents]
    if len(blank):
        ids = np.delete(ids, np.concatenate((blank, blank + 1)))
    return ids, positions - 2 * np.searchsorted(blank, positions)
