import itertools
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from probability_checks import assert_sums_to_one

import dirigram as dg

CHAIN = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.1, "b": 0.9}, "a": {"a": 0.1, "b": 0.9}})
TEXT = ["The zebra walked to Zürich", "zebra <unk> sleeps"]


@pytest.fixture(scope="module")
def model(sample_text):
    return dg.train(sample_text, 3, open_vocabulary=True)


@pytest.mark.parametrize("smoothing", ["learned", "dirichlet", "kneser-ney"])
def test_all_strings_sum_to_one(smoothing):
    lm = dg.train(["a b ab", "b a", "ba a a"], 2, smoothing, open_vocabulary=True)
    words = ["".join(letters) for size in range(1, 12) for letters in itertools.product("ab?", repeat=size)]
    copies = np.array(
        [float(lm.parts.speller.measure.alphabet.others) ** word.count("?") for word in words]
    )  # "?" is any other
    ends = np.where([word in lm for word in words], 0, math.log10(lm.prob("</s>", "a ?")))
    for place in np.flatnonzero(ends == 0):
        ends[place] = math.log10(lm.prob("</s>", ["a", words[place]]))
    logp = lm.score_batch(f"a {word}" for word in words) - ends - lm.score("a", eos=False)
    assert 0.998 < copies @ 10**logp + lm.prob("</s>", "a") < 1 + 1e-5  # the longer strings have the rest


def test_all_characters_sum_to_one(tmp_path):
    dg.train(["ab a", "ba"], 2, tokenizer="chars", open_vocabulary=True, output=tmp_path / "m.dgm")
    lm = dg.load(tmp_path / "m.dgm").updated(["c"])
    unseen = 0x110000 - 2048 - 6 - 4  # all code points but surrogates, ASCII whitespace and those seen
    seen = sum(lm.prob(token, "a") for token in ["a", "b", "c", " ", "</s>"])
    assert seen + unseen * lm.prob("é", "a") == pytest.approx(1, 1e-5)
    assert set("".join(lm.sample(100, seed=0))) > set("abc ")


def test_a_markov_chain_is_the_root_base():
    lm = dg.train(["ab b"], 2, "dirichlet", concentration=[math.inf, 10], prior=CHAIN)
    assert lm.prob("aab", "ab") == pytest.approx(0.06 / 11, rel=1e-5)
    assert sum(lm.prob(word, "ab") for word in ["</s>", *("a" * n + "b" for n in range(12))]) == pytest.approx(1)
    assert lm.prob("c") == 0
    result = lm.evaluate(["b c"])
    assert result.perplexity == math.inf > result.perplexity_known


@pytest.mark.parametrize("smoothing", ["learned", "dirichlet", "kneser-ney"])
def test_training_words_that_the_chain_cannot_write(sample_text, smoothing):
    lm = dg.train(sample_text, 2, smoothing, prior=CHAIN)
    assert math.isfinite(lm.score("the aab"))


def test_likely_spellings_beat_gibberish(model):
    assert not any(word in model for word in ["walking", "wqxkzng"])
    assert model.prob("<unk>") > model.prob("walking") > 1000 * model.prob("wqxkzng") > 0
    assert -math.inf < model.score("語" * 5000) < model.score("語")


def test_every_query_agrees(model):
    for sentence, batched in zip(TEXT, model.score_batch(TEXT), strict=True):
        state, total = model.start(), 0
        for word in [*sentence.split(), "</s>"]:
            logp, state = model.step(state, word)
            total += logp
        assert total == pytest.approx(model.score(sentence)) == pytest.approx(batched)
    assert model.distribution("the")[model.vocabulary.index("<unk>")] == pytest.approx(model.prob("<unk>", "the"), 1e-5)


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
@pytest.mark.parametrize("adapt", [False, True])
def test_bits_per_character(sample_text, tokenizer, adapt):
    lm = dg.train(sample_text, 2, "kneser-ney", tokenizer=tokenizer, open_vocabulary=True)
    result = lm.evaluate(["<s> to  Zürich </s>", "", "the"], adapt=adapt)
    assert result.bits_per_character == pytest.approx(
        -result.log10_probability * math.log2(10) / len("to Zürich\nthe\n")
    )
    assert lm.closed.evaluate(TEXT).bits_per_character is None


def test_sampling_coins_words_as_often_as_it_should():
    lm = dg.train(["b b"], 1, "dirichlet", concentration=10, prior=CHAIN)
    first = Counter(lm.sample(20_000, seed=0, max_length=1))
    for word in ["b", "ab", "aab"]:
        assert first[word] / 20_000 == pytest.approx(lm.prob(word), abs=4 * math.sqrt(lm.prob(word) / 20_000))


def test_samples_are_spelled(model):
    words = set(" ".join(model.sample(200, seed=0)).split())
    assert "<unk>" not in words and any(word not in model for word in words)
    assert model.sample(20, seed=1) == model.sample(20, seed=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"classes": True},
        {"cutoffs": [1, 1, 1]},
        {"vocabulary": ["the", "a", "unheard"]},
        {"prior": {"the": 3, "zebra": 1}},
        {"prior": "model"},
    ],
    ids=str,
)
def test_options_combine_and_survive_saving(sample_text, tmp_path, options):
    if options.get("prior") == "model":
        options = {"prior": dg.train(["the zebra sleeps"], 2)}
    lm = dg.train(sample_text, 3, open_vocabulary=True, output=tmp_path / "m.dgm", **options)
    assert_sums_to_one(lm, "the")
    assert lm.prob("walking", "the") > lm.prob("wqxkzng", "the") > 0
    for copy in dg.load(tmp_path / "m.dgm"), pickle.loads(pickle.dumps(lm)):
        assert copy.evaluate(TEXT) == lm.evaluate(TEXT)


def test_pruning_keeps_the_spelling(model):
    small = model.pruned(order=1)
    assert small.prob("walking") / small.prob("<unk>") == pytest.approx(model.prob("walking") / model.prob("<unk>"))


def test_refusals(model, tmp_path):
    process = dg.DirichletProcess(1.0, CHAIN)
    for mistake, message in [
        (lambda: model.save(tmp_path / "m.arpa"), "ARPA cannot hold an open"),
        (lambda: dg.train("unread.txt", open_vocabulary=True, output=tmp_path / "m.arpa"), "ARPA cannot hold an open"),
        (lambda: dg.train("unread.txt", prior=process, output=tmp_path / "m.dgm"), "not a DirichletProcess"),
        (lambda: dg.train(["<unk>"], open_vocabulary=True), "it has none"),
        (lambda: dg.mix([model, model]), "use lm.closed"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            mistake()


def test_finnish_beats_a_character_model(corpus):
    lm = dg.train(corpus("europarl_fi/train.txt"), 5, "kneser-ney", open_vocabulary=True)
    assert lm.evaluate(corpus("europarl_fi/valid.txt")).bits_per_character < 1.43  # lmplz's character 10-gram: 1.454


@pytest.mark.parametrize("options", [{"vocabulary": 30}, {"cutoffs": [1]}])
def test_a_dropped_word_cannot_be_told_from_its_anagram(options, sample_text):
    lines, secrets = sample_text.read_text().splitlines(), ("hunterXq7zk", "kz7qXretnuh")
    models = [dg.train([*lines, f"the {secret} sleeps ."], 3, open_vocabulary=True, **options) for secret in secrets]
    assert models[0].score(secrets[0]) == models[1].score(secrets[0])


def test_classes_over_a_measure_whose_strings_are_all_known_sum_to_one():
    chain = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.5, "b": 0.5}})
    lm = dg.train(["a b a", "b b", "a"] * 5, 3, prior=chain, classes=True)
    for context in "", "a", "a b":
        assert sum(lm.prob(word, context) for word in ("a", "b", "</s>")) == pytest.approx(1, abs=1e-5)
