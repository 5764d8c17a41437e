"""Training with `classes=True`.

Classes and tables are first learned without some held-out text, on which the mixture's weights are then fitted. Text
that the classes had seen would overrate them. The classes are then refined, and the tables estimated, on all of it.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dirigram.backoff.background import BackgroundRecipe
from dirigram.backoff.model import Backoff
from dirigram.backoff.recipe import Recipe
from dirigram.classes import mixture as mixing
from dirigram.classes.clustering import learn_classes, refine_classes
from dirigram.classes.model import Classes
from dirigram.classes.neighbours import TOKEN_BYTES, Neighbours, find_neighbours
from dirigram.classes.traits import spelling_traits
from dirigram.ids import BOS, UNK
from dirigram.mixtures import cache
from dirigram.mixtures.gate import GateInputs, fit_gate, mix
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.heldout import Fold, folds, sampled
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.trust import Verdict, is_cautious, selections, spread, trusted
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary

_MOST_CLASSES = 800
_COARSENESS = 5  # fine classes for each coarse one
_FINE_ORDER = 3
_FIRST_PASSES, _FINAL_PASSES = 4, 2
_LONG_TEXT = 5_000_000
_HELD_OUT_TOKENS = 150_000
_USUAL_UNKNOWN = 0.1  # of the tokens
_CLUSTERED_TOKENS = 1 << 25  # a longer text is sampled
_PILOT_TOKENS = 8_000_000
_LEAST_SAMPLE = 500_000
_FIXED_BYTES = 115_000_000  # what the gates see of the held-out text, or the counts of the classes
_NGRAM_BYTES = 14


def _class_counts(corpus: Corpus) -> list[int]:
    """Coarse classes see far back, and fine ones tell more about the next word. Both grow with the text."""
    fine = min(0.6 * math.sqrt(len(corpus)), int(np.count_nonzero(corpus.counts)) / 2, _MOST_CLASSES)
    return [UNK + math.ceil(fine / _COARSENESS), UNK + math.ceil(fine)]


def _class_orders(order: int, corpus: Corpus) -> list[int]:
    """In a long text the coarse table's top order would triple its size, for about half a percent of perplexity."""
    return [order - (order > 4 and len(corpus) > _LONG_TEXT), min(order, _FINE_ORDER)]


def _sample_size(corpus: Corpus, most: int, token_bytes: int) -> int:
    """Clustering and fitting work in this process's memory. Only a budget that the user chose makes them read less."""
    budget = corpus.workspace.budget
    if not budget.chosen:
        return most
    room = budget.share(corpus.vocabulary_size, compiling=True)[0]  # so that a first run agrees
    fixed, least = min(_FIXED_BYTES, 400 * len(corpus)), min(len(corpus), _LEAST_SAMPLE)
    missing = fixed + least * token_bytes - budget.free(corpus.vocabulary_size)  # it may take the compiler's share
    if missing > 0:
        raise budget.too_small(missing * 11 // 10, "learning classes from this text")
    size = min(most, max(least, (room - fixed) // token_bytes))
    if size < min(most, len(corpus)):
        message = "within this memory budget, classes are learned from a sample of the text, which changes the model"
        warnings.warn(message, stacklevel=1)
    return size


def corpus_neighbours(corpus: Corpus) -> Neighbours:
    sample = sampled(corpus, _sample_size(corpus, _CLUSTERED_TOKENS, TOKEN_BYTES))
    return find_neighbours(sample.ids(), corpus.vocabulary_size)


def _class_models(recipe: Recipe, corpus: Corpus, class_sets: np.ndarray, orders: Sequence[int]) -> list[Backoff]:
    """Back-off models whose words are the numbers of the classes."""
    models = []
    for classes, order in zip(class_sets, orders, strict=True):
        names = Vocabulary.from_words(map(str, range(UNK + 1, int(classes.max()) + 1)))
        cutoffs = recipe.cutoffs and [0, *recipe.cutoffs[1:order]]
        class_recipe = Recipe(names, Tokenizer(), order, KneserNey(), None, cutoffs, True, recipe.keep_counts)
        models.append(class_recipe.train(corpus.mapped(classes, len(names))))
    return models


def _fit_gates(
    mixture: mixing.ClassMixture, ids: np.ndarray, scored: np.ndarray, flags: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the tables, and those with which adaptation starts. Only `scored` positions are fitted."""
    start, inputs, places = mixture.gate, mixture.inputs(ids), np.flatnonzero(ids != BOS)
    alone = mixing.word_table_gate(mixture.class_count)

    def drawn_back(gate: np.ndarray, trust: float) -> np.ndarray:
        return gate**trust * alone ** (1 - trust)

    def judge(gate: np.ndarray, trust: float, tokens: np.ndarray) -> Verdict:
        """Against the word table alone."""
        part, results = inputs.select(places[tokens]), np.empty((2, 2, len(tokens)))
        for weights, (probability, short) in zip((drawn_back(gate, trust), alone), results, strict=True):
            mix(weights, part, 0.0, probability)
            mix(weights, mixing.without_long_matches(part), 0.0, short)
        (probability, short), (baseline, usual) = results.clip(1e-300)
        return Verdict(np.log(probability / baseline), is_cautious(short, usual))

    def fitted(tokens: np.ndarray) -> np.ndarray:
        return places[tokens][scored[places[tokens]]]

    mixture.gate = drawn_back(*trusted(flags[places], lambda tokens: fit_gate(start, inputs, fitted(tokens)), judge))
    start = cache.default_gate(mixture.class_count)
    inputs = GateInputs.join(cache.CacheModel(start, has_classes=True).inputs(mixture.read(ids)))
    *_, tokens = selections(flags[places])
    return mixture.gate, fit_gate(start, inputs, fitted(tokens))


def _scored(ids: np.ndarray, predicts_unknown: bool) -> np.ndarray:
    """Unless <unk> has a probability worth the name, weights are spent on it only as far as it is unusually common."""
    scored, unknown = (ids != BOS) & ((ids != UNK) | predicts_unknown), np.flatnonzero(ids == UNK)
    scored[spread(unknown, max(len(unknown) - int(_USUAL_UNKNOWN * len(ids)), 0))] = True
    return scored


def _pilot(recipe: Recipe, words: Vocabulary, rest: Corpus) -> Backoff:
    """The word model of part of the text, over the final model's words, whichever a cut-off would drop here."""
    if recipe.cutoffs and recipe.cutoffs[0]:
        rest = rest.mapped(words.find(recipe.words), len(words))
        recipe = replace(recipe, words=words, cutoffs=[0, *recipe.cutoffs[1:]], base=None)
    return replace(recipe, keep_counts=False).train(rest)


def train_with_classes(
    recipe: Recipe,
    corpus: Corpus,
    validation: np.ndarray | None = None,
    open_vocabulary: bool = False,
    merging: BackgroundRecipe | None = None,
    backoff: Backoff | None = None,
) -> tuple[Backoff, Classes]:
    """If the prior is a language model, `merging` stands in for the recipe. `backoff` is its model, if made."""
    pilot_tokens = _sample_size(corpus, _PILOT_TOKENS, max(_NGRAM_BYTES * (recipe.order + 1), TOKEN_BYTES))
    backoff = backoff or (merging or recipe).train(corpus)
    words, interpolated = backoff.words, merging is None
    to_final = words.find(recipe.words)
    whole = corpus.mapped(to_final, len(words))
    nothing = Fold(corpus, np.empty(0, np.uint32), np.empty(0, np.uint8))
    fold = next(folds(corpus, _HELD_OUT_TOKENS, validation, merging.seen if merging else None, most=1), nothing)
    ids = to_final[fold.held_out]
    part = sampled(fold.rest, pilot_tokens)
    rest = part.mapped(to_final, len(words))
    if interpolated and not recipe.fixed_vocabulary and (open_vocabulary or recipe.base is None):
        ids[rest.counts[ids] == 0] = UNK
    scored = _scored(ids, open_vocabulary or whole.counts[UNK] > 0)

    with progress(description="learning classes", total=4, unit="step") as bar:
        traits, orders = spelling_traits(words.words), _class_orders(recipe.order, corpus)
        learn = partial(learn_classes, corpus_neighbours(rest), traits, _FIRST_PASSES)
        class_sets = np.array(list(parallel_map(learn, _class_counts(whole))))
        del learn
        bar.update()

        pilot = backoff if part is corpus else merging.train(part) if merging else _pilot(recipe, words, part)
        tables = [model.table for model in _class_models(replace(recipe, keep_counts=False), rest, class_sets, orders)]
        gate = mixing.default_gate(tables[0].vocabulary_size)
        mixture = mixing.ClassMixture(pilot.table, tables, class_sets, gate, interpolated, open_vocabulary)
        gates = _fit_gates(mixture, ids, scored, fold.flags)
        del pilot, tables, mixture
        bar.update()

        class_sets = np.array(
            list(parallel_map(partial(refine_classes, corpus_neighbours(whole), traits, _FINAL_PASSES), class_sets))
        )
        bar.update()

        has_counts = "count" in backoff.counts
        class_models = _class_models(replace(recipe, keep_counts=has_counts), whole, class_sets, orders)
        bar.update()
    return backoff, Classes(backoff.table, class_models, class_sets, *gates, interpolated, open_vocabulary)
