"""Finding the held-out sentences that a model has seen already, word for word or nearly.

Against a corpus, a sentence is a copy if half of its shingles (runs of a few tokens) occur there. Against a model whose
text is gone, it is one if the model lists more of its longest n-grams than it does for sentences that it draws itself.

Some near copies pass those tests. Where copies are common, these would be most of what is left, so there only sentences
that are plainly new count as new.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.bits import GOLDEN
from dirigram.runtime.jit import kernel
from dirigram.shards.corpus import Chunk, Corpus
from dirigram.tables.predictor import Predictor

WHOLE = 1 << 62  # as the width of a shingle: a whole sentence
_SHORTEST_SHINGLE = 5
_SHINGLE_SCALE = 400  # over the squared entropy in bits: 5 words or about 20 letters, which seldom recur by chance
_DRAWN_SENTENCES, _DRAWN_LENGTH = 1000, 60
_OVERLAPS = 0.5, 0.1  # the share of a sentence's shingles that makes it a copy, and that where copies are common
_QUANTILES = 0.95, 0.6  # the same, as quantiles of the drawn sentences
_COMMON = 0.2  # of the tokens


def shingles(ids: np.ndarray, width: int) -> np.ndarray:
    """A hash of the `width` tokens that end at each position, or of a shorter sentence at its end, and else 0."""
    hashes = np.empty(len(ids), np.uint64)
    _hash_shingles(ids, width, np.uint64(pow(int(GOLDEN), width, 1 << 64)), hashes)
    return hashes


def _sentence_means(ids: np.ndarray, values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """For each position, the mean of the `counted` values of its sentence."""
    sentence = np.cumsum(ids == BOS)
    return (np.bincount(sentence, values * counted) / np.maximum(np.bincount(sentence, counted), 1))[sentence]


def _copies(ids: np.ndarray, overlap: np.ndarray, limits: Sequence[float], shortest: int) -> np.ndarray:
    """A sentence under `shortest` tokens is too short to be plainly new."""
    copied = overlap >= limits[0]
    if np.count_nonzero(copied) <= _COMMON * len(ids):
        return copied
    sentence = np.cumsum(ids == BOS)
    return (overlap >= limits[1]) | (np.bincount(sentence)[sentence] < shortest)


def _occurring(slots: np.ndarray, width: int, chunks: Sequence[Chunk]) -> np.ndarray:
    found = np.zeros(len(slots), bool)
    for chunk in chunks:
        _mark(shingles(chunk.ids(), width), slots, found)
    return found


def copied_from_corpus(ids: np.ndarray, corpus: Corpus) -> np.ndarray:
    """For each position of some sentences, whether its sentence is a copy of one in the corpus."""
    shares = corpus.counts[corpus.counts > 0] / len(corpus)
    width = max(round(_SHINGLE_SCALE / np.sum(shares * np.log2(shares)) ** 2), _SHORTEST_SHINGLE)
    hashes = shingles(ids, width)
    slots, places = np.zeros(1 << (2 * len(ids)).bit_length(), np.uint64), np.zeros(len(ids), np.int64)
    _insert(hashes, slots, places)
    found = np.logical_or.reduce(list(corpus.workspace.map(partial(_occurring, slots, width), corpus.shares())))
    return _copies(ids, _sentence_means(ids, found[places], hashes != 0), _OVERLAPS, 2 * width + 2)


def drawn_text(table: Predictor, sentences: int = _DRAWN_SENTENCES) -> np.ndarray:
    """Sentences that a table draws, always the same ones. They stand in for new text of the kind that it knows."""
    batches = table.sample(table.state([BOS]), sentences, np.random.default_rng(0), 1.0, _DRAWN_LENGTH)
    ids = np.concatenate([np.empty(0, np.uint32), *batches])
    return np.insert(ids, np.flatnonzero(np.roll(ids, 1) == EOS), BOS)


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
    return _copies(ids, _overlap(table, ids), limits.clip(max=1).tolist(), 2 * _SHORTEST_SHINGLE)


@kernel(_nrt=False)
def _hash_shingles(ids: np.ndarray, width: int, leaving: np.uint64, hashes: np.ndarray) -> None:
    """A rolling polynomial hash. `leaving` is the factor of the token that drops out of it."""
    value, length, one = np.uint64(0), 0, np.uint64(1)
    for i in range(len(ids)):
        if ids[i] == BOS:
            value, length = np.uint64(0), 0
        value, length = (value + ids[i] + one) * GOLDEN, length + 1
        if length > width:
            value -= (ids[np.uint64(i - width)] + one) * leaving * GOLDEN
        hashes[i] = value | one if length >= width or ids[i] == EOS else np.uint64(0)


@kernel(_nrt=False, no_cpython_wrapper=True)
def _slot_of(slots: np.ndarray, value: np.uint64) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = value >> np.uint64(36) & mask
    while slots[slot] != value and slots[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel(_nrt=False)
def _insert(hashes: np.ndarray, slots: np.ndarray, places: np.ndarray) -> None:
    for i in range(len(hashes)):
        if hashes[i]:
            places[i] = _slot_of(slots, hashes[i])
            slots[places[i]] = hashes[i]


@kernel(_nrt=False)
def _mark(hashes: np.ndarray, slots: np.ndarray, found: np.ndarray) -> None:
    """A hash that is not in the table marks an empty slot, which nobody reads."""
    for i in range(len(hashes)):
        found[_slot_of(slots, hashes[i])] = True
