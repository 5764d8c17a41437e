"""Writing a table as an ARPA file, in the one layout that the strictest readers accept."""

import os
import re
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.arpa_lines import Spellings, format_lines, room_for
from dirigram.formats.atomic import atomic_path
from dirigram.formats.pages import release
from dirigram.ngram.rows import rows_of
from dirigram.ngram.table import Table
from dirigram.progress import progress
from dirigram.text.files import COMPRESSED_ENDINGS
from dirigram.text.vocabulary import Vocabulary
from dirigram.threads import parallel_map, thread_count

_TASK_LINES = 1 << 15
_TASK_BYTES = 4 << 20  # more than the longest line: 32 words of 64 KiB
_MOST_THREADS = 4  # they format as fast as one thread can write, and each holds buffers
_TASKS_PER_RELEASE = 8
_SEPARATOR = re.compile(rb"[ \t\r\n]")


def write_arpa(path: str | os.PathLike[str], vocabulary: Vocabulary, table: Table) -> None:
    """Write the file atomically, compressed if its ending says so. Memory does not grow with the number of n-grams."""
    _check_words(vocabulary)
    counts = [count for count in table.trie.sizes if count]
    spellings, threads = Spellings.of(vocabulary), min(thread_count(), _MOST_THREADS)

    def lines(order: int, nodes: range) -> Iterable[np.ndarray]:
        """Lines of very long words are left to be formatted, a few at a time, as they are written."""
        span = slice(nodes.start, nodes.stop)
        columns = rows_of(table.trie, np.arange(nodes.start, nodes.stop), order).T
        room = room_for(columns, spellings)
        if room > _TASK_BYTES and len(nodes) > 1:
            halves = nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :]
            return chain.from_iterable(lines(order, half) for half in halves)
        backoff = table.backoff[span if order < len(counts) else slice(0)]
        return [format_lines(columns, table.logp[span], backoff, spellings, room)]

    compressed = os.fspath(path).lower().endswith(COMPRESSED_ENDINGS)
    bar = progress(description=f"writing {os.fspath(path)}", total=sum(counts), unit=" n-grams")
    with atomic_path(path) as temporary, _open(temporary, compressed) as file, bar:
        file.write(b"\\data\\\n" + b"".join(b"ngram %d=%d\n" % pair for pair in enumerate(counts, 1)))
        for order in range(1, len(counts) + 1):
            file.write(b"\n\\%d-grams:\n" % order)
            nodes = range(*table.trie.starts[order - 1 : order + 1])
            tasks = [nodes[start : start + _TASK_LINES] for start in range(0, len(nodes), _TASK_LINES)]
            for number, parts in enumerate(parallel_map(partial(lines, order), tasks, threads)):
                for text in parts:
                    file.write(text.data)
                if number % _TASKS_PER_RELEASE == 0:
                    release(table.logp)
                    if hasattr(os, "posix_fadvise") and not compressed:
                        # New pages start for the disk, and old ones are free to be used again, which is far cheaper.
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                bar.update(len(tasks[number]))
        file.write(b"\n\\end\\\n")
    release(table.logp)


def _open(path: os.PathLike[str], compressed: bool) -> BinaryIO:
    if not compressed:
        return open(path, "wb")
    from xopen import xopen

    kind: Any = os.fspath(path).lower().rpartition(".")[2]
    return xopen(path, "wb", format=kind, threads=max(2, thread_count()))  # on one thread, xz writes other bytes


def _check_words(vocabulary: Vocabulary) -> None:
    if found := _SEPARATOR.search(vocabulary.blob.data):
        word = vocabulary.word(int(np.searchsorted(vocabulary.offsets, found.start(), side="right")) - 1)
        raise InputError(f"the word {word[:80]!r} holds white space, which ARPA cannot express; save as .dgm")
