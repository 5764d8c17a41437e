"""``dirigram decode``."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

import click

from dirigram.cli import options
from dirigram.cli.output import json_line, note, write
from dirigram.errors import InputError


def _decoder(model: str, frames: tuple[str, ...], labels: str | None, case: str | None, given: dict[str, Any]) -> Any:
    from dirigram.decoding.decoder import CTCDecoder
    from dirigram.decoding.folder import read_folder
    from dirigram.decoding.inputs import read_labels, stored_strings

    settings = (read_folder(model) if os.path.isdir(model) else {"lm": model}) | given
    names = (
        read_labels(labels) if labels else settings.get("labels") or (frames and stored_strings(frames[0], "labels"))
    )
    if not names:
        raise InputError("give the acoustic model's labels with --labels, such as its vocab.json")
    if case:
        from dirigram.decoding.labels import in_column_order

        names = list(map(getattr(str, case), in_column_order(names)))
    settings["labels"] = names
    return CTCDecoder(**settings)


def _references(path: str | None, frames: tuple[str, ...]) -> list[str]:
    from dirigram.decoding.inputs import stored_strings
    from dirigram.text.files import read_lines

    if path:
        return list(read_lines(path, "utf-8"))
    stored = [stored_strings(name, "refs") for name in frames]
    if None in stored:
        raise InputError("give what was said with --references, an utterance on each line")
    return [text for texts in stored for text in texts or ()]


def _shown(hypotheses: Iterable[Any], number: int, as_json: bool) -> str:
    if as_json:
        return json_line([each._asdict() | {"words": [word._asdict() for word in each.words]} for each in hypotheses])
    return "".join(f"{number}\t{each.score:.4f}\t{each.text}\n" for each in hypotheses)


def _transcribe(decoder: Any, utterances: Iterable[Any], k: int | None, as_json: bool, threads: int) -> None:
    from dirigram.runtime.threads import parallel_map

    def lines(numbered: tuple[int, Any]) -> str:
        number, logits = numbered
        try:
            if k is None and not as_json:
                return f"{decoder.decode(logits)}\n"
            return _shown(decoder.hypotheses(logits, k or 1), number, as_json)
        except InputError as error:
            raise InputError(f"utterance {number}: {error}") from None

    for text in parallel_map(lines, enumerate(utterances, 1), threads):
        write(text)


def _follow(decoder: Any, parts: Iterable[Any], k: int | None, as_json: bool) -> None:
    stream = decoder.stream(k or 1)
    for logits in parts:
        stream.feed(logits)
        write(json_line(stream.partial) if as_json else f"{stream.partial}\n")
    write(_shown(stream.hypotheses(), 1, as_json) if k or as_json else f"{stream.text}\n")


@click.command()
@options.model_argument
@click.argument("frames", nargs=-1, type=options.FILE)
@click.option("--labels", type=options.FILE, metavar="FILE", help="vocab.json, a JSON list, or a label on each line.")
@click.option("--case", type=click.Choice(["lower", "upper"]), help="Change the case of the labels and references.")
@click.option("--blank", type=int, metavar="N", help="The blank's column, from 0, if its label is unusual.")
@click.option("--alpha", type=float, metavar="X", help="The weight of the language model [0.5].")
@click.option("--beta", type=float, metavar="X", help="A bonus for each word [1.5].")
@click.option("--unknown", type=float, metavar="X", help="A log10 score for each unknown word [0].")
@click.option("--lexicon", type=options.FILE, metavar="FILE", help="Allow only the words in this list.")
@click.option("--hotword", "hotwords", multiple=True, metavar="PHRASE", help="Favour this; may be repeated.")
@click.option("--hotword-weight", type=float, metavar="X", help="The bonus for each --hotword [10].")
@click.option("--beam-width", type=int, metavar="N", help="The most prefixes that are kept [64].")
@click.option("--beam-threshold", type=float, metavar="X", help="Drop what scores this much below the best [12].")
@click.option("-k", "--top", "k", type=click.IntRange(1), metavar="N", help="Write N transcripts, with their scores.")
@options.json_option
@click.option("--stream", is_flag=True, help="The arrays are parts of one utterance; write the text after each.")
@click.option("--references", type=options.FILE, metavar="FILE", help="What was said, for --tune and --error-rate.")
@click.option("--tune", is_flag=True, help="First find the weights with the fewest word errors on these frames.")
@click.option("--error-rate", is_flag=True, help="Write the word error rate in place of the transcripts.")
@click.option("--save", metavar="FOLDER", help="Save the decoder, which can then be given as MODEL.")
@options.threads_option
def decode(
    model: str,
    frames: tuple[str, ...],
    labels: str | None,
    case: str | None,
    k: int | None,
    as_json: bool,
    stream: bool,
    references: str | None,
    tune: bool,
    error_rate: bool,
    save: str | None,
    **settings: Any,
) -> None:
    """Transcribe the output of a CTC model.

    MODEL is a language model or a saved decoder. FRAMES are .npy or .npz files of logits or log probabilities, with a
    row for each frame; - reads .npy arrays from standard input. Each utterance gives one line.
    """
    from dirigram.decoding.inputs import read_utterances

    if not frames and not save:
        raise click.UsageError("give the FRAMES to decode, or --save")
    if references and not (tune or error_rate):
        raise click.UsageError("--references is for --tune or --error-rate")
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    decoder = _decoder(model, frames, labels, case, given)
    utterances: Iterable[Any] = chain.from_iterable(map(read_utterances, frames))
    if tune or error_rate:
        utterances, said = list(utterances), list(map(getattr(str, case or "strip"), _references(references, frames)))
    if tune:
        decoder = decoder.tuned(utterances, said)
        note(f"tuned: --alpha {decoder.alpha:g} --beta {decoder.beta:g} --unknown {decoder.unknown:g}")
    if save:
        decoder.save(save)
    if error_rate:
        write(f"{decoder.error_rate(utterances, said):.4f}\n")
    elif stream:
        _follow(decoder, utterances, k, as_json)
    else:  # a program at the other end of a pipe may wait for each answer
        _transcribe(decoder, utterances, k, as_json, threads=int("-" in frames))
