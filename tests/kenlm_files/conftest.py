"""Small models in KenLM's formats, made by KenLM's own programs."""

import random
import subprocess

import pytest

from dirigram.cli import dirigram, run


@pytest.fixture(scope="session")
def sentences():
    """Enough for several blocks of tokens, with words of every length that the hash treats apart."""
    rng = random.Random(0)
    words = [f"{number}{'é' * (number % 11)}" for number in range(400)]
    return [" ".join(words[int(rng.paretovariate(0.5)) % 400] for _ in range(rng.randint(1, 14))) for _ in range(1500)]


@pytest.fixture(scope="session")
def queries(sentences):
    return [*sentences[::10], *sentences[-100:], "", "1é unseen 2éé <unk> <UNK> 1é 1é"]


@pytest.fixture(scope="session")
def arpa_of(sentences, peer, tmp_path_factory):
    """arpa_of(4) is lmplz's 4-gram model of all but the last hundred sentences."""
    folder = tmp_path_factory.mktemp("lmplz")

    def estimate(order):
        if not (path := folder / f"{order}.arpa").exists():
            command = [peer("lmplz"), "-o", str(order), "-S", "50M", "--discount_fallback", "--arpa", path]
            subprocess.run(command, input="\n".join([*sentences[:-100], ""]).encode(), check=True, capture_output=True)
        return path

    return estimate


@pytest.fixture(scope="session")
def built(peer, tmp_path_factory):
    """built(arpa, "-q 8 trie") is what build_binary makes with those options."""

    def build(arpa, options):
        path = tmp_path_factory.mktemp("built") / "model.bin"
        options = options.split() if isinstance(options, str) else options
        subprocess.run([peer("build_binary"), "-S", "20M", *options, arpa, path], check=True, capture_output=True)
        return path

    return build


@pytest.fixture(scope="session")
def real_kenlm():
    return pytest.importorskip("kenlm")


@pytest.fixture(scope="session")
def shims(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shims") / "a folder"
    assert run(["shims", str(folder)]) == 0
    return folder


@pytest.fixture
def run_as(capfdbinary, monkeypatch, tmp_path_factory):
    """run_as("query -n model", stdin) is what that shim writes, in this process. A refusal is an InputError."""

    def call(command, stdin=b""):
        (path := tmp_path_factory.mktemp("stdin") / "text").write_bytes(stdin)
        arguments = command.split() if isinstance(command, str) else map(str, command)
        capfdbinary.readouterr()
        with open(path) as file:
            monkeypatch.setattr("sys.stdin", file)
            dirigram.main(["run-as", *arguments], standalone_mode=False)
        return capfdbinary.readouterr()

    return call
