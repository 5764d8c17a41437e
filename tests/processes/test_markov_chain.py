"""The chain's probabilities against enumeration of its paths."""

import itertools
import json
import math
import pickle
from collections import Counter

import pytest
from scipy import stats

import dirigram as dg
from dirigram.errors import InputError

START, STOP, SHARED = dg.MarkovChain.START, dg.MarkovChain.STOP, dg.MarkovChain.SHARED
ROWS = {
    START: {"a": 0.5, "ab": 0.3, "b": 0.2},
    "a": {"b": 0.3, "ab": 0.1, STOP: 0.6},
    "b": {"a": 0.2, STOP: 0.8},
    "ab": {"a": 0.25, STOP: 0.75},
}
AMBIGUOUS = dg.MarkovChain(ROWS)


def strings(length):
    return ["".join(letters) for n in range(length + 1) for letters in itertools.product("ab", repeat=n)]


def test_probability_sums_over_splits():
    expected = Counter()
    for path in (path for n in range(6) for path in itertools.product(["a", "b", "ab"], repeat=n)):
        expected["".join(path)] += math.prod(ROWS[a].get(b, 0) for a, b in itertools.pairwise([START, *path, STOP]))
    assert expected["ab"] == pytest.approx(0.5 * 0.3 * 0.8 + 0.3 * 0.75)
    assert AMBIGUOUS.pmf(strings(5)) == pytest.approx([expected[string] for string in strings(5)])
    assert AMBIGUOUS.logpmf("c") == AMBIGUOUS.logpmf(3) == -math.inf


def test_a_long_string_does_not_underflow():
    chain = dg.MarkovChain({START: {"a": 1}, "a": {"a": 0.1, STOP: 0.9}})
    assert chain.logpmf("a" * 5001) == pytest.approx(5000 * math.log(0.1) + math.log(0.9))


@pytest.mark.parametrize("chain", [AMBIGUOUS, dg.MarkovChain.fit(["a", "ab", "ba"])])
def test_draws(chain):
    seen = Counter(chain.rvs(4000, random_state=0))
    common = [string for string in strings(3) if chain.pmf(string) > 0.003]
    observed, expected = [seen[string] for string in common], 4000 * chain.pmf(common)
    assert stats.chisquare([*observed, 4000 - sum(observed)], [*expected, 4000 - sum(expected)]).pvalue > 1e-3


def test_fit_to_characters():
    chain = dg.MarkovChain.fit({"ab": 2, "b": 1}, concentration=1)
    a, b, stop = 3 / 11, 4 / 11, 4 / 11  # each is counted once more than it occurs
    assert chain.pmf("ab") == pytest.approx((2 + a / (a + b)) / 4 * (2 + b) / 3 * (3 + stop) / 4)
    assert chain.pmf("") == 0
    assert 0.995 < chain.pmf(strings(9)).sum() < 1


def test_fit_to_ambiguous_morphemes_recovers_the_distribution():
    chain = dg.MarkovChain.fit(AMBIGUOUS.rvs(5000, random_state=0), ["a", "b", "ab"])
    assert chain.pmf(strings(4)) == pytest.approx(AMBIGUOUS.pmf(strings(4)), abs=0.015)


def test_saved_forms_score_the_same():
    chain = dg.MarkovChain.fit(["ab", "b"])
    for copy in pickle.loads(pickle.dumps(chain)), dg.MarkovChain.from_tree(json.loads(json.dumps(chain.to_tree()))):
        assert copy.logpmf(strings(3)).tolist() == chain.logpmf(strings(3)).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.MarkovChain({"a": {STOP: 1}}), "START"),
        (lambda: dg.MarkovChain({START: {"a": 0.4}}), "after START must sum to 1"),
        (lambda: dg.MarkovChain({START: {"a": 1}, "a": {"a": 1}}), "never stops"),
        (lambda: dg.MarkovChain({START: {"": 1}}), "neither a morpheme"),
        (lambda: dg.MarkovChain({START: {"a": 0.5, SHARED: 0.5}}), "SHARED"),
        (lambda: dg.MarkovChain.fit("word"), "list"),
        (lambda: dg.MarkovChain.fit([]), "no words"),
        (lambda: dg.MarkovChain.fit(["abc"], ["ab"]), "'abc' does not split"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
