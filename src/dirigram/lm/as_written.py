"""Scoring a sentence as KenLM reads it: a line break is a space, and `<s>` and `</s>` are words like any other.

As in `lines`, one call goes from the bytes to the scores. The kernels give NaN or no tokens for a sentence that holds
`<s>`, which a table takes for a new start, and `stepped` then serves.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.parts import Parts
from dirigram.runtime.jit import array_at, entry_point, inlined, kernel
from dirigram.runtime.pointers import Signature
from dirigram.tables.kenlm.table import KenlmTable
from dirigram.tables.kenlm.words import find_hashed
from dirigram.tables.predictor import State
from dirigram.tables.table import ADVANCE, ORDER, SCORE, field, ngram_length, score_with
from dirigram.text.encoding import find_tokens
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.word_table import MISSING, find_words

_PLACES = np.empty(0, np.int64)
_FINDER = Signature(None, 0, np.empty(0, np.uint8), _PLACES, _PLACES, np.empty(0, np.uint32))
_call_finder = _FINDER.caller()


def bind(query: Any, parts: Parts, otherwise: Any) -> Callable[[bytes, bool, bool], Any]:
    """One of these kernels for a model. It takes a sentence's bytes, and whether to add its start and its end."""
    table = parts.backoff.table
    if parts.classes or parts.speller or type(parts.tokenizer) is not Tokenizer:
        return lambda line, bos, eos: otherwise
    finder, words = (find_hashed, table.address) if isinstance(table, KenlmTable) else (find_words, parts.words.address)
    call = entry_point(query, 0, 0, 0, b"", True, True)
    return partial(call, _FINDER.address_of(finder), words, table.bound(SCORE))


def stepped(parts: Parts, state: State, word: str) -> tuple[float, int, bool, State]:
    """For any model: a word's log10 probability, its n-gram's length, whether it is unknown, and the next state."""
    predictor: Any = parts.predictor
    index = parts.words.index.get(parts.tokenizer.token(word), UNK)
    logp, following = predictor.step(state, index)  # which checks the state, and names any damage
    if parts.speller and index == UNK and word:
        logp += parts.speller.share(parts.tokenizer.token(word))
    return logp, ngram_length(predictor.bound(ADVANCE), state, index), index == UNK, following


@inlined
def _scored(finder: int, words: int, table: int, line: bytes, bos: bool, eos: bool) -> tuple[Any, ...]:
    """The ids, scores and n-gram lengths of the tokens, and whether they could be scored."""
    size = len(line)
    data = array_at(np.int64(np.frombuffer(line, np.uint8).ctypes.data), size, np.uint8)
    room = size // 2 + 3
    places, ids = np.empty(2 * room + size, np.int64), np.empty(room, np.uint32)
    count = find_tokens(data, 0, size, places, places[room:], places[2 * room :])[0]
    _call_finder(finder, (words, data, places[:count], places[room:], ids[1:]))
    is_plain = True
    for i in range(1, count + 1):
        ids[i] = UNK if ids[i] == MISSING else ids[i]
        is_plain &= ids[i] != BOS
    ids[0], ids[count + 1] = BOS, EOS
    first, stop = 1 - bos, count + 1 + eos
    logp, length = places.view(np.float32), places[room:].view(np.uint8)
    score_with(table, field(table, ORDER), ids[first:stop], logp[first:], length[first:])
    return ids[1:stop], logp[1:stop], length[1:stop], is_plain


@kernel(nogil=False)
def sums(finder: int, words: int, table: int, line: bytes, bos: bool, eos: bool) -> tuple[float, int, float, int]:
    """The score, added up in float32 as KenLM does, and the number of tokens; then both for the unknown words alone."""
    ids, logp, _, is_plain = _scored(finder, words, table, line, bos, eos)
    total, unknown_total, unknown = np.float32(0 if is_plain else np.nan), 0.0, 0
    for i in range(len(ids)):
        total += logp[i]
        if ids[i] == UNK:
            unknown_total, unknown = unknown_total + logp[i], unknown + 1
    return np.float64(total), len(ids), unknown_total, unknown


@kernel(nogil=False)
def tokens(finder: int, words: int, table: int, line: bytes, bos: bool, eos: bool) -> list[tuple[Any, Any, bool]]:
    ids, logp, length, is_plain = _scored(finder, words, table, line, bos, eos)
    return [(np.float64(logp[i]), np.int64(length[i]), ids[i] == UNK) for i in range(len(ids) * is_plain)]
