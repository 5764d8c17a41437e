"""Arguments and options that several commands share. Nothing here imports NumPy, so that ``--help`` is quick."""

import os
import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dirigram.errors import InputError
from dirigram.formats.atomic import Revision, check_destination, editing
from dirigram.formats.endings import LANGUAGE_MODEL_ENDINGS, is_dgm
from dirigram.formats.overwriting import check_not_input, same_file

if TYPE_CHECKING:
    from dirigram.lm.model import LanguageModel

_EDITED = ("model", "models", "prior")  # the parameters whose file -o may replace
_READ = (
    "validation",
    "vocabulary",
    "lexicon",
    "tokenizer",
    "tune",
    "prior_frequencies",
)  # files, though not of the type FILE

_NUMBER = re.compile(r"(inf|[\d.]+(e-?\d+)?),?")

# The library checks files, so that its messages and the command's are the same.
FILE = click.Path(readable=False, allow_dash=True)


class NumberList(click.ParamType):
    """Numbers separated by commas or spaces."""

    def __init__(self, kind: type[int] | type[float]) -> None:
        self.kind, self.name = kind, "N,N,..." if kind is int else "X,X,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        try:
            return [self.kind(number) for number in value.replace(",", " ").split() or [""]]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers such as {'0,1,2' if self.kind is int else '0.8,0.2'}")


class ListCommand(click.Command):
    """Lets a list be written as for lmplz, ``--cutoffs 0 1 2``, which click cannot do."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {name for option in self.params if isinstance(option.type, NumberList) for name in option.opts}
        joined: list[str] = []
        for argument in args:
            if joined[-2:-1] and joined[-2] in lists and _NUMBER.fullmatch(argument) and not os.path.exists(argument):
                joined[-1] += f",{argument}"
            else:
                joined.append(argument)
        return super().parse_args(ctx, joined)


def typed_text(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """Reads an argument as UTF-8 where the locale could not decode it."""
    return value and value.encode(errors="surrogateescape").decode(errors="surrogateescape")


def language_model(path: str, encoding: str = "utf-8", verify: bool = True) -> "LanguageModel":
    from dirigram.lm.loading import load_language_model

    return load_language_model(path, encoding, verify)


def number_or_file(context: click.Context, parameter: click.Parameter, value: str | None) -> int | str | None:
    return int(value) if value and value.isdecimal() and not os.path.exists(value) else value


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, refusing an output that is one of its inputs, or a model that another job replaces meanwhile."""

    @wraps(command)
    def run(**values: Any) -> None:
        def files(names: Iterable[Any]) -> list[Any]:
            given = [values[name] for name in names if values.get(name) and not isinstance(values[name], int)]
            return [file for value in given for file in (value if isinstance(value, list | tuple) else [value])]

        output, parameters = values["output"], click.get_current_context().command.params
        paths = [each.name for each in parameters if isinstance(each.type, click.Path) and each.name != "output"]
        check_not_input(output, files(name for name in (*paths, *_READ) if output == "-" or name not in _EDITED))
        if values.get("compact") and not is_dgm(output):
            raise InputError(f"--compact writes a .dgm file, and {output!r} has another ending")
        in_place = any(same_file(output, model) for model in files(_EDITED))
        with editing(Revision(Path(output), os.stat(output)) if in_place and output != "-" else None):
            command(**values)

    return run


def output_option(*endings: str) -> Callable[[Any], Any]:
    """``-o``, checked before the work starts. Language models by default; pass ".dgm" for other models.

    The command then refuses to write over any of its parameters of the type `FILE`, other than a model.
    """
    endings = endings or LANGUAGE_MODEL_ENDINGS
    listed = ", ".join(endings[:3])

    def check(context: click.Context, parameter: click.Parameter, path: str) -> str:
        if not path.lower().endswith(endings) and not (path == "-" and ".arpa" in endings):
            has_order = any(option.name == "order" for option in context.command.params)
            hint = f"; for the n-gram order use --order {path if path.isdecimal() else 'N'}" if has_order else ""
            raise InputError(f"-o names the model to write, and {path!r} has no known ending ({listed}){hint}")
        check_destination(path)
        return path

    option = click.option(
        "-o", "--output", required=True, metavar="MODEL", callback=check, help=f"The model to write ({listed})."
    )
    return lambda command: option(_guarded(command))


def negative_flag(name: str, description: str) -> Callable[[Any], Any]:
    """``--no-NAME``, which makes the parameter `name` false."""
    return click.option(f"--no-{name}", name, is_flag=True, callback=lambda _, __, given: not given, help=description)


def _set_threads(context: click.Context, parameter: click.Parameter, count: int | None) -> None:
    if count is not None:
        os.environ["DIRIGRAM_THREADS"] = str(count)


def text_files(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> list[Path]:
    if names.count("-") > 1:
        raise InputError("standard input can be read only once")
    return [Path(name) for name in names or ("-",)]


def budget_options(command: Any) -> Any:
    memory = "The most memory to use, such as 500M or 4G [what is available]."
    folder = "For what does not fit in memory [TMPDIR, or beside -o]."
    command = click.option("--temp-dir", metavar="FOLDER", help=folder)(command)
    return click.option("--memory", metavar="SIZE", help=memory)(command)


def within_budget(command: Callable[..., None]) -> Any:
    """`budget_options`, which hold for all that the command reads, computes and writes."""

    @wraps(command)
    def run(memory: str | None, temp_dir: str | None, **values: Any) -> None:
        from dirigram.lm.budgets import budgeted

        with budgeted(memory, temp_dir, output=values["output"]):
            command(**values)

    return budget_options(run)


model_argument = click.argument("model", type=FILE)
text_argument = click.argument("text", type=FILE, default="-")
texts_argument = click.argument("texts", nargs=-1, required=True, type=FILE, metavar="TEXT...", callback=text_files)
piped_texts_argument = click.argument("texts", nargs=-1, type=FILE, metavar="[TEXT]...", callback=text_files)
context_argument = click.argument("context", default="", callback=typed_text)
adapt_option = click.option("--adapt", is_flag=True, help="Learn from each document while scoring it.")
compact_option = click.option(
    "--compact", is_flag=True, help="A .dgm file of about 2 bytes for each n-gram, with rounded values and no counts."
)
verify_option = negative_flag("verify", "Open a .dgm file without checking it for damage.")
counts_option = negative_flag("counts", "A smaller .dgm file, without updates or intervals.")
encoding_option = click.option("--encoding", default="utf-8", metavar="NAME", help="The text's encoding [utf-8].")
field_option = click.option(
    "--field", metavar="NAME", callback=typed_text, help="The column that holds the text [in JSON Lines, text]."
)
rows_output_option = click.option(
    "-o", "--output", default="-", metavar="FILE", help="A .jsonl, .csv, .tsv or .parquet file [standard output]."
)
rows_format_option = click.option(
    "--to", "format", type=click.Choice(["jsonl", "csv", "tsv", "parquet"]), help="The format of rows [by -o or TEXT]."
)
skip_bad_option = click.option("--skip-bad", is_flag=True, help="Mark and count bad records, and go on.")
top_option = click.option("-k", "--top", "k", default=5, metavar="N", help="The number of words [5].")
tokenizer_option = click.option(
    "--tokenizer", metavar="NAME", help="whitespace, words, chars or a subword model's file [whitespace]."
)
lowercase_option = click.option("--lowercase", is_flag=True, help="Put all text in lower case, now and in queries.")
split_sentences_option = click.option(
    "--split-sentences", is_flag=True, help="Cut each line into sentences, now and in queries."
)
from_counts_option = click.option("--from-counts", is_flag=True, help="The files hold n-grams with their counts.")
json_option = click.option("--json", "as_json", is_flag=True, help="Write JSON.")
structure_option = click.option("--structure", metavar="NAME", help="For .bin: probing, trie or array-trie [probing].")
quantize_option = click.option(
    "--quantize", type=NumberList(int), metavar="BITS", help="Round a trie's numbers to this many bits, such as 8."
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(1),
    metavar="N",
    callback=_set_threads,
    expose_value=False,
    help="The number of threads [all cores].",
)
