"""`step` is a built-in function once it has been called, and still behaves as the method does."""

import gc
import pickle
import sys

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
