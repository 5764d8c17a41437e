"""Tokenizers. A model stores its own and applies it to every later query."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dirigram.checks import check_flags
from dirigram.errors import InputError
from dirigram.text.offsets import Span, located, shifted, traced_back
from dirigram.text.splitting import character_kinds, space_characters, space_words
from dirigram.text.subwords import HuggingFaceTokenizer, SentencePieceTokenizer
from dirigram.text.tokenizer import VISIBLE_SPACE, Tokenizer, unwrapped, utf8, without_markers

_CHARACTER = re.compile(r"<unk>|\S|(?<=\S)\s+(?=\S)", re.ASCII)


class WordTokenizer(Tokenizer):
    """For raw prose: Unicode NFC, with punctuation split off. ``don't``, ``well-known`` and ``3.14`` stay whole."""

    name = "words"

    def __init__(self, keeps_apostrophes: bool = False) -> None:
        self.keeps_apostrophes = keeps_apostrophes  # otherwise curly ones become straight

    def separate(self, data: bytes) -> bytes:
        data, ascii_only = unwrapped(data), data.isascii()
        if not ascii_only:  # by lines, since one doubtful character sends all of a string down NFC's slow path
            data = "\n".join(map(self.token, data.decode().split("\n"))).encode()
        out = np.empty(2 * len(data), np.uint8)
        return out[: space_words(np.frombuffer(data, np.uint8), character_kinds(ascii_only), out)].tobytes()

    def token(self, word: str) -> str:
        word = unicodedata.normalize("NFC", word)
        return word if self.keeps_apostrophes else word.replace("’", "'").replace("‘", "'")

    def spans(self, sentence: str) -> list[Span]:
        start, text = without_markers(sentence)
        spans = located(self.split(text), self.token(text))
        return shifted(spans if unicodedata.is_normalized("NFC", text) else traced_back(spans, text, self.token), start)

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "keeps_apostrophes": self.keeps_apostrophes}


class CharacterTokenizer(Tokenizer):
    """Each character is a token, and so is the gap between two words, which is written ``▁``."""

    name = "chars"

    def separate(self, data: bytes) -> bytes:
        out = np.empty(4 * len(data), np.uint8)
        return out[: space_characters(np.frombuffer(unwrapped(data), np.uint8), out)].tobytes()

    def spans(self, sentence: str) -> list[Span]:
        start, text = without_markers(sentence)
        found = zip(self.split(text), _CHARACTER.finditer(text), strict=True)
        return shifted([(token, *match.span()) for token, match in found], start)

    def split_following(self, text: str) -> list[str]:
        return self.split_context("a" + text)[1:]

    def split_context(self, text: str) -> list[str]:
        tokens = self.split(text)
        return [*tokens, VISIBLE_SPACE] if tokens and utf8(text[-1]).isspace() else tokens

    def token(self, word: str) -> str:
        return VISIBLE_SPACE if word == " " else word

    def join(self, tokens: Iterable[str]) -> str:
        return "".join(tokens).replace(VISIBLE_SPACE, " ")


class PreparingTokenizer(Tokenizer):
    """Another tokenizer, which gets its text in lower case, or cut into sentences, or both."""

    def __init__(self, inner: Tokenizer, lowercase: bool, split_sentences: bool) -> None:
        self.inner, self.lowercase, self.split_sentences = inner, lowercase, split_sentences
        self.name, self.subwords = inner.name, inner.subwords

    def _cased(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def separate(self, data: bytes) -> bytes:
        if self.lowercase:
            data = data.lower() if data.isascii() else data.decode().lower().encode()
        return self.inner.separate(data)

    def spans(self, sentence: str) -> list[Span]:
        spans = self.inner.spans(cased := self._cased(sentence))
        return spans if len(cased) == len(sentence) else traced_back(spans, sentence, str.lower)

    def sentences(self, line: str) -> list[str]:
        if not self.split_sentences:
            return [line]
        from sentencex import segment

        utf8(line)  # refuses what is not Unicode
        return list(filter(None, map(str.strip, segment("en", without_markers(line)[1])))) or [""]

    def split_following(self, text: str) -> list[str]:
        return self.inner.split_following(self._cased(text))

    def split_context(self, text: str) -> list[str]:
        return self.inner.split_context(self._cased(text))

    def token(self, word: str) -> str:
        return self.inner.token(word if self.subwords else self._cased(word))  # in Ġ and <0x0A>, case is not text

    def id_token(self, number: int) -> str:
        return self.inner.id_token(number)

    def can_give(self, token: str) -> bool:
        return self.inner.can_give(token) and self.token(token) == token

    def join(self, tokens: Iterable[str]) -> str:
        return self.inner.join(tokens)

    def to_tree(self) -> dict[str, Any]:
        return self.inner.to_tree() | {"lowercase": self.lowercase, "split_sentences": self.split_sentences}

    @property
    def description(self) -> str:
        return self.name + " in lower case" * self.lowercase + " with sentence splitting" * self.split_sentences

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PreparingTokenizer) and vars(self) == vars(other)

    __hash__ = Tokenizer.__hash__


_BY_NAME = {kind.name: kind for kind in (Tokenizer, WordTokenizer, CharacterTokenizer)}
_SUBWORDS = {kind.name: kind for kind in (SentencePieceTokenizer, HuggingFaceTokenizer)}

TokenizerSpec = Any  # a name, a path, a Tokenizer, or a tokenizer of SentencePiece or Hugging Face


def get_tokenizer(spec: TokenizerSpec = None, lowercase: bool = False, split_sentences: bool = False) -> Tokenizer:
    """The tokenizer with this name, in this file or folder, or of this object of another library."""
    check_flags(lowercase=lowercase, split_sentences=split_sentences)
    tokenizer = _specified(spec)
    if isinstance(tokenizer, PreparingTokenizer):
        lowercase, split_sentences = lowercase or tokenizer.lowercase, split_sentences or tokenizer.split_sentences
        tokenizer = tokenizer.inner
    if tokenizer.subwords:
        tokenizer.split("")  # refuses a bad model now, not in a worker
    return _prepared(tokenizer, lowercase, split_sentences)


def verbatim_tokenizer(name: str | None) -> Tokenizer:
    """For commands that write their tokens out again, and so must keep the user's apostrophes."""
    return WordTokenizer(keeps_apostrophes=True) if name == WordTokenizer.name else get_tokenizer(name)


def _prepared(tokenizer: Tokenizer, lowercase: Any, split_sentences: Any) -> Tokenizer:
    wanted = lowercase or split_sentences
    return PreparingTokenizer(tokenizer, bool(lowercase), bool(split_sentences)) if wanted else tokenizer


def _specified(spec: TokenizerSpec) -> Tokenizer:
    if isinstance(spec, Tokenizer):
        return spec
    if spec is None:
        return Tokenizer()
    if isinstance(spec, str) and spec in _BY_NAME:
        return _BY_NAME[spec]()
    if hasattr(spec, "as_tokenizer"):
        return spec.as_tokenizer()
    if hasattr(spec, "serialized_model_proto"):
        return SentencePieceTokenizer(spec.serialized_model_proto())
    backend: Any = getattr(spec, "backend_tokenizer", spec)  # transformers wraps the library's own
    if hasattr(backend, "to_str"):
        return HuggingFaceTokenizer.from_json(backend.to_str())
    if isinstance(spec, str | os.PathLike):
        path = Path(spec, "tokenizer.json") if os.path.isdir(spec) else Path(spec)
        if os.path.isfile(path):
            if path.suffix.lower() == ".dgm":
                return _segmenter().load(path).as_tokenizer()
            model = path.read_bytes()
            is_json = path.suffix == ".json" or model.startswith(b"{")
            return HuggingFaceTokenizer.from_json(model) if is_json else SentencePieceTokenizer(model)
    raise InputError(
        f"unknown tokenizer {spec!r:.200}: give {', '.join(_BY_NAME)}, the path of a SentencePiece model or of a "
        "tokenizer.json, a SentencePieceProcessor, a tokenizers.Tokenizer or a fast tokenizer of transformers"
    )


def _segmenter() -> Any:
    return import_module("dirigram.segmentation.segmenter").Segmenter


def tokenizer_from_tree(tree: Mapping[str, Any]) -> Tokenizer:
    return _prepared(_stored_tokenizer(tree), tree.get("lowercase"), tree.get("split_sentences"))


def _stored_tokenizer(tree: Mapping[str, Any]) -> Tokenizer:
    name = tree["name"]
    if name in _SUBWORDS:
        return _SUBWORDS[name](tree["model"].tobytes())
    if name == "segmenter":
        return _segmenter()._from_parts(tree["segmenter"]).as_tokenizer()
    if name == WordTokenizer.name:
        return WordTokenizer(bool(tree.get("keeps_apostrophes", True)))
    if name not in _BY_NAME:
        raise InputError(f"the model uses the tokenizer {name!r}, which this version of dirigram does not have")
    return _BY_NAME[name]()
