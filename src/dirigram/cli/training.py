"""``dirigram train`` and ``dirigram update``."""

import math
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.cluster import connected, scheduler_option
from dirigram.cli.output import note_written
from dirigram.errors import InputError


def _frequencies(path: str, encoding: str) -> dict[str, float]:
    """Lines of a word and its count or weight."""
    from dirigram.text.files import display_name, read_lines
    from dirigram.text.word_lists import check_not_total

    frequencies: dict[str, float] = {}
    largest = 0.0, "", 0  # a count, its word and its line
    rows = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        if fields := line.encode().split():
            try:
                spelling, count = fields
                if not 0 <= float(count) < math.inf:
                    raise ValueError(count)
            except ValueError:
                problem = f"expected a word and then its count, not {line[:60]!r}"
                raise InputError(f"{display_name(path)}, line {number}: {problem}") from None
            word = spelling.decode()
            frequencies[word] = frequencies.get(word, 0.0) + float(count)
            largest, rows = max(largest, (float(count), word, number)), rows + 1
    most, word, number = largest
    check_not_total(word, most, sum(frequencies.values()), rows, lambda: f"{display_name(path)}, line {number}")
    return frequencies


@click.command(cls=options.ListCommand)
@options.texts_argument
@options.output_option()
@click.option("--order", type=int, metavar="N", help="The longest n-gram, from 1 to 32 [5, or that of the counts].")
@options.from_counts_option
@click.option(
    "--smoothing",
    metavar="NAME",
    help="learned is Kneser-Ney with learned corrections; kneser-ney is KenLM's; pitman-yor (sampled) and dirichlet "
    "are Bayesian; witten-bell, add-k and mle are baselines [learned].",
)
@options.tokenizer_option
@options.lowercase_option
@options.split_sentences_option
@click.option("--classes", is_flag=True, help="Learn word classes and mix them in; distilled for ARPA or KenLM.")
@click.option("--open-vocabulary", is_flag=True, help="Give every spelling a probability. Not for ARPA.")
@click.option("--prior", metavar="MODEL", help="A background model to draw on where the text is thin.")
@click.option("--prior-frequencies", metavar="FILE", help="As the prior, lines of a word and its count.")
@click.option(
    "--vocabulary",
    metavar="N|FILE",
    callback=options.number_or_file,
    help="Keep the N most frequent words, or those in FILE.",
)
@click.option(
    "--lexicon",
    metavar="N|FILE",
    callback=options.number_or_file,
    help="Cut the model down to these words, with <unk> only as a unigram.",
)
@click.option(
    "--cutoffs", "--prune", type=options.NumberList(int), help="For each order, drop n-grams seen at most so often."
)
@click.option("--concentration", type=options.NumberList(float), help="For dirichlet or pitman-yor [fitted].")
@click.option("--discount", type=options.NumberList(float), help="For pitman-yor, unigrams first [sampled].")
@click.option("--sweeps", type=int, metavar="N", help="For pitman-yor, the passes of Gibbs sampling [100].")
@click.option("--seed", type=int, metavar="N", help="For pitman-yor [0].")
@click.option("-k", "--k", type=float, metavar="X", help="What add-k adds to each count [1].")
@options.negative_flag("eos", "For mle, add-k and witten-bell: do not predict the end of a sentence.")
@options.negative_flag("unk", "For mle, add-k and witten-bell: give unknown words no probability.")
@click.option("--validation", metavar="TEXT", help="Also tune the smoothing on this text. It is not counted.")
@options.counts_option
@options.compact_option
@options.structure_option
@options.quantize_option
@options.budget_options
@scheduler_option
@options.encoding_option
@options.field_option
@options.threads_option
def train(texts: Any, scheduler: str | None, prior_frequencies: str | None, from_counts: bool, **settings: Any) -> None:
    """Train a language model on text, or on count files."""
    from dirigram.lm.train import train

    if prior_frequencies is not None:
        if settings["prior"] is not None:
            raise InputError("give --prior or --prior-frequencies, not both")
        settings["prior"] = _frequencies(prior_frequencies, settings["encoding"])
    given = {name: value for name, value in settings.items() if value is not None}
    if from_counts:
        from dirigram.lm.budgets import beside
        from dirigram.lm.counts import Counts

        folder = beside(settings["output"], settings["temp_dir"])
        texts = Counts.read(texts, encoding=settings["encoding"], memory=settings["memory"], temp_dir=folder)
    with connected(scheduler) as client:
        model = train(texts, **given, client=client)
    note_written(model, settings["output"])


@click.command()
@options.model_argument
@options.texts_argument
@options.output_option()
@options.compact_option
@options.encoding_option
@options.field_option
@options.threads_option
@options.within_budget
def update(model: str, texts: Any, output: str, **settings: Any) -> None:
    """Add text to a model, without its old text."""
    note_written(options.language_model(model).updated(texts, output=output, **settings), output)
