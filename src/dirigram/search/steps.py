"""Stepping any model from a kernel. A search asks about the same word in the same state often, so steps are cached."""

from typing import Any, NamedTuple

import numpy as np

from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import inlined
from dirigram.tables.table import ABSENT, ADVANCE, advance_with

_CACHED_STEPS = 1 << 10


class Steps(NamedTuple):
    """The latest steps of one search. A step has one place, which it takes from the step that was there."""

    address: int
    keys: np.ndarray
    logp: np.ndarray
    contexts: np.ndarray
    states: np.ndarray


def new_steps(predictor: Any) -> Steps:
    """The caller keeps the predictor alive."""
    size = _CACHED_STEPS
    states = np.full((size, len(predictor.empty_state)), ABSENT)  # a step leaves the places past its order alone
    return Steps(predictor.bound(ADVANCE), np.zeros(size, np.uint64), np.empty(size), np.empty(size, np.uint64), states)


@inlined
def hashed(before: Any, value: Any) -> np.uint64:
    """The hash of a sequence that is one value longer. With 64 bits, equal hashes are taken for equal sequences."""
    product = (np.uint64(before) + np.uint64(value) + np.uint64(1)) * GOLDEN
    product = (product ^ (product >> np.uint64(32))) * GOLDEN
    return product ^ (product >> np.uint64(29))


@inlined
def step(steps: Steps, hypothesis: Any, state: np.ndarray, word: int) -> float:
    """A word's log10 probability. The state moves on in place, and so does its hash, `hypothesis.context`."""
    key = hashed(hypothesis.context, word)
    place = key & np.uint64(_CACHED_STEPS - 1)
    following = steps.states[place]
    if steps.keys[place] != key:
        steps.logp[place] = advance_with(steps.address, state, word, following)[0]
        context = GOLDEN
        for k in range(len(following)):
            context = hashed(context, following[k])
        steps.keys[place], steps.contexts[place] = key, context
    for k in range(len(following)):
        state[k] = following[k]
    hypothesis.context = steps.contexts[place]
    return steps.logp[place]
