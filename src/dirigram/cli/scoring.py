"""``dirigram score``."""

from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.cluster import connected, scheduler_option
from dirigram.formats.overwriting import check_not_input


@click.command()
@options.model_argument
@options.verify_option
@options.piped_texts_argument
@click.option("--words", is_flag=True, help="Write each token and its surprisal in bits.")
@options.adapt_option
@options.json_option
@options.rows_output_option
@options.rows_format_option
@options.skip_bad_option
@click.option(
    "--output-field",
    default="perplexity",
    metavar="NAME",
    callback=options.typed_text,
    help="The name of the perplexity's field [perplexity].",
)
@scheduler_option
@options.encoding_option
@options.field_option
@options.threads_option
def score(model: str, verify: bool, scheduler: str | None, **settings: Any) -> None:
    """Score each line, or each row of a table.

    Each line's log10 probability is written as soon as it is read. A row of JSON Lines, CSV, TSV, Parquet or a workbook
    is written back with its document's scores added. Without TEXT, standard input is read.
    """
    from dirigram.lm.files import load_parts

    check_not_input(settings["output"], [model])
    loaded = load_parts(model, verify=verify)
    from dirigram.cli.scored_text import write_scores  # only now, so that the file is checked during the slow imports

    with connected(scheduler) as client:
        write_scores(loaded, client=client, **settings)
