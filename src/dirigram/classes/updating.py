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
from dirigram.tables.retelling import retold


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


def relearned_classes(classes: Classes, old: Backoff, new: Backoff, recipe: Recipe, corpus: Corpus) -> Classes:
    """New classes and weights, from the new text and the old one as its counts retell it."""
    old_ids = retold(old.table.listed("updating").trie, old.counts["count"])
    both = Corpus.from_ids(np.concatenate([old_ids, corpus.ids()]), corpus.vocabulary_size, corpus.workspace)
    result = train_with_classes(recipe, both, None, classes.mixture.open_vocabulary, backoff=new)[1]
    if len(old_ids) > len(corpus):  # retold sentences are out of order, so they teach nothing about documents
        result.adaptation_gate = default_gate(result.mixture.class_count)
    return result
