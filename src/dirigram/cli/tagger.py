"""``dirigram tagger``."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dirigram.cli.options import (
    FILE,
    encoding_option,
    field_option,
    json_option,
    model_argument,
    output_option,
    text_argument,
    threads_option,
)
from dirigram.cli.output import note, report, write
from dirigram.formats.conllu import TAG_COLUMNS, Sentence, is_token_line, read_batches

if TYPE_CHECKING:
    from dirigram.tagging.tagger import Tagger

_FORMATS = click.Choice(["text", "conllu"])


@click.group()
def tagger() -> None:
    """Train, run and evaluate a part-of-speech tagger."""


@tagger.command()
@click.argument("treebanks", metavar="TREEBANK...", type=FILE, nargs=-1, required=True)
@output_option(".dgm")
@click.option("--column", type=click.Choice(list(TAG_COLUMNS)), default="upos", help="The tags to learn [upos].")
@encoding_option
@threads_option
def train(treebanks: tuple[str, ...], output: str, column: str, encoding: str) -> None:
    """Train on CoNLL-U files."""
    from dirigram.tagging.tagger import Tagger

    model = Tagger.train(map(Path, treebanks), column, encoding=encoding)
    model.save(output)
    note(f"wrote {output}: {len(model.tags):,} tags, from {model.info()['tokens']:,} tokens")


def _guess_format(path: str, runs: Iterator[list[str]]) -> tuple[str, Iterator[list[str]]]:
    """The format by the file's name or its first line that is no comment, and all the runs of lines again."""
    head, first = [], ""
    for lines in runs:
        head.append(lines)
        if first := next((line for line in lines if line.strip() and not line.startswith("#")), ""):
            break
    is_conllu = ".conllu" in Path(path).suffixes[-2:] or is_token_line(first)
    return "conllu" if is_conllu else "text", chain(head, runs)


def _tagged(model: "Tagger", batch: Sequence[list[str] | Sentence], as_conllu: bool) -> Iterator[str]:
    words = [sentence.words if isinstance(sentence, Sentence) else sentence for sentence in batch]
    for sentence, pairs in zip(batch, model.tag_sents(words), strict=True):
        if not as_conllu:
            yield " ".join(map("/".join, pairs)) + "\n"
        elif sentence:
            block = sentence if isinstance(sentence, Sentence) else Sentence.from_words(sentence)
            yield block.with_tags([tag for _, tag in pairs], model.column)


@tagger.command()
@model_argument
@text_argument
@click.option("--from", "source", type=_FORMATS, help="The format of TEXT [by its name or first lines].")
@click.option("--to", "target", type=_FORMATS, help="The format to write [that of TEXT].")
@click.option("--tokenizer", type=click.Choice(["whitespace", "words"]), help="How to split plain text [whitespace].")
@encoding_option
@field_option
@threads_option
def tag(
    model: str, text: str, source: str | None, target: str | None, tokenizer: str | None, encoding: str, field: str
) -> None:
    """Tag plain text, JSON Lines or CoNLL-U.

    Each line of plain text becomes a line of word/TAG. In CoNLL-U, only the model's tag column changes.
    """
    from dirigram.tagging.tagger import Tagger
    from dirigram.text.files import CHUNK_BYTES, display_name
    from dirigram.text.reading import file_pieces
    from dirigram.text.tokenizers import Tokenizer, get_tokenizer

    loaded, split = Tagger.load(model), get_tokenizer(tokenizer).split
    pieces = file_pieces(text, 0, Tokenizer(), encoding, field, CHUNK_BYTES, eager=True)
    runs: Iterator[list[str]] = (piece.lines() for piece in pieces)
    if source is None:
        source, runs = _guess_format(text, runs)
    if source == "conllu" and tokenizer:
        raise click.UsageError("--tokenizer is for plain text; CoNLL-U is split into words already")
    plain = (list(map(split, lines)) for lines in runs)
    for batch in read_batches(runs, display_name(text)) if source == "conllu" else plain:
        write("".join(_tagged(loaded, batch, (target or source) == "conllu")))


@tagger.command("eval")
@model_argument
@click.argument("gold", type=FILE)
@json_option
@encoding_option
@threads_option
def evaluate(model: str, gold: str, as_json: bool, encoding: str) -> None:
    """Measure accuracy on a CoNLL-U file, on all words and on those not seen in training."""
    from dirigram.tagging.tagger import Tagger

    report(asdict(Tagger.load(model).evaluate(gold, encoding=encoding)), as_json)
