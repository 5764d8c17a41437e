"""Machine code on disk: one checksummed file for each kernel and signature, named by its fingerprint.

A file's name says what it holds, so no file goes stale, and any number of processes, users and versions can share a
folder. A file that is damaged, or cannot be read or written, costs a compilation and nothing more.
"""

import contextlib
import functools
import io
import itertools
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import bytecode, caching, compiler, serialize, sigutils
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from dirigram.errors import InputError
from dirigram.runtime.fingerprint import NoFingerprint, fingerprint
from dirigram.runtime.helper_process import HelperProcess
from dirigram.runtime.temporary import temporary_path
from dirigram.runtime.threads import thread_count

FOLDER_BYTES = 512 << 20  # beyond this, the files that were used longest ago are removed
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 16
_helper: HelperProcess | None = None
_folders_used: set[Path] = set()
_failures: list[str] = []
_side_jobs: list[Callable[[], None]] = []


def folders() -> list[Path]:
    """Where kernels are looked for, in order. A new one goes to the first that can be written."""
    if chosen := numba.config.CACHE_DIR:  # type: ignore[attr-defined]
        return [Path(chosen, "dirigram")]
    in_package, personal = Path(__file__).with_name("__pycache__"), Path(user_cache_dir("dirigram", False))
    return [in_package / "kernels", personal] if personal.is_absolute() else [in_package / "kernels"]


def _checksum(name: str, content: bytes) -> bytes:
    return xxhash.xxh3_128_digest(name.encode() + content)


def _read(name: str) -> bytes | None:
    for folder in folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            if stored[:_CHECKSUM_BYTES] == _checksum(name, content := stored[_CHECKSUM_BYTES:]):
                _folders_used.add(folder)
                return content
    return None


def _write(name: str, content: bytes) -> None:
    for folder in folders():
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with temporary_path(folder, ".partial") as partial:
                partial.write_bytes(_checksum(name, content) + content)
                partial.replace(folder / name)
        except OSError as error:
            failure = f"{folder}: {error.strerror}"
        else:
            _folders_used.add(folder)
            return _trim(folder)
    _failures.append(failure)


def folders_used() -> list[Path]:
    """The folders that hold this process's kernels. It is an error if one of them could not be kept."""
    if _failures:
        raise InputError(f"cannot keep kernels in {_failures[0]}; name another folder in NUMBA_CACHE_DIR")
    return sorted(_folders_used)


def _trim(folder: Path) -> None:
    with contextlib.suppress(OSError):  # another process may be trimming too
        files = [(path.stat(), path) for path in folder.glob(f"*{_SUFFIX}")]
        total = 0
        for status, path in sorted(files, key=lambda file: -max(file[0].st_atime, file[0].st_mtime)):
            if (total := total + status.st_size) > FOLDER_BYTES:
                path.unlink()


@functools.cache
def _start_compiling() -> None:
    # Numba tells functions of one name apart by a counter. Code from many processes meets in one, so start it anywhere.
    bytecode.FunctionIdentity._unique_ids = itertools.count(int.from_bytes(os.urandom(6)))
    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print("dirigram: compiling this job's kernels; later runs reuse them", file=sys.stderr)


def has_compiled() -> bool:
    """Whether this process has needed the compiler."""
    return _start_compiling.cache_info().currsize > 0


def compile_in_helper_process() -> None:
    """From now on keep the compiler, which never gives its memory back, out of this process."""
    global _helper
    if _helper is None and not getattr(sys, "frozen", False):  # a frozen program has no Python to start
        _helper = HelperProcess()


@contextlib.contextmanager
def compiling_ahead(job: Callable[[], None]) -> Iterator[None]:
    """If the block has to compile, a second process meanwhile runs a job whose kernels the block will need later."""
    _side_jobs[:] = [job] if _helper is None and thread_count() > 1 and not getattr(sys, "frozen", False) else []
    try:
        yield
    finally:
        _side_jobs.clear()


def _serialized(compiled: Any) -> bytes:
    return serialize.dumps(compiled._replace(type_annotation="")._reduce())


def _compile_for_parent(module: str, name: str, signature: bytes, file_name: str) -> bytes | None:
    kernel, argument_types = getattr(import_module(module), name), pickle.loads(signature)
    if kernel._cache._file_name(argument_types) != file_name:  # the source has changed since the parent read it
        return None
    kernel.compile(argument_types)
    return _read(file_name) or _serialized(kernel.overloads[argument_types])


class _Unpickler(pickle.Unpickler):
    """Spares a slow import: a kernel that makes arrays names Numba's module for that, but never reads its globals."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_rebuild_env":
            return found
        return lambda origin, *rest: found("numba" if origin == "numba.np.arrayobj" else origin, *rest)


class KernelCache(caching.NullCache):
    """Takes the place of Numba's cache in one kernel.

    A hit does not load the compiler's registries, which take longer than training on a million words.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def _file_name(self, argument_types: tuple[Any, ...]) -> str | None:
        try:
            digest = fingerprint(self._kernel, argument_types, self._kernel.targetctx.codegen().magic_tuple())
        except NoFingerprint:
            return None
        return f"{self._kernel.__name__.strip('<>')}-{digest}{_SUFFIX}"

    def _from_helper(self, argument_types: tuple[Any, ...], file_name: str) -> bytes | None:
        module, name = self._kernel.__module__, self._kernel.__name__
        if _helper is None or getattr(sys.modules.get(module), name, None) is not self._kernel:
            return None
        return _helper.call(_compile_for_parent, module, name, serialize.dumps(argument_types), file_name)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """The compiled kernel, or None, upon which Numba compiles it here."""
        rtsys.initialize(target_context)
        argument_types = tuple(sigutils.normalize_signature(signature)[0])
        name = self._file_name(argument_types)
        if not (content := name and _read(name)):
            _start_compiling()
            with contextlib.suppress(IndexError):
                job = _side_jobs.pop()
                threading.Thread(target=HelperProcess().call, args=[job], daemon=True).start()
            if not (content := name and self._from_helper(argument_types, name)):
                return None
        compiled = compiler.CompileResult._rebuild(target_context, *_Unpickler(io.BytesIO(content)).load())
        # A kernel passed as an argument is unpickled as a copy, whose type would match no call.
        return compiled._replace(signature=compiled.signature.replace(args=argument_types))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        argument_types = tuple(sigutils.normalize_signature(signature)[0])
        if not compiled.library.has_dynamic_globals and (name := self._file_name(argument_types)):
            _write(name, _serialized(compiled))
