"""Any *text* of the public interface, cut into pieces that threads or Dask workers read on their own."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.text.files import (
    CHUNK_BYTES,
    FilePath,
    UndecodableError,
    check_readable,
    clean_lines,
    count_byte,
    is_plain,
    read_lines,
    with_newlines,
)
from dirigram.text.frames import frame_rows
from dirigram.text.records import dict_rows
from dirigram.text.rows import Columns, Part, Rows, numbered
from dirigram.text.sentences import Sentence, document_bytes, sentence_bytes
from dirigram.text.signatures import HEAD_BYTES, refuse_structured_text
from dirigram.text.sources import Lines, Reading, binary_kind, file_parts
from dirigram.text.tokenizer import Tokenizer

__all__ = ["Block", "Piece", "Text", "drop_blank", "read_lines", "sentence_bytes", "split_text", "text_size"]

Text = FilePath | Iterable[Sentence | os.PathLike[str] | Mapping[str, Any]]  # or a table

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


class Batch(NamedTuple):
    """Tokenised rows or lines. `firsts` holds the sentence at which each starts."""

    block: Block
    firsts: np.ndarray
    rows: Rows | None  # None for lines that are all sound, unless rows were asked for
    is_plain: bool  # whether these are lines of one document, and not a document each
    size: int
    error: InputError | None = None  # of the bad row before which the batch was cut off


def read_batch(part: Part, tokenizer: Tokenizer, skip_bad: bool = False, as_rows: bool = False) -> Batch:
    """With `as_rows`, each line of a plain file is a row and a document."""
    documents = None
    if isinstance(part, Lines) and not as_rows:
        documents = np.zeros(int(part.chunk.is_first), np.int64)
        if not tokenizer.split_sentences:
            with suppress(UndecodableError):
                data = tokenizer.separate(clean_lines(part.chunk))
                return Batch(Block(data, documents), np.arange(count_byte(data, "\n")), None, True, part.size)
    (rows, data, firsts), error = part.load().tokenised(tokenizer), None
    if rows.faults and not skip_bad:
        rows, error = rows.until_fault()
        data, firsts = document_bytes(rows.texts, tokenizer)
    block = Block(data, firsts if documents is None else documents)
    return Batch(block, firsts, rows, documents is not None, part.size, error)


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

    def read(self) -> Block:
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

    def read(self) -> Block:
        return _block(
            self.data, [] if self.before else [0], lambda line: f"sentence {self.before + line + 1}", self.scored
        )


def file_pieces(
    path: FilePath, source: int, tokenizer: Tokenizer, encoding: str, field: str | None, size: int, eager: bool = False
) -> Iterator[PartPiece]:
    """The pieces of one file. If `eager`, a pipe's lines are passed on as soon as they arrive."""
    parts = file_parts(path, Reading(field, encoding, size, eager, only_text=True))
    return (PartPiece(source, part, tokenizer, False) for part in parts)


def _sentence_parts(path: FilePath, reading: Reading) -> Iterator[Part]:
    """The parts of a file that must hold sentences, and not a model or a treebank."""
    for part in file_parts(path, reading):
        if isinstance(part, Lines) and part.chunk.is_first:
            head = with_newlines(part.chunk.load()[:HEAD_BYTES]).removeprefix(codecs.BOM_UTF8)
            refuse_structured_text(part.chunk.name, head)
        yield part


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
        parts.append(document_bytes(batch, tokenizer)[0])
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
    if isinstance(text, bytes) or not isinstance(text, Iterable):
        raise InputError(
            f"text is a file name, a table, or an iterable of sentences or Paths, not {type(text).__name__}"
        )
    if hasattr(text, "to_pylist"):  # a column of Arrow
        return text.to_pylist()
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


def _dict_parts(batches: Iterable[Any], field: str | None) -> Iterator[Part]:
    before = 0
    for batch in batches:
        if not all(isinstance(record, Mapping) for record in batch):
            raise InputError("a list holds either records, as dicts, or sentences, and this one has both")
        yield dict_rows(batch, field, before)
        before += len(batch)


def _kind(item: Any) -> str:
    return "paths" if not isinstance(item, list) else "dicts" if isinstance(item[0], Mapping) else "sentences"


def _runs(text: Text, reading: Reading) -> Iterator[tuple[bool, Iterator[Any]]]:
    """Each file, table or run of sentences: whether it is sentences, and its batches of those or else its parts."""

    def runs(items: Iterable[Any]) -> Iterator[tuple[bool, Iterator[Any]]]:
        for kind, run in groupby(_batches(items), _kind):
            if kind == "paths":
                yield from ((False, _sentence_parts(path, reading)) for path in run)  # type: ignore[arg-type]
            else:
                yield kind == "sentences", run if kind == "sentences" else _dict_parts(run, reading.field)  # noqa: B031

    table = frame_rows(text, reading.field, reading.size)
    return runs(_items(text)) if table is None else iter([(False, table)])


def split_text(
    text: Text,
    tokenizer: Tokenizer,
    *,
    encoding: str = "utf-8",
    field: str | None = None,
    piece_bytes: int = CHUNK_BYTES,
    scored: bool = False,
) -> Iterator[Piece]:
    """Cut `text` at line ends into pieces of about `piece_bytes`, in order. `scored` text is not learned from."""

    def pieces(source: int, run: tuple[bool, Iterator[Any]]) -> Iterator[Piece]:
        are_sentences, items = run
        if are_sentences:
            return _memory_pieces(items, source, tokenizer, piece_bytes, scored)
        return (PartPiece(source, part, tokenizer, scored) for part in items)

    runs = _runs(text, Reading(field, encoding, piece_bytes, only_text=True))
    return chain.from_iterable(starmap(pieces, enumerate(runs)))


def _string_parts(batches: Iterable[list[Sentence]]) -> Iterator[Part]:
    before = 0
    for batch in batches:
        locate_item = partial(numbered, "item", range(before + 1, before + len(batch) + 1))
        yield Rows(batch, Columns({}), locate_item, 0, {})
        before += len(batch)


def text_parts(text: Text, reading: Reading) -> Iterator[Part]:
    """Any text as rows that are yet to be loaded. A string in a list is a row with no fields."""
    runs = _runs(text, reading)
    return chain.from_iterable(_string_parts(items) if are_sentences else items for are_sentences, items in runs)


def read_rows(text: Text, reading: Reading) -> Iterator[Rows]:
    """Any text as batches of rows. Unless bad rows are skipped, one raises its error after the rows before it."""
    for part in text_parts(text, reading):
        rows, error = (part.load(), None) if reading.skip_bad else part.load().until_fault()
        if len(rows) or not error:
            yield rows
        if error:
            raise error


def text_size(text: Text) -> int | None:
    """The bytes in all pieces of `text`, if that is known without reading it."""
    paths: Any = [text] if isinstance(text, str | os.PathLike) else text
    if paths is text and not (isinstance(text, list | tuple) and all(isinstance(path, os.PathLike) for path in text)):
        return None
    known = all(is_plain(path, "utf-8") and not binary_kind(path) for path in paths)
    return sum(map(os.path.getsize, paths)) if known else None


def drop_blank(ids: np.ndarray, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From a block's ids with blank lines kept: the ids without them, and where in those each document starts."""
    starts = np.flatnonzero(ids == BOS)
    blank = starts[np.diff(starts, append=len(ids)) == 2]
    positions = np.append(starts, len(ids))[documents]
    if len(blank):
        ids = np.delete(ids, np.concatenate((blank, blank + 1)))
    return ids, positions - 2 * np.searchsorted(blank, positions)
