"""Windows shells pass `*.txt` on as it is."""

import subprocess
import sys

import pytest

import dirigram as dg
from dirigram.cli import _expanded


def test_only_patterns_that_match_are_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "b.txt", "a.txt", "c[1].md", "c1.md":
        (tmp_path / name).touch()
    assert _expanded(["train", "*.txt", "c[1].*", "*.gz", ""]) == ["train", "a.txt", "b.txt", "c[1].md", "*.gz", ""]
    assert _expanded(["predict", "m.dgm", "*"]) == ["predict", "m.dgm", "*"]


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere the shell expands patterns")
def test_the_command_expands_them(tmp_path):
    for word in "a", "b":
        (tmp_path / f"{word}.txt").write_text(word)
    arguments = ["train", tmp_path / "*.txt", "-o", tmp_path / "m.dgm", "--smoothing", "kneser-ney"]
    subprocess.run([sys.executable, "-m", "dirigram", *arguments], check=True, stdin=subprocess.DEVNULL)
    assert {"a", "b"} <= set(dg.load(tmp_path / "m.dgm").vocabulary)
