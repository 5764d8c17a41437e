"""Training with `classes=True`.

Classes and tables are first learned without some held-out text, on which the mixture's weights are then fitted. Text
that the classes had seen would overrate them. The classes are then refined, and the tables estimated, on all of it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dirigram.lm.backoff import BackoffModel
from dirigram.lm.classes import ClassModel
from dirigram.lm.estimating import Recipe
from dirigram.ngram.clustering.exchange import learn_classes, refine_classes
from dirigram.ngram.clustering.neighbours import Neighbours, find_neighbours
from dirigram.ngram.clustering.traits import spelling_traits
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.mixtures import classes as mixtures
from dirigram.ngram.mixtures import recent
from dirigram.ngram.mixtures.gate import Evidence, fit_gate
from dirigram.ngram.smoothing.kneser_ney import KneserNey
from dirigram.ngram.table import Table
from dirigram.progress import progress
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary
from dirigram.threads import parallel_map
from dirigram.training.corpus import Corpus

_MOST_CLASSES = 800
_FINE_ORDER = 3
_COARSENESS = (5, 1)
_PASSES = 4
_CLUSTERED_TOKENS = 1 << 25  # a longer text is sampled
_CLUSTERING_BYTES = 40  # for each token, at most


def _stretches(corpus, tokens, count):
    ranges = []
    for i in range(count):
        start = int((i + 0.5) * len(corpus) / count)
        at = start + np.flatnonzero(corpus.ids(start, start + tokens // count) == BOS)
        if len(at) > 1:
            ranges.append((int(at[0]), int(at[-1])))
    return ranges


def class_counts(corpus: Corpus) -> list[int]:
    """Coarse classes see far back, and fine ones tell more about the next word. Both grow with the text."""
    fine = min(0.6 * math.sqrt(len(corpus)), np.count_nonzero(corpus.counts) / 2, _MOST_CLASSES)
    return [UNK + math.ceil(fine / coarseness) for coarseness in _COARSENESS]


def _neighbours(corpus: Corpus) -> Neighbours:
    return find_neighbours(corpus.ids(), corpus.vocabulary_size)


def _class_models(recipe: Recipe, corpus: Corpus, class_sets: Sequence[np.ndarray]) -> list[BackoffModel]:
    models = []
    for classes, order in zip(
        class_sets, [recipe.order] * (len(class_sets) - 1) + [min(recipe.order, _FINE_ORDER)], strict=True
    ):
        names = Vocabulary.from_words(map(str, range(UNK + 1, int(classes.max()) + 1)))
        cutoffs = recipe.cutoffs and recipe.cutoffs[:order]
        class_recipe = Recipe(names, Tokenizer(), order, KneserNey(), None, cutoffs, True, recipe.keep_counts)
        models.append(class_recipe.estimate(corpus.mapped(classes, len(names))))
    return models


def _fit_gates(mixture: mixtures.ClassMixture, ids: np.ndarray, scored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the tables, and those with which adaptation starts."""
    evidence = Evidence.join(evidence for evidence, _ in mixture.evidence(ids))
    mixture.gate = fit_gate(mixture.gate, evidence.select(scored))
    start = recent.default_gate(mixture.class_count)
    evidence = Evidence.join(recent.Restaurants(start, has_classes=True).evidence(mixture.read(ids)))
    return mixture.gate, fit_gate(start, evidence.select(scored))


def train_with_classes(
    recipe: Recipe,
    corpus: Corpus,
    validation: np.ndarray | None = None,
    open_vocabulary: bool = False,
) -> ClassModel:
    """`validation` holds ids of `recipe.words`; without it, text is held out of the corpus."""
    backoff = recipe.estimate(corpus)
    if recipe.cutoffs and recipe.cutoffs[0]:  # the words that it cut off are unknown from here on
        mapping = backoff.words.find(recipe.words)
        corpus = corpus.mapped(mapping, len(backoff.words))
        validation = None if validation is None else mapping[validation]
        recipe = replace(recipe, words=backoff.words, cutoffs=[0, *recipe.cutoffs[1:]], base=None)

    ranges = _stretches(corpus, min(len(corpus) // 12, 200_000), 16) if validation is None else []
    rest = corpus.without(ranges)
    ids = (
        np.concatenate([np.empty(0, np.uint32), *(corpus.ids(*each) for each in ranges)])
        if validation is None
        else validation
    )
    if not recipe.fixed_vocabulary:
        ids = np.where(rest.counts[ids] == 0, UNK, ids).astype(np.uint32)
    scored = (ids != BOS) & ((ids != UNK) | open_vocabulary | (corpus.counts[UNK] > 0))

    traits, neighbours = spelling_traits(backoff.words.words), _neighbours(rest)
    class_sets = list(parallel_map(lambda count: learn_classes(neighbours, traits, count, _PASSES), class_counts(rest)))
    tables = [model.table for model in _class_models(replace(recipe, keep_counts=False), rest, class_sets)]
    table = replace(recipe, keep_counts=False).estimate(rest).table if ranges else backoff.table
    gate = mixtures.default_gate(tables[0].vocabulary_size)
    gates = _fit_gates(
        mixtures.ClassMixture(table, tables, np.array(class_sets), gate, True, open_vocabulary), ids, scored
    )
    del table, tables

    neighbours = _neighbours(corpus)
    class_sets = list(parallel_map(lambda classes: refine_classes(neighbours, traits, classes), class_sets))
    return ClassModel(
        backoff, _class_models(recipe, corpus, class_sets), np.array(class_sets), *gates, True, open_vocabulary
    )
