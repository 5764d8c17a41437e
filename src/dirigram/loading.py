"""`dirigram.load`: whichever model a file holds."""

import os
from importlib import import_module
from typing import Any

from dirigram.lm.budgets import Folder, Memory, budgeted
from dirigram.lm.files import stored_kind
from dirigram.lm.loading import load_language_model

_OTHER_KINDS = {"tagger": ("dirigram.tagging.tagger", "Tagger"), "parser": ("dirigram.parsing.parser", "Parser")}


def load(
    path: str | os.PathLike[str],
    *,
    encoding: str = "utf-8",
    verify: bool = True,
    memory: Memory = None,
    temp_dir: Folder = None,
) -> Any:
    """The language model in a `.dgm`, ARPA or KenLM file, or the tagger or parser in a `.dgm` file. It runs no code.

    `encoding` is that of an ARPA file. With `verify=False`, a `.dgm` language model is mapped without being read, so it
    opens at once, and damage to it goes unnoticed. `memory` bounds what reading takes, such as "4G"; an ARPA model
    that is larger goes into files in `temp_dir`, and is mapped from there.
    """
    if (kind := stored_kind(path)) in _OTHER_KINDS:
        module, name = _OTHER_KINDS[kind]
        return getattr(import_module(module), name).load(path)
    with budgeted(memory, temp_dir):
        return load_language_model(path, encoding, verify)
