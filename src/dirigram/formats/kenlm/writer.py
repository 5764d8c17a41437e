"""Writing a model as a KenLM binary file."""

import os
import warnings
from dataclasses import replace

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path
from dirigram.tables.kenlm.layout import Layout
from dirigram.tables.kenlm.table import KenlmTable
from dirigram.tables.kenlm.words import hash_spelled
from dirigram.tables.kenlm.write_probing import write_probing
from dirigram.tables.kenlm.write_trie import write_trie
from dirigram.tables.table import Table
from dirigram.text.vocabulary import Vocabulary

_USUAL_MAX_ORDER = 6


def write_kenlm(path: str | os.PathLike[str], words: Vocabulary, table: Table, style: Layout) -> None:
    """Write the file atomically. `style` is its layout but for the counts."""
    if isinstance(table, KenlmTable) and replace(table.layout, counts=()) == style:
        with atomic_path(path) as temporary:
            temporary.write_bytes(table.data.data)
        return
    plain = table.listed("writing another kind of KenLM file")
    for place in np.flatnonzero(words.blob == 0)[:1]:
        word = words.word_at(int(place))
        raise InputError(f"the word {word[:80]!r} holds a NUL, which a KenLM file cannot express; save as .dgm")
    counts = tuple(filter(None, plain.sizes))
    layout = replace(style, counts=counts if len(counts) > 1 else (*counts, 0))
    if len(counts) > _USUAL_MAX_ORDER:
        message = (
            f"KenLM opens {path}, of order {len(counts)}, only if it was compiled with that KENLM_MAX_ORDER or more"
        )
        warnings.warn(message, stacklevel=4)
    hashes = np.empty(len(words), np.uint64)
    hash_spelled(words.blob, words.offsets, hashes)

    with atomic_path(path) as temporary:

        def write(offset: int, values: np.ndarray) -> None:
            with open(temporary, "r+b") as file:
                file.seek(offset)
                file.write(values.data)

        os.truncate(temporary, layout.end)
        write(0, np.frombuffer(layout.header(), np.uint8))
        in_order = words.select((write_trie if layout.is_trie else write_probing)(plain, hashes, layout, write))
        if layout.has_strings:
            write(layout.end, np.insert(in_order.blob, in_order.offsets[1:], 0))
