"""`best_paths` against scoring every path."""

import math

import numpy as np
import pytest

import dirigram as dg

KINDS = {
    "plain": {"order": 3},
    "long": {"order": 7, "smoothing": "kneser-ney"},
    "unigram": {"order": 1},
    "classes": {"order": 3, "classes": True},
    "open": {"order": 3, "open_vocabulary": True},
}
TEXTS = ["Mary", "John", "sees", "the", "the dog", "a", "dog", ".", "", "zorblax", "quux"]


@pytest.fixture(scope="module")
def lm(sample_text):
    return dg.train(sample_text, order=3)


def every_path(positions, start=0):
    if start == len(positions):
        yield (), 0.0
        return
    for (text, span), score in positions[start].items():
        for rest, more in every_path(positions, start + span):
            yield (*text.split(), *rest), score + more


@pytest.mark.parametrize("kind", KINDS)
def test_the_best_paths_are_those_of_an_exhaustive_search(sample_text, kind):
    lm, random = dg.train(sample_text, **KINDS[kind]), np.random.default_rng(0)
    for trial in range(20):
        length, ends = trial % 6, {"bos": trial % 3 > 0, "eos": trial % 4 > 0}
        positions = [
            {(str(random.choice(TEXTS)), min(span, length - start)): -random.random() for span in (1, 1, 2, 3)}
            for start in range(length)
        ]
        best = {}
        for tokens, score in every_path(positions):
            best[tokens] = max(best.get(tokens, -math.inf), score + lm.score(list(tokens), **ends))
        found = lm.best_paths(positions, k=5, **ends)
        assert [score for _, score in found] == pytest.approx(sorted(best.values(), reverse=True)[:5], abs=1e-4)
        assert [score for _, score in found] == pytest.approx([best[tuple(tokens)] for tokens, _ in found], abs=1e-4)


def test_a_long_input_keeps_the_best_path_in_a_narrow_beam(lm):
    positions = [["Mary", "John"], ["sees", "dog"], ["the", "."], ["dog", "sees"], "."] * 400
    (tokens, score), (_, wide) = lm.best_paths(positions, beam_width=4)[0], lm.best_paths(positions, k=3)[0]
    assert score == pytest.approx(wide) == pytest.approx(lm.score(tokens), rel=1e-5)


def test_a_context_comes_before_the_first_position(lm):
    [(tokens, score)] = lm.best_paths([["sees", "the"]], context="Mary", eos=False)
    assert (tokens, score) == (["sees"], pytest.approx(math.log10(lm.prob("sees", "Mary"))))


def test_a_model_of_characters_restores_spaces(sample_text):
    lm = dg.train(sample_text, order=6, tokenizer="chars")
    [(tokens, score)] = lm.best_paths([[letter, letter + " "] for letter in "MaryseesJohn."])
    assert (lm.tokenizer.join(tokens), score) == ("Mary sees John .", pytest.approx(lm.score("Mary sees John .")))


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ("Mary sees", "list of positions"),
        ([["Mary"], []], "no path"),
        ([{"Mary": -math.inf}], "no path"),
        ([[("Mary", 2)]], "must span 1 to 1"),
        ([[("Mary", -0.5)]], "in a dict"),
        ([[None]], "an alternative is"),
        ([{"Mary": math.nan}], "not a log10 score"),
    ],
)
def test_bad_positions_are_refused(lm, positions, message):
    with pytest.raises(dg.InputError, match=message):
        lm.best_paths(positions)


@pytest.mark.parametrize("new_words", [False, True])
@pytest.mark.parametrize("kind", ["plain", "classes", "open"])
def test_a_user_model_searches_with_what_it_has_learned(sample_text, kind, new_words):
    user = dg.train(sample_text, **KINDS[kind]).adapt(new_words)
    user.feed_sentences(["Zelda sees the dog dog ."] * 20)
    found = user.best_paths([["Zelda", "Mary", "Quux"], "sees the dog", ["dog", ""], "."], k=6)
    assert found[0][0][1:] == ["sees", "the", "dog", "dog", "."]
    assert [score for _, score in found] == pytest.approx([user.score(tokens) for tokens, _ in found], abs=1e-4)
