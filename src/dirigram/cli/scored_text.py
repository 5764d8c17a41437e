"""The output of ``dirigram score``. Each part of the input is read, scored and formatted on a worker."""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dirigram.cli.output import json_text, note, write
from dirigram.formats.overwriting import check_not_input
from dirigram.formats.row_files import JsonColumn, json_lines, output_format, write_rows
from dirigram.formats.scores import numbers_between
from dirigram.ids import BOS, UNK
from dirigram.lm.documents import PART_BYTES, Naming, Scored, reporting_faults, scored_parts, unknown_share
from dirigram.lm.parts import Parts
from dirigram.runtime.progress import progress
from dirigram.text.files import is_regular
from dirigram.text.reading import text_parts, text_size
from dirigram.text.rows import Columns, Rows
from dirigram.text.sources import Reading
from dirigram.text.vocabulary import as_written


class ScoreOptions(NamedTuple):
    """What to write about each line or row."""

    words: bool
    as_json: bool
    naming: Naming
    share: float  # `unknown_share`


class Output(NamedTuple):
    content: Rows | bytes
    size: int  # of the input
    faults: list[str]


def _surprisals(scored: Scored, as_json: bool) -> bytes:
    """For each document, a line of its tokens, as they were written, and their surprisals.

    Outside JSON, an unknown word is marked in front, so that a pair stays two fields.
    """
    words, ids = as_written(scored.batch.block.data)
    if as_json:
        texts = [*(f"[{word}, " for word in map(json_text, words.words)), "], ", "]\n"]
    else:
        texts = [*(f"{word} " for word in words.words), "\t", "\n"]
        for word in set(ids[(scored.ids == UNK) & (ids != UNK)].tolist()):
            texts[word] = f"<unk>:{texts[word]}"
    shown = np.flatnonzero(scored.counted())
    after = np.full(len(shown), len(words))
    after[np.searchsorted(shown, np.flatnonzero(scored.ids == BOS)[scored.batch.firsts]) - 1] += 1
    bits = scored.logp[shown].astype(np.float64) / -math.log10(2)
    return numbers_between(texts, ids[shown], bits, after, 4, "null" if as_json else "")


def _unknown_places(scored: Scored) -> list[Any]:
    """For each document, where among its tokens the unknown words stand."""
    shown = np.flatnonzero(scored.counted())
    firsts = shown.searchsorted(np.flatnonzero(scored.ids == BOS)[scored.batch.firsts])
    unknown, places = np.flatnonzero(scored.ids[shown] == UNK), [list[int]() for _ in firsts]
    documents = firsts.searchsorted(unknown, "right") - 1
    for document, place in zip(documents.tolist(), (unknown - firsts[documents]).tolist(), strict=True):
        places[document].append(place)
    return places


def _surprisal_column(scored: Scored, faults: Iterable[int]) -> dict[str, Any]:
    column = JsonColumn(f"[{pairs}]" for pairs in _surprisals(scored, True).decode().split("\n")[:-1])
    unknown = JsonColumn(map(str, _unknown_places(scored)))
    for row in faults:
        column[row] = unknown[row] = None
    return {"surprisals": column, "unknown": unknown}


def _plain_lines(scored: Scored, options: ScoreOptions, faults: Iterable[int]) -> bytes:
    """A bad line's result is ``nan``."""
    if options.words:
        text = _surprisals(scored, False)
    else:
        sums = np.asarray(scored.totals()["log10_probability"])
        text = numbers_between(["", "\n"], np.zeros(len(sums), int), sums, np.ones(len(sums), int), 6)
    return (
        b"\n".join(b"nan" if row in faults else line for row, line in enumerate(text.split(b"\n"))) if faults else text
    )


def _json_lines(scored: Scored, options: ScoreOptions, faults: Iterable[int]) -> bytes:
    totals: dict[str, Any] = scored.totals()
    columns = {"score": totals.pop("log10_probability")} | totals
    columns |= _surprisal_column(scored, faults) if options.words else {}
    return json_lines(Rows([""] * len(scored.batch.firsts), Columns({}), str, 0, {}, added=columns))


def _formatted(options: ScoreOptions, scored: Scored) -> Output:
    rows, content = scored.batch.rows, b""
    faults = {} if rows is None else rows.faults
    if rows is not None and not scored.batch.is_plain:
        columns = scored.totals(options.share) | (_surprisal_column(scored, faults) if options.words else {})
        return Output(options.naming.added(rows, columns), scored.batch.size, list(faults.values()))
    if len(scored.ids):
        content = (_json_lines if options.as_json else _plain_lines)(scored, options, faults)
    return Output(content, scored.batch.size, list(faults.values()))


def _with_progress(outputs: Iterable[Output], texts: Sequence[os.PathLike[str]]) -> Iterator[Output]:
    with progress(description="scoring", total=text_size(texts), unit="B") as bar:
        for output in outputs:
            bar.update(output.size)
            yield output


def write_scores(
    model: Parts,
    texts: Sequence[os.PathLike[str]],
    *,
    words: bool,
    as_json: bool,
    output: str,
    format: str | None,
    output_field: str,
    skip_bad: bool,
    adapt: bool,
    encoding: str,
    field: str | None,
    client: Any,
) -> None:
    """Score the files `texts`, and write the results in order."""
    format = output_format(output, format or ("jsonl" if as_json and output == "-" else None))
    as_rows = output != "-" or format not in (None, "jsonl") or (format is not None and not as_json)
    options = ScoreOptions(words, as_json, Naming(field, output_field, skip_bad), unknown_share(model))
    options.naming.check()
    check_not_input(output, texts)
    dialogue = not all(map(is_regular, texts))
    parts = text_parts(texts, Reading(field, encoding, PART_BYTES, dialogue, skip_bad))
    settings: dict[str, Any] = {"adapt": adapt, "skip_bad": skip_bad, "as_rows": as_rows, "client": client}
    outputs = scored_parts(model, parts, partial(_formatted, options), prompt=True, **settings)
    if not (dialogue or (output == "-" and sys.stdout.isatty())):
        outputs = _with_progress(outputs, texts)
    contents = (each.content for each in reporting_faults(outputs, lambda each: each.faults, note))
    if as_rows:
        return write_rows(contents, output, format, write)
    for is_text, run in groupby(contents, lambda content: isinstance(content, bytes)):
        if is_text:
            for lines in run:
                write(lines)
        else:
            write_rows(run, output, format, write)
