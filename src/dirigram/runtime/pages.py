"""The pages of a file: letting go of mapped ones, and sharing them out among the machines that write one file."""

import mmap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as checksum

from dirigram.errors import InputError
from dirigram.runtime.threads import parallel_each

PAGE_BYTES = 1 << 16  # the largest page in common use; the others divide it


def release(array: np.ndarray) -> None:
    """If the array is mapped read-only from a file, stop holding that file's pages. Reading brings them back."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and owner.readonly and hasattr(owner.obj, "madvise"):
        owner.obj.madvise(mmap.MADV_DONTNEED)


class Receipt(NamedTuple):
    """A worker's account of one stretch of a file, with the bytes at its two ends that it left unwritten."""

    path: Path
    offset: int
    size: int
    checksum: int
    head: bytes
    tail: bytes


def _write_at(path: Path, offset: int, data: bytes | memoryview) -> None:
    if len(data):
        with open(path, "r+b") as file:
            file.seek(offset)
            file.write(data)


def write_whole_pages(path: Path, offset: int, values: np.ndarray) -> Receipt:
    """Write the pages that `values` fills alone, and leave the rest to `complete_pages`.

    A client of a network file system sends whole pages, so two machines that share one overwrite each other's bytes.
    """
    data = np.ascontiguousarray(values).reshape(-1).view(np.uint8).data
    start = min(-offset % PAGE_BYTES, len(data))
    stop = len(data) - (len(data) - start) % PAGE_BYTES
    _write_at(path, offset + start, data[start:stop])
    return Receipt(path, offset, len(data), checksum(data), bytes(data[:start]), bytes(data[stop:]))


def _check(receipt: Receipt) -> None:
    if checksum(np.fromfile(receipt.path, np.uint8, receipt.size, offset=receipt.offset).data) != receipt.checksum:
        raise InputError(f"the shared storage at {receipt.path.parent} lost part of what a worker wrote")


def complete_pages(receipts: Iterable[Receipt]) -> None:
    """On one machine: write the pages that stretches share, then check that every stretch reads back as it was made."""
    written = []
    for receipt in receipts:
        _write_at(receipt.path, receipt.offset, receipt.head)
        _write_at(receipt.path, receipt.offset + receipt.size - len(receipt.tail), receipt.tail)
        if receipt.size:
            written.append(receipt._replace(head=b"", tail=b""))
    parallel_each(_check, written)
