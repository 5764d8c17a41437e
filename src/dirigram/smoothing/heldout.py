"""The one place that decides what is held out, for smoothings, classes, priors and updates.

Held-out text should be as new to the rest as the user's next text will be. Blocks are contiguous, because a sentence is
much like its neighbours. Their size is bounded, and depends only on the stream of ids. Each token carries flags that
say where it came from and whether it is a copy; `trust.py` acts on them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.copies import COMMON, copied_from_corpus, in_spikes, is_copied_whole, without_relatives
from dirigram.smoothing.shingles import WHOLE, Span, occurrences, sentence_bounds, sentences_with, shingles
from dirigram.smoothing.trust import COPIED, DISTANT, GIVEN, UNKNOWN

_PARTS = 8  # a fold holds out one part in so many
_BLOCK = 4000  # small texts have fewer blocks in a fold, so that each is about this long
_LARGE = 3_000_000  # the pilot model of a longer text sees this many tokens, or a sixth if that is more
_SPREAD, _LEAST_BLOCK = 8, 300  # all folds together have so many blocks, if that leaves each so many tokens
_PROBES = 0.25  # of a fold's tokens; see `_renewed`
_VALIDATION_WORTH = 10  # held-out tokens of the training text that one new validation token replaces


_Cut = tuple[list[Span], list[Span]]  # the spans that a fold holds out, and more that its pilot model does not see


class Fold(NamedTuple):
    rest: Corpus
    held_out: np.ndarray  # ids
    flags: np.ndarray  # uint8, for each of them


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


def _layout(corpus: Corpus, tokens: int, most: int) -> list[_Cut]:
    size = len(corpus)
    if size > _LARGE:  # one fold, whose blocks stand in the middle of wide gaps, away from the rest of their documents
        folds, periods, gap = 1, min(size // 250_000, 32), min(1 - _LARGE / size, 5 / 6)
    else:
        folds, periods, gap = min(round(tokens * _PARTS / size) or 1, _PARTS), min(size // _PARTS // _BLOCK + 1, 8), 0
    width = min(1 / _PARTS, tokens / folds / size)
    periods = max(periods, min(_SPREAD // min(folds, most), int(size * width) // _LEAST_BLOCK))
    if _is_sorted(corpus):  # a long block would take away all sentences that start like its own
        periods = min(int(size * width) // 40 + 1, 1000)
    middles = (np.arange(min(folds, most)) + 0.5) / folds
    return [(_spans(corpus, periods, at, width), _spans(corpus, periods, at, gap) if gap else []) for at in middles]


def _sentences(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of whole sentences, and where they start and the last one ends."""
    bounds = sentence_bounds(ids)
    return shingles(ids, WHOLE)[bounds[1:] - 1], bounds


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


def repeated(ids: np.ndarray) -> np.ndarray:
    """For each position of some sentences, whether the same sentence came earlier."""
    hashes, starts = _sentences(ids)
    later = np.ones(len(hashes), bool)
    later[np.unique(hashes, return_index=True)[1]] = False
    return np.append(later.repeat(np.diff(starts)), np.zeros(len(ids) - starts[-1], bool))


def _splits(corpus: Corpus, layout: list[_Cut], tokens: int) -> Iterator[tuple[Corpus, np.ndarray]]:
    """The rest and the held-out ids of each fold.

    Where the text was copied whole, a sentence is held out once, and its copies leave the rest.
    """
    blocks = [_read(corpus, spans, tokens) for spans, _ in layout]
    sentences = np.unique(np.concatenate([_sentences(block)[0] for block in blocks]))
    copied = used = sentences[:0]
    if len(sentences):
        copied = sentences[in_spikes(occurrences(corpus, sentences, WHOLE))]
    for (spans, gaps), block in zip(layout, blocks, strict=True):
        hashes, starts = _sentences(block)
        if (is_copied := np.isin(hashes, copied)).any():
            is_new = ~is_copied | ~(np.isin(hashes, used) | repeated(block)[starts[:-1]])
            block, is_copied = block[: starts[-1]][is_new.repeat(np.diff(starts))], is_copied & is_new
        copies, used = sentences_with(corpus, hashes[is_copied], WHOLE), np.union1d(used, hashes[is_copied])
        if len(block) and copies is not None:
            unseen = _union([*spans, *gaps, *copies])
            if len(corpus) - sum(stop - start for start, stop in unseen) >= len(corpus) / 10:
                yield corpus.without(unseen), block


def excerpt(ids: np.ndarray, tokens: int) -> np.ndarray:
    """About `tokens` tokens from all over some sentences."""
    if len(ids) <= tokens:
        return ids
    text = Corpus.from_ids(ids, int(ids.max()) + 1)
    return _read(text, _spans(text, 32, 0.5, tokens / len(ids)) or [(0, len(ids))], tokens)


Seen = Callable[[np.ndarray], np.ndarray]  # which positions of some sentences a background model has seen


def _fold(rest: Corpus, ids: np.ndarray, flags: np.ndarray, seen: Seen | None, has_relatives: bool = True) -> Fold:
    copied = copied_from_corpus(ids, rest, has_relatives) | (seen(ids) if seen else False)
    return Fold(rest, ids, (flags | COPIED * copied | UNKNOWN * (rest.counts[ids] == 0)).astype(np.uint8))


def _probed(fold: Fold, end: int, seen: Seen | None) -> Fold | None:
    """The fold with the sentences before `end` made new, since their relatives leave the rest. They are the probes."""
    rest, ids, flags = fold
    if (strangers := without_relatives(ids[:end], rest)) is None:
        return None
    flags = flags | np.uint8(UNKNOWN) * (strangers.counts[ids] == 0)
    flags[:end] = _fold(strangers, ids[:end], np.zeros(end, np.uint8), seen, has_relatives=False).flags
    return Fold(strangers, ids, flags)


def _renewed(fold: Fold, seen: Seen | None) -> Fold:
    """The fold with probes, if hardly any sentence is new.

    If the text was copied, the copies say nothing of new text. Otherwise it may recur by nature, and most of them stay.
    """
    is_own = fold.flags & GIVEN == 0
    bounds = sentence_bounds(fold.held_out[is_own])
    copies = np.count_nonzero(fold.flags[: bounds[-1]] & COPIED) / max(bounds[-1], 1)
    was_copied = copies > COMMON and is_copied_whole(fold.held_out[: bounds[-1]], fold.rest)
    if copies > 1 - COMMON:
        ends = bounds[np.searchsorted(bounds, bounds[-1] * np.array([1, _PROBES] if was_copied else [_PROBES]))]
        fold = next(filter(None, (_probed(fold, end, seen) for end in ends)), fold)
    if was_copied:
        fold.flags[is_own & (fold.flags & COPIED > 0)] |= DISTANT  # which neither fits nor checks, in a copy
    return fold


def folds(
    corpus: Corpus, tokens: int, validation: np.ndarray | None = None, seen: Seen | None = None, most: int = _PARTS
) -> Iterator[Fold]:
    """At most `most` splits that hold out about `tokens` tokens in all, or all of a shorter text. There may be none.

    The ids of a `validation` text are dealt out among them. The more of it is new, the less the corpus gives, but that
    always gives enough to check what is learned.
    """
    given, given_flags = np.empty(0, np.uint32), np.empty(0, np.uint8)
    if validation is not None:
        given = excerpt(validation, tokens * 9 // 10)
        given_flags = _fold(corpus, given, GIVEN | COPIED * repeated(given), seen).flags & (GIVEN | COPIED)
        new = int(np.count_nonzero(given_flags == GIVEN))
        tokens = max(min(tokens - _VALIDATION_WORTH * new, tokens - len(given)), tokens // 10)
    layout = _layout(corpus, tokens, most)
    turn = np.cumsum(given == BOS) * len(layout) // (np.count_nonzero(given == BOS) + 1)
    number = -1
    for number, (rest, block) in enumerate(_splits(corpus, layout, tokens)):
        flags = np.concatenate([np.zeros(len(block), np.uint8), given_flags[turn == number]])
        yield _renewed(_fold(rest, np.concatenate([block, given[turn == number]]), flags, seen), seen)
    if (turn > number).any():
        yield _fold(corpus, given[turn > number], given_flags[turn > number], seen)


def distant_folds(corpus: Corpus, tokens: int, seen: Seen | None = None) -> Iterator[Fold]:
    """The first third of the text against the last, and the other way round. They share less than neighbours do."""
    first, last = (_sentence_start(corpus, len(corpus) * third // 3) for third in (1, 2))
    if 0 < first <= last < len(corpus):
        for unseen, (start, stop) in ((first, len(corpus)), (last, len(corpus))), ((0, last), (0, first)):
            ids = excerpt(corpus.ids(start, stop), tokens // 2)
            yield _fold(corpus.without([unseen]), ids, np.full(len(ids), DISTANT), seen)


def sampled(corpus: Corpus, tokens: int) -> Corpus:
    """About `tokens` tokens from all over the text, or the corpus itself if it is no longer."""
    return corpus if len(corpus) <= tokens else corpus.without(_spans(corpus, 256, 0.5, 1 - tokens / len(corpus)))
