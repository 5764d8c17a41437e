"""How far an estimate would move if the model were trained on another sample of the same text, of the same size.

The squared distance to each end of the 90% interval, in bits, is a weighted sum of causes. The weights were fitted
to pairs of models of disjoint halves of three corpora; `benchmarks/sampling_intervals.py --only fit` does that.
"""

import numpy as np
from scipy.special import stdtrit

from dirigram.distributions.checks import as_fraction, as_scalar
from dirigram.lm.needs import check_counts
from dirigram.lm.parts import Parts
from dirigram.tables.logarithms import BITS
from dirigram.tables.orders import Orders, matched_counts
from dirigram.text.sentences import Sentence

FITTED_LEVEL = 0.9
_WEIGHTS = np.array([[9.3, 2.9, 0.1, 0, 0.1, 0, 8.5], [8.3, 0, 4.5, 2.1, 0.6, 13.8, 0.7]])  # [fall or rise, cause]
_TAILS = 3  # the degrees of freedom of Student's t, which carries the interval to other levels
_FIRST_COUNT = 0.25  # about what an n-gram keeps of a single occurrence


def causes(model: Parts, ids: np.ndarray) -> np.ndarray:
    """[cause, token]."""
    table = model.backoff.table.listed("a sampling interval")
    orders, (ngrams, contexts) = Orders.of(table, ids), matched_counts(table, model.backoff.counts["count"], ids)
    seen, count, probability = ngrams > 0, np.maximum(ngrams, 1), 10**orders.logp
    squared_gain = (BITS * np.diff(orders.logp, axis=0)) ** 2
    expected = np.maximum(contexts * probability, 1e-30)[1:]  # occurrences in another sample
    first_gain = np.log2(1 + _FIRST_COUNT / expected) ** 2 * np.minimum(expected, 1) ** 0.25
    return np.stack(
        [
            # Each count varies as a Poisson number does, which moves its order's share.
            (orders.shares().clip(0, 1) * seen / count).sum(axis=0) * (1 - probability[-1]).clip(0),
            # A rare n-gram may be missing, with all that it added.
            (seen[1:] * squared_gain / count[1:]).sum(axis=0),
            # So may a context that never had the word, with all that it took away.
            (~seen[1:] * squared_gain).sum(axis=0),
            # Such a context may have the word after all.
            (first_gain * (~seen[1:] & (contexts[1:] > 0) & seen[0])).max(axis=0, initial=0),
            # A context that is missing here may be there.
            contexts[-1] == 0,
            # The word was never seen.
            ~seen[0],
            # Classes are learned afresh, and a rare word's most of all.
            bool(model.classes) * count[0] ** -0.25,
        ]
    )


def checked_level(model: Parts, level: float) -> float:
    check_counts(model, "sampling intervals")
    return as_scalar(as_fraction(level, "the level"), "the level")


def squared_moves(model: Parts, ids: np.ndarray, level: float) -> np.ndarray:
    """[0, token] is the square of the bits by which its probability may fall, and [1, token] by which it may rise."""
    stretch = stdtrit(_TAILS, (1 + min(level, 1 - 1e-12)) / 2) / stdtrit(_TAILS, (1 + FITTED_LEVEL) / 2)
    return stretch**2 * (_WEIGHTS @ causes(model, ids))


def sampling_interval(model: Parts, word: str, context: Sentence, level: float, bos: bool) -> tuple[float, float]:
    level = checked_level(model, level)
    context = context if isinstance(context, str | bytes) else model.context_tokens(context)  # it is read again
    before, p = model.context_ids(context, bos), model.prob(word, context, bos)
    ids = np.array([*before, *map(model.id, model.word_tokens(word, context))], np.uint32)
    fall, rise = np.sqrt(squared_moves(model, ids, level)[:, len(before) :].sum(axis=1)).clip(max=1000).tolist()
    return p * 2**-fall, min(p * 2**rise, 1.0)
