"""The ``dirigram`` command. Commands import the library only when they run, so that ``--help`` is quick."""

import atexit
import errno
import gc
import glob
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from dirigram.cli.output import note
from dirigram.errors import InputError
from dirigram.runtime.signals import exit_on_signals

_MODULES = {
    "train": "training",
    "count": "counting",
    "eval": "queries",
    "score": "scoring",
    "surprisal": "inspecting",
    "predict": "queries",
    "complete": "keyboard",
    "learn": "keyboard",
    "sample": "queries",
    "decode": "decoding",
    "best-paths": "paths",
    "occurrences": "inspecting",
    "followers": "inspecting",
    "explain": "inspecting",
    "info": "queries",
    "convert": "editing",
    "prune": "editing",
    "mix": "editing",
    "add-words": "editing",
    "update": "training",
    "tagger": "tagger",
    "parser": "parser",
    "segmenter": "segmenter",
    "shims": "shims",
    "run-as": "shims",
    "compile": "compiling",
}
_TAKING_WORDS = "predict", "complete", "sample", "occurrences", "followers", "explain"  # a word may hold * or ?


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"dirigram.cli.{_MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dirigram", message="%(prog)s %(version)s")
def dirigram() -> None:
    """N-gram language models, and a word segmenter, a tagger and a parser.

    A TEXT has one sentence on each line, or is a table (JSON Lines, CSV, TSV, Parquet, a workbook) whose --field holds
    the text. It may be compressed, or - for standard input. A MODEL is a .dgm, ARPA or KenLM binary file.
    """


def _describe(error: OSError) -> str:
    unexplained = error.errno == errno.ENOSPC and error.strerror == os.strerror(errno.ENOSPC)
    hint = "; free some space or write elsewhere (-o, --temp-dir)" if unexplained else ""
    return (f"{error.filename}: " if error.filename else "") + (error.strerror or str(error)) + hint


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status. Whatever a user can cause becomes one line on standard error."""
    try:
        with warnings.catch_warnings(), dirigram.make_context("dirigram", list(arguments)) as context:
            warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
            dirigram.invoke(context)
        return 0
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BrokenPipeError:
        return 141  # 128 + SIGPIPE, as for any other filter whose reader has left
    except KeyboardInterrupt:
        note("interrupted")
        return 128 + signal.SIGINT
    except InputError as error:
        note(f"error: {error}")
    except OSError as error:
        note(f"error: {_describe(error)}")
    except MemoryError:
        note("error: out of memory; for training, set a budget with --memory")
    return 1


class _Messages(io.FileIO):
    """Standard error. A message that cannot be written does not stop the job."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return super().write(data)
        return len(data)


def _expanded(arguments: Sequence[str]) -> list[str]:
    """With `*` and `?` replaced by the matching files, which Windows shells leave to the program."""
    if not arguments or arguments[0] in _TAKING_WORDS:
        return list(arguments)
    return [name for given in arguments for name in sorted(glob.glob(given.replace("[", "[[]"))) or [given]]


def _leave(status: int) -> NoReturn:
    """End the process without freeing each object. Output that cannot be written has been reported already."""
    for stream in sys.stdout, sys.stderr:
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def main() -> NoReturn:
    """The entry point: `run`, with the settings that belong to a whole process."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if not sys.stderr.isatty():
        sys.stderr = io.TextIOWrapper(_Messages(os.dup(sys.stderr.fileno()), "w"), write_through=True)
    for stream in sys.stdout, sys.stderr:
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    exit_on_signals("dirigram: interrupted")
    # The work has threads of its own. OpenBLAS would start one for each core, and they spin for 0.1 s at import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba makes many objects and no garbage; collecting them is a good part of a short run.
    gc.set_threshold(200_000)
    status = 1
    atexit.register(lambda: _leave(status))  # the first registered runs last, when the libraries have cleaned up
    status = run(_expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:])
    sys.exit(status)
