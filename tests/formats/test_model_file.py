"""The `.dgm` file keeps a model whole, and a damaged one is refused."""

import errno
import os

import numpy as np
import pytest

import dirigram as dg
from dirigram.formats import container


@pytest.fixture(scope="module")
def lm():
    return dg.train(["red fox", "red hen", "a red hen"], 3, "kneser-ney")


@pytest.fixture
def path(lm, tmp_path):
    lm.save(tmp_path / "model.dgm")
    return tmp_path / "model.dgm"


def test_a_tree_comes_back_as_written(tmp_path):
    tree = {"kind": "x", "a": np.arange(6.0).reshape(2, 3), "b": [{"c": np.zeros(0, bool)}, float("inf"), "é"]}
    container.write_model(tmp_path / "x.dgm", tree)
    np.testing.assert_equal(container.read_model(tmp_path / "x.dgm"), tree)


def test_saving_a_loaded_model_gives_the_same_bytes_even_over_itself(path):
    before, loaded = path.read_bytes(), dg.load(path)
    loaded.save(path)
    assert path.read_bytes() == before
    assert loaded.info()["counts"]


def test_training_into_a_file_equals_saving(path, tmp_path):
    dg.train(["red fox", "red hen", "a red hen"], 3, "kneser-ney", output=tmp_path / "direct.dgm")
    assert (tmp_path / "direct.dgm").read_bytes() == path.read_bytes()


def test_a_file_for_queries_only_is_smaller_and_scores_the_same(lm, path, tmp_path):
    lm.save(tmp_path / "small.dgm", counts=False)
    small = dg.load(tmp_path / "small.dgm")
    assert (tmp_path / "small.dgm").stat().st_size < path.stat().st_size
    assert small.score("a red fox") == lm.score("a red fox")
    assert not small.info()["counts"]


def test_every_damaged_byte_and_every_truncation_is_refused_by_name(path):
    data = path.read_bytes()
    for place in range(len(data)):
        for kind, damaged in enumerate((data[:place], data[:place] + bytes([data[place] ^ 16]) + data[place + 1 :])):
            path.unlink()
            path = path.with_name(f"{place}-{kind}-model.dgm")  # on Windows, a name is taken until it is unmapped
            path.write_bytes(damaged)
            with pytest.raises(dg.InputError, match=r"model\.dgm"):
                dg.load(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda table: table.update(word=table["word"] + 1000),
        lambda table: table.update(child=table["child"][::-1]),
        lambda table: table.update(child=table["child"] + 1),
        lambda table: table.update(logp=table["logp"][:-1]),
        lambda table: table.update(starts=[0, 10**12, 2 * 10**12]),
        lambda table: table.pop("backoff"),
        lambda table: table.update(logp=table["logp"] * np.nan),
        lambda table: table.update(word=table["word"][::-1]),
    ],
)
def test_an_impossible_table_with_good_checksums_is_refused(path, spoil):
    tree = container.read_model(path)
    spoil(tree["table"])
    container.write_model(path, tree)
    with pytest.raises(dg.InputError, match="damaged"):
        dg.load(path)


@pytest.mark.parametrize(
    "facts",
    [
        {"smoothing": None},
        {"smoothing": {"name": "x"}},
        {"smoothing": {"name": "kneser-ney", "discounts": [1, 1, 1]}},
        {"smoothing": {"name": "dirichlet", "concentration": [1, None, 1]}},
        {"tokens": "many"},
        {"base": np.ones(2)},
        {"frequencies": 1},
    ],
)
def test_impossible_facts_of_training_are_refused(path, facts):
    tree = container.read_model(path)
    tree["training"].update(facts)
    container.write_model(path, tree)
    with pytest.raises(dg.InputError, match="damaged"):
        dg.load(path)


def test_a_newer_format_is_named(lm, path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(container, "VERSION", container.VERSION + 1)
        lm.save(path)
    with pytest.raises(dg.InputError, match="newer dirigram"):
        dg.load(path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("name", ["kept.dgm", "kept.arpa"])
def test_a_failed_save_leaves_the_old_model_and_nothing_else(lm, name, fault, tmp_path, monkeypatch):
    def fail(descriptor):
        raise fault

    (tmp_path / name).write_text("the old model")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        lm.save(tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "the old model")]
