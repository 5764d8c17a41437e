"""Training with a language model as the prior: the held-out parts of the text, and the merged model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dirigram.lm.backoff import BackoffModel
from dirigram.lm.estimating import Recipe
from dirigram.lm.mixing import source_in, united
from dirigram.ngram.editing.background import Evidence, posterior
from dirigram.ngram.editing.background_fit import Fold, fit_weights
from dirigram.ngram.ids import UNK
from dirigram.progress import progress
from dirigram.training.corpus import Corpus
from dirigram.training.heldout import folds, validation_fold

_SPECIAL_IDS = np.arange(UNK + 1)
_HELD_OUT_TOKENS = 50_000  # plenty for a few dozen weights
_TILT_TOKENS = 1_000_000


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
            splits: Iterator[tuple[Corpus, np.ndarray]] = (
                (rest, self.to_union[ids]) for rest, ids in folds(corpus, _HELD_OUT_TOKENS)
            )
        else:
            ids = _sample(self.words.encode(validation), len(self.words), _HELD_OUT_TOKENS)
            splits = iter([(corpus, ids)])
        held_out = (Fold(*self._sources(rest), ids) for rest, ids in progress(splits, description="weighing the prior"))
        self._weights, self._power = fit_weights(held_out, max(recipe.order, background.order), open_vocabulary)

    def estimate(self, corpus: Corpus) -> BackoffModel:
        """The merged model of the text or of a part of it, in the ids of the plain recipe."""
        text, background = self._sources(corpus)
        table = posterior(text, background.softened(self._power), self._weights, self._open)
        return BackoffModel(self.words, self._recipe.tokenizer, table)

    def _sources(self, corpus: Corpus) -> tuple[Evidence, Evidence]:
        """The text's model knows only the words that it has, so that held-out words do not leak into it."""
        words = self._recipe.words.select(np.union1d(_SPECIAL_IDS, np.flatnonzero(corpus.counts)))
        model = replace(self._recipe, words=words).estimate(corpus.mapped(words.find(self._recipe.words), len(words)))
        tilted = self._background.tilted(self.to_union[_sample(corpus.ids(), corpus.vocabulary_size, _TILT_TOKENS)])
        return Evidence.of(source_in(self.words, model)), tilted


def _sample(ids: np.ndarray, vocabulary_size: int, tokens: int) -> np.ndarray:
    return validation_fold(Corpus.from_ids(ids, vocabulary_size), ids, tokens).held_out
