"""Interrupts in a calling program, and the files that stopped runs leave."""

import os
import signal

import pytest
from numba.extending import overload

from dirigram.runtime.jit import kernel
from dirigram.runtime.temporary import temporary_path


def test_ctrl_c_in_the_compiler_is_not_lost_and_spoils_nothing(tmp_path, monkeypatch):
    class Interrupting:
        def __del__(self):  # as in LLVM's callbacks, Python ignores an exception here
            signal.raise_signal(signal.SIGINT)

    def one(): ...

    @overload(one)
    def _():
        Interrupting()
        return lambda: 1

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    two, handler = kernel(lambda: 2 * one()), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            two()
        assert (two(), signal.getsignal(signal.SIGINT)) == (2, signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, handler)


def test_what_another_machine_left_long_ago_is_named_and_kept(tmp_path):
    names = ["dirigram-00000000-1-0000000a", "dirigram-00000000-1-0000000b", "dirigram-examples"]
    for name in names:
        (tmp_path / name).mkdir()
    for name in names[1:]:
        os.utime(tmp_path / name, (0, 0))
    with pytest.warns(UserWarning, match=names[1]) as caught, temporary_path(tmp_path) as folder:
        folder.mkdir()
        (folder / "file").touch()
    assert (len(caught), sorted(os.listdir(tmp_path))) == (1, names)
