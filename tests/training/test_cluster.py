"""Training and scoring on Dask workers, which are separate processes that listen on this machine only."""

import os
from pathlib import Path

import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.training.workspace import Cluster

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    no_dashboard = {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
    }  # the address then serves only health checks
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="2GB", **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(Cluster, "shard_tokens", 8000)


@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": "kneser-ney"},
        {"smoothing": "kneser-ney", "cutoffs": [1, 1, 2]},
        {"smoothing": "dirichlet", "order": 3, "vocabulary": 500},
        {"order": 3},
        {"order": 3, "classes": True},
    ],
)
def test_the_same_bytes_as_on_one_machine(client, options, text, tmp_path):
    dg.train(text, **options, output=tmp_path / "here.dgm")
    (tmp_path / "shared").mkdir()
    dg.train(text, **options, output=tmp_path / "there.dgm", client=client, temp_dir=tmp_path / "shared")
    assert (tmp_path / "there.dgm").read_bytes() == (tmp_path / "here.dgm").read_bytes()
    assert not list((tmp_path / "shared").iterdir())


def test_sentences_in_memory_and_no_output(client, text):
    sentences = text.read_text().splitlines()
    here, there = (dg.train(sentences, 3, "kneser-ney", client=where) for where in (None, client))
    assert there.evaluate(text) == here.evaluate(text)


@pytest.mark.parametrize("step", ["_scan_piece", "_mail_windows", "_count_shard", "_smooth_task"])
def test_a_worker_killed_in_any_step_changes_nothing(client, step, text, tmp_path, monkeypatch):
    dg.train(text, 3, "kneser-ney", output=tmp_path / "here.dgm")
    marker, real_map = tmp_path / "killed", Cluster._map

    def fatal_map(workspace, function, items, threads):
        def work_then_die(item):
            result = function(item)
            if not marker.exists():
                marker.touch()
                os._exit(1)  # its files are written and its result is lost
            return result

        return real_map(workspace, work_then_die if function.func.__name__ == step else function, items, threads)

    monkeypatch.setattr(Cluster, "_map", fatal_map)
    client.wait_for_workers(2)
    dg.train(text, 3, "kneser-ney", output=tmp_path / "there.dgm", client=client)
    assert marker.exists()
    assert (tmp_path / "there.dgm").read_bytes() == (tmp_path / "here.dgm").read_bytes()


def test_bad_text_is_reported_from_a_worker(client, tmp_path):
    (tmp_path / "bad.txt").write_bytes(b"fine\nnot \xff fine\n")
    with pytest.raises(dg.InputError, match=r"bad\.txt, line 2"):
        dg.train(tmp_path / "bad.txt", client=client)


@pytest.mark.parametrize("adapt", [False, True])
def test_evaluating_a_collection_of_files(client, adapt, text, sample_text, tmp_path):
    lm = dg.train(text, 3, "kneser-ney", output=tmp_path / "model.dgm")
    files = [text, sample_text, text]
    assert lm.evaluate(files, adapt, client=client) == lm.evaluate(files, adapt)


def test_a_model_that_workers_cannot_read_is_refused(client, text):
    with pytest.raises(dg.InputError, match="shared storage"):
        dg.train(text, 2, "kneser-ney").evaluate(text, client=client)


def test_the_commands_with_names_relative_to_the_callers_folder(client, text, tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    Path("text.txt").write_bytes(text.read_bytes())
    outputs = []
    for where in [], ["--scheduler", client.scheduler.address]:
        assert run(["train", "text.txt", "-o", "m.dgm", "--smoothing", "kneser-ney", *where]) == 0
        assert run(["eval", "m.dgm", "text.txt", *where]) == 0
        assert run(["score", "m.dgm", "text.txt", "text.txt", *where]) == 0
        outputs.append((Path("m.dgm").read_bytes(), capfdbinary.readouterr().out))
    assert outputs[0] == outputs[1]
    assert outputs[0][1].count(b"\n") > 8000
