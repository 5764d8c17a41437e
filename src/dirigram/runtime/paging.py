"""Whole tables under a memory budget.

A column is an array with a value for each n-gram. One that does not fit in the budget is mapped from a temporary file,
like those of a saved model. Work goes through columns a piece at a time, and between pieces the pages of all mapped
files are let go once they fill the budget. Reading brings them back. Scattered reads are confined to a window of a
column at a time: see `tables/exchange.py`.
"""

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, BinaryIO, Protocol
from weakref import WeakSet

import numpy as np

from dirigram.runtime.limits import resident_memory

PIECE = 1 << 20  # items of a column that are copied or summed at once
_SMALL_BYTES = 1 << 16  # a column of up to this size is never worth a file


class Pager(Protocol):
    """What a budget says about columns. `Workspace` is one."""

    process_threads: int

    @property
    def window_bytes(self) -> int:
        """How much of the columns a step may read at random."""

    @property
    def resident_limit(self) -> int:
        """The size of the process at which mapped pages are let go."""

    def zeros(self, length: int, dtype: np.dtype) -> np.ndarray: ...

    def make_room(self, words: int) -> None: ...


pager: ContextVar[Pager | None] = ContextVar("pager", default=None)
_mapped: WeakSet[mmap.mmap] = WeakSet()


@contextmanager
def paging(by: Pager) -> Iterator[None]:
    token = pager.set(by)
    try:
        yield
    finally:
        pager.reset(token)


def map_file(file: BinaryIO, access: int = mmap.ACCESS_READ) -> mmap.mmap:
    """A mapping of a whole file, whose pages `relieve` lets go."""
    mapping = mmap.mmap(file.fileno(), 0, access=access)
    if hasattr(mapping, "madvise"):
        _mapped.add(mapping)
    return mapping


def mapped_zeros(file: BinaryIO, length: int, dtype: np.dtype) -> np.ndarray:
    """A column in an empty file. Its disk space is taken now, as a full disk would later end the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, length * dtype.itemsize)
    file.truncate(length * dtype.itemsize)
    return np.frombuffer(map_file(file, mmap.ACCESS_WRITE), dtype)


def relieve() -> None:
    """Let go of all mapped pages if the budget is nearly used. `parallel_map` calls this before each item."""
    if _mapped and (budget := pager.get()) and resident_memory() > budget.resident_limit:
        for reference in list(_mapped.data):  # type: ignore[attr-defined]  # one step, whatever other threads add
            if (mapping := reference()) is not None:
                mapping.madvise(mmap.MADV_DONTNEED)


def is_tight(size: int) -> bool:
    """Whether a budget forbids reading so many bytes at random."""
    return bool((budget := pager.get()) and size > budget.window_bytes)


def column(length: int, dtype: Any) -> np.ndarray:
    """Zeros, in memory if the budget has room for them."""
    budget, length, dtype = pager.get(), int(length), np.dtype(dtype)
    return budget.zeros(length, dtype) if budget and length * dtype.itemsize > _SMALL_BYTES else np.zeros(length, dtype)


def pieces(stop: int, start: int = 0, size: int = PIECE) -> Iterator[slice]:
    """The slices in which to go through a column."""
    for first in range(int(start), int(stop), size):
        relieve()
        yield slice(first, min(first + size, int(stop)))


def filled(length: int, dtype: Any, parts: Iterable[np.ndarray]) -> np.ndarray:
    """A column that starts with some arrays, end to end."""
    out, start = column(length, dtype), 0
    for part in parts:
        for piece in pieces(len(part)):
            out[start + piece.start : start + piece.stop] = part[piece]
        start += len(part)
    return out


def copied(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    return filled(len(values), dtype or values.dtype, [values])


def accumulate(values: np.ndarray) -> None:
    """A cumulative sum, in place."""
    for piece in pieces(len(values)):
        part = values[max(piece.start - 1, 0) : piece.stop]
        np.cumsum(part, out=part)
