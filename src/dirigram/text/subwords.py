"""Subword tokenizers of other libraries. Their definitions, which are data and not code, travel with the model."""

from __future__ import annotations

import codecs
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.text.offsets import Span, shifted
from dirigram.text.sentencepiece_file import without_training_record
from dirigram.text.tokenizer import VISIBLE_SPACE, Tokenizer, one_line, unwrapped, without_markers
from dirigram.text.vocabulary import Vocabulary, spell

_SHORT_TEXT = 4096  # bytes
_SPACES_AS_BYTES = {code: f"<0x{code:02X}>" for code in b"\t\v\f\r"}  # inside a piece, these would split it
_BYTE_PIECE = re.compile(r"<0x([0-9A-F]{2})>")
_STEPS = "normalizer", "piece_normalizer", "pre_tokenizer", "decoder"
_WORD = re.compile(r"\w+|.")


def _lines(data: bytes) -> list[bytes]:
    """Spaces are left for the tokenizer to judge: to some, such as Llama's, indentation is pieces."""
    lines = data.split(b"\n")
    if b"s>" in data:
        lines = [line if (bare := unwrapped(line)) == line else bare.strip() for line in lines]
    return [b"" if line.isspace() else line.rstrip(b"\r") for line in lines]


class SubwordTokenizer(Tokenizer):
    """`model` is the content of the library's own file."""

    subwords = True
    library: str

    def __init__(self, model: bytes) -> None:
        self.model = model

    @cached_property
    def _pieces(self) -> dict[int, str]:
        """The vocabulary's spelling of each id."""
        raise NotImplementedError

    @cached_property
    def _stored(self) -> bytes:
        return self.model

    def _spans(self, text: str) -> list[Span]:
        raise NotImplementedError

    def spans(self, sentence: str) -> list[Span]:
        """A span has no space at its ends, so that of a piece which is only a gap is empty."""
        start, text = without_markers(sentence)
        bare = _lines(one_line(sentence).encode())[0].decode()
        return shifted(self._spans(bare), start + max(text.find(bare), 0))

    def split_following(self, text: str) -> list[str]:
        return self.split("a " + text.removeprefix(" "))[len(self.split("a")) :]

    def token(self, word: str) -> str:
        return word.translate(_SPACES_AS_BYTES)

    def id_token(self, number: int) -> str:
        if number not in self._pieces:
            raise InputError(f"{number} is not an id of the {self.library} model, which has {len(self._pieces):,}")
        return self._pieces[number]

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "model": np.frombuffer(self._stored, np.uint8)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._stored == other._stored

    __hash__ = Tokenizer.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)


class SentencePieceTokenizer(SubwordTokenizer):
    """The pieces of a SentencePiece model."""

    name, library = "sentencepiece", "SentencePiece"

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
        """Ids are twice as fast as strings, but only the string of an unknown piece says what was written."""
        lines = _lines(data)
        if len(data) < _SHORT_TEXT:
            return self._as_strings(lines)
        ids = self.processor.encode(lines, return_type="numpy", num_threads=1)
        ends, ids = np.cumsum(list(map(len, ids))), np.concatenate(ids)
        text = self._spellings.select(np.insert(ids, ends[:-1], len(self._pieces))).blob.tobytes()
        unknown = np.unique(np.searchsorted(ends, np.flatnonzero(ids == self.processor.unk_id()), "right")).tolist()
        if not unknown:
            return text
        spelled = text.split(b"\n")
        for line, pieces in zip(unknown, self._as_strings([lines[i] for i in unknown]).split(b"\n"), strict=True):
            spelled[line] = pieces
        return b"\n".join(spelled)

    def _as_strings(self, lines: list[bytes]) -> bytes:
        encode = partial(self.processor.encode, out_type=str, num_threads=1)
        pieces = encode(lines) if len(lines) > 1 else map(encode, lines)  # for a list, it starts a thread
        text = "\n".join(map(" ".join, pieces))
        return (self.token(text) if any(map(text.__contains__, "\t\v\f\r")) else text).encode()

    @cached_property
    def _spellings(self) -> Vocabulary:
        """By id, each piece and a space, and then a line feed."""
        return Vocabulary(*spell([*(f"{piece} " for piece in self._pieces.values()), "\n"]))

    def _spans(self, text: str) -> list[Span]:
        found, spans = self.processor.encode(text, return_type="offset_mapping"), []
        for piece, (start, end) in zip(found["pieces"], found["offsets"], strict=True):
            start = end - len(text[start:end].lstrip())
            is_byte = start == end < len(text) and piece.startswith("<0x")  # one that is not its character's last
            spans.append((self.token(piece), start, start + (is_byte or len(text[start:end].rstrip()))))
        return spans

    @cached_property
    def _pieces(self) -> dict[int, str]:
        processor = self.processor
        pieces = dict(enumerate(map(self.token, processor.id_to_piece(list(range(len(processor)))))))
        markers = {processor.bos_id(): "<s>", processor.eos_id(): "</s>", processor.unk_id(): "<unk>"}
        return pieces | {number: marker for number, marker in markers.items() if number >= 0}

    def can_give(self, token: str) -> bool:
        return len(token) == 1 or self.processor.piece_to_id(token) != self.processor.unk_id()

    @cached_property
    def _stored(self) -> bytes:
        return without_training_record(self.model)

    def join(self, tokens: Iterable[str]) -> str:
        return str(self.processor.decode_pieces(list(tokens)))


class HuggingFaceTokenizer(SubwordTokenizer):
    """The tokens of a ``tokenizer.json``, without its padding, truncation, dropout and added start and end."""

    name, library = "huggingface", "Hugging Face"

    @classmethod
    def from_json(cls, text: str | bytes) -> HuggingFaceTokenizer:
        try:
            definition = json.loads(text) | {"padding": None, "truncation": None}
            if definition["model"].get("dropout"):
                definition["model"]["dropout"] = None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError("the tokenizer is not a Hugging Face tokenizer.json") from None
        return cls(json.dumps(definition, separators=(",", ":")).encode())

    @cached_property
    def processor(self) -> Any:
        try:
            import tokenizers
        except ImportError:
            raise InputError("this tokenizer needs Hugging Face's library: pip install tokenizers") from None
        try:
            processor: Any = tokenizers.Tokenizer.from_str(self.model.decode())
            return processor.compile() if hasattr(processor, "compile") else processor  # from version 1 on
        except Exception as error:  # the library has no error class of its own
            raise InputError(f"tokenizers {tokenizers.__version__} cannot read the tokenizer: {error}") from None

    @cached_property
    def _settings(self) -> dict[str, Any]:
        definition = json.loads(self.model)
        settings = {key: value for key, value in definition["model"].items() if key not in ("vocab", "merges")}
        return settings | {
            "steps": json.dumps([settings, *(value for key, value in definition.items() if key in _STEPS)])
        }

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: number for number, piece in self._pieces.items()}

    @cached_property
    def _pieces(self) -> dict[int, str]:
        vocabulary, spaces = self.processor.get_vocab(), _SPACES_AS_BYTES | {10: "<0x0A>", 32: "<0x20>"}
        unknown = vocabulary.get(self._settings.get("unk_token"), self._settings.get("unk_id"))
        return {number: "<unk>" if number == unknown else word.translate(spaces) for word, number in vocabulary.items()}

    def separate(self, data: bytes) -> bytes:
        encode = getattr(self.processor, "encode_batch_fast", self.processor.encode_batch)
        lines, piece = list(map(bytes.decode, _lines(data))), self._pieces.__getitem__
        try:
            encodings = encode(lines, add_special_tokens=False)
        except Exception as error:
            raise InputError(f"the Hugging Face tokenizer failed: {error}") from None
        ids = (encoding.ids for encoding in encodings)
        return "\n".join([" ".join(map(piece, line if type(line) is list else line.tolist())) for line in ids]).encode()

    def _bytes(self, token: str) -> bytes:
        """What a token stands for, without its marks of position."""
        if "ByteLevel" in self._settings["steps"] and _BYTE_LEVEL.keys() >= set(token):
            return bytes(map(_BYTE_LEVEL.__getitem__, token))
        token = token.removeprefix(self._settings.get("continuing_subword_prefix") or "") or token
        token = token.removesuffix(self._settings.get("end_of_word_suffix") or "").replace(VISIBLE_SPACE, " ")
        return b"".join(
            bytes.fromhex(part) if i % 2 else part.encode() for i, part in enumerate(_BYTE_PIECE.split(token))
        )

    def _spans(self, text: str) -> list[Span]:
        return list(self._aligned(self.split(text), text))

    def _aligned(self, tokens: list[str], text: str) -> Iterator[Span]:
        """Version 1 of the library gives no offsets, so tokens are sought in the text, both in a folded form."""
        keeps_accents = not re.search("StripAccents|BertNormalizer", self._settings["steps"])
        keys = [_folded(character, keeps_accents) for character in text]
        folded, origins = "".join(keys), [*(i for i, key in enumerate(keys) for _ in key), len(text)]
        decoder, place = codecs.getincrementaldecoder("utf-8")("ignore"), 0
        for token in tokens:
            if token == "<unk>" and not folded.startswith(token, place):
                first, size = place, self._unknown_size(text, origins[place], keys)
            else:
                key = _folded(decoder.decode(self._bytes(token)), keeps_accents)
                found = folded.find(key, place, place + len(key) + 64)
                first, size = (found, len(key)) if found >= 0 else (place, 0)
            place = min(first + size, len(folded))
            last = min(place + bool(decoder.getstate()[0]), len(folded))  # bytes of a character that is not complete
            end = origins[last - 1] + 1 if last > first else origins[first]
            while last > first and end < origins[last] and unicodedata.combining(text[end]):
                end += 1
            yield token, origins[first], end

    def _unknown_size(self, text: str, start: int, keys: list[str]) -> int:
        """The folded length of what an unknown token covers: a word, a run of unknown characters, or one of them."""
        end = start + 1
        if self._settings.get("type") in ("WordPiece", "WordLevel") and (word := _WORD.match(text, start)):
            end = start + 1 if unicodedata.east_asian_width(text[start]) == "W" else word.end()
        elif self._settings.get("type") == "Unigram" or self._settings.get("fuse_unk"):
            while end < len(text) and keys[end] and self._ids.keys().isdisjoint((text[end], keys[end])):
                end += 1
        return sum(map(len, keys[start:end]))

    def can_give(self, token: str) -> bool:
        return token in self._ids

    def join(self, tokens: Iterable[str]) -> str:
        ids = [self._ids[token] for token in tokens if token in self._ids]
        return str(self.processor.decode(ids, skip_special_tokens=False))


@lru_cache(1 << 16)
def _folded(text: str, keeps_accents: bool) -> str:
    """Text without the differences that normalisers remove: case, compatibility forms, spaces and controls."""
    dropped = ("Z", "Cc", "Cf") if keeps_accents else ("Z", "Cc", "Cf", "Mn")
    characters = unicodedata.normalize("NFKD", text).casefold().replace(VISIBLE_SPACE, "")
    return "".join(character for character in characters if not unicodedata.category(character).startswith(dropped))


# A byte-level tokenizer writes a printable byte as its Latin-1 character, and the others in order from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_LEVEL = {chr(0x100 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte): byte for byte in range(256)}
