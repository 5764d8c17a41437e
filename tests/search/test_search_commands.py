"""`dirigram decode` and `dirigram best-paths`."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest
from decoding import LABELS, noisy_logits

import dirigram as dg
from dirigram.cli import run

SAID = ["mary sees john", "the dog sleeps"]
FRAMES = [noisy_logits(text, np.random.default_rng(0), 9.0) for text in SAID]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dg.train(SAID, 2, smoothing="kneser-ney").save("model.dgm")
    np.savez("set.npz", logp=np.concatenate(FRAMES), lengths=list(map(len, FRAMES)), labels=LABELS, refs=SAID)
    np.save("batch.npy", FRAMES)


@pytest.fixture
def command(capfd):
    def output(line, status=0):
        assert run(line.split()) == status
        return capfd.readouterr()[status > 0].splitlines()

    return output


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({label or "<pad>": column for column, label in enumerate(LABELS)}, indent=1, sort_keys=True),
        json.dumps({"labels": LABELS, "is_bpe": False}),
        "\ufeff" + "\r\n".join(LABELS) + "\r\n\r\n",
        "".join(f"{label} {column}\n" for column, label in enumerate(["<blk>", "▁", *LABELS[2:]])) + " \n",
        "\n".join([*LABELS, " ", "\t", ""]),
        "\n".join(["<pad>", "|", *LABELS[2:], " ", ""]),
    ],
)
def test_files_of_labels(command, tmp_path, content):
    (tmp_path / "labels").write_bytes(content.encode())
    assert command("decode model.dgm batch.npy --labels labels") == SAID


def test_the_last_label_may_be_the_space(command, tmp_path):
    (tmp_path / "labels").write_text("\n".join([LABELS[0], *LABELS[2:], " ", "  ", ""]))
    np.save("moved.npy", np.array(FRAMES)[..., [0, *range(2, len(LABELS)), 1]])
    assert command("decode model.dgm moved.npy --labels labels") == SAID


def test_files_of_frames(command):
    np.savez("named.npz", one=FRAMES[0], two=FRAMES[1])
    np.savez("padded.npz", logp=FRAMES, lengths=[10, 30])
    assert command("decode model.dgm set.npz named.npz padded.npz") == [*SAID, *SAID, "mary", SAID[1]]


def test_tuning_saving_and_scores(command):
    assert float(command("decode model.dgm set.npz --beta 60 --error-rate")[0]) > 0.5
    assert command("decode model.dgm set.npz --beta 60 --tune --error-rate --save folder") == ["0.0000"]
    assert command("decode folder batch.npy") == SAID
    best = dg.CTCDecoder.load("folder").hypotheses(FRAMES[0], 2)[0]
    assert command("decode folder batch.npy -k 2")[0] == f"1\t{best.score:.4f}\t{SAID[0]}"
    [first] = json.loads(command("decode folder batch.npy --json")[0])
    assert (first["lm"], first["words"][0]) == (best.lm, {"text": "mary", "start": 0, "end": 7})


def test_the_case_of_the_labels(command):
    dg.train([text.upper() for text in SAID], 2).save("upper.dgm")
    assert "--case upper" in command("decode upper.dgm set.npz", 1)[0]
    assert command("decode upper.dgm set.npz --case upper --error-rate") == ["0.0000"]


def test_a_stream_answers_each_part_before_the_next_comes(command):
    command("decode model.dgm set.npz --save folder")
    arguments = [sys.executable, "-m", "dirigram", "decode", "folder", "-", "--stream"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for part, text in (FRAMES[0][:14], b"mary se"), (FRAMES[0][14:], b"mary sees john"):
            np.save(buffer := io.BytesIO(), part)
            process.stdin.write(buffer.getvalue())
            process.stdin.flush()
            assert process.stdout.readline().strip() == text
        assert process.communicate()[0].strip() == b"mary sees john"


def test_bad_files_are_refused(command, tmp_path):
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    np.save("nan.npy", FRAMES[0] * np.nan)
    np.savez("short.npz", logp=FRAMES[0], lengths=[3])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "batch.npy").read_bytes()[:-9])
    for name in "objects.npy", "cut.npy", "model.dgm":
        assert f"{name} is not a .npy" in command(f"decode model.dgm set.npz {name}", 1)[0]
    assert "utterance 3: frame 0 holds NaN" in command("decode model.dgm set.npz nan.npy", 1)[0]
    assert "do not fit" in command("decode model.dgm set.npz short.npz", 1)[0]
    assert "--labels" in command("decode model.dgm batch.npy", 1)[0]
    assert "--references" in command("decode model.dgm set.npz batch.npy --tune", 1)[0]


def test_best_paths(command, tmp_path):
    positions = ["mary", [["sees", 2, -0.5], "se"], {"es": -0.1}, ["john"]]
    (tmp_path / "in.jsonl").write_text(f"{json.dumps(positions)}\n\n")
    assert command("best-paths model.dgm in.jsonl") == ["mary sees john", ""]
    score = dg.load("model.dgm").score(SAID[0]) - 0.5
    assert command("best-paths model.dgm in.jsonl -k 2")[0] == f"1\t{score:.4f}\tmary sees john"
    (tmp_path / "in.jsonl").write_text("[]\nmary\n")
    assert "line 2: not JSON" in command("best-paths model.dgm in.jsonl", 1)[0]
