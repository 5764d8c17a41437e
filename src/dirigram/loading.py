"""`dirigram.load`: whichever model a file holds."""

import os
from importlib import import_module
from typing import Any

from dirigram.lm.budgets import Folder, Memory, budgeted
from dirigram.lm.files import stored_kind
from dirigram.lm.loading import load_language_model

_OTHER_KINDS = {"tagger": ("dirigram.tagging.tagger", "Tagger"), "parser": ("dirigram.parsing.parser", "Parser")}
_OTHER_KINDS["segmenter"] = "dirigram.segmentation.segmenter", "Segmenter"


def load(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    verify: bool = True,
    memory: Memory = None,
    temp_dir: Folder = None,
) -> Any:
    """Open a model file of any kind. It runs no code.

    Args:
        path: A `.dgm` file, an ARPA file (perhaps compressed) or a KenLM binary.
        encoding: That of an ARPA file.
        verify: Without it, a `.dgm` language model opens at once, unread, and damage to it goes unnoticed.
        memory: The most memory that reading may take, such as "4G". A larger ARPA model is mapped from files.
        temp_dir: The folder for those files.

    Returns:
        A `LanguageModel`, `Tagger`, `Parser` or `Segmenter`, whichever the file holds.
    """
    if (kind := stored_kind(path)) in _OTHER_KINDS:
        module, name = _OTHER_KINDS[kind]
        return getattr(import_module(module), name).load(path)
    with budgeted(memory, temp_dir):
        return load_language_model(path, encoding, verify)
