"""A damaged KenLM file gives an error or a number."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import dirigram as dg


def test_fuzzed_files_are_never_read_out_of_bounds(tmp_path):
    command = [sys.executable, "-W", "ignore", Path(__file__).with_name("fuzz.py"), tmp_path, "600"]
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    result = subprocess.run(command, env=checked, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr[-3000:]
    outcomes = ast.literal_eval(result.stdout)
    assert min(outcomes["refused"], outcomes["errors"], outcomes["numbers"]) > 50


@pytest.mark.parametrize("structure", ["probing", "array-trie"])
def test_every_cut_is_an_error(structure, tmp_path):
    dg.train(["a b c"], 3, "kneser-ney", output=tmp_path / "whole.bin", structure=structure)
    data = (tmp_path / "whole.bin").read_bytes()
    for size in range(40, len(data)):
        (path := tmp_path / f"{size}.bin").write_bytes(data[:size])
        with pytest.raises(dg.InputError, match=f"{size}.bin is truncated or damaged"):
            dg.load(path).score("a b")


def test_an_unfinished_build_is_named(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"mmap lm http://kheafield.com/code incomplete\n".ljust(500, b"\0"))
    with pytest.raises(dg.InputError, match="did not finish"):
        dg.load(tmp_path / "model.bin")
