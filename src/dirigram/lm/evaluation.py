"""Perplexity of a text."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.ids import BOS, EOS, UNK
from dirigram.runtime.jit import kernel
from dirigram.text.sentences import Sentence

_BATCH = 4096  # sentences for one thread at a time


@dataclass(frozen=True)
class Evaluation:
    perplexity: float
    perplexity_known: float  # with unknown words left out
    tokens: int  # words and sentence ends
    oov: int  # the unknown words among them
    sentences: int
    log10_probability: float
    bits_per_character: float | None = None  # for an open vocabulary; a space and a line end are one character each


class Totals(NamedTuple):
    """Sums over a piece of text."""

    known_logp: float
    unknown_logp: float
    tokens: int
    oov: int
    sentences: int
    characters: int = 0


def totals(ids: np.ndarray, logp: np.ndarray, characters: int = 0) -> Totals:
    unknown, sentences = ids == UNK, int(np.count_nonzero(ids == BOS))
    unknown_logp = logp[unknown].sum(dtype=np.float64)
    known_logp = np.where(unknown, np.float32(0), logp).sum(dtype=np.float64)  # an unknown word's may be infinite
    oov = int(np.count_nonzero(unknown))
    return Totals(float(known_logp), float(unknown_logp), len(ids) - sentences, oov, sentences, characters)


def perplexity_of(log10_probability: float, tokens: int) -> float:
    with np.errstate(over="ignore"):
        return float(np.power(10.0, -log10_probability / tokens))


def summarise(pieces: Iterable[Totals]) -> Evaluation:
    total = Totals(*map(sum, zip(Totals(0.0, 0.0, 0, 0, 0), *pieces, strict=True)))
    if not total.tokens:
        raise InputError("the text has no sentences: it is empty or blank, or it is an iterator that was already used")
    logp = total.known_logp + total.unknown_logp
    known = perplexity_of(total.known_logp, total.tokens - total.oov)
    bits = -logp / math.log10(2) / total.characters if total.characters else None
    return Evaluation(perplexity_of(logp, total.tokens), known, total.tokens, total.oov, total.sentences, logp, bits)


def sentence_batches(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    if isinstance(sentences, str | bytes | os.PathLike):
        raise InputError("a batch is many sentences; use score for one, and evaluate for a file")
    rest = iter(sentences)
    return iter(lambda: list(islice(rest, _BATCH)), [])


def counted_sentences(ids: np.ndarray, starts: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Which sentences belong to their document's score. Blank lines do not, but an empty document is one sentence.

    `starts` holds the position of each sentence, and `firsts` the sentence at which each document starts.
    """
    counted = ids[starts + 1] != EOS
    counted[firsts] |= ~np.logical_or.reduceat(counted, firsts)
    return counted


def document_sums(ids: np.ndarray, sums: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """From the total of each sentence to that of each document."""
    if len(firsts) == len(sums):
        return sums
    return np.add.reduceat(np.where(counted_sentences(ids, np.flatnonzero(ids == BOS), firsts), sums, 0.0), firsts)


def sentence_sums(ids: np.ndarray, logp: np.ndarray) -> np.ndarray:
    """The float64 total of each sentence in a stream."""
    sums = np.empty(np.count_nonzero(ids == BOS))
    _sum_sentences(ids, logp, sums)
    return sums


@kernel
def _sum_sentences(ids: np.ndarray, logp: np.ndarray, sums: np.ndarray) -> None:
    sentence, total = -1, 0.0
    for i in range(len(ids)):
        if ids[i] == BOS:
            sentence, total = sentence + 1, 0.0
        total += logp[i]
        sums[sentence] = total
