"""Saving loses nothing: not an input, not another job's update, not the old file's mode or owner."""

import gc
import os
import stat

import pytest

import dirigram as dg
from dirigram.errors import InputError
from dirigram.formats.atomic import atomic_path

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, owners and links")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_mode_and_owner_are_kept_throughout(tmp_path, mode):
    (path := tmp_path / "a.dgm").touch()
    path.chmod(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    old = path.stat()
    with atomic_path(path) as temporary:
        during = temporary.stat()
    for status, expected in (during, mode | 0o600), (path.stat(), mode):
        assert (stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid) == (expected, old.st_uid, old.st_gid)


@posix
def test_odd_names(tmp_path):
    lm = dg.train(["red fox"], 2)
    lm.save(long := tmp_path / ("é" * 125 + ".dgm"))
    assert list(tmp_path.iterdir()) == [long]
    (loop := tmp_path / "loop.dgm").symlink_to(loop)
    for path, cause in (loop, "symbolic links"), (tmp_path / ("a" * 300 + ".dgm"), "too long"):
        with pytest.raises(InputError, match=cause):
            lm.save(path)


def test_training_does_not_write_over_its_text(tmp_path):
    (text := tmp_path / "text.lm").write_text("red\nfox\n")
    with open(text) as file:
        for source in text, str(text), ["a hen", text], tmp_path.glob("*"), file:
            with pytest.raises(InputError, match="same file as the input"):
                dg.train(source, 2, output=text)
    for option in "validation", "vocabulary":
        with pytest.raises(InputError, match="same file as the input"):
            dg.train(["red fox"], 2, output=text, **{option: text})
    assert text.read_text() == "red\nfox\n"


def test_the_later_of_two_updates_fails(tmp_path):
    dg.train(["red fox"], 2, output=(path := tmp_path / "a.dgm"))
    first, second = dg.load(path).updated(["hen"]), dg.load(path).updated(["owl"])
    first.save(path)
    with pytest.raises(InputError, match="was replaced after"):
        second.save(path)
    second.save(tmp_path / "b.dgm")
    first.updated(["cat"]).save(path)
    assert {"hen", "cat"} < set(dg.load(path).vocabulary)


def test_saving_a_model_over_its_own_file_is_no_conflict(tmp_path):
    lm = dg.train(["red fox"], 2, output=(path := tmp_path / "a.dgm"))
    lm.save(path)
    lm.updated(["hen"]).save(path)
    assert "hen" in dg.load(path)


def test_a_mapped_model_can_be_replaced(tmp_path):
    old = dg.train(["red fox"], 2, output=(path := tmp_path / "a.dgm"))
    score = old.score("red fox")
    dg.train(["hen"], 2).save(path)
    assert old.score("red fox") == score and "hen" in dg.load(path)
    del old
    gc.collect()
    assert list(tmp_path.iterdir()) == [path]
