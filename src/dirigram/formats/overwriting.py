"""Refusing an output that is one of the inputs, under any name."""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from dirigram.errors import InputError

_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1


def _file_identity(source: Any, dash: int) -> tuple[int, int] | None:
    """Of the regular file behind a name or an open file; None for anything else. `dash` is what ``-`` stands for."""
    try:
        name = source.fileno() if hasattr(source, "fileno") else os.fspath(source)
        status = os.stat(dash if name == "-" else name)
    except (OSError, TypeError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def same_file(output: str | os.PathLike[str], source: Any) -> bool:
    written = _file_identity(output, _STANDARD_OUTPUT)
    return written is not None and written == _file_identity(source, _STANDARD_INPUT)


def check_not_input(output: str | os.PathLike[str], sources: Iterable[Any]) -> None:
    for source in sources:
        if same_file(output, source):
            name = getattr(source, "name", source) if hasattr(source, "fileno") else os.fspath(source)
            shown = "standard input" if name == "-" else f"the input {name}"
            raise InputError(f"cannot write {output}: it is the same file as {shown}; choose another name")


def protected(output: str | os.PathLike[str] | None, *inputs: Any) -> list[Any]:
    """The inputs of a job, each a file name, a text or any other option, once none of them names the file `output`.

    An iterator is checked as it is read, so the caller must go on with what is returned.
    """
    if output is None or _file_identity(output, _STANDARD_OUTPUT) is None:
        return list(inputs)

    def checked(items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if type(item) is not str and isinstance(item, os.PathLike):
                check_not_input(output, [item])
            yield item

    check_not_input(output, inputs)
    for items in inputs:
        if isinstance(items, Collection) and not hasattr(items, "shape"):
            check_not_input(output, (item for item in items if type(item) is not str and isinstance(item, os.PathLike)))
    return [checked(items) if isinstance(items, Iterator) else items for items in inputs]
