"""What only a real process shows: pipes, signals, the locale, a terminal and the imports."""

import gzip
import json
import os
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux devices and signals")

COMMAND = [sys.executable, "-m", "dirigram"]


def start(*arguments, **options):
    options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | options
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **options)


def messages(text):
    return [line for line in text.decode().splitlines() if "compiling" not in line]


def test_help_imports_neither_numba_nor_numpy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert all(name in done.stdout for name in ("train", "score", "tagger", "parser"))
    assert "numpy" not in done.stderr
    assert "numba" not in done.stderr


def test_score_answers_each_line_before_the_next(model, lm):
    with start("score", model) as process:
        for line in "Mary sees", "", "John .":
            process.stdin.write(f"{line}\n".encode())
            process.stdin.flush()
            assert float(process.stdout.readline()) == pytest.approx(lm.score(line), abs=1e-5)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), messages(process.stderr.read())) == (143, ["dirigram: interrupted"])


def test_a_reader_that_leaves_is_no_error(model, tmp_path):
    (tmp_path / "long.txt").write_text("Mary\n" * 500_000)
    with start("score", model, tmp_path / "long.txt") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), messages(process.stderr.read())) == (141, [])


def test_a_full_disk(model):
    with open("/dev/full", "wb") as full, start("sample", model, stdout=full) as process:
        (message,) = messages(process.communicate()[1])
    assert process.returncode == 1
    assert "No space left" in message


def test_utf8_and_gzip_through_pipes_in_the_c_locale(tmp_path):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    path = tmp_path / "мо дель.dgm"
    start("train", "-", "-o", path, env=environment).communicate(gzip.compress("да нет\nb a\n".encode() * 9))
    assert start("predict", path, "да", env=environment).communicate()[0].decode().startswith("нет\t")
    record = '{"текст": "да нет"}\n'.encode()
    scored = start("score", path, "--field", "текст", "--output-field", "пп", env=environment).communicate(record)[0]
    assert list(json.loads(scored))[:2] == ["текст", "пп"]


@pytest.mark.parametrize("descriptor", [0, 1, 2])
def test_a_closed_stream_is_an_empty_one(model, descriptor):
    with start("score", model, preexec_fn=lambda: os.close(descriptor)) as process:
        assert (messages(process.communicate()[1]), process.returncode) == ([], 0)


def test_eval_reads_standard_input(model):
    assert json.loads(start("eval", model, "--json").communicate(b"Mary sees\n")[0])["tokens"] == 3


def test_a_terminal_does_not_obey_tokens(model):
    controller, terminal = os.openpty()
    start("score", model, "--words", stdout=terminal).communicate(b"\x1b[2J\n")
    assert os.read(controller, 1000).startswith(b"<unk>:\\x1b[2J ")
    os.close(controller)
    os.close(terminal)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_model_and_no_temporary_files(tmp_path, number):
    path = tmp_path / "m.dgm"
    path.write_text("old")
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with start("train", "-", "-o", path, "--temp-dir", tmp_path, **default) as process:
        process.stdin.write(b"a b\n" * 100_000)  # more than a pipe holds, so training has begun when this returns
        process.stdin.flush()
        time.sleep(0.1)
        process.send_signal(number)
        assert (process.wait(), messages(process.stderr.read())) == (128 + number, ["dirigram: interrupted"])
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_compiling(sample_text, tmp_path, number):
    (folder := tmp_path / "out").mkdir()
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with start("train", sample_text, "-o", folder / "m.dgm", "--temp-dir", folder, **options) as process:
        assert b"compiling" in process.stderr.readline()
        time.sleep(0.5)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"dirigram: interrupted\n")
    assert not os.listdir(folder)


def test_a_later_run_removes_what_a_killed_one_left_and_spares_a_running_one(tmp_path):
    arguments = "train", "-", "-o", tmp_path / "m.dgm", "--temp-dir", tmp_path, "--smoothing", "kneser-ney"
    with start(*arguments) as running:
        running.stdin.write(b"a b\n" * 100_000)
        (kept,) = os.listdir(tmp_path)
        with start(*arguments) as killed:
            killed.stdin.write(b"a b\n" * 100_000)
            killed.stdin.flush()
            killed.kill()
        assert len(os.listdir(tmp_path)) == 2
        start(*arguments).communicate(b"a b\n")
        assert sorted(os.listdir(tmp_path)) == [kept, "m.dgm"]
        running.communicate()
    assert running.returncode == 0


@pytest.mark.parametrize("path", ["/dev/full", None])
def test_messages_that_cannot_be_written_change_no_exit_status(path, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with open(path or writer, "wb") as messages:
        assert start("info", tmp_path / "missing.dgm", stderr=messages).wait() == 1
        assert start("info", "--no-such-option", stderr=messages).wait() == 2
