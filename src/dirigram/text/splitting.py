"""Kernels that put spaces between the tokens of raw text, for the "chars" and "words" tokenizers, and of ids."""

import unicodedata
from functools import cache
from typing import Any

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.text.encoding import NEWLINE, SPACE, is_space

# What a character does in prose. The first three make up words.
LETTER, DIGIT, MARK, BLANK, SYMBOL, WORD_JOINER, DIGIT_JOINER = range(7)

_UNKNOWN = tuple(b"<unk>")
_VISIBLE_SPACE = tuple("▁ ".encode())
_ZERO_WIDTH_JOINER = 0x200D
_TABLED = 0x20000  # beyond lie ideographs and, from _TAGS on, modifiers and private characters
_TAGS = 0xE0000


@cache
def character_kinds(ascii_only: bool) -> np.ndarray:
    """The kind of each code point below _TABLED, or only of those in ASCII."""
    characters = list(map(chr, range(128 if ascii_only else _TABLED)))
    by_class = {"L": LETTER, "N": DIGIT, "M": MARK, "Z": BLANK, "P": SYMBOL, "S": SYMBOL, "C": LETTER}
    kinds = np.array([by_class[category[0]] for category in map(unicodedata.category, characters)], np.uint8)
    exceptions = {
        BLANK: "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\u200b\ufeff",
        LETTER: "_",
        WORD_JOINER: "'’-‐‑",
        DIGIT_JOINER: ".,:",
        MARK: "\u200c\u200d\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff",  # joiners and skin tones
    }
    for kind, members in exceptions.items():
        kinds[[ord(member) for member in members if ord(member) < len(kinds)]] = kind
    return kinds


@inlined
def _unknown_at(data: np.ndarray, position: int) -> bool:
    if data[position] != _UNKNOWN[0] or position + len(_UNKNOWN) > len(data):
        return False
    same = True
    for i in range(len(_UNKNOWN)):
        same &= data[position + i] == _UNKNOWN[i]
    return same


@inlined
def _width(first_byte: int) -> int:
    return 1 + (first_byte >= 0xC0) + (first_byte >= 0xE0) + (first_byte >= 0xF0)


@inlined
def _character(data: np.ndarray, position: int, kinds: np.ndarray) -> tuple[int, int, int]:
    """The code point at `position`, its kind and its width in bytes."""
    code: Any = np.int64(data[position])
    if code < 0x80:
        return code, kinds[code], 1
    width = min(_width(code), len(data) - position)
    code &= 0x7F >> width
    for i in range(1, width):
        code = code << 6 | data[position + i] & 0x3F
    if code < len(kinds):
        return code, kinds[code], width
    return code, MARK if _TAGS <= code < _TAGS + 0x1000 else LETTER, width


@kernel
def space_characters(data: np.ndarray, out: np.ndarray) -> int:
    """Write each character and a space, and a visible space for each gap between words. Needs 4 bytes for each."""
    position = count = 0
    gap = started = False
    while position < len(data):
        byte = data[position]
        if is_space(byte):
            if byte == NEWLINE:
                out[count] = NEWLINE
                count += 1
                started = False
            gap = started
            position += 1
            continue
        if gap:
            for i in range(len(_VISIBLE_SPACE)):
                out[count + i] = _VISIBLE_SPACE[i]
            count += len(_VISIBLE_SPACE)
        width = len(_UNKNOWN) if _unknown_at(data, position) else min(_width(byte), len(data) - position)
        out[np.uint64(count)] = byte
        for i in range(1, width):
            out[count + i] = data[position + i]
        out[np.uint64(count + width)] = SPACE
        position, count, gap, started = position + width, count + width + 1, False, True
    return count


@kernel
def space_words(data: np.ndarray, kinds: np.ndarray, out: np.ndarray) -> int:
    """Copy the text with a space between each word and the punctuation beside it. Needs 2 bytes for each."""
    position = count = last_code = 0
    last_kind = BLANK
    while position < len(data):
        code, kind, width = _character(data, position, kinds)
        if kind == BLANK:
            out[np.uint64(count)] = NEWLINE if code == NEWLINE else SPACE
            position, count, last_kind = position + width, count + 1, BLANK
            continue
        if kind >= WORD_JOINER and last_kind <= DIGIT and position + width < len(data):
            following = _character(data, position + width, kinds)[1]
            if (following <= DIGIT) if kind == WORD_JOINER else (following == DIGIT and last_kind == DIGIT):
                kind = LETTER
        if kind == MARK:
            apart, kind = False, LETTER if last_kind == BLANK else last_kind
        elif kind <= DIGIT:
            apart = last_kind > BLANK
        elif _unknown_at(data, position):
            apart, width, code = True, len(_UNKNOWN), -1
        else:
            apart = last_kind <= DIGIT or (code != last_code and last_code != _ZERO_WIDTH_JOINER)
        if apart and last_kind != BLANK:
            out[count] = SPACE
            count += 1
        out[np.uint64(count)] = data[np.uint64(position)]
        for i in range(1, width):
            out[count + i] = data[position + i]
        position, count, last_code, last_kind = position + width, count + width, code, kind
    return count


@kernel
def spell_ids(ids: np.ndarray, lengths: np.ndarray, width: int, out: np.ndarray) -> None:
    """Write lines of decimal ids over the spaces in `out`. A fixed width lets digits go in last first."""
    ten = np.uint64(10)
    token = count = 0
    for line in range(len(lengths)):
        for _ in range(lengths[line]):
            rest, position = ids[token], count + width
            while True:
                position -= 1
                out[position] = np.uint64(ord("0")) + rest % ten
                rest //= ten
                if rest == 0:
                    break
            token, count = token + 1, count + width + 1
        out[count] = NEWLINE
        count += 1
