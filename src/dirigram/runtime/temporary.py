"""Temporary files and folders that do not outlive their job, however it ends.

Each name says which process on which machine made it, so a later run can remove what a killed one left.
"""

import functools
import os
import platform
import re
import sys
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

_NAME = re.compile(r"(?:dirigram|\.partial)-(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,10})-[0-9a-f]{8}")
_QUIET_SECONDS = 3600  # after this long without a change, another machine's files are pointed out
_in_use: set[Path] = set()


@functools.cache
def _machine() -> str:
    """A tag that processes share if they can see each other's process numbers."""
    identity = platform.node()
    with suppress(OSError):
        identity += Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(identity)):08x}"


def _new_path(folder: Path, prefix: str = "dirigram") -> Path:
    return folder / f"{prefix}-{_machine()}-{os.getpid()}-{os.urandom(4).hex()}"


@contextmanager
def temporary_path(folder: Path, prefix: Literal["dirigram", ".partial"] = "dirigram") -> Iterator[Path]:
    """An unused name in `folder`. The file or the folder of files that the block makes there is removed afterwards."""
    _remove_abandoned(folder)
    _in_use.add(path := _new_path(folder, prefix))
    try:
        yield path
    finally:
        _remove(path)
        _in_use.discard(path)


def remove_all() -> None:
    """Remove every `temporary_path` in use, for a process that ends without unwinding."""
    for path in list(_in_use):
        _remove(path)


def _remove(path: Path) -> None:
    """Remove a file or a folder of files, if that is possible. A model that is mapped from one stays usable."""
    with suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            return _remove_file(path, path.parent)
        with suppress(OSError):  # under another name, steps that are still at work can add nothing to it
            path = path.rename(_new_path(path.parent))
        for file in list(path.iterdir()):
            _remove_file(file, path.parent)
        path.rmdir()


def _remove_file(path: Path, aside: Path) -> None:
    with suppress(OSError):
        if sys.platform == "win32":  # a mapped file can only be moved, and marked to go when it is unmapped
            os.close(os.open(path.rename(_new_path(aside)), os.O_RDONLY | os.O_TEMPORARY))
        else:
            path.unlink()


def _is_running(process: int) -> bool:
    import psutil

    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(process)


def _is_ours(path: Path) -> bool:
    return sys.platform == "win32" or path.lstat().st_uid == os.getuid()


@functools.cache
def _remove_abandoned(folder: Path) -> None:
    with suppress(OSError):
        for match in filter(None, map(_NAME.fullmatch, os.listdir(folder))):
            path = folder / match.string
            if match["machine"] != _machine():
                if time.time() - path.stat().st_mtime > _QUIET_SECONDS:
                    warnings.warn(f"another run left {path}; delete it if that run has ended", stacklevel=1)
            elif not _is_running(int(match["process"])) and _is_ours(path):
                _remove(path)
