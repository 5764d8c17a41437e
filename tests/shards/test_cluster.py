"""Training and scoring on Dask workers, which are separate processes that listen on this machine only."""

import os
import threading
import time
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.runtime import cluster, pages
from dirigram.shards.workspace import Cluster

distributed = pytest.importorskip("distributed")


@contextmanager
def local_client(**options):
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # the address serves only health checks
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with (
        distributed.LocalCluster(**local | {"memory_limit": "2GB"} | options) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_client(n_workers=2, threads_per_worker=1) as client:
        yield client


@pytest.fixture
def threaded_client():
    """One worker with four threads, inside this process, so that it sees what a test patches."""
    with local_client(n_workers=1, threads_per_worker=4, processes=False, memory_limit=None) as client:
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


@pytest.mark.parametrize("step", ["_scan_piece", "_send_windows", "_count_shard", "_visit"])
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


def test_no_two_steps_write_one_page_and_a_lost_page_is_noticed(threaded_client, text, tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_BYTES", 512)
    real_write, by_workers, by_client = pages._write_at, [], []

    def write(path, offset, data, lose=False):
        on_worker = threading.current_thread() is not threading.main_thread()
        if len(data):
            (by_workers if on_worker else by_client).extend(range(offset // 512, -(-(offset + len(data)) // 512)))
        real_write(path, offset, bytes(len(data)) if lose and on_worker else data)

    monkeypatch.setattr(pages, "_write_at", write)
    dg.train(text, 3, "kneser-ney", output=tmp_path / "m.dgm", client=threaded_client)
    assert len(set(by_workers) - set(by_client)) == len(by_workers) > 1000

    monkeypatch.setattr(pages, "_write_at", partial(write, lose=True))
    with pytest.raises(dg.InputError, match="lost part of what a worker wrote"):
        dg.train(text, 3, "kneser-ney", output=tmp_path / "lost.dgm", client=threaded_client)
    assert os.listdir(tmp_path) == ["m.dgm"]


def timed_step(_):
    start = time.monotonic()
    time.sleep(0.05)
    return start, time.monotonic()


def test_steps_that_each_need_a_workers_budget_run_in_turn(threaded_client, tmp_path):
    workspace = Cluster(threaded_client, "1G", tmp_path)
    for need, overlap in (workspace.working_bytes, False), (1, True):
        spans = sorted(workspace.map(timed_step, range(6), [need] * 6))
        assert any(later[0] < earlier[1] for earlier, later in pairwise(spans)) == overlap


def test_workers_without_dirigram_or_with_another_version(client, text, monkeypatch):
    monkeypatch.setattr(dg, "__version__", "99")
    with pytest.raises(dg.InputError, match=r"worker \S+ needs dirigram 99, and has \d"):
        dg.train(text, client=client)
    client.run(exec, "import sys; sys.hidden, sys.modules['dirigram'] = sys.modules['dirigram'], None")
    try:
        with pytest.raises(dg.InputError, match="needs dirigram 99, and has none"):
            dg.train(text, client=client)
    finally:
        client.run(exec, "import sys; sys.modules['dirigram'] = sys.hidden")


def test_workers_of_another_user(threaded_client, text, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    with pytest.raises(dg.InputError, match="run the workers as the same user"):
        dg.train(text, client=threaded_client)


def test_losing_every_worker_ends_the_job(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.5)
    options = {"n_workers": 1, "threads_per_worker": 1}
    with local_client(**options) as client, pytest.raises(dg.InputError, match="every Dask worker was lost"):
        client.cluster.sync(client.cluster.workers[0].close)
        list(cluster.cluster_map(client, abs, [1]))
