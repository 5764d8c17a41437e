"""The output of ``dirigram score``. Each piece of the input is read, scored and formatted on a worker."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from queue import Queue
from threading import Thread
from typing import Any, NamedTuple

import numpy as np

from dirigram.cli.output import json_line
from dirigram.errors import InputError
from dirigram.lm.distributing import model_map
from dirigram.lm.evaluation import sentence_sums
from dirigram.lm.model import LanguageModel
from dirigram.ngram.ids import BOS, EOS, UNK
from dirigram.progress import progress
from dirigram.text.files import check_readable, is_regular
from dirigram.text.reading import Block, FilePiece, RecordPiece, file_pieces, text_size
from dirigram.text.vocabulary import scan
from dirigram.threads import Item, Result, thread_count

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
    records: list[tuple[int, bytes, dict[str, Any]]] | None
    size: int


def _encode(model: LanguageModel, piece: FilePiece) -> Encoded:
    block, records = piece.read_records() if isinstance(piece, RecordPiece) else (piece.read(), None)
    return Encoded(block, model.words.encode(block.data, keep_blank=True), records, piece.size)


def _tokens(text: Encoded) -> list[str]:
    """The token behind each id, as it was written."""
    words, ids, _ = scan(text.block.data, keep_blank=True)
    return list(map(words.words.__getitem__, ids.tolist()))


def _surprisals(logp: np.ndarray) -> list[float]:
    return (0.0 - logp.astype(np.float64) / math.log10(2)).round(4).tolist()


def _plain_lines(text: Encoded, logp: np.ndarray, layout: Layout) -> str:
    """One format string takes all the values, which keeps the loop out of Python."""
    if not layout.words:
        sums = sentence_sums(text.ids, logp).tolist()
        return "%.6f\n" * len(sums) % tuple(sums)
    values: list[Any] = [None] * (2 * len(logp))
    values[::2], values[1::2] = _tokens(text), _surprisals(logp)
    patterns = np.array(["%.0s%.0s", "%s %.4f\n", "%s %.4f\t"], object)  # for <s>, </s> and a word
    return "".join(patterns[np.minimum(text.ids, UNK)].tolist()) % tuple(values)


def _json_lines(text: Encoded, logp: np.ndarray, layout: Layout) -> str:
    starts = np.flatnonzero(text.ids == BOS)
    sums, lengths = sentence_sums(text.ids, logp), np.diff(starts, append=len(logp)) - 1
    oov = np.add.reduceat(text.ids == UNK, starts, dtype=np.int64)
    columns = {"score": sums, "perplexity": _perplexities(sums, lengths), "tokens": lengths, "oov": oov}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)]
    if layout.words:
        pairs = list(zip(_tokens(text), _surprisals(logp), strict=True))
        for row, start in zip(rows, starts.tolist(), strict=True):
            row["surprisals"] = pairs[start + 1 : start + 1 + row["tokens"]]
    return "".join(map(json_line, rows))


def _perplexities(logp: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 10.0 ** (-logp / tokens)


def _with_fields(line: bytes, record: dict[str, Any], added: dict[str, Any]) -> bytes:
    """The record's own bytes are kept unless it has one of the fields already, so its numbers keep their spelling."""
    if record.keys().isdisjoint(added):
        return b"%b, %b" % (line.rstrip()[:-1], json_line(added)[1:].encode())
    return (
        json.dumps(record | json.loads(json_line(added)), ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    )


def _record_lines(text: Encoded, logp: np.ndarray, layout: Layout) -> bytes:
    """Blank lines of a document do not count, as in `evaluate`. A document with nothing else is one empty sentence."""
    starts, firsts = np.flatnonzero(text.ids == BOS), text.block.documents
    counted = text.ids[starts + 1] != EOS
    counted[firsts] |= ~np.logical_or.reduceat(counted, firsts)
    lengths = np.diff(starts, append=len(logp))
    sums = np.where(counted, sentence_sums(text.ids, logp), 0.0)
    perplexities = _perplexities(np.add.reduceat(sums, firsts), np.add.reduceat(counted * (lengths - 1), firsts))
    added: list[dict[str, Any]] = [{layout.output_field: perplexity} for perplexity in perplexities.tolist()]
    if layout.words:
        shown = np.flatnonzero(np.repeat(counted, lengths) & (text.ids != BOS))
        pairs = list(zip(map(_tokens(text).__getitem__, shown.tolist()), _surprisals(logp[shown]), strict=True))
        bounds = pairwise([*np.searchsorted(shown, starts[firsts]), len(shown)])
        for fields, (start, end) in zip(added, bounds, strict=True):
            fields["surprisals"] = pairs[start:end]
    records = zip(text.records or (), added, strict=True)
    return b"".join(_with_fields(line, record, fields) for (_, line, record), fields in records)


def _formatted(text: Encoded, logp: np.ndarray, layout: Layout) -> tuple[bytes, int]:
    if not len(logp):
        return b"", text.size
    if text.records is not None:
        return _record_lines(text, logp, layout), text.size
    return (_json_lines if layout.as_json else _plain_lines)(text, logp, layout).encode(), text.size


def _score_piece(layout: Layout, model: LanguageModel, piece: FilePiece) -> tuple[bytes, int]:
    text = _encode(model, piece)
    return _formatted(text, model._score_ids(text.ids, text.block.data)[0], layout)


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


def _prepare_piece(model: LanguageModel, piece: FilePiece) -> tuple[Encoded, Any, np.ndarray]:
    from dirigram.lm.adaptation import prepare_block

    text = _encode(model, piece)
    return text, *prepare_block(model, text.block)


def _adapted(model: LanguageModel, layout: Layout, prepared_pieces: Iterable[Any]) -> Iterator[tuple[bytes, int]]:
    """A blank line gets the trained model's score and teaches nothing, so the other lines score as in `evaluate`."""
    adapter, blank_score = model.adapt(), model.score("")
    for text, prepared, documents in prepared_pieces:
        blank_ends = np.flatnonzero((text.ids[:-1] == BOS) & (text.ids[1:] == EOS)) + 1
        logp, filled = np.zeros(len(text.ids), np.float32), np.ones(len(text.ids), bool)
        logp[blank_ends], filled[blank_ends], filled[blank_ends - 1] = blank_score, False, False
        logp[filled] = adapter._observe(prepared, documents.tolist())
        yield _formatted(text, logp, layout)


def scored_text(
    model: LanguageModel,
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
    if layout.output_field == field:
        raise InputError(f"--output-field {field} would overwrite the text")
    pieces = (
        piece
        for source, path in enumerate(texts)
        for piece in file_pieces(path, source, model.tokenizer, encoding, field, _PIECE_BYTES, not is_regular(path))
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
