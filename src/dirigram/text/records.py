"""JSON Lines: one record on each line, with a document in one of its fields."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import orjson

from dirigram.text.files import Chunk, lenient_lines
from dirigram.text.rows import Absent, Rows, checked_rows, nested, no_such_field, numbered

DEFAULT_FIELD = "text"

_ENDINGS = (".jsonl", ".ndjson", ".json")
_RULE = "JSON Lines has one object on each line"
_FIRST_LINES = re.compile(rb"(?:\s|\xef\xbb\xbf)*+(.*)\s*(\{.*|)")
# The start or the end of a record, which shows one that is broken, cut off, or spread over several lines.
_RECORD_START = re.compile(rb"""(?:\[\s*)?\{\s*(?:"[^"]*(?:"\s*:|"?\s*$)|'[^']*':)""")
_RECORD_END = re.compile(rb'[^{]*": ?(?:"[^"]*"|[\d.]+)\}\s*$')
_SPACES = re.compile(r"[ \t\r]*")


def holds_records(ending: str, chunk: Chunk, field: str) -> bool | None:
    """Whether a file is JSON Lines: by its name or, since a pipe has none, its first lines. None while it is blank."""
    if ending in _ENDINGS:
        return True
    first, second = next(_FIRST_LINES.finditer(data := chunk.load())).groups()
    if not first:
        return None
    if not {field, field.split(".")[0]}.isdisjoint([*_keys(first), *_keys(second)]):
        return True
    start = data[:1024].removeprefix(codecs.BOM_UTF8).strip()
    return ending != ".txt" and bool(
        _RECORD_START.match(first) or _RECORD_START.match(start) or _RECORD_END.match(first)
    )


def _keys(line: bytes) -> Collection[str]:
    with suppress(ValueError, RecursionError):
        return json.loads(line) if line.startswith(b"{") else ()
    return ()


def _without_fields(line: str, names: Collection[str]) -> str:
    """A sound record's line without some of its fields. The others keep their spelling, to the last digit."""

    def past(place: int) -> int:
        return next(_SPACES.finditer(line, place)).end()

    decode, kept, start = json.JSONDecoder().raw_decode, [], 1
    while past(start) < len(line) - 1:
        name, end = decode(line, past(start))
        end = past(decode(line, past(past(end) + 1))[1])
        if name not in names:
            kept.append(line[start:end])
        start = end + 1
    return "{" + ",".join(kept).lstrip() + "}"


@dataclass(frozen=True)
class Dicts:
    """Fields as a mapping for each row."""

    objects: Sequence[Mapping[str, Any]]

    @cached_property
    def names(self) -> list[str]:
        return _names(self.objects)

    def column(self, name: str) -> list[Any]:
        return [record.get(name) for record in self.objects]

    def take(self, rows: Sequence[int]) -> Dicts:
        return Dicts(list(map(self.objects.__getitem__, rows)))


@dataclass(frozen=True)
class Records:
    """Fields as the lines of a JSON Lines file, each a sound object with no space around it."""

    lines: list[bytes]
    names: list[str]

    @cached_property
    def _dicts(self) -> Dicts:
        return Dicts(list(map(json.loads, self.lines)))  # orjson would round an integer beyond 64 bits

    def column(self, name: str) -> list[Any]:
        return self._dicts.column(name)

    def take(self, rows: Sequence[int]) -> Records:
        return Records(list(map(self.lines.__getitem__, rows)), self.names)

    def opened(self, replaced: Collection[str]) -> list[bytes]:
        """Each line, ready for more fields: without the `replaced` ones, and with a comma for its closing brace."""
        lines = self.lines
        if not set(replaced).isdisjoint(self.names):
            lines = [_without_fields(line.decode(), replaced).encode() for line in lines]
        return [line[:-1] + b", " if b'"' in line else b"{" for line in lines]


def _names(objects: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(objects)))


def _texts(objects: Sequence[Mapping[str, Any]], field: str) -> list[Any]:
    """A name with dots is a path, unless a record has that very name."""
    with suppress(KeyError):
        return list(map(itemgetter(field), objects))
    path = field.split(".")
    return [record[field] if field in record else nested(record, path, field) for record in objects]


def dict_rows(objects: Sequence[Mapping[str, Any]], field: str | None, before: int) -> Rows:
    """Records in memory, which come after `before` other items."""
    if field is None:
        raise no_such_field("the text", None, _names(objects))
    locate_row = partial(numbered, "record", range(before + 1, before + len(objects) + 1))
    return checked_rows(_texts(objects, field), Dicts(objects), field, locate_row)


class RecordLines(NamedTuple):
    """Lines of a JSON Lines file."""

    chunk: Chunk
    field: str

    @property
    def size(self) -> int:
        return self.chunk.size

    def load(self) -> Rows:
        """Records are parsed in bulk, and one by one only if orjson, which is stricter than `json`, refuses one."""
        lines = list(filter(None, map(bytes.strip, self.chunk.load().split(b"\n"))))
        with suppress(orjson.JSONDecodeError):
            objects = list(map(orjson.loads, lines))
            if set(map(type, objects)) <= {dict}:
                return self._rows(lines, objects, _texts(objects, self.field))
        return self._load_singly()

    def _rows(self, lines: list[bytes], objects: list[Any], texts: list[Any]) -> Rows:
        return checked_rows(texts, Records(lines, _names(objects)), self.field, _Places(self.chunk), self.size)

    def _load_singly(self) -> Rows:
        """A broken line becomes a record that holds it in the field "line"."""
        lines, objects, texts = [], [], []
        written, faults = lenient_lines(self.chunk)
        for number, line in enumerate(map(str.strip, written)):
            if line:
                record: Any = Absent(faults[number]) if number in faults else _parsed(line)
                broken = isinstance(record, Absent)
                objects.append({"line": line} if broken else record)
                lines.append(orjson.dumps(objects[-1]) if broken else line.encode())
                texts += [record] if broken else _texts([record], self.field)
        return self._rows(lines, objects, texts)


@dataclass
class _Places:
    """The file and line number of each record of a chunk, which are found only if a message needs one."""

    chunk: Chunk

    @cached_property
    def _lines(self) -> list[int]:
        return [number for number, line in enumerate(lenient_lines(self.chunk)[0]) if line.strip()]

    @cached_property
    def _first(self) -> int:
        return self.chunk.first_line()

    def __call__(self, record: int) -> str:
        return f"{self.chunk.name}, line {self._first + self._lines[record]}"


def _parsed(line: str) -> dict[str, Any] | Absent:
    if line.startswith("["):
        return Absent(f"a JSON array, not an object; {_RULE}, as `jq -c '.[]'` writes them")
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        return Absent(f"not a JSON record ({cause}); {_RULE}")
    return record if isinstance(record, dict) else Absent(f"not a JSON object; {_RULE}")
