"""Classes after more text."""

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.backoff.updating import counts_with, recipe_of
from dirigram.classes.clustering import extend_classes
from dirigram.classes.model import Classes
from dirigram.classes.training import corpus_neighbours, train_with_classes
from dirigram.classes.traits import spelling_traits
from dirigram.mixtures.cache import default_gate
from dirigram.shards.corpus import Corpus


def updated_classes(classes: Classes, backoff: Backoff, corpus: Corpus) -> Classes:
    """Old words keep their classes, and new words join the classes that suit them in the new text."""
    class_sets = classes.mixture.classes
    if len(backoff.words) > class_sets.shape[1]:
        neighbours, traits = corpus_neighbours(corpus), spelling_traits(backoff.words.words)
        class_sets = np.array([extend_classes(neighbours, traits, each) for each in class_sets])
    models = [
        recipe_of(old).estimate(counts_with(old, corpus.mapped(each, len(old.words))))
        for old, each in zip(classes.models, class_sets, strict=True)
    ]
    return classes.with_tables(backoff.table, models, class_sets)


def relearned_classes(classes: Classes, backoff: Backoff, recipe: Recipe, both: Corpus, retold: float) -> Classes:
    """New classes and weights. The text's share `retold` is in rough order, and teaches little about documents."""
    result = train_with_classes(recipe, both, None, classes.mixture.open_vocabulary, backoff=backoff)[1]
    if retold > 0.5:
        result.adaptation_gate = default_gate(result.mixture.class_count)
    return result
