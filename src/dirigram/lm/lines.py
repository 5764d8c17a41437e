"""From one sentence's bytes to its scores in a single call, since a call from Python costs more than the scoring.

These kernels give NaN or no tokens for all but one plain sentence, and the caller then takes the general path.
"""

from typing import Any

import numpy as np

from dirigram.jit import inlined, kernel
from dirigram.lm.checks import check_ends
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.search import score_tokens, view
from dirigram.text.encoding import encode_into

NO_BOS, NO_EOS, PERPLEXITY, REFUSE = 1, 2, 4, 8  # options, as bits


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
    score_tokens(table, view(table).order, ids[first:stop], logp[first:], length[first:])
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
