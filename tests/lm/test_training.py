"""Training gives the probabilities that the mathematics does."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle, texts

import dirigram as dg

SMOOTHINGS = ["learned", "dirichlet", "kneser-ney"]
queries = st.lists(st.lists(st.sampled_from("abcdez"), max_size=10), min_size=1, max_size=5)
orders = st.sampled_from([1, 2, 3, 4, 5, 7, 32])


def assert_agrees(lm, oracle, sentences):
    assert set(lm.vocabulary) == oracle.vocabulary
    for sentence in sentences:
        assert [score for score, _, _ in lm.full_scores(sentence)] == pytest.approx(oracle.scores(sentence), abs=1e-5)


@given(texts, orders, queries)
def test_kneser_ney_agrees_with_the_oracle(text, order, sentences):
    assert_agrees(dg.train(text, order, "kneser-ney"), Oracle(text, order), sentences + text)


@given(texts, st.lists(st.sampled_from([0.01, 1, 30, math.inf]), min_size=1, max_size=5), queries)
def test_dirichlet_agrees_with_the_oracle(text, concentration, sentences):
    lm = dg.train(text, len(concentration), "dirichlet", concentration=concentration)
    assert_agrees(lm, Oracle(text, len(concentration), concentration), sentences + text)


@given(texts, st.lists(st.integers(0, 4), min_size=1, max_size=4).map(sorted), queries)
def test_cutoffs_agree_with_the_oracle(text, cutoffs, sentences):
    lm = dg.train(text, len(cutoffs), "kneser-ney", cutoffs=cutoffs)
    assert_agrees(lm, Oracle(text, len(cutoffs), cutoffs=cutoffs), sentences + text)


def test_worked_value_10():
    lm = dg.train(["Mary saw something .", "John saw"], 2, "dirichlet", concentration=[7, 2])
    assert lm.prob("something", bos=False) == pytest.approx((1 + 1) / (8 + 7))
    assert lm.prob("something", "saw") == pytest.approx(19 / 60)


def tag_text():
    draw = random.Random(0)
    return [" ".join(f"T{draw.randrange(17)}" for _ in range(12)) for _ in range(400)]


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
@pytest.mark.parametrize(
    ("text", "options"),
    [
        (["red fox", "red hen"], {"order": 3}),
        (["the same line again"] * 1000, {}),
        (tag_text(), {"order": 4}),
        (tag_text(), {"order": 4, "cutoffs": [0, 1, 2]}),
        (tag_text()[:50], {"order": 12, "tokenizer": "chars"}),
        (["a"], {"order": 32}),
        (["<unk> a <unk>", "b <unk>"], {"order": 1}),
    ],
)
def test_awkward_texts_train_and_sum_to_one(text, options, smoothing):
    lm = dg.train(text, smoothing=smoothing, **options)
    tokens = lm.tokenizer.split(text[0])
    for context in [tokens[:end] for end in range(min(len(tokens), 14) + 1)] + [["unseen"]]:
        probabilities = [lm.prob(word, context) for word in lm.vocabulary]
        assert sum(probabilities) == pytest.approx(1, abs=1e-5)
        assert min(probabilities) > 0


@pytest.mark.parametrize("vocabulary", [2, ["b", "a"]])
def test_a_fixed_vocabulary_turns_other_words_into_unk(vocabulary):
    lm = dg.train(["a b c", "b a d a"], 2, "kneser-ney", vocabulary=vocabulary)
    assert_agrees(lm, Oracle([["a", "b", "<unk>"], ["b", "a", "<unk>", "a"]], 2), [list("abcdz")])


def test_a_listed_word_that_never_occurs_is_known(tmp_path):
    (tmp_path / "words.txt").write_text("a\nnever\n")
    lm = dg.train(["a b"], 2, "kneser-ney", vocabulary=tmp_path / "words.txt")
    assert "never" in lm
    assert "b" not in lm
    assert 0 < lm.prob("never") < lm.prob("a")


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t").replace("\n", "  \n\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "".join(f"<s> {line} </s>\n" for line in text.splitlines()),
    ],
)
def test_files_as_people_save_them_give_the_same_model(rewrite, sample_text, tmp_path):
    (tmp_path / "saved.txt").write_bytes(rewrite(sample_text.read_text()).encode())
    clean = dg.train(sample_text, 3, output=tmp_path / "clean.dgm")
    dg.train(tmp_path / "saved.txt", 3, output=tmp_path / "saved.dgm")
    assert (tmp_path / "saved.dgm").read_bytes() == (tmp_path / "clean.dgm").read_bytes()
    assert clean.evaluate(tmp_path / "saved.txt") == clean.evaluate(sample_text)


def test_one_long_line():
    words = np.random.default_rng(0).zipf(1.5, 300_000) % 50
    lm = dg.train([" ".join(map(str, words))], 3, "kneser-ney")
    assert_agrees(lm, Oracle([list(map(str, words))], 3), [list(map(str, words[:50]))])


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ([], {}, "no sentences"),
        (["", " "], {}, "no sentences"),
        (iter(()), {}, "already used"),
        ("absent.txt", {}, "does not exist"),
        (["a"], {"order": 33}, "from 1 to 32"),
        (["a"], {"order": 2.5}, "whole number"),
        (["a"], {"smoothing": "kn"}, "kneser-ney"),
        (["a"], {"concentration": 1}, "dirichlet"),
        (["a"], {"smoothing": "dirichlet", "concentration": [1, 2]}, "one for each order"),
        (["a"], {"smoothing": "dirichlet", "concentration": math.nan}, "positive"),
        (["a"], {"cutoffs": [2, 1]}, "may not fall"),
        (["a"], {"cutoffs": {2: 1, 3: 1}}, "as a list"),
        (["a"], {"order": 2, "smoothing": "dirichlet", "concentration": {1: 7, 2: 2}}, "as a list"),
        (["a"], {"open_vocabulary": "no"}, "True or False"),
        (["a"], {"client": "scheduler"}, "distributed.Client"),
        (["a"], {"vocabulary": []}, "no words"),
        (["a"], {"vocabulary": 0}, "1 or more"),
        (["a"], {"smoothing": "kneser-ney", "validation": ["a"]}, "none to learn"),
        (["a"], {"output": "5"}, "end the name"),
        (["a"], {"output": "absent/model.dgm"}, "does not exist"),
        (["a"], {"memory": "lots"}, "500M"),
        (["a"], {"temp_dir": "absent"}, "not a folder"),
    ],
)
def test_bad_input_is_refused_by_name(text, options, cause):
    with pytest.raises(dg.InputError, match=cause):
        dg.train(text, **options)


@pytest.mark.parametrize("collection", [list, iter, set])
def test_file_names_are_not_taken_for_sentences(collection, sample_text):
    with pytest.raises(dg.InputError, match="these strings name files"):
        dg.train(collection([str(sample_text)]))


@pytest.mark.parametrize("content", ["a 12\nb 7\n", "     12 a\n      7 b\n"])
def test_a_vocabulary_file_with_counts_or_ids_is_refused(content, tmp_path):
    (tmp_path / "words.txt").write_text(content)
    with pytest.raises(dg.InputError, match="remove the column of numbers"):
        dg.train(["a b"], vocabulary=tmp_path / "words.txt")
