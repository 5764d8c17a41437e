"""The tags that the search considers for each word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import kernel
from dirigram.tagging.conditionals import UNK
from dirigram.tagging.emissions import FIRST_TAG, Emissions, SeenTags
from dirigram.tagging.forms import fold

_MOST = 8  # the most tags that a word may have
_CUTOFF = 2e-3  # a candidate's least probability without context, relative to the best one's
_CELLS = 1 << 18  # (word, tag) pairs scored at a time


class Candidates(NamedTuple):
    """Written forms, with the tags that each may have."""

    word: np.ndarray
    case: np.ndarray
    width: np.ndarray  # the number of candidates
    tags: np.ndarray  # [form, candidate], likeliest first
    likelihood: np.ndarray  # [form, candidate]: P(word | tag), for an unseen word up to a factor


@kernel
def blank(count: int, most: int) -> Candidates:
    word, case, width = np.zeros(count, np.uint32), np.zeros(count, np.uint8), np.zeros(count, np.int64)
    return Candidates(word, case, width, np.zeros((count, most), np.uint16), np.zeros((count, most), np.float32))


def candidates(emissions: Emissions, forms: Sequence[str], exact: bool) -> Candidates:
    """The plausible tags of each form or, if `exact`, all of them."""
    words, cases = fold(forms)
    ids, tag_count = emissions.ids(words), emissions.tag_count
    found = blank(len(words), tag_count if exact else min(_MOST, tag_count))
    found.word[:], found.case[:] = ids, cases
    customers, scores = (emissions.types / emissions.new_word_share).astype(np.float32), np.empty(tag_count, np.float32)
    for start in range(0, len(words), size := max(1, _CELLS // tag_count)):
        part = slice(start, start + size)
        logp = emissions.log_likelihoods(words[part], ids[part])
        _choose(emissions.seen, customers, logp, 0.0 if exact else _CUTOFF, scores, found, start)
    return found


@kernel(_nrt=False)
def _choose(
    seen: SeenTags,
    customers: np.ndarray,
    logp: np.ndarray,
    cutoff: float,
    scores: np.ndarray,
    found: Candidates,
    start: int,
) -> None:
    """Keep the tags of highest score that reach `cutoff` times the highest of all.

    A tag's score is the word's count with it, plus about the number of tables that the prior gives the word there.
    The rows of `logp` are the forms from `start` on.
    """
    for row in range(len(logp)):
        form, word = start + row, found.word[start + row]
        shift = -np.inf if word == UNK else 0.0  # a long spelling would underflow
        for tag in range(len(scores) if word == UNK else 0):
            shift = max(shift, logp[row, tag])
        for tag in range(len(scores)):
            scores[tag] = customers[tag] * np.exp(np.float32(logp[row, tag] - shift))
        for pair in range(seen.starts[word], seen.starts[word + 1]):
            scores[seen.tags[pair]] += seen.counts[pair]
        least = 0.0
        for score in scores:
            least = max(least, cutoff * score)
        for c in range(found.tags.shape[1]):
            best = 0
            for tag in range(len(scores)):
                best = tag if scores[tag] > scores[best] else best
            if scores[best] < least:
                break
            found.tags[form, c] = FIRST_TAG + best
            found.likelihood[form, c] = np.exp(np.float32(logp[row, best] - shift))
            found.width[form], scores[best] = c + 1, -1
