"""``dirigram convert``, ``prune``, ``mix`` and ``add-words``: new models from old."""

from dataclasses import replace
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import note, note_written
from dirigram.errors import InputError
from dirigram.formats.endings import is_dgm

order_option = click.option("--order", type=int, metavar="N", help="Drop the n-grams that are longer.")


def _save(model: Any, output: str, **saving: Any) -> None:
    model.save(output, **saving)
    note_written(model, output)


def _with_tokenizer(model: Any, name: str | None, lowercase: bool, split_sentences: bool) -> Any:
    from dirigram.lm.checks import check_reachable
    from dirigram.lm.model import LanguageModel
    from dirigram.lm.needs import plain
    from dirigram.lm.parts import Parts
    from dirigram.text.tokenizers import get_tokenizer, verbatim_tokenizer

    backoff = plain(model.parts, "changing the tokenizer")
    has_curly = name == "words" and "’".encode() in backoff.words.blob.tobytes()  # those words must stay in reach
    spec = verbatim_tokenizer(name) if has_curly else name or backoff.tokenizer
    check_reachable(backoff.words, tokenizer := get_tokenizer(spec, lowercase, split_sentences), "the model")
    return LanguageModel(Parts(replace(backoff, tokenizer=tokenizer)))


@click.command()
@options.model_argument
@options.output_option()
@order_option
@click.option("--backoff", is_flag=True, help="Keep only the back-off part, which ARPA can hold.")
@click.option("--distil", is_flag=True, help="Turn classes into n-grams, which ARPA can hold.")
@click.option("--size", type=int, metavar="N", help="The n-grams to distil into [as many as the back-off part has].")
@click.option(
    "--vocabulary", metavar="N|FILE", callback=options.number_or_file, help="Keep N words, or only those in FILE."
)
@click.option("--tokenizer", metavar="NAME", help="Give an ARPA model the tokenizer that its text was split with.")
@options.lowercase_option
@options.split_sentences_option
@click.option("--encoding", default="utf-8", metavar="NAME", help="That of an ARPA model and of a vocabulary [utf-8].")
@options.counts_option
@options.compact_option
@options.structure_option
@options.quantize_option
@options.threads_option
@options.within_budget
def convert(
    model: str,
    output: str,
    order: int | None,
    backoff: bool,
    vocabulary: int | str | None,
    tokenizer: str | None,
    lowercase: bool,
    split_sentences: bool,
    encoding: str,
    **saving: Any,
) -> None:
    """Change a model's format, order or words."""
    distil, size = saving.pop("distil"), saving.pop("size")
    if distil and backoff:
        raise InputError("give --distil or --backoff, not both")
    if size is not None and not distil:
        raise InputError("--size goes with --distil; `dirigram prune` makes any model smaller")
    loaded: Any = options.language_model(model, encoding)
    if distil:
        loaded = loaded if is_dgm(output) else loaded.closed
        loaded = loaded.distilled(size) if order is None else loaded.pruned(size=size, order=order)
    if backoff:
        loaded = loaded.backoff
    if tokenizer is not None or lowercase or split_sentences:
        loaded = _with_tokenizer(loaded, tokenizer, lowercase, split_sentences)
    if vocabulary is not None:
        loaded = loaded.restricted(vocabulary, encoding=encoding)
    _save(loaded if order in (None, loaded.order) else loaded.pruned(order=order), output, **saving)


@click.command()
@options.model_argument
@options.output_option()
@click.option("--threshold", type=float, metavar="X", help="As SRILM's -prune, such as 3e-8.")
@click.option("--size", metavar="N|SIZE", help="The number of n-grams to keep, or the size of a compact file: 20MB.")
@order_option
@options.compact_option
@options.threads_option
@options.within_budget
def prune(model: str, output: str, compact: bool, **settings: Any) -> None:
    """Drop the n-grams that matter least."""
    if all(value is None for value in settings.values()):
        raise InputError("say how far to prune, with --threshold (such as 3e-8) or --size")
    if (size := settings["size"]) is not None and size.lstrip("-").isdecimal():
        settings["size"] = int(size)
    compact |= isinstance(settings["size"], str) and is_dgm(output)
    _save(options.language_model(model).pruned(**settings), output, compact=compact)


@click.command(cls=options.ListCommand)
@click.argument("models", nargs=-1, required=True, type=options.FILE, metavar="MODEL...")
@options.output_option()
@click.option("--weights", type=options.NumberList(float), help="One for each model, summing to 1 [equal].")
@click.option("--tune", metavar="TEXT", help="Choose the weights that fit this text best, and show them.")
@options.compact_option
@options.encoding_option
@options.field_option
@options.threads_option
@options.within_budget
def mix(models: tuple[str, ...], output: str, compact: bool, **settings: Any) -> None:
    """Interpolate models into one back-off model."""
    from dirigram.lm.mixing import mix

    mixed = mix(list(map(options.language_model, models)), **settings)
    if settings["tune"] is not None:
        for weight, name in zip(mixed.info()["weights"], models, strict=True):
            note(f"weight {weight:.6g} for {name}")
    _save(mixed, output, compact=compact)


@click.command("add-words")
@options.model_argument
@click.argument("words", type=options.FILE)
@options.output_option()
@click.option("--weight", default=1.0, metavar="X", help="Multiplies the probability that the words gain [1].")
@options.compact_option
@options.encoding_option
@options.threads_option
def add_words(model: str, words: str, output: str, compact: bool, **settings: Any) -> None:
    """Add words that a model lacks, or boost words that it has.

    Each line of the file WORDS has a word, and perhaps a second word that it should behave like. A word alone behaves
    like rare words in general.
    """
    _save(options.language_model(model).with_words(words, **settings), output, compact=compact)
