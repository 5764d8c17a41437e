"""Gibbs sampling of the seating behind a trie of counts. Each n-gram is a dish in the restaurant of its context."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS
from dirigram.processes.franchise import Franchise, empty_franchise, kept, seat, unseat
from dirigram.processes.hyperparameters import log_seating_probability, resample, seatings_by_level
from dirigram.runtime.jit import kernel, prefetch
from dirigram.runtime.progress import progress
from dirigram.smoothing.sampled.rule import PitmanYor
from dirigram.tables.links import parents_of_span, spans, suffix_links
from dirigram.tables.trie import Trie

_FIRST_DISCOUNT = 0.8
_BURN_IN = 0.3  # the share of the sweeps that is not averaged
_STRETCH = 1 << 19  # dishes in one call, so that Ctrl-C is prompt
_AHEAD = 8
_MOMENTS = np.dtype([(name, np.float32) for name in ("customers", "tables", "kept", "variance")])


class Posterior(NamedTuple):
    """Means over the sweeps, by node."""

    rule: PitmanYor
    customers: np.ndarray
    tables: np.ndarray
    variance: np.ndarray  # of customers − discount · tables


class Chain:
    """A seating of the text. Restaurant 0 is the empty context, and restaurant i + 1 is the context at node i."""

    def __init__(self, trie: Trie, count: np.ndarray, base: np.ndarray, rule: PitmanYor) -> None:
        self.rule, self._random = rule, np.random.default_rng(rule.seed)
        tokens, links = count.astype(np.int32), suffix_links(trie)
        for order in range(2, trie.order + 1):
            np.subtract.at(tokens, links[trie.level(order)], count[trie.level(order)].astype(np.int32))
        tokens[BOS] = 0
        self._tokens = np.maximum(tokens, 0, out=tokens)  # those for which the n-gram is the longest that ends there
        self.franchise = franchise = empty_franchise(
            len(count), int(trie.starts[-2]) + 1, trie.order * int(tokens.sum()), trie.order, self._random
        )
        franchise.discount[:] = rule.discount or _FIRST_DISCOUNT
        franchise.concentration[:] = rule.concentration or 1
        self._base = np.maximum(base, np.finfo(float).tiny)
        self._word = trie.last_words(slice(None))
        for order in range(2, trie.order + 1):
            franchise.restaurants["level"][1:][trie.level(order - 1)] = order - 1
            for span in spans(trie, order):
                franchise.dishes["restaurant"][span] = parents_of_span(trie, span) + 1
                franchise.dishes["parent"][span] = links[span]
        self._visit(seated=False)

    def _visit(self, seated: bool) -> None:
        for start in range(0, len(self._tokens), _STRETCH):
            stop = min(start + _STRETCH, len(self._tokens))
            _reseat(self.franchise, self._tokens, self._word, self._base, start, stop, seated)

    def sweep(self) -> float:
        """Reseat the tokens and draw the free hyperparameters. Gives the log probability of text and seating."""
        self._visit(seated=True)
        franchise, seatings = self.franchise, seatings_by_level(self.franchise)
        resample(franchise, seatings, self._random, self.rule.discount is None, self.rule.concentration is None)
        labels = (franchise.dishes["tables"][: len(self._base)] * np.log(self._base)).sum()
        return log_seating_probability(franchise, seatings) + float(labels)


def sample_posterior(trie: Trie, count: np.ndarray, base: np.ndarray, rule: PitmanYor) -> Posterior:
    chain, moments = Chain(trie, count, base, rule), np.zeros(len(count), _MOMENTS)
    log_evidence, hyperparameters = [], []
    for sweep in progress(range(rule.sweeps), description="sampling"):
        log_evidence.append(chain.sweep())
        if sweep >= int(_BURN_IN * rule.sweeps):
            hyperparameters.append(np.array([chain.franchise.discount, chain.franchise.concentration]))
            _average(chain.franchise, moments, 1 / len(hyperparameters))
    discount, concentration = map(tuple, np.mean(hyperparameters, axis=0).tolist())
    rule = replace(
        rule,
        discount=rule.discount or discount,
        concentration=rule.concentration or concentration,
        log_evidence=tuple(log_evidence),
    )
    return Posterior(rule, moments["customers"], moments["tables"], moments["variance"])


@kernel(_nrt=False)
def _reseat(
    franchise: Franchise, tokens: np.ndarray, word: np.ndarray, base: np.ndarray, start: int, stop: int, seated: bool
) -> None:
    """A Gibbs step for each token of some dishes. Going by dish and not through the text keeps them in the cache."""
    dishes = franchise.dishes
    for dish in range(start, stop):
        if dish + 2 * _AHEAD < stop:
            prefetch(dishes, dishes[dish + 2 * _AHEAD].parent)
            parent = dishes[max(dishes[dish + _AHEAD].parent, 0)]
            prefetch(dishes, parent.parent)
            prefetch(franchise.restaurants, parent.restaurant)
        for _ in range(tokens[dish]):
            if seated:
                unseat(franchise, dish)
            seat(franchise, dish, base[word[dish]])


@kernel(_nrt=False)
def _average(franchise: Franchise, moments: np.ndarray, share: float) -> None:
    """Welford's update of running moments, in which the present seating has this share."""
    for number in range(len(moments)):
        dish, mean = franchise.dishes[number], moments[number]
        step = kept(franchise, number, franchise.discount[franchise.restaurants[dish.restaurant].level]) - mean.kept
        mean.customers += share * (dish.customers - mean.customers)
        mean.tables += share * (dish.tables - mean.tables)
        mean.kept += share * step
        mean.variance = (1 - share) * (mean.variance + share * step * step)
