"""``dirigram score``."""

from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.cluster import connected, scheduler_option
from dirigram.cli.output import write


@click.command()
@options.model_argument
@options.verify_option
@options.piped_texts_argument
@click.option("--words", is_flag=True, help="Write each token and its surprisal in bits.")
@options.adapt_option
@options.json_option
@click.option(
    "--output-field",
    default="perplexity",
    metavar="NAME",
    callback=options.typed_text,
    help="The field added to records [perplexity].",
)
@scheduler_option
@options.encoding_option
@options.field_option
@options.threads_option
def score(
    model: str, verify: bool, words: bool, as_json: bool, output_field: str, scheduler: str | None, **settings: Any
) -> None:
    """The log10 probability of each line.

    One line is written for each line read, as soon as it is read. A JSON Lines record is written back with its
    document's perplexity added. Without TEXT, standard input is read.
    """
    from dirigram.cli.scored_text import Layout, scored_text
    from dirigram.lm.loading import load_language_model

    loaded = load_language_model(model, verify=verify).parts
    with connected(scheduler) as client:
        for lines in scored_text(loaded, Layout(words, as_json, output_field), client=client, **settings):
            write(lines)
