"""Reading, pruning, mixing and updating give the same models under a budget."""

import numpy as np
import pytest

import dirigram as dg
from dirigram.runtime import paging
from dirigram.shards.store import Store
from dirigram.shards.workspace import Workspace, open_workspace
from dirigram.smoothing.copies import drawn_text
from dirigram.tables import links
from dirigram.tables.paged import paged

BUDGET = {"memory": "230M"}


@pytest.fixture
def tight(monkeypatch):
    """Under a chosen budget, every column is in a file and every order has several windows and shards."""
    has_room = Store.has_room
    monkeypatch.setattr(Store, "has_room", lambda self, size: self.allowance > 10**7 or has_room(self, 10**8))
    monkeypatch.setattr(Workspace, "window_bytes", property(lambda self: 40_000 if self.budget.chosen else 10**9))
    monkeypatch.setattr(Workspace, "shard_tokens", 8000)
    monkeypatch.setattr(links, "SPAN", 3000)
    monkeypatch.setattr(paging, "_SMALL_BYTES", 0)


@pytest.fixture(scope="module")
def lines(text):
    return text.read_text().splitlines()


@pytest.fixture(scope="module")
def lm(lines):
    return dg.train(lines[:3000], 4)


def assert_same(one, other):
    np.testing.assert_equal(one.parts.to_tree(), other.parts.to_tree())


@pytest.mark.parametrize("limits", [{"size": 9000}, {"threshold": 1e-5}, {"order": 2}, {"threshold": 0}], ids=str)
def test_pruning(lm, limits, tight):
    assert_same(lm.pruned(**limits, **BUDGET), lm.pruned(**limits))


@pytest.mark.filterwarnings("ignore:most of the text")
def test_mixing(lm, lines, tight):
    models = [lm, dg.train(["zebra", *lines[:2000:-1]], 3, "kneser-ney", vocabulary=500)]
    assert_same(dg.mix(models, [0.3, 0.7], **BUDGET), dg.mix(models, [0.3, 0.7]))
    tuned = [dg.mix(models, tune=lines[3000:3500], **budget).score(lines[0]) for budget in (BUDGET, {})]
    assert tuned[0] == pytest.approx(tuned[1], rel=1e-5)


@pytest.mark.parametrize("more", [30, 1000])
def test_updating(lm, lines, more, tight):
    assert_same(lm.updated(lines[-more:], **BUDGET), lm.updated(lines[-more:]))


def test_scores_and_draws_of_a_paged_table(lm, lines, tight):
    table, ids = lm.parts.backoff.table, lm.words.encode("\n".join(lines[2900:3100]).encode())
    with open_workspace(**BUDGET):
        assert paged(table) is not table
        np.testing.assert_allclose(paged(table).score(ids), table.score(ids), rtol=1e-6)
        np.testing.assert_equal(drawn_text(paged(table), 20), drawn_text(table, 20))


def test_reading_arpa_with_missing_and_repeated_ngrams(lm, tmp_path, tight):
    lm.save(path := tmp_path / "model.arpa")
    assert_same(dg.load(path, **BUDGET), dg.load(path))
    header, *sections, end = (part.splitlines() for part in path.read_text().split("\n\n"))

    def write():
        header[1:] = (f"ngram {order}={len(section) - 1}" for order, section in enumerate(sections, 1))
        path.write_text("\n\n".join(map("\n".join, [header, *sections, end])))

    del sections[1][1::7], sections[2][1::5]
    write()
    assert_same(dg.load(path, **BUDGET), dg.load(path))
    sections[2].append(sections[2][1])
    write()
    with pytest.raises(dg.InputError, match="is listed twice"):
        dg.load(path, **BUDGET)


def test_compacting_and_restricting(lm, tmp_path, tight):
    for name, budget in ("free.dgm", {}), ("bound.dgm", BUDGET):
        lm.pruned(size="30KB", **budget).save(tmp_path / name, compact=True, **budget)
    assert (tmp_path / "free.dgm").read_bytes() == (tmp_path / "bound.dgm").read_bytes()
