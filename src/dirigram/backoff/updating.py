"""Adding a text's counts to those of a back-off model. An update is `recipe.estimate(old + new)`."""

from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.counts.from_text import count_corpus
from dirigram.counts.in_trie import TrieCounts
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.estimate import estimate_arrays
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.names import smoothing_from_tree
from dirigram.tables.adding import add_tries
from dirigram.tables.trie import TrieTable


def recipe_of(model: Backoff) -> Recipe:
    """What made a model that has its counts."""
    training = model.training
    assert training is not None
    smoothing, fixed = smoothing_from_tree(training.smoothing), training.fixed_vocabulary
    return Recipe(
        model.words,
        model.tokenizer,
        model.table.order,
        smoothing,
        training.base,
        None,
        fixed,
        True,
        training.frequencies,
    )


def counts_with(model: Backoff, corpus: Corpus) -> TrieCounts:
    """The model's counts and those of a corpus, whose ids start with the model's."""
    counts = count_corpus(corpus, model.table.order, detailed="repeats" in model.counts)
    new = estimate_arrays(counts, KneserNey(), keep_counts=True)  # only its trie and its counts are used
    old_trie, new_trie = model.table.listed("updating").trie, TrieTable.from_tree(new.table, verify=False).trie
    trie, sums = add_tries(old_trie, model.counts, new_trie, new.counts)
    return TrieCounts(trie, sums["count"], sums.get("repeats"), workspace=corpus.workspace)
