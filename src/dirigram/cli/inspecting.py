"""``dirigram surprisal``, ``occurrences``, ``followers`` and ``explain``."""

from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import json_line, write
from dirigram.formats.overwriting import check_not_input


@click.command()
@options.model_argument
@options.piped_texts_argument
@click.option("--unit", type=click.Choice(["word", "token"]), default="word", help="What gets a row [word].")
@options.negative_flag("entropy", "Leave out the entropy, which is slow with classes.")
@click.option("--level", type=float, metavar="P", help="Add the sampling interval at this level, such as 0.9.")
@click.option("--eos", is_flag=True, help="Add a row for the end of each sentence.")
@options.rows_output_option
@options.rows_format_option
@options.encoding_option
@options.field_option
@options.threads_option
def surprisal(
    model: str, texts: Any, output: str, format: str | None, field: Any, encoding: str, **settings: Any
) -> None:
    """Each word's surprisal and entropy in bits, as a table.

    Each line of TEXT, or each row of a table, is one item. A row's other fields are repeated beside its words.
    Without TEXT, standard input is read.
    """
    from dirigram.formats.row_files import output_format, write_rows
    from dirigram.lm.files import load_parts

    check_not_input(output, [model, *texts])
    output_format(output, format)
    loaded = load_parts(model)
    from dirigram.lm.surprisal import SurprisalOptions, Surprisals  # only now, so that the file is checked meanwhile

    write_rows(Surprisals(loaded).rows(texts, SurprisalOptions(**settings), field, encoding), output, format, write)


@click.command()
@options.model_argument
@click.argument("ngram", callback=options.typed_text)
def occurrences(model: str, ngram: str) -> None:
    """How often an n-gram occurs in the training text.

    In NGRAM, <s> and </s> stand for the ends of a sentence.
    """
    write(f"{options.language_model(model).count(ngram)}\n")


@click.command()
@options.model_argument
@options.context_argument
@options.top_option
@options.json_option
def followers(model: str, context: str, k: int, as_json: bool) -> None:
    """The commonest words after CONTEXT in the training text."""
    found = options.language_model(model).followers(context, k)
    if as_json:
        write(json_line([{"word": word, "count": times} for word, times in found]))
    else:
        write("".join(f"{word}\t{times}\n" for word, times in found))


@click.command()
@options.model_argument
@click.argument("word", callback=options.typed_text)
@options.context_argument
@options.negative_flag("bos", "CONTEXT is not the start of a sentence.")
@options.json_option
def explain(model: str, word: str, context: str, bos: bool, as_json: bool) -> None:
    """Where the probability of WORD after CONTEXT comes from."""
    table = options.language_model(model).explain(word, context, bos)
    rows = list(zip(*table.values(), strict=True))
    if as_json:
        write(json_line([dict(zip(table, row, strict=True)) for row in rows]))
        return
    rows.append(("total", None, None, None, sum(table["probability"]), sum(table["share"])))
    cells = [list(table)]
    for *facts, probability, share in rows:
        cells.append([*("" if fact is None else str(fact) for fact in facts), f"{probability:.3g}", f"{share:.1%}"])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    write("".join("  ".join(map(format, line, map("{}{}".format, "<<>>>>", widths))) + "\n" for line in cells))
