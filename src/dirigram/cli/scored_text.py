"""The output of ``dirigram score``. Each piece of the input is read, scored and formatted on a worker."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

import numpy as np

from dirigram.cli.output import json_text
from dirigram.errors import InputError
from dirigram.formats.scores import numbers_between
from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.distributing import model_map
from dirigram.lm.evaluation import sentence_sums
from dirigram.lm.parts import Parts
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import Item, Result, thread_count
from dirigram.text.files import check_readable, is_regular
from dirigram.text.reading import Block, FilePiece, RecordPiece, file_pieces, sentence_pieces, text_size
from dirigram.text.records import Records, without_fields
from dirigram.text.vocabulary import as_written

_PIECE_BYTES = 1 << 20


class Layout(NamedTuple):
    """What to write about each line or record."""

    words: bool
    as_json: bool
    output_field: str


class Encoded(NamedTuple):
    """A piece ready to be scored. `ids` has a sentence for every line, blank ones too."""

    block: Block
    ids: np.ndarray
    records: Records | None
    size: int


def _encode(model: Parts, piece: FilePiece) -> Encoded:
    block, records = piece.read_records() if isinstance(piece, RecordPiece) else (piece.read(), None)
    return Encoded(block, model.words.encode(block.data, keep_blank=True), records, piece.size)


def _surprisals(
    text: Encoded, logp: np.ndarray, wanted: np.ndarray, starts: np.ndarray, as_json: bool = False
) -> bytes:
    """A line of the wanted tokens, as they were written, and their surprisals for each stretch that `starts` opens."""
    words, ids = as_written(text.block.data)
    if as_json:
        texts = [*(f"[{word}, " for word in map(json_text, words.words)), "], ", "]\n"]
    else:
        texts = [*(f"{word} " for word in words.words), "\t", "\n"]
    shown = np.flatnonzero(wanted)
    after = np.full(len(shown), len(words))
    after[np.searchsorted(shown, starts) - 1] += 1
    bits = logp[shown].astype(np.float64) / -math.log10(2)
    return numbers_between(texts, ids[shown], bits, after, 4, "null" if as_json else "")


def _json_surprisals(text: Encoded, logp: np.ndarray, wanted: np.ndarray, starts: np.ndarray) -> list[str]:
    return _surprisals(text, logp, wanted, starts, as_json=True).decode().split("\n")[:-1]


def _plain_lines(text: Encoded, logp: np.ndarray, layout: Layout) -> bytes:
    if layout.words:
        return _surprisals(text, logp, text.ids != BOS, np.flatnonzero(text.ids == BOS))
    sums = sentence_sums(text.ids, logp)
    return numbers_between(["", "\n"], np.zeros(len(sums), int), sums, np.ones(len(sums), int), 6)


def _json_numbers(values: np.ndarray) -> list[str]:
    """Each number as JSON. One call of the encoder for all is several times faster than one for each."""
    return json_text(np.where(np.isfinite(values), values, np.array(None)).tolist())[1:-1].split(", ")


def _json_lines(text: Encoded, logp: np.ndarray, layout: Layout) -> bytes:
    starts = np.flatnonzero(text.ids == BOS)
    sums, lengths = sentence_sums(text.ids, logp), np.diff(starts, append=len(logp)) - 1
    oov = np.add.reduceat(text.ids == UNK, starts, dtype=np.int64)
    columns = list(map(_json_numbers, (sums, _perplexities(sums, lengths), lengths, oov)))
    pattern = '{"score": %s, "perplexity": %s, "tokens": %s, "oov": %s'
    if layout.words:
        pattern += ', "surprisals": [%s]'
        columns.append(_json_surprisals(text, logp, text.ids != BOS, starts))
    return "".join(map((pattern + "}\n").__mod__, zip(*columns, strict=True))).encode()


def _perplexities(logp: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 10.0 ** (-logp / tokens)


def _without(records: Records, names: list[str]) -> list[str]:
    """The records' lines, without the fields that are about to be added."""
    if all(map(set(names).isdisjoint, records.objects)):
        return records.lines
    return [
        line if record.keys().isdisjoint(names) else without_fields(line, names)
        for line, record in zip(*records, strict=True)
    ]


def _record_lines(text: Encoded, records: Records, logp: np.ndarray, layout: Layout) -> str:
    """Blank lines of a document do not count, as in `evaluate`. A document with nothing else is one empty sentence."""
    starts, firsts = np.flatnonzero(text.ids == BOS), text.block.documents
    counted = text.ids[starts + 1] != EOS
    counted[firsts] |= ~np.logical_or.reduceat(counted, firsts)
    lengths = np.diff(starts, append=len(logp))
    sums = np.where(counted, sentence_sums(text.ids, logp), 0.0)
    perplexities = _perplexities(np.add.reduceat(sums, firsts), np.add.reduceat(counted * (lengths - 1), firsts))
    names, values = [layout.output_field], _json_numbers(perplexities)
    if layout.words:
        names.append("surprisals")
        lists = _json_surprisals(text, logp, np.repeat(counted, lengths) & (text.ids != BOS), starts[firsts])
        values = [f'{value}, "surprisals": [{pairs}]' for value, pairs in zip(values, lists, strict=True)]
    key, pairs = json_text(layout.output_field), zip(_without(records, names), values, strict=True)
    return "".join([f"{line[:-1]}, {key}: {value}}}\n" for line, value in pairs])


def _formatted(text: Encoded, logp: np.ndarray, layout: Layout) -> tuple[bytes, int]:
    if not len(logp):
        return b"", text.size
    if text.records is not None:
        # Another field may hold half a surrogate pair, which goes back as the JSON escape that it came as.
        return _record_lines(text, text.records, logp, layout).encode(errors="backslashreplace"), text.size
    return (_json_lines if layout.as_json else _plain_lines)(text, logp, layout), text.size


def _score_piece(layout: Layout, model: Parts, piece: FilePiece) -> tuple[bytes, int]:
    text = _encode(model, piece)
    return _formatted(text, model.score(text.ids, text.block.data)[0], layout)


def _prompt_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `parallel_map`, but a thread of its own waits for items, so no result waits for input that has not come."""
    futures: Queue[Future[Result] | BaseException | None] = Queue(2 * thread_count())
    pool = ThreadPoolExecutor(thread_count())

    def feed() -> None:
        try:
            for item in items:
                futures.put(pool.submit(function, item))
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    Thread(target=feed, daemon=True).start()
    try:
        while (future := futures.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_piece(model: Parts, piece: FilePiece) -> tuple[Encoded, Any, np.ndarray]:
    from dirigram.lm.adaptation import prepare_block

    text = _encode(model, piece)
    return text, *prepare_block(model, text.block)


def _adapted(model: Parts, layout: Layout, prepared_pieces: Iterable[Any]) -> Iterator[tuple[bytes, int]]:
    """A blank line gets the trained model's score and teaches nothing, so the other lines score as in `evaluate`."""
    from dirigram.lm.adaptation import Adapter

    adapter, blank_score = Adapter(model), model.step(model.opening, "</s>")[0]
    for text, prepared, documents in prepared_pieces:
        blank_ends = np.flatnonzero((text.ids[:-1] == BOS) & (text.ids[1:] == EOS)) + 1
        logp, filled = np.zeros(len(text.ids), np.float32), np.ones(len(text.ids), bool)
        logp[blank_ends], filled[blank_ends], filled[blank_ends - 1] = blank_score, False, False
        logp[filled] = adapter.observe(prepared, documents.tolist())
        yield _formatted(text, logp, layout)


def scored_text(
    model: Parts,
    layout: Layout,
    texts: Sequence[os.PathLike[str]],
    adapt: bool,
    encoding: str,
    field: str,
    client: Any,
) -> Iterator[bytes]:
    """The lines to write for the files `texts`, in order."""
    for path in texts:
        check_readable(path)
    if field == layout.output_field or (layout.words and field == "surprisals"):
        raise InputError(f"the result would overwrite the text in the field {field!r}; see --output-field")
    pieces = (
        piece
        for source, path in enumerate(texts)
        for piece in sentence_pieces(
            file_pieces(path, source, model.tokenizer, encoding, field, _PIECE_BYTES, not is_regular(path), scored=True)
        )
    )
    step: Any = _prepare_piece if adapt else partial(_score_piece, layout)
    results = _prompt_map(partial(step, model), pieces) if client is None else model_map(model, step, pieces, client)
    if adapt:
        results = _adapted(model, layout, results)
    if sys.stdout.isatty() or not all(map(is_regular, texts)):  # a bar would get in the way of a dialogue
        yield from (lines for lines, _ in results)
        return
    with progress(description="scoring", total=text_size(texts), unit="B") as bar:
        for lines, size in results:
            bar.update(size)
            yield lines
