import os
import subprocess
import sys

import dirigram as dg

PROGRAM = """
import sys
import dirigram as dg
dg.load(sys.argv[1]).evaluate(sys.argv[2])
print("numba.np.arrayobj" in sys.modules)
"""


def test_scoring_with_cached_kernels_spares_a_slow_import(sample_text, tmp_path):
    dg.train(sample_text, 2, "kneser-ney").save(tmp_path / "lm.dgm")
    command = [sys.executable, "-c", PROGRAM, tmp_path / "lm.dgm", sample_text]
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    runs = [subprocess.run(command, capture_output=True, text=True, env=os.environ | paths) for _ in range(2)]
    assert runs[1].stdout == "False\n"
