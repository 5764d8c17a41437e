"""Count files, in SRILM's layout: each line has the words of an n-gram, a tab and a whole number."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.arpa.fields import find_separators, look_up, quote
from dirigram.formats.arpa.writer import HeadedLines, write_sections
from dirigram.ids import MAX_ORDER
from dirigram.runtime.jit import kernel
from dirigram.runtime.threads import parallel_map
from dirigram.tables.trie import Trie
from dirigram.text.blocks import MAX_TOKEN_BYTES
from dirigram.text.encoding import NEWLINE
from dirigram.text.files import Chunk, FilePath, check_readable, clean_lines, locate, read_chunks, with_newlines
from dirigram.text.vocabulary import Vocabulary, copy_words
from dirigram.text.word_lists import check_not_total
from dirigram.text.word_table import WordTable

_CHUNK_BYTES = 1 << 20
_DIGITS = 15  # at most
_ZERO = ord("0")
_COMMON = 1000  # the spellings of smaller counts are looked up


class CountLines(NamedTuple):
    """Some lines of a count file."""

    words: Vocabulary  # in order of first appearance, without the special ones in front
    rows: list[tuple[np.ndarray, np.ndarray]]  # for each length: the n-grams that occur, and their counts


class _Largest(NamedTuple):
    """The line with the largest count so far."""

    occurrences: int
    label: str
    place: Callable[[], str]


def read_counts(path: FilePath, encoding: str) -> Iterator[CountLines]:
    check_readable(path)
    largest, total, rows = _Largest(0, "", str), 0.0, 0
    for lines, candidate in parallel_map(_read_chunk, read_chunks(path, encoding, _CHUNK_BYTES)):
        largest = max(largest, candidate, key=attrgetter("occurrences"))
        for _, counts in lines.rows:
            total, rows = total + counts.sum(dtype=np.float64), rows + len(counts)
        yield lines
    check_not_total(largest.label, largest.occurrences, total, rows, largest.place)


def _read_chunk(chunk: Chunk) -> tuple[CountLines, _Largest]:
    raw = chunk.load()
    text = clean_lines(chunk)
    if BOM_UTF8 in raw:  # past the start of the file it belongs to a word, even at the start of a line
        text = with_newlines(raw.removeprefix(BOM_UTF8) if chunk.is_first else raw) + b"\n"
    data = np.frombuffer(text, np.uint8)
    separators = find_separators(data)
    starts, ends, lengths, counts = np.empty((4, len(separators)), np.int64)
    lines, words, is_sound = _split(data, separators, starts, ends, lengths, counts)
    if not is_sound:
        raise InputError(
            f"{locate(chunk, lines)}: expected 1 to {MAX_ORDER} words and then a whole number of at most {_DIGITS} "
            f"digits, not {quote(text.splitlines()[lines])}"
        )
    table, ids = WordTable(words, len(data)), np.empty(words, np.uint32)
    look_up(table.address, data.ctypes.data, len(data), starts[:words], ends[:words], ids)
    lengths, counts, rows = lengths[:lines], counts[:lines], []
    firsts = np.cumsum(lengths) - lengths
    for length in np.flatnonzero(np.bincount(lengths * (counts > 0), minlength=1)[1:]) + 1:
        chosen = np.flatnonzero((lengths == length) & (counts > 0))
        rows.append((ids.take(firsts[chosen, None] + np.arange(length)), counts[chosen]))
    largest = _Largest(0, "", str)
    if rows:
        line = int(counts.argmax())
        label = text[starts[firsts[line]] : ends[firsts[line] + lengths[line] - 1]].decode()
        largest = _Largest(int(counts[line]), label, partial(locate, chunk, line))
    return CountLines(copy_words(table), rows), largest


def write_counts(path: FilePath, words: Vocabulary, trie: Trie, count: np.ndarray) -> None:
    """Order by order, with the words first and in the order of their ids, so that reading gives the same ids."""
    seen = np.flatnonzero(np.diff(count[: len(words)] > 0, prepend=False, append=False)).reshape(-1, 2).tolist()
    sections = [HeadedLines(b"", 1, range(*ends)) for ends in seen]
    sections += [
        HeadedLines(b"", order, range(*trie.starts[order - 1 : order + 1])) for order in range(2, trie.order + 1)
    ]
    common = _cells(np.arange(_COMMON))

    def numbers(order: int, span: slice) -> tuple[np.ndarray, np.ndarray]:
        cells = common.take(np.minimum(count[span], _COMMON - 1).astype(np.intp), axis=1)
        large = np.flatnonzero(count[span] >= _COMMON)
        cells[:, large] = _cells(count[span][large])
        return np.empty((2, 0), np.uint64), cells

    if count[: len(words)].max() >= 10**_DIGITS:
        raise InputError(f"a count has more than {_DIGITS} digits, which a count file cannot hold")
    write_sections(path, words, trie, sections, b"", numbers)


def _cells(counts: np.ndarray) -> np.ndarray:
    """As `formats/arpa/lines.py` holds fields."""
    cells = counts.astype("S16").view(np.uint8).reshape(-1, 16)
    cells[:, -1] = np.count_nonzero(cells, axis=1)
    return np.ascontiguousarray(cells.view(np.uint64).T)


@kernel(_nrt=False)
def _split(
    data: np.ndarray,
    separators: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int, bool]:
    """Find each word, and each line's number of words and count. Returns how many of both, up to any unsound line."""
    line = words = fields = start = 0
    for separator in separators:
        end = np.int64(separator)
        if end > start:
            starts[words + fields], ends[words + fields] = start, end
            fields += 1
            if end - start > MAX_TOKEN_BYTES:
                return line, words, False
        start = int(end) + 1
        if data[end] == NEWLINE:
            count, length = 0, max(fields - 1, 0)
            if fields:
                first, last = starts[words + length], ends[words + length]
                if not 0 < length <= MAX_ORDER or last - first > _DIGITS:
                    return line, words, False
                for place in range(first, last):
                    if not _ZERO <= data[place] <= _ZERO + 9:
                        return line, words, False
                    count = 10 * count + data[place] - _ZERO
            lengths[line], counts[line] = length, count
            line, words, fields = line + 1, words + length, 0
    return line, words, True
