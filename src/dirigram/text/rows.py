"""Rows of any table, a batch at a time: the text of each, and its other fields, kept for writing them out again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from dirigram.errors import InputError
from dirigram.text.sentences import document_bytes
from dirigram.text.tokenizer import Tokenizer

BATCH_ROWS = 4096
_TEXT_TYPES = {str, bytes, list, tuple, np.ndarray}


class Fields(Protocol):
    """All that some rows hold, in the form in which it came."""

    @property
    def names(self) -> list[str]: ...

    def column(self, name: str) -> list[Any]: ...

    def take(self, rows: Sequence[int]) -> Fields: ...


def as_list(column: Any) -> list[Any]:
    """A column of Python, NumPy, Arrow, polars or pandas as Python values, with None for those that are missing."""
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


@dataclass(frozen=True)
class Columns:
    """Fields as named columns of one length."""

    columns: Mapping[str, Any]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def column(self, name: str) -> list[Any]:
        return as_list(self.columns[name])

    def take(self, rows: Sequence[int]) -> Columns:
        return Columns({name: list(map(self.column(name).__getitem__, rows)) for name in self.names})


@dataclass(frozen=True)
class Rows:
    """A batch of rows. `texts` has the document of each, and an empty one for a bad row."""

    texts: list[Any]
    fields: Fields
    locate: Callable[[int], str]  # a row's place, for a message
    size: int  # about the number of bytes
    faults: Mapping[int, str]  # what is wrong with each bad row
    format: str = "jsonl"  # what to write them as, if nothing else is asked for
    added: Mapping[str, Any] | None = None  # new columns, which replace fields of the same names

    def __len__(self) -> int:
        return len(self.texts)

    def load(self) -> Rows:
        return self

    def take(self, rows: Sequence[int]) -> Rows:
        """Some of the rows, each as often as it is listed, before any columns are added."""
        faults = {new: self.faults[old] for new, old in enumerate(rows) if old in self.faults} if self.faults else {}
        texts, locate = list(map(self.texts.__getitem__, rows)), partial(_located_by, self.locate, rows)
        return replace(self, texts=texts, fields=self.fields.take(rows), locate=locate, faults=faults)

    def with_columns(self, columns: Mapping[str, Any]) -> Rows:
        """With more columns: lists or NumPy arrays. A masked number is written as missing."""
        return replace(self, added={**(self.added or {}), **columns})

    @property
    def kept_names(self) -> list[str]:
        return [name for name in self.fields.names if name not in (self.added or ())]

    def columns(self) -> dict[str, Any]:
        return {name: self.fields.column(name) for name in self.kept_names} | dict(self.added or {})

    def until_fault(self) -> tuple[Rows, InputError | None]:
        """The rows before the first bad one, and the error to raise once they have been dealt with."""
        if not self.faults:
            return self, None
        first = min(self.faults)
        return self.take(range(first)), InputError(self.faults[first])

    def tokenised(self, tokenizer: Tokenizer) -> tuple[Rows, bytes, np.ndarray]:
        """The rows, knowing any more faults that tokenising shows, and `document_bytes` of their texts."""
        try:
            return self, *document_bytes(self.texts, tokenizer)
        except InputError:
            texts, faults = list(self.texts), dict(self.faults)
            for row, text in enumerate(self.texts):
                try:
                    document_bytes([text], tokenizer)
                except InputError as error:
                    texts[row], faults[row] = "", f"{self.locate(row)}: {error}"
            return replace(self, texts=texts, faults=faults), *document_bytes(texts, tokenizer)


class Part(Protocol):
    """Rows that a thread or a Dask worker may still have to read."""

    @property
    def size(self) -> int: ...

    def load(self) -> Rows: ...


def _located_by(locate: Callable[[int], str], rows: Sequence[int], row: int) -> str:
    return locate(rows[row])


def numbered(prefix: str, numbers: Sequence[int], row: int) -> str:
    """With the first two arguments bound, a `Rows.locate`."""
    return f"{prefix} {numbers[row]}"


def listed(names: Iterable[Any]) -> str:
    return f"{', '.join(map(repr, names)):.400}" or "none"


def no_such_field(source: str, field: str | None, names: Iterable[Any]) -> InputError:
    problem = "is a table, so name the column with its text" if field is None else f"has no column {field!r}; choose"
    return InputError(f"{source} {problem} with --field (field= in Python). Its columns are {listed(names)}")


def column_of(source: str, field: str | None, names: Sequence[str]) -> tuple[str, list[str]]:
    """The column that holds a field, and the path to the field inside its values."""
    if field is not None and field in names:
        return field, []
    if field is None or field.split(".")[0] not in names:
        raise no_such_field(source, field, names)
    name, *path = field.split(".")
    return name, path


@dataclass(frozen=True)
class Absent:
    """In the place of a text that a row does not have."""

    cause: str


def nested(value: Any, path: Sequence[str], field: str) -> Any:
    """What lies at the end of a path of names and list positions."""
    for step in path:
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list | np.ndarray) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            only = f", only {listed(value):.200}" if isinstance(value, Mapping) else ""
            return Absent(f"no field {field!r}{only}; choose with --field")
    return value


def checked_rows(
    texts: list[Any], fields: Fields, field: str, locate: Callable[[int], str], size: int = 0, format: str = "jsonl"
) -> Rows:
    """Rows in which every value that is not text has become a fault."""
    faults = {}
    for row, value in enumerate(texts) if set(map(type, texts)) - _TEXT_TYPES else ():
        if not isinstance(value, tuple(_TEXT_TYPES)):
            texts[row], faults[row] = "", f"{locate(row)}: {_not_text(value, field)}"
    return Rows(texts, fields, locate, size or sum(map(len, texts)), faults, format)


def _not_text(value: Any, field: str) -> str:
    if isinstance(value, Absent):
        return value.cause
    inside = f"; name a field inside it, as in {field}.{next(iter(value))}" if isinstance(value, dict) and value else ""
    return f"the field {field!r} holds {'null' if value is None else repr(value):.60}, not text or tokens{inside}"


def field_rows(source: str, fields: Fields, field: str | None, before: int) -> Rows:
    """The rows of a table with named columns, which come after `before` others."""
    name, path = column_of(source, field, fields.names)
    texts = [nested(value, path, str(field)) for value in fields.column(name)] if path else fields.column(name)
    locate = partial(numbered, f"{source}, row", range(before + 1, before + len(texts) + 1))
    return checked_rows(texts, fields, str(field), locate)
