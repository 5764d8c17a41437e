"""Telling treebanks from each other and from plain text, so that one given in the wrong place is named."""

import re
from collections.abc import Iterable

CONLLU, TREES, ARPA = "CoNLL-U", "bracketed trees", "an ARPA model"

_STARTS = {
    CONLLU: re.compile(r"[0-9]+([-.][0-9]+)?(\t[^\t]*){9}|# ?((sent_id|text|global\.columns) ?=|newdoc\b|newpar\b)"),
    TREES: re.compile(r"\( ?([A-Z][\w-]* ?)?\([A-Z][\w$=-]*( +\(| [^\s()]+\)|\s*$)"),
    ARPA: re.compile(r"\\data\\\s*$"),
}
_READERS = {CONLLU: "`dirigram tagger`", TREES: "`dirigram parser train` or `eval`", ARPA: "`dirigram score`"}


def format_of(lines: Iterable[str]) -> str | None:
    """The format that the lines show, up to the first that is neither blank nor a comment. None is plain text."""
    for line in lines:
        for name, start in _STARTS.items():
            if start.match(line):
                return name
        if line.strip() and not line.startswith("#"):
            break
    return None


def format_hint(found: str | None, expected: str | None = None) -> str:
    """The end of a message about a file in another format than the expected one; otherwise empty."""
    return "" if found is None or found == expected else f"; the file holds {found}, for {_READERS[found]}"
