"""How far to trust what was fitted to held-out tokens.

Each fit has a baseline that needs no fitting: Kneser-Ney, the word model without classes, or the background alone.
Nobody knows whether the user's next text will repeat the training text as often as that repeats itself, or resemble
the validation text. So a fit has to match its baseline on each kind of held-out token, and is drawn back until it does.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

# The flags of a held-out token.
COPIED = 1  # its sentence is a copy or a near copy of one that the model has seen
GIVEN = 2  # it comes from the user's validation text, or from the new text of an update
UNKNOWN = 4  # the model has not seen its word
DISTANT = 8  # it is far from all that the model has seen; it checks a fit and takes no part in it
# A token that is both COPIED and DISTANT does not check a fit either.

_COPY_SHARES = 1.0, 0.25, 0.06  # of the fitted tokens, tried in turn; clean corpora stay under the last
_MORE_COPIES = 1.5  # the next text may be like the training text's most repetitive part
_MARGIN = 0.01  # nats that a fit with many copies has to gain on the other tokens, beyond two standard errors
_TOLERANCE = 0.002  # nats
_JUDGED = 6000  # tokens of each kind
_FEWEST = 5
_SURE = 2000  # given tokens; a loss on fewer has to be three standard errors
_SHRINK = 0.7
_LEANING = 0.05  # the most nats that a fit which favours the given tokens has to gain on the others

Parameters = TypeVar("Parameters")


class Verdict(NamedTuple):
    """How a fit does on some tokens."""

    gains: np.ndarray  # for each token, its natural log probability less that under the baseline
    bounded: bool = True  # whether the fit keeps to the limits that hold whatever the tokens say


def is_cautious(backoffs: np.ndarray, usual: np.ndarray, risk: float = 0.12) -> bool:
    """Text that was seen teaches a model not to back off, so that is bounded whatever the held-out tokens say.

    If text backs off as often as the baseline expects, doing so may cost at most `risk` more nats for each token.
    """
    return bool(np.sum(usual * np.log(usual.clip(1e-9) / backoffs.clip(1e-9))) <= risk * len(usual))


def spread(tokens: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of some tokens, evenly spaced."""
    return tokens if len(tokens) <= count else tokens[np.arange(count) * len(tokens) // count]


def selections(flags: np.ndarray) -> Iterator[np.ndarray]:
    """The tokens to fit on: first with all the text's own copies, then with fewer. Given text always has few."""
    kinds = flags & (COPIED | GIVEN | DISTANT)
    own, copies, given, given_copies = (np.flatnonzero(kinds == kind) for kind in (0, COPIED, GIVEN, GIVEN | COPIED))

    def most(new: np.ndarray, share: float) -> int:
        return int(len(new) * share / (1 - share)) if share < 1 else len(flags)

    others = [own, given, spread(given_copies, most(given, _COPY_SHARES[-1]))]
    for count in dict.fromkeys(min(most(own, share), len(copies)) for share in _COPY_SHARES):
        yield np.sort(np.concatenate([*others, spread(copies, count)]))


def _judged(flags: np.ndarray) -> np.ndarray:
    kinds = flags & (COPIED | GIVEN | DISTANT)
    samples = (spread(np.flatnonzero(kinds == kind), _JUDGED) for kind in np.flatnonzero(np.bincount(kinds)))
    return np.sort(np.concatenate([np.empty(0, np.int64), *samples]))


def _loses(gains: np.ndarray, errors: float = 0) -> bool:
    return len(gains) >= _FEWEST and gains.mean() + errors * gains.std() / len(gains) ** 0.5 < -_TOLERANCE


def _is_safe(verdict: Verdict, flags: np.ndarray, copy_share: float) -> bool:
    """Perplexity is reported with and without unknown words, so both count."""
    for counted in np.ones(len(flags), bool), flags & UNKNOWN == 0:
        own, copies, given, distant = (
            verdict.gains[counted & (flags & (COPIED | GIVEN | DISTANT) == kind)]
            for kind in (0, COPIED, GIVEN, DISTANT)
        )
        as_repetitive = own + copy_share * (copies.mean() - own.mean()) if len(copies) and len(own) else copies
        if len(own) and len(given) >= _SURE / 5:
            own = own - np.clip((given.mean() - own.mean()) / 3, 0, _LEANING)  # the fit leans towards another kind
        if _loses(own) or _loses(as_repetitive) or _loses(distant) or _loses(given, 3 * (len(given) < _SURE)):
            return False
    return verdict.bounded


def trusted(
    flags: np.ndarray,
    fit: Callable[[np.ndarray], Parameters],
    judge: Callable[[Parameters, float, np.ndarray], Verdict],
    least: float = 0.1,
    with_copies: bool = True,
) -> tuple[Parameters, float]:
    """Parameters, and the trust in them: 1 takes them as they are, and 0 takes the baseline.

    `fit(tokens)` learns from some of the tokens. `judge(parameters, trust, tokens)` compares with the baseline.
    A fit that gains much on any text, as a prior does on its topics, cannot show that it is safe `with_copies`.
    """
    judged, tried = _judged(flags), list(selections(flags))[0 if with_copies else -1 :]
    is_new = flags[judged] & COPIED == 0
    for tokens in tried:
        parameters = fit(tokens)
        verdict = judge(parameters, 1.0, judged)
        if verdict.bounded and is_new.sum() >= _FEWEST and not _loses(verdict.gains[is_new] - _MARGIN, -2):
            break
    own = flags[flags & (GIVEN | DISTANT) == 0]
    trust, copy_share = 1.0, min(_MORE_COPIES * np.count_nonzero(own & COPIED) / max(len(own), 1), 1)
    while not _is_safe(verdict, flags[judged], copy_share):
        if (trust := trust * _SHRINK) < least:
            if len(own) and (flags & (GIVEN | DISTANT) == GIVEN).any():  # the text's own tokens may do better alone
                return trusted(np.where(flags & GIVEN, flags | DISTANT, flags), fit, judge, least, with_copies)
            return parameters, 0.0
        verdict = judge(parameters, trust, judged)
    return parameters, trust
