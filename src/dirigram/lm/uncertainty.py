"""The posterior behind a prediction, read back from a table and its counts.

A context predicts (kept + strength · the shorter context's prediction) / total. The table holds the two shares, and the
counts say how many observations the total is worth. Each suffix of a context is then one tier of a hierarchy.
"""

import math
from functools import lru_cache
from typing import cast

import numpy as np

from dirigram.distributions.checks import SMALLEST, as_fraction, as_scalar
from dirigram.distributions.hierarchy import HierarchicalDirichlet, Tier
from dirigram.distributions.special import digamma_step
from dirigram.errors import InputError
from dirigram.lm.backoff import BackoffModel
from dirigram.lm.model import LanguageModel
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.links import find_children, no_node
from dirigram.text.sentences import Sentence, token_string

Ids = tuple[int, ...]

_CACHED_TIERS = 16  # each takes 16 bytes for every word
_SAMPLED_CONTEXTS = 10_000
_TYPICAL_BACKOFF = 0.75  # of a context seen once, at an order that has none
_TABLE_ROUNDS = 3


class Posteriors:
    """Answers `posterior` and `interval` for one model."""

    def __init__(self, model: LanguageModel) -> None:
        closed = getattr(model, "closed", model)
        backoff = cast(BackoffModel, getattr(closed, "backoff", None) or closed)
        if backoff.training is None or not backoff.training.counts:
            raise InputError(
                "credible intervals need the training counts, which a model lacks if it is read from ARPA, mixed, "
                "pruned, merged with a prior model, or trained with cut-offs or without counts"
            )
        self._model, self._table, self._counts = model, backoff.table, backoff.training.counts["count"]
        self._open, self._has_classes = closed is not model, backoff is not closed
        smoothing = backoff.training.smoothing
        self._concentration = smoothing["concentration"] if smoothing["name"] == "dirichlet" else None
        self._tier = lru_cache(_CACHED_TIERS)(self._read_tier)

    def posterior(self, context: Sentence, bos: bool) -> HierarchicalDirichlet:
        ids, context = [BOS] if bos else [], self._model._context_tokens(context)
        for token in context:
            ids = [BOS] if token == "<s>" else [*ids, self._model._id(token)][-self._table.order :]
        suffixes = (tuple(ids[len(ids) - length :]) for length in range(min(len(ids) + 1, self._table.order)))
        tiers = [tier for tier in map(self._tier, suffixes) if tier is not None]
        posterior = HierarchicalDirichlet(self._mean(()), tiers, self._model.vocabulary)
        return posterior.centred_on(self._model.distribution(context, bos)) if self._has_classes else posterior

    def interval(self, word: str, context: Sentence, level: float, bos: bool) -> tuple[float, float]:
        level = as_scalar(as_fraction(level, "the level"), "the level")
        word = token_string(word, self._model.tokenizer)
        posterior, p = self.posterior(context, bos), self._model.prob(word, context, bos)
        if word == "<s>":
            return 0.0, 0.0
        place, share = self._model._id(word), 1.0
        if self._open and place == UNK and p > 0:  # an unseen word has its spelling's share of <unk>
            share = min(p / posterior.mean()[UNK - 1], 1)
        low, high = posterior.marginal_at(place - 1, share).interval(level)
        return min(float(low), p), max(float(high), p)  # p was rounded differently

    def _mean(self, context: Ids) -> np.ndarray:
        """The model's prediction. This and all other vectors here line up with its `vocabulary`, which lacks <s>."""
        mean = self._table.distribution(self._table.state(context))[1:]
        return mean / mean.sum()

    def _read_tier(self, context: Ids) -> Tier | None:
        """None stands for a context that predicts exactly as the shorter one does."""
        table, trie = self._table, self._table.trie
        alpha = self._concentration[len(context)] if self._concentration else None
        if alpha is not None and alpha > 1e15:
            return None
        weights, error = np.zeros((2, trie.vocabulary_size - 1))
        node = table.state(context)[len(context) - 1] if context else 0
        entries = slice(trie.child[node], trie.child[node + 1]) if context else slice(BOS + 1, trie.vocabulary_size)
        if node < 0 or entries.start == entries.stop:
            return Tier(weights, alpha or self._prior_strength(len(context)), error)

        mean = self._mean(context)
        backoff = 10 ** float(table.backoff[node]) if context else 1.0  # at the root, the mean is its own base
        if len(context) + 1 == table.order or context[:1] == (BOS,):
            total = float(self._counts[entries].sum()) + (alpha or 0)
        else:
            longer = self._longer_ngrams(context)
            total = max(len(longer), 1) + (alpha or 0)
            if self._concentration:
                error = self._table_error(longer, mean, total, self._concentration[len(context) + 1])
        if context:
            words = trie.word[entries] - 1
            weights[words] = total * np.maximum(mean - backoff * self._mean(context[1:]), 0)[words]
        return Tier(weights, total * backoff, error)

    def _longer_ngrams(self, context: Ids) -> np.ndarray:
        """The nodes of all n-grams made of any word, the context and any word. Each gave the context one count."""
        trie = self._table.trie
        nodes = np.arange(trie.vocabulary_size)
        for word in context:
            nodes = find_children(trie, nodes, np.full(len(nodes), word, np.uint32))
            nodes = nodes[nodes != no_node(trie)]
        first = trie.child[nodes].astype(np.int64)
        sizes = trie.child[nodes + 1].astype(np.int64) - first
        return np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())

    def _table_error(self, longer: np.ndarray, mean: np.ndarray, total: float, alpha: float) -> np.ndarray:
        """How far the mean would move if each longer n-gram counted as its expected tables, and not as one.

        c customers whose word has the prior weight a sit at a · (ψ(a + c) − ψ(a)) tables (Antoniak 1974).
        """
        repeated = longer[self._counts[longer] > 1]
        words, customers = self._table.trie.word[repeated] - 1, self._counts[repeated].astype(np.float64)
        corrected = mean
        for _ in range(_TABLE_ROUNDS):
            weight = np.maximum(min(alpha, 1e15) * corrected[words], math.sqrt(SMALLEST))
            extra = np.bincount(words, weight * digamma_step(weight + 1, customers - 1), len(mean))
            corrected = (total * mean + extra) / (total + extra.sum())
        return corrected - mean

    def _prior_strength(self, length: int) -> float:
        """The concentration of an unseen context: the one that gives a context seen once its typical back-off."""
        trie = self._table.trie
        level = trie.level(length)
        nodes = np.arange(level.start, level.stop, 1 + (level.stop - level.start) // _SAMPLED_CONTEXTS)
        once = nodes[(self._counts[nodes] == 1) & (trie.child[nodes + 1] > trie.child[nodes])]
        backoff = 10 ** float(np.median(self._table.backoff[once])) if len(once) else _TYPICAL_BACKOFF
        return backoff / max(1 - backoff, 1e-6)
