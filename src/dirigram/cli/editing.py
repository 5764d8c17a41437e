"""``dirigram convert``, ``prune`` and ``mix``: new models from old."""

from dataclasses import replace
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import note_written
from dirigram.errors import InputError

order_option = click.option("--order", type=int, metavar="N", help="Drop the n-grams that are longer.")


def _save(model: Any, output: str, **saving: Any) -> None:
    model.save(output, **saving)
    note_written(model, output)


def _with_tokenizer(model: Any, name: str) -> Any:
    from dirigram.lm.model import LanguageModel
    from dirigram.lm.needs import plain
    from dirigram.lm.parts import Parts
    from dirigram.text.tokenizers import get_tokenizer

    return LanguageModel(Parts(replace(plain(model.parts, "--tokenizer"), tokenizer=get_tokenizer(name))))


@click.command()
@options.model_argument
@options.output_option()
@order_option
@click.option("--backoff", is_flag=True, help="Keep only the back-off part, which ARPA can hold.")
@click.option("--tokenizer", metavar="NAME", help="Give an ARPA model the tokenizer that its text was split with.")
@click.option("--encoding", default="utf-8", metavar="NAME", help="The encoding of an ARPA model [utf-8].")
@options.counts_option
@options.structure_option
@options.quantize_option
@options.threads_option
def convert(
    model: str, output: str, order: int | None, backoff: bool, tokenizer: str | None, encoding: str, **saving: Any
) -> None:
    """Write a model in another format, or at a lower order."""
    from dirigram.lm.loading import load_language_model

    loaded: Any = load_language_model(model, encoding)
    if backoff:
        loaded = loaded.backoff
    if tokenizer is not None:
        loaded = _with_tokenizer(loaded, tokenizer)
    _save(loaded if order in (None, loaded.order) else loaded.pruned(order=order), output, **saving)


@click.command()
@options.model_argument
@options.output_option()
@click.option("--threshold", type=float, metavar="X", help="As SRILM's -prune, such as 3e-8.")
@click.option("--size", type=int, metavar="N", help="The number of n-grams to keep, in place of a threshold.")
@order_option
@options.threads_option
def prune(model: str, output: str, **settings: Any) -> None:
    """Drop the n-grams that matter least."""
    from dirigram.lm.loading import load_language_model

    if all(value is None for value in settings.values()):
        raise InputError("say how far to prune, with --threshold (such as 3e-8) or --size")
    _save(load_language_model(model).pruned(**settings), output)


@click.command(cls=options.ListCommand)
@click.argument("models", nargs=-1, required=True, type=options.FILE, metavar="MODEL...")
@options.output_option()
@click.option("--weights", type=options.NumberList(float), help="One for each model, summing to 1 [equal].")
@click.option("--tune", metavar="TEXT", help="Choose the weights that fit this text best.")
@options.encoding_option
@options.field_option
@options.threads_option
def mix(models: tuple[str, ...], output: str, **settings: Any) -> None:
    """Interpolate models into one back-off model."""
    from dirigram.lm.loading import load_language_model
    from dirigram.lm.mixing import mix

    _save(mix(list(map(load_language_model, models)), **settings), output)
