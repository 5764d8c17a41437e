"""``dirigram complete`` and ``learn``."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import json_line, write
from dirigram.errors import InputError


@click.command()
@options.model_argument
@click.argument("text", required=False)
@options.top_option
@click.option("--ignore-case", is_flag=True, help="Also offer words that start in another case.")
@click.option("--punctuation", is_flag=True, help="Also offer punctuation and </s>.")
@click.option("--user", type=options.FILE, metavar="FILE", help="A user model that dirigram learn wrote.")
@options.json_option
def complete(model: str, text: str | None, user: str | None, as_json: bool, **choice: Any) -> None:
    """Finish the word being typed, or offer the next.

    TEXT is what has been typed. Without it, each line of standard input is answered at once with a line of words.
    """
    from dirigram.text.sentences import decoded

    loaded = options.language_model(model)
    completer = loaded if user is None else loaded.adapt(saved=user)
    lines = sys.stdin.buffer if text is None else [text.encode(errors="surrogateescape")]
    for line in lines:
        offers = completer.complete(decoded(line).removeprefix("\ufeff").rstrip("\r\n" * (text is None)), **choice)
        if as_json:
            write(json_line([{"word": word, "probability": probability} for word, probability in offers]))
        elif text is None:
            write("\t".join(word for word, _ in offers) + "\n")
        else:
            write("".join(f"{word}\t{probability:.6g}\n" for word, probability in offers))


@click.command()
@options.model_argument
@click.argument("texts", nargs=-1, type=options.FILE, metavar="[TEXT]...")
@click.option("--user", required=True, metavar="FILE", help="The user model (.dgm), which is made if it is not there.")
@click.option("--undo", default=0, metavar="N", help="First take back the last N tokens, sentence ends included.")
@click.option(
    "--forget", multiple=True, metavar="WORDS", help="Last, take this word or phrase out of all it has learned."
)
@options.encoding_option
@options.field_option
def learn(model: str, texts: tuple[str, ...], user: str, undo: int, forget: tuple[str, ...], **reading: Any) -> None:
    """Add what one user has written to a user model.

    MODEL does not change. Words outside its vocabulary are learned too.
    """
    from dirigram.formats.atomic import Revision, check_destination, editing

    if not (texts or undo or forget):
        raise InputError("give a TEXT to learn from (- for standard input), or --undo or --forget")
    check_destination(user)
    revision = Revision(Path(user), os.stat(user)) if os.path.exists(user) else None
    adapter = options.language_model(model).adapt(new_words=True, saved=user if revision else None)
    adapter.undo(undo)
    if texts:
        adapter.learn(list(map(Path, texts)), **reading)
    for phrase in forget:
        adapter.forget(phrase)
    with editing(revision):
        adapter.save(user)
