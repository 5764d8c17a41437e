"""What commands do to the files that they are given."""

import os
import shutil
from contextvars import Context
from pathlib import Path

import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.lm.model import LanguageModel


@pytest.mark.parametrize(
    "command",
    [
        "train text",
        "train other --validation text",
        "train other --vocabulary text",
        "train other --prior-frequencies text",
        "update a.dgm other text",
        "mix a.dgm --tune text",
        "tagger train text",
        "parser train text",
    ],
)
def test_the_output_is_never_an_input(cli, model, command):
    shutil.copy(model, "a.dgm")
    Path("text").write_text("red\n")
    Path("other").write_text("red fox\n")
    os.link("text", "out.dgm")
    assert "same file as the input text" in cli(*command.split(), "-o", "out.dgm", status=1)
    assert Path("out.dgm").read_text() == "red\n"


def test_an_edit_in_place_does_not_undo_another(cli, model, monkeypatch):
    shutil.copy(model, "a.dgm")
    cli("convert", "a.dgm", "-o", "a.dgm")
    pruned = LanguageModel.pruned

    def overtaken(*arguments, **settings):
        Context().run(dg.train(["okapi"], 1).save, "a.dgm")  # as another job, which knows nothing of this one
        return pruned(*arguments, **settings)

    monkeypatch.setattr(LanguageModel, "pruned", overtaken)
    assert "was replaced after" in cli("prune", "a.dgm", "--order", 2, "-o", "a.dgm", status=1)
    assert "okapi" in dg.load("a.dgm")


def test_arpa_goes_to_standard_output(sample_text, tmp_path, capfdbinary):
    for output in tmp_path / "a.lm", "-":
        assert run(["train", str(sample_text), "--order", "2", "-o", str(output)]) == 0
    assert capfdbinary.readouterr().out == (tmp_path / "a.lm").read_bytes()


def test_an_arpa_file_in_latin_1_is_converted(cli):
    dg.train(["café"], 2).save("a.arpa")
    Path("a.arpa").write_bytes(Path("a.arpa").read_text("utf-8").encode("latin-1"))
    assert "convert --encoding latin-1" in cli("info", "a.arpa", status=1)
    cli("convert", "--encoding", "latin-1", "a.arpa", "-o", "a.dgm")
    assert "café" in dg.load("a.dgm")


def test_other_fields_keep_their_bytes(cli, model):
    others = '"ts":1700000000.123456789 , "big": 1e400, "in": {"perplexity": "\\u00e9,}"}, "text": "Mary"'
    Path("a.jsonl").write_text(f'{{ "perplexity" : 1, {others}}}\n')
    once = cli("score", model, "a.jsonl")
    assert once.startswith(f'{{{others}, "perplexity": ')
    Path("a.jsonl").write_text(once)
    assert cli("score", model, "a.jsonl") == once


def test_one_score_for_each_line(cli, model, lm):
    Path("a.txt").write_bytes(b"Mary\rsees\ndata:" + b"x" * 70_000 + b"\n")
    scores = list(map(float, cli("score", model, "a.txt").split()))
    assert scores == pytest.approx([lm.score("Mary sees"), lm.score("<unk>")])
