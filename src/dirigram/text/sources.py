"""Which kind of text or table a file holds, and its rows."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from dirigram.text.compression import COMPRESSIONS
from dirigram.text.files import (
    CHUNK_BYTES,
    Chunk,
    FilePath,
    check_readable,
    display_name,
    lenient_lines,
    locate,
    read_chunks,
    stream_chunks,
)
from dirigram.text.records import DEFAULT_FIELD, RecordLines, holds_records
from dirigram.text.rows import Absent, Columns, Part, Rows, checked_rows

_WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_BY_ENDING = {".parquet": "Parquet", ".arrow": "Arrow", ".feather": "Arrow"} | dict.fromkeys(_WORKBOOKS, "workbook")
_BY_START = {b"PAR1\x15": "Parquet", b"ARROW1\0": "Arrow"}


class Reading(NamedTuple):
    """How to read a text."""

    field: str | None = None
    encoding: str = "utf-8"
    size: int = CHUNK_BYTES  # of a part
    eager: bool = False  # pass on a pipe's lines as soon as they arrive
    skip_bad: bool = False
    only_text: bool = False  # the other fields will not be asked for


class Lines(NamedTuple):
    """Lines of plain text. As rows, they have the one field "text"."""

    chunk: Chunk

    @property
    def size(self) -> int:
        return self.chunk.size

    def load(self) -> Rows:
        lines, faults = lenient_lines(self.chunk)
        texts = [Absent(faults[i]) if i in faults else line for i, line in enumerate(lines)] if faults else lines
        fields = Columns({DEFAULT_FIELD: lines})
        return checked_rows(texts, fields, DEFAULT_FIELD, partial(locate, self.chunk), self.size)


def ending_of(path: FilePath) -> str:
    """In lower case, and before that of any compression."""
    stem, ending = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if ending in COMPRESSIONS else ending


def binary_kind(path: FilePath) -> str | None:
    """What a file is, if it is "Parquet", "Arrow" or a "workbook". These cannot be read from a pipe."""
    if os.fspath(path) == "-" or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.read(8)
    by_ending = _BY_ENDING.get(os.path.splitext(path)[1].lower())
    return next((kind for magic, kind in _BY_START.items() if start.startswith(magic)), by_ending)


def file_parts(path: FilePath, reading: Reading) -> Iterator[Part]:
    """The rows of any file, in parts."""
    check_readable(path)
    field, encoding, size, eager = reading[:4]
    if (kind := binary_kind(path)) == "workbook":
        from dirigram.text.delimited import workbook_rows

        return workbook_rows(path, field, size)
    if kind:
        from dirigram.text.frames import arrow_file_rows

        return arrow_file_rows(path, kind, field, size, reading.only_text)
    # A byte range finds its line numbers by reading all before it, which is too slow for many faults.
    return _text_parts(path, (stream_chunks if reading.skip_bad else read_chunks)(path, encoding, size, eager), reading)


def _text_parts(path: FilePath, chunks: Iterator[Chunk], reading: Reading) -> Iterator[Part]:
    ending, field = ending_of(path), reading.field
    if ending in (".csv", ".tsv"):
        yield from _delimited(path, chunks, reading)
        return
    for chunk in chunks:
        if (records := holds_records(ending, chunk, field or DEFAULT_FIELD)) is None:
            yield Lines(chunk)
        elif records:
            yield from (RecordLines(each, field or DEFAULT_FIELD) for each in chain([chunk], chunks))
        elif field is not None and _has_header(chunk, field):
            yield from _delimited(path, chain([chunk], chunks), reading)
        else:
            yield from map(Lines, chain([chunk], chunks))


def _has_header(chunk: Chunk, field: str) -> bool:
    from dirigram.text.delimited import names_column

    return names_column(chunk.load().lstrip().partition(b"\n")[0].decode("utf-8-sig", "replace").split("\r")[0], field)


def _delimited(path: FilePath, chunks: Iterator[Chunk], reading: Reading) -> Iterator[Rows]:
    from dirigram.text.delimited import delimited_rows

    return delimited_rows(display_name(path), chunks, reading.field, reading.size, ending_of(path) == ".tsv")
