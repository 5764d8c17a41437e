import itertools
from collections import Counter

import numpy as np
import pytest

from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.spelling import model as spelling
from dirigram.spelling.model import Alphabet, Spelling, TagSpellings


def test_all_strings_sum_to_one():
    model = Spelling.train(["a"] * 30 + ["b"] * 20 + ["ab", "ba"] * 4, 3, KneserNey())
    words = ["".join(letters) for size in range(1, 11) for letters in itertools.product("ab?", repeat=size)]
    copies = np.array([float(model.alphabet.others) ** word.count("?") for word in words])  # "?" is any other character
    assert copies @ model.pmf(words) == pytest.approx(1, abs=1e-4)
    assert model.logpmf("") == -np.inf


def test_draws_follow_the_probabilities():
    model = Spelling.train(["a", "ab", "abb", "ba", "b"], 3, KneserNey())
    draws = Counter(model.rvs(20_000, random_state=0))
    for word in ["a", "b", "ab", "bab"]:
        assert draws[word] / 20_000 == pytest.approx(model.pmf(word), abs=0.01)
    assert all(word.encode().split() == [word.encode()] for word in draws)


def test_a_new_character_is_never_a_known_one_or_whitespace():
    class Counting:
        def __init__(self):
            self.ranks = itertools.count()

        def integers(self, _):
            return next(self.ranks)

    alphabet, counting = Alphabet.of(["\0a!"]), Counting()
    drawn = [alphabet.character(2, counting) for _ in range(119)]
    assert drawn == [letter for letter in map(chr, range(128)) if letter not in "\0a!\t\n\v\f\r "]


@pytest.mark.parametrize("dense_cells", [0, 400, 1 << 20])
def test_one_pass_gives_each_tags_own_score(dense_cells, sample_text, monkeypatch):
    monkeypatch.setattr(spelling, "_DENSE_CELLS", dense_cells)
    words = sorted(set(sample_text.read_text(encoding="utf-8").split()))
    spellings = TagSpellings.train([words[:50], words[50::2], ["x"], []])
    queries = [*words[::7], "unheard", "語\U0001f600", "a b", "s" * 500]
    expected = np.column_stack([model.logpmf(queries) for model in spellings.models])
    np.testing.assert_allclose(spellings.logpmf(queries), expected, rtol=1e-5)
    assert spellings.logpmf([]).shape == (0, 4)
