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
from dirigram.runtime.builtins import OPTIONS, builtin, copied_utf8, fields_of, new_float, passed_on
from dirigram.runtime.jit import array_at, entry_point, inlined, kernel
from dirigram.runtime.scratch import STACK_BYTES, stack_memory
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
_SHORT_IDS = STACK_BYTES // 4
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
def _score_into(
    words: int, table: int, line: np.ndarray, options: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray
) -> int:
    """Fill in the ids, scores and n-gram lengths of the tokens, from place 1 to the place that is returned."""
    stop = encode_into(words, line, ids, False)
    sentences = 0
    for i in range(stop):
        sentences += ids[i] == BOS
    first, stop = options & NO_BOS, stop - (options & NO_EOS != 0)
    if sentences != 1 or options & REFUSE:
        first = stop = 1
    score_with(table, field(table, ORDER), ids[first:stop], logp[first:stop], length[first:stop])
    return stop


@inlined
def _scored(words: int, table: int, line: bytes, options: int) -> tuple[np.ndarray, ...]:
    room = 2 * len(line) + 2
    ids, logp, length = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.uint8)
    stop = _score_into(words, table, np.frombuffer(line, np.uint8), options, ids, logp, length)
    return ids[1:stop], logp[1:stop], length[1:stop]


@inlined
def _sum(logp: np.ndarray) -> float:
    score = 0.0 if len(logp) else np.nan
    for i in range(len(logp)):
        score += logp[i]
    return score


@kernel(nogil=False)
def total(words: int, table: int, line: bytes, options: int) -> float:
    """The sentence's score or its perplexity."""
    logp = _scored(words, table, line, options)[1]
    return 10.0 ** (-_sum(logp) / len(logp)) if options & PERPLEXITY else _sum(logp)


def bind_score(parts: Parts, general: Callable[..., float], doc: str | None) -> Callable[..., float]:
    """The method `general`, to which a built-in function leaves all but one short string under a plain model."""
    if parts.classes or parts.speller or type(parts.tokenizer) is not Tokenizer or not parts.words.address:
        return general
    doc = f"score(sentence, bos=True, eos=True)\n--\n\n{doc}"
    return builtin(_score, general, doc, parts.words.address, parts.backoff.table.bound(SCORE))


@kernel(**OPTIONS)
def _score(bound: int, arguments: int, count: int, names: int) -> int:
    if count != 1 or names:
        return passed_on(bound, arguments, count, names)
    line = copied_utf8(array_at(arguments, 1, np.int64)[0], array_at(stack_memory(), _SHORT_IDS // 2 - 1, np.uint8))
    ids, logp = array_at(stack_memory(), _SHORT_IDS, np.uint32), array_at(stack_memory(), _SHORT_IDS, np.float32)
    fields, length, stop = fields_of(bound, 2), array_at(stack_memory(), _SHORT_IDS, np.uint8), 1
    try:
        if len(line):
            stop = _score_into(fields[0], fields[1], line, 0, ids, logp, length)
    except Exception:
        return passed_on(bound, arguments, count, names)
    score = _sum(logp[1:stop])
    return new_float(score) if score == score else passed_on(bound, arguments, count, names)


@kernel(nogil=False)
def tokens(words: int, table: int, line: bytes, options: int) -> list[tuple[np.float64, np.int64, bool]]:
    ids, logp, length = _scored(words, table, line, options)
    return [(np.float64(logp[i]), np.int64(length[i]), ids[i] == UNK) for i in range(len(ids))]
