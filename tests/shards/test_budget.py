"""Memory budgets, and what happens when the disk fills."""

import gc
import os
import subprocess
import sys

import numpy as np
import pytest

import dirigram as dg
from dirigram.shards import budget

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits and /proc")

# The command, which then prints its own peak resident memory. The figure of getrusage would include its parent's.
MEASURED = """
import re, sys
from dirigram.cli import run
status = run(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


@pytest.mark.parametrize(
    ("text", "size"), [("500M", 500 * 10**6), ("1.5g", 15 * 10**8), ("2GiB", 2 << 30), ("7 kB", 7000), (123, 123)]
)
def test_sizes(text, size):
    assert budget.parse_size(text) == size


@pytest.mark.parametrize("text", ["", "much", "-1G", "80%", "4X"])
def test_what_is_not_a_size(text):
    with pytest.raises(dg.InputError, match="500M or 4G"):
        budget.parse_size(text)


def test_a_small_text_trains_in_a_small_container(sample_text, monkeypatch):
    expected = dg.train(sample_text).score("Mary sees John .")
    monkeypatch.setattr(budget, "available_memory", lambda: 300 * budget.MEGABYTE)  # 512 MB, less a running Python
    assert dg.train(sample_text).score("Mary sees John .") == expected


def test_a_budget_too_small_for_the_vocabulary_is_refused_before_the_text_ends():
    lines = (" ".join(map(str, range(start, start + 100))) for start in range(0, 10**12, 100))
    with pytest.raises(dg.InputError, match=r"--memory 250M is too small: a vocabulary of .* needs at least \d+M"):
        dg.train(lines, memory="250M")


def test_a_model_beyond_the_budget_is_mapped_from_a_file_that_leaves_no_trace(text, tmp_path):
    lm = dg.train(text, 5, "kneser-ney", memory="240M", temp_dir=tmp_path)
    assert not lm.parts.backoff.table.logp.base.flags.owndata
    assert lm.evaluate(text) == dg.train(text, 5, "kneser-ney").evaluate(text)
    if sys.platform == "win32":  # where a file has a name for as long as it is mapped
        del lm
        gc.collect()
    assert not list(tmp_path.iterdir())


def zipf_text(lines, vocabulary):
    words = np.random.default_rng(0).zipf(1.2, (lines, 20)) % vocabulary
    return "".join([" ".join(map(str, line)) + "\n" for line in words.tolist()]).encode()


def peak_bytes(arguments, text):
    """Of the command, which reads the text from a pipe."""
    done = subprocess.run([sys.executable, "-c", MEASURED, *arguments], input=text, stdout=subprocess.PIPE, check=True)
    return int(done.stdout) * 1024


@linux_only
@pytest.mark.parametrize(("smoothing", "name"), [("kneser-ney", "m.arpa"), ("learned", "m.dgm")])
def test_the_peak_stays_under_the_budget_from_a_pipe(smoothing, name, tmp_path):
    arguments = ["train", "-", "-o", tmp_path / name, "--smoothing", smoothing, "--memory", "400M"]
    assert peak_bytes(arguments, zipf_text(250_000, 50_000)) < 400 * budget.MEGABYTE
    assert (tmp_path / name).stat().st_size > 200 * budget.MEGABYTE  # so it cannot have been held whole
    (tmp_path / name).unlink()


@linux_only
def test_the_peak_with_classes_stays_under_a_budget_that_binds(tmp_path):
    """The text is long enough that fitting the classes' weights on all of it would pass the budget."""
    arguments = ["train", "-", "-o", tmp_path / "m.dgm", "--smoothing", "kneser-ney", "--classes", "--memory", "400M"]
    assert peak_bytes(arguments, zipf_text(200_000, 2000)) < 400 * budget.MEGABYTE
    (tmp_path / "m.dgm").unlink()


@linux_only
def test_a_first_run_keeps_to_its_budget_even_where_no_kernel_can_be_kept(text, tmp_path):
    (tmp_path / "blocked").touch()
    arguments = ["train", text, "-o", tmp_path / "m.arpa", "--smoothing", "kneser-ney", "--memory", "225M"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "blocked")}
    done = subprocess.run([sys.executable, "-c", MEASURED, *arguments], capture_output=True, env=environment)
    assert (done.returncode, done.stderr.count(b"compiling")) == (0, 1), done.stderr
    assert int(done.stdout) * 1024 < budget.RUNTIME  # the compiler would take it past this
    dg.train(text, 5, "kneser-ney", output=tmp_path / "warm.arpa")
    assert (tmp_path / "m.arpa").read_bytes() == (tmp_path / "warm.arpa").read_bytes()


@linux_only
def test_a_full_temporary_disk(text, tmp_path):
    import resource

    dg.train(text, 5, "kneser-ney", memory="240M")  # compiles, which writes files too
    (tmp_path / "m.dgm").write_text("the old model")
    options = ["-o", tmp_path / "m.dgm", "--smoothing", "kneser-ney", "--memory", "225M", "--temp-dir", tmp_path]
    done = subprocess.run(
        [sys.executable, "-m", "dirigram", "train", text, *options],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert done.returncode == 1
    assert "while writing temporary files; free some space or name another --temp-dir" in done.stderr
    assert "Traceback" not in done.stderr
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("m.dgm", "the old model")]


def test_one_bigram_may_outgrow_the_budget(tmp_path):
    lines = [f"of the {number % 1000} ." for number in range(600_000)]  # counting "of the" at once would take 85 MB
    dg.train(lines, 3, "kneser-ney", memory="240M", output=tmp_path / "divided.dgm")
    dg.train(lines, 3, "kneser-ney", output=tmp_path / "whole.dgm")
    assert (tmp_path / "divided.dgm").read_bytes() == (tmp_path / "whole.dgm").read_bytes()


def test_a_first_run_sets_memory_aside_for_the_compiler_where_it_can():
    large, small = budget.Budget.of("4G"), budget.Budget.of("300M")
    assert sum(large.share(1000)) - sum(large.share(1000, compiling=True)) == budget.COMPILER
    assert small.share(1000) == small.share(1000, compiling=True)


def test_an_open_vocabulary_is_the_same_under_a_budget(text, tmp_path):
    for name, memory in ("free.dgm", None), ("bound.dgm", "240M"):
        dg.train(text, 3, "kneser-ney", open_vocabulary=True, memory=memory, output=tmp_path / name)
    assert (tmp_path / "free.dgm").read_bytes() == (tmp_path / "bound.dgm").read_bytes()


@linux_only
def test_editing_keeps_to_a_budget_that_is_smaller_than_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_bytes(zipf_text(150_000, 30_000))
    (tmp_path / "more").write_bytes(zipf_text(1000, 40_000))
    dg.train("text", 5, "kneser-ney", output="m.dgm")
    assert (tmp_path / "m.dgm").stat().st_size > 130 * budget.MEGABYTE
    for command in (
        "convert m.dgm -o m.arpa",
        "convert m.arpa -o out.dgm",
        "update m.dgm more -o out.dgm",
        "mix out.dgm m.dgm -o out.dgm",
        "prune m.dgm --size 500000 --compact -o out.dgm",
    ):
        assert peak_bytes([*command.split(), "--memory", "300M"], b"") < 300 * budget.MEGABYTE, command
    for file in tmp_path.iterdir():
        file.unlink()
