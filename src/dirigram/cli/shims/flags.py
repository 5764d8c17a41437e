"""What the shims share. Their flags follow conventions that argparse can express and click cannot."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

import click

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path


class Flags(argparse.ArgumentParser):
    """Any flag that is not declared is refused by name."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        raise click.exceptions.Exit(status)

    def ignore(self, *names: str, **options: Any) -> None:
        """Accept flags that change no result."""
        for name in names:
            self.add_argument(name, help="has no effect", **options)

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        options, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            self.refuse(next((each for each in unknown if each.startswith("-")), unknown[0]))
        return options

    def refuse(self, flag: str, instead: str = "") -> NoReturn:
        self.error(f"dirigram does not support {flag}; {instead or f'`{self.prog} -h` lists what it does'}")


class SrilmFlags(Flags):
    def __init__(self, name: str, description: str) -> None:
        super().__init__(name, description=description, add_help=False, allow_abbrev=False)
        self.add_argument("-help", "-h", "--help", action="help", help="show this list")
        self.add_argument("-order", type=int, default=3, help="the longest n-gram [3]")
        self.add_argument("-unk", action="store_true", help="keep <unk> as a word that stands for all unknown ones")
        self.ignore("-memuse", action="store_true")

    def _get_option_tuples(self, option_string: str) -> list[Any]:
        """Some versions of argparse would take `-write` for `-write-lm`, in spite of `allow_abbrev`."""
        return []


@contextmanager
def redirected(path: str | None) -> Iterator[None]:
    """Send standard output to a file or a pipe, if one is named."""
    if path in (None, "-"):
        yield
        return
    is_special = os.path.exists(path) and not os.path.isfile(path)
    with ExitStack() as stack:
        file = stack.enter_context(open(path if is_special else stack.enter_context(atomic_path(path)), "wb"))
        sys.stdout.flush()
        stack.callback(os.close, original := os.dup(sys.stdout.fileno()))
        stack.callback(os.dup2, original, sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stdout.fileno())
        yield
        sys.stdout.flush()
