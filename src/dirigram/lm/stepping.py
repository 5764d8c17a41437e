"""One step from a state and a word's string, in a single built-in call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dirigram.ids import BOS
from dirigram.lm.parts import Parts
from dirigram.runtime.builtins import OPTIONS, builtin, fields_of, new_pair, passed_on, read_integers, utf8_of
from dirigram.runtime.intrinsics import stack_address
from dirigram.runtime.jit import array_at, kernel
from dirigram.tables.predictor import State
from dirigram.tables.table import ADVANCE, advance_with
from dirigram.text.word_table import MISSING, find_words

_WIDEST_STATE = 256


def bind_step(parts: Parts, doc: str | None) -> Callable[[State, str], tuple[float, State]]:
    """`parts.step`, to which the kernel leaves all but a known word and a sound state."""
    predictor: Any = parts.predictor
    if not parts.words.address or (width := len(predictor.empty_state)) > _WIDEST_STATE:
        return parts.step
    return builtin(_step, parts.step, doc, predictor.bound(ADVANCE), parts.words.address, width)


@kernel(**OPTIONS)
def _step(bound: int, arguments: int, count: int, names: int) -> int:
    if count != 2 or names:
        return passed_on(bound, arguments, count, names)
    fields, given = fields_of(bound, 3), array_at(arguments, count, np.int64)
    table, words, width = fields[0], fields[1], fields[2]
    state = array_at(stack_address(_WIDEST_STATE), width, np.int64)
    following = array_at(stack_address(_WIDEST_STATE), width, np.int64)
    spelling, word = utf8_of(given[1]), array_at(stack_address(1), 1, np.uint32)
    if not (len(spelling) and read_integers(given[0], state)):
        return passed_on(bound, arguments, count, names)
    start, end = array_at(stack_address(1), 1, np.int64), array_at(stack_address(1), 1, np.int64)
    start[0], end[0] = 0, len(spelling)
    find_words(words, spelling, start, end, word)
    if word[0] == MISSING or word[0] == BOS:
        return passed_on(bound, arguments, count, names)
    for place in range(width):
        following[place] = state[place]
    try:
        logp = advance_with(table, state, np.int64(word[0]), following)[0]
    except Exception:
        return passed_on(bound, arguments, count, names)
    return new_pair(logp, following)
