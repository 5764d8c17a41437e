"""A text's table with a background model in the prior of every context.

    P(w | u) = g_text(u) text(w | u) + g_background(u) background(w | u) + g_shorter(u) P(w | shorter u)

`text` and `background` are what each source predicts in the context itself, apart from its backing off. Both back off
to the merged shorter context, so the result is exactly a back-off model. The background's words are tilted towards
those that the text favours. The gates g are a softmax over features of the context.
"""

from typing import NamedTuple

import numpy as np

from dirigram.jit import kernel
from dirigram.ngram.editing.merge import Opinion, Source, merge, values_at
from dirigram.ngram.editing.normalising import children, own_probabilities
from dirigram.ngram.ids import BOS, NEVER
from dirigram.ngram.links import suffix_links
from dirigram.ngram.table import Table, frozen

# The features of a context: a constant, then four for the text and four for the background.
FEATURES = 9
PRESENT, ODDS = [1, 5], [2, 6]
ROOT_PARTS = 5

_LEAST_MASS = 1e-6


class Weights(NamedTuple):
    root: np.ndarray  # [ROOT_PARTS], summing to 1
    gates: np.ndarray  # [order - 1, source, FEATURES]


class Evidence:
    """What one source predicts in each context apart from its backing off."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.own = own_probabilities(source.table, suffix_links(source.table.trie))
        self.own = frozen(np.maximum(self.own, 0, out=self.own))  # a Katz model can list a word below its back-off

    def masses(self, contexts: np.ndarray, tilt: np.ndarray) -> np.ndarray:
        """Each context's number of words, own mass and tilted own mass. Equal contexts should stand together."""
        trie, sums = self.source.table.trie, np.empty((3, len(contexts)), np.float32)
        _sum_families(trie.word, trie.child, self.own, tilt, contexts.astype(np.int64), sums)
        return sums

    def describe(
        self, sums: np.ndarray, nodes: np.ndarray, words: np.ndarray, tilt: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Four features of each n-gram's context, and its share of the context's tilted own mass."""
        present = sums[1] > _LEAST_MASS
        size, mass, tilted = np.where(present, sums, np.float32([[1], [0.5], [0.5]]))
        odds = np.log(mass / np.maximum(1 - mass, np.float32(_LEAST_MASS)))
        listed = present & (nodes >= 0) & (nodes < len(self.own))
        weight = tilt.take(self.source.from_union.take(words)) * 10 ** self.source.share.take(words)
        features = np.stack([present, odds, np.log(size), np.log(tilted / mass)], dtype=np.float32)
        return features, listed * values_at(self.own, nodes) * weight / tilted

    def expected_counts(self, ids: np.ndarray) -> np.ndarray:
        """How often the source expects each of its words, given the contexts in a text of its own ids."""
        table = self.source.table
        expected, reach = np.zeros(table.vocabulary_size), (ids[1:] != BOS).astype(np.float64)
        for contexts in table.match(ids)[:-1, :-1][::-1]:
            found = contexts >= 0
            distinct, places = np.unique(contexts[found], return_inverse=True)
            _add_families(
                table.trie.word, table.trie.child, self.own, distinct, np.bincount(places, reach[found]), expected
            )
            reach[found] *= 10.0 ** table.backoff[contexts[found]].astype(np.float64)
        return expected + reach.sum() * self.own[: len(expected)]


def root_parts(text: Source, background: Source, seen: np.ndarray) -> np.ndarray:
    """The distributions that the unigrams mix. Two are over the words not `seen`, which tend to be rare ones."""
    ours, theirs = (10.0 ** source.unigrams().astype(np.float64) for source in (text, background))
    parts = np.stack([ours, theirs, theirs * ~seen, np.sqrt(theirs) * ~seen, np.ones(len(seen))]) + 1e-30
    parts[:, BOS] = 0
    return parts / parts.sum(axis=1, keepdims=True)


def gate_values(gates: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The weights of the text, the background and the shorter context, for features[FEATURES, n]."""
    logits = np.clip(np.einsum("sf,fn->sn", gates.astype(features.dtype), features), -30, 30)
    values = np.concatenate([np.exp(logits) * features[PRESENT], features[:1]])
    return values / values.sum(axis=0)


def posterior(
    sources: tuple[Evidence, Evidence], tilts: tuple[np.ndarray, np.ndarray], seen: np.ndarray, weights: Weights
) -> Table:
    """The merged table of a text and a background, in that order."""

    def rule(order: int, words: np.ndarray, opinions: list[Opinion], shorter: np.ndarray) -> np.ndarray:
        described = [
            source.describe(source.masses(opinion.context, tilt), opinion.node, words, tilt)
            for source, tilt, opinion in zip(sources, tilts, opinions, strict=True)
        ]
        features, predictions = join(described)
        gates = gate_values(weights.gates[order - 2], features)
        return _log10((gates[:2] * predictions).sum(axis=0) + gates[2] * 10.0 ** shorter.astype(np.float64))

    text, background = (evidence.source for evidence in sources)
    unigrams = (weights.root[:, None] * root_parts(text, background, seen)).sum(axis=0)
    return merge([text, background], _log10(unigrams), rule)


def join(described: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The features and the predictions of both sources, from what `Evidence.describe` gave for each."""
    features, predictions = zip(*described, strict=True)
    return np.concatenate([np.ones_like(features[0][:1]), *features]), np.stack(predictions)


def _log10(probabilities: np.ndarray) -> np.ndarray:
    return np.log10(np.maximum(probabilities, 10.0**NEVER))


@kernel
def _sum_families(
    word: np.ndarray, child: np.ndarray, own: np.ndarray, tilt: np.ndarray, contexts: np.ndarray, sums: np.ndarray
) -> None:
    size = mass = tilted = 0.0
    for place, context in enumerate(contexts):
        if place == 0 or context != contexts[place - 1]:
            size = mass = tilted = 0.0
            if 0 <= context < len(child) - 1:
                for node in children(child, context):
                    size, mass, tilted = size + 1, mass + own[node], tilted + own[node] * tilt[word[node]]
        sums[0, place], sums[1, place], sums[2, place] = size, mass, tilted


@kernel
def _add_families(
    word: np.ndarray, child: np.ndarray, own: np.ndarray, contexts: np.ndarray, weights: np.ndarray, totals: np.ndarray
) -> None:
    for place, context in enumerate(contexts):
        for node in children(child, context):
            totals[word[node]] += weights[place] * own[node]
