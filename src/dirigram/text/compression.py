"""gzip, bzip2, xz and zstd. A file may hold several streams, and all of them are read and checked."""

import bz2
import io
import lzma
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from isal import igzip, isal_zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE: tuple[Any, ...] = EOFError, OSError, isal_zlib.error, lzma.LZMAError, zstd.ZstdError

_BUFFER_BYTES = 1 << 17


class _Streams(io.RawIOBase):
    """Stream after stream. `bz2.open` and `lzma.open` stop without a word at padding or at a later stream's damage."""

    def __init__(self, decompressor: Callable[[], Any], file: io.BufferedReader) -> None:
        self._new, self._stream, self._file = decompressor, decompressor(), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text = b""
        while not text:
            if self._stream.eof:
                data = self._stream.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._file.read1(_BUFFER_BYTES)):
                        return 0
                self._stream = self._new()
            elif not self._stream.needs_input:
                data = b""
            elif not (data := self._file.read1(_BUFFER_BYTES)):
                raise EOFError("it ends inside a compressed stream")
            text = self._stream.decompress(data, len(buffer))
        buffer[: len(text)] = text
        return len(text)


def _reader(decompressor: Callable[[], Any]) -> Callable[[io.BufferedReader], io.BufferedReader]:
    return lambda file: io.BufferedReader(_Streams(decompressor, file), _BUFFER_BYTES)


class Compression(NamedTuple):
    start: bytes  # a pattern for a file's first ten bytes
    open: Callable[[io.BufferedReader], Any]
    compress: Callable[[Any], bytes]  # gives a whole stream, so that threads can compress the parts of a file


_LONG_WINDOW: Any = {zstd.DecompressionParameter.window_log_max: 31}
_CHECKSUM: Any = {zstd.CompressionParameter.checksum_flag: 1}

COMPRESSIONS = {
    ".gz": Compression(rb"\x1f\x8b", igzip.open, partial(isal_zlib.compress, level=1, wbits=31)),
    ".bz2": Compression(rb"BZh[1-9](?:1AY|\x17rE)", _reader(bz2.BZ2Decompressor), bz2.compress),
    ".xz": Compression(rb"\xfd7zXZ", _reader(partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)), lzma.compress),
    ".zst": Compression(
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        _reader(partial(zstd.ZstdDecompressor, options=_LONG_WINDOW)),
        partial(zstd.compress, options=_CHECKSUM),
    ),
}


def compression_of(path: str | os.PathLike[str], start: bytes = b"") -> Compression | None:
    """By the first bytes of the file, or else by the ending of its name."""
    by_name = COMPRESSIONS.get(os.path.splitext(path)[1].lower())
    return next((kind for kind in COMPRESSIONS.values() if re.match(kind.start, start)), by_name)
