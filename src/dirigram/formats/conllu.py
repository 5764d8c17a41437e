"""CoNLL-U, the format of Universal Dependencies treebanks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from sys import intern

from dirigram.errors import InputError

TAG_COLUMNS = {"upos": 3, "xpos": 4}
_FIELDS = 10
_FORM = 1
_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")
_FIRST_FIELD = re.compile(r"[0-9]+([-.][0-9]+)?\t")


@dataclass
class Sentence:
    """The lines of one sentence. `rows` holds the fields of its syntactic words, by their place in `lines`."""

    first_line: int
    lines: list[str]
    rows: dict[int, list[str]]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> "Sentence":
        rows = {place: [str(place + 1), word, *["_"] * (_FIELDS - 2)] for place, word in enumerate(words)}
        return cls(1, [""] * len(rows), rows)

    @property
    def words(self) -> list[str]:
        return [fields[_FORM] for fields in self.rows.values()]

    def with_tags(self, tags: Sequence[str], column: str) -> str:
        """The sentence's text with one column replaced, and the blank line that ends it."""
        lines, at = self.lines.copy(), TAG_COLUMNS[column]
        for (place, fields), tag in zip(self.rows.items(), tags, strict=True):
            lines[place] = "\t".join([*fields[:at], tag, *fields[at + 1 :]])
        return "\n".join(lines) + "\n\n"


def is_token_line(line: str) -> bool:
    """Whether a line is laid out as a CoNLL-U token, which a sentence of plain text is not."""
    return bool(_FIRST_FIELD.match(line)) and line.count("\t") >= _FIELDS - 1


def _add_line(sentence: Sentence, line: str, source: str) -> None:
    """Comments, multiword ranges and empty nodes are kept, but are not words."""
    if line[0] != "#":
        fields, problem = line.rstrip(" \t").split("\t"), ""
        if len(fields) != _FIELDS:
            problem = f"CoNLL-U has {_FIELDS} fields separated by tabs, but this line has {len(fields)}: {line[:60]!r}"
        elif fields[0] == str(len(sentence.rows) + 1):
            sentence.rows[len(sentence.lines)] = fields
            problem = "" if fields[_FORM] else "the word form is empty"
        elif not _RANGE_OR_EMPTY_NODE.fullmatch(fields[0]):
            hint = "; a blank line must end each sentence" if fields[0] == "1" else ""
            problem = f"expected word {len(sentence.rows) + 1}, found the id {fields[0][:20]!r}{hint}"
        if problem:
            raise InputError(f"{source}, line {sentence.first_line + len(sentence.lines)}: {problem}")
    sentence.lines.append(line)


def read_batches(runs: Iterable[list[str]], source: str) -> Iterator[list[Sentence]]:
    """For each run of lines, the sentences that end in it. So a pipe's sentences come as soon as they are whole."""
    sentence = Sentence(1, [], {})
    for lines in chain(runs, [[""]]):
        batch = []
        for line in lines:
            if line.strip(" \t"):
                _add_line(sentence, line, source)
                continue
            if sentence.lines:
                batch.append(sentence)
            sentence = Sentence(sentence.first_line + len(sentence.lines) + 1, [], {})
        yield batch


def read_columns(runs: Iterable[list[str]], source: str, column: str) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """The words and the tags of each sentence. Treebanks leave some words without XPOS, so there "_" is a tag."""
    at, missing = TAG_COLUMNS[column], {"", "_"} if column == "upos" else {""}
    seen: set[str] = set()
    for sentence in chain.from_iterable(read_batches(runs, source)):
        tags = [intern(fields[at].strip(" ")) for fields in sentence.rows.values()]
        if not missing.isdisjoint(tags):
            place = next(place for place, tag in zip(sentence.rows, tags, strict=True) if tag in missing)
            raise InputError(
                f"{source}, line {sentence.first_line + place}: {sentence.rows[place][_FORM][:60]!r} has no "
                f"{column.upper()} tag; --column (column=) chooses between upos and xpos"
            )
        seen.update(tags)
        yield tuple(map(intern, sentence.words)), tags
    if not seen:
        raise InputError(f"{source} holds no sentences")
    if seen == {"_"}:
        raise InputError(f"{source} has no XPOS tags; use --column upos (column='upos')")


def read_tagged(runs: Iterable[list[str]], source: str, column: str) -> list[list[tuple[str, str]]]:
    """The (word, tag) pairs of each sentence, as NLTK's taggers take them."""
    return [list(zip(*columns, strict=True)) for columns in read_columns(runs, source, column)]
