"""The model does not depend on shards, threads, spilling or the width of node numbers."""

from functools import partial

import numpy as np
import pytest

import dirigram as dg
from dirigram import ids
from dirigram.counts import from_text as count
from dirigram.counts.in_trie import TrieCounts
from dirigram.lm import train as train_module
from dirigram.shards import plan as shards
from dirigram.shards.store import Store
from dirigram.shards.workspace import Workspace
from dirigram.smoothing.estimate import estimate
from dirigram.smoothing.kneser_ney import KneserNey

OPTIONS = [
    {"smoothing": "kneser-ney"},
    {"smoothing": "kneser-ney", "cutoffs": [1, 1, 2]},
    {"smoothing": "kneser-ney", "order": 1},
    {"smoothing": "dirichlet", "order": 3, "vocabulary": 500},
    {"order": 4},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_the_same_bytes_however_the_work_is_divided(options, text, tmp_path, monkeypatch):
    monkeypatch.setenv("DIRIGRAM_THREADS", "1")
    dg.train(text, **options).save(tmp_path / "whole.dgm")

    monkeypatch.setenv("DIRIGRAM_THREADS", "3")
    monkeypatch.setattr(Workspace, "shard_tokens", 3000)
    monkeypatch.setattr(train_module, "split_text", partial(train_module.split_text, piece_bytes=20_000))
    dg.train(text, **options, output=tmp_path / "sharded.dgm")
    assert (tmp_path / "sharded.dgm").read_bytes() == (tmp_path / "whole.dgm").read_bytes()

    monkeypatch.setattr(Store, "has_room", lambda store, size: store.folder is None)
    (tmp_path / "temp").mkdir()
    dg.train(text, **options, temp_dir=tmp_path / "temp").save(tmp_path / "spilled.dgm")
    assert (tmp_path / "spilled.dgm").read_bytes() == (tmp_path / "whole.dgm").read_bytes()
    assert not list((tmp_path / "temp").iterdir())


@pytest.mark.parametrize("spill", [False, True])
@pytest.mark.parametrize("options", [*OPTIONS, {"order": 2}, {"order": 7, "smoothing": "kneser-ney"}])
def test_dividing_frequent_bigrams_changes_nothing(options, spill, text, tmp_path, monkeypatch):
    lines = text.read_text().splitlines()[:1500]
    lines = [sentence for line in lines for sentence in (line + " .", "w1 w1 w1 w2 w1 w1 w3 w1 w1 w1 .")]
    dg.train(lines, **options, output=tmp_path / "whole.dgm")

    for module in count, shards:
        monkeypatch.setattr(module, "most_tokens", lambda workspace, order: 1000)
    if spill:
        monkeypatch.setattr(Store, "has_room", lambda store, size: store.folder is None)
    dg.train(lines, **options, output=tmp_path / "divided.dgm")
    assert (tmp_path / "divided.dgm").read_bytes() == (tmp_path / "whole.dgm").read_bytes()


def test_estimating_from_counts_in_memory_gives_the_same_table(text):
    lm = dg.train(text, 4, "kneser-ney")
    table = estimate(TrieCounts(lm.parts.backoff.table.trie, lm.parts.backoff.counts["count"]), KneserNey())
    np.testing.assert_array_equal(table.logp, lm.parts.backoff.table.logp)
    np.testing.assert_array_equal(table.backoff, lm.parts.backoff.table.backoff)


@pytest.mark.parametrize("smoothing", ["kneser-ney", "learned"])
def test_wide_node_numbers_and_counts(smoothing, text, tmp_path, monkeypatch):
    sentences = text.read_text().splitlines()[:200]

    def answers(lm, name):
        lm.save(tmp_path / name)
        scores = lm.score_batch(sentences).tolist()
        return scores, lm.predict("w1 w2"), lm.prob("w1", "w1 w2"), lm.sample(3, seed=0), (tmp_path / name).read_bytes()

    narrow = answers(dg.train(text, 4, smoothing), "narrow.arpa")
    monkeypatch.setattr(ids, "NARROW_LIMIT", 100)
    dg.train(text, 4, smoothing, output=tmp_path / "wide.dgm")
    wide = dg.load(tmp_path / "wide.dgm")
    assert wide.parts.backoff.table.trie.child.dtype == wide.parts.backoff.training.counts["count"].dtype == np.uint64
    assert answers(wide, "wide.arpa") == narrow
