"""What commands print: results on standard output as UTF-8, and messages on standard error."""

import json
import math
import re
import sys
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

json_text = json.JSONEncoder(ensure_ascii=False).encode


def printable(text: str) -> str:
    """Text with its control characters escaped, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def write(text: str | bytes) -> None:
    """Write to standard output at once. A pipe or file gets the text unchanged."""
    if sys.stdout.isatty():
        text = printable(text if isinstance(text, str) else text.decode())
    rest = memoryview(text.encode(errors="surrogateescape") if isinstance(text, str) else text)
    while rest:  # an unbuffered stream may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def note(message: str) -> None:
    print(f"dirigram: {printable(message)}", file=sys.stderr)


def note_written(model: Any, path: str) -> None:
    """Say what was saved, to someone who is watching."""
    if sys.stderr.isatty():
        facts = model.info()
        shown = {name: facts[name] for name in ("order", "vocabulary", "ngrams", "weights") if name in facts}
        note(f"wrote {path}: {_shown(shown)}")


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_line(value: Any) -> str:
    """One line of strict JSON, which has no infinity or NaN: they become null."""
    return json_text(_finite(value)) + "\n"


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_shown(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return " ".join(map(_shown, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def report(fields: Mapping[str, Any], as_json: bool) -> None:
    """Named results, as one JSON object or as two columns."""
    if as_json:
        write(json_line(fields))
        return
    width = max(map(len, fields))
    write("".join(f"{name:{width}}  {_shown(value)}\n" for name, value in fields.items() if value is not None))
