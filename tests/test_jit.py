"""Kernels compile once, again when a kernel that they call changes, and also where no cache can be written."""

import os
import subprocess
import sys

import pytest

CALLEE = "from dirigram.jit import inlined\n\n@inlined\ndef number():\n    return {}\n"
CALLER = """
from callee import number
from dirigram.jit import kernel

@kernel
def twice():
    return 2 * number()

print(twice())
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "caller.py").write_text(CALLER)

    def call(**settings):
        environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | settings
        done = subprocess.run([sys.executable, "-B", tmp_path / "caller.py"], capture_output=True, env=environment)
        assert done.returncode == 0, done.stderr
        return int(done.stdout), b"compiling" in done.stderr

    return call


def test_a_kernel_is_compiled_again_only_after_a_change(run, tmp_path):
    assert [run(), run()] == [(2, True), (2, False)]
    (tmp_path / "callee.py").write_text(CALLEE.format(5))
    assert run() == (10, True)


@pytest.mark.skipif(sys.platform != "linux", reason="uses XDG_CACHE_HOME")
def test_a_read_only_package_caches_in_the_users_folder_or_else_nowhere(run, tmp_path):
    blocked, home = tmp_path / "__pycache__", tmp_path / "home"
    blocked.touch()  # a file in the folder's place stops even root
    assert [run(XDG_CACHE_HOME=str(home)) for _ in range(2)] == [(2, True), (2, False)]
    assert run(XDG_CACHE_HOME=str(blocked)) == (2, True)
