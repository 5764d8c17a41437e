"""The lexicon and the hotwords that a caller gives, checked against the labels."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from dirigram.decoding.fit import check_spelling, normalised
from dirigram.decoding.labels import Labels
from dirigram.decoding.trie import LONGEST
from dirigram.errors import InputError
from dirigram.text.files import FilePath, read_lines
from dirigram.text.tokenizers import Tokenizer, utf8
from dirigram.text.word_lists import read_word_list

Phrases = Iterable[str] | Mapping[str, float]


def _strings(name: str, given: Any) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else None
    if items is None or not all(isinstance(item, str) for item in items):
        raise InputError(f"give the {name} as a list of strings, not {given!r:.60}")
    return items


def _read_lexicon(path: FilePath) -> list[str]:
    """A list of words, or Flashlight's lexicon, in which each word is followed by the labels that spell it."""
    rows = [row for row in map(str.split, read_lines(path, "utf-8")) if row]
    spelled = [word for word, *labels in rows if "".join(labels).strip("|▁_").lower() == word.lower()]
    return [row[0] for row in rows] if 2 * len(spelled) > len(rows) else read_word_list(path, "utf-8")


def lexicon_words(lexicon: Iterable[str] | FilePath, labels: Labels, tokenizer: Tokenizer) -> list[str]:
    entries = _read_lexicon(lexicon) if isinstance(lexicon, str | os.PathLike) else _strings("lexicon", lexicon)
    words = list(dict.fromkeys(map(bytes.decode, utf8(" ".join(entries)).split())))
    if not words:
        raise InputError("the lexicon has no words")
    if not labels.have_boundary:
        raise InputError("a lexicon needs labels with a word boundary; decode without one")
    check_spelling(labels, {normalised(tokenizer, word): 1 for word in words}, "the lexicon's words", tokenizer)
    return words


def hotword_weights(hotwords: Phrases, weight: float, labels: Labels, tokenizer: Tokenizer) -> dict[str, float]:
    """The phrases as the search spells them, each with its own weight or else with `weight`."""
    weights, phrases = {}, _strings("hotwords", hotwords)
    alphabet = set("".join(normalised(tokenizer, text) for text in labels.texts) + " ") if phrases else set()
    for given in phrases:
        own: Any = hotwords[given] if isinstance(hotwords, Mapping) else weight
        phrase = " ".join(normalised(tokenizer, word) for word in labels.words(given))
        if not (isinstance(own, Real) and abs(float(own)) <= 1e6):
            raise InputError(f"the weight of the hotword {given!r:.60} must be a finite number, not {own!r:.60}")
        if missing := [letter for letter in phrase if letter not in alphabet and not labels.have_bytes]:
            raise InputError(f"no label spells the {missing[0]!r} of the hotword {given!r:.60}; write it as they do")
        if len(phrase.encode()) > LONGEST - 2:
            raise InputError(f"the hotword {given!r:.60} is longer than {LONGEST - 2} bytes")
        if phrase:
            weights[phrase] = float(own)
    return weights
