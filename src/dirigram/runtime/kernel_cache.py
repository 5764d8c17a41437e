"""Machine code on disk: one checksummed file for each kernel and signature, named by its fingerprint.

A file's name says what it holds, so no file goes stale, and any number of processes, users and versions can share a
folder. A file that is damaged, or cannot be read or written, costs a compilation and nothing more.
"""

import contextlib
import functools
import itertools
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import bytecode, caching, compiler, serialize, sigutils
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from dirigram.runtime.fingerprint import NoFingerprint, fingerprint

FOLDER_BYTES = 512 << 20  # beyond this, the files that were used longest ago are removed
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = 16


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
                return content
    return None


def _write(name: str, content: bytes) -> None:
    for folder in folders():
        partial = folder / f"partial-{os.urandom(8).hex()}{_SUFFIX}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(name, content) + content)
            partial.replace(folder / name)
            return _trim(folder)
        except OSError:
            continue
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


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
    """Whether this process has run the compiler, whose memory is never given back."""
    return _start_compiling.cache_info().currsize > 0


class KernelCache(caching.NullCache):
    """Takes the place of Numba's cache in one kernel.

    A hit does not load the compiler's registries, which take longer than training on a million words.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def _file_name(self, signature: Any) -> str | None:
        argument_types = tuple(sigutils.normalize_signature(signature)[0])
        try:
            digest = fingerprint(self._kernel, argument_types, self._kernel.targetctx.codegen().magic_tuple())
        except NoFingerprint:
            return None
        return f"{self._kernel.__name__.strip('<>')}-{digest}{_SUFFIX}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        if (name := self._file_name(signature)) and (content := _read(name)):
            compiled = compiler.CompileResult._rebuild(target_context, *pickle.loads(content))
            # A kernel passed as an argument is unpickled as a copy, whose type would match no call.
            arguments = tuple(sigutils.normalize_signature(signature)[0])
            return compiled._replace(signature=compiled.signature.replace(args=arguments))
        _start_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals and (name := self._file_name(signature)):
            _write(name, serialize.dumps(compiled._replace(type_annotation="")._reduce()))
