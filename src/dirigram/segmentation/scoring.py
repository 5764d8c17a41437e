"""Segmented examples, and how well a segmentation agrees with them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.text.files import FilePath, check_readable, read_lines
from dirigram.text.reading import read_rows
from dirigram.text.sources import Reading, ending_of

Segmented = FilePath | Iterable[str | Sequence[str]]


@dataclass(frozen=True)
class SegmentationScores:
    """Shares from 0 to 1. A token is right if both its ends are; the two ends of a string count as no boundaries."""

    token_f1: float
    token_precision: float
    token_recall: float
    boundary_f1: float
    boundary_precision: float
    boundary_recall: float
    strings: int


def read_segmented(source: Segmented, encoding: str, field: str | None = None) -> list[list[str]]:
    """The pieces of each line or list. A line `walked<TAB>walk @@ed` is left out unless its morphs spell its word."""
    if isinstance(source, str | os.PathLike):
        source = _texts(source, encoding, field)
    if not isinstance(source, Iterable):
        raise InputError(f"segmented text is a file name, or an iterable of lines or of lists, not {source!r:.80}")
    return [pieces for pieces in map(_pieces, source) if pieces]


def _texts(path: FilePath, encoding: str, field: str | None) -> Iterable[Any]:
    """SIGMORPHON's files end in .tsv and have no header, so such a file is a table only if it has the field."""
    check_readable(path)
    if ending_of(path) == ".tsv":
        lines = list(read_lines(path, encoding))
        if field is None or not any(field in line.split("\t") for line in lines[:1]):
            return lines
    return (text for rows in read_rows(path, Reading(field, encoding, only_text=True)) for text in rows.texts)


def _pieces(item: str | Sequence[str]) -> list[str]:
    if not isinstance(item, str):
        if not isinstance(item, Sequence) or not all(isinstance(piece, str) for piece in item):
            raise InputError(f"a segmented string is a line with spaces or a list of strings, not {item!r:.80}")
        return " ".join(item).split()
    if "\t" not in item.strip():
        return item.replace(" @@", " ").split()
    word, morphs, *_ = item.strip().split("\t")
    pieces = morphs.replace(" @@", " ").split()
    return pieces if "".join(pieces) == word else []


def compare(found: Sequence[Sequence[str]], gold: Sequence[Sequence[str]]) -> SegmentationScores:
    """Two segmentations of the same strings, none of which is empty."""
    ours, theirs = (np.cumsum(np.fromiter(map(len, chain.from_iterable(side)), np.int64)) for side in (found, gold))
    is_shared = np.isin(np.union1d(ours, theirs), np.intersect1d(ours, theirs))
    tokens = int(np.count_nonzero(is_shared & np.append(True, is_shared[:-1])))
    boundaries = (count - len(gold) for count in (int(is_shared.sum()), len(ours), len(theirs)))
    return SegmentationScores(*_shares(tokens, len(ours), len(theirs)), *_shares(*boundaries), len(gold))


def _shares(right: int, found: int, wanted: int) -> tuple[float, float, float]:
    return 2 * right / max(found + wanted, 1), right / max(found, 1), right / max(wanted, 1)
