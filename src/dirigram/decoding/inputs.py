"""The files of `dirigram decode`: labels, and arrays of frames."""

import json
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np

from dirigram.decoding.labels import Labels
from dirigram.errors import InputError
from dirigram.text.files import check_readable, display_name, read_lines


def read_labels(path: str) -> Any:
    """Hugging Face's vocab.json, pyctcdecode's alphabet.json, a JSON list, or lines of `label [column]`.

    Blank lines at the end are no labels, except that the first is the word boundary if it is a space and none came yet.
    """
    lines = [line.rstrip("\r\n") for line in read_lines(path, "utf-8")]
    try:
        stored = json.loads("".join(lines))
    except ValueError as error:
        if path.lower().endswith(".json"):
            raise InputError(f"{path} is not valid JSON: {error}") from None
    else:
        return stored["labels"] if isinstance(stored, dict) and isinstance(stored.get("labels"), list) else stored
    after = ""
    while lines and not lines[-1].strip():
        after = lines.pop()
    rows = [line.split() for line in lines]
    if all(len(row) == 2 and row[1].isdecimal() for row in rows):
        return {label: int(column) for label, column in rows}
    names = [line.strip() or line[:1] for line in lines]
    return [*names, " "] if after == " " and not Labels(names).have_boundary else names


@contextmanager
def _naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{display_name(path)} is not a .npy or .npz file of numbers: {error}") from None


def stored_strings(path: str, name: str) -> list[str] | None:
    """The "labels" or "refs" of a .npz file, if it has them."""
    if path == "-" or not zipfile.is_zipfile(path):
        return None
    with _naming_damage(path), np.load(path) as archive:
        return archive[name].tolist() if name in archive else None


def read_utterances(path: str) -> Iterator[np.ndarray]:
    """The arrays of a .npz file, or .npy arrays end to end. One with three axes is a batch."""
    check_readable(path)
    with _naming_damage(path):
        for array in _archived(path) if path != "-" and zipfile.is_zipfile(path) else _in_sequence(path):
            yield from array if array.ndim == 3 else [array]


def _in_sequence(path: str) -> Iterator[np.ndarray]:
    source: Any = nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")  # noqa: SIM115
    with source as file:
        while file.peek(1):
            yield np.lib.format.read_array(SimpleNamespace(read=file.read))  # NumPy would seek in a real file


def _archived(path: str) -> Iterator[np.ndarray]:
    """With "lengths", "logp" holds the utterances end to end, or as a padded batch."""
    with np.load(path) as archive:
        if not {"logp", "lengths"} <= archive.keys():
            yield from (np.asarray(archive[name]) for name in archive if name not in ("labels", "refs"))
            return
        logp, lengths = archive["logp"], archive["lengths"]
    if lengths.ndim == 1 and lengths.dtype.kind in "iu" and lengths.min(initial=0) >= 0:
        if logp.ndim == 2 and lengths.sum() == len(logp):
            yield from np.split(logp, np.cumsum(lengths))[:-1]
            return
        if logp.ndim == 3 and len(lengths) == len(logp) and lengths.max(initial=0) <= logp.shape[1]:
            yield from (padded[:length] for padded, length in zip(logp, lengths, strict=True))
            return
    raise InputError(f"the lengths in {path} do not fit its logp, which has the shape {logp.shape}")
