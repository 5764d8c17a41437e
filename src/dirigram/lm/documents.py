"""Scores of whole documents: the rows of a table, the records of a file, or strings."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.overwriting import protected
from dirigram.formats.row_files import write_rows
from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.distributing import model_map
from dirigram.lm.evaluation import counted_sentences, sentence_sums
from dirigram.lm.parts import Parts
from dirigram.runtime.threads import Item
from dirigram.text.blocks import TokenisedRows, read_batch
from dirigram.text.files import FilePath
from dirigram.text.reading import Text, text_parts
from dirigram.text.records import DEFAULT_FIELD
from dirigram.text.rows import Part, Rows, as_list
from dirigram.text.sources import Reading
from dirigram.text.vocabulary import as_written

PART_BYTES = 1 << 20
PERPLEXITY, ERROR = "perplexity", "error"
COLUMNS = PERPLEXITY, "log10_probability", "tokens", "oov"

_NEW_WORD = -7.0  # log10 of the probability of one particular unknown word among others
_SAMPLED_WORDS = 1000


def unknown_share(model: Parts) -> float:
    """The log10 share of `<unk>` that one unknown word gets in a document's score.

    After training on text with `<unk>`, that token stands for many words and is likelier than the known ones, so that
    gibberish would beat real text. Any other model's `<unk>` is rare already, or is shared out by its speller.
    """
    table, training = model.backoff.table, model.backoff.training
    known = range(UNK + 1, len(model.words), len(model.words) // _SAMPLED_WORDS + 1)
    if model.speller or not known:
        return 0.0
    unknown, others, state = -math.inf, [table.step(table.empty_state, word)[0] for word in known], table.empty_state
    for _ in range(table.order):  # its highest probability in a run of unknown words
        logp, state = table.step(state, UNK)
        unknown = max(unknown, logp)
    rare = min(others) if training and training.fixed_vocabulary else sorted(others)[len(others) // 2]
    return min(_NEW_WORD - unknown, 0.0) if unknown > rare + 0.01 else 0.0


class Scored(NamedTuple):
    """A batch with its ids, in which every line is a sentence, and the score of each."""

    batch: TokenisedRows
    ids: np.ndarray
    logp: np.ndarray
    subwords: bool  # whether `<unk>` in the block comes from the tokenizer, and not from the writer

    def counted(self) -> np.ndarray:
        """The mask of the ids that belong to their document's score."""
        starts = np.flatnonzero(self.ids == BOS)
        counted = counted_sentences(self.ids, starts, self.batch.firsts)
        return np.repeat(counted, np.diff(starts, append=len(self.ids))) & (self.ids != BOS)

    def totals(self, share: float = 0.0) -> dict[str, np.ndarray]:
        """`COLUMNS`, with a row for each document. `share` is `unknown_share`. A bad row is masked."""
        ids, firsts = self.ids, self.batch.firsts
        starts, unknown = np.flatnonzero(ids == BOS), np.flatnonzero(ids == UNK)
        counted = counted_sentences(ids, starts, firsts)
        logp = np.add.reduceat(np.where(counted, sentence_sums(ids, self.logp), 0.0), firsts)
        tokens = np.add.reduceat(counted * (np.diff(starts, append=len(ids)) - 1), firsts)
        edges = np.append(starts[firsts], len(ids))
        if share:
            logp += share * np.diff(np.searchsorted(self._new_words(unknown), edges))
        with np.errstate(over="ignore"):
            values = 10.0 ** (-logp / tokens), logp, tokens, np.diff(np.searchsorted(unknown, edges))
        if self.batch.rows is None or not self.batch.rows.faults:
            return dict(zip(COLUMNS, values, strict=True))
        bad = np.isin(np.arange(len(firsts)), list(self.batch.rows.faults))
        return {name: np.ma.array(column, mask=bad) for name, column in zip(COLUMNS, values, strict=True)}

    def _new_words(self, unknown: np.ndarray) -> np.ndarray:
        """The places among `unknown` where the text does not say `<unk>` itself, which stands for all new words."""
        if self.subwords or b"<unk>" not in self.batch.block.data:
            return unknown
        return unknown[as_written(self.batch.block.data)[1][unknown] != UNK]


def _score_part(skip_bad: bool, as_rows: bool, finish: Callable[[Scored], Any], model: Parts, part: Part) -> Any:
    batch = read_batch(part, model.tokenizer, skip_bad, as_rows)
    ids = model.words.encode(batch.block.data, keep_blank=True)
    return (
        finish(Scored(batch, ids, model.score(ids, batch.block.data)[0], model.tokenizer.subwords)),
        len(ids),
        batch.error,
    )


def _prepare_part(
    skip_bad: bool, as_rows: bool, model: Parts, part: Part
) -> tuple[TokenisedRows, np.ndarray, Any, np.ndarray]:
    from dirigram.lm.adaptation import prepare_block

    batch = read_batch(part, model.tokenizer, skip_bad, as_rows)
    return batch, model.words.encode(batch.block.data, keep_blank=True), *prepare_block(model, batch.block)


def _adapted(model: Parts, finish: Callable[[Scored], Any], prepared_parts: Iterable[Any]) -> Iterator[Any]:
    """A blank line gets the trained model's score and teaches nothing, so the other lines score as in `evaluate`."""
    from dirigram.lm.adaptation import Adapter

    adapter, blank_score = Adapter(model), model.step(model.opening, "</s>")[0]
    for batch, ids, prepared, documents in prepared_parts:
        blank_ends = np.flatnonzero((ids[:-1] == BOS) & (ids[1:] == EOS)) + 1
        logp, filled = np.zeros(len(ids), np.float32), np.ones(len(ids), bool)
        logp[blank_ends], filled[blank_ends], filled[blank_ends - 1] = blank_score, False, False
        logp[filled] = adapter.observe(prepared, documents.tolist())
        yield finish(Scored(batch, ids, logp, model.tokenizer.subwords)), len(ids), batch.error


def scored_parts(
    model: Parts,
    parts: Iterable[Part],
    finish: Callable[[Scored], Any],
    *,
    adapt: bool = False,
    skip_bad: bool = False,
    as_rows: bool = True,
    client: Any = None,
    prompt: bool = False,
) -> Iterator[Any]:
    """`finish` of each scored part, in order. A bad row raises its error after the rows before it have been given.

    Without `as_rows`, plain lines come without their `Rows`, and a file of them is one document to `adapt`.
    """
    step = partial(_prepare_part, skip_bad, as_rows) if adapt else partial(_score_part, skip_bad, as_rows, finish)
    results: Iterator[Any] = model_map(model, step, parts, client, prompt)
    for result, has_rows, error in _adapted(model, finish, results) if adapt else results:
        if has_rows or not error:
            yield result
        if error:
            raise error


class Naming(NamedTuple):
    """What the new columns are called, so that none takes the place of a field of the user's."""

    field: str | None
    output_field: str = PERPLEXITY
    skip_bad: bool = False

    def check(self) -> None:
        if (self.field or DEFAULT_FIELD).split(".")[0] == self.output_field or self.field == self.output_field:
            raise InputError(
                f"the result would overwrite the text in the field {self.field or DEFAULT_FIELD!r}; see --output-field"
            )

    def added(self, rows: Rows, columns: dict[str, Any]) -> Rows:
        """Rows that have all the columns were scored before, and there the columns are replaced."""
        if self.skip_bad:
            columns = columns | {ERROR: list(map(rows.faults.get, range(len(rows))))}
        present = set(rows.fields.names)
        taken = {self.field} | (present - set(columns) if present >= set(COLUMNS) else present)

        def name(column: str) -> str:
            longer = f"{self.output_field}_{column}"
            is_free = self.output_field == PERPLEXITY and column not in taken and longer not in present
            return self.output_field if column == PERPLEXITY else column if is_free else longer

        return rows.with_columns({name(column): values for column, values in columns.items()})


def _with_totals(naming: Naming, share: float, scored: Scored) -> Rows:
    assert scored.batch.rows is not None
    return naming.added(scored.batch.rows, scored.totals(share))


def score_documents(
    model: Parts, texts: Text, naming: Naming, encoding: str, adapt: bool, output: FilePath | None, client: Any
) -> dict[str, Any] | None:
    naming.check()
    (texts,) = protected(output, texts)
    parts = text_parts(texts, Reading(naming.field, encoding, PART_BYTES, skip_bad=naming.skip_bad))
    finish = partial(_with_totals, naming, unknown_share(model))
    batches = scored_parts(model, parts, finish, adapt=adapt, skip_bad=naming.skip_bad, client=client)
    if naming.skip_bad:
        batches = reporting_faults(batches, lambda rows: rows.faults.values(), partial(warnings.warn, stacklevel=1))
    if output is None:
        return joined(batches)
    write_rows(batches, output)
    return None


def reporting_faults(
    batches: Iterable[Item], faults_of: Callable[[Item], Collection[str]], report: Callable[[str], None]
) -> Iterator[Item]:
    """The batches, and after the last one a report on any bad rows in them."""
    count, first = 0, ""
    for batch in batches:
        count, first = count + len(faults := faults_of(batch)), first or next(iter(faults), "")
        yield batch
    if count:
        report(f"{count:,} bad record{'s' * (count > 1)} got no score; the first is {first}")


def joined(batches: Iterable[Rows]) -> dict[str, Any]:
    """One table of all the rows. Scores are arrays; with a bad row they are all floats, so that it can have NaN."""
    fields: dict[str, list[Any]] = {}
    added: dict[str, list[Any]] = {}
    count = 0
    for rows in batches:
        for name, column in rows.columns().items():
            if isinstance(column, np.ndarray):
                filled = column.astype(np.float64).filled(math.nan) if hasattr(column, "mask") else column  # type: ignore[attr-defined]
                added.setdefault(name, []).append((count, filled))
            else:
                values = fields.setdefault(name, [])
                values += [None] * (count - len(values)) + as_list(column)
        count += len(rows)
    table: dict[str, Any] = {name: values + [None] * (count - len(values)) for name, values in fields.items()}
    for name, pieces in added.items():
        column = np.concatenate([piece for _, piece in pieces])
        if len(column) < count:  # only some of the records have a field of this name
            column = np.array(table.get(name, [None] * count), object)
            for start, piece in pieces:
                column[start : start + len(piece)] = piece
        table[name] = column
    return table or {name: np.empty(0) for name in COLUMNS}
