"""Training with a language model as the prior: the held-out parts of the text, and the merged model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dirigram.lm.backoff import BackoffModel
from dirigram.lm.estimating import Recipe
from dirigram.lm.mixing import source_in, united
from dirigram.ngram.editing.background import Evidence, posterior
from dirigram.ngram.editing.background_fit import Fold, fit_weights
from dirigram.ngram.ids import BOS, UNK
from dirigram.progress import progress
from dirigram.training.corpus import Corpus

_SPECIAL_IDS = np.arange(UNK + 1)
_FOLDS = 5
_HELD_OUT_TOKENS = 50_000  # plenty for a few dozen weights
_TILT_TOKENS = 1_000_000
_BLOCKS = 50  # a sample of a long text is this many stretches of it


class BackgroundRecipe:
    """A recipe with a background model, and the weights between the two, which it learns from `corpus`.

    Its models have the vocabulary `words`, the union of both. In an open vocabulary the mass of `<unk>` is learned too.
    """

    def __init__(
        self,
        recipe: Recipe,
        background: BackoffModel,
        corpus: Corpus,
        validation: bytes | None = None,
        open_vocabulary: bool = False,
    ) -> None:
        self._recipe, self._open = replace(recipe, keep_counts=False), open_vocabulary
        listed = np.flatnonzero(corpus.counts > (recipe.cutoffs or [0])[0])
        self.words = united([background.words, recipe.words.select(np.union1d(_SPECIAL_IDS, listed))])
        self.to_union = self.words.find(recipe.words)
        self._background = Evidence.of(source_in(self.words, background))
        if validation is None:
            folds = self._folds(corpus)
        else:
            folds = iter([Fold(*self._sources(corpus), _sample(self.words.encode(validation), _HELD_OUT_TOKENS))])
        self._weights = fit_weights(folds, max(recipe.order, background.order), open_vocabulary)

    def estimate(self, corpus: Corpus) -> BackoffModel:
        """The merged model of the text or of a part of it, in the ids of the plain recipe."""
        table = posterior(*self._sources(corpus), self._weights, self._open)
        return BackoffModel(self.words, self._recipe.tokenizer, table)

    def _sources(self, corpus: Corpus) -> tuple[Evidence, Evidence]:
        """The text's model knows only the words that it has, so that held-out words do not leak into it."""
        words = self._recipe.words.select(np.union1d(_SPECIAL_IDS, np.flatnonzero(corpus.counts)))
        model = replace(self._recipe, words=words).estimate(corpus.mapped(words.find(self._recipe.words), len(words)))
        tilted = self._background.tilted(self.to_union[_sample(corpus.ids(), _TILT_TOKENS)])
        return Evidence.of(source_in(self.words, model)), tilted

    def _folds(self, corpus: Corpus) -> Iterator[Fold]:
        """A short text is cross-validated. A long one holds out a sample once, and one sentence holds out nothing."""
        ids = corpus.ids()
        if len(ids) > _FOLDS * _HELD_OUT_TOKENS:
            folds = [_stretches(ids, _BLOCKS, _HELD_OUT_TOKENS / len(ids))]
        else:
            folds = [[stretch] for stretch in _stretches(ids, _FOLDS, 1.0)]
        for stretches in progress(folds, description="weighing the prior"):
            if len(held_out := _joined(ids, stretches)) < len(ids):
                yield Fold(*self._sources(corpus.without(stretches)), self.to_union[held_out[: 2 * _HELD_OUT_TOKENS]])


def _stretches(ids: np.ndarray, count: int, share: float) -> list[tuple[int, int]]:
    """Cut a text into `count` runs of whole sentences, and give the first `share` of each."""
    starts = np.append(np.flatnonzero(ids == BOS), len(ids))
    edges = np.unique(np.linspace(0, len(starts) - 1, count + 1).astype(np.int64))
    return [(int(starts[a]), int(starts[a + max(1, round((b - a) * share))])) for a, b in pairwise(edges)]


def _joined(ids: np.ndarray, stretches: list[tuple[int, int]]) -> np.ndarray:
    return np.concatenate([ids[start:stop] for start, stop in stretches])


def _sample(ids: np.ndarray, size: int) -> np.ndarray:
    """About `size` tokens from all over a text."""
    return ids if len(ids) <= size else _joined(ids, _stretches(ids, _BLOCKS, size / len(ids)))[: 2 * size]
