"""Reading an ARPA file. Threads parse the lines and find each n-gram's prefix in the orders read so far."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.arpa import sections as arpa_sections
from dirigram.formats.arpa.fields import ArpaFields, explain, look_up, quote, split_fields
from dirigram.formats.arpa.sections import Sections, name_encoding
from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables.assembly import Assembly, Attached, RepeatedNgram
from dirigram.tables.trie import TrieTable
from dirigram.text.blocks import MAX_TOKEN_BYTES
from dirigram.text.files import read_chunks
from dirigram.text.vocabulary import CAPITAL_UNK, Vocabulary, VocabularyBuilder
from dirigram.text.word_table import MISSING

_ABSENT_UNK = -100.0  # the log10 probability that KenLM gives <unk> when a file lacks it
_LEAST_END = 1e-4  # less probability than this, left over by the unigrams, is rounding

Result = TypeVar("Result")


class _BadLine(Exception):
    """A fault at a line counted from the start of a run of lines."""

    def __init__(self, line: int, problem: str) -> None:
        self.line, self.problem = int(line), problem


class _Unigrams(NamedTuple):
    words: Vocabulary
    spelled: Vocabulary  # as the file has them, perhaps with <UNK>
    logp: np.ndarray
    backoff: np.ndarray


def read_arpa(
    path: str | os.PathLike[str], encoding: str = "utf-8", assemble: Callable[..., Any] = Assembly
) -> tuple[Vocabulary, TrieTable]:
    """The words and the table of an ARPA file, which may be compressed. `assemble` makes what builds the table."""
    chunks: Any = read_chunks(path, encoding, arpa_sections.CHUNK_BYTES)
    with closing(chunks):
        sections = Sections(path, chunks, encoding)
        counts = sections.header()
        with progress(description=f"reading {sections.name}", total=sum(counts), unit=" n-grams") as bar:
            return _Reader(sections, counts, bar).read(assemble)


class _Reader:
    def __init__(self, sections: Sections, counts: list[int], bar: Any) -> None:
        self.sections, self.counts, self.bar = sections, counts, bar

    def read(self, assemble: Callable[..., Any]) -> tuple[Vocabulary, TrieTable]:
        words, spelled, logp, backoff = self._unigrams()
        try:
            assembly = assemble(logp, backoff, self.counts[1:])
        except InputError:
            raise
        except (MemoryError, ValueError):
            problem = f"the header declares {sum(self.counts):,} n-grams, which do not fit in memory"
            raise self.sections.error(problem) from None
        try:
            for order in range(2, len(self.counts) + 1):
                self._ngrams(order, spelled, assembly)
            self.sections.finish()
            table = assembly.table()
        except RepeatedNgram as repeated:
            ngram = quote(" ".join(map(spelled.word, repeated.ids)).encode())
            if not repeated.lines:
                raise InputError(f"{self.sections.name}: {ngram} is listed twice") from None
            problem = f"{ngram} is listed again, after line {repeated.lines[0]}"
            raise self.sections.error(problem, repeated.lines[1]) from None
        return words, table

    def _section(self, order: int, work: Callable[[np.ndarray, ArpaFields], Result]) -> Iterator[tuple[int, Result]]:
        """Run `work` on each run of the section's lines. Yields the number of its first line with the result."""
        sections, declared = self.sections, self.counts[order - 1]
        heading = b"\\%d-grams:" % order
        if not declared and sections.heading != heading:
            return
        sections.expect(heading)

        def parse(data: np.ndarray) -> tuple[np.ndarray, int, Result]:
            fields, lines, sound = split_fields(data, order)
            result = work(data, fields)
            if not sound:
                raise _BadLine(lines, explain(data.tobytes().split(b"\n")[lines], order))
            return fields.lines, lines, result

        count = 0
        try:
            for entries, lines, result in parallel_map(parse, sections.body()):
                if count + len(entries) > declared:
                    problem = f"there are more {order}-grams than the {declared:,} that the header declares"
                    raise _BadLine(entries[declared - count], problem)
                yield sections.line, result
                count, sections.line = count + len(entries), sections.line + lines
                self.bar.update(len(entries))
        except _BadLine as bad:
            raise sections.error(bad.problem, sections.line + bad.line) from None
        if count < declared:
            cause = "" if sections.heading else "; the file is truncated"
            raise sections.error(f"the {order}-grams end after {count:,}, but the header declares {declared:,}{cause}")

    def _unigrams(self) -> _Unigrams:
        """The unigrams by id: the special words, then the others in the order of the file."""
        builder, runs = VocabularyBuilder(), [(np.empty(0, np.uint32), np.empty(0, np.int64), *np.empty((2, 0)))]
        for first, (words, fields) in self._section(1, lambda data, fields: (_spellings(data, fields), fields)):
            runs.append((builder.add(words), fields.lines.astype(np.int64) + first, fields.logp, fields.backoff))
        ids, lines, *values = self._without_copied_end(*map(np.concatenate, zip(*runs, strict=True)))
        words, times = builder.build(), np.bincount(ids, minlength=len(builder))
        for word in np.flatnonzero(times > 1)[:1].tolist():
            first, again = lines[ids == word][:2]
            raise self.sections.error(f"{quote(words.word(word).encode())} is listed again, after line {first}", again)
        if not times[BOS]:
            raise self.sections.error("the unigrams end without the sentence marker <s>")
        logp, backoff = np.full(len(words), _ABSENT_UNK, np.float32), np.zeros(len(words), np.float32)
        logp[ids], backoff[ids] = values
        logp[BOS] = NEVER
        if not times[EOS]:
            left = 1 - np.sum(10 ** logp.astype(np.float64))
            logp[EOS] = math.log10(left) if left > _LEAST_END else NEVER
            warnings.warn(
                f"{self.sections.name} has no unigram </s>, so it gets the log10 probability that the others leave, "
                f"{logp[EOS]:.4g}; score(sentence, eos=False) leaves the end out",
                stacklevel=1,
            )
        if times[UNK] or (capitals := words.find([CAPITAL_UNK])[0]) == UNK:
            return _Unigrams(words, words, logp, backoff)
        others = np.delete(np.arange(len(words)), capitals)
        by_id = np.where(others == UNK, capitals, others)
        kept = words.select(others)
        return _Unigrams(Vocabulary(kept.blob, kept.offsets, True), words.select(by_id), logp[by_id], backoff[by_id])

    def _without_copied_end(self, *columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """The usual wav2vec2 recipe copies the line of <s> as </s>, which the file already has."""
        ids, lines, logp, _ = columns
        ends = np.flatnonzero(ids == EOS)
        copied = np.isin(logp[ends], logp[ids == BOS])
        if np.count_nonzero(~copied) != 1 or not copied.any():
            return columns
        warnings.warn(
            f"{self.sections.name} lists </s> again: line {lines[ends[copied][0]]} is a copy of <s> and is left out, "
            f"and line {lines[ends[~copied][0]]} has its real probability",
            stacklevel=1,
        )
        return tuple(np.delete(column, ends[copied]) for column in columns)

    def _ngrams(self, order: int, vocabulary: Vocabulary, assembly: Assembly) -> None:
        address = vocabulary.address

        def attach(data: np.ndarray, fields: ArpaFields) -> Attached:
            ids = np.empty(len(fields.starts), np.uint32)
            look_up(address, data.ctypes.data, len(data), fields.starts, fields.ends, ids)
            if ids.max(initial=0) == MISSING:
                place = int(ids.argmax())
                word = quote(data[fields.starts[place] : fields.ends[place]].tobytes())
                raise _BadLine(fields.lines[place // order], f"the word {word} is not among the unigrams")
            return assembly.attach(ids.reshape(-1, order), fields.logp, fields.backoff, fields.lines)

        assembly.add_order(self._section(order, attach))


def _spellings(data: np.ndarray, fields: ArpaFields) -> Vocabulary:
    text = data.tobytes()
    try:
        text.decode()
    except UnicodeDecodeError as error:
        problem = f"the byte 0x{text[error.start]:02x} is not UTF-8 text; {name_encoding('latin-1')}"
        raise _BadLine(text.count(b"\n", 0, error.start), problem) from None
    for line in fields.lines[fields.ends - fields.starts > MAX_TOKEN_BYTES]:
        raise _BadLine(line, f"a word is longer than the limit of {MAX_TOKEN_BYTES:,} bytes")
    words_and_gaps = Vocabulary(data, np.column_stack([fields.starts, fields.ends]).ravel())
    return words_and_gaps.select(np.arange(0, 2 * len(fields.lines), 2))
