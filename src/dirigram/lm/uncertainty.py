"""The posterior behind a prediction, read back from a table and its counts.

A context predicts (kept + strength · the shorter context's prediction) / total. The table holds the two shares, and the
counts say how many observations the total is worth, unless the model stores its totals. Each suffix of a context is
then one tier of a hierarchy.
"""

import math
from functools import lru_cache

import numpy as np

from dirigram.distributions.checks import SMALLEST, as_fraction, as_scalar
from dirigram.distributions.hierarchy import HierarchicalDirichlet, Tier
from dirigram.distributions.special import digamma_step
from dirigram.errors import InputError
from dirigram.ids import BOS, UNK
from dirigram.lm.needs import check_counts
from dirigram.lm.parts import Parts
from dirigram.tables.families import family, longer_ngrams, some_contexts
from dirigram.tables.trie import TrieTable
from dirigram.text.sentences import Sentence

Ids = tuple[int, ...]

_CACHED_TIERS = 16  # each takes 16 bytes for every word
_SAMPLED_CONTEXTS = 10_000
_TYPICAL_BACKOFF = 0.75  # of a context seen once, at an order that has none
_TABLE_ROUNDS = 3


class Posteriors:
    """Answers `posterior` and `interval` for one model."""

    def __init__(self, model: Parts) -> None:
        check_counts(model, "credible intervals", totals_suffice=True)
        self._model, self._totals = model, model.backoff.counts.get("total")
        self._counts = model.backoff.counts.get("count", np.empty(0, np.uint32))
        self._table: TrieTable = model.backoff.table.listed("a credible interval")
        self._vocabulary = tuple(model.words.words[BOS + 1 :])
        self._concentration = model.backoff.info().get("concentration")
        self._tier = lru_cache(_CACHED_TIERS)(self._read_tier)

    def posterior(self, context: Sentence, bos: bool) -> HierarchicalDirichlet:
        ids = self._model.context_ids(context, bos)
        suffixes = (tuple(ids[len(ids) - length :]) for length in range(min(len(ids) + 1, self._table.order)))
        tiers = [tier for tier in map(self._tier, suffixes) if tier is not None]
        posterior = HierarchicalDirichlet(self._mean(()), tiers, self._vocabulary)
        return posterior.centred_on(self._model.distribution(context, bos)) if self._model.classes else posterior

    def interval(self, word: str, context: Sentence, level: float, bos: bool) -> tuple[float, float]:
        level = as_scalar(as_fraction(level, "the level"), "the level")
        word, *others = tokens = self._model.word_tokens(word, context)
        if others:
            raise InputError(f"a credible interval is for one token; ask for each of {tokens!r:.200} in turn")
        posterior, p = self.posterior(context, bos), self._model.prob(word, context, bos)
        if word == "<s>":
            return 0.0, 0.0
        place, share = self._model.id(word), 1.0
        if self._model.speller and place == UNK and p > 0:  # an unseen word has its spelling's share of <unk>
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
        node, entries = family(table, context)
        total = 0.0 if self._totals is None or node < 0 else float(self._totals[node if context else -1])
        if total == math.inf:
            return None
        if node < 0 or (entries.start == entries.stop and not total):
            return Tier(weights, alpha or self._prior_strength(len(context)), error)

        mean = self._mean(context)
        backoff = 10 ** float(table.backoff[node]) if context else 1.0  # at the root, the mean is its own base
        if self._totals is not None:
            total = total or 1.0
        elif len(context) + 1 == table.order or context[:1] == (BOS,):
            total = float(self._counts[entries].sum()) + (alpha or 0)
        else:
            longer = longer_ngrams(table, context)
            total = max(len(longer), 1) + (alpha or 0)
            if self._concentration:
                error = self._table_error(longer, mean, total, self._concentration[len(context) + 1])
        if context:
            words = trie.last_words(entries) - 1
            weights[words] = total * np.maximum(mean - backoff * self._mean(context[1:]), 0)[words]
        return Tier(weights, total * backoff, error)

    def _table_error(self, longer: np.ndarray, mean: np.ndarray, total: float, alpha: float) -> np.ndarray:
        """How far the mean would move if each longer n-gram counted as its expected tables, and not as one.

        c customers whose word has the prior weight a sit at a · (ψ(a + c) − ψ(a)) tables (Antoniak 1974).
        """
        repeated = longer[self._counts[longer] > 1]
        words, customers = self._table.trie.last_words(repeated) - 1, self._counts[repeated].astype(np.float64)
        corrected = mean
        for _ in range(_TABLE_ROUNDS):
            weight = np.maximum(min(alpha, 1e15) * corrected[words], math.sqrt(SMALLEST))
            extra = np.bincount(words, weight * digamma_step(weight + 1, customers - 1), len(mean))
            corrected = (total * mean + extra) / (total + extra.sum())
        return corrected - mean

    def _prior_strength(self, length: int) -> float:
        """The concentration of an unseen context: the one that gives a context seen once its typical back-off."""
        nodes = some_contexts(self._table, length, _SAMPLED_CONTEXTS)
        once = nodes[self._counts[nodes] == 1] if len(self._counts) else nodes[:0]
        backoff = 10 ** float(np.median(self._table.backoff[once])) if len(once) else _TYPICAL_BACKOFF
        return backoff / max(1 - backoff, 1e-6)
