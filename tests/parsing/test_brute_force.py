"""The chart against a list of every derivation."""

import functools
import itertools
from collections import Counter

import numpy as np
import pytest

from dirigram.formats.trees import Tree
from dirigram.parsing.parser import Parser

TREES = [
    "(S (A a) (B b))",
    "(S (A a) (P (B b) (A b)) (A c))",
    "(S (P (A a)) (S (B c) (B a)))",
    "(S (P (A b) (B b)))",
]


def derivations(model, words):
    """Every derivation as (steps, edges, for each grammar the probability of the words given the subcategory)."""
    backbone, lexicon = model.backbone, model.lexicon
    emitted = np.exp(lexicon.emissions.logprob(words).astype(float))

    @functools.cache
    def below(symbol, start, end):
        if (tag := symbol - backbone.first_tag) >= 0:
            row = lexicon.rows(words, np.array([start]), np.array([tag]))[0]
            vectors = [emitted[start, tag] * grammar.tilt[row].astype(float) for grammar in model.grammars]
            return [([Tree(backbone.tags[tag], (words[start],))], [], vectors)] if end == start + 1 else []
        found = []
        for rule in np.flatnonzero(backbone.parent == symbol):
            left, right = backbone.child[rule]
            for split in [start] if left < 0 else range(start + 1, end):
                lefts = [([], [], None)] if left < 0 else below(left, start, split)
                for sides in itertools.product(lefts, below(right, split, end)):
                    vectors = []
                    for number, (weights, _) in enumerate(model.grammars):
                        vector = weights.rule[rule].astype(float)
                        for side, (_, _, child) in enumerate(sides):
                            if child:
                                vector *= child[number] @ weights.child[weights.matrix[rule, side]]
                        vectors.append(vector)
                    edges = [(rule, start, split, end), *sides[0][1], *sides[1][1]]
                    found.append(([rule, *sides[0][0], *sides[1][0]], edges, vectors))
        return found

    return below(0, 0, len(words))


@pytest.mark.parametrize("latent", [0, 2])
@pytest.mark.parametrize("sentence", ["a", "b a", "a new b", "c c a"])
def test_probability_and_best_tree(latent, sentence):
    parser = Parser.train(TREES, latent=latent)
    listed = derivations(parser._model, sentence.split())
    probability = np.array([[vector[0] for vector in vectors] for _, _, vectors in listed])
    total = probability.sum(axis=0)
    assert parser.score(sentence, threshold=0) == pytest.approx(np.log10(total[-latent:].mean()), abs=1e-5)
    assert parser.score(sentence) == pytest.approx(np.log10(total[-latent:].mean()), abs=1e-3)

    posterior = Counter()
    for (_, edges, _), share in zip(listed, probability / total, strict=True):
        for edge in edges:
            posterior[edge] = posterior[edge] + share
    score = {edge: np.log(shares).sum() for edge, shares in posterior.items()}
    steps, _, _ = max(listed, key=lambda derivation: sum(map(score.get, derivation[1])))
    assert parser.parse(sentence, threshold=0) == parser.parse(sentence) == parser._model.backbone.tree(steps)


@pytest.mark.parametrize("latent", [0, 2])
def test_samples_follow_the_sentence_probability(latent):
    parser = Parser.train(TREES * 5, latent=latent)
    drawn = Counter(" ".join(tree.leaves()) for tree in parser.sample(1500, seed=0))
    for sentence, count in drawn.most_common(3):
        expected = 1500 * 10 ** parser.score(sentence, threshold=0)
        assert abs(count - expected) < 4 * expected**0.5
