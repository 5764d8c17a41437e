import pickle

import numpy as np
import pytest
from probability_checks import assert_interval_fits_draws

import dirigram as dg
from dirigram.classes import mixture as mixtures
from dirigram.classes import training as class_training
from dirigram.ids import BOS
from dirigram.lm.parts import Parts


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


@pytest.fixture(scope="module")
def model(lines):
    return dg.train(lines[:250], classes=True)


def assert_consistent(model, sentence):
    """Batch scores, steps and distributions are three routes to the same numbers, and each distribution sums to 1."""
    state = model.start()
    tokens = [*model.tokenizer.split(sentence), "</s>"]
    for word, (logp, _, unknown) in zip(tokens, model.full_scores(sentence), strict=True):
        probabilities = model.parts.predictor.distribution(state)
        assert probabilities.min() >= 0
        assert probabilities.sum() == pytest.approx(1, abs=1e-5)
        stepped, state = model.step(state, word)
        assert stepped == pytest.approx(logp, abs=1e-5)
        if not unknown or model.parts.kind == "classes":
            assert probabilities[model.parts.id(word)] == pytest.approx(10**logp, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"order": 1},
        {"order": 2},
        {"order": 12, "tokenizer": "chars"},
        {"order": 3, "smoothing": "dirichlet"},
        {"order": 3, "smoothing": "kneser-ney", "validation": ["the dog sees a qwerty ."]},
        {"order": 3, "cutoffs": [1, 1, 2]},
        {"order": 3, "cutoffs": [1], "open_vocabulary": True},
        {"order": 3, "vocabulary": 40},
        {"order": 3, "vocabulary": ["the", "a", "never-seen"]},
        {"order": 3, "open_vocabulary": True},
        {"order": 3, "prior": {"the": 0.5, "never-seen": 0.5}},
    ],
    ids=str,
)
def test_every_route_agrees_and_sums_to_one(lines, options):
    model = dg.train(lines[:250], classes=True, **options)
    for sentence in (lines[0], lines[-1], "the qwerty never-seen the ."):
        assert_consistent(model, sentence)


@pytest.mark.parametrize("order", [2, 4])
def test_a_language_model_can_be_the_prior(lines, order):
    model = dg.train(lines[:120], order, classes=True, prior=dg.train(lines[120:250], 3))
    for sentence in (lines[0], lines[130], lines[-1]):
        assert_consistent(model, sentence)


@pytest.mark.parametrize("text", [["red fox", "red hen"], ["a b c"] * 1000, ["a"], ["<unk>"], ["a " * 3000]], ids=len)
def test_degenerate_texts(text):
    model = dg.train(text, 3, classes=True)
    assert_consistent(model, "red a b fox")


def mixture_of(model, components):
    gate = np.zeros_like(model.parts.classes.mixture.gate)
    gate[:, components] = 1
    return mixtures.ClassMixture(
        model.parts.backoff.table,
        model.parts.classes.mixture.class_tables,
        model.parts.classes.mixture.classes,
        gate,
        True,
        False,
    )


def test_the_parts_of_the_word_table_add_up_to_it(model, lines):
    ids = model.words.encode("\n".join(lines).encode())
    logp, length = model.parts.backoff.table.score(ids)
    tokens = mixture_of(model, [0, 1, 2]).read(ids)
    np.testing.assert_allclose(np.log10(tokens.probability), logp, atol=1e-5)
    np.testing.assert_array_equal(tokens.length, length)


def test_a_class_component_is_class_times_emission(model, lines):
    ids = model.words.encode("\n".join(lines[240:]).encode())
    unigram = 10.0 ** model.parts.backoff.table.logp[: len(model.words)]
    for index, classes in enumerate(model.parts.classes.mixture.classes):
        emission = np.array([unigram[word] / unigram[classes == classes[word]].sum() if word else 1 for word in ids])
        expected = 10.0 ** model.parts.classes.models[index].table.score(classes[ids])[0] * emission
        np.testing.assert_allclose(mixture_of(model, [4 + index]).read(ids).probability, expected, rtol=1e-4)


def test_scores_do_not_depend_on_chunks(model, lines, monkeypatch):
    ids = model.words.encode("\n".join(lines).encode())
    whole = model.parts.classes.mixture.read(ids).probability
    monkeypatch.setattr(mixtures, "_CHUNK", 37)
    monkeypatch.setattr(mixtures, "_PIECE", 5)
    np.testing.assert_allclose(model.parts.classes.mixture.read(ids).probability, whole, rtol=1e-6)
    assert (whole[ids == BOS] == 1).all()


def test_the_backoff_part_is_the_model_without_classes(model, lines):
    np.testing.assert_array_equal(model.backoff.score_batch(lines), dg.train(lines[:250]).score_batch(lines))


def test_queries(model):
    word, probability = model.predict("the", k=1)[0]
    assert probability == pytest.approx(model.prob(word, "the"), rel=1e-4)
    assert model.prob(word, bos=False) == pytest.approx(
        model.distribution(bos=False)[model.vocabulary.index(word)], 1e-4
    )
    assert model.sample(2, seed=1, max_length=20) == model.sample(2, seed=1, max_length=20)
    assert "the" in model.classmates("the")
    with pytest.raises(dg.InputError, match="not a state"):
        model.step((10**9,), "the")


@pytest.mark.parametrize("options", [{}, {"smoothing": "dirichlet"}, {"open_vocabulary": True}, {"order": 1}], ids=str)
def test_the_posterior_is_centred_on_the_mixture_and_worth_the_same_counts(lines, options):
    model = dg.train(lines[:250], classes=True, **options)
    for context in ("", "Mary sees the", "qwerty"):
        posterior, plain = model.posterior(context), model.backoff.posterior(context)
        np.testing.assert_allclose(posterior.mean(), model.distribution(context), rtol=1e-9)
        totals = [[tier.weights.sum() + tier.strength for tier in chain.tiers] for chain in (posterior, plain)]
        np.testing.assert_allclose(*totals)
        for word in ("the", "river", "<unk>"):
            assert_interval_fits_draws(model, word, context)


def test_an_update_keeps_old_classes_and_places_a_new_word_by_its_use(model, lines, monkeypatch):
    monkeypatch.setattr("dirigram.backoff.relearning.still_suits", lambda *_: True)
    new = model.updated(lines[:250] + [line.replace("river", "qwerty") for line in lines[:250] if "river" in line])
    np.testing.assert_array_equal(new.parts.classes.mixture.classes[:, :-1], model.parts.classes.mixture.classes)
    assert new.parts.classes.mixture.classes[0, -1] == new.parts.classes.mixture.classes[0, new.parts.id("river")]
    assert_consistent(new, "Mary sees the qwerty .")


def test_a_text_longer_than_the_samples_still_gains(lines, monkeypatch):
    monkeypatch.setattr(class_training, "_CLUSTERED_TOKENS", 1200)
    monkeypatch.setattr(class_training, "_PILOT_TOKENS", 1200)
    model = dg.train(lines[:250], classes=True)
    assert_consistent(model, lines[-1])
    assert model.evaluate(lines[250:]).perplexity < model.backoff.evaluate(lines[250:]).perplexity


def test_options_that_cannot_be_honoured_are_refused(lines):
    with pytest.raises(dg.InputError, match="True or False"):
        dg.train(lines, classes=100)
    with pytest.raises(dg.InputError, match="learning classes from this text needs at least"):
        dg.train(lines * 100, smoothing="kneser-ney", classes=True, memory="250M")


def test_saving_and_pickling_keep_every_score(model, lines, tmp_path):
    model.save(tmp_path / "model.dgm")
    model.save(tmp_path / "small.dgm", counts=False)
    for copy in (dg.load(tmp_path / "model.dgm"), dg.load(tmp_path / "small.dgm"), pickle.loads(pickle.dumps(model))):
        for adapt in (False, True):
            np.testing.assert_array_equal(copy.score_batch(lines, adapt), model.score_batch(lines, adapt))


def test_threads_do_not_change_the_file(lines, tmp_path, monkeypatch):
    dg.train(lines, 3, classes=True, output=tmp_path / "many.dgm")
    monkeypatch.setenv("DIRIGRAM_THREADS", "1")
    dg.train(lines, 3, classes=True, output=tmp_path / "one.dgm")
    assert (tmp_path / "many.dgm").read_bytes() == (tmp_path / "one.dgm").read_bytes()


def test_arpa_is_refused_with_the_way_to_the_backoff_part(model, tmp_path):
    with pytest.raises(dg.InputError, match=r"lm\.backoff"):
        model.save(tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["classes", "gate", "adaptation_gate"])
def test_arrays_that_do_not_fit_are_refused(model, name):
    tree = model.parts.to_tree()
    tree[name] = tree[name] + 1000 if name == "classes" else tree[name][:-1]
    with pytest.raises(ValueError, match="not fit"):
        Parts.from_tree(tree)


def test_perplexity_on_ptb(corpus):
    model = dg.train(corpus("ptb/train.txt"), classes=True)
    assert model.evaluate(corpus("ptb/test.txt")).perplexity_known <= 123
    assert model.evaluate(corpus("ptb/test.txt"), adapt=True).perplexity_known <= 105


def test_only_a_chosen_budget_changes_the_model_and_training_says_so(lines, monkeypatch):
    monkeypatch.setattr(class_training, "TOKEN_BYTES", 100_000)  # as if the text were long
    monkeypatch.setattr(class_training, "_LEAST_SAMPLE", 100)
    plenty = dg.train(lines, 3, classes=True).score_batch(lines)
    monkeypatch.setattr("dirigram.shards.budget.available_memory", lambda: 300 * 10**6)
    np.testing.assert_array_equal(dg.train(lines, 3, classes=True).score_batch(lines), plenty)
    with pytest.warns(UserWarning, match="changes the model"):
        assert (dg.train(lines, 3, classes=True, memory="300M").score_batch(lines) != plenty).any()


def test_compact_tables_are_stepped_and_distilled_alike(model, lines, tmp_path):
    model.save(tmp_path / "model.dgm", compact=True)
    compact = dg.load(tmp_path / "model.dgm")
    for sentence in lines[0], lines[-1]:
        state = compact.start()
        for word, (expected, _, _) in zip([*sentence.split(), "</s>"], compact.full_scores(sentence), strict=True):
            logp, state = compact.step(state, word)
            assert logp == pytest.approx(expected, abs=1e-5)
    assert compact.sample(2, seed=0)
    ours, exact = (each.distilled().evaluate(lines[250:]).perplexity_known for each in (compact, model))
    assert ours == pytest.approx(exact, rel=0.02)


def test_a_state_from_elsewhere_is_refused(model):
    start = model.start()
    for place in range(0, len(start), 4):
        with pytest.raises(dg.InputError, match="is not a state"):
            model.step((*start[:place], 10**9, *start[place + 1 :]), "the")
    with pytest.raises(dg.InputError, match="is not a state"):
        model.step(model.backoff.start(), "the")
