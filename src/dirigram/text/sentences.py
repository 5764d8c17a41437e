"""Sentences held in memory, as strings or lists of tokens or token ids, turned into lines of UTF-8."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, groupby
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.text.files import count_byte
from dirigram.text.offsets import Span, located, shifted
from dirigram.text.splitting import spell_ids
from dirigram.text.tokenizer import Tokenizer, one_line, utf8

Sentence = str | bytes | Iterable[str] | Iterable[int]

_OTHER_SPACES = "\t\v\f\r"


def sentence_bytes(sentences: Iterable[Sentence], tokenizer: Tokenizer) -> bytes:
    """Exactly one line for each sentence. Strings are tokenised, and lists are tokens already."""
    batch: list[Any] = sentences if isinstance(sentences, list) else list(sentences)
    try:
        text = _joined_strings(batch)
    except TypeError:
        runs = groupby(batch, lambda sentence: isinstance(sentence, str | bytes))
        return b"".join(
            sentence_bytes(map(decoded, run), tokenizer) if is_text else _token_lines(list(run), tokenizer)
            for is_text, run in runs
        )
    return text if type(tokenizer) is Tokenizer else tokenizer.separate(text)


def document_bytes(documents: list[Sentence], tokenizer: Tokenizer) -> tuple[bytes, np.ndarray]:
    """A line for each sentence of the documents, blank ones too, and the line at which each document starts.

    A string has a sentence on each of its lines, or more if the tokenizer splits them. A list of tokens is one
    sentence, and a list of such lists is several.
    """
    kinds = set(map(type, documents))
    if kinds == {str} and not tokenizer.split_sentences:
        strings: list[Any] = documents
        data = utf8("\n".join([*strings, ""]))
        if count_byte(data, "\n") == len(strings):
            return tokenizer.separate(data), np.arange(len(strings))
        return tokenizer.separate(data), _starts([string.count("\n") + 1 for string in strings])
    if kinds == {np.ndarray}:
        return sentence_bytes(documents, tokenizer), np.arange(len(documents))
    divided = [_sentences(document, tokenizer) for document in documents]
    return sentence_bytes(list(chain.from_iterable(divided)), tokenizer), _starts(list(map(len, divided)))


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum([0, *sizes], dtype=np.int64)[:-1]


def _sentences(document: Sentence, tokenizer: Tokenizer) -> Sequence[Sentence]:
    if isinstance(document, str | bytes):
        return list(chain.from_iterable(map(tokenizer.sentences, decoded(document).split("\n"))))
    return document if isinstance(document, list) and document and isinstance(document[0], list) else [document]


def sentence_spans(document: str, tokenizer: Tokenizer) -> list[list[Span]]:
    """For each line that `document_bytes` gives, its tokens with their offsets in the document."""
    if not isinstance(document, str):
        raise InputError(f"only a str has offsets, not {type(document).__name__}: {document!r:.60}")
    sentences: Any = _sentences(document, tokenizer)
    if not tokenizer.split_sentences:  # a blank line would be found before its line feed
        starts = _starts([len(line) + 1 for line in sentences]).tolist()
    else:
        starts = [start for _, start, _ in located(sentences, document)]
    return [shifted(tokenizer.spans(sentence), start) for sentence, start in zip(sentences, starts, strict=True)]


def last_sentence(document: str, tokenizer: Tokenizer) -> tuple[bool, str]:
    """Whether a context has earlier sentences, and the one that it leaves unfinished, with any spaces after it."""
    _, earlier, line = document.rstrip("\r\n").rpartition("\n")
    sentences = tokenizer.sentences(line)
    return (True, line[line.rindex(sentences[-1]) :]) if len(sentences) > 1 else (bool(earlier), line)


def _joined_strings(sentences: list[str]) -> bytes:
    """Joins first and looks for line feeds inside sentences afterwards, which keeps the loop out of Python."""
    data = utf8("\n".join([*sentences, ""]))
    if count_byte(data, "\n") != len(sentences):
        data = utf8("\n".join([*map(one_line, sentences), ""]))
    return data


def decoded(sentence: str | bytes) -> str:
    try:
        return sentence if isinstance(sentence, str) else sentence.decode()
    except UnicodeDecodeError:
        raise InputError(f"the sentence {sentence[:60]!r} is not UTF-8; decode it first") from None


def _token_lines(sentences: list[Any], tokenizer: Tokenizer) -> bytes:
    """Uniform batches of ids or of clean strings are converted whole. Only the rest is looked at token by token."""
    kinds, lines = set(map(type, sentences)), None
    if kinds == {np.ndarray} and all(row.ndim == 1 and row.dtype.kind in "iu" for row in sentences):
        lines = _id_lines(np.concatenate(sentences), sentences, tokenizer)
    elif kinds <= {list, tuple}:
        try:
            lines = _string_lines(sentences, tokenizer)
        except TypeError:
            tokens = list(chain.from_iterable(sentences))
            lines = _id_lines(np.array(tokens), sentences, tokenizer) if set(map(type, tokens)) == {int} else None
    return lines or utf8("".join([" ".join(sentence_tokens(sentence, tokenizer)) + "\n" for sentence in sentences]))


def _string_lines(sentences: list[Any], tokenizer: Tokenizer) -> bytes:
    """Joins first. A token that holds whitespace then shows in the count of separators."""
    text = "\n".join([*map(" ".join, sentences), ""])
    data, gaps = utf8(text), sum(map(len, sentences)) - sum(map(bool, sentences))
    clean = (count_byte(data, " "), count_byte(data, "\n")) == (gaps, len(sentences)) and all(map(all, sentences))
    if clean and not any(map(text.__contains__, _OTHER_SPACES)) and tokenizer.token(text) == text:
        return data
    spelling = {token: token_string(token, tokenizer) for token in dict.fromkeys(chain.from_iterable(sentences))}
    return utf8("".join([" ".join(map(spelling.__getitem__, sentence)) + "\n" for sentence in sentences]))


def _id_lines(ids: np.ndarray, sentences: list[Any], tokenizer: Tokenizer) -> bytes | None:
    """None for ids that are negative or huge, or that are the tokenizer's own."""
    if tokenizer.subwords or not len(ids) or ids.min() < 0 or ids.max() >= 1 << 53:
        return None
    width = len(str(int(ids.max())))
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    out = np.full(len(ids) * (width + 1) + len(sentences), ord(" "), np.uint8)
    spell_ids(ids.astype(np.uint64), lengths, width, out)
    return out.tobytes()


def sentence_tokens(sentence: Any, tokenizer: Tokenizer) -> Sequence[str]:
    """The tokens of a sentence that is given as a list of tokens or of integer ids."""
    if isinstance(sentence, bytes):  # text, as everywhere else, and not a run of ids
        return tokenizer.split(decoded(sentence))
    if isinstance(sentence, Mapping | Set) or not isinstance(sentence, Iterable):
        raise InputError(f"a sentence is a str or a list of tokens, not {type(sentence).__name__}: {sentence!r:.60}")
    tokens = sentence.tolist() if hasattr(sentence, "tolist") else list(sentence)
    if set(map(type, tokens)) <= {int}:
        return list(map(tokenizer.id_token, tokens))
    return [token_string(token, tokenizer) for token in tokens]


def token_string(token: Any, tokenizer: Tokenizer) -> str:
    """One token or integer id, as the vocabulary spells it."""
    if not isinstance(token, str):
        try:
            return tokenizer.id_token(operator.index(token))
        except TypeError:
            raise InputError(f"a token is a str or an integer id, not {type(token).__name__}: {token!r:.60}") from None
    word = tokenizer.token(token)
    if utf8(word).split() != [utf8(word)]:
        hint = 'use tokenizer="chars" for characters' if token == " " else "split it, or write the space as _"
        raise InputError(f"the token {token!r:.60} " + (f"holds whitespace; {hint}" if token else "is empty"))
    return word
