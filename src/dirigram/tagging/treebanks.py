"""Tagged sentences, from CoNLL-U files or from lists of (word, tag) pairs."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from dirigram.errors import InputError
from dirigram.formats.conllu import read_columns
from dirigram.text.files import FilePath, display_name, read_line_runs

TaggedSentences = FilePath | Iterable[os.PathLike[str] | Iterable[Sequence[str]]]


def _sentences(treebank: TaggedSentences, column: str, encoding: str) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    if isinstance(treebank, str | os.PathLike):
        yield from read_columns(read_line_runs(treebank, encoding), display_name(treebank), column)
        return
    if not isinstance(treebank, Iterable):
        raise InputError(f"a treebank is a CoNLL-U file or a list of tagged sentences, not {treebank!r:.60}")
    for number, item in enumerate(treebank, 1):
        if isinstance(item, os.PathLike):
            yield from _sentences(item, column, encoding)
        elif columns := _columns(item):
            yield columns
        else:
            hint = "; name files with pathlib.Path" if isinstance(item, str) else ""
            raise InputError(
                f"sentence {number} is not a list of (word, tag) pairs of non-empty strings: {item!r:.200}{hint}"
            )


def _columns(sentence: Any) -> tuple[Sequence[str], Sequence[str]] | None:
    """The words and the tags, if it is a list of pairs of strings. A string of two letters is no pair."""
    try:
        pairs = list(sentence)
        words, tags = zip(*pairs, strict=True) if pairs else ((), ())
        "".join(words + tags)
    except (TypeError, ValueError):
        return None
    return (words, tags) if str not in set(map(type, pairs)) and all(words) and all(tags) else None


def read_treebank(treebank: TaggedSentences, column: str, encoding: str) -> tuple[list[Sequence[str]], list[str]]:
    """The words of each sentence, and the tags of all of them."""
    sentences: list[Sequence[str]] = []
    tags: list[str] = []
    for words, their_tags in _sentences(treebank, column, encoding):
        if words:
            sentences.append(words)
            tags += their_tags
    if not sentences:
        raise InputError("the treebank has no sentences: it is empty, or it is an iterator that was already used")
    return sentences, tags
