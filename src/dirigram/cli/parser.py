"""``dirigram parser``: train, run and score a constituency parser."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import note, report, write
from dirigram.errors import InputError
from dirigram.formats.annotated import format_hint, format_of
from dirigram.formats.overwriting import check_not_input

_CHUNK_BYTES = 1 << 16  # a few seconds of work, so that trees appear as a long file is parsed

threshold_option = click.option(
    "--threshold", type=float, default=3e-5, metavar="P", help="Prune less probable edges; larger is faster [3e-5]."
)
draw_option = click.option("--draw", is_flag=True, help="Draw each tree instead of writing its brackets.")


@click.group()
def parser() -> None:
    """Constituency parsing."""


@parser.command()
@click.argument("trees", nargs=-1, required=True, type=options.FILE)
@options.output_option(".dgm")
@click.option("--latent", default=4, metavar="N", help="The number of grammars with latent subcategories [4].")
@click.option("--subcategories", default=32, metavar="N", help="For each symbol: 4, 8, 16, 32 or 64 [32].")
@click.option("--concentration", default=1.0, metavar="X", help="Of the Dirichlet priors on rules [1].")
@click.option("--seed", default=0, metavar="N", help="For the random start of the subcategories [0].")
@options.encoding_option
@options.threads_option
def train(trees: tuple[str, ...], output: str, **settings: Any) -> None:
    """Learn a grammar from bracketed trees."""
    from dirigram.parsing.parser import Parser

    Parser.train(map(Path, trees), **settings).save(output)


@parser.command()
@options.model_argument
@options.text_argument
@click.option("--tokenizer", metavar="NAME", help="Use 'words' to split off punctuation [whitespace].")
@draw_option
@threshold_option
@options.encoding_option
@options.field_option
@options.threads_option
def parse(
    model: str, text: str, tokenizer: str | None, draw: bool, threshold: float, encoding: str, field: str
) -> None:
    """Write the best tree of each line. A blank line stays blank."""
    from dirigram.parsing.decoding import FLAT, MAX_LENGTH
    from dirigram.parsing.parser import Parser
    from dirigram.text.files import display_name
    from dirigram.text.reading import file_pieces
    from dirigram.text.tokenizers import Tokenizer, verbatim_tokenizer

    check_not_input("-", [model, text])
    loaded, split = Parser.load(model), verbatim_tokenizer(tokenizer).split
    for number, piece in enumerate(file_pieces(text, 0, Tokenizer(), encoding, field, _CHUNK_BYTES, eager=True)):
        lines = piece.lines()
        if number == 0 and (found := format_of(lines)):
            raise InputError(f"{display_name(text)} is not plain text with a sentence on each line{format_hint(found)}")
        sentences = list(map(split, lines))
        for line, words in enumerate(sentences):
            if len(words) > MAX_LENGTH:
                note(f"{piece.locate(line)}: {len(words):,} words (the limit is {MAX_LENGTH}) get a {FLAT} tree")
        trees = iter(loaded.parse_batch(filter(None, sentences), threshold=threshold))
        write("".join(_shown(next(trees), draw) if words else "\n" for words in sentences))


@parser.command("eval")
@options.model_argument
@click.argument("gold", type=options.FILE)
@click.option("--max-length", type=int, metavar="N", help="Score only the sentences of up to N words [all].")
@threshold_option
@options.json_option
@options.encoding_option
@options.threads_option
def evaluate(model: str, gold: str, as_json: bool, **settings: Any) -> None:
    """Labelled bracket precision, recall and F1 against gold trees, as evalb counts them."""
    from dirigram.parsing.parser import Parser

    report(asdict(Parser.load(model).evaluate(gold, **settings)), as_json)


@parser.command()
@options.model_argument
@click.option("-n", "count", default=1, metavar="N", help="The number of trees [1].")
@click.option("--max-length", default=40, metavar="N", help="The most words in a tree [40].")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="The same seed gives the same trees.")
@draw_option
def sample(model: str, count: int, draw: bool, **settings: Any) -> None:
    """Draw trees at random from the grammar."""
    from dirigram.parsing.parser import Parser

    write("".join(_shown(tree, draw) for tree in Parser.load(model).sample(count, **settings)))


def _shown(tree: Any, draw: bool) -> str:
    return f"{tree.draw()}\n\n" if draw else f"{tree}\n"
