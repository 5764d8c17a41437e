"""The compact table lists the n-grams of its trie, and every kernel agrees with the trie that it unpacks to."""

import pickle

import numpy as np
import pytest
from backoff_oracle import worst_total
from hypothesis import given
from hypothesis import strategies as st

import dirigram as dg
from dirigram.classes.mixture import ClassMixture
from dirigram.tables import links
from dirigram.tables.compact.compacting import compacted
from dirigram.tables.compact.table import CompactTable
from dirigram.tables.predictor import likeliest
from dirigram.tables.rows import trie_from_rows
from dirigram.tables.trie import TrieTable


def zipf_text(lines, seed, words=3000):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{word}" for word in random.zipf(1.3, random.integers(1, 20)) % words) for _ in range(lines)]


def assert_same_model(compact, table, ids):
    """`table` is a trie, which has its own oracle."""
    for order in range(1, table.order + 1):
        (logp, length), (expected, expected_length) = compact.score(ids, order), table.score(ids, order)
        np.testing.assert_array_equal(length, expected_length)
        np.testing.assert_allclose(logp, expected, rtol=1e-6, atol=1e-5)
    for ours, theirs in zip(compact.trace(ids), table.trace(ids), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-5)
    state, trie_state, words = compact.empty_state, table.empty_state, np.arange(table.vocabulary_size)
    for word in ids[:60].tolist():
        np.testing.assert_allclose(compact.distribution(state), table.distribution(trie_state), rtol=1e-4)
        for count, allowed in (3, words > 2), (40, (words > 2) & (words % 50 == 0)):
            expected = likeliest(compact.distribution(state), count, allowed)
            np.testing.assert_equal(compact.top(state, count, allowed), expected)
        (logp, state), (expected, trie_state) = compact.step(state, word), table.step(trie_state, word)
        assert logp == pytest.approx(expected, rel=1e-6, abs=1e-5)


def unpacked(compact, table):
    listed = compact.listed("a test")
    for ours, theirs in zip(listed.trie, table.trie, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    return listed


@pytest.mark.parametrize("order", [1, 2, 3, 5, 7])
@pytest.mark.parametrize("pruned", [False, True])
def test_trained_models(order, pruned):
    lm = dg.train(zipf_text(1500, 0), order, "kneser-ney")
    table = (lm.pruned(threshold=3e-5) if pruned else lm).parts.backoff.table
    compact, ids = compacted(table), lm.words.encode("\n".join(zipf_text(60, 0) + zipf_text(60, 1)).encode())
    assert compact.interpolated != pruned or order <= 2
    assert_same_model(compact, unpacked(compact, table), ids)
    assert np.abs(compact.score(ids)[0] - table.score(ids)[0]).mean() < 0.03


def test_an_interpolated_model_still_sums_to_one():
    table = dg.train(zipf_text(200, 0, words=200), 4).parts.backoff.table
    assert worst_total(compacted(table).listed("a test")) < 1e-5


@given(st.integers(2, 5), st.integers(4, 70), st.integers(0, 300), st.integers(0, 2**32))
def test_any_table(order, size, count, seed):
    """Numbers that are no model at all, back-offs without entries, and orders without n-grams."""
    random = np.random.default_rng(seed)
    rows = [1 + random.zipf(1.2, (random.integers(count + 1), k)) % (size - 1) for k in range(1, order + 1)]
    trie, _ = trie_from_rows(rows, size)
    logp = random.choice([-99, -7, -2.5, -1, -0.1, 0], len(trie.word))
    table = TrieTable(trie, logp, random.choice([0, 0, -99, -0.5, 1.5], len(trie.child) - 1))
    listed = unpacked(compact := compacted(table), table)
    np.testing.assert_allclose(listed.logp, table.logp, atol=1e-3)
    np.testing.assert_allclose(listed.backoff, table.backoff, atol=1e-3)
    assert_same_model(compact, listed, np.concatenate([block.ravel() for block in rows] + [[0, 1]])[-600:])


def test_the_bytes_do_not_depend_on_the_runs(monkeypatch):
    table = dg.train(zipf_text(1500, 0), 4, "kneser-ney").parts.backoff.table
    whole = compacted(table)
    monkeypatch.setattr(links, "SPAN", 100)
    np.testing.assert_equal(compacted(table).to_tree(), whole.to_tree())
    np.testing.assert_equal(pickle.loads(pickle.dumps(whole)).to_tree(), whole.to_tree())


@pytest.mark.parametrize("seed", range(5))
def test_damaged_bits_give_answers_or_an_error(seed):
    lm, random = dg.train(zipf_text(500, 0), 4, "kneser-ney"), np.random.default_rng(seed)
    tree, ids = compacted(lm.parts.backoff.table).to_tree(), lm.words.encode("\n".join(zipf_text(50, 0)).encode())
    for level in tree["levels"]:
        for name in "data", "blocks":
            level[name] = np.where(random.random(len(level[name])) < 0.1**seed, ~level[name], level[name])
    damaged = CompactTable.from_tree(tree)
    assert damaged.score(ids)[1].max() <= 4
    try:
        assert len(damaged.distribution(damaged.state(ids[:4]))) == len(lm.words)
        assert next(damaged.sample(damaged.empty_state, 20, random, 1.0, 20)).max() < len(lm.words)
        assert damaged.listed("a test").sizes == lm.info()["ngrams"]
    except ValueError as error:
        assert "damaged" in str(error) or "state" in str(error)


def test_a_state_from_elsewhere_is_refused():
    compact = compacted(dg.train(["a b c"], 3, "kneser-ney").parts.backoff.table)
    for query in compact.distribution, lambda state: compact.step(state, 3):
        with pytest.raises(ValueError, match="state"):
            query((3, 1000, -1, -1))


@pytest.mark.parametrize("temperature", [1, 0.7])
@pytest.mark.parametrize("options", [{}, {"classes": True}, {"size": 4000}])
def test_a_seed_gives_the_sentences_of_the_unpacked_table(options, temperature, tmp_path):
    lm = dg.train(zipf_text(2000, 0), 4, classes="classes" in options)
    (lm.pruned(**options) if "size" in options else lm).save(tmp_path / "lm.dgm", compact=True)
    compact = dg.load(tmp_path / "lm.dgm").parts.predictor
    if "classes" in options:
        tables = [table.listed("a test") for table in (compact.table, *compact.class_tables)]
        plain = ClassMixture(tables[0], tables[1:], compact.classes, compact.gate, compact.interpolated, False)
    else:
        plain = compact.listed("a test")
    drawn = [
        [*each.sample(each.state([0]), 60, np.random.default_rng(0), temperature, 20)] for each in (compact, plain)
    ]
    np.testing.assert_array_equal(*map(np.concatenate, drawn))


def test_forgetting_the_running_sums_changes_no_draw(monkeypatch):
    table = dg.train(zipf_text(2000, 0), 3, "kneser-ney").parts.predictor
    whole, forgetful = compacted(table), compacted(table)
    expected = [*whole.sample(whole.empty_state, 300, np.random.default_rng(0), 1.0, 20)]
    monkeypatch.setattr("dirigram.tables.drawing._MOST_SUMS", 100)
    np.testing.assert_equal([*forgetful.sample(whole.empty_state, 300, np.random.default_rng(0), 1.0, 20)], expected)
    assert forgetful._sampler.places[-1] < len(forgetful._sampler.sums) < whole._sampler.places[-1]
