"""Files as people save them: compressed, piped, in other encodings, with byte-order marks and any line ends."""

from __future__ import annotations

import codecs
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from itertools import chain
from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.text.compression import DAMAGE, compression_of
from dirigram.text.signatures import HEAD_BYTES, refuse_other_formats

FilePath = str | os.PathLike[str]

CHUNK_BYTES = 4 << 20

_FIRST_LINE_BYTES = 1 << 20  # a file with CR and no LF in so many bytes ends its lines with CR
_RETURNS = re.compile(rb"\r+(\n?)")


def display_name(path: FilePath) -> str:
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def is_regular(path: FilePath) -> bool:
    """Whether all of the input is there to be read, as it is not in a pipe or on a terminal."""
    return os.path.isfile(sys.stdin.fileno() if os.fspath(path) == "-" else path)


def check_readable(path: FilePath) -> None:
    name = os.fspath(path)
    if os.path.isdir(name):
        raise InputError(f"{name} is a folder; name the files in it")
    if name != "-" and not os.path.exists(name):
        hint = "; sentences go on standard input or, in Python, in a list" if len(name.split()) > 2 else ""
        raise MissingFileError(f"the file {name[:300]!r} does not exist{hint}")


class MissingFileError(InputError, FileNotFoundError):
    """Caught both by those who expect bad input and by those who expect what `open` raises."""


def is_plain(path: FilePath, encoding: str) -> bool:
    """Whether byte ranges of the file can be read on their own."""
    name = os.fspath(path)
    if name == "-" or not os.path.isfile(name) or not _is_utf8(encoding):
        return False
    with open(name, "rb") as file:
        first_line = file.readline(_FIRST_LINE_BYTES)
    return not compression_of(name, first_line) and not _ends_lines_with_return(first_line)


def _ends_lines_with_return(head: bytes) -> bool:
    return b"\r" in head and b"\n" not in head


def _is_utf8(encoding: str) -> bool:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is not a text encoding that Python knows") from None
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def with_newlines(data: bytes) -> bytes:
    """CRLF becomes LF. A CR inside a line becomes a space, so that lines are those that other programs count."""
    if b"\r" in data and b"\r" in (data := data.replace(b"\r\n", b"\n")):
        return _RETURNS.sub(lambda found: found[1] or b" ", data)
    return data


def count_byte(data: bytes, byte: str) -> int:
    """`bytes.count` for one character, several times faster on long data."""
    if len(data) < 4096:
        return data.count(ord(byte))
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


class UndecodableError(InputError):
    """A line is not in the file's encoding."""


def _bad_byte(byte: int, encoding: str) -> str:
    return (
        f"the byte 0x{byte:02x} is not {encoding} text; "
        "name the file's encoding with --encoding (encoding= in Python), such as cp1252, latin-1 or utf-16"
    )


def _not_in_encoding(name: str, line: int, byte: int, encoding: str) -> InputError:
    return UndecodableError(f"{name}, line {line}: {_bad_byte(byte, encoding)}")


class ByteRange(NamedTuple):
    """Whole lines of a plain file, not yet read."""

    name: str
    path: str
    start: int
    size: int

    def load(self) -> bytes:
        with open(self.path, "rb") as file:
            file.seek(self.start)
            data = file.read(self.size)
        if len(data) < self.size:
            raise InputError(f"{self.name} became shorter while it was being read")
        return data

    @property
    def is_first(self) -> bool:
        return self.start == 0

    def first_line(self) -> int:
        """Only an error needs it, so the lines before are counted only then."""
        earlier = (part for part in byte_ranges(self.path, CHUNK_BYTES) if part.start < self.start)
        return 1 + sum(count_byte(part.load()[: self.start - part.start], "\n") for part in earlier)


class StreamChunk(NamedTuple):
    """Whole lines that have been taken from a stream."""

    name: str
    data: bytes
    line: int

    def load(self) -> bytes:
        return self.data

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def is_first(self) -> bool:
        return self.line == 1

    def first_line(self) -> int:
        return self.line


Chunk = ByteRange | StreamChunk


def locate(chunk: Chunk, line: int) -> str:
    """The file and line number, for a message, of the chunk's line `line`, counted from 0."""
    return f"{chunk.name}, line {chunk.first_line() + line}"


def clean_lines(chunk: Chunk) -> bytes:
    """The chunk as valid UTF-8 with no byte-order mark, each line ended by a line feed."""
    data = chunk.load()
    if chunk.is_first:
        refuse_other_formats(chunk.name, data[:HEAD_BYTES])
    data = with_newlines(data)
    if chunk.is_first and b"\0" in data[:256].partition(b"\n")[0]:  # UTF-16 and binary files can be valid UTF-8
        raise InputError(
            f"{chunk.name}, line 1: a NUL byte, so this is not UTF-8 text; "
            "name the file's encoding with --encoding (encoding= in Python), such as utf-16"
        )
    if not data.isascii():
        try:
            marked = "\ufeff" in data.decode()
        except UnicodeDecodeError as error:
            line = chunk.first_line() + data.count(b"\n", 0, error.start)
            raise _not_in_encoding(chunk.name, line, data[error.start], "UTF-8") from None
        if marked:  # files joined with cat have one at the start of each
            data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    return data if data.endswith(b"\n") or not data else data + b"\n"


def lenient_lines(chunk: Chunk) -> tuple[list[str], dict[int, str]]:
    """The lines of `clean_lines`, and what is wrong with each that is not UTF-8. Those are decoded as far as can be."""
    with suppress(UndecodableError):
        return clean_lines(chunk).decode().split("\n")[:-1], {}
    lines, faults = with_newlines(chunk.load()).removesuffix(b"\n").split(b"\n"), {}
    for number, line in enumerate(lines):
        try:
            line.decode()
        except UnicodeDecodeError as error:
            faults[number] = _bad_byte(line[error.start], "UTF-8")
    return [line.decode("utf-8-sig", "backslashreplace") for line in lines], faults


def byte_ranges(path: FilePath, size: int) -> Iterator[ByteRange]:
    """Cut a plain file at the first line end after every `size` bytes, reading only around the cuts."""
    name, start, total = os.fspath(path), 0, os.path.getsize(path)
    absolute = os.path.abspath(name)
    with open(name, "rb") as file:
        while start < total:
            end = file.seek(min(start + size - 1, total))
            end += len(file.readline())
            yield ByteRange(name, absolute, start, end - start)
            start = end


@contextmanager
def open_binary(path: FilePath) -> Iterator[BufferedIOBase]:
    """Open a file, a pipe or ``-`` for reading, decompressed. Damage that shows while reading is an InputError."""
    check_readable(path)
    piped = os.fspath(path) == "-"
    with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as file:
        compression = compression_of(path, file.peek(10))
        try:
            yield compression.open(file) if compression else file
        except DAMAGE as error:
            if getattr(error, "errno", None):  # the system's own errors have one, and those of gzip and bzip2 do not
                raise
            raise InputError(f"{display_name(path)} is truncated or damaged: {error}") from None


def _utf8_blocks(path: FilePath, encoding: str, size: int, eager: bool) -> Iterator[bytes]:
    name, line = display_name(path), 1
    decoder = None if _is_utf8(encoding) else codecs.getincrementaldecoder(encoding)()
    with open_binary(path) as file:
        read, more = file.read1 if eager else file.read, True
        while more:
            data = read(size)
            more = bool(data)
            if decoder:
                try:
                    data = decoder.decode(data, final=not more).encode()
                except UnicodeDecodeError as error:
                    line += error.object[: error.start].decode(encoding, "replace").count("\n")
                    raise _not_in_encoding(name, line, error.object[error.start], encoding) from None
                except UnicodeError as error:
                    raise InputError(f"{name} is not {encoding} text ({error}); check --encoding") from None
                line += count_byte(data, "\n")
            yield data


def _with_line_feeds(name: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The blocks of a file, with LF for CR if that is how its lines end."""
    head = bytearray()
    for data in blocks:
        head += data
        if b"\n" in data or len(head) >= _FIRST_LINE_BYTES:
            break
    returns = _ends_lines_with_return(bytes(head))
    for data in chain([bytes(head)], blocks):
        if returns and b"\n" in data:
            raise InputError(f"{name} ends its first lines with CR and later ones with LF; give them all one line end")
        yield data.replace(b"\r", b"\n") if returns else data


def stream_chunks(path: FilePath, encoding: str, size: int, eager: bool = False) -> Iterator[StreamChunk]:
    """Read any file in UTF-8 chunks of whole lines. If `eager`, pass on lines as soon as they arrive."""
    name, line = display_name(path), 1
    unfinished: list[bytes] = []
    for data in _with_line_feeds(name, _utf8_blocks(path, encoding, size, eager)):
        if cut := data.rfind(b"\n") + 1:
            chunk = StreamChunk(name, b"".join((*unfinished, memoryview(data)[:cut])), line)
            line += count_byte(chunk.data, "\n")
            unfinished.clear()
            yield chunk
        unfinished.append(data[cut:])
    if any(unfinished):
        yield StreamChunk(name, b"".join(unfinished), line)


def read_chunks(path: FilePath, encoding: str, size: int = CHUNK_BYTES, eager: bool = False) -> Iterator[Chunk]:
    """The file in chunks of about `size` bytes of whole lines, for `clean_lines`."""
    return byte_ranges(path, size) if is_plain(path, encoding) else stream_chunks(path, encoding, size, eager)


def read_line_runs(path: FilePath, encoding: str = "utf-8") -> Iterator[list[str]]:
    """The lines of any file, without their line ends, a chunk at a time. Those of a pipe come as they arrive."""
    for chunk in read_chunks(path, encoding, eager=True):
        yield clean_lines(chunk).decode().split("\n")[:-1]


def read_lines(path: FilePath, encoding: str = "utf-8") -> Iterator[str]:
    """The lines of `read_line_runs`, one by one."""
    for lines in read_line_runs(path, encoding):
        yield from lines
