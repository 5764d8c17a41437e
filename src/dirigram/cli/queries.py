"""``dirigram eval``, ``predict``, ``sample`` and ``info``."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.cluster import connected, scheduler_option
from dirigram.cli.output import json_line, report, write


@click.command("eval")
@options.model_argument
@options.verify_option
@options.piped_texts_argument
@options.adapt_option
@options.json_option
@scheduler_option
@options.encoding_option
@options.field_option
@options.threads_option
def evaluate(model: str, verify: bool, texts: Any, as_json: bool, scheduler: str | None, **settings: Any) -> None:
    """Perplexity, with and without unknown words.

    Without TEXT, standard input is read.
    """
    loaded = options.language_model(model, verify=verify)
    with connected(scheduler) as client:
        report(asdict(loaded.evaluate(texts, client=client, **settings)), as_json)


@click.command()
@options.model_argument
@options.verify_option
@options.context_argument
@options.top_option
@click.option("--prefix", default="", metavar="LETTERS", callback=options.typed_text, help="How the word begins.")
@options.negative_flag("bos", "CONTEXT is not the start of a sentence.")
@click.option("--interval", is_flag=True, help="Add a credible interval for each probability.")
@click.option("--level", type=float, metavar="P", help="The interval's probability; implies --interval [0.95].")
@click.option("--sampling", is_flag=True, help="Add the sampling interval in its place.")
@options.json_option
def predict(
    model: str,
    verify: bool,
    context: str,
    bos: bool,
    interval: bool,
    sampling: bool,
    level: float | None,
    as_json: bool,
    **choice: Any,
) -> None:
    """The likeliest next words and their probabilities."""
    loaded: Any = options.language_model(model, verify=verify)
    rows = [{"word": word, "probability": p} for word, p in loaded.predict(context, bos=bos, **choice)]
    kind, level_or_default = "sampling" if sampling else "credible", 0.95 if level is None else level
    for row in rows if interval or sampling or level is not None else ():
        row["low"], row["high"] = loaded.interval(row["word"], context, level_or_default, bos, kind=kind)
    if as_json:
        write(json_line(rows))
        return
    for word, *numbers in map(dict.values, rows):
        write("\t".join([word, *map("{:.6g}".format, numbers)]) + "\n")


@click.command()
@options.model_argument
@options.verify_option
@options.context_argument
@click.option("-n", "--count", default=1, metavar="N", help="The number of sentences [1].")
@click.option("--seed", type=int, metavar="N", help="The same seed gives the same sentences.")
@click.option("--temperature", default=1.0, metavar="X", help="Below 1 favours likely words, above 1 rare ones [1].")
@click.option("--max-length", default=1000, metavar="N", help="Cut a sentence off after N tokens [1000].")
def sample(model: str, verify: bool, **settings: Any) -> None:
    """Draw random sentences, which begin with CONTEXT."""
    from dirigram.lm.predicting import samples

    sentences = samples(options.language_model(model, verify=verify).parts, **settings)
    while batch := list(islice(sentences, 256)):
        write("\n".join([*batch, ""]))


@click.command()
@options.model_argument
@options.verify_option
@options.json_option
def info(model: str, verify: bool, as_json: bool) -> None:
    """What a model file holds."""
    from dirigram.loading import load

    report(load(model, verify=verify).info(), as_json)
