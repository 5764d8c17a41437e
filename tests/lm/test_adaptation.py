import json
import math

import numpy as np
import pytest

import dirigram as dg
from dirigram.ids import BOS, UNK
from dirigram.mixtures import cache
from dirigram.mixtures.gate import GateInputs, Tokens, mix

KINDS = {
    "plain": {},
    "classes": {"classes": True},
    "open": {"open_vocabulary": True},
    "open classes": {"classes": True, "open_vocabulary": True},
    "arpa": {},
}


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text().splitlines()


@pytest.fixture(scope="module")
def document(lines):
    return [*lines[-6:], "the Zorblax sees the Zorblax .", *lines[-3:]]


@pytest.fixture(scope="module", params=KINDS)
def model(request, lines, tmp_path_factory):
    model = dg.train(lines[:250], 3, **KINDS[request.param])
    if request.param == "arpa":
        model.save(path := tmp_path_factory.mktemp("adaptation") / "model.arpa")
        return dg.load(path)
    return model


@pytest.fixture
def short_horizon(monkeypatch):
    for name, value in {"HORIZON": 48, "KEPT": 16, "_CHUNK": 8}.items():
        monkeypatch.setattr(cache, name, value)


def tokens_of(sentences):
    return [word for sentence in sentences for word in (*sentence.split(), "</s>")]


def test_counts_are_the_faded_sums_over_earlier_tokens():
    words = np.random.default_rng(0).integers(0, 7, 300)
    evidence = GateInputs.join(
        cache.CacheModel(cache.default_gate(1), False).inputs(Tokens.of(words, np.full(300, 2.0**-7)))
    )
    seated = [place for place, word in enumerate(words) if word not in (BOS, UNK)]
    for place in seated[5::7]:
        earlier = [other for other in seated if other < place]
        for component, (order, lifetime) in enumerate(cache.NGRAM_COMPONENTS, 3):
            context = words[place + 1 - order : place].tolist()
            weights = {
                other: (1 + 1 / cache.LIFETIMES[lifetime]) ** -age
                for age, other in enumerate(reversed(earlier), 1)
                if other + 1 >= order and words[other + 1 - order : other].tolist() == context
            }
            total = sum(weights.values())
            count = sum(weight for other, weight in weights.items() if words[other] == words[place])
            assert evidence.measure[place, component] == pytest.approx(count / (total + 1))
            assert evidence.mass[place, component] == pytest.approx(total / (total + 1))


def test_the_gate_mixes_by_products_of_rows_and_learns_by_gradient():
    random = np.random.default_rng(0)
    gate, mass = random.uniform(0.5, 2, (20, 8)), random.random((30, 8))
    rows = (random.integers(4, size=(30, 5)) + 4 * np.arange(5)).astype(np.uint32)
    measure, expected_gate, expected = mass * random.random((30, 8)), gate.copy(), []
    for token in range(30):
        weight = expected_gate[rows[token]].prod(axis=0)
        found, offered = weight * measure[token], weight * mass[token]
        expected.append(found.sum() / offered.sum())
        expected_gate[rows[token]] *= np.exp(0.02 * (found / found.sum() - offered / offered.sum()))
    mix(gate, GateInputs(measure, mass, rows), 0.02, probability := np.empty(30))
    np.testing.assert_allclose(probability, expected, rtol=1e-5)
    np.testing.assert_allclose(gate, expected_gate, rtol=1e-5)


@pytest.mark.parametrize("new_words", [False, True])
def test_each_score_comes_from_a_distribution_made_before_the_token(model, document, new_words, short_horizon):
    adapter = model.adapt(new_words)
    for word in tokens_of(document):
        assert adapter._probabilities().sum() == pytest.approx(1, abs=1e-5)
        predicted = dict(adapter.predict(10**6))
        known = {each: predicted[each] for each in model.vocabulary if each != "<unk>"}
        expected = [known.get(each, 1 - sum(known.values())) for each in model.vocabulary]
        np.testing.assert_allclose(adapter.distribution(), expected, rtol=1e-4, atol=1e-5)
        logp = adapter.feed(word)
        if word in predicted:
            assert logp == pytest.approx(math.log10(predicted[word]), abs=1e-5)
    assert ("Zorblax" in predicted) == (new_words or model.parts.kind == "open-vocabulary")


def test_tokens_batches_and_files_give_the_same_scores(model, document, short_horizon, tmp_path):
    adapter = model.adapt()
    one_by_one = [sum(map(adapter.feed, tokens_of([sentence]))) for sentence in document]
    np.testing.assert_allclose(model.score_batch(document, adapt=True), one_by_one, atol=1e-4)

    adapter.reset()
    first = adapter.feed_sentences(document[:4])
    adapter.predict()  # begins the next sentence, and must change nothing
    np.testing.assert_allclose([*first, *adapter.feed_sentences(document[4:])], one_by_one, atol=1e-4)

    (tmp_path / "text.txt").write_text("\n\n".join(document))
    assert model.evaluate(tmp_path / "text.txt", adapt=True).log10_probability == pytest.approx(sum(one_by_one))


def test_a_score_does_not_depend_on_what_follows(model, document, lines):
    scores = model.score_batch(document, adapt=True)
    for size in (1, 4, 7):
        np.testing.assert_allclose(model.score_batch(document[:size] + lines[:9], adapt=True)[:size], scores[:size])


def test_each_document_starts_afresh(model, document, tmp_path):
    (tmp_path / "one.txt").write_text("\n".join(document))
    (tmp_path / "three.jsonl").write_text(3 * (json.dumps({"text": "\n".join(document)}) + "\n"))
    once = model.evaluate(tmp_path / "one.txt", adapt=True)
    assert model.evaluate(tmp_path / "three.jsonl", adapt=True).perplexity == pytest.approx(once.perplexity)
    assert model.evaluate([tmp_path / "one.txt"] * 2, adapt=True).perplexity == pytest.approx(once.perplexity)
    assert model.evaluate(document * 3, adapt=True).perplexity < 0.8 * once.perplexity


def test_the_model_is_unchanged_and_the_same_tokens_are_known(model, document):
    before, static = model.score_batch(document), model.evaluate(document)
    adapted = model.evaluate(document, adapt=True)
    assert (adapted.tokens, adapted.oov) == (static.tokens, static.oov)
    assert adapted == model.evaluate(document, adapt=True)
    np.testing.assert_array_equal(model.score_batch(document), before)


def test_a_very_long_new_word_is_finite_and_then_remembered(model):
    adapter, word = model.adapt(new_words=True), "qxz" * 400
    assert -1e5 < adapter.feed(word) < -400
    assert adapter.feed(word) > -4


def test_a_long_monotonous_document_leaves_room_for_change(model, lines):
    scores = model.score_batch([lines[0]] * 20_000 + lines[1:50], adapt=True)
    assert scores[19_999] > -0.01
    assert scores[20_000:].sum() > 2 * model.score_batch(lines[1:50]).sum() - 100


def test_misuse_is_refused(model):
    adapter = model.adapt()
    with pytest.raises(dg.InputError, match="begins by itself"):
        adapter.feed("<s>")
    with pytest.raises(dg.InputError):
        adapter.feed("two words")
    with pytest.raises(dg.InputError, match="many sentences"):
        adapter.feed_sentences("one sentence")
    adapter.feed("the")
    with pytest.raises(dg.InputError, match="unfinished"):
        adapter.feed_sentences(["the end"])


def test_foreign_arpa_files_adapt(shared_data):
    for name in ("kenlm_test.arpa", "kenlm_test_nounk.arpa", "sphinx_turtle_unigram.arpa", "irstlm_wb_3gram.arpa"):
        model = dg.load(shared_data / "arpa" / name)
        scores = model.score_batch([[*model.vocabulary[-3:], "never-seen"]] * 20, adapt=True)
        assert np.isfinite(scores).all()
        assert scores[-1] > scores[0]
