"""A back-off model whose seating is sampled between counting and estimating."""

from dataclasses import replace

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.counts.base import NgramCounts
from dirigram.counts.from_text import count_corpus
from dirigram.counts.lists import CountList
from dirigram.errors import InputError
from dirigram.processes.franchise import MOST_CUSTOMERS
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.estimate import estimate_arrays, uniform_base
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.sampled.gibbs import sample_posterior
from dirigram.smoothing.sampled.rule import PitmanYor
from dirigram.smoothing.sampled.seated import SeatedCounts
from dirigram.tables.trie import TrieTable

_NODE_BYTES = 80  # the trie, its counts, the franchise and the running means


def sampled_model(recipe: Recipe, text: Corpus | CountList) -> Backoff:
    """The model in memory. If it keeps its counts, it also keeps what its intervals need of the posterior."""
    assert isinstance(recipe.smoothing, PitmanYor)
    counts = count_corpus(text, recipe.order) if isinstance(text, Corpus) else text.for_estimator(False)
    _check_room(counts)
    counted = estimate_arrays(counts, KneserNey(), keep_counts=True)  # only its trie and its counts are used
    trie, count = TrieTable.from_tree(counted.table, verify=False).trie, counted.counts["count"]
    del counts, counted
    base = uniform_base(trie.vocabulary_size) if recipe.base is None else recipe.base
    posterior = sample_posterior(trie, count, base, recipe.smoothing)
    recipe = replace(recipe, smoothing=posterior.rule, keep_counts=recipe.keep_counts and not recipe.cutoffs)
    model = recipe.estimate(SeatedCounts(trie, count, posterior))
    if model.counts:
        for name in "customers", "tables", "variance":  # columns of counts are integers, so these are float32 bits
            model.counts[name] = np.ascontiguousarray(getattr(posterior, name)).view(np.uint32)
    return model


def _check_room(counts: NgramCounts) -> None:
    nodes, budget = int(counts.counts_of_counts.sum()), counts.workspace.budget
    if max(nodes, int(counts.word_counts.sum())) > MOST_CUSTOMERS:
        raise InputError(
            f'smoothing="pitman-yor" takes at most {MOST_CUSTOMERS:,} tokens or n-grams; the default takes more'
        )
    if (missing := nodes * _NODE_BYTES - budget.free(len(counts.word_counts))) > 0:
        raise budget.too_small(missing, "pitman-yor, which unlike the default smoothing holds all n-grams in memory,")
