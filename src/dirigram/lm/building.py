"""From a corpus and checked options to the parts of a language model. Each optional part is imported when needed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dirigram.backoff.frequencies import Frequencies, frequency_base
from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.errors import InputError
from dirigram.lm.options import fix_vocabulary
from dirigram.lm.parts import Parts
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.choosing import learn_smoothing
from dirigram.smoothing.rule import Smoothing
from dirigram.text.files import FilePath
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary, united

if TYPE_CHECKING:
    from dirigram.counts.lists import CountList
    from dirigram.distributions.base_measure import BaseMeasure
    from dirigram.spelling.speller import Speller


@dataclass(frozen=True)
class Design:
    """The options of `train` that decide the model. At most one of the three priors is set."""

    tokenizer: Tokenizer
    order: int
    smoothing: str
    concentration: tuple[float, ...] | None
    vocabulary: Vocabulary | int | None
    cutoffs: list[int] | None
    frequencies: Frequencies | None
    measure: BaseMeasure | None
    background: Backoff | None
    classes: bool
    is_open: bool
    keep_counts: bool
    baseline: Smoothing | None = None
    sampled: Smoothing | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the estimator's table is the whole model, and can go straight into its file."""
        return not (self.classes or self.is_open or self.background or self.sampled)


def _encoded(validation: bytes | None, words: Vocabulary) -> np.ndarray | None:
    if validation is None:
        return None
    if not len(ids := words.encode(validation)):
        raise InputError("the validation text has no sentences")
    return ids


def _speller(design: Design, words: Vocabulary, corpus: Corpus | CountList) -> Speller:
    from dirigram.spelling.speller import Speller, learn_measure

    kept, measure = corpus.counts > (design.cutoffs or [0])[0], design.measure
    if measure is None:
        measure = learn_measure(words, kept, design.tokenizer, corpus.workspace)
    return Speller(words, design.tokenizer, measure)


def _learned(
    design: Design, corpus: Corpus | CountList, base: np.ndarray | None, held_out: np.ndarray | None
) -> Smoothing:
    if isinstance(corpus, Corpus):
        return learn_smoothing(design.smoothing, corpus, design.order, base, design.concentration, held_out)
    from dirigram.smoothing.from_counts import smoothing_for_counts

    return smoothing_for_counts(design.smoothing, corpus, design.order, base, design.concentration, held_out)


def build(
    design: Design, words: Vocabulary, corpus: Corpus | CountList, validation: bytes | None, output: FilePath | None
) -> Parts:
    """`validation` is tokenised text. Only a plain model takes a `.dgm` file as `output`."""
    if is_fixed := design.vocabulary is not None:
        words, corpus = fix_vocabulary(words, corpus, design.vocabulary)
    speller, base, weights = _speller(design, words, corpus) if design.is_open else None, None, None
    if design.frequencies:
        if not is_fixed:
            old_size, words = len(words), united([words, design.frequencies.words])
            corpus = corpus.mapped(np.arange(old_size), len(words))
        base = frequency_base(design.frequencies, words, corpus.counts)
        weights = np.bincount(words.find(design.frequencies.words), design.frequencies.weights, len(words))
    elif speller and not design.background:
        base = speller.root_base(corpus.counts)
    held_out = _encoded(validation, words)
    rule = design.baseline or design.sampled or _learned(design, corpus, base, held_out)
    settings = base, design.cutoffs, is_fixed, design.keep_counts, weights
    recipe, merging, classes = Recipe(words, design.tokenizer, design.order, rule, *settings), None, None

    if design.sampled:
        from dirigram.backoff.sampled import sampled_model

        backoff = sampled_model(recipe, corpus)
        return Parts(backoff, None, speller and speller.over(backoff.words))
    if not isinstance(corpus, Corpus):
        backoff = recipe.estimate(corpus.for_estimator(rule.detailed), output)
        return Parts(backoff, None, speller and speller.over(backoff.words))
    if design.background:
        from dirigram.backoff.background import BackgroundRecipe

        recipe = replace(recipe, words=united([design.background.words, words]))
        corpus, held_out = (
            corpus.mapped(recipe.words.find(words), len(recipe.words)),
            _encoded(validation, recipe.words),
        )
        merging = BackgroundRecipe(recipe, design.background, corpus, held_out, design.is_open)
    if design.classes:
        from dirigram.classes.training import train_with_classes

        backoff, classes = train_with_classes(recipe, corpus, held_out, bool(speller and speller.new_mass), merging)
    else:
        backoff = merging.train(corpus) if merging else recipe.train(corpus, output)
    return Parts(backoff, classes, speller and speller.over(backoff.words))
