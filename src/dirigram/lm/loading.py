"""Language models from files and from their trees."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from dirigram.errors import InputError
from dirigram.formats.container import MAGIC, Tree, read_model, refusing_damage
from dirigram.text.files import check_readable

if TYPE_CHECKING:
    from dirigram.lm.model import LanguageModel

_KINDS = {
    "back-off": ("dirigram.lm.backoff", "BackoffModel"),
    "classes": ("dirigram.lm.classes", "ClassModel"),
    "open-vocabulary": ("dirigram.lm.open_vocabulary", "OpenVocabularyModel"),
}


def model_from_tree(tree: Tree) -> LanguageModel:
    module, name = _KINDS[tree["kind"]]
    return getattr(import_module(module), name)._from_tree(tree)


def _is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file is in our own format. A pipe is not looked at, since that would use up its start."""
    check_readable(path)
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def stored_kind(path: str | os.PathLike[str]) -> str | None:
    """The kind of model in a `.dgm` file, or None for any other file."""
    return read_model(path, verify=False)["kind"] if _is_model_file(path) else None


def load_language_model(path: str | os.PathLike[str], encoding: str = "utf-8") -> LanguageModel:
    if not _is_model_file(path):
        from dirigram.formats.arpa import read_arpa
        from dirigram.lm.backoff import BackoffModel
        from dirigram.text.tokenizers import Tokenizer

        try:
            words, table = read_arpa(path, encoding)
        except InputError as error:
            if os.fspath(path).endswith(".dgm") and f"{path} is not an ARPA file" in str(error):
                raise InputError(f"{path} is not a dirigram model file, or its start is damaged ({error})") from None
            raise
        return BackoffModel(words, Tokenizer(), table)
    status = os.stat(path)  # before the reading, so that a change in between shows as one
    with ThreadPoolExecutor(1) as pool:  # another core checks the file while this one imports Numba
        reading = pool.submit(read_model, path)
        import_module("dirigram.lm.backoff")
    tree = reading.result()
    if tree["kind"] not in _KINDS:
        raise InputError(f"{path} holds a {tree['kind']!r} model, not a language model that this dirigram knows")
    with refusing_damage(path):
        model = model_from_tree(tree)
    model._file = Path(path).absolute(), status
    return model
