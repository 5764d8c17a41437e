"""JSON Lines: one record on each line, with a document in one of its fields."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from dirigram.errors import InputError
from dirigram.text.files import COMPRESSED_ENDINGS, Chunk, FilePath, locate
from dirigram.text.sentences import Sentence

_ENDINGS = (".jsonl", ".ndjson", ".json")
_RULE = "JSON Lines has one object on each line"
_FIRST_LINE = re.compile(rb"(?:\s|\xef\xbb\xbf)*+([^\r\n]*)")


def holds_records(path: FilePath, chunk: Chunk, field: str) -> bool | None:
    """Whether a file is JSON Lines: by its name or, since a pipe has none, its first line. None while it is blank."""
    stem, ending = os.path.splitext(os.fspath(path).lower())
    if ending in COMPRESSED_ENDINGS:
        ending = os.path.splitext(stem)[1]
    if ending in _ENDINGS:
        return True
    first_line = next(_FIRST_LINE.finditer(chunk.load()))[1]
    if not first_line.startswith(b"{"):
        return False if first_line else None
    try:
        keys = json.loads(first_line)
    except (ValueError, RecursionError):
        return False
    return field in keys if ending == ".txt" else bool(keys)


def parse_records(chunk: Chunk, data: bytes, field: str) -> Iterator[tuple[int, bytes, dict[str, Any]]]:
    """The number within the chunk, the bytes and the content of each line of `data` that is not blank."""
    decode = json.JSONDecoder().decode
    for number, line in enumerate(data.split(b"\n")):
        if not line or line.isspace():
            continue
        try:
            record = decode(line.decode())
        except (ValueError, RecursionError) as error:
            cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
            raise InputError(f"{locate(chunk, number)}: not a JSON record ({cause}); {_RULE}") from None
        if not isinstance(record, dict):
            raise InputError(f"{locate(chunk, number)}: not a JSON object; {_RULE}")
        if field not in record:
            fields = ", ".join(map(repr, record))
            raise InputError(f"{locate(chunk, number)}: no field {field!r}, only {fields:.200}; choose with --field")
        if not isinstance(record[field], str | list):
            value = json.dumps(record[field])
            raise InputError(f"{locate(chunk, number)}: the field {field!r} holds {value:.60}, not text or tokens")
        yield number, line, record


def record_sentences(content: str | list[Any]) -> list[Sentence]:
    """A string holds a sentence on each line. A list is one sentence's tokens or ids, or a list of such lists."""
    if isinstance(content, list):
        return content if content and isinstance(content[0], list) else [content]
    if "\r" in content:
        content = content.replace("\r\n", "\n").replace("\r", "\n")
    return list(content.split("\n"))
