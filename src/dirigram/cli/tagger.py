"""``dirigram tagger``."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dirigram.cli import options
from dirigram.cli.output import note, report, write
from dirigram.errors import InputError
from dirigram.formats.annotated import CONLLU, format_hint, format_of
from dirigram.formats.conllu import TAG_COLUMNS, ConlluSentence, read_batches
from dirigram.formats.overwriting import check_not_input

if TYPE_CHECKING:
    from dirigram.tagging.tagger import Tagger

_FORMATS = click.Choice(["text", "conllu"])


@click.group()
def tagger() -> None:
    """Train, run and evaluate a part-of-speech tagger."""


@tagger.command()
@click.argument("treebanks", metavar="TREEBANK...", type=options.FILE, nargs=-1, required=True)
@options.output_option(".dgm")
@click.option("--column", type=click.Choice(list(TAG_COLUMNS)), default="upos", help="The tags to learn [upos].")
@options.encoding_option
@options.threads_option
def train(treebanks: tuple[str, ...], output: str, column: str, encoding: str) -> None:
    """Train on CoNLL-U files."""
    from dirigram.tagging.tagger import Tagger

    model = Tagger.train(map(Path, treebanks), column, encoding=encoding)
    model.save(output)
    note(f"wrote {output}: {len(model.tags):,} tags, from {model.info()['tokens']:,} tokens")


def _guess_format(name: str, runs: Iterator[list[str]], echo: bool) -> tuple[str, Iterator[list[str]]]:
    """The format of the first lines that say anything, and the runs from there on. `echo` answers blank ones."""
    for lines in runs:
        if any(map(str.strip, lines)):
            runs = chain([lines], runs)
            return ("conllu", runs) if format_of(lines) == CONLLU else ("text", _only_plain(name, runs))
        write("\n" * len(lines) * echo)
    return "text", runs


def _only_plain(name: str, runs: Iterator[list[str]]) -> Iterator[list[str]]:
    """A pipe's comments are answered as text before the lines after them can show that they were not."""
    undecided = True
    for lines in runs:
        if undecided and (found := format_of(lines)):
            hint = "; use --from conllu" if found == CONLLU else format_hint(found)
            raise InputError(f"{name} is not plain text{hint}; --from text tags it as it is")
        undecided = undecided and all(line.startswith("#") or not line.strip() for line in lines)
        yield lines


def _blocks(runs: Iterator[list[str]], split: Callable[[str], list[str]]) -> Iterator[list[ConlluSentence]]:
    """Lines of plain text as numbered sentences of CoNLL-U."""
    from dirigram.text.tokenizers import Tokenizer

    numbers = count(1)
    for lines in runs:
        texts = (" ".join(Tokenizer().split(line)) for line in lines)
        yield [ConlluSentence.from_text(next(numbers), text, words) for text in texts if (words := split(text))]


def _as_text(model: "Tagger", sentences: list[list[str]]) -> str:
    return "".join(" ".join(map("/".join, pairs)) + "\n" for pairs in model.tag_sents(sentences))


def _as_conllu(model: "Tagger", blocks: list[ConlluSentence]) -> str:
    tagged = zip(blocks, model.tag_sents(block.words for block in blocks), strict=True)
    return "".join(block.with_tags([tag for _, tag in pairs], model.column) for block, pairs in tagged)


@tagger.command()
@options.model_argument
@options.text_argument
@click.option("--from", "source", type=_FORMATS, help="The format of TEXT [by its name or first lines].")
@click.option("--to", "target", type=_FORMATS, help="The format to write [that of TEXT].")
@click.option("--tokenizer", type=click.Choice(["whitespace", "words"]), help="How to split plain text [whitespace].")
@options.encoding_option
@options.field_option
@options.threads_option
def tag(
    model: str, text: str, source: str | None, target: str | None, tokenizer: str | None, encoding: str, field: str
) -> None:
    """Tag plain text, JSON Lines or CoNLL-U.

    Each line of plain text becomes a line of word/TAG. In CoNLL-U, only the model's tag column changes.
    """
    from dirigram.tagging.tagger import Tagger
    from dirigram.text.files import CHUNK_BYTES, display_name
    from dirigram.text.reading import file_pieces
    from dirigram.text.tokenizers import Tokenizer, verbatim_tokenizer

    check_not_input("-", [model, text])
    loaded, split = Tagger.load(model), verbatim_tokenizer(tokenizer).split
    pieces = file_pieces(text, 0, Tokenizer(), encoding, field, CHUNK_BYTES, eager=True)
    runs: Iterator[list[str]] = (piece.lines() for piece in pieces)
    name = display_name(text)
    if source is None:
        is_named = ".conllu" in Path(text).suffixes[-2:]
        source, runs = ("conllu", runs) if is_named else _guess_format(name, runs, echo=target != "conllu")
    if source == "conllu" and tokenizer:
        raise click.UsageError("--tokenizer is for plain text; CoNLL-U is split into words already")
    if source == "text" and target != "conllu":
        for lines in runs:
            write(_as_text(loaded, list(map(split, lines))))
        return
    for blocks in read_batches(runs, name) if source == "conllu" else _blocks(runs, split):
        write(_as_text(loaded, [block.words for block in blocks]) if target == "text" else _as_conllu(loaded, blocks))


@tagger.command("eval")
@options.model_argument
@click.argument("gold", type=options.FILE)
@options.json_option
@options.encoding_option
@options.threads_option
def evaluate(model: str, gold: str, as_json: bool, encoding: str) -> None:
    """Measure accuracy on a CoNLL-U file, on all words and on those not seen in training."""
    from dirigram.tagging.tagger import Tagger

    report(asdict(Tagger.load(model).evaluate(gold, encoding=encoding)), as_json)
