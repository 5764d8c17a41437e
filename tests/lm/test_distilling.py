from functools import partial

import numpy as np
import pytest
from backoff_oracle import is_closed, listed, worst_total
from probability_checks import assert_sums_to_one

import dirigram as dg
from dirigram.classes import distilling, listing
from dirigram.classes.mixture import ClassMixture
from dirigram.ids import BOS, EOS
from dirigram.lm.distilling import one_table
from dirigram.smoothing.copies import copied_from_model
from dirigram.tables.rows import rows_of


def made_up(count, seed):
    """Sentences of words from twelve groups that follow each other by a rule, so that classes have much to offer."""
    random = np.random.default_rng(seed)
    sentences = []
    for _ in range(count):
        groups = np.cumsum(random.choice([1, 5], 8, p=[0.8, 0.2])) % 12
        sentences.append(" ".join(f"w{group + 12 * (random.zipf(1.2) % 40)}" for group in groups))
    return sentences


@pytest.fixture(scope="module")
def text():
    return made_up(1200, 0)


@pytest.fixture(scope="module")
def model(text):
    return dg.train(text, 4, classes=True)


def size_of(lm):
    return sum(lm.info()["ngrams"])


def perplexity(lm):
    return lm.evaluate(made_up(500, 1)).perplexity_known


def assert_proper(lm):
    table = lm.parts.backoff.table
    assert not lm.parts.classes
    assert is_closed(listed(lm.words, table))
    assert worst_total(table) < 1e-5


def test_more_ngrams_keep_more_of_the_gain(model):
    size = size_of(model)
    small, same, large = model.distilled(size // 4), model.distilled(), model.distilled(3 * size)
    assert list(map(size_of, (small, same, large))) == [size // 4, size, 3 * size]
    assert perplexity(model) < perplexity(large) < perplexity(same) < 0.9 * perplexity(model.backoff)
    assert perplexity(same) < perplexity(small) < perplexity(model.backoff.pruned(size=size // 4))
    assert_proper(small)


@pytest.mark.parametrize(
    "options",
    [
        {"order": 1},
        {"order": 2},
        {"order": 7, "tokenizer": "chars"},
        {"order": 3, "smoothing": "dirichlet"},
        {"order": 3, "cutoffs": [1, 1, 2]},
        {"order": 3, "vocabulary": ["w1", "w5", "never-seen"]},
        {"order": 3, "open_vocabulary": True},
    ],
    ids=str,
)
def test_every_kind_of_model_distils_to_a_proper_table(text, options):
    lm = dg.train(text[:60], classes=True, **options)
    distilled = lm.distilled()
    assert size_of(distilled) == size_of(lm)
    assert distilled.parts.speller is lm.parts.speller
    assert_proper(distilled)


@pytest.mark.parametrize("text", [["red fox", "red hen"], ["a b c"] * 1000, ["a"], ["<unk>"], ["a " * 3000]], ids=len)
def test_degenerate_texts_and_sizes(text):
    lm = dg.train(text, classes=True)
    for size in None, len(lm.words), 10_000:
        assert_proper(lm.distilled(size))


@pytest.mark.parametrize("options", [{}, {"open_vocabulary": True}, {"prior": True}], ids=str)
def test_listed_probabilities_are_the_mixtures(text, options, monkeypatch):
    """Without the two corrections for an unknown history, that is. The spans are short, so that there are many."""
    options = {"prior": dg.train(text[300:400], 4)} if "prior" in options else options
    mixture = dg.train(text[:300], 3, classes=True, **options).parts.classes.mixture
    monkeypatch.setattr(listing, "_MARGINAL_WEIGHT", 0.0)
    monkeypatch.setattr(listing, "_USUAL_DEPTH", 0)
    monkeypatch.setattr(listing, "_WORK_AT_ONCE", 100)
    table = listing.Lister(mixture).table(1e-6, mixture.order)
    assert table.sizes[1] > 1.5 * mixture.table.sizes[1]
    for order in range(2, table.order + 1):
        nodes = np.arange(*table.trie.starts[order - 1 : order + 1])[::7]
        expected = [mixture.step(mixture.state(row[:-1]), int(row[-1]))[0] for row in rows_of(table.trie, nodes, order)]
        np.testing.assert_allclose(table.logp[nodes], expected, atol=1e-3)


def test_the_result_does_not_depend_on_threads(model, monkeypatch):
    monkeypatch.setattr(listing, "_WORK_AT_ONCE", 500)
    tables = []
    for threads in "1", "3":
        monkeypatch.setenv("DIRIGRAM_THREADS", threads)
        tables.append(model.distilled().parts.backoff.table)
    np.testing.assert_array_equal(tables[0].logp, tables[1].logp)


def test_pruning_distils(model):
    lower, thinned = model.pruned(order=2), model.pruned(threshold=2e-5)
    assert lower.order == 2
    assert perplexity(lower) < perplexity(model.backoff.pruned(order=2))
    assert size_of(model.pruned(threshold=1e-4)) < size_of(thinned) < size_of(model)
    assert perplexity(thinned) < perplexity(model.backoff.pruned(size=size_of(thinned)))


def test_mixing_and_priors_distil(model):
    text = made_up(50, 2)
    other = dg.train(text, 2)
    for job in lambda lm: dg.mix([lm, other], [0.9, 0.1]), lambda lm: dg.train(text, 3, prior=lm):
        result = job(model)
        assert perplexity(result) < 0.95 * perplexity(job(model.backoff))
        assert_sums_to_one(result, "w1")


def test_mixing_and_priors_can_still_tell_the_text_that_a_model_has_read(model, text):
    table = one_table(model.parts, "mixing").table
    assert copied_from_model(model.words.encode("\n".join(text[:300]).encode()), table).mean() > 0.9


@pytest.mark.parametrize("name", ["model.arpa", "model.bin"])
def test_training_for_another_program_distils_and_says_so(model, text, tmp_path, name):
    with pytest.warns(UserWarning, match="distilled"):
        trained = dg.train(text, 4, classes=True, output=tmp_path / name)
    for lm in trained, dg.load(tmp_path / name):
        assert perplexity(lm) == pytest.approx(perplexity(model.distilled()), rel=1e-4)


def test_a_model_without_classes_is_only_pruned(model):
    plain = model.backoff
    assert plain.distilled() is plain
    assert perplexity(plain.distilled(2000)) == perplexity(plain.pruned(size=2000))


@pytest.mark.parametrize(
    ("size", "cause"), [(3, "unigrams always stay"), (0, "the size"), ("many", "the size"), (10**13, "of memory")]
)
def test_a_bad_size_is_named(model, size, cause):
    with pytest.raises(dg.InputError, match=cause):
        model.distilled(size)


def test_a_budget_that_is_too_small_is_refused(model, monkeypatch):
    assert model.pruned(size=2000, memory="4G").info()["kind"] == "back-off"
    monkeypatch.setattr(distilling, "_NGRAM_BYTES", 5e9 / size_of(model))
    for job in partial(model.pruned, size=2000), partial(dg.mix, [model, model]):
        with pytest.raises(dg.InputError, match="needs about 5,000 MB"):
            job(memory="4G")


def test_a_budget_is_refused_before_training(text, tmp_path):
    with pytest.raises(dg.InputError, match=r"memory=.*lm\.distilled\(\)"):
        dg.train(text, classes=True, memory="2G", output=tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("components", [[0], [1], [2], [3, 4], [5], range(6)], ids=str)
@pytest.mark.parametrize("interpolated", [True, False])
def test_draws_follow_the_distribution(model, text, components, interpolated):
    old = model.parts.classes.mixture
    gate = old.gate * np.where(np.isin(np.arange(8), components), 1, 1e-4)
    mixture = ClassMixture(old.table, old.class_tables, old.classes, gate, interpolated, True)
    state = mixture.state([BOS, *map(model.parts.id, text[0].split()[:2])])
    ids = np.concatenate(list(mixture.sample(state, 30_000, np.random.default_rng(0), 1.0, 2)))
    starts = np.concatenate([[0], np.flatnonzero(ids == EOS)[:-1] + 1])
    first = ids[starts]
    likeliest = int(np.bincount(first)[EOS + 1 :].argmax()) + EOS + 1
    for words, before in (first, state), (ids[starts[first == likeliest] + 1], mixture.step(state, likeliest)[1]):
        expected = len(words) * mixture.distribution(before)
        deviations = (np.bincount(words, minlength=len(expected)) - expected) / np.sqrt(expected + 1)
        assert np.abs(deviations).max() < 5
