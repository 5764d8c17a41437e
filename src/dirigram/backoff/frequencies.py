"""A list of word frequencies as the prior mean of the unigrams."""

from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.shards.corpus import end_share
from dirigram.text.vocabulary import Vocabulary


class Frequencies(NamedTuple):
    words: Vocabulary
    weights: np.ndarray  # by id; 0 for a special word that the list lacks


def frequency_base(prior: Frequencies, words: Vocabulary, counts: np.ndarray) -> np.ndarray:
    """The prior mean of each of some words, whose `counts` in the text are given.

    Words that the list lacks share the mass of `<unk>` with it. If the list has no `<unk>`, the mass set aside is their
    share of the text's distinct words. The mass of listed words outside the vocabulary goes to `<unk>`.
    """
    base: np.ndarray = np.bincount(words.find(prior.words), prior.weights / prior.weights.sum(), len(words))
    lacking = base == 0
    lacking[BOS], lacking[EOS], lacking[UNK] = False, False, True
    if not base[UNK]:
        seen = counts[UNK + 1 :] > 0
        aside = (np.count_nonzero(seen & lacking[UNK + 1 :]) + 1) / (np.count_nonzero(seen) + 2)
        base *= 1 - aside
        base[UNK] = aside
    base[lacking] = base[UNK] / np.count_nonzero(lacking)
    if not base[EOS]:
        base *= 1 - end_share(counts)
        base[EOS] = end_share(counts)
    return base
