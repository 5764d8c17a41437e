"""Writing a table as an ARPA file, in the one layout that the strictest readers accept."""

import os
import re
from typing import Any, BinaryIO

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path
from dirigram.jit import inlined, kernel, select
from dirigram.ngram.ids import NEVER
from dirigram.ngram.links import spans
from dirigram.ngram.rows import rows_of
from dirigram.ngram.table import Table, frozen
from dirigram.progress import progress
from dirigram.text.encoding import NEWLINE, SPACE, TAB
from dirigram.text.files import COMPRESSED_ENDINGS
from dirigram.text.machine import load_eight
from dirigram.text.vocabulary import Vocabulary
from dirigram.threads import parallel_map, thread_count

_MINUS, _POINT, _ZERO = b"-.0"
_LARGEST = 999.0  # of a log10; a double cannot hold a probability that small
_NUMBER_BYTES = 14  # -999.12345678 and a separator
_SLACK = 32  # words and digits are copied in whole registers, past their ends
_SEPARATOR = re.compile(rb"[ \t\r\n]")


def write_arpa(path: str | os.PathLike[str], vocabulary: Vocabulary, table: Table) -> None:
    """Write the file atomically, compressed if its ending says so. Threads format a bounded number of lines ahead."""
    _check_words(vocabulary)
    trie = table.trie
    counts = [count for count in np.diff(trie.starts).tolist() if count]
    blob = frozen(np.concatenate([vocabulary.blob, np.zeros(_SLACK, np.uint8)]))

    def lines(span: slice) -> np.ndarray:
        columns = rows_of(trie, np.arange(span.start, span.stop), order).T
        logp, backoff = table.logp[span], table.backoff[span if order < len(counts) else slice(0)]
        room = _spelled_size(columns.ravel(), vocabulary.offsets) + len(logp) * (order + 2 * _NUMBER_BYTES)
        text = np.empty(room + _SLACK, np.uint8)
        return text[: _format(columns, frozen(logp), frozen(backoff), blob, vocabulary.offsets, text)]

    compressed = os.fspath(path).lower().endswith(COMPRESSED_ENDINGS)
    bar = progress(description=f"writing {os.fspath(path)}", total=sum(counts), unit=" n-grams")
    with atomic_path(path) as temporary, _open(temporary, compressed) as file, bar:
        file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % pair for pair in enumerate(counts, 1)))
        for order in range(1, len(counts) + 1):
            file.write(b"\n\\%d-grams:\n" % order)
            for span, text in zip(spans(trie, order), parallel_map(lines, spans(trie, order)), strict=True):
                file.write(text.data)
                if hasattr(os, "posix_fadvise") and not compressed:  # shortens the final fsync
                    os.posix_fadvise(file.fileno(), file.tell() - len(text), len(text), os.POSIX_FADV_DONTNEED)
                bar.update(span.stop - span.start)
        file.write(b"\n\\end\\\n")


def _open(path: os.PathLike[str], compressed: bool) -> BinaryIO:
    if not compressed:
        return open(path, "wb")
    from xopen import xopen

    kind: Any = os.fspath(path).lower().rpartition(".")[2]
    return xopen(path, "wb", format=kind, threads=max(2, thread_count()))  # on one thread, xz writes other bytes


def _check_words(vocabulary: Vocabulary) -> None:
    if found := _SEPARATOR.search(vocabulary.blob.data):
        word = vocabulary.word(int(np.searchsorted(vocabulary.offsets, found.start(), side="right")) - 1)
        raise InputError(f"the word {word[:80]!r} holds white space, which ARPA cannot express; save as .dgm")


@intrinsic
def _store_eight(_: Any, data: Any, position: Any, value: Any) -> Any:
    """Set ``data[position:position + 8]`` to a little-endian number. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())
        builder.store(arguments[2], address, align=1)
        return context.get_dummy_value()

    return types.void(data, types.intp, types.uint64), generate


@inlined
def _put(text: np.ndarray, end: int, byte: int) -> int:
    text[np.uint64(end)] = byte
    return end + 1


@inlined
def _hundred_millionths(size: float) -> np.int64:
    """Rounded to 6 or 7 decimals if those give the same float32 back, and else to 8."""
    units = np.rint(size * 1e8)
    for step in (1e1, 1e2):
        rounded = np.rint(size * (1e8 / step)) * step
        units = select(np.float32(rounded * 1e-8) == size, rounded, units)
    return np.int64(units)


@inlined
def _digit_bytes(number: np.uint64) -> np.uint64:
    """The eight digits of a number, one to a byte, by halving three times within a register."""
    high = number // np.uint64(10000)
    parts = high | (number - high * np.uint64(10000)) << np.uint64(32)
    high = (parts * np.uint64(10486) >> np.uint64(20)) & np.uint64(0x0000007F0000007F)  # each half over 100
    parts = high | (parts - high * np.uint64(100)) << np.uint64(16)
    high = (parts * np.uint64(103) >> np.uint64(10)) & np.uint64(0x000F000F000F000F)  # each quarter over 10
    return high | (parts - high * np.uint64(10)) << np.uint64(8)


@inlined
def _put_number(text: np.ndarray, end: int, value: float) -> int:
    """A finite decimal with no trailing zeros. Lengths vary at random, so they are computed and not branched on."""
    size = np.uint64(_hundred_millionths(np.float64(abs(value)) if abs(value) <= _LARGEST else -NEVER))
    text[np.uint64(end)] = _MINUS
    end += int((size > 0) & (not value > 0))
    whole = size // np.uint64(10**8)
    if whole >= 10:
        if whole >= 100:
            end = _put(text, end, _ZERO + np.int64(whole) // 100)
        end = _put(text, end, _ZERO + np.int64(whole) // 10 % 10)
    end = _put(text, end, _ZERO + np.int64(whole % np.uint64(10)))
    digits = _digit_bytes(size - whole * np.uint64(10**8))
    text[np.uint64(end)] = _POINT
    _store_eight(text, end + 1, digits | np.uint64(0x3030303030303030))
    return end + select(digits != 0, 9 - (np.int64(leading_zeros(digits)) >> 3), np.int64(0))


@kernel
def _spelled_size(words: np.ndarray, offsets: np.ndarray) -> int:
    size = 0
    for word in words:
        size += offsets[word + np.uint32(1)] - offsets[word]
    return size


@kernel
def _format(
    columns: np.ndarray, logp: np.ndarray, backoff: np.ndarray, blob: np.ndarray, offsets: np.ndarray, text: np.ndarray
) -> int:
    """One line for each n-gram, with no back-off if there are none. Returns the number of bytes."""
    end = 0
    for line in range(len(logp)):
        end = _put(text, _put_number(text, end, min(logp[line], np.float32(0))), TAB)
        for column in range(len(columns)):
            word = columns[column, line]
            start, length = offsets[word], offsets[word + np.uint32(1)] - offsets[word]
            _store_eight(text, end, load_eight(blob, start))
            _store_eight(text, end + 8, load_eight(blob, start + 8))
            if length > 16:
                for done in range(16, length, 8):
                    _store_eight(text, end + done, load_eight(blob, start + done))
            end = _put(text, end + length, SPACE)
        if len(backoff):
            end = _put_number(text, _put(text, end - 1, TAB), backoff[line]) + 1
        _put(text, end - 1, NEWLINE)
    return end
