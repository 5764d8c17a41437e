"""A text's table with a background model in the prior of every context.

    P(w | u) = g_text(u) text(w | u) + g_background(u) background(w | u) + g_shorter(u) P(w | shorter u)

`text` and `background` are what each source predicts in the context itself, apart from its backing off. Both back off
to the merged shorter context, so the result is a back-off model. The background's words are tilted towards those that
the text favours. The gates g are a softmax over features of the context.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.runtime.jit import kernel
from dirigram.tables.links import suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.merge import Source, SourceScores, merge
from dirigram.tables.normalising import children, with_own_probabilities
from dirigram.tables.trie import TrieTable, frozen

# The features of a context: a constant, then those of `OwnPredictions.describe` for the text and for the background.
FEATURES = 9
PRESENT, ODDS = [1, 5], [2, 6]
ROOT_PARTS = 5

_LEAST_MASS = 1e-6
_FOR_NEW_WORDS = 0.001


class Weights(NamedTuple):
    root: np.ndarray  # [ROOT_PARTS], summing to 1
    gates: np.ndarray  # [order - 1, source, FEATURES]

    def drawn_back(self, trust: float) -> "Weights":
        """Towards the background alone, which a trust of 0 gives."""
        gates = self.gates.copy()
        gates[:, 0, 0] += np.log(max(trust, 1e-30))
        gates[:, 1] = trust * gates[:, 1] + (1 - trust) * np.eye(FEATURES)[ODDS[1]]
        return Weights(trust * self.root + (1 - trust) * np.eye(ROOT_PARTS)[1], gates)


@dataclass(frozen=True)
class OwnPredictions:
    """What one source predicts in each context apart from its backing off."""

    source: Source
    own: np.ndarray  # for each of its nodes
    tilt: np.ndarray  # a factor for each of its words

    @classmethod
    def of(cls, source: Source, keeps_unknown: bool = False) -> "OwnPredictions":
        """If the source `keeps_unknown`, its `<unk>` gives little to the words that it lacks."""
        table, own = with_own_probabilities(source.table, suffix_links(source.table.trie))
        source = Source(table, source.to_union, len(source.from_union))
        if keeps_unknown and (lacking := np.count_nonzero(source.from_union == UNK) - 1):
            source.share[source.from_union == UNK] = np.log10(_FOR_NEW_WORDS / lacking)
            source.share[UNK] = np.log10(1 - _FOR_NEW_WORDS)
        np.maximum(own, 0, out=own)  # a Katz model can list a word below what backing off would give it
        return cls(source, frozen(own), np.ones(source.table.vocabulary_size, np.float32))

    def tilted(self, ids: np.ndarray) -> "OwnPredictions":
        """Favour the words that a text has more often than this source expects in the text's contexts."""
        table, ids = self.source.table, self.source.from_union.take(ids)
        expected, reach = np.zeros(table.vocabulary_size), (ids[1:] != BOS).astype(np.float64)
        for contexts in table.match(ids)[:-1, :-1][::-1]:
            found = contexts >= 0
            distinct, places = np.unique(contexts[found], return_inverse=True)
            weights = np.bincount(places, reach[found]).astype(np.float64)
            _add_families(table.trie.word, table.trie.child, self.own, distinct, weights, expected)
            reach[found] *= linear(table.backoff[contexts[found]])
        expected += reach.sum() * self.own[: len(expected)]
        surplus = (np.bincount(ids, minlength=len(expected)) + 1) / (expected + 1)  # a gamma-Poisson posterior mean
        surplus[UNK] = 1
        return replace(self, tilt=surplus.astype(np.float32))

    def softened(self, power: float) -> "OwnPredictions":
        """Words come in bursts, so a text overstates its favourites, and the tilt needs a power below 1."""
        return replace(self, tilt=self.tilt ** np.float32(power))

    def describe(self, contexts: np.ndarray, nodes: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Four features of each n-gram's context, and the n-gram's share of what the context predicts itself.

        The features say whether the source has the context, its log odds against backing off, the log of its number
        of words, and how much the tilt favours those. It is fastest if equal contexts stand together.
        """
        source, sums = self.source, np.empty((3, len(contexts)), np.float32)
        trie = source.table.trie
        _sum_families(trie.word, trie.child, self.own, self.tilt, contexts.astype(np.int64), sums)
        present = sums[1] > _LEAST_MASS
        size, mass, tilted = np.where(present, sums, np.array([[1], [0.5], [0.5]], np.float32))
        odds = np.log(mass / np.maximum(1 - mass, np.float32(_LEAST_MASS)))
        features = np.stack([present, odds, np.log(size), np.log(tilted / mass)], dtype=np.float32)
        listed = present & (nodes >= 0) & (nodes < len(self.own))
        weight = self.tilt.take(source.from_union.take(words)) * linear(source.share.take(words))
        return features, listed * self.own.take(nodes.astype(np.int64), mode="clip") * weight / tilted


def join(text: tuple[np.ndarray, ...], background: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    """The features and the predictions of both sources, from what `OwnPredictions.describe` gave for each."""
    return np.concatenate([np.ones_like(text[0][:1]), text[0], background[0]]), np.stack([text[1], background[1]])


def root_parts(text: Source, background: Source, open_vocabulary: bool) -> np.ndarray:
    """The distributions that the unigrams mix. Two are over the words that the text lacks, which tend to be rare.

    The last is uniform, or in an open vocabulary all on `<unk>`, which then stands for every other string.
    """
    ours, theirs, new = linear(text.unigrams()), linear(background.unigrams()), text.from_union == UNK
    parts = np.stack([ours, theirs, theirs * new, np.sqrt(theirs) * new, np.full(len(new), not open_vocabulary)])
    parts[2:4, UNK] = 0 if new.sum() > 1 else 1
    parts[-1, UNK], parts[:, BOS] = 1, 0
    return parts / parts.sum(axis=1, keepdims=True).clip(1e-300)


def gate_values(gates: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The weights of the text, the background and the shorter context, for features[FEATURES, n]."""
    logits = np.clip(np.einsum("sf,fn->sn", gates.astype(features.dtype), features), -30, 30)
    values = np.concatenate([np.exp(logits) * features[PRESENT], features[:1]])
    return values / values.sum(axis=0)


def posterior(text: OwnPredictions, background: OwnPredictions, weights: Weights, open_vocabulary: bool) -> TrieTable:
    """The merged table."""

    def rule(
        order: int, words: np.ndarray, answers: list[SourceScores], shorter: Callable[[], np.ndarray]
    ) -> np.ndarray:
        ours, theirs = answers
        features, predictions = join(
            text.describe(ours.context, ours.node, words), background.describe(theirs.context, theirs.node, words)
        )
        gates = gate_values(weights.gates[order - 2], features)
        return log10((gates[:2] * predictions).sum(axis=0) + gates[2] * linear(shorter()))

    unigrams = (weights.root[:, None] * root_parts(text.source, background.source, open_vocabulary)).sum(axis=0)
    return merge([text.source, background.source], log10(unigrams), rule)


@kernel
def _sum_families(
    word: np.ndarray, child: np.ndarray, own: np.ndarray, tilt: np.ndarray, contexts: np.ndarray, sums: np.ndarray
) -> None:
    """Each context's number of words, own mass and tilted own mass; zeros for one that is absent."""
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
