import pytest

import dirigram as dg
from dirigram.cli import run


@pytest.fixture(scope="session")
def lm(sample_text):
    return dg.train(sample_text, order=3)


@pytest.fixture(scope="session")
def model(lm, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "a model.dgm"
    lm.save(path)
    return path


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. Gives its output or, if it must fail, its message."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        found = run(list(map(str, arguments)))
        output, messages = capsys.readouterr()
        assert found == status, messages
        return messages if status else output

    return call
