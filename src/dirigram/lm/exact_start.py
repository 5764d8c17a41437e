"""The probability that a file gives to `<s>`. No model predicts it, but KenLM scores it where a text has it."""

import os
import re
from contextlib import closing
from dataclasses import replace
from typing import Any

from dirigram.ids import BOS, NEVER
from dirigram.lm.files import load_parts
from dirigram.lm.parts import Parts
from dirigram.tables.table import Table
from dirigram.tables.trie import TrieTable
from dirigram.text.files import FilePath, read_lines

_START = re.compile(r"\s*([-+.\deE]+)\s+<s>(\s|$)")


def with_unigram(table: Table, word: int, logp: float) -> TrieTable:
    """The table with one unigram's log10 probability replaced."""
    plain = table.listed("setting a unigram")
    values = plain.logp.copy()
    values[word] = logp
    return TrieTable(plain.trie, values, plain.backoff)


def load_with_start(path: FilePath) -> Parts:
    """`load_parts`, which would give `<s>` of an ARPA file -99 whatever the file says."""
    parts = load_parts(path)
    if parts.file or not os.path.isfile(path):  # only a model from ARPA is not mapped from its file
        return parts
    lines: Any = read_lines(path)
    with closing(lines):
        start = next(filter(None, map(_START.match, lines)), None)
    table = with_unigram(parts.backoff.table, BOS, min(float(start[1]), 0) if start else NEVER)
    return Parts(replace(parts.backoff, table=table))
