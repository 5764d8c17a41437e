"""What each output of an acoustic model spells."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.text.tokenizers import VISIBLE_SPACE, utf8

_BLANKS = "", "<blank>", "<blk>", "<ctc_blank>", "[blank]", "<pad>", "[pad]", "<eps>", "<epsilon>", "_"
_BOUNDARIES = " ", "|", "<space>", "[space]", VISIBLE_SPACE
_MARKER = re.compile(r"<[^<>]+>|\[[^\[\]]+\]|⁇")  # such as <s> and [UNK]
_BYTE = re.compile(r"<0[xX]([0-9A-Fa-f]{2})>")


class Labels:
    """The labels in the order of the columns, read by the conventions of pyctcdecode, Hugging Face and torchaudio.

    Attributes:
        names: The labels as they were given, and a last one for the blank if that was left out.
        letters: The UTF-8 that each adds to a word.
        opens: Whether each ends the word before it. If there is no word boundary, every label is a word.
        separator: What stands between the words of a transcript.
    """

    def __init__(self, labels: Iterable[str] | Mapping[str, int], blank: int | None = None) -> None:
        self.names = names = in_column_order(labels)
        lowered = [name.lower() for name in names]
        if blank is None:
            blanks = [*_BLANKS, "-"] if names[:2] == ["-", "|"] else _BLANKS  # torchaudio's
            blank = next((lowered.index(name) for name in blanks if name in lowered), len(names))
        self.blank = whole_number("blank", blank, 0, len(names))
        self.blank_is_added = self.blank == len(names)
        names += [""] * self.blank_is_added
        self.are_subwords = any(name.startswith((VISIBLE_SPACE, "##")) and name.strip("#▁") for name in names)
        self.have_bytes = any(map(_BYTE.fullmatch, names))
        self._continuing = self.are_subwords and not any(name.startswith(VISIBLE_SPACE) for name in names)
        boundaries = (" ", VISIBLE_SPACE) if self.are_subwords else _BOUNDARIES
        self._boundary = next((name for name in boundaries if name in lowered), None)
        read = [(False, b"") if place == self.blank else self._read(name) for place, name in enumerate(names)]
        self.opens, self.letters = [opens for opens, _ in read], [letters for _, letters in read]
        self.have_boundary, self.separator = any(self.opens), " "
        if not any(self.letters):
            raise InputError(f"none of the labels spells anything: {names!r:.80}")
        if not self.have_boundary:
            self.opens = list(map(bool, self.letters))
            self.separator = "" if all(len(text) <= 1 for text in self.texts) else " "
        self._spelled = [b" " * opens + letters for opens, letters in zip(self.opens, self.letters, strict=True)]

    def _read(self, name: str) -> tuple[bool, bytes]:
        if name.lower() == self._boundary:
            return True, b""
        if byte := _BYTE.fullmatch(name):
            letters = bytes.fromhex(byte[1])
            return letters.isspace(), letters.strip()
        if _MARKER.fullmatch(name) or not name:
            return False, b""
        if self._continuing:
            opens, text = not name.startswith("##"), name.removeprefix("##")
        else:
            opens, text = name.startswith((VISIBLE_SPACE, " ")), name.lstrip(VISIBLE_SPACE + " \t\n\r")
        if len(utf8(text).split()) > 1 or utf8(text[-1:]).isspace():
            raise InputError(f"the label {name!r:.60} has a space after its start; a label is part of one word")
        return opens or not text, utf8(text)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def texts(self) -> list[str]:
        """`letters` as strings. One that is only part of a character is empty."""
        return [letters.decode(errors="ignore") for letters in self.letters]

    def words(self, text: str) -> list[str]:
        """The words of a transcript."""
        words = [word.decode() for word in utf8(text).split()]
        return words if self.separator else list("".join(words))

    def transcript(self, labels: Iterable[int]) -> str:
        words = b"".join(map(self._spelled.__getitem__, labels)).split()
        return self.separator.encode().join(words).decode(errors="replace")


def in_column_order(labels: Any) -> list[str]:
    if isinstance(labels, Mapping):
        if set(map(repr, map(_number, labels.values()))) != set(map(repr, range(len(labels)))):
            raise InputError(
                f"a dict of labels gives each its column, from 0 to {len(labels) - 1}, as tokenizer.get_vocab() does; "
                f"this one is {labels!r:.80}"
            )
        labels = sorted(labels, key=labels.__getitem__)
    if isinstance(labels, str | bytes | Set) or not isinstance(labels, Iterable):
        raise InputError(f"give the labels as a list in the order of the columns, not as {labels!r:.60}")
    names = list(labels)
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise InputError(f"a label is a string, not {wrong[0]!r:.60}")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"the label {str(repeated[0])!r:.60} is listed twice")
    return list(map(str, names))


def _number(value: Any) -> Any:
    return value.__index__() if hasattr(value, "__index__") else None
