"""Word frequencies, base measures and language models as priors."""

import json
import math

import numpy as np
import pytest
from backoff_oracle import is_closed, listed, worst_total

import dirigram as dg
from dirigram.backoff import background, background_fit
from dirigram.backoff import background as training
from dirigram.tables.background import FEATURES, PRESENT, ROOT_PARTS, Weights

TEXT = ["Mary saw something .", "John saw"]
FREQUENCIES = {"Mary": 0.2, "John": 0.2, "saw": 0.2, "something": 0.1, ".": 0.1, "</s>": 0.15, "<unk>": 0.05}
FLAT_BIGRAMS = {"order": 2, "smoothing": "dirichlet", "concentration": [math.inf, 10]}


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


@pytest.mark.parametrize("form", [dict, dg.Categorical, lambda listed: {word: 200 * p for word, p in listed.items()}])
def test_worked_value_of_word_frequencies(form, tmp_path):
    dg.train(TEXT, prior=form(FREQUENCIES), output=tmp_path / "model.dgm", **FLAT_BIGRAMS)
    model = dg.load(tmp_path / "model.dgm")
    assert model.prob("something", "saw") == pytest.approx((1 + 1) / (2 + 10), rel=1e-6)
    assert model.prob("Mary", "saw") == pytest.approx(2 / 12, rel=1e-6)


def test_worked_value_of_a_markov_chain(tmp_path):
    chain = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.1, "b": 0.9}, "a": {"a": 0.1, "b": 0.9}})
    (tmp_path / "chain.json").write_text(json.dumps(chain.to_tree()))
    for prior in chain, tmp_path / "chain.json":
        dg.train(["ab b"], prior=prior, output=tmp_path / "model.dgm", **FLAT_BIGRAMS)
        model = dg.load(tmp_path / "model.dgm")
        assert model.prob("b", "ab") == pytest.approx((1 + 6) / 11, rel=1e-6)
        assert model.prob("aab", "ab") == pytest.approx(0.06 / 11, rel=1e-6)


def base_of(prior, **options):
    model = dg.train(["a b c"], 1, "dirichlet", concentration=math.inf, prior=prior, **options)
    return {word: model.prob(word) for word in model.vocabulary}


def test_mass_is_set_aside_for_what_a_list_lacks():
    words, aside = 3 / 4, (1 + 1) / (3 + 2)  # one token in four ends a sentence; one word in three is not listed
    listed_part, lacking = words * (1 - aside), words * aside / 2
    expected = {"</s>": 1 / 4, "a": listed_part / 2, "b": listed_part / 4, "z": listed_part / 4}
    assert base_of({"a": 2, "b": 1, "z": 1}) == pytest.approx(expected | {"c": lacking, "<unk>": lacking}, rel=1e-6)


def test_a_fixed_vocabulary_gains_no_words():
    base = base_of({"a": 0.4, "z": 0.3, "</s>": 0.2, "<unk>": 0.1}, vocabulary=["a", "b"])
    assert base == pytest.approx({"a": 0.4, "</s>": 0.2, "b": 0.2, "<unk>": 0.2}, rel=1e-6)


@pytest.mark.parametrize("smoothing", ["learned", "dirichlet", "kneser-ney"])
def test_frequencies_with_every_smoothing(smoothing, lines):
    model = dg.train(lines[:50], 3, smoothing, prior={"zebra": 50, "okapi": 1, "the": 100})
    assert model.prob("zebra", "the") == pytest.approx(50 * model.prob("okapi", "the"), rel=1e-4)
    assert worst_total(model.parts.backoff.table) < 1e-5


@pytest.mark.parametrize(
    ("order", "options"),
    [(3, {}), (1, {}), (2, {"cutoffs": [1]}), (4, {"smoothing": "kneser-ney", "validation": TEXT})],
)
def test_a_language_model_as_the_prior(order, options, lines, tmp_path):
    general, test = lines[::2], lines[3::4]
    dg.train(general, 3, output=tmp_path / "general.arpa")
    alone = dg.train(lines[1::4], order, **options | {"validation": None})

    model = dg.train(lines[1::4], order, prior=tmp_path / "general.arpa", output=tmp_path / "both.arpa", **options)

    general = dg.load(tmp_path / "general.arpa")
    entries = listed(model.words, model.parts.backoff.table)
    assert (
        entries.keys()
        == listed(alone.words, alone.parts.backoff.table).keys()
        | listed(general.words, general.parts.backoff.table).keys()
    )
    assert is_closed(entries) and worst_total(model.parts.backoff.table) < 1e-5
    np.testing.assert_allclose(dg.load(tmp_path / "both.arpa").score_batch(test), model.score_batch(test), rtol=1e-6)
    assert model.evaluate(test).perplexity_known < 1.03 * dg.mix([alone, general]).evaluate(test).perplexity_known


def test_the_merged_table_gives_the_likelihood_that_was_fitted(lines, monkeypatch):
    fitted, fit = [], background.fit_weights

    def spy(folds, usual, size, order, is_open):
        fitted.extend([*fit(folds, usual, size, order, is_open), usual])
        return fitted[:2]

    monkeypatch.setattr(background, "fit_weights", spy)
    model = dg.train(lines[1::4], 4, "kneser-ney", prior=dg.train(lines[::2], 3), validation=lines[3::4])
    weights, power, usual = fitted
    sample = background_fit._samples([usual], 4, False, True)[power]
    expected = model.parts.backoff.table.score(usual.held_out)[0].sum(dtype=float) * math.log(10)
    assert background_fit._log_likelihood(weights, sample)[0] == pytest.approx(expected, rel=1e-5)


def test_slopes_match_finite_differences():
    rng = np.random.default_rng(0)
    shapes = (ROOT_PARTS, 9), (2, FEATURES, 9), (2, 2, 9), 9
    sample = background_fit._Sample(*map(rng.random, shapes))
    sample.features[:, [0, *PRESENT]] = 1
    root, gates = rng.normal(size=ROOT_PARTS), rng.normal(size=(2, 2, FEATURES))
    root_step, gate_step = rng.normal(size=root.shape), rng.normal(size=gates.shape)

    def at(distance):
        shares = np.exp(root + distance * root_step)
        return background_fit._log_likelihood(Weights(shares / shares.sum(), gates + distance * gate_step), sample)

    slope = np.sum(at(0)[1].root * root_step) + np.sum(at(0)[1].gates * gate_step)
    assert (at(1e-6)[0] - at(-1e-6)[0]) / 2e-6 == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("size", [1, 2, 200])
def test_texts_too_short_and_too_long_to_cross_validate(size, lines, monkeypatch):
    monkeypatch.setattr(training, "_HELD_OUT_TOKENS", 100)
    monkeypatch.setattr(training, "_TILT_TOKENS", 500)
    model = dg.train(lines[:size], 2, prior=dg.train(lines[200:], 2, tokenizer="words"))
    assert worst_total(model.parts.backoff.table) < 1e-5 and model.tokenizer.name == "words"


def test_a_background_beats_interpolation_on_real_text(corpus):
    text = corpus("ptb/train.txt").read_text().splitlines()[:2000]
    valid = corpus("ptb/valid.txt").read_text().splitlines()
    general = dg.train(corpus("wikitext2/valid.txt"), 3, "kneser-ney")
    mixed = dg.mix([general, dg.train(text, 3, "kneser-ney")], tune=valid)
    model = dg.train(text, 3, "kneser-ney", prior=general)
    assert model.evaluate(valid).perplexity_known < 0.98 * mixed.evaluate(valid).perplexity_known


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"a": -1}, "frequency of 'a'"),
        ({"a": "many"}, "frequency of 'a'"),
        ({"a": 0}, "no word"),
        ({"a b": 1}, "a b"),
        (["a"], "a prior is a mapping"),
        (dg.Categorical([0.5, 0.5]), "a prior is a mapping"),
        ("absent.arpa", "does not exist"),
    ],
)
def test_bad_priors(prior, message):
    with pytest.raises(dg.InputError, match=message):
        dg.train(TEXT, 2, prior=prior)


@pytest.mark.parametrize("option", [{"vocabulary": 3}, {"memory": "1G"}])
def test_options_that_a_background_model_excludes(option):
    with pytest.raises(dg.InputError, match="cannot be combined"):
        dg.train(TEXT, 2, prior=dg.train(TEXT, 2), **option)


@pytest.mark.parametrize("options", [{"prior": FREQUENCIES}, {"open_vocabulary": True}])
def test_a_model_whose_cutoffs_drop_words_loads_again(options, tmp_path):
    lm = dg.train(TEXT, 2, cutoffs=[1], output=tmp_path / "m.dgm", **options)
    assert "Mary" not in lm
    assert dg.load(tmp_path / "m.dgm").score("Mary saw") == lm.score("Mary saw")
