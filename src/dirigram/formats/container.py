"""The `.dgm` file: a tree of JSON values and arrays, checksummed and memory-mapped. See docs/model-file.md."""

import json
import math
import os
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as checksum

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path, open_replaceable
from dirigram.runtime.pages import release
from dirigram.runtime.paging import map_file, relieve
from dirigram.runtime.threads import parallel_map, thread_count

ModelTree = dict[str, Any]

MAGIC = b"\x89DGM\r\n\x1a\n"
VERSION = 2  # it adds to version 1, whose files are read as they are
_HEADER = struct.Struct("<8sQQQQ")  # magic, version, then the index's offset, size and checksum
_ALIGNMENT = 64
_BLOCK = 1 << 22  # each block has its own checksum, so that threads share the work in little memory
_DTYPES = {np.dtype(code).newbyteorder("<").str for code in "?BbHhIiQqefd"}


class Section(NamedTuple):
    """Room for one array in a file being written. Any thread or process may fill any part of it."""

    path: Path
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def __setitem__(self, part: slice, values: np.ndarray) -> None:
        """Write a slice of the flattened array."""
        with open(self.path, "r+b") as file:
            file.seek(self.offset + (part.start or 0) * self.dtype.itemsize)
            file.write(np.ascontiguousarray(values, self.dtype).data)
            if hasattr(os, "posix_fadvise"):  # starts the write to disk now, so that the final fsync is short
                file.flush()
                os.posix_fadvise(file.fileno(), file.tell() - values.nbytes, values.nbytes, os.POSIX_FADV_DONTNEED)


class ModelWriter:
    """Lays sections out one after another, then closes the file with their index."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._end = _ALIGNMENT

    def reserve(self, shape: int | tuple[int, ...], dtype: Any) -> Section:
        section = Section(self._path, self._end, np.dtype(dtype), shape if isinstance(shape, tuple) else (shape,))
        if section.dtype.str not in _DTYPES:
            raise TypeError(f"a model file cannot hold an array of {section.dtype}")
        self._end += -(-math.prod(section.shape) * section.dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
        return section

    def finish(self, tree: ModelTree) -> None:
        """Write the tree. Its leaves may be arrays, or sections that are already filled."""
        described = self._describe(tree)
        os.truncate(self._path, self._end)
        sums = list(parallel_map(self._block_checksum, range(_ALIGNMENT, self._end, _BLOCK)))
        index = json.dumps({"model": described, "checksums": sums}, separators=(",", ":")).encode()
        with open(self._path, "r+b") as file:
            file.write(_HEADER.pack(MAGIC, VERSION, self._end, len(index), checksum(index)))
            file.seek(self._end)
            file.write(index)

    def _block_checksum(self, start: int) -> int:
        return checksum(np.fromfile(self._path, np.uint8, _BLOCK, offset=start).data)

    def _describe(self, node: Any) -> Any:
        if isinstance(node, np.ndarray):
            values, node = node.reshape(-1), self.reserve(node.shape, node.dtype)
            for start in range(0, len(values), _BLOCK):  # a mapped array may be larger than memory
                node[start:] = values[start : start + _BLOCK]
                release(values)
                relieve()
        if isinstance(node, Section):
            return {"$array": [node.offset, node.dtype.str, [int(size) for size in node.shape]]}
        if isinstance(node, Mapping):
            return {key: self._describe(value) for key, value in node.items()}
        if isinstance(node, list | tuple):
            return [self._describe(value) for value in node]
        return node.item() if isinstance(node, np.generic) else node


@contextmanager
def model_writer(path: str | os.PathLike[str]) -> Iterator[ModelWriter]:
    """Write a model file a section at a time. It appears under `path` only when the block succeeds."""
    with atomic_path(path) as temporary:
        yield ModelWriter(temporary)


def write_model(path: str | os.PathLike[str], tree: ModelTree) -> None:
    with model_writer(path) as writer:
        writer.finish(tree)


class CheckedOnUse(Mapping[str, np.ndarray]):
    """Named arrays of a file, whose checksums are compared when the first of them is asked for."""

    def __init__(self, arrays: dict[str, np.ndarray], check: Callable[[], None]) -> None:
        self.unchecked, self._check = arrays, cache(check)

    def __getitem__(self, name: str) -> np.ndarray:
        array = self.unchecked[name]
        self._check()
        return array

    def __contains__(self, name: object) -> bool:
        return name in self.unchecked

    def __iter__(self) -> Iterator[str]:
        return iter(self.unchecked)

    def __len__(self) -> int:
        return len(self.unchecked)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def read_model(path: str | os.PathLike[str], *, verify: bool = True, on_use: str | None = None) -> ModelTree:
    """The tree of a model file, with read-only arrays mapped from it.

    `verify=False` skips the arrays' checksums, and so touches none of their pages. Dictionaries of arrays that have
    the key `on_use` become `CheckedOnUse`, and the blocks that hold nothing else are checked then, whatever
    `verify` is.
    """
    with open_replaceable(path) as file:
        header = file.read(_ALIGNMENT)
        if not header.startswith(MAGIC):
            raise InputError(f"{path} is not a dirigram model file" + ("" if header else ": it is empty"))
        data = memoryview(map_file(file))
    with refusing_damage(path):
        _, version, end, size, expected = _HEADER.unpack_from(header)
        if not 1 <= version <= VERSION:
            raise InputError(
                f"{path} has format version {version} and this dirigram reads up to {VERSION}: "
                "it comes from a newer dirigram, or it is damaged"
            )
        if len(data) != end + size:
            raise ValueError(f"it has {len(data):,} bytes and should have {end + size:,}")
        if checksum(data[end:]) != expected or any(header[_HEADER.size :]):
            raise ValueError("its index fails the checksum")
        index = json.loads(bytes(data[end:]), object_hook=_array_hook(data[:end]))
        arrays = np.frombuffer(data, np.uint8, end - _ALIGNMENT, _ALIGNMENT)
        check = partial(_check_blocks, path, arrays, index["checksums"])
        later = _put_off(index["model"], on_use, arrays, check)
        if verify:
            check(sorted(set(range(-(-len(arrays) // _BLOCK))) - later))
        if not isinstance(index["model"]["kind"], str):
            raise ValueError("it names no kind of model")
        return index["model"]


def _check_blocks(path: str | os.PathLike[str], arrays: np.ndarray, sums: list[int], blocks: Iterable[int]) -> None:
    def is_whole(block: int) -> bool:
        return checksum(arrays[block * _BLOCK : (block + 1) * _BLOCK].data) == sums[block]

    with refusing_damage(path):
        if not all(parallel_map(is_whole, blocks)):
            raise ValueError("its arrays fail their checksums")


def _put_off(tree: ModelTree, key: str | None, arrays: np.ndarray, check: Callable[[list[int]], None]) -> set[int]:
    """Make each dictionary under the key `CheckedOnUse`, and give the blocks that are left to those."""
    later: set[int] = set()
    for name, node in tree.items():
        if name == key and isinstance(node, dict):
            spans = [(array.ctypes.data - arrays.ctypes.data, array.nbytes) for array in node.values()]
            blocks = [block for start, size in spans for block in range(-(-start // _BLOCK), (start + size) // _BLOCK)]
            tree[name] = CheckedOnUse(node, partial(check, blocks)) if blocks else node
            later.update(blocks)
        elif isinstance(node, dict):
            later |= _put_off(node, key, arrays, check)
    return later


@contextmanager
def refusing_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Report any inconsistency met while building a model from a file's tree as damage to that file."""
    thread_count()  # the checks use threads, and a bad setting is no fault of the file
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        if isinstance(error, InputError) and os.fspath(path) in str(error):
            raise
        raise InputError(f"{path} is truncated or damaged: {error}") from error


def _array_hook(data: memoryview) -> Callable[[ModelTree], Any]:
    def resolve(node: ModelTree) -> Any:
        if "$array" not in node:
            return node
        offset, dtype, shape = node["$array"]
        if dtype not in _DTYPES or offset % _ALIGNMENT or min(shape, default=0) < 0:
            raise ValueError("it describes an impossible array")
        return np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)

    return resolve
