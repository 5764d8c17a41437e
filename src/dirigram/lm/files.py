"""Language models to and from files. Importing this does not import Numba."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dirigram.checks import check_flags
from dirigram.errors import InputError
from dirigram.formats.atomic import Revision, editing, revisions_of
from dirigram.formats.container import MAGIC, read_model, refusing_damage, write_model
from dirigram.formats.endings import ARPA, DGM, format_named, is_dgm
from dirigram.formats.kenlm.style import kenlm_style
from dirigram.formats.overwriting import same_file
from dirigram.tables.kenlm.layout import MAGIC as KENLM_MAGIC
from dirigram.tables.kenlm.layout import Layout
from dirigram.text.files import FilePath, check_readable

if TYPE_CHECKING:
    from dirigram.lm.parts import Parts
    from dirigram.tables.table import Table

USER_MODEL = "user"  # the kind of the file that an adapter saves


def _starts_with(path: FilePath, magic: bytes) -> bool:
    """A pipe is not looked at, since that would use up its start."""
    check_readable(path)
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(magic)) == magic


def stored_kind(path: FilePath) -> str | None:
    """The kind of model in a `.dgm` file, or None for any other file."""
    return read_model(path, verify=False)["kind"] if _starts_with(path, MAGIC) else None


def _load_arpa(path: FilePath, encoding: str) -> Parts:
    from dirigram.backoff.model import Backoff
    from dirigram.counts.sorted_tables import assembly_within_budget
    from dirigram.formats.arpa import read_arpa
    from dirigram.lm.parts import Parts
    from dirigram.text.tokenizers import Tokenizer

    try:
        words, table = read_arpa(path, encoding, assembly_within_budget)
    except InputError as error:
        if is_dgm(path) and f"{path} is not an ARPA file" in str(error):
            raise InputError(f"{path} is not a dirigram model file, or its start is damaged ({error})") from None
        raise
    return Parts(Backoff(words, Tokenizer(), table))


def _load_kenlm(path: FilePath) -> Parts:
    from dirigram.backoff.model import Backoff
    from dirigram.formats.kenlm.reader import read_kenlm
    from dirigram.lm.parts import Parts
    from dirigram.text.tokenizers import Tokenizer

    file = Revision(Path(path).absolute(), os.stat(path))
    words, table = read_kenlm(path)
    return Parts(Backoff(words, Tokenizer(), table), file=file)


def load_parts(path: FilePath, encoding: str = "utf-8", verify: bool = True) -> Parts:
    if not _starts_with(path, MAGIC):
        return _load_kenlm(path) if _starts_with(path, KENLM_MAGIC) else _load_arpa(path, encoding)
    status = os.stat(path)  # before the reading, so that a change in between shows as one
    with ThreadPoolExecutor(1) as pool:  # another core checks the file while this one imports Numba
        reading = pool.submit(copy_context().run, read_model, path, verify=verify, on_use="counts")
        from dirigram.lm.parts import KIND, OPEN, WITH_CLASSES, Parts
    tree = reading.result()
    if tree["kind"] == USER_MODEL:
        raise InputError(f"{path} holds a user model; load the trained model, and use lm.adapt(saved=...) or --user")
    if tree["kind"] not in (KIND, WITH_CLASSES, OPEN):
        raise InputError(f"{path} holds a {tree['kind']!r} model, not a language model that this dirigram knows")
    with refusing_damage(path):
        return replace(Parts.from_tree(tree, verify), file=Revision(Path(path).absolute(), status))


def saved_at(parts: Parts, path: FilePath) -> Parts:
    """The model, knowing the file that has just been written for it."""
    return parts if format_named(path) != DGM else replace(parts, file=Revision(Path(path).absolute(), os.stat(path)))


def check_compact(compact: bool, path: FilePath | None) -> None:
    check_flags(compact=compact)
    if compact and path is not None and not is_dgm(path):
        raise InputError(f"only a .dgm file can be compact, and {os.fspath(path)!r} has another ending")


def save_parts(
    parts: Parts, path: FilePath, counts: bool = True, style: Layout | None = None, compact: bool = False
) -> None:
    """A file that is edited in place stays compact, or keeps its KenLM structure unless `style` gives another."""
    if (old := _table_replaced(parts, path)) is not None:
        compact |= format_named(path) == DGM and old.info().get("format") == "compact"
        if style is None and hasattr(old, "layout"):
            style = replace(old.layout, counts=())
    if compact:
        from dirigram.lm.compacting import compact_parts

        parts = compact_parts(parts)
    with editing(parts.revision):
        if format_named(path) != DGM:
            _export(parts, path, style)
        else:
            write_model(path, parts.to_tree() if counts else _without_counts(parts.to_tree()))
            if parts.file and same_file(path, parts.file.path):
                parts.file.status, parts.file.is_reduced = os.stat(path), compact or not counts


def _table_replaced(parts: Parts, path: FilePath) -> Table | None:
    """The table of a binary file that the model was made from, if that is the file at `path`."""
    if format_named(path) == ARPA:
        return None
    if parts.file and same_file(path, parts.file.path):
        return parts.backoff.table
    return load_parts(path, verify=False).backoff.table if revisions_of(path) and os.path.isfile(path) else None


def _export(parts: Parts, path: FilePath, style: Layout | None) -> None:
    from dirigram.lm.needs import check_exportable, warn_of_tokenizer

    check_exportable(name := format_named(path), bool(parts.classes), bool(parts.speller))
    if name == ARPA:
        from dirigram.formats.arpa import write_arpa

        write_arpa(path, parts.words, parts.backoff.table.listed("writing ARPA"))
    else:
        from dirigram.formats.kenlm.writer import write_kenlm

        write_kenlm(path, parts.words, parts.backoff.table, style or kenlm_style())
    warn_of_tokenizer(parts, name, path)


def _without_counts(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: {} if key == "counts" and "table" in tree else _without_counts(node) for key, node in tree.items()}
    return tree
