"""Inputs that could be taken for something else get the right result or a refusal."""

import tracemalloc

import numpy as np
import pytest

import dirigram as dg
from dirigram.errors import InputError

TEXT = ["red fox runs", "red hen sits"]


def test_both_spellings_of_the_unknown_word_are_one_word():
    mixed, plain = dg.train(["a <UNK> b", "<unk> c <UNK>s"], 2), dg.train(["a <unk> b", "<unk> c <UNK>s"], 2)
    assert mixed.vocabulary == plain.vocabulary
    assert mixed.score("a <UNK> c") == plain.score("a <unk> c")


@pytest.mark.parametrize(
    "listing",
    [
        "red\nfox\n",
        "red fox",
        "<s> red\nfox </s>",
        "<eps> 0\nred 1\n<UNK> 2\nfox 3\n#0 4\n<s> 5\n",
        "<eps>\nred\nfox\n#0\n",
    ],
)
def test_word_lists(tmp_path, listing):
    (path := tmp_path / "words").write_text(listing)
    assert dg.train(TEXT, 2, vocabulary=path).vocabulary == ("</s>", "<unk>", "red", "fox")


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("red R EH1 D\nfox F AA1 K S\n", "line 1: .*lexicon"),
        ("word,count\nred,2\nfox,1\n", "column of numbers"),
        ("red\t-2.5\nfox\t-3\n", "column of numbers"),
        ('{"red": 0, "fox": 1}', "is JSON"),
        ("RED\nFOX\n", "no word of the text"),
        ("red\n" + "x" * 70_000, "64 KiB"),
    ],
    ids=range(6),
)
def test_what_is_no_word_list_is_refused(tmp_path, listing, message):
    (path := tmp_path / "words").write_text(listing)
    with pytest.raises(InputError, match=message):
        dg.train(TEXT, 2, vocabulary=path)


@pytest.mark.filterwarnings("ignore:ARPA has no place")
def test_models_must_split_text_alike(tmp_path):
    words, chars = dg.train(TEXT, 2), dg.train(TEXT, 2, tokenizer="chars")
    words.save(tmp_path / "words.arpa")
    chars.save(tmp_path / "chars.arpa")
    for other in words, dg.load(tmp_path / "words.arpa"):
        with pytest.raises(InputError, match="split text differently"):
            dg.mix([other, chars])
        with pytest.raises(InputError, match="split text differently"):
            dg.train(TEXT, 2, tokenizer="chars", prior=other)
    with pytest.raises(InputError, match="by whitespace and by chars"):
        dg.train(TEXT, 2, tokenizer="whitespace", prior=chars)
    assert dg.mix([dg.load(tmp_path / "chars.arpa"), chars]).tokenizer == chars.tokenizer
    assert dg.train(TEXT, 2, prior=chars).tokenizer == chars.tokenizer


@pytest.mark.parametrize("context", [["red"], ("red",), [], "red"])
def test_a_context_is_not_taken_for_bos(context):
    lm = dg.train(TEXT, 2)
    for sentence in "fox", ["fox"]:
        with pytest.raises(InputError, match=r"prob\(word, context, bos=False\)"):
            lm.score(sentence, context)
    assert 0 < lm.prob("fox", context, bos=False) < 1
    assert lm.score("fox", np.True_, 1) == lm.score("fox")


def test_blank_lines_teach_nothing():
    lm, document = dg.train(TEXT, 2), ["", "red fox", "", " ", "red fox sits", ""]
    scores = lm.score_batch(document, adapt=True)
    assert scores[[1, 4]].sum() == pytest.approx(lm.evaluate(document, adapt=True).log10_probability)
    assert [*scores[[0, 2, 3, 5]], *lm.score_batch([""], adapt=True)] == [lm.score("")] * 5


def test_a_huge_token_is_an_unknown_word():
    lm = dg.train(TEXT, 2)
    assert lm.evaluate(["red " + "x" * 70_000]) == lm.evaluate(["red x"])


def test_a_vanishing_concentration_is_refused():
    with pytest.raises(InputError, match="at least 1e-30"):
        dg.train(TEXT, 2, "dirichlet", concentration=1e-320)


def test_mixing_many_models_needs_the_memory_of_the_result():
    texts = np.random.default_rng(0).integers(300, size=(60, 100, 10))
    models = [dg.train(list(text), 3, "kneser-ney", vocabulary=range(300)) for text in texts]
    dg.mix(models[:5])
    tracemalloc.start()
    mixed = dg.mix(models)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * sum(mixed.info()["ngrams"])
    *context, word = map(str, texts[-1, 0, :3])
    expected = np.mean([model.prob(word, context, bos=False) for model in models])
    assert mixed.prob(word, context, bos=False) == pytest.approx(expected, rel=1e-3)
