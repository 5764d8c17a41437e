"""Replace a file all at once or not at all, keeping its mode and its owner."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dirigram.errors import InputError
from dirigram.runtime.temporary import temporary_path

_OWNER_ACCESS = stat.S_IRUSR | stat.S_IWUSR


def _status(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def check_destination(path: str | os.PathLike[str]) -> Path:
    """The file that saving to `path` replaces. Long jobs call this first, so that they fail before the work."""
    target = Path(os.path.realpath(path))
    if os.fspath(path) == "-":
        return target
    try:
        old = _status(target)
    except OSError as error:  # a loop of links, or a name that is too long
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if old and not stat.S_ISREG(old.st_mode):
        raise InputError(f"cannot write {path}: it exists and is not a regular file")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {target.parent}")
    return target


@dataclass
class Revision:
    """A file as it was when a model was read from it."""

    path: Path
    status: os.stat_result
    is_reduced: bool = False  # the model has since been saved there without all that it holds

    def is_outdated(self) -> bool:
        now, then = _status(self.path), self.status
        return bool(now and (now.st_ino, now.st_size, now.st_mtime_ns) != (then.st_ino, then.st_size, then.st_mtime_ns))


_edited: ContextVar[tuple[Revision, ...]] = ContextVar("edited", default=())


@contextmanager
def editing(revision: Revision | None) -> Iterator[None]:
    """Within the block, the revision's file is replaced only if nobody else has replaced it in the meantime."""
    token = _edited.set((*_edited.get(), revision) if revision else _edited.get())
    try:
        yield
    finally:
        _edited.reset(token)


def revisions_of(path: str | os.PathLike[str]) -> list[Revision]:
    """Those of the enclosing `editing` blocks that are of this file."""
    target = os.path.realpath(path)
    return [revision for revision in _edited.get() if os.path.realpath(revision.path) == target]


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the path of an empty temporary file. It takes the place of `path` only if the block succeeds."""
    target = check_destination(path)
    old = _status(target)
    with temporary_path(target.parent, ".partial") as temporary:
        try:
            temporary.touch(_OWNER_ACCESS if old else 0o666, exist_ok=False)
            if old:
                mode = _take_owner(temporary, old)
                _set_mode(temporary, mode | _OWNER_ACCESS)
            yield temporary
            if old:  # a power cut must not lose both the old file and the new
                with open(temporary, "r+b") as file:
                    os.fsync(file.fileno())
                _set_mode(temporary, mode)
            _commit(temporary, target, path)
        except OSError as error:
            if error.errno and error.filename in (None, str(temporary)):
                error.filename = os.fspath(path)
            raise


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # some file systems have no modes
        path.chmod(mode)


def _take_owner(path: Path, old: os.stat_result) -> int:
    """Give the file the old one's group and owner, as far as is allowed. Returns the mode that it should have."""
    if sys.platform != "win32":
        for owner in -1, old.st_uid:
            with suppress(OSError):
                os.chown(path, owner, old.st_gid)
    mode = stat.S_IMODE(old.st_mode)
    if path.stat().st_gid != old.st_gid:  # the members of another group get what everyone had
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    return mode


def _commit(temporary: Path, target: Path, name: str | os.PathLike[str]) -> None:
    revisions = revisions_of(target)
    if not revisions or not target.exists():
        _replace(temporary, target)
        return
    with _locked(target):
        if any(revision.is_outdated() for revision in revisions):
            raise InputError(
                f"{name} was replaced after this model was read from it, and saving would lose that change; "
                "start again from the new file, or save under another name"
            )
        status = temporary.stat()
        _replace(temporary, target)
    for revision in revisions:
        revision.status = status


if sys.platform == "win32":
    import _winapi
    import msvcrt
    from contextlib import nullcontext

    _SHARE_ALL, _DELETE_ON_CLOSE = 7, 0x04000000
    _locked = nullcontext

    def _open_shared(path: str | os.PathLike[str], flags: int) -> int:
        return _winapi.CreateFile(os.fspath(path), _winapi.GENERIC_READ, _SHARE_ALL, 0, _winapi.OPEN_EXISTING, flags, 0)

    def open_replaceable(path: str | os.PathLike[str]) -> BinaryIO:
        """Open a file for reading so that it can still be renamed while it is mapped."""
        return open(msvcrt.open_osfhandle(_open_shared(path, 0), os.O_RDONLY | os.O_NOINHERIT), "rb")

    def _replace(temporary: Path, target: Path) -> None:
        """Windows replaces no file that is mapped. It does move one aside, and deletes it when the last user leaves."""
        try:
            os.replace(temporary, target)
        except PermissionError:
            aside = target.rename(f"{temporary}-old")
            try:
                os.replace(temporary, target)
            except BaseException:
                aside.rename(target)
                raise
            with suppress(OSError):
                _winapi.CloseHandle(_open_shared(aside, _DELETE_ON_CLOSE))

else:
    import fcntl

    _replace = os.replace

    def open_replaceable(path: str | os.PathLike[str]) -> BinaryIO:
        return open(path, "rb")

    @contextmanager
    def _locked(path: Path) -> Iterator[None]:
        with open(path, "rb") as file:
            with suppress(OSError):  # some file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield
