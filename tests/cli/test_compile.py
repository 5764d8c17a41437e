"""After `dirigram compile`, nothing is left to compile."""

import json
import os
import subprocess
import sys

# Runs the command and then other work, and prints the kernels that the command did not reach and those new signatures
# that the other work needed. A kernel that only others call is part of their machine code.
PROGRAM = """
import json, pkgutil, sys
from importlib import import_module
import dirigram as dg
from dirigram.cli import run
from dirigram.runtime.fingerprint import _Description
from dirigram.runtime.kernel_cache import KernelCache

names = [module.name for module in pkgutil.walk_packages(dg.__path__, "dirigram.") if "integrations" not in module.name]
values = [value for name in names for value in vars(import_module(name)).values()]
kernels = {value for value in values if isinstance(getattr(value, "_cache", None), KernelCache)}

def signatures():
    return {f"{kernel.__module__}.{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures}

assert run(["compile"]) == 0
compiled, reached = signatures(), _Description()
reached.add([kernel for kernel in kernels if kernel.signatures])
missed = [f"{kernel.__module__}.{kernel.__name__}" for kernel in kernels if kernel.py_func not in reached._numbers]

text, conllu, trees = (f"{sys.argv[1]}/{name}" for name in ("sample.txt", "sample.conllu", "trees.mrg"))
for order in 1, 2, 3, 6, 12:
    for options in {}, {"smoothing": "kneser-ney"}, {"classes": order > 1}, {"output": "m.dgm"}, {"memory": "400M"}:
        lm = dg.train(text, order, **options)
        lm.evaluate(text, adapt=True), lm.score("Mary sees"), lm.predict("Mary"), lm.sample(seed=0)
    lm.updated(text).pruned(threshold=1e-3).save("m.arpa")
    dg.mix([lm, dg.load("m.arpa")])
dg.Tagger.train(conllu).evaluate(conllu), dg.Parser.train(trees).evaluate(trees)
print(json.dumps({"kernels": len(kernels), "missed": sorted(missed), "new": sorted(signatures() - compiled)}))
"""


def test_the_jobs_reach_every_kernel_and_other_work_needs_no_more(sample_text, tmp_path):
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", PROGRAM, sample_text.parent]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | paths)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found.pop("kernels") > 50
    assert found == {"missed": [], "new": []}, "add a job to cli/compile_jobs.py"


def test_kernels_that_cannot_be_kept_are_an_error(cli, tmp_path, monkeypatch):
    from dirigram.cli import compile_jobs
    from dirigram.runtime import kernel_cache
    from dirigram.runtime.jit import kernel

    (tmp_path / "file").touch()
    monkeypatch.setattr(compile_jobs, "JOBS", [lambda folder: kernel(lambda: 1)()])
    monkeypatch.setattr(kernel_cache, "_failures", [])
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "file"))
    assert "name another folder in NUMBA_CACHE_DIR" in cli("compile", status=1)
    monkeypatch.setattr(kernel_cache, "_failures", [])
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "other"))
    cli("compile")
    assert len(list(tmp_path.glob("other/dirigram/*.kernel"))) == 1
