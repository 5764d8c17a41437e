"""``dirigram best-paths``."""

import json
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import json_line, write
from dirigram.errors import InputError


@click.command("best-paths")
@options.model_argument
@click.argument("file", type=options.FILE, default="-")
@click.option("-k", "--top", "k", type=click.IntRange(1), metavar="N", help="Write N sentences, with their scores.")
@click.option("--beam-width", default=100, metavar="N", help="The paths kept at each position [100].")
@click.option("--context", default="", metavar="TEXT", callback=options.typed_text, help="Text before each input.")
@options.negative_flag("bos", "An input does not start a sentence.")
@options.negative_flag("eos", "An input does not end a sentence.")
@options.json_option
def best_paths(model: str, file: str, k: int | None, as_json: bool, **settings: Any) -> None:
    """The likeliest sentence among alternatives.

    Each line of FILE, or of standard input, is a JSON list of positions: ["I", {"sea": -0.1, "see": -0.7}, ["you"]].
    """
    from dirigram.text.files import display_name, read_lines

    lm = options.language_model(model)
    for number, line in enumerate(read_lines(file, "utf-8"), 1):
        try:
            found = lm.best_paths(json.loads(line.strip() or "[]"), k or 1, **settings)
        except ValueError as error:
            cause = error if isinstance(error, InputError) else f"not JSON: {error}"
            raise InputError(f"{display_name(file)}, line {number}: {cause}") from None
        rows = [{"text": lm.tokenizer.join(tokens), "tokens": tokens, "score": score} for tokens, score in found]
        if as_json:
            write(json_line(rows))
        else:
            write("".join(f"{number}\t{row['score']:.4f}\t" * bool(k) + f"{row['text']}\n" for row in rows))
