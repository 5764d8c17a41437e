"""Tokenizers. A model stores its own and applies it to every later query."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.text.sentencepiece_file import without_training_record
from dirigram.text.splitting import character_kinds, space_characters, space_words

VISIBLE_SPACE = "▁"

# Each pattern starts with a literal, which `re` finds many times faster than it tries every position.
_OPENING = re.compile(rb"\n(?:[ \t\v\f]*+<s>)++")
_CLOSING = re.compile(rb"</s>(?:[ \t\v\f]*+</s>)*+[ \t\v\f]*+$", re.MULTILINE)
_SPACES_AS_BYTES = {code: f"<0x{code:02X}>" for code in b"\t\v\f\r"}  # inside a piece, these would split it


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        excerpt = text[max(error.start - 20, 0) : error.end + 20]
        raise InputError(f"{excerpt!a} is not valid Unicode; was it read with the wrong encoding?") from None


def one_line(sentence: str) -> str:
    return sentence.rstrip("\r\n").replace("\n", " ")


def _unwrapped(data: bytes) -> bytes:
    return _CLOSING.sub(b"", _OPENING.sub(b"\n", b"\n" + data)[1:]) if b"<" in data and b"s>" in data else data


class Tokenizer:
    """Splits at ASCII whitespace and changes nothing, as KenLM does. The others say where to add spaces."""

    name = "whitespace"

    def separate(self, data: bytes) -> bytes:
        """The same lines of UTF-8, with ASCII whitespace between their tokens."""
        return data

    def split(self, text: str) -> list[str]:
        """The tokens of one sentence."""
        return list(map(bytes.decode, self.separate(utf8(one_line(text))).split()))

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

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<tokenizer {self.name}>"


class WordTokenizer(Tokenizer):
    """For raw prose: Unicode NFC, with punctuation split off. ``don't``, ``well-known`` and ``3.14`` stay whole."""

    name = "words"

    def separate(self, data: bytes) -> bytes:
        data, ascii_only = _unwrapped(data), data.isascii()
        if not ascii_only:  # by lines, since one doubtful character sends all of a string down NFC's slow path
            data = "\n".join(map(self.token, data.decode().split("\n"))).encode()
        out = np.empty(2 * len(data), np.uint8)
        return out[: space_words(np.frombuffer(data, np.uint8), character_kinds(ascii_only), out)].tobytes()

    def token(self, word: str) -> str:
        return unicodedata.normalize("NFC", word)


class CharacterTokenizer(Tokenizer):
    """Each character is a token, and so is the gap between two words, which is written ``▁``."""

    name = "chars"

    def separate(self, data: bytes) -> bytes:
        out = np.empty(4 * len(data), np.uint8)
        return out[: space_characters(np.frombuffer(_unwrapped(data), np.uint8), out)].tobytes()

    def split_context(self, text: str) -> list[str]:
        tokens = self.split(text)
        return [*tokens, VISIBLE_SPACE] if tokens and utf8(text[-1]).isspace() else tokens

    def token(self, word: str) -> str:
        return VISIBLE_SPACE if word == " " else word

    def join(self, tokens: Iterable[str]) -> str:
        return "".join(tokens).replace(VISIBLE_SPACE, " ")


class SentencePieceTokenizer(Tokenizer):
    """The pieces of a SentencePiece model, whose bytes travel with the language model."""

    name = "sentencepiece"

    def __init__(self, model: bytes) -> None:
        self.model = model

    @cached_property
    def processor(self) -> Any:
        try:
            from sentencepiece import SentencePieceProcessor
        except ImportError:
            raise InputError("this tokenizer needs SentencePiece: pip install sentencepiece") from None
        processor = SentencePieceProcessor()
        try:
            processor.LoadFromSerializedProto(self.model)
        except RuntimeError:
            raise InputError("the tokenizer is not a SentencePiece model") from None
        return processor

    def separate(self, data: bytes) -> bytes:
        """Spaces are left for the model to judge: to some, such as Llama's, indentation is pieces."""
        lines = data.split(b"\n")
        if b"s>" in data:
            lines = [line if (bare := _unwrapped(line)) == line else bare.strip() for line in lines]
        lines = [b"" if line.isspace() else line.rstrip(b"\r") for line in lines]
        text = "\n".join(map(" ".join, self.processor.encode(lines, out_type=str, num_threads=1)))
        return (self.token(text) if any(map(text.__contains__, "\t\v\f\r")) else text).encode()

    def token(self, word: str) -> str:
        return word.translate(_SPACES_AS_BYTES)

    @cached_property
    def _pieces(self) -> dict[int, str]:
        processor = self.processor
        pieces = dict(enumerate(map(self.token, processor.id_to_piece(list(range(len(processor)))))))
        markers = {processor.bos_id(): "<s>", processor.eos_id(): "</s>", processor.unk_id(): "<unk>"}
        return pieces | {number: marker for number, marker in markers.items() if number >= 0}

    def id_token(self, number: int) -> str:
        if number not in self._pieces:
            raise InputError(f"{number} is not an id of the SentencePiece model, which has {len(self._pieces):,}")
        return self._pieces[number]

    def can_give(self, token: str) -> bool:
        return len(token) == 1 or self.processor.piece_to_id(token) != self.processor.unk_id()

    @cached_property
    def _stored(self) -> bytes:
        return without_training_record(self.model)

    def join(self, tokens: Iterable[str]) -> str:
        return str(self.processor.decode_pieces(list(tokens)))

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "model": np.frombuffer(self._stored, np.uint8)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SentencePieceTokenizer) and self._stored == other._stored

    __hash__ = Tokenizer.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return SentencePieceTokenizer, (self.model,)


_BY_NAME = {kind.name: kind for kind in (Tokenizer, WordTokenizer, CharacterTokenizer)}

TokenizerSpec = Tokenizer | str | os.PathLike[str] | None


def get_tokenizer(spec: TokenizerSpec = None) -> Tokenizer:
    """The tokenizer with this name, or that of the SentencePiece model at this path."""
    if isinstance(spec, Tokenizer):
        return spec
    if spec is None:
        return Tokenizer()
    if isinstance(spec, str) and spec in _BY_NAME:
        return _BY_NAME[spec]()
    if not isinstance(spec, str | os.PathLike) or not os.path.isfile(spec):
        raise InputError(f"unknown tokenizer {spec!r}: give {', '.join(_BY_NAME)} or the path of a SentencePiece model")
    tokenizer = SentencePieceTokenizer(Path(spec).read_bytes())
    tokenizer.split("")  # refuses a bad model now, not in a worker
    return tokenizer


def tokenizer_from_tree(tree: Mapping[str, Any]) -> Tokenizer:
    name = tree["name"]
    if name == SentencePieceTokenizer.name:
        return SentencePieceTokenizer(tree["model"].tobytes())
    if name not in _BY_NAME:
        raise InputError(f"the model uses the tokenizer {name!r}, which this version of dirigram does not have")
    return _BY_NAME[name]()
