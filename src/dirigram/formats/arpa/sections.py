"""The outline of an ARPA file: its header, and the runs of lines under each heading."""

import codecs
import math
import os
import re
from collections.abc import Iterator

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.arpa.fields import quote
from dirigram.ids import MAX_ORDER
from dirigram.text.files import Chunk, display_name, is_plain, with_newlines
from dirigram.text.signatures import HEAD_BYTES, refuse_other_formats

CHUNK_BYTES = 2 << 20

_PREAMBLE_BYTES = 4 << 20
_HEADING = re.compile(rb"\\(?:data\\|end\\|[0-9]{1,9}-grams:)(?=[ \t]*\n)")
_COUNT = re.compile(rb"ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,18})")


def name_encoding(example: str) -> str:
    return f'name its encoding, as in `dirigram convert --encoding {example}` or load(path, encoding="{example}")'


class Sections:
    """Walks a file from heading to heading. Whoever reads a section's lines adds their number to `line`."""

    def __init__(self, path: str | os.PathLike[str], chunks: Iterator[Chunk], encoding: str) -> None:
        self.name = display_name(path)
        self.line = 1
        self.heading: bytes | None = None  # the one at which the last section ended; None at the end of the file
        self._parts = self._cut(chunks)
        self._size = os.path.getsize(path) if is_plain(path, encoding) else math.inf

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self.name}, line {line or self.line}: {problem}")

    def body(self) -> Iterator[np.ndarray]:
        """The runs of whole lines up to the next heading, as arrays of bytes."""
        for part in self._parts:
            if isinstance(part, bytes):
                self.heading = part
                return
            yield part
        self.heading = None

    def expect(self, heading: bytes) -> None:
        """Pass the heading at which the last section ended."""
        if self.heading is None:
            raise self.error(f"the file ends before {heading.decode()}, so it is truncated")
        if self.heading != heading:
            raise self.error(f"expected {heading.decode()}, not {self.heading.decode()}")
        self.line += 1

    def header(self) -> list[int]:
        """Skip any comments, and return the declared number of n-grams of each order."""
        self._skip_preamble()
        counts: list[int] = []
        for text in self._lines():
            declared = _COUNT.fullmatch(text)
            if not declared or int(declared[1]) != len(counts) + 1:
                raise self.error(f"expected 'ngram {len(counts) + 1}=COUNT' or \\1-grams:, not {quote(text)}")
            if len(counts) == MAX_ORDER:
                raise self.error(f"the order is above the limit of {MAX_ORDER}")
            counts.append(int(declared[2]))
            if counts[-1] * (2 * len(counts) + 2) > self._size:
                raise self.error(
                    f"{counts[-1]:,} {len(counts)}-grams cannot fit in a file of {self._size:,} bytes: "
                    "the file is truncated, or this count is wrong"
                )
        if not counts:
            raise self.error("\\data\\ is not followed by 'ngram 1=COUNT'")
        return counts

    def finish(self) -> None:
        self.expect(b"\\end\\")
        rest = next(self._lines(), None) or self.heading
        if rest:
            raise self.error(f"{quote(rest)} stands after \\end\\; a file holds one model")

    def _skip_preamble(self) -> None:
        """Comments may hold anything, other headings included: the CMU toolkit describes the format there."""
        size = 0
        for part in self._parts:
            if isinstance(part, bytes) and part == b"\\data\\":
                self.line += 1
                return
            text = part + b"\n" if isinstance(part, bytes) else part.tobytes()
            if not size and text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise self.error(f"the file is UTF-16; {name_encoding('utf-16')}")
            size += len(text)
            self.line += text.count(b"\n")
            if size > _PREAMBLE_BYTES:
                break
        problem = "it has no \\data\\ line at its start" if size else "it is empty"
        raise InputError(f"{self.name} is not an ARPA file: {problem}")

    def _lines(self) -> Iterator[bytes]:
        """The lines up to the next heading that are neither blank nor comments."""
        for part in self.body():
            for text in map(bytes.strip, part.tobytes().split(b"\n")[:-1]):
                if text and not text.startswith(b"#"):
                    yield text
                self.line += 1

    @staticmethod
    def _cut(chunks: Iterator[Chunk]) -> Iterator[np.ndarray | bytes]:
        """Headings as bytes, and the lines between them as arrays. Only the unigrams need a check for UTF-8."""
        for chunk in chunks:
            data = chunk.load()
            if chunk.is_first:
                refuse_other_formats(chunk.name, data[:HEAD_BYTES])
            data = with_newlines(data)
            data = data.removeprefix(codecs.BOM_UTF8) if chunk.is_first else data
            data = data if data.endswith(b"\n") or not data else data + b"\n"
            array, start = np.frombuffer(data, np.uint8), 0
            backslash = data.find(b"\\")  # far faster than the pattern, and most chunks have none
            for found in _HEADING.finditer(data, backslash) if backslash >= 0 else ():
                line_start = data.rfind(b"\n", 0, found.start()) + 1
                if not data[line_start : found.start()].strip(b" \t"):
                    if line_start > start:
                        yield array[start:line_start]
                    yield found[0]
                    start = data.index(b"\n", found.end()) + 1
            if start < len(data):
                yield array[start:]
