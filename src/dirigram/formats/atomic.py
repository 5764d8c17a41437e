"""Replace a file all at once or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dirigram.errors import InputError


def check_destination(path: str | os.PathLike[str]) -> Path:
    """The file that saving to `path` replaces. Long jobs call this first, so that they fail before the work."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it exists and is not a regular file")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {target.parent}")
    return target


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same ending. It takes the place of `path` only if the block succeeds."""
    target = check_destination(path)
    temporary = target.with_name(f".partial-{os.urandom(4).hex()}-{Path(path).name[-100:]}")
    try:
        yield temporary
        if target.exists():  # a power cut must not lose both the old file and the new
            with open(temporary, "r+b") as file:
                os.fsync(file.fileno())
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)
