"""Training with a language model as the prior: the held-out parts of the text, and the merged model."""

from dataclasses import replace
from itertools import chain

import numpy as np

from dirigram.lm.backoff import BackoffModel
from dirigram.lm.estimating import Recipe
from dirigram.lm.mixing import source_in
from dirigram.ngram.editing.background import Evidence, posterior
from dirigram.ngram.editing.background_fit import Fold, fit_weights
from dirigram.ngram.ids import UNK
from dirigram.progress import progress
from dirigram.training.copies import copied_from_model, drawn_text
from dirigram.training.corpus import Corpus
from dirigram.training.heldout import distant_folds, excerpt, folds

_SPECIAL_IDS = np.arange(UNK + 1)
_HELD_OUT_TOKENS = 50_000  # plenty for a few dozen weights
_DISTANT_TOKENS = 10_000
_TILT_TOKENS = 1_000_000


class BackgroundRecipe:
    """A recipe with a background model, and the weights between the two, which it learns from `corpus`.

    The recipe's words start with the background's. In an open vocabulary the mass of `<unk>` is learned too.
    """

    def __init__(
        self,
        recipe: Recipe,
        background: BackoffModel,
        corpus: Corpus,
        validation: np.ndarray | None = None,
        open_vocabulary: bool = False,
    ) -> None:
        self._recipe, self._open, self._table = replace(recipe, keep_counts=False), open_vocabulary, background.table
        listed = np.flatnonzero(corpus.counts > (recipe.cutoffs or [0])[0])
        self.words = recipe.words.select(np.union1d(np.arange(len(background.words)), listed))
        self._to_union = self.words.find(recipe.words)
        self._background = Evidence.of(source_in(self.words, background), keeps_unknown=True)
        self._whole = corpus, self._sources(corpus)
        splits = chain(
            folds(corpus, _HELD_OUT_TOKENS, validation, self.seen), distant_folds(corpus, _DISTANT_TOKENS, self.seen)
        )
        held_out = (
            Fold(*self._sources(rest), self._to_union[ids], flags)
            for rest, ids, flags in progress(splits, description="weighing the prior")
        )
        drawn = drawn_text(background.table)
        usual = Fold(*self._whole[1], drawn, np.zeros(len(drawn), np.uint8))
        order = max(recipe.order, background.order)
        self._weights, self._power = fit_weights(held_out, usual, len(corpus), order, open_vocabulary)

    def seen(self, ids: np.ndarray) -> np.ndarray:
        return copied_from_model(np.where(ids < self._table.vocabulary_size, ids, np.uint32(UNK)), self._table)

    def estimate(self, corpus: Corpus) -> BackoffModel:
        """The merged model of the text or of a part of it."""
        text, background = self._whole[1] if corpus is self._whole[0] else self._sources(corpus)
        table = posterior(text, background.softened(self._power), self._weights, self._open)
        return BackoffModel(self.words, self._recipe.tokenizer, table)

    def _sources(self, corpus: Corpus) -> tuple[Evidence, Evidence]:
        """The text's model knows only the words that it has, so that held-out words do not leak into it."""
        words = self._recipe.words.select(np.union1d(_SPECIAL_IDS, np.flatnonzero(corpus.counts)))
        model = replace(self._recipe, words=words).estimate(corpus.mapped(words.find(self._recipe.words), len(words)))
        tilted = self._background.tilted(self._to_union[excerpt(corpus.ids(), _TILT_TOKENS)])
        return Evidence.of(source_in(self.words, model)), tilted
