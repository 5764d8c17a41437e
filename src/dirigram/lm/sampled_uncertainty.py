"""The posterior behind a prediction of a sampled model, from the seating that it keeps beside its counts."""

import numpy as np

from dirigram.distributions.hierarchy import Tier
from dirigram.distributions.pitman_yor import HierarchicalPitmanYor
from dirigram.ids import BOS
from dirigram.lm.uncertainty import Posteriors
from dirigram.smoothing.estimate import uniform_base
from dirigram.tables.families import family
from dirigram.text.sentences import Sentence


class SampledPosteriors(Posteriors):
    """Each suffix of a context is one restaurant, with its mean seating and the variance of that over the sweeps."""

    def posterior(self, context: Sentence, bos: bool) -> HierarchicalPitmanYor:
        ids, backoff = self._model.context_ids(context, bos), self._model.backoff
        suffixes = [tuple(ids[len(ids) - length :]) for length in range(min(len(ids) + 1, self._table.order))]
        assert backoff.training is not None
        base = uniform_base(len(backoff.words)) if backoff.training.base is None else backoff.training.base
        discounts = backoff.training.smoothing["discount"][: len(suffixes)]
        tiers = [tier for tier in map(self._tier, suffixes) if tier is not None]
        return HierarchicalPitmanYor(base[BOS + 1 :], tiers, discounts, self._vocabulary)

    def _read_tier(self, context: tuple[int, ...]) -> Tier:
        backoff, (_, entries) = self._model.backoff, family(self._table, context)
        assert backoff.training is not None
        discount, alpha = (backoff.training.smoothing[name][len(context)] for name in ("discount", "concentration"))
        customers, tables, spread = (
            backoff.counts[name][entries].view(np.float32).astype(float) for name in ("customers", "tables", "variance")
        )
        weights, variance = np.zeros((2, len(self._vocabulary)))
        words = self._table.trie.last_words(entries) - 1
        weights[words], variance[words] = np.maximum(customers - discount * tables, 0), spread
        return Tier(weights, alpha + discount * tables.sum(), variance)
