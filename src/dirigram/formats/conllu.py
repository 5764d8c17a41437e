"""CoNLL-U, the format of Universal Dependencies treebanks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from sys import intern

from dirigram.errors import InputError
from dirigram.formats.annotated import CONLLU, format_hint, format_of

TAG_COLUMNS = {"upos": 3, "xpos": 4}
_FIELDS = 10
_FORM = 1
_RANGE_OR_EMPTY_NODE = re.compile(r"[0-9]+[-.][0-9]+")


@dataclass
class ConlluSentence:
    """The lines of one sentence. `rows` holds the fields of its syntactic words, by their place in `lines`."""

    first_line: int
    lines: list[str]
    rows: dict[int, list[str]]

    @classmethod
    def from_text(cls, number: int, text: str, words: Sequence[str]) -> "ConlluSentence":
        """A sentence with the comments that Universal Dependencies requires. The words are parts of the text."""
        lines, rows, end = [f"# sent_id = {number}", f"# text = {text}"], {}, 0
        for place, word in enumerate(words, 1):
            end = text.find(word, end) + len(word)
            joined = bool(text[end : end + 1].strip())
            rows[len(lines)] = [str(place), word, *["_"] * (_FIELDS - 3), "SpaceAfter=No" if joined else "_"]
            lines.append("")
        return cls(1, lines, rows)

    @property
    def words(self) -> list[str]:
        return [fields[_FORM] for fields in self.rows.values()]

    def with_tags(self, tags: Sequence[str], column: str) -> str:
        """The sentence's text with one column replaced, and the blank line that ends it."""
        lines, at = self.lines.copy(), TAG_COLUMNS[column]
        for (place, fields), tag in zip(self.rows.items(), tags, strict=True):
            lines[place] = "\t".join([*fields[:at], tag, *fields[at + 1 :]])
        return "\n".join(lines) + "\n\n"


def _add_line(sentence: ConlluSentence, line: str, source: str) -> None:
    """Comments, multiword ranges and empty nodes are kept, but are not words."""
    if line[0] != "#":
        fields, problem = line.rstrip(" \t").split("\t"), ""
        if len(fields) != _FIELDS:
            problem = f"CoNLL-U has {_FIELDS} fields separated by tabs, but this line has {len(fields)}: {line[:60]!r}"
            problem += format_hint(format_of([line]), CONLLU)
        elif fields[0] == str(len(sentence.rows) + 1):
            sentence.rows[len(sentence.lines)] = fields
            problem = "" if fields[_FORM] else "the word form is empty"
        elif not _RANGE_OR_EMPTY_NODE.fullmatch(fields[0]):
            hint = "; a blank line must end each sentence" if fields[0] == "1" else ""
            problem = f"expected word {len(sentence.rows) + 1}, found the id {fields[0][:20]!r}{hint}"
        if problem:
            raise InputError(f"{source}, line {sentence.first_line + len(sentence.lines)}: {problem}")
    sentence.lines.append(line)


def read_batches(runs: Iterable[list[str]], source: str) -> Iterator[list[ConlluSentence]]:
    """For each run of lines, the sentences that end in it. So a pipe's sentences come as soon as they are whole."""
    sentence = ConlluSentence(1, [], {})
    for lines in chain(runs, [[""]]):
        batch = []
        for line in lines:
            if line.strip(" \t"):
                _add_line(sentence, line, source)
                continue
            if sentence.lines:
                batch.append(sentence)
            sentence = ConlluSentence(sentence.first_line + len(sentence.lines) + 1, [], {})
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
