"""From KenLM's reversed trie to the plain one, whose n-grams can be walked."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, NEVER
from dirigram.runtime.jit import kernel
from dirigram.runtime.threads import parallel_map
from dirigram.tables.assembly import Assembly, Attached, RepeatedNgram
from dirigram.tables.kenlm import packed
from dirigram.tables.kenlm.record import DAMAGED, as_float, level_of, our_id, view
from dirigram.tables.links import SPAN
from dirigram.tables.trie import TrieTable


class _Records(NamedTuple):
    """Those of one order, unpacked."""

    word: np.ndarray  # our id of the n-gram's first word
    logp: np.ndarray
    backoff: np.ndarray
    children: np.ndarray  # how many


def listed(address: int, counts: tuple[int, ...], file_ids: np.ndarray) -> TrieTable:
    """`file_ids` has the file's id for each of ours. Records that do not make a trie raise ValueError."""
    records = _unpacked(address, 1, counts[0])
    logp = records.logp[file_ids]
    logp[BOS] = NEVER
    assembly, words = Assembly(logp, records.backoff[file_ids], counts[1:]), [records.word]
    suffixes: list[np.ndarray] = []

    def attach(start: int) -> tuple[int, Attached]:
        span, columns = slice(start, start + SPAN), []
        nodes = numbers = np.arange(*span.indices(len(records.word)))
        for word, suffix in zip(words[:0:-1], suffixes[::-1], strict=True):
            columns.append(word.take(nodes))
            nodes = suffix.take(nodes)
        rows = np.stack([*columns, words[0].take(nodes)]).T
        return 0, assembly.attach(rows, records.logp[span], records.backoff[span], numbers)

    try:
        for order, count in enumerate(counts[1:], 2):
            if records.children.sum(dtype=np.int64) != count:
                raise ValueError(DAMAGED)
            parents = np.arange(len(records.word), dtype=np.min_scalar_type(len(records.word)))
            suffixes.append(parents.repeat(records.children))
            words.append((records := _unpacked(address, order, count)).word)
            assembly.add_order(parallel_map(attach, range(0, count, SPAN)))
        return assembly.table()
    except RepeatedNgram:
        raise ValueError(DAMAGED) from None


def _unpacked(address: int, order: int, count: int) -> _Records:
    records = _Records(*(np.empty(count, dtype) for dtype in (np.uint32, np.float32, np.float32, np.int32)))
    if not all(parallel_map(partial(_unpack, address, order, records), range(0, count, SPAN))):
        raise ValueError(DAMAGED)
    return records


@kernel
def _unpack(address: int, order: int, records: _Records, start: int) -> bool:
    """Fill in a span of the records. Returns whether their words and numbers are possible."""
    file = view(address)
    level, sound = level_of(file, order), True
    for record in range(start, min(start + SPAN, len(records.word))):
        if order == 1:
            word = record
            logp, backoff, _, size = packed.unigram(file, record)
        else:
            word = packed.word_at(file, level, record)
            logp, backoff = packed.values(file, level, order, record)
            size = packed.children(file, level, order, record)[1] if order < file.order else 0
        sound &= (word < file.words) & (as_float(logp) < np.inf) & (as_float(backoff) < np.inf)
        records.word[record], records.children[record] = our_id(file, word), size
        records.logp[record], records.backoff[record] = as_float(logp), as_float(backoff) + np.float32(0)  # not -0.0
    return sound
