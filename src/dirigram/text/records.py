"""JSON Lines: one record on each line, with a document in one of its fields."""

from __future__ import annotations

import codecs
import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

from dirigram.errors import InputError
from dirigram.text.compression import COMPRESSIONS
from dirigram.text.files import Chunk, FilePath, clean_lines, locate
from dirigram.text.sentences import Sentence

_ENDINGS = (".jsonl", ".ndjson", ".json")
_RULE = "JSON Lines has one object on each line"
_FIRST_LINES = re.compile(rb"(?:\s|\xef\xbb\xbf)*+(.*)\s*(\{.*|)")
# The start or the end of a record, which shows one that is broken, cut off, or spread over several lines.
_RECORD_START = re.compile(rb"""(?:\[\s*)?\{\s*(?:"[^"]*(?:"\s*:|"?\s*$)|'[^']*':)""")
_RECORD_END = re.compile(rb'[^{]*": ?(?:"[^"]*"|[\d.]+)\}\s*$')
_SPACES = re.compile(r"[ \t]*")


def holds_records(path: FilePath, chunk: Chunk, field: str) -> bool | None:
    """Whether a file is JSON Lines: by its name or, since a pipe has none, its first lines. None while it is blank."""
    stem, ending = os.path.splitext(os.fspath(path).lower())
    if ending in COMPRESSIONS:
        ending = os.path.splitext(stem)[1]
    if ending in _ENDINGS:
        return True
    first, second = next(_FIRST_LINES.finditer(data := chunk.load())).groups()
    if not first:
        return None
    if field in _keys(first) or field in _keys(second):
        return True
    start = data[:1024].removeprefix(codecs.BOM_UTF8).strip()
    return ending != ".txt" and bool(
        _RECORD_START.match(first) or _RECORD_START.match(start) or _RECORD_END.match(first)
    )


def _keys(line: bytes) -> Collection[str]:
    with suppress(ValueError, RecursionError):
        return json.loads(line) if line.startswith(b"{") else ()
    return ()


def without_fields(line: str, names: Collection[str]) -> str:
    """A sound record's line without some of its fields. The others keep their spelling, to the last digit."""

    def past(place: int) -> int:
        return next(_SPACES.finditer(line, place)).end()

    decode, kept, start = json.JSONDecoder().raw_decode, [], 1
    while start < len(line):
        name, end = decode(line, past(start))
        end = past(decode(line, past(past(end) + 1))[1])
        if name not in names:
            kept.append(line[start:end])
        start = end + 1
    return "{" + ",".join(kept).lstrip() + "}"


class Records(NamedTuple):
    """The lines of a chunk that are not blank, and the object on each."""

    lines: list[str]
    objects: Sequence[dict[str, Any]]


def parse_records(chunk: Chunk, field: str) -> tuple[Records, list[Any]]:
    """The records and the text in each. They are checked in bulk, and one by one only to name a fault."""
    lines = list(filter(None, _stripped_lines(chunk)))
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        parsed = list(map(json.JSONDecoder().raw_decode, lines))
        objects = list(map(itemgetter(0), parsed))
        contents = list(map(itemgetter(field), objects))
        if sum(map(itemgetter(1), parsed)) == sum(map(len, lines)) and set(map(type, contents)) <= {str, list}:
            return Records(lines, objects), contents
    faults = ((number, _fault(line, field)) for number, line in enumerate(lines))
    number, fault = next(filter(itemgetter(1), faults))
    raise InputError(f"{locate_record(chunk, number)}: {fault}")


def locate_record(chunk: Chunk, record: int) -> str:
    """The file and line number, for a message, of a record of the chunk, counted from 0."""
    return locate(chunk, [number for number, line in enumerate(_stripped_lines(chunk)) if line][record])


def _stripped_lines(chunk: Chunk) -> Iterator[str]:
    return map(str.strip, clean_lines(chunk).decode().split("\n"))


def _fault(line: str, field: str) -> str | None:
    if line.startswith("["):
        return f"a JSON array, not an object; {_RULE}, as `jq -c '.[]'` writes them"
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        return f"not a JSON record ({cause}); {_RULE}"
    if not isinstance(record, dict):
        return f"not a JSON object; {_RULE}"
    if field not in record:
        return f"no field {field!r}, only {', '.join(map(repr, record)):.200}; choose with --field"
    if not isinstance(record[field], str | list):
        return f"the field {field!r} holds {json.dumps(record[field]):.60}, not text or tokens"
    return None


def record_sentences(contents: list[Any]) -> tuple[list[Sentence], list[int]]:
    """The sentences of all records, and how many each has."""
    if set(map(type, contents)) == {str} and "\r" not in (text := "\n".join(contents)):
        return list(text.split("\n")), [content.count("\n") + 1 for content in contents]
    documents = list(map(_sentences, contents))
    return list(chain.from_iterable(documents)), list(map(len, documents))


def _sentences(content: str | list[Any]) -> Sequence[Sentence]:
    """A string holds a sentence on each line. A list is one sentence's tokens or ids, or a list of such lists."""
    if isinstance(content, list):
        return content if content and isinstance(content[0], list) else [content]
    return content.replace("\r\n", "\n").replace("\r", "\n").split("\n")
