import json
import math
import os
import pickle
import sys

import numpy as np
import pytest

import dirigram as dg
from dirigram.formats.container import read_model, write_model
from dirigram.ids import BOS, UNK
from dirigram.mixtures import cache, seating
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
    for name, value in {"HORIZON": 48, "QUOTA": 8, "_CHUNK": 8}.items():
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
        for component, (order, lifetime) in enumerate([(1, 0), (1, 1), (2, 0), (2, 1), (3, 1)], 3):
            context = words[place + 1 - order : place].tolist()
            weights = {
                other: (1 + 1 / seating.LIFETIMES[lifetime]) ** -age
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
        state = adapter.predictor.state(adapter._sentence())
        assert adapter.predictor.distribution(state).sum() == pytest.approx(1, abs=1e-5)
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


def fed(model, sentences):
    user = model.adapt(new_words=True)
    user.feed_sentences(sentences)
    return user


def assert_same(user, other, probe):
    assert set(user.new_words) == set(other.new_words)
    np.testing.assert_allclose(list(map(user.feed, probe)), list(map(other.feed, probe)), atol=1e-5)


def test_a_name_outlasts_a_flood_of_new_words_in_bounded_memory(lines):
    lm = dg.train(lines, 3)
    user = fed(lm, ["Mary sees Zorblax ."] * 20)
    user.feed_sentences(f"Z{number}a Z{number}b Z{number}c the lamp ." for number in range(100_000))
    assert len(user.new_words) < cache.MOST_KEPT + 2 * cache.HORIZON < 300_000
    assert user.complete("Mary sees Z")[0][0] == "Zorblax"
    assert user.complete("Mary sees Zo")[0][1] > 1e-3
    assert user.predictor.distribution(user.predictor.state([0])).sum() == pytest.approx(1, abs=1e-5)


def test_lasting_counts_keep_the_sum_at_one_and_agree_with_feeding(model, lines):
    user = fed(model, lines * 4)
    assert user._memory.cache.seating.counts[seating.AS_CONTEXT + seating.LASTING] > seating.LASTING_FROM
    for word in tokens_of(lines[:2]):
        state = user.predictor.state(user._sentence())
        probabilities = user.predictor.distribution(state)
        assert probabilities.sum() == pytest.approx(1, abs=1e-5)
        assert 10 ** user.feed(word) == pytest.approx(probabilities[model.parts.id(word)], rel=1e-4)


def test_scoring_teaches_nothing_and_gives_what_feeding_would(model, document):
    user, other = fed(model, document), fed(model, document)
    for word in "Zorblax", "the", "Unheard", "qxz" * 400:
        score = user.score([word], eos=False)
        assert score == pytest.approx(fed(model, document).feed(word), rel=1e-5)
    assert user.score("the Zorblax sees") > model.adapt(new_words=True).score("the Zorblax sees") + 5
    assert user.score("the lamp\nMary sees") == pytest.approx(user.score("the lamp") + user.score("Mary sees"))
    user.complete("the Z")
    assert_same(user, other, tokens_of(document))


@pytest.mark.parametrize("count", [1, 2, 6, 7, 30])
def test_undo_is_as_though_the_tokens_had_never_come(model, document, lines, short_horizon, count):
    tokens = tokens_of([*lines[:12], *document, "Quux sees Quux"])
    user, other = model.adapt(True), model.adapt(True)
    list(map(user.feed, tokens)), list(map(other.feed, tokens[:-count]))
    user.undo(count)
    assert_same(user, other, tokens)
    with pytest.raises(dg.InputError, match="from 0 to"):
        user.undo(1000)


def test_forgetting_recent_text_is_as_though_it_had_never_come(model, document):
    user = fed(model, [*document[:3], "my password is hunter2", *document[3:], "hunter2"])
    user.forget("my password is hunter2\nhunter2")
    assert_same(user, fed(model, document), tokens_of(document))


def test_a_forgotten_word_leaves_the_old_counts_and_the_file(model, lines, short_horizon, tmp_path):
    user = fed(model, ["the hunter2 sees hunter2 ."] * 30 + lines[:40])
    user.save(path := tmp_path / "me.dgm")
    assert b"hunter2" in path.read_bytes()
    user.forget("hunter2")
    user.save(path)
    assert b"hunter2" not in path.read_bytes()
    assert user.complete("the hunt") == []
    assert user.predictor.distribution(user.predictor.state([0])).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("size", [0, 2, 60])
def test_files_and_pickles_go_on_exactly(model, document, lines, short_horizon, tmp_path, size):
    user = fed(model, [*lines[:size], *document][-size:] if size else [])
    user.feed("the")
    user.save(tmp_path / "me.dgm")
    copy = pickle.loads(pickle.dumps(user))
    assert_same(model.adapt(saved=tmp_path / "me.dgm"), user, tokens_of(document))
    assert_same(model.adapt(saved=tmp_path / "me.dgm"), copy, tokens_of(document))


def test_the_file_is_small_private_and_outlives_the_model(lines, short_horizon, tmp_path):
    lm, path = dg.train(lines, 3), tmp_path / "me.dgm"
    fed(lm, ["Mary sees Zorblax ."]).save(path)
    assert path.stat().st_size < 2000
    assert sys.platform == "win32" or path.stat().st_mode & 0o077 == 0
    fed(lm, ["Mary sees Zorblax ."] * 30 + lines[:30]).save(path)
    for other in dg.train(["Zorblax is here", *lines[:9]], 2), dg.train(lines[:99], 3, classes=True):
        user = other.adapt(saved=path)
        assert user.complete("Mary sees Z")[0][0] == "Zorblax"
        assert user.predictor.distribution(user.predictor.state([0])).sum() == pytest.approx(1, abs=1e-5)


def test_wrong_files_are_refused(lines, short_horizon, tmp_path):
    lm = dg.train(lines, 3, output=(trained := tmp_path / "model.dgm"))
    fed(lm, lines[:40]).save(path := tmp_path / "me.dgm")
    size = os.path.getsize(trained)
    for message, call in {
        "trained model; save": lambda: lm.adapt().save(trained),
        "another ending": lambda: lm.adapt().save(tmp_path / "me.txt"),
        "not a user model": lambda: lm.adapt(saved=trained),
        r"adapt\(saved=": lambda: dg.load(path),
        "tokenizer whitespace": lambda: dg.train(lines, 2, tokenizer="chars").adapt(saved=path),
    }.items():
        with pytest.raises(dg.InputError, match=message):
            call()
    assert os.path.getsize(trained) == size
    for name in "parent", "word", "context", "last":
        tree = read_model(path)
        tree["older"][name] = tree["older"][name].astype(np.int64) + 10**6
        write_model(tmp_path / "bad.dgm", tree)
        with pytest.raises(dg.InputError, match="damaged"):
            lm.adapt(saved=tmp_path / "bad.dgm")


def test_a_pickle_does_not_copy_a_mapped_model(lines, tmp_path):
    dg.train(lines, 3).save(path := tmp_path / "model.dgm")
    user = fed(dg.load(path), ["Mary sees Zorblax ."])
    assert len(data := pickle.dumps(user)) < 2000 < path.stat().st_size
    assert pickle.loads(data).complete("Z") == user.complete("Z")
