"""A move for the burn-in that mends a word which has been split in all its places, as no step on one string can."""

import numpy as np

from dirigram.segmentation.strings import FREE, JOINED, LONGEST, Strings

_LEAST_COUNT = 3
_BOUND = 0.8  # a piece is bound to a neighbour that it has in this share of its tokens
_MULTIPLIERS = np.random.default_rng(0).integers(2**63, size=LONGEST)


def with_bound_pieces_joined(strings: Strings, cuts: np.ndarray, longest: int) -> Strings:
    """The strings, with no cut allowed between a piece and the neighbour that it is bound to."""
    ends = np.flatnonzero(cuts) + 1
    lengths = np.diff(ends, prepend=0)
    places = np.arange(len(cuts)) - np.repeat(ends - lengths, lengths)
    hashes = np.add.reduceat(strings.characters * _MULTIPLIERS[places], ends - lengths)
    _, piece, count = np.unique(hashes, return_inverse=True, return_counts=True)
    is_free = (strings.gaps[ends[:-1] - 1] == FREE) & (lengths[:-1] + lengths[1:] <= longest)
    pairs = np.where(is_free, piece[:-1] * len(count) + piece[1:], -1)
    _, pair, together = np.unique(pairs, return_inverse=True, return_counts=True)
    rarer = np.minimum(count[piece[:-1]], count[piece[1:]])
    is_bound = is_free & (together[pair] >= np.maximum(_BOUND * rarer, _LEAST_COUNT))
    is_bound[1:] &= ~is_bound[:-1].copy()  # three pieces together could be too long
    gaps = strings.gaps.copy()
    gaps[ends[:-1][is_bound] - 1] = JOINED
    return strings._replace(gaps=gaps)
