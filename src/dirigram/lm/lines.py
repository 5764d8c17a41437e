"""From one sentence's bytes to its scores in a single call, since a call from Python costs more than the scoring.

These kernels give NaN or no tokens for all but one plain sentence, and the caller then takes the general path.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.lm.checks import check_ends
from dirigram.lm.parts import Parts
from dirigram.runtime.jit import entry_point, inlined, kernel
from dirigram.tables.table import (
    ABSENT,
    ADVANCE,
    FORMAT_FIELDS,
    ORDER,
    SCORE,
    SIGNATURES,
    CompiledPredictor,
    advance_with,
    field,
    score_with,
)
from dirigram.text.encoding import encode_into
from dirigram.text.tokenizers import Tokenizer

NO_BOS, NO_EOS, PERPLEXITY, REFUSE = 1, 2, 4, 8  # options, as bits
_PREDICTOR, _STATE_WIDTH = FORMAT_FIELDS, FORMAT_FIELDS + 1  # places in a `_stepping_record`


def bind(query: Any, parts: Parts, otherwise: Any) -> Callable[[bytes, int], Any]:
    """One of these kernels for a model, which takes a sentence's bytes and the options."""
    if parts.tokenizer.split_sentences or not parts.words.address:
        return lambda line, options: otherwise
    call = partial(entry_point(tokens if parts.speller else query, 0, 0, b"", 0), parts.words.address)
    if parts.classes:
        direct = partial(_with_record, call, _stepping_record(parts.classes.mixture))
    else:
        direct = partial(call, parts.backoff.table.bound(SCORE))
    if parts.speller:
        direct = partial(_spelled_tokens if query is tokens else _spelled_total, direct, parts.speller)
    if type(parts.tokenizer) is Tokenizer:
        return direct
    separate = parts.tokenizer.separate
    return lambda line, options: direct(separate(line), options)


def _with_record(call: Callable[[int, bytes, int], Any], record: np.ndarray, line: bytes, options: int) -> Any:
    return call(record.ctypes.data, line, options)


def _stepping_record(predictor: CompiledPredictor) -> np.ndarray:
    """What `score_with` takes for a table, for a predictor that kernels can only step."""
    record = np.zeros(_STATE_WIDTH + 1, np.int64)
    record[SCORE], record[ORDER] = SIGNATURES[SCORE].address_of(_score_by_steps), predictor.order
    record[_PREDICTOR], record[_STATE_WIDTH] = predictor.bound(ADVANCE), len(predictor.empty_state)
    return record


@kernel
def _score_by_steps(address: int, order: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    state, following = (
        np.empty(field(address, _STATE_WIDTH), np.int64),
        np.empty(field(address, _STATE_WIDTH), np.int64),
    )
    for place in range(len(state)):
        state[place] = ABSENT
    for i in range(len(ids)):
        logp[i], length[i] = advance_with(field(address, _PREDICTOR), state, np.int64(ids[i]), following)
        state, following = following, state


def _spelled_tokens(closed: Callable[[bytes, int], Any], speller: Any, line: bytes, options: int) -> list[Any]:
    """`tokens` of the closed model, with each unknown word's share of `<unk>`, rounded as in a batch."""
    scored = closed(line, options)
    if places := [place for place, token in enumerate(scored) if token[2]]:
        for place, share in zip(places, speller.shares(speller.words.unknown_words(line)).tolist(), strict=True):
            logp, length, _ = scored[place]
            scored[place] = float(np.float32(logp + share)), length, True
    return scored


def _spelled_total(closed: Callable[[bytes, int], Any], speller: Any, line: bytes, options: int) -> float:
    if not (scored := _spelled_tokens(closed, speller, line, options)):
        return np.nan
    score = sum(logp for logp, _, _ in scored)
    if not options & PERPLEXITY:
        return score
    return 10.0**mean if (mean := -score / len(scored)) < sys.float_info.max_10_exp else np.nan


def options(sentence: Any, bos: bool, eos: bool) -> int:
    if type(bos) is not bool or type(eos) is not bool:
        check_ends(bos, eos)
    return (
        REFUSE if not isinstance(sentence, str) or "s>" in sentence else (0 if bos else NO_BOS) | (0 if eos else NO_EOS)
    )


@inlined
def _scored(words: int, table: int, line: bytes, options: int) -> tuple[np.ndarray, ...]:
    """The ids, scores and n-gram lengths of the tokens."""
    ids = np.empty(2 * len(line) + 2, np.uint32)
    stop = encode_into(words, np.frombuffer(line, np.uint8), ids, False)
    sentences = 0
    for i in range(stop):
        sentences += ids[i] == BOS
    first, stop = options & NO_BOS, stop - (options & NO_EOS != 0)
    if sentences != 1 or options & REFUSE:
        first = stop = 1
    logp, length = np.empty(stop, np.float32), np.empty(stop, np.uint8)
    score_with(table, field(table, ORDER), ids[first:stop], logp[first:], length[first:])
    return ids[1:stop], logp[1:stop], length[1:stop]


@kernel(nogil=False)
def total(words: int, table: int, line: bytes, options: int) -> float:
    """The sentence's score or its perplexity."""
    logp = _scored(words, table, line, options)[1]
    score = 0.0
    for i in range(len(logp)):
        score += logp[i]
    if not len(logp):
        return np.nan
    return 10.0 ** (-score / len(logp)) if options & PERPLEXITY else score


@kernel(nogil=False)
def tokens(words: int, table: int, line: bytes, options: int) -> list[tuple[np.float64, np.int64, bool]]:
    ids, logp, length = _scored(words, table, line, options)
    return [(np.float64(logp[i]), np.int64(length[i]), ids[i] == UNK) for i in range(len(ids))]
