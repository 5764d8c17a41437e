"""The blocked sampler and the lattice, against enumeration."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from enumeration import distance, grouped, seatings

import dirigram as dg
from dirigram.segmentation.lattice import add_cut_probabilities, empty_lattice
from dirigram.segmentation.sampler import Chain, _resegment
from dirigram.segmentation.storage import empty_sample, model_of, with_room
from dirigram.segmentation.strings import encode
from dirigram.spelling.model import Alphabet

ALPHABET = Alphabet.of(["ab"])
LEVELS = [(0.3, 2.0), (0.5, 1.0), (0.2, 1.5), (0.4, 0.7)]  # words, bigrams, characters, pairs of characters
LENGTH_PRIOR = np.array([1, 1, 0.5, 0.8, 0.3, 0.2])


def segmentations(string):
    for cuts in itertools.product([False, True], repeat=len(string) - 1):
        yield "".join(letter + " " * cut for letter, cut in zip(string, (*cuts, False), strict=True)).split()


def cuts_of(words):
    return tuple(place == len(word) - 1 for word in words for place in range(len(word)))


def parent(context, outcome):
    if context == (0,):
        return [((3, before), letter) for before, letter in itertools.pairwise(f"^{outcome}$")]
    return None if context == (2,) else [((context[0] - 1,), outcome)]


def tokens(words, has_bigrams):
    return [((1, before) if has_bigrams else (0,), word) for before, word in itertools.pairwise(["", *words, ""])]


def chain_for(strings, has_bigrams, levels=LEVELS, examples=0):
    start = empty_sample(*np.array(levels).T.copy())
    encoded = encode([string.split() for string in strings], ALPHABET, 5, examples)
    return Chain(encoded, start, ALPHABET.size - 1, has_bigrams, np.random.default_rng(0))


def visits(chain, sweeps, exact=True):
    seen = Counter()
    list(chain.sweep(LENGTH_PRIOR))
    model, lattice = with_room(chain.model, 5000), empty_lattice(LENGTH_PRIOR, chain.strings)
    order = np.tile(np.arange(len(chain.strings.bounds) - 1), 10)  # ten sweeps between two looks
    for _ in range(sweeps):
        _resegment(model, lattice, chain.strings, chain.cuts, *chain._scratch, order, chain._room, exact)
        seen[tuple(chain.cuts.tolist())] += 1
    return seen


@pytest.mark.parametrize(("strings", "has_bigrams"), [(["abab"], False), (["aba"], True), (["ab", "ba"], False)])
def test_segmentations_are_visited_as_often_as_the_posterior_says(strings, has_bigrams):
    exact = {}
    for choice in itertools.product(*map(segmentations, strings)):
        customers = [token for words in choice for token in tokens(words, has_bigrams)]
        joint = seatings(customers, lambda context: LEVELS[context[0]], parent, lambda _: 1 / 4).total()
        words = list(itertools.chain(*choice))
        exact[cuts_of(words)] = joint * math.prod(LENGTH_PRIOR[len(word)] for word in words)
    assert distance(visits(chain_for(strings, has_bigrams), 5000), exact) < 0.03
    if len(strings) == 1:  # the test can tell: without the correction, the frequencies are wrong
        assert distance(visits(chain_for(strings, has_bigrams), 1500, exact=False), exact) > 0.06


@pytest.mark.parametrize("has_bigrams", [False, True])
def test_boundary_probabilities_sum_over_all_segmentations(has_bigrams):
    chain = chain_for(["ab ab a", "b ab ba", "ab a"], has_bigrams, examples=3)
    list(chain.sweep(LENGTH_PRIOR))
    sample, letters = chain.sample(), ["^", "$", "?", "a", "b"]
    spelled, dishes = {1: "", 2: "", 3: "^"}, {}
    for node in range(1, len(sample.prefix)):
        prefix, symbol = sample.prefix[node], sample.symbol[node]
        if node > 3 and symbol >= 0:
            spelled[node] = spelled[prefix] + letters[symbol]
        if sample.is_word[node]:
            dishes[(0,), spelled[node]] = node
        elif symbol < 0:
            dishes[(1, spelled[prefix]), spelled[~symbol]] = node
        elif node > 3:
            dishes[(2,) if prefix == 2 else (3, spelled[prefix]), letters[symbol]] = node

    def probability(context, outcome):
        (discount, alpha), sent = LEVELS[context[0]], parent(context, outcome)
        base = math.prod(probability(*customer) for customer in sent) if sent else 1 / 4
        everyone = [node for (other, _), node in dishes.items() if other == context]
        own = [dishes[context, outcome]] if (context, outcome) in dishes else []
        kept = sample.customers[own].sum() - discount * sample.tables[own].sum()
        strength = alpha + discount * sample.tables[everyone].sum()
        return (kept + strength * base) / (alpha + sample.customers[everyone].sum())

    weights = {
        cuts_of(words): math.prod(probability(*token) for token in tokens(words, has_bigrams))
        * math.prod(LENGTH_PRIOR[len(word)] if len(word) <= 5 else 0 for word in words)
        for words in segmentations("abaabb?a")
    }
    expected = [grouped(weights, lambda cuts, i=i: cuts[i])[True] / sum(weights.values()) for i in range(8)]
    strings, found = encode([["abaabbca"]], ALPHABET, 5), np.zeros(8)
    add_cut_probabilities(model_of(sample, 4, has_bigrams), empty_lattice(LENGTH_PRIOR, strings), strings, found)
    assert found == pytest.approx(expected, abs=1e-5)


def test_recovers_the_words_and_parameters_of_text_from_its_prior():
    class Spelling:
        logpmf = staticmethod(lambda word: 0.0)

        def rvs(self, size=None, random_state=None):
            return "".join(random_state.choice(list("abcdefghijklmnop"), 1 + random_state.poisson(3)))

    process = dg.ChineseRestaurant(20, Spelling(), 0.3, random_state=0)
    gold = [[process.seat() for _ in range(1 + line % 4)] for line in range(2500)]
    segmenter = dg.Segmenter.train(map("".join, gold), chains=4, sweeps=40)
    assert segmenter.evaluate(gold).token_f1 > 0.9
    assert np.mean([sample.discount[0] for sample in segmenter._samples]) == pytest.approx(0.3, abs=0.12)
    assert np.mean(segmenter.info()["lexicons"]) == pytest.approx(len(process.counts), rel=0.2)
