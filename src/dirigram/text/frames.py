"""Tables with named columns: Parquet and Arrow files, and the tables of pandas, polars, Arrow and Hugging Face."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.text.files import FilePath
from dirigram.text.rows import BATCH_ROWS, Columns, Fields, Rows, column_of, field_rows, listed

_IN_MEMORY = "the text"


def pyarrow(purpose: str) -> Any:
    try:
        import pyarrow
    except ImportError:
        raise InputError(f"{purpose} needs pyarrow: pip install pyarrow") from None
    return pyarrow


def arrow_numbers(values: np.ndarray) -> Any:
    """Without `pyarrow.array`, which imports pandas if it can. A masked number is missing."""
    arrow, mask = pyarrow("Parquet"), getattr(values, "mask", None)
    valid = (
        None if mask is None else arrow.py_buffer(np.packbits(~np.broadcast_to(mask, len(values)), bitorder="little"))
    )
    data = arrow.py_buffer(np.ascontiguousarray(values))
    return arrow.Array.from_buffers(arrow.from_numpy_dtype(values.dtype), len(values), [valid, data])


@dataclass(frozen=True)
class ArrowFields:
    """Fields that keep their Arrow types."""

    batch: Any

    @property
    def names(self) -> list[str]:
        return list(self.batch.schema.names)

    def column(self, name: str) -> list[Any]:
        return list(self.batch.column(name).to_pylist())

    def take(self, rows: Sequence[int]) -> ArrowFields:
        if isinstance(rows, range) and rows.step == 1:
            return ArrowFields(self.batch.slice(rows.start, len(rows)))
        return ArrowFields(self.batch.take(arrow_numbers(np.array(rows, np.int64))))


def _numbered_rows(source: str, batches: Iterable[Fields], field: str | None) -> Iterator[Rows]:
    before = 0
    for fields in batches:
        yield (rows := field_rows(source, fields, field, before))
        before += len(rows)


def _cut(batches: Iterable[Any], size: int) -> Iterator[Fields]:
    """Batches of about `size` bytes. An empty one stays, as it has the columns."""
    for batch in batches:
        step = min(max(size * len(batch) // max(batch.nbytes, 1), 1), BATCH_ROWS)
        yield from (ArrowFields(batch.slice(start, step)) for start in range(0, max(len(batch), 1), step))


def _parquet_batches(file: Any, name: str, field: str | None, size: int, only_text: bool) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    table = ParquetFile(file, buffer_size=size, pre_buffer=False)
    column, facts = column_of(name, field, table.schema_arrow.names)[0], table.metadata
    if not facts.num_rows:
        yield table.schema_arrow.empty_table()
    for group in range(facts.num_row_groups):  # one by one, or the reader keeps the buffers of all
        rows, held = facts.row_group(group).num_rows, facts.row_group(group).total_byte_size
        step = min(max(size * rows // max(held, 1), 1), BATCH_ROWS)
        yield from table.iter_batches(step, [group], [column] if only_text else None, use_threads=False)


def _arrow_batches(arrow: Any, file: Any) -> Iterable[Any]:
    if file.read_at(6, 0) != b"ARROW1":
        return arrow.ipc.open_stream(file)
    reader = arrow.ipc.open_file(file)
    return map(reader.get_batch, range(reader.num_record_batches))


def arrow_file_rows(path: FilePath, kind: str, field: str | None, size: int, only_text: bool) -> Iterator[Rows]:
    """The rows of a file of the `kind` "Parquet" or "Arrow"."""
    name, arrow = os.fspath(path), pyarrow(f"reading {path}")
    try:
        with arrow.OSFile(name) as file:
            batches = (
                _parquet_batches(file, name, field, size, only_text)
                if kind == "Parquet"
                else _arrow_batches(arrow, file)
            )
            yield from _numbered_rows(name, _cut(batches, 2 * size), field)
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{name} is not a sound {kind} file: {error}") from None


def _library(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _sliced(columns: Mapping[Any, Any]) -> Iterator[Fields]:
    if any(_library(column) == "datasets" and hasattr(column, "column_names") for column in columns.values()):
        raise InputError(f"give one split of the dataset, as in dataset['train']; it has {listed(columns)}")
    if any(isinstance(column, str | bytes) or not isinstance(column, Sized) for column in columns.values()):
        raise InputError("a dict is read as a table, so its values must be columns; give single records in a list")
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InputError(f"the columns of a table must have one length, not {listed(sorted(lengths))}")
    by_position = {str(name): getattr(column, "iloc", column) for name, column in columns.items()}
    for start in range(0, max([*lengths, 1]), BATCH_ROWS):
        yield Columns({name: column[start : start + BATCH_ROWS] for name, column in by_position.items()})


def _frame_fields(table: Any, size: int) -> Iterator[Fields] | None:
    library, kind = _library(table), type(table).__name__
    if isinstance(table, Mapping):
        return _sliced(table)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        if not table.columns.is_unique:
            raise InputError(f"the table has several columns of one name: {listed(table.columns)}")
        return _sliced(dict(table.items()))
    if library == "polars" and kind == "LazyFrame":
        raise InputError("a LazyFrame has no rows yet; give frame.collect()")
    if library == "polars" and kind == "DataFrame":
        return _sliced(table.to_dict())
    if library == "datasets" and kind == "Dataset":
        return _cut(table.with_format("arrow").iter(BATCH_ROWS), size)
    if library == "pyarrow" and hasattr(table, "schema"):
        return _cut(
            table.to_batches() if hasattr(table, "to_batches") else [table] if hasattr(table, "nbytes") else table, size
        )
    return None


def frame_rows(table: Any, field: str | None, size: int) -> Iterator[Rows] | None:
    """The rows of a table in memory, or None if this is not a table."""
    batches = _frame_fields(table, size)
    return None if batches is None else _numbered_rows(_IN_MEMORY, batches, field)
