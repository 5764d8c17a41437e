"""Choosing text to hold out, so that it is as new to the rest as the user's next text will be.

Blocks are contiguous, because a sentence is much like its neighbours. Their size is bounded, and depends only on the
stream of ids.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.ids import BOS
from dirigram.training.corpus import Chunk, Corpus
from dirigram.training.store import load

_PARTS = 8  # a fold holds out one part in so many
_BLOCK = 4000  # small texts have fewer blocks in a fold, so that each is about this long
_LARGE = 3_000_000  # the pilot model of a longer text sees this many tokens, or a third if that is more
_SURPLUS = 10  # see `_copied`
_MOST_COPIES = 100_000  # taken out of one fold

Span = tuple[int, int]


class Fold(NamedTuple):
    rest: Corpus
    held_out: np.ndarray  # ids


def _sentence_start(corpus: Corpus, position: int) -> int:
    """The first at or after a position."""
    size = 256
    while position < len(corpus):
        starts = np.flatnonzero(corpus.ids(position, position + size) == BOS)
        if len(starts):
            return position + int(starts[0])
        position, size = position + size, min(4 * size, 1 << 20)
    return len(corpus)


def _spans(corpus: Corpus, periods: int, middle: float, width: float) -> list[Span]:
    """Cut the text into equal periods, and take the same part of each, to the nearest sentences."""
    edges = (np.arange(periods)[:, None] + [middle - width / 2, middle + width / 2]) * len(corpus) / periods
    spans = [(_sentence_start(corpus, round(start)), _sentence_start(corpus, round(stop))) for start, stop in edges]
    return [(start, stop) for start, stop in spans if start < stop]


def _is_sorted(corpus: Corpus) -> bool:
    """Whether neighbouring sentences mostly start with the same word, and distant ones do not."""
    stretches = [corpus.ids(len(corpus) * part // 8, len(corpus) * part // 8 + _BLOCK) for part in range(8)]
    ids = np.concatenate(stretches) if len(corpus) > 8 * _BLOCK else corpus.ids()
    first = ids[1:][ids[:-1] == BOS]
    return (
        len(first) > 0 and np.mean(first == np.roll(first, 1)) > np.mean(first == np.roll(first, len(first) // 2)) + 0.3
    )


def _layout(corpus: Corpus, tokens: int) -> list[tuple[list[Span], list[Span]]]:
    """For each fold, the spans that it holds out and the spans that its pilot model does not see."""
    size = len(corpus)
    if size > _LARGE:  # one fold, whose blocks stand in the middle of wide gaps, away from the rest of their documents
        folds, periods, gap = 1, min(size // 250_000, 32), min(1 - _LARGE / size, 2 / 3)
    else:
        folds, periods, gap = min(round(tokens * _PARTS / size) or 1, _PARTS), min(size // _PARTS // _BLOCK + 1, 8), 0
    width = min(1 / _PARTS, tokens / folds / size)
    if _is_sorted(corpus):  # a long block would take away all sentences that start like its own
        periods = min(int(size * width) // 40 + 1, 1000)
    middles = (np.arange(folds) + 0.5) / folds
    return [(_spans(corpus, periods, at, width), _spans(corpus, periods, at, gap) if gap else []) for at in middles]


@kernel
def _hash_sentences(ids: np.ndarray, mapping: np.ndarray, hashes: np.ndarray, starts: np.ndarray) -> int:
    """Each sentence's hash and start. Returns their number."""
    count, value = 0, np.uint64(0)
    for i in range(len(ids)):
        word = mapping[ids[i]]
        if word == BOS:
            starts[count], count, value = i, count + 1, np.uint64(1)
        value = (value ^ value >> np.uint64(29) ^ word) * np.uint64(0x9E3779B97F4A7C15)
        hashes[np.uint64(count - 1)] = value
    return count


def _sentences(ids: np.ndarray, mapping: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the sentences of `mapping[ids]`, and where they start and the last one ends."""
    hashes, starts = np.empty(len(ids) // 2 + 1, np.uint64), np.empty(len(ids) // 2 + 2, np.int64)
    count = _hash_sentences(ids, mapping, hashes, starts)
    starts[count] = len(ids)
    return hashes[:count], starts[: count + 1]


def _matches(wanted: np.ndarray, chunk: Chunk) -> np.ndarray:
    """A row (place in `wanted`, start, stop) for each sentence of the chunk whose hash is in that sorted array."""
    hashes, starts = _sentences(load(chunk.local_ids), load(chunk.mapping))
    places = np.minimum(np.searchsorted(wanted, hashes), len(wanted) - 1)
    return np.column_stack([places, starts[:-1], starts[1:]])[wanted[places] == hashes]


def _copied(corpus: Corpus, sentences: np.ndarray) -> np.ndarray:
    """Which of some sorted, distinct sentences are in the text several times because it was copied.

    Sentences that recur by nature, and so will recur in new text, thin out gradually: for every ten that occur c times,
    at least one occurs c + 1 times. Copying leaves a spike at c.
    """
    occurrences = np.zeros(len(sentences), np.int64)
    for matches in corpus.workspace.map(partial(_matches, sentences), corpus.chunks):
        np.add.at(occurrences, matches[:, 0], 1)
    counts, kind, sizes = np.unique(occurrences, return_inverse=True, return_counts=True)
    following = np.append(np.where(np.diff(counts) == 1, sizes[1:], 0), 0)
    return ((counts > 1) & (sizes > _SURPLUS * (following + 1)))[kind]


def _places(corpus: Corpus, sentences: np.ndarray) -> list[Span] | None:
    """Where some sorted sentences stand, or None if that is in too many places."""
    spans: list[Span] = []
    if len(sentences):
        for number, matches in enumerate(corpus.workspace.map(partial(_matches, sentences), corpus.chunks)):
            spans += map(tuple, (matches[:, 1:] + corpus.starts[number]).tolist())
            if len(spans) > _MOST_COPIES:
                return None
    return spans


def _union(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, stop in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged


def _read(corpus: Corpus, spans: Sequence[Span], tokens: int) -> np.ndarray:
    """Only sentences of enormous length can bring the spans far beyond `tokens`. Those are cut short."""
    room = max(2 * tokens // max(len(spans), 1), 2)
    return np.concatenate(
        [np.empty(0, np.uint32), *(corpus.ids(start, min(stop, start + room)) for start, stop in spans)]
    )


def distinct_sentences(ids: np.ndarray, vocabulary_size: int) -> tuple[np.ndarray, int]:
    """The sorted hashes of the distinct sentences, and the number of tokens in those sentences."""
    hashes, starts = _sentences(ids, np.arange(vocabulary_size, dtype=np.uint32))
    distinct, first = np.unique(hashes, return_index=True)
    return distinct, int((np.diff(starts)[first] - 1).sum())


def folds(corpus: Corpus, tokens: int) -> Iterator[Fold]:
    """Splits that hold out about `tokens` tokens in all, or all of a shorter text. There may be none."""
    layout = _layout(corpus, tokens)
    blocks = [_read(corpus, spans, tokens) for spans, _ in layout]
    held_out = np.concatenate([np.empty(0, np.uint32), *blocks])
    if not len(held_out):
        return
    sentences = distinct_sentences(held_out, corpus.vocabulary_size)[0]
    copied = sentences[_copied(corpus, sentences)]
    for (spans, gaps), block in zip(layout, blocks, strict=True):
        if not len(block):
            continue
        own = distinct_sentences(block, corpus.vocabulary_size)[0]
        copies = _places(corpus, np.intersect1d(own, copied, assume_unique=True))
        if copies is not None:
            unseen = _union([*spans, *gaps, *copies])
            if len(corpus) - sum(stop - start for start, stop in unseen) >= len(corpus) / 10:
                yield Fold(corpus.without(unseen), block)


def validation_fold(corpus: Corpus, ids: np.ndarray, tokens: int) -> Fold:
    """The whole corpus, against about `tokens` tokens from all over a validation text."""
    if len(ids) > tokens:
        text = Corpus.from_ids(ids, corpus.vocabulary_size)
        ids = _read(text, _spans(text, 32, 0.5, tokens / len(ids)) or [(0, len(ids))], tokens)
    return Fold(corpus, ids)


def sampled(corpus: Corpus, tokens: int) -> Corpus:
    """About `tokens` tokens from all over the text, or the corpus itself if it is no longer."""
    return corpus if len(corpus) <= tokens else corpus.without(_spans(corpus, 256, 0.5, 1 - tokens / len(corpus)))
