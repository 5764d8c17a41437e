"""An update equals training on both texts under the same hyperparameters."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import Language
from oracle import texts
from probability_checks import assert_sums_to_one

import dirigram as dg
from dirigram import ids
from dirigram.backoff.recipe import Recipe
from dirigram.ids import BOS
from dirigram.lm import building
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.names import smoothing_from_tree
from dirigram.tables import adding, links
from dirigram.tables.retelling import retold


def write_text(path, seed, sentences, words):
    """Stretches of text that each favour their own words, so that there is something to learn."""
    random = np.random.default_rng(seed)
    lines = (
        " ".join(f"w{word + line // 40 * (word > 20)}" for word in random.zipf(1.3, random.integers(1, 20)) % words)
        for line in range(sentences)
    )
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    sizes = [(1200, 300), (300, 500), (100, 700)]
    return [write_text(folder / f"{seed}.txt", seed, *size) for seed, size in enumerate(sizes)]


@pytest.fixture
def unchecked(monkeypatch):
    """Updates keep what was learned, and do not record since when."""
    monkeypatch.setattr("dirigram.backoff.relearning.still_suits", lambda *_: True)
    monkeypatch.setattr("dirigram.backoff.relearning.learned_on", lambda _: None)


@pytest.fixture
def retrain(monkeypatch, unchecked):
    """Train with the hyperparameters of a given back-off model."""

    def train(like, text, **options):
        with monkeypatch.context() as patch:
            patch.setattr(
                building, "learn_smoothing", lambda *_: smoothing_from_tree(like.parts.backoff.training.smoothing)
            )
            return dg.train(text, **options)

    return train


def file_bytes(lm, path):
    lm.save(path)
    return path.read_bytes()


def scores(lm, path):
    return lm.score_batch(path.read_text().splitlines())


@given(texts, texts, st.sampled_from([1, 2, 3, 5, 32]), st.sampled_from(["kneser-ney", "learned"]))
def test_any_two_small_texts(old, new, order, smoothing):
    updated, both = dg.train(old, order, smoothing).updated(new), dg.train(old + new, order, smoothing)
    assert updated.vocabulary == both.vocabulary
    for ours, theirs in zip(updated.parts.backoff.table.trie, both.parts.backoff.table.trie, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(
        updated.parts.backoff.training.counts["count"], both.parts.backoff.training.counts["count"]
    )
    np.testing.assert_array_equal(updated.parts.backoff.table.logp, both.parts.backoff.table.logp)
    np.testing.assert_array_equal(updated.parts.backoff.table.backoff, both.parts.backoff.table.backoff)


@pytest.mark.parametrize("smoothing", ["learned", "dirichlet", "kneser-ney"])
@pytest.mark.parametrize("options", [{}, {"order": 1}, {"order": 2, "vocabulary": ["w1", "w2", "w400", "never"]}])
def test_the_same_bytes_as_training_on_all_texts(smoothing, options, files, retrain, tmp_path, monkeypatch):
    monkeypatch.setattr(adding, "_SPAN", 1000)
    monkeypatch.setattr(links, "SPAN", 350)
    dg.train(files[0], smoothing=smoothing, **options, output=tmp_path / "old.dgm")
    old = dg.load(tmp_path / "old.dgm")
    updated = old.updated(files[1]).updated(files[2])
    both = retrain(old, files, smoothing=smoothing, **options)
    assert file_bytes(updated, tmp_path / "updated.dgm") == file_bytes(both, tmp_path / "both.dgm")
    assert file_bytes(old, tmp_path / "again.dgm") == (tmp_path / "old.dgm").read_bytes()


def test_learned_weights_stay_and_new_words_join(files):
    old = dg.train(files[0])
    updated = old.updated(["a brand new sentence"])
    weights = old.parts.backoff.training.smoothing["context_weights"]
    assert weights.any()
    np.testing.assert_array_equal(updated.parts.backoff.training.smoothing["context_weights"], weights)
    assert "brand" in updated
    assert "brand" not in old
    assert_sums_to_one(updated, "a brand")


def test_growth_is_measured_from_the_last_learning(files):
    lines = files[0].read_text().splitlines()
    models = [dg.train(lines[:700], 3)]
    for start in 700, 800, 900:
        models.append(models[-1].updated(lines[start : start + 100]))
    weights = [model.parts.backoff.training.smoothing["context_weights"] for model in models]
    assert [np.array_equal(*pair) for pair in pairwise(weights)] == [True, False, True]


def test_given_concentrations_stay_and_learned_ones_follow_the_text(files):
    given, learned = (dg.train(files[2], 2, "dirichlet", concentration=each) for each in (3, None))
    assert given.updated(files[0]).info()["concentration"] == [3, 3]
    assert learned.updated(files[0]).info()["concentration"] != learned.info()["concentration"]


@pytest.mark.parametrize("order", [3, 5])
def test_counts_retell_a_text_with_those_counts(files, order):
    model = dg.train(files[0], order, "kneser-ney").parts.backoff
    ids = retold(model.table.trie, model.counts["count"])
    again = Recipe(model.words, model.tokenizer, order, KneserNey()).train(Corpus.from_ids(ids, len(model.words)))
    assert 0.99 * model.training.tokens < again.training.tokens <= model.training.tokens
    assert 0.99 * model.table.sizes[-1] < again.table.sizes[-1] <= model.table.sizes[-1]
    assert (model.table.score(ids)[1] == again.table.score(ids)[1]).all()


def test_counts_retell_the_sentences_roughly_in_order():
    lines = Language(0).lines(300)
    model = dg.train(lines, 5, "kneser-ney").parts.backoff
    ids = retold(model.table.trie, model.counts["count"])
    told = [
        " ".join(model.words.words[i] for i in part[1:-1]) for part in np.split(ids, np.flatnonzero(ids == BOS)[1:])
    ]
    places = [lines.index(line) for line in told if line in lines]
    assert np.corrcoef(places, range(len(places)))[0, 1] > 0.8


def test_words_that_the_retelling_leaves_over_do_not_change_what_is_learned(files):
    """The walk leaves some loops through q unvisited. Only a fixed vocabulary has the root's strength learned."""
    lines = files[0].read_text().splitlines()
    loops = [f"p{n} q r{n} s{n} q" for n in range(50)]
    old = dg.train(lines[:200] + loops, 2)
    backoff = old.parts.backoff
    assert len(np.unique(retold(backoff.table.trie, backoff.counts["count"]))) < len(backoff.words) - 1
    updated, again = old.updated(lines[200:600]), dg.train(lines[:200] + loops + lines[200:600], 2)
    np.testing.assert_array_equal(
        *(each.parts.backoff.training.smoothing["context_weights"][0] for each in (updated, again))
    )


def test_a_vocabulary_size_stays_fixed(files):
    old = dg.train(files[0], 3, vocabulary=50)
    updated = old.updated(["novel"] * 500)
    assert updated.vocabulary == old.vocabulary
    assert updated.prob("<unk>") > old.prob("<unk>")


def test_the_stored_tokenizer_splits_the_new_text():
    updated = dg.train(["Hello, you."], 2, tokenizer="words").updated(["Goodbye, all!"])
    assert {"Goodbye", "!"} <= set(updated.vocabulary)


def test_node_numbers_and_counts_widen_when_they_must(files, monkeypatch):
    old = dg.train(files[0], 3)
    narrow = old.updated(files[1])
    monkeypatch.setattr(ids, "NARROW_LIMIT", int(old.parts.backoff.training.counts["count"].max()) + 1)
    wide = old.updated(files[1])
    assert wide.parts.backoff.table.trie.child.dtype == wide.parts.backoff.training.counts["count"].dtype == np.uint64
    np.testing.assert_array_equal(scores(wide, files[2]), scores(narrow, files[2]))


FREQUENCIES = {"w1": 50, "w2": 20, "w450": 3, "elsewhere": 7}


@pytest.mark.parametrize(
    "options",
    [
        {"prior": FREQUENCIES},
        {"prior": FREQUENCIES | {"<unk>": 5, "</s>": 9}},
        {"prior": FREQUENCIES, "vocabulary": ["w1", "w3", "w450"]},
        {"prior": FREQUENCIES, "open_vocabulary": True},
        {"open_vocabulary": True},
        {"prior": dg.MarkovChain.fit([f"w{number}" for number in range(1000)])},
    ],
)
def test_priors_and_open_vocabularies(options, files, retrain, tmp_path):
    dg.train(files[0], 3, **options, output=tmp_path / "old.dgm")
    old = dg.load(tmp_path / "old.dgm")
    old.updated(files[1]).save(tmp_path / "updated.dgm")
    updated = dg.load(tmp_path / "updated.dgm")
    both = retrain(old.closed, files[:2], order=3, **options)
    assert set(updated.vocabulary) == set(both.vocabulary)
    np.testing.assert_allclose(scores(updated, files[2]), scores(both, files[2]), rtol=1e-5)


@pytest.mark.parametrize("open_vocabulary", [False, True])
def test_classes_stay_and_their_tables_count_both_texts(open_vocabulary, files, tmp_path, unchecked):
    old = dg.train(files[0], 3, classes=True, open_vocabulary=open_vocabulary)
    old.updated(files[1]).save(tmp_path / "updated.dgm")
    updated = dg.load(tmp_path / "updated.dgm")
    assert_sums_to_one(updated, "w1 w2")
    assert scores(updated, files[1]).sum() > scores(old, files[1]).sum()
    old, updated = old.closed, updated.closed
    assert len(updated.words) > len(old.words)
    np.testing.assert_array_equal(
        updated.parts.classes.mixture.classes[:, : len(old.words)], old.parts.classes.mixture.classes
    )
    np.testing.assert_array_equal(updated.parts.classes.mixture.gate, old.parts.classes.mixture.gate)

    sentences = [line.split() for path in files[:2] for line in path.read_text().splitlines()]
    for classes, table in zip(updated.parts.classes.mixture.classes, updated.parts.classes.models, strict=True):
        text = [[table.words.word(classes[updated.words.index[word]]) for word in line] for line in sentences]
        expected = dg.train(text, table.table.order, "kneser-ney", vocabulary=table.words.words[ids.UNK + 1 :])
        np.testing.assert_array_equal(table.table.logp, expected.parts.backoff.table.logp)


def reloaded(lm, path, **options):
    lm.save(path, **options)
    return dg.load(path)


@pytest.mark.parametrize(
    "without_counts",
    [
        lambda lm, text, folder: reloaded(lm, folder / "model.arpa"),
        lambda lm, text, folder: reloaded(lm, folder / "model.dgm", counts=False),
        lambda lm, text, folder: lm.pruned(threshold=1e-4),
        lambda lm, text, folder: dg.mix([lm, lm], weights=[0.5, 0.5]),
        lambda lm, text, folder: dg.train(text, 3, cutoffs=[0, 1]),
        lambda lm, text, folder: dg.train(text, 3, prior=lm),
        lambda lm, text, folder: dg.train(text, 3, classes=True, counts=False),
    ],
)
def test_a_model_without_full_counts_says_to_use_a_prior(without_counts, files, tmp_path):
    model = without_counts(dg.train(files[2], 3), files[2], tmp_path)
    with pytest.raises(dg.InputError, match="prior="):
        model.updated(Path("not read.txt"))


def test_the_closed_part_of_an_open_vocabulary_is_refused(files):
    with pytest.raises(dg.InputError, match="part of an open-vocabulary model"):
        dg.train(files[2], 2, open_vocabulary=True).closed.updated(files[1])


def test_an_empty_text_or_too_little_memory_is_refused(files):
    lm = dg.train(files[2], 3)
    with pytest.raises(dg.InputError, match="no sentences"):
        lm.updated([])
    with pytest.raises(dg.InputError, match="--memory 100M is too small"):
        lm.updated(files[1], memory="100M")
