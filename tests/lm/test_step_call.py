"""`step` and `score` are built-in functions once they have been called, and still behave as the methods do."""

import gc
import pickle
import sys
import weakref

import pytest

import dirigram as dg


@pytest.mark.parametrize("options", [{"order": 3}, {"order": 7}, {"order": 1}, {"classes": True}], ids=str)
def test_it_answers_as_the_general_path(options, sample_text):
    lm = dg.train(sample_text, smoothing="kneser-ney", **options)
    state = lm.start()
    for word in [*sample_text.read_text().split()[:200], "unseen", "<s>", "Mary", "</s>", 7, "é" * 40]:
        assert lm.step(state, word) == lm.step(state, word=word) == lm.parts.step(state, word)
        state = lm.step(state, word)[1]
    assert type(lm.step) is type(len) and lm.step.__doc__ == dg.LanguageModel.step.__doc__


def test_bad_calls_raise_and_nothing_leaks_or_dangles(sample_text):
    lm = dg.train(sample_text, 3, "kneser-ney")
    state = lm.start()
    expected, step = lm.step(state, "Mary"), lm.step
    for bad in None, (), list(state), (1 << 70, *state[1:]), (1 << 40, *state[1:]), ("a",) * len(state):
        with pytest.raises(dg.InputError, match="not a state"):
            step(bad, "Mary")
    assert step(state, "") == step(state, "\ud800") == step(state, "<unk>")
    with pytest.raises(dg.InputError, match="a token is a str"):
        step(state, None)
    with pytest.raises(TypeError):
        step(state)
    del lm
    gc.collect()
    blocks = sys.getallocatedblocks()
    assert all(step(state, "Mary") == expected for _ in range(5000)) and sys.getallocatedblocks() < blocks + 500
    assert pickle.loads(pickle.dumps(step))(state, "Mary") == expected


def test_score_answers_as_the_general_path(sample_text):
    lm = dg.train(sample_text, 3, "kneser-ney")
    long = ["a " * 259 + ending for ending in ("", "a", "aa", "é", "a b")]  # around the most that fits on the stack
    for text in "Mary sees John .", "", " ", "é ü", "<s> Mary </s>", "Mary <s> sees", "Mary\nsees", "a\n" * 259, *long:
        assert lm.score(text) == lm.score(sentence=text) == lm.score(text.encode())
    assert type(lm.score) is type(len) and lm.score.__doc__ == dg.LanguageModel.score.__doc__
    assert lm.score("Mary sees", False) == lm.score(["Mary", "sees"], bos=False) != lm.score("Mary sees")
    with pytest.raises(dg.InputError, match="not valid Unicode"):
        lm.score("\ud800")


def test_score_holds_neither_its_model_nor_its_strings(sample_text):
    lm, text = dg.train(sample_text, 3, "kneser-ney"), "Mary sees " + chr(0xE9)
    size, expected = sys.getsizeof(text), lm.score(text)
    score, model = lm.score, weakref.ref(lm)
    del lm
    assert model() is None
    blocks = sys.getallocatedblocks()
    assert all(score(text) == expected for _ in range(5000)) and sys.getallocatedblocks() < blocks + 500
    assert sys.getsizeof(text) == size and pickle.loads(pickle.dumps(score))(text) == expected
