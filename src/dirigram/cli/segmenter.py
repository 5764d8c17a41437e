"""``dirigram segmenter``."""

from dataclasses import asdict
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import json_line, note, report, write
from dirigram.formats.overwriting import check_not_input


@click.group()
def segmenter() -> None:
    """Find the words of unspaced text, or the morphs of words."""


@segmenter.command()
@options.texts_argument
@options.output_option(".dgm")
@click.option("--unit", type=click.Choice(["word", "morph"]), default="word", help="What to find [word].")
@click.option("--examples", type=options.FILE, metavar="FILE", help="Lines that are already segmented by spaces.")
@click.option("--seed", default=0, metavar="N", help="Fixes the result [0].")
@click.option("--sweeps", type=int, metavar="N", help="Passes in each chain [20 for words, 16 for morphs].")
@click.option("--chains", type=int, metavar="N", help="Runs to average [8 for words, 2 for morphs].")
@options.encoding_option
@options.field_option
@options.threads_option
def train(texts: Any, output: str, examples: str | None, **settings: Any) -> None:
    """Learn from unspaced sentences, or from words with --unit morph."""
    from dirigram.segmentation.segmenter import Segmenter

    model = Segmenter.train(texts, examples=examples or (), **settings)
    model.save(output)
    sizes = model.info()["lexicons"]
    note(f"wrote {output}: about {sum(sizes) // len(sizes):,} distinct {model.unit}s")


@segmenter.command()
@options.model_argument
@options.text_argument
@click.option("--threshold", type=float, metavar="X", help="Cut where the probability is above this [0.5; morphs 0.6].")
@click.option("--json", "as_json", is_flag=True, help="Write JSON Lines, with each boundary's probability.")
@options.encoding_option
@options.field_option
@options.threads_option
def segment(model: str, text: str, threshold: float | None, as_json: bool, encoding: str, field: str) -> None:
    """Write each line with spaces between its pieces."""
    from dirigram.segmentation.segmenter import Segmenter
    from dirigram.text.files import CHUNK_BYTES
    from dirigram.text.reading import file_pieces
    from dirigram.text.tokenizer import Tokenizer

    check_not_input("-", [model, text])
    loaded = Segmenter.load(model)
    for piece in file_pieces(text, 0, Tokenizer(), encoding, field, CHUNK_BYTES, eager=True):
        lines = piece.lines()
        segmented = loaded.segment_batch(lines, threshold)
        if as_json:
            for line, pieces in zip(lines, segmented, strict=True):
                write(
                    json_line({"pieces": pieces, "boundaries": loaded.boundary_probabilities(line).round(4).tolist()})
                )
        else:
            write("".join(" ".join(pieces) + "\n" for pieces in segmented))


@segmenter.command("eval")
@options.model_argument
@click.argument("gold", type=options.FILE)
@options.json_option
@options.encoding_option
@options.field_option
@options.threads_option
def evaluate(model: str, gold: str, as_json: bool, **reading: Any) -> None:
    """Measure precision, recall and F1 on lines that are segmented by spaces."""
    from dirigram.segmentation.segmenter import Segmenter

    report(asdict(Segmenter.load(model).evaluate(gold, **reading)), as_json)


@segmenter.command()
@options.model_argument
@click.option("--top", type=click.IntRange(0), metavar="N", help="Only the N most frequent [all].")
def lexicon(model: str, top: int | None) -> None:
    """List the words or morphs, each with a tab and its mean count."""
    from dirigram.segmentation.segmenter import Segmenter

    entries = list(Segmenter.load(model).lexicon().items())[:top]
    write("".join(f"{word}\t{round(count, 3)}\n" for word, count in entries))
