"""Any *text* of the public interface, cut into pieces or rows."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice, starmap
from typing import Any

from dirigram.errors import InputError
from dirigram.text.blocks import MemoryPiece, PartPiece, Piece
from dirigram.text.files import CHUNK_BYTES, FilePath, check_readable, is_plain, with_newlines
from dirigram.text.frames import frame_rows
from dirigram.text.records import dict_rows
from dirigram.text.rows import Columns, Part, Rows, numbered
from dirigram.text.sentences import Sentence, document_bytes
from dirigram.text.signatures import HEAD_BYTES, refuse_structured_text
from dirigram.text.sources import Lines, Reading, binary_kind, file_parts
from dirigram.text.tokenizer import Tokenizer

Text = FilePath | Iterable[Sentence | os.PathLike[str] | Mapping[str, Any]]  # or a table

_SENTENCE_BATCH = 1024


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

    __str__ = __fspath__  # for messages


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
