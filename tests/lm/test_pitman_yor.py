"""The Gibbs-sampled hierarchical Pitman-Yor language model."""

import json
import math
from collections import defaultdict

import numpy as np
import pytest
from enumeration import seatings, shorter_context
from known_prior import Source, hits

import dirigram as dg
from dirigram.cli import run
from dirigram.distributions.pitman_yor import tempered_stable

TINY = ["a a a", "a a b"]
DISCOUNT, CONCENTRATION = [0.3, 0.5, 0.7], [2.0, 1.0, 0.5]


def train(text, order=3, **options):
    return dg.train(text, order, "pitman-yor", **{"sweeps": 5} | options)


@pytest.fixture(scope="module")
def lines(sample_text):
    return sample_text.read_text("utf-8").splitlines()


@pytest.fixture(scope="module")
def exact():
    sentences = [("<s>", *line.split(), "</s>") for line in TINY]
    tokens = [(words[max(i - 2, 0) : i], words[i]) for words in sentences for i in range(1, len(words))]
    return seatings(tokens, lambda u: (DISCOUNT[len(u)], CONCENTRATION[len(u)]), shorter_context, lambda _: 1 / 4)


@pytest.fixture(scope="module")
def tiny():
    return train(TINY, sweeps=4000, discount=DISCOUNT, concentration=CONCENTRATION)


def test_predictions_come_from_the_mean_seating_by_enumeration(exact, tiny):
    def mean(function, context, words):
        sums = (
            p * function(sizes)
            for seating, p in exact.items()
            for (u, w), sizes in seating
            if u == context and w in words
        )
        return sum(sums) / exact.total()

    for word in tiny.vocabulary:
        p = 1 / 4
        for context, discount, alpha in zip([(), ("a",), ("a", "a")], DISCOUNT, CONCENTRATION, strict=True):
            own = mean(sum, context, [word]) - discount * mean(len, context, [word])
            strength = alpha + discount * mean(len, context, tiny.vocabulary)
            p = (own + strength * p) / (alpha + mean(sum, context, tiny.vocabulary))
            assert tiny.prob(word, context, bos=False) == pytest.approx(p, rel=0.01)


def test_log_evidence_gives_the_probability_of_the_text():
    """With one customer in each restaurant but the root, and no word twice, there is one seating."""
    lm = train(["a b"], discount=0.5, concentration=1)
    assert lm.info()["log_evidence"] == pytest.approx([math.log(1 / 4 * 1.5 / 2 / 4 * 2 / 3 / 4)] * 5)


def test_recovers_the_hyperparameters_of_text_from_its_prior():
    words = [f"w{i}" for i in range(5000)]
    root = dg.ChineseRestaurant(20, dict.fromkeys(words, 1 / len(words)), 0.4, random_state=0)
    after, text = defaultdict(lambda: dg.ChineseRestaurant(5, root, 0.7)), ["<s>"]
    for _ in range(20_000):
        text.append(after[text[-1]].seat())
    facts = train([text[1:]], 2, sweeps=100, vocabulary=words).info()
    assert facts["discount"] == pytest.approx([0.4, 0.7], abs=0.08)
    assert 3 < facts["concentration"][1] < 8 and 8 < facts["concentration"][0] < 50


def test_intervals_hold_the_truth_as_often_as_they_claim():
    source = Source(200, [30, 5, 2], seed=0, discount=0.6)
    lm = train(source.sentences(10_000), sweeps=60, vocabulary=source.vocabulary[2:])
    found = [hit for kind in hits(lm, source, 40, level=0.8).values() for hit in kind]
    assert len(found) > 150 and 0.72 < np.mean(found) < 0.88


def test_the_posterior_agrees_with_the_model_and_with_its_own_draws(tiny):
    posterior = tiny.posterior("a a")
    assert posterior.mean() == pytest.approx(tiny.distribution("a a"), rel=1e-4)
    draws = posterior.rvs(20_000, random_state=0)
    assert draws.mean(0) == pytest.approx(posterior.mean(), abs=0.005)
    assert draws.std(0) == pytest.approx(posterior.std(), rel=0.08)


@pytest.mark.parametrize("time", [0.01, 2.5, 9])
def test_tempered_stable_draws_have_their_laplace_transform(time):
    draws = tempered_stable(np.full(40_000, time), 0.7, np.random.default_rng(0))
    assert -np.log(np.exp(-0.3 * draws).mean()) == pytest.approx(time * (1.3**0.7 - 1), rel=0.02, abs=5e-4)


def test_a_seed_fixes_the_model_on_any_threads(lines, monkeypatch):
    first = train(lines, seed=1)
    monkeypatch.setenv("DIRIGRAM_THREADS", "1")
    assert train(lines, seed=1).score(lines[0]) == first.score(lines[0]) != train(lines, seed=2).score(lines[0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"order": 1},
        {"order": 6},
        {"cutoffs": [1, 1, 2]},
        {"vocabulary": 50},
        {"prior": {"the": 3, "zz": 1}},
        {"discount": 0},
        {"open_vocabulary": True},
        {"memory": "1G"},
    ],
    ids=str,
)
def test_it_is_an_ordinary_model(lines, tmp_path, options):
    lm = train(lines, output=tmp_path / "model.dgm", **options)
    loaded = dg.load(tmp_path / "model.dgm")
    assert loaded.info() == lm.info() and loaded.info()["smoothing"] == "pitman-yor"
    assert sum(lm.closed.prob(word, "of the") for word in lm.vocabulary) == pytest.approx(1, abs=1e-4)
    lm.backoff.save(tmp_path / "model.arpa")
    assert dg.load(tmp_path / "model.arpa").score(lines[0]) == pytest.approx(lm.backoff.score(lines[0]), abs=1e-3)
    if "cutoffs" not in options:
        low, high = loaded.interval("the", "of")
        assert 0 <= low < lm.prob("the", "of") < high <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sweeps": 0}, "number of sweeps"),
        ({"seed": -1}, "the seed"),
        ({"discount": 1}, "below 1"),
        ({"discount": [0.5, 0.5]}, "one for each order"),
        ({"concentration": 0}, "a concentration must"),
        ({"classes": True}, "with classes"),
        ({"validation": TINY}, "none to learn"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dg.InputError, match=message):
        train(TINY, **options)


def test_what_needs_another_smoothing_says_so(tiny):
    with pytest.raises(dg.InputError, match="samples nothing"):
        dg.train(TINY, sweeps=3)
    with pytest.raises(dg.InputError, match="Train on both texts"):
        tiny.updated(["b"])
    with pytest.raises(dg.InputError, match='use the default, "learned"'):
        train(TINY, prior=tiny)
    assert "c" in dg.train(["c a"], 3, "learned", prior=tiny)


def test_counts_give_the_model_of_their_text(lines):
    assert train(dg.Counts.from_text(lines, order=3)).score(lines[0]) == train(lines).score(lines[0])


def test_the_command(sample_text, tmp_path, capsys):
    options = ["--order", "2", "--smoothing", "pitman-yor", "--sweeps", "3", "--seed", "7", "--discount", "0.5", "0.75"]
    assert run(["train", str(sample_text), "-o", model := str(tmp_path / "model.dgm"), *options]) == 0
    assert run(["info", model, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["discount"], facts["seed"], len(facts["log_evidence"])) == ([0.5, 0.75], 7, 3)


def test_ptb(corpus):
    assert train(corpus("ptb/train.txt"), sweeps=15).evaluate(corpus("ptb/test.txt")).perplexity < 148.3
