"""``dirigram count``."""

import sys
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import note
from dirigram.errors import InputError
from dirigram.formats.atomic import check_destination
from dirigram.formats.endings import LANGUAGE_MODEL_ENDINGS, is_dgm
from dirigram.formats.overwriting import check_not_input


@click.command()
@options.piped_texts_argument
@click.option("-o", "--output", default="-", metavar="FILE", help="The count file; .gz compresses [standard output].")
@click.option("--order", type=int, metavar="N", help="The longest n-gram [5, or that of the count files].")
@options.from_counts_option
@options.tokenizer_option
@options.lowercase_option
@options.split_sentences_option
@options.budget_options
@options.encoding_option
@options.field_option
@options.threads_option
def count(texts: Any, output: str, order: int | None, from_counts: bool, **settings: Any) -> None:
    """Count the n-grams of text, or add up count files. The layout is SRILM's."""
    from dirigram.lm.budgets import beside
    from dirigram.lm.counts import Counts

    if output.lower().endswith(LANGUAGE_MODEL_ENDINGS):
        raise InputError(f"-o names a count file, and {output!r} is the name of a model; for that use dirigram train")
    if is_dgm(texts[0]):
        raise InputError(f"{texts[0]} is a model; for the count of one n-gram, use dirigram occurrences MODEL NGRAM")
    if from_counts and any(settings[name] for name in ("tokenizer", "lowercase", "split_sentences")):
        raise InputError("count files are in tokens already, so --from-counts takes no options for splitting text")
    check_destination(output)
    check_not_input(output, [*texts, settings["tokenizer"]])
    settings["temp_dir"] = beside(output, settings["temp_dir"])
    if from_counts:
        counts = Counts.read(texts, order, **{name: settings[name] for name in ("encoding", "memory", "temp_dir")})
    else:
        counts = Counts.from_text(texts, 5 if order is None else order, **settings)
    counts.save(output)
    if output != "-" and sys.stderr.isatty():
        note(f"wrote {output}: order {counts.order}, {sum(counts.sizes):,} n-grams")
