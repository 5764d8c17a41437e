"""Fixtures for the tests that need real corpora or peer programs. Without those, the tests skip."""

import lzma
import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("DIRIGRAM_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the corpora; set DIRIGRAM_DATA")
    return folder


@pytest.fixture(scope="session")
def corpus(shared_data, tmp_path_factory):
    """corpus("ptb/train.txt") is that file, decompressed."""
    folder = tmp_path_factory.mktemp("corpora")

    def plain(name):
        path = folder / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(lzma.decompress((shared_data / f"{name}.xz").read_bytes()))
        return path

    return plain


@pytest.fixture(scope="session")
def peer():
    """peer("lmplz") is the path of that program."""

    def find(name):
        return shutil.which(name, path=ROOT / ".peers" / "bin") or shutil.which(name) or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(scope="session")
def sample_text():
    return ROOT / "examples" / "sample.txt"


@pytest.fixture(scope="session")
def manual_lines():
    """Real English that every Python has: the paragraphs of its language reference, each once, shuffled."""
    from pydoc_data.topics import topics

    lines = sorted({" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")} - {""})
    random.Random(0).shuffle(lines)
    return lines
