"""The tagger's model and searches against dictionaries and enumeration."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pytest

import dirigram as dg
from dirigram.tagging.emissions import Emissions
from dirigram.tagging.forms import fold

TAGS = ["A", "B", "C"]
WORDS = ["a", "A", "b", "ab", "Ab", "ba", "bb", "7", "abba"]
SENTENCES = [["a"], ["zz"], ["Ab", "b"], ["ba", "BAB", "3", "a"], ["b", "b", "aab", "abba", "A"]]


class Restaurants:
    """Hierarchical Pitman-Yor, one table for each outcome. Contexts are nearest first; `levels` is by their length."""

    def __init__(self, events, levels):
        self.levels, self.counts = levels, defaultdict(Counter)
        for context, outcome in events:
            for length in range(len(context), -1, -1):
                self.counts[context[:length]][outcome] += 1
                if self.counts[context[:length]][outcome] > 1:
                    break

    def __call__(self, context, outcome, probability):
        for length, (discount, concentration) in self.levels.items():
            counts = self.counts[context[:length]]
            strength = concentration + discount * len(counts)
            probability = (max(counts[outcome] - discount, 0) + strength * probability) / (
                counts.total() + concentration
            )
        return probability


def events(pairs):
    """For each token and for the sentence end: its transition, emission and case events."""
    words, cases = fold([word for word, _ in pairs])
    words, cases, tags = ["$", *words, "$"], [0, *cases, 0], ["$", *(tag for _, tag in pairs), "$"]
    for i in range(1, len(words)):
        yield (
            ((tags[i - 1], words[i - 1], tags[max(i - 2, 0)]), tags[i]),
            ((tags[i], tags[i - 1], words[i - 1]), words[i]),
            ((tags[i], cases[i - 1]), cases[i]),
        )


class Oracle:
    def __init__(self, treebank):
        self.tagger = dg.Tagger.train(treebank)
        seen = [event for pairs in treebank for event in events(pairs)]
        inside = [event for event in seen if event[0][1] != "$"]
        self.transition = Restaurants([event[0] for event in seen], dict.fromkeys(range(4), (0.8, 5)))
        tag_events = [((last, second_last), tag) for ((last, _, second_last), tag), _, _ in seen]
        self.tag_trigram = Restaurants(tag_events, dict.fromkeys(range(3), (0.8, 5)))
        self.emission = Restaurants([event[1] for event in inside], {1: (0.6, 1), 2: (0.9, 10), 3: (0.9, 2)})
        self.case = Restaurants([event[2] for event in inside], dict.fromkeys(range(3), (0.75, 1)))
        self.spelling = dict(zip(TAGS, self.tagger._model.emissions.spellings.models, strict=True))

    def joint(self, words, tags):
        probability = 1.0
        for transition, emission, case in events(list(zip(words, tags, strict=True))):
            probability *= self.transition(*transition, 1 / 4)
            if (tag := transition[1]) != "$":
                probability *= self.emission(*emission, self.spelling[tag].pmf(emission[1])) * self.case(*case, 1 / 5)
        return probability

    def all_paths(self, words):
        return {tags: self.joint(words, tags) for tags in itertools.product(TAGS, repeat=len(words))}


@pytest.fixture(scope="module", params=range(3))
def oracle(request):
    random = np.random.default_rng(request.param)
    lengths = random.integers(1, 6, 60)
    return Oracle([[(WORDS[random.integers(9)], TAGS[random.integers(3)]) for _ in range(n)] for n in lengths])


def test_best_sequence_and_posteriors(oracle):
    for words, batched in zip(SENTENCES, oracle.tagger.tag_sents(SENTENCES, exact=True), strict=True):
        paths = oracle.all_paths(words)
        assert tuple(tag for _, tag in batched) == max(paths, key=paths.get)
        assert oracle.tagger.tag(words, exact=True) == batched
        expected = np.zeros((len(words), 3))
        for tags, probability in paths.items():
            expected[range(len(words)), [TAGS.index(tag) for tag in tags]] += probability / sum(paths.values())
        np.testing.assert_allclose(oracle.tagger.posteriors(words, exact=True), expected, rtol=1e-4)
        np.testing.assert_allclose(oracle.tagger.posteriors(words), expected, atol=0.02)


@pytest.mark.parametrize(
    ("context", "history"),
    [
        ([], ("$", "$")),
        (["B"], ("B", "$")),
        ("C A B", ("B", "A")),
        ([("a", "A"), ("AB", "C")], ("C", "ab", "A")),
        ([("new", "C")], ("C", None, "$")),
    ],
)
def test_next_tag(oracle, context, history):
    model = oracle.tag_trigram if len(history) == 2 else oracle.transition
    expected = {tag.replace("$", "</s>"): model(history, tag, 1 / 4) for tag in [*TAGS, "$"]}
    assert oracle.tagger.next_tag(context) == pytest.approx(expected, rel=1e-5)


def test_emissions_are_pitman_yor_over_the_spelling_model():
    emissions = Emissions.train(["a", "b", "b"], np.array([0, 0, 1]), 3, weights=np.array([3.0, 1.0, 2.0]))
    spell = [model.pmf for model in emissions.spellings.models]
    # discount 0.6 and concentration 1: tag 0 has four customers at two tables, tag 1 two at one, and tag 2 none
    expected = [
        [(2.4 + 2.2 * spell[0]("a")) / 5, 1.6 * spell[1]("a") / 3, spell[2]("a")],
        [(0.4 + 2.2 * spell[0]("b")) / 5, (1.4 + 1.6 * spell[1]("b")) / 3, spell[2]("b")],
        [2.2 * spell[0]("é") / 5, 1.6 * spell[1]("é") / 3, spell[2]("é")],
    ]
    np.testing.assert_allclose(np.exp(emissions.logprob(["a", "b", "é"])), expected, rtol=1e-4)
    assert emissions.tokens.tolist() == [4, 2, 0]
    random = np.random.default_rng(0)
    draws = Counter(emissions.sample(0, random) for _ in range(2000))
    assert math.isclose(draws["a"] / 2000, expected[0][0], abs_tol=0.04)
    assert len(draws) > 10
