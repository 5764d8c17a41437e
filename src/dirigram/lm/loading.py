"""A language model from a file of any format."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dirigram.lm.files import load_parts
from dirigram.runtime.paging import pager
from dirigram.text.files import FilePath

if TYPE_CHECKING:
    from dirigram.lm.model import LanguageModel


def load_language_model(path: FilePath, encoding: str = "utf-8", verify: bool = True) -> LanguageModel:
    parts = load_parts(path, encoding, verify)
    if budget := pager.get():
        budget.make_room(len(parts.words))
    from dirigram.lm.model import LanguageModel  # only now, so that the file is checked during the slow imports

    return LanguageModel(parts)
