"""Training with a language model as the prior: the held-out parts of the text, and the merged model."""

from dataclasses import replace
from itertools import chain

import numpy as np

from dirigram.backoff.background_fit import Trial, fit_weights
from dirigram.backoff.mixing import source_in
from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.ids import UNK
from dirigram.runtime.progress import progress
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.copies import copied_from_model, cut_short, drawn_text
from dirigram.smoothing.heldout import distant_folds, excerpt, folds
from dirigram.smoothing.trust import COPIED
from dirigram.tables.background import OwnPredictions, posterior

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
        background: Backoff,
        corpus: Corpus,
        validation: np.ndarray | None = None,
        open_vocabulary: bool = False,
    ) -> None:
        self._recipe, self._open, self._table = replace(recipe, keep_counts=False), open_vocabulary, background.table
        listed = np.flatnonzero(corpus.counts > (recipe.cutoffs or [0])[0])
        self.words = recipe.words.select(np.union1d(np.arange(len(background.words)), listed))
        self._to_union = self.words.find(recipe.words)
        self._background = OwnPredictions.of(source_in(self.words, background, "a prior"), keeps_unknown=True)
        self._whole = corpus, self._sources(corpus)
        splits = chain(
            folds(corpus, _HELD_OUT_TOKENS, validation, self.seen), distant_folds(corpus, _DISTANT_TOKENS, self.seen)
        )
        held_out = (
            Trial(*self._sources(rest), self._to_union[ids], flags)
            for rest, ids, flags in progress(splits, description="weighing the prior")
        )
        drawn = drawn_text(background.table)
        usual = Trial(*self._whole[1], drawn, np.uint8(COPIED) * cut_short(drawn))
        order = max(recipe.order, background.table.order)
        self._weights, self._power = fit_weights(held_out, usual, len(corpus), order, open_vocabulary)

    def seen(self, ids: np.ndarray) -> np.ndarray:
        return copied_from_model(np.where(ids < self._table.vocabulary_size, ids, np.uint32(UNK)), self._table)

    def train(self, corpus: Corpus) -> Backoff:
        """The merged model of the text or of a part of it."""
        text, background = self._whole[1] if corpus is self._whole[0] else self._sources(corpus)
        table = posterior(text, background.softened(self._power), self._weights, self._open)
        return Backoff(self.words, self._recipe.tokenizer, table)

    def _sources(self, corpus: Corpus) -> tuple[OwnPredictions, OwnPredictions]:
        """The text's model knows only the words that it has, so that held-out words do not leak into it."""
        words = self._recipe.words.select(np.union1d(_SPECIAL_IDS, np.flatnonzero(corpus.counts)))
        model = replace(self._recipe, words=words).train(corpus.mapped(words.find(self._recipe.words), len(words)))
        tilted = self._background.tilted(self._to_union[excerpt(corpus.ids(), _TILT_TOKENS)])
        return OwnPredictions.of(source_in(self.words, model)), tilted
