"""Writing a table as an ARPA file, in the one layout that the strictest readers accept."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.arpa.lines import Spellings, format_lines, number_cells, room_for
from dirigram.formats.atomic import atomic_path
from dirigram.ids import UNK
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map, thread_count
from dirigram.tables.rows import rows_of
from dirigram.tables.trie import Trie, TrieTable
from dirigram.text.blocks import MAX_TOKEN_BYTES
from dirigram.text.compression import compression_of
from dirigram.text.vocabulary import CAPITAL_UNK, Vocabulary

_TASK_LINES = 1 << 15
_TASK_BYTES = 4 << 20  # more than the longest line: 32 words of 64 KiB
_MOST_THREADS = 4  # they format as fast as one thread can write, and each holds buffers
_TASKS_PER_RELEASE = 8
_SEPARATOR = re.compile(rb"[ \t\r\n\0]")


class HeadedLines(NamedTuple):
    """A heading, and a line for each of some nodes of one order."""

    heading: bytes
    order: int
    nodes: range


def write_arpa(path: str | os.PathLike[str], vocabulary: Vocabulary, table: TrieTable) -> None:
    counts, starts = [count for count in table.trie.sizes if count], table.trie.starts
    if len(counts) == 1 < table.order:
        counts.append(0)  # KenLM loads no file without a section of bigrams
    header = b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % pair for pair in enumerate(counts, 1))
    orders = range(1, len(counts) + 1)
    sections = [
        HeadedLines(b"\n\\%d-grams:\n" % order, order, range(*starts[order - 1 : order + 1])) for order in orders
    ]

    def numbers(order: int, span: slice) -> tuple[np.ndarray, np.ndarray]:
        backoff = table.backoff[span if order < len(counts) else slice(0)]
        return number_cells(table.logp[span], 0.0), number_cells(backoff, np.inf)

    sections.insert(0, HeadedLines(header, 1, range(0)))
    write_sections(path, _as_spelled(vocabulary), table.trie, sections, b"\n\\end\\\n", numbers)


def write_sections(
    path: str | os.PathLike[str],
    vocabulary: Vocabulary,
    trie: Trie,
    sections: list[HeadedLines],
    ending: bytes,
    numbers: Callable[[int, slice], tuple[np.ndarray, np.ndarray]],
) -> None:
    """Write a file atomically, compressed if its ending says so, or to standard output as ``-``.

    `numbers` gives the cells before and after the words of some nodes of an order. Memory does not grow with the number
    of n-grams. Each part is compressed by the thread that formats it.
    """
    _check_words(vocabulary)
    spellings, compression = Spellings.of(vocabulary), compression_of(path)
    threads = thread_count() if compression else min(thread_count(), _MOST_THREADS)
    packed: Any = compression.compress if compression else memoryview

    def lines(order: int, nodes: range) -> Iterable[bytes]:
        """Lines of very long words are left to be formatted, a few at a time, as they are written."""
        columns = rows_of(trie, np.arange(nodes.start, nodes.stop), order).T
        room = room_for(columns, spellings)
        if room > _TASK_BYTES and len(nodes) > 1:
            halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
            return chain.from_iterable(lines(order, half) for half in halves)
        return [packed(format_lines(columns, *numbers(order, slice(nodes.start, nodes.stop)), spellings, room).data)]

    total = sum(len(section.nodes) for section in sections)
    bar = progress(description=f"writing {os.fspath(path)}", total=total, unit=" n-grams")
    with _destination(path) as file, bar:
        for heading, order, nodes in sections:
            file.write(heading and packed(heading))
            tasks = [nodes[start : start + _TASK_LINES] for start in range(0, len(nodes), _TASK_LINES)]
            for number, parts in enumerate(parallel_map(partial(lines, order), tasks, threads)):
                for text in parts:
                    file.write(text)
                if number % _TASKS_PER_RELEASE == 0:
                    trie.release()
                    # New pages start for the disk, and old ones are free to be used again, which is far cheaper.
                    with suppress(AttributeError, OSError):  # not on every system, and not for a pipe
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                bar.update(len(tasks[number]))
        file.write(ending and packed(ending))
    trie.release()


@contextmanager
def _destination(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    if os.fspath(path) == "-":
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "wb", closefd=False) as file:
            yield file
    else:
        with atomic_path(path) as temporary, open(temporary, "wb") as file:
            yield file


def _as_spelled(vocabulary: Vocabulary) -> Vocabulary:
    """With the unknown word as the model's own file had it, unless another word has that spelling."""
    if not vocabulary.capital_unk or vocabulary.find([CAPITAL_UNK])[0] != UNK:
        return vocabulary
    blob = vocabulary.blob.copy()
    blob[vocabulary.offsets[UNK] : vocabulary.offsets[UNK + 1]] = list(CAPITAL_UNK.encode())
    return Vocabulary(blob, vocabulary.offsets)


def _check_words(vocabulary: Vocabulary) -> None:
    if found := _SEPARATOR.search(vocabulary.blob.data):
        word = vocabulary.word_at(found.start())
        held = "a NUL" if found[0] == b"\0" else "white space"
        raise InputError(f"the word {word[:80]!r} holds {held}, which this format cannot express; save a model as .dgm")
    for word_id in np.flatnonzero(np.diff(vocabulary.offsets) > MAX_TOKEN_BYTES).tolist():
        raise InputError(f"the word {vocabulary.word(word_id)[:20]!r}... is over ARPA's 64 KiB; save as .dgm")
