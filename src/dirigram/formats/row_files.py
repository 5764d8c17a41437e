"""Writing rows, with all their fields and new columns, as JSON Lines, CSV, TSV or Parquet."""

import base64
import json
import math
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path, check_destination
from dirigram.runtime.temporary import temporary_path
from dirigram.text.compression import compression_of
from dirigram.text.files import FilePath
from dirigram.text.frames import ArrowFields, arrow_numbers, pyarrow
from dirigram.text.records import Dicts, Records
from dirigram.text.rows import Rows, as_list, listed
from dirigram.text.sources import ending_of

FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"}

_ROW_GROUP_BYTES = 8 << 20
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_SEPARATOR = re.compile(r'[,;"\t\n\r]|^ ')  # those of every locale, so that no spreadsheet finds a cell inside a cell

Put = Callable[[bytes], Any]


class JsonColumn(list[Any]):
    """A column whose values are JSON already. Other formats hold them as text."""


def output_format(path: FilePath, format: str | None = None) -> str | None:
    """The format that is asked for, or else that of the name. Long jobs call this first, to fail before the work."""
    if format not in (None, *FORMATS.values()):
        raise InputError(f"unknown format {format!r}: choose jsonl, csv, tsv or parquet")
    if os.fspath(path) != "-" and not (format := format or FORMATS.get(ending_of(path))):
        raise InputError(f"the name {os.fspath(path)!r} must end in .jsonl, .csv, .tsv or .parquet")
    if format == "parquet":
        pyarrow("writing Parquet")
        if compression_of(path):
            raise InputError("Parquet is compressed inside; let the name end in .parquet")
        if os.fspath(path) == "-" and sys.stdout.isatty():
            raise InputError("Parquet is not for a terminal; name a file with -o")
    check_destination(path)
    return format


def write_rows(batches: Iterable[Rows], path: FilePath, format: str | None = None, put: Put | None = None) -> None:
    """Write rows to a file or, for ``-``, through `put`. Without a format or an ending, they keep their own format.

    If `batches` raises an InputError, the rows before it are written as a whole file, and the error is raised then.
    """
    format, rest, errors = output_format(path, format), iter(batches), []
    first = next((rows for rows in rest if len(rows) or rows.added), None)

    def until_error() -> Iterator[Rows]:
        try:
            yield from chain([] if first is None else [first], filter(len, rest))
        except InputError as error:
            errors.append(error)

    format = format or ("jsonl" if first is None else first.format)
    if os.fspath(path) == "-":
        _write(until_error(), format, put or sys.stdout.buffer.write, Path(tempfile.gettempdir()))
    else:
        compression = compression_of(path)
        with atomic_path(path) as temporary, open(temporary, "wb") as file:
            put = file.write if compression is None else lambda data: file.write(compression.compress(data))
            _write(until_error(), format, put, temporary.parent)
    if errors:
        raise errors[0]


def _write(batches: Iterator[Rows], format: str, put: Put, folder: Path) -> None:
    if format == "jsonl":
        for rows in batches:
            put(json_lines(rows))
    elif format == "parquet":
        _write_parquet(_arrow_tables(batches, folder), put)
    else:
        separator = "," if format == "csv" else "\t"
        for number, columns in enumerate(_with_all_columns(batches, folder)):
            lines = chain([] if number else [columns], zip(*map(as_list, columns.values()), strict=True))
            put("".join([separator.join(map(_cell, line)) + "\n" for line in lines]).encode(errors="backslashreplace"))


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _json(value: Any) -> bytes:
    """Strict JSON, in which infinity and NaN are null."""
    try:
        return orjson.dumps(value, _plain, orjson.OPT_NON_STR_KEYS)
    except TypeError:  # an integer beyond 64 bits, or half of a surrogate pair
        return json.dumps(value, default=_plain).encode()


def json_values(column: Any) -> list[bytes]:
    if isinstance(column, JsonColumn):
        return [b"null" if value is None else value.encode() for value in column]
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and len(column):
        return orjson.dumps(column.tolist())[1:-1].split(b",")
    return list(map(_json, as_list(column)))


def json_lines(rows: Rows) -> bytes:
    """The lines of a JSON Lines file keep their bytes, and get the new fields at their end."""
    spliced = isinstance(rows.fields, Records) and rows.added
    columns = dict(rows.added or {}) if spliced else rows.columns()
    pattern = b", ".join(_json(name).replace(b"%", b"%%") + b": %b" for name in columns) + b"}\n"
    ends = map(pattern.__mod__, zip(*map(json_values, columns.values()), strict=True))
    starts = rows.fields.opened(list(columns)) if spliced else [b"{"] * len(rows)  # type: ignore[attr-defined]
    return b"".join(chain.from_iterable(zip(starts, ends, strict=True)))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return _json(value).decode() if isinstance(value, dict | list | tuple | np.ndarray) else str(_plain(value))


def _cell(value: Any) -> str:
    """A spreadsheet runs a cell that starts like a formula, even in quotes, unless an apostrophe stands before it."""
    if isinstance(value, int | float):
        return "" if isinstance(value, float) and math.isnan(value) else str(value)
    text = "" if value is None else _text(value)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _SEPARATOR.search(text) else text


def _same_columns(names: list[str], rows: Rows) -> None:
    if (others := [*rows.kept_names, *(rows.added or ())]) != names:
        raise InputError(f"{rows.locate(0)}: the columns {listed(others)} are not those before, {listed(names)}")


def _spooled(batches: Iterator[Rows], folder: Path, look: Callable[[dict[str, Any]], None]) -> Iterator[dict[str, Any]]:
    """The columns of each batch, once all have been looked at. They wait in a file, as any may bring a new field."""
    kept: dict[str, None] = {}
    added: dict[str, None] = {}
    with temporary_path(folder) as path:
        path.touch(0o600, exist_ok=False)
        with open(path, "r+b") as file:
            sizes = []
            for rows in batches:
                kept, added = kept | dict.fromkeys(rows.kept_names), added | dict.fromkeys(rows.added or ())
                look(columns := rows.columns())
                pickle.dump(columns, file)
                sizes.append(len(rows))
            file.seek(0)
            for size in sizes:
                columns = pickle.load(file)
                yield {name: columns.get(name, [None] * size) for name in kept | added}


def _with_all_columns(batches: Iterator[Rows], folder: Path) -> Iterator[dict[str, Any]]:
    names = None
    for rows in batches:
        if names is None and isinstance(rows.fields, Records | Dicts):
            yield from _spooled(chain([rows], batches), folder, lambda columns: None)
            return
        _same_columns(names := names or [*rows.kept_names, *(rows.added or ())], rows)
        yield rows.columns()


def _array(column: Any, type: Any = None) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return arrow_numbers(column) if type is None else arrow_numbers(column).cast(type)
    return pyarrow("Parquet").array(column, type)


def _arrow_tables(batches: Iterator[Rows], folder: Path) -> Iterator[Any]:
    arrow, schema = pyarrow("writing Parquet"), None
    for rows in batches:
        if schema is None and not isinstance(rows.fields, ArrowFields):
            yield from _inferred_tables(chain([rows], batches), folder)
            return
        if not isinstance(rows.fields, ArrowFields):
            raise InputError(f"{rows.locate(0)}: one Parquet file cannot take both Parquet and other formats")
        kept, added = rows.kept_names, rows.added or {}
        arrays = [*map(rows.fields.batch.column, kept), *map(_array, added.values())]
        if schema is None:
            types = [arrow.string() if array.type == arrow.null() else array.type for array in arrays[len(kept) :]]
            schema = arrow.schema([*map(rows.fields.batch.schema.field, kept), *zip(added, types, strict=True)])
        _same_columns(schema.names, rows)
        try:
            yield arrow.Table.from_arrays(arrays, schema=schema)
        except arrow.ArrowException as error:
            raise InputError(f"{rows.locate(0)}: a column has another type than before ({error})") from None


def _inferred_tables(batches: Iterator[Rows], folder: Path) -> Iterator[Any]:
    """Each column gets the type that holds all its values. One that has none, such as numbers and words, is text."""
    arrow = pyarrow("writing Parquet")
    schemas: dict[str, Any] = {}
    as_text: set[str] = set()

    def look(columns: dict[str, Any]) -> None:
        for name in columns.keys() - as_text:
            try:
                schema = arrow.schema([(name, _array(columns[name]).type)])
                schemas[name] = arrow.unify_schemas([schemas.get(name, schema), schema], promote_options="permissive")
            except (arrow.ArrowException, OverflowError, UnicodeEncodeError):
                as_text.add(name)

    def array(name: str, column: Any) -> Any:
        if name not in as_text and "struct<>" not in str(type := schemas[name].types[0]):  # Parquet has no empty struct
            return _array(column, arrow.string() if type == arrow.null() else type)
        texts = [None if value is None else _text(value).encode(errors="backslashreplace") for value in as_list(column)]
        return arrow.array(texts, arrow.string())

    for columns in _spooled(batches, folder, look):
        try:
            yield arrow.table({name: array(name, column) for name, column in columns.items()})
        except arrow.ArrowException as error:
            raise InputError(f"Parquet cannot hold these fields ({error}); write JSON Lines") from None


class _Sink:
    """What pyarrow needs of a file."""

    closed = False

    def __init__(self, put: Put) -> None:
        self.write = put


def _write_parquet(tables: Iterator[Any], put: Put) -> None:
    from pyarrow.parquet import ParquetWriter

    arrow = pyarrow("writing Parquet")
    held = [arrow.Table.from_batches([], arrow.schema([])) if (first := next(tables, None)) is None else first]
    with closing(ParquetWriter(_Sink(put), held[0].schema, dictionary_pagesize_limit=1 << 16)) as writer:
        size = 0
        for table in tables:
            if (size := size + table.nbytes) > _ROW_GROUP_BYTES:
                writer.write_table(arrow.concat_tables(held))
                held, size = [], 0
            held.append(table)
        writer.write_table(arrow.concat_tables(held))
