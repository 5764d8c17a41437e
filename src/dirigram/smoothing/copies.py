"""Finding the held-out sentences that a model has seen already, word for word or nearly.

Against a corpus, a sentence is a copy if half of its shingles (runs of a few tokens) occur there. Against a model whose
text is gone, it is one if the model lists more of its longest n-grams than it does for sentences that it draws itself.

Some near copies pass those tests. Where copies are common, these would be most of what is left, so there only sentences
that are plainly new count as new.

A sentence's relatives are those that share a rare shingle with it, whether by copying or by chance.
"""

from collections.abc import Sequence

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.shingles import occurrences, sentences_with, shingles
from dirigram.tables.predictor import Predictor

_SHORTEST_SHINGLE = 5
_SHINGLE_SCALE = 400  # over the squared entropy in bits: 5 words or about 20 letters, which seldom recur by chance
_DRAWN_SENTENCES, _DRAWN_LENGTH = 1000, 60
_OVERLAPS = 0.5, 0.1  # the share of a sentence's shingles that makes it a copy, and that where copies are common
_QUANTILES = 0.95, 0.6  # the same, as quantiles of the drawn sentences
COMMON = 0.2  # of the tokens
_RARE = 6, 2  # occurrences of a shingle; the first that leaves half of the corpus
_NARROWEST = 3
_SPIKED = 0.3  # of the distinct shingles; chance gives a spike of at most a quarter


def _sentence_means(ids: np.ndarray, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each position, the mean of the `counted` values of its sentence."""
    sentence = np.cumsum(ids == BOS)
    return (np.bincount(sentence, values * counted) / np.maximum(np.bincount(sentence, counted), 1))[sentence]


def _sentence_lengths(ids: np.ndarray) -> np.ndarray:
    sentence = np.cumsum(ids == BOS)
    return np.bincount(sentence)[sentence]


def _copies(overlap: np.ndarray, limits: Sequence[float], is_short: np.ndarray) -> np.ndarray:
    """A short sentence is never plainly new."""
    copied = overlap >= limits[0]
    return copied if np.count_nonzero(copied) <= COMMON * len(overlap) else (overlap >= limits[1]) | is_short


def _width(corpus: Corpus) -> int:
    shares = corpus.counts[corpus.counts > 0] / len(corpus)
    return max(round(_SHINGLE_SCALE / np.sum(shares * np.log2(shares)) ** 2), _SHORTEST_SHINGLE)


def _narrow_shingles(ids: np.ndarray, corpus: Corpus) -> tuple[np.ndarray, np.ndarray, int]:
    """Shingles of at most half a sentence, how often the corpus has each, and their width."""
    width = min(_width(corpus), max(int(np.median(_sentence_lengths(ids))) // 2, _NARROWEST))
    hashes = shingles(ids, width)
    return hashes, occurrences(corpus, hashes, width), width


def copied_from_corpus(ids: np.ndarray, corpus: Corpus, has_relatives: bool = True) -> np.ndarray:
    """For each position of some sentences, whether its sentence is a copy of one in the corpus.

    One edit can change most shingles of a short sentence. So where most are short and the text was copied, any relative
    makes one a copy. If the relatives have left the corpus, a short sentence is as plainly new as a long one.
    """
    hashes = shingles(ids, width := _width(corpus))
    overlap = _sentence_means(ids, occurrences(corpus, hashes, width) > 0, hashes != 0)
    is_short = (_sentence_lengths(ids) < 2 * width + 2) & has_relatives
    if np.count_nonzero(is_short) > len(ids) / 2 and is_copied_whole(ids, corpus):
        hashes, counts, _ = _narrow_shingles(ids, corpus)
        overlap[_sentence_means(ids, (counts > 0) & (counts <= _RARE[0]), hashes != 0) > 0] = 1
    return _copies(overlap, _OVERLAPS, is_short)


def in_spikes(counts: np.ndarray, surplus: int = 10) -> np.ndarray:
    """Which of some distinct shingles, with these counts in a text, are there several times because it was copied.

    Those that recur by nature, and so will recur in new text, thin out gradually: for every `surplus` that occur c
    times, at least one occurs c + 1 times. Copying leaves a spike at c.
    """
    counts, kind, sizes = np.unique(counts, return_inverse=True, return_counts=True)
    following = np.append(np.where(np.diff(counts) == 1, sizes[1:], 0), 0)
    return ((counts > 1) & (sizes > surplus * (following + 1)))[kind]


def is_copied_whole(ids: np.ndarray, rest: Corpus) -> bool:
    """Whether some sentences and the rest make a text that recurs through copying, not by nature."""
    hashes, counts, _ = _narrow_shingles(ids, rest)
    _, first, own = np.unique(hashes[hashes != 0], return_index=True, return_counts=True)
    counts = counts[hashes != 0][first] + own
    return bool(np.count_nonzero(in_spikes(counts, surplus=5)) > _SPIKED * len(counts))


def without_relatives(ids: np.ndarray, corpus: Corpus) -> Corpus | None:
    """The corpus less the relatives of some sentences, or None if that leaves too little."""
    hashes, counts, width = _narrow_shingles(ids, corpus)
    for most in _RARE:
        spans = sentences_with(corpus, hashes[(counts > 0) & (counts <= most)], width)
        if spans is not None and sum(stop - start for start, stop in spans) <= len(corpus) / 2:
            return corpus.without(spans)
    return None


def drawn_text(table: Predictor, sentences: int = _DRAWN_SENTENCES) -> np.ndarray:
    """Sentences that a table draws, always the same ones. They stand in for new text of the kind that it knows."""
    batches = table.sample(table.state([BOS]), sentences, np.random.default_rng(0), 1.0, _DRAWN_LENGTH)
    ids = np.concatenate([np.empty(0, np.uint32), *batches])
    return np.insert(ids, np.flatnonzero(np.roll(ids, 1) == EOS), BOS)


def cut_short(drawn: np.ndarray) -> np.ndarray:
    """For each position of a `drawn_text`, whether it is the end that a long sentence was given without drawing it."""
    return (drawn == EOS) & (_sentence_lengths(drawn) >= _DRAWN_LENGTH + 2)


def _overlap(table: Predictor, ids: np.ndarray) -> np.ndarray:
    """For each position, the share of its sentence's tokens whose longest possible n-gram the table lists."""
    position = np.arange(len(ids))
    possible = np.minimum(position - np.maximum.accumulate(position * (ids == BOS)) + 1, table.order)
    return _sentence_means(ids, table.score(ids)[1] == possible, ids != BOS)


def copied_from_model(ids: np.ndarray, table: Predictor) -> np.ndarray:
    """For each position of some sentences, whether the table seems to have been trained on its sentence."""
    usual = _overlap(table, drawn_text(table))
    if table.order == 1 or not len(usual) or np.median(usual) == 1:  # it lists all that occurs, seen or not
        return np.zeros(len(ids), bool)
    limits = np.maximum(np.quantile(usual, _QUANTILES), np.median(usual) + np.array([0.1, 0.02]))
    return _copies(_overlap(table, ids), limits.clip(max=1).tolist(), _sentence_lengths(ids) < 2 * _SHORTEST_SHINGLE)
