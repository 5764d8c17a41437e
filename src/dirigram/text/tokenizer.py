"""What every tokenizer offers, and the plainest one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from dirigram.errors import InputError
from dirigram.text.offsets import Span, located, shifted

VISIBLE_SPACE = "▁"

# Each pattern starts with a literal, which `re` finds many times faster than it tries every position.
_OPENING = re.compile(rb"\n(?:[ \t\v\f]*+<s>)++")
_CLOSING = re.compile(rb"</s>(?:[ \t\v\f]*+</s>)*+[ \t\v\f]*+$", re.MULTILINE)
_OPENING_TEXT = re.compile(r"(?:[ \t\v\f]*+<s>)*+")


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        excerpt = text[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{excerpt!a} is not valid Unicode; was it read with the wrong encoding?") from None


def one_line(sentence: str) -> str:
    return sentence.rstrip("\r\n").replace("\n", " ")


def unwrapped(data: bytes) -> bytes:
    return _CLOSING.sub(b"", _OPENING.sub(b"\n", b"\n" + data)[1:]) if b"<" in data and b"s>" in data else data


def without_markers(sentence: str) -> tuple[int, str]:
    """Where the text inside ``<s> ... </s>`` starts, and that text."""
    if "s>" not in sentence:
        return 0, sentence
    return next(_OPENING_TEXT.finditer(sentence)).end(), unwrapped(utf8(sentence)).decode()


class Tokenizer:
    """Splits at ASCII whitespace and changes nothing, as KenLM does. The others say where to add spaces."""

    name = "whitespace"
    subwords = False  # whether tokens are pieces that mark the gaps between words themselves
    lowercase = split_sentences = False

    def separate(self, data: bytes) -> bytes:
        """The same lines of UTF-8, with ASCII whitespace between their tokens."""
        return data

    def split(self, text: str) -> list[str]:
        """The tokens of one sentence."""
        return list(map(bytes.decode, self.separate(utf8(one_line(text))).split()))

    def spans(self, sentence: str) -> list[Span]:
        """The tokens of `split`, each with its start and end. This serves any tokenizer that only adds spaces."""
        start, text = without_markers(sentence)
        return shifted(located(self.split(text), text), start)

    def sentences(self, line: str) -> list[str]:
        """The sentences of one line, as they stand in it. There is at least one."""
        return [line]

    def split_following(self, text: str) -> list[str]:
        """The tokens of text that goes on from other text in its sentence."""
        return self.split(text)

    def split_context(self, text: str) -> list[str]:
        """The tokens of an unfinished sentence."""
        return self.split(text)

    def token(self, word: str) -> str:
        """How one token, or the beginning of one, is spelled in the vocabulary."""
        return word

    def id_token(self, number: int) -> str:
        """The token that an integer id stands for."""
        return str(number)

    def can_give(self, token: str) -> bool:
        """Whether splitting some text gives this token."""
        return self.split(token) == [token]

    def join(self, tokens: Iterable[str]) -> str:
        """Text that splits into these tokens."""
        return " ".join(tokens)

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name}

    @property
    def description(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<tokenizer {self.description}>"
