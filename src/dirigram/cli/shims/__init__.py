"""``dirigram shims`` and ``run-as``: KenLM's and SRILM's commands, for scripts that call them by name."""

import shlex
import sys
from importlib import import_module
from pathlib import Path

import click

from dirigram.cli.output import note
from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path

_PROGRAMS = "lmplz", "build_binary", "query", "ngram-count", "ngram"  # each has a module here, with a `main`
_MARK = "Written by dirigram shims."


def _scripts() -> dict[str, str]:
    command = [sys.executable, "-P", "-m", "dirigram", "run-as"]
    scripts = {"kenlm.py": f'"""{_MARK}"""\n\nfrom dirigram.kenlm import *\n'}
    for name in _PROGRAMS:
        scripts[name] = f'#!/bin/sh\n# {_MARK}\nexec {shlex.join([*command, name])} "$@"\n'
        if sys.platform == "win32":
            scripts[f"{name}.cmd"] = f'@rem {_MARK}\r\n@"{command[0]}" {" ".join(command[1:])} {name} %*\r\n'
    return scripts


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def shims(folder: Path) -> None:
    """Write stand-ins for KenLM and SRILM.

    FOLDER gets kenlm.py, lmplz, build_binary, query, ngram-count and ngram. Put it on PATH and PYTHONPATH.
    """
    scripts = _scripts()
    for path in filter(Path.exists, map(folder.joinpath, scripts)):
        with open(path, "rb") as file:
            if _MARK.encode() not in file.read(100):
                raise InputError(f"{path} exists and is not one of dirigram's shims; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, script in scripts.items():
        with atomic_path(folder / name) as temporary:
            temporary.write_bytes(script.encode(errors="surrogateescape"))
        if name in _PROGRAMS:
            mode = (folder / name).stat().st_mode
            (folder / name).chmod(mode | (mode & 0o444) >> 2)
    note(f"wrote {', '.join(scripts)}; put {folder.absolute()} first on PATH and on PYTHONPATH")


@click.command("run-as", context_settings={"allow_interspersed_args": False})
@click.argument("program", type=click.Choice(_PROGRAMS), metavar="PROGRAM")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_as(program: str, arguments: tuple[str, ...]) -> None:
    """Run as one of KenLM's or SRILM's programs.

    PROGRAM is lmplz, build_binary, query, ngram-count or ngram. It takes the flags of the original.
    """
    module = import_module(f"{__name__}.{program.replace('-', '_')}")
    module.main(list(filter(None, arguments)))  # NeMo passes an empty argument in place of a flag that it leaves out
