"""A kernel compiles once, again only when something that it reaches changes, and whatever state the cache is in."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from types import ModuleType

import numba
import pytest

import dirigram
from dirigram.runtime import kernel_cache
from dirigram.runtime.fingerprint import NoFingerprint, fingerprint
from dirigram.runtime.jit import kernel

SOURCE = '''
from typing import NamedTuple
import numpy as np
from numba import types
from numba.extending import overload
from dirigram.runtime.jit import inlined, intrinsic, kernel

CONSTANT, TABLE, UNUSED = 1, np.array([2, 3]), 4

class Pair(NamedTuple):
    left: int
    right: int

@intrinsic
def five(_):
    return types.int64(), lambda context, *rest: context.get_constant(types.int64, 5)

def six(): ...

@overload(six)
def _six():
    return lambda: 6

@inlined
def helper(step=7):
    return step + CONSTANT + TABLE[0]

def adding(amount):
    return kernel(lambda: amount)

eight = adding(8)

@kernel(fastmath=False)
def total():
    """Everything added."""
    return helper() + five() + six() + eight() + Pair(9, 0).left + other.TEN
'''
PROGRAM = """
from dirigram.runtime.jit import kernel

@kernel
def number():
    return {}

@kernel
def twice(function):
    return 2 * function()

print(twice(number), twice(number))
"""
modules = []  # kept alive, as imported modules are


def name_of(source, ten=10, path="a.py", types=(), processor=("a",)):
    modules.extend([module := ModuleType("example"), other := ModuleType("other")])
    module.other, other.TEN = other, ten
    exec(compile(source, path, "exec"), vars(module))
    return fingerprint(module.total, types, processor)


@pytest.mark.parametrize(
    "change",
    [
        ("= 1,", "= 1.0,"),
        ("[2, 3]", "[0, 3]"),
        ("int64, 5", "int64, 0"),
        ("lambda: 6", "lambda: 0"),
        ("step=7", "step=0"),
        ("step +", "step -"),
        ("adding(8)", "adding(0)"),
        ("left: int\n    right", "right: int\n    left"),
        ("fastmath=False", "fastmath=True"),
    ],
)
def test_the_name_changes_with_all_that_a_kernel_reaches(change):
    assert name_of(SOURCE.replace(*change)) != name_of(SOURCE)


def test_the_name_changes_with_other_modules_types_and_the_machine(monkeypatch):
    names = [name_of(SOURCE, **other) for other in ({}, {"ten": 0}, {"types": (numba.int8,)}, {"processor": ("b",)})]
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", not numba.config.BOUNDSCHECK)
    assert len({*names, name_of(SOURCE)}) == 5


def test_the_name_ignores_paths_lines_docstrings_and_other_code():
    edited = "\n\n" + SOURCE.replace("), 4", "), 0").replace("Everything added", "The sum")
    assert name_of(edited, path="elsewhere/b.py") == name_of(SOURCE)


def test_code_is_not_kept_after_a_constant_changed_in_the_running_process():
    name_of(SOURCE)
    modules[-2].CONSTANT = 0
    with pytest.raises(NoFingerprint, match="CONSTANT"):
        fingerprint(modules[-2].total, (), ())


def test_every_kernel_of_the_package_has_a_name():
    found = [module.name for module in pkgutil.walk_packages(dirigram.__path__, "dirigram.")]
    values = [value for name in found if "integrations" not in name for value in vars(import_module(name)).values()]
    kernels = {value for value in values if isinstance(value, type(kernel(lambda: 0)))}
    assert len({fingerprint(each, (), ()) for each in kernels}) == len(kernels) > 100


def test_checkouts_share_a_folder_and_damage_costs_only_a_compilation(tmp_path):
    def run(checkout, number, cache=tmp_path):
        (program := tmp_path / f"{checkout}.py").write_text(PROGRAM.format(number))
        done = subprocess.run(
            [sys.executable, program], capture_output=True, env=os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout.split()[1]), b"compiling" in done.stderr

    assert [run("a", 1), run("b", 1), run("a", 5), run("a", 1)] == [(2, True), (2, False), (10, True), (2, False)]
    for path in tmp_path.glob("dirigram/*"):
        path.write_bytes(path.read_bytes()[:-1] if "twice" in path.name else b"")
    assert [run("a", 1), run("a", 1)] == [(2, True), (2, False)]
    assert run("a", 1, cache=tmp_path / "a.py") == (2, True)  # a file in the folder's place stops even root


def test_a_folder_that_cannot_be_written_gives_way_to_the_next(tmp_path, monkeypatch):
    (tmp_path / "blocked").touch()
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path / "blocked", tmp_path / "home"])
    kernel_cache._write("a.kernel", b"code")
    assert kernel_cache._read("a.kernel") == b"code"
    (tmp_path / "home/a.kernel").rename(tmp_path / "home/b.kernel")
    assert kernel_cache._read("b.kernel") is None


@pytest.mark.skipif(os.name == "nt", reason="sets times of access, which Wine does not keep")
def test_a_full_folder_loses_the_kernels_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path])
    monkeypatch.setattr(kernel_cache, "FOLDER_BYTES", 2500)
    (tmp_path / "notes").write_bytes(bytes(5000))
    for name, used in ("a", 2), ("b", 1), ("c", 3):
        kernel_cache._write(f"{name}.kernel", bytes(1000))
        os.utime(tmp_path / f"{name}.kernel", (used, 0))
    assert sorted(os.listdir(tmp_path)) == ["a.kernel", "c.kernel", "notes"]
