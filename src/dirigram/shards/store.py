"""Where the arrays between steps wait: in memory up to an allowance, and beyond it in files."""

import math
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dirigram.runtime.paging import mapped_zeros


@dataclass(frozen=True, slots=True)
class Spilled:
    """Rows of an array in a file. Slicing it reads nothing."""

    path: str
    dtype: str
    shape: tuple[int, ...]
    offset: int = 0

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> "Spilled":
        start, stop, _ = rows.indices(len(self))
        row_bytes = math.prod(self.shape[1:]) * np.dtype(self.dtype).itemsize
        return Spilled(self.path, self.dtype, (stop - start, *self.shape[1:]), self.offset + start * row_bytes)

    def read_into(self, out: np.ndarray) -> None:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            if file.readinto(out.data) != out.nbytes:
                raise OSError(f"the temporary file {self.path} was cut short")


Stored = np.ndarray | Spilled


def load(stored: Stored) -> np.ndarray:
    return stored if isinstance(stored, np.ndarray) else join([stored])


def join(parts: Sequence[Stored]) -> np.ndarray:
    """The rows of all parts in one array."""
    if len(parts) == 1 and isinstance(parts[0], np.ndarray):
        return parts[0]
    out = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
    start = 0
    for part in parts:
        if isinstance(part, np.ndarray):
            out[start : start + len(part)] = part
        elif len(part):
            part.read_into(out[start : start + len(part)])
        start += len(part)
    return out


def rows_between(parts: Sequence[Stored], start: int, stop: int) -> list[Stored]:
    """The parts of `join(parts)[start:stop]`, without reading any."""
    chosen = [parts[0][:0]]
    for part in parts:
        if max(start, 0) < min(stop, len(part)):
            chosen.append(part[max(start, 0) : stop])
        start, stop = start - len(part), stop - len(part)
    return chosen[1:] or chosen


def discard(arrays: Iterable[Stored]) -> None:
    """Delete the files of arrays that no step will read again."""
    for path in {stored.path for stored in arrays if isinstance(stored, Spilled)}:
        os.unlink(path)


@contextmanager
def _writing(path: str) -> Iterator[BinaryIO]:
    try:
        with open(path, "w+b") as file:
            yield file
    except OSError as error:
        message = f"{error.strerror} while writing temporary files; free some space or name another --temp-dir"
        raise OSError(error.errno, message, str(Path(path).parent.parent)) from None


class Store:
    """Keeps arrays for later steps. Without a folder it keeps all in memory; with no allowance, all in files."""

    def __init__(self, folder: Path | None = None, allowance: int = 0) -> None:
        self.folder = folder
        self.allowance = allowance
        self._held = 0
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.folder,)

    def has_room(self, size: int) -> bool:
        return self.folder is None or self._held + size <= self.allowance

    def charge(self, owner: object, size: int) -> None:
        """Count some bytes against the allowance for as long as their owner lives."""
        with self._lock:
            self._held += size
        weakref.finalize(owner, self._release, size).atexit = False

    def keep(self, array: np.ndarray) -> Stored:
        with self._lock:
            if self.has_room(array.nbytes):
                self.charge(array, array.nbytes)
                return array
        path = str(self.new_path())
        with _writing(path) as file:
            file.write(np.ascontiguousarray(array).data)
        return Spilled(path, array.dtype.str, array.shape)

    def zeros(self, length: int, dtype: np.dtype) -> np.ndarray:
        """A column. One that is mapped from a file gives its disk space back when it is no longer used."""
        with self._lock:
            if self.has_room(length * dtype.itemsize):
                self.charge(array := np.zeros(length, dtype), array.nbytes)
                return array
        with _writing(path := str(self.new_path())) as file:
            array = mapped_zeros(file, length, dtype)
        with suppress(OSError):  # on Windows it goes with the folder
            os.unlink(path)
        return array

    def new_path(self) -> Path:
        """A name never used before, so that a step which runs twice on a cluster does no harm."""
        assert self.folder is not None
        return self.folder / os.urandom(12).hex()

    def _release(self, size: int) -> None:
        with self._lock:
            self._held -= size
