"""The job that compiles ahead needs the very kernels that training needs."""

import subprocess
import sys

SCRIPT = """
import sys
import dirigram as dg
from dirigram.smoothing.learned import cases, fitting, network, rule
from dirigram.smoothing.learned.warming import warm_up

def compiled():
    values = [value for module in (cases, fitting, network, rule) for value in vars(module).values()]
    return {(value.__name__, str(each)) for value in values for each in getattr(value, "signatures", ())}

warm_up()
ahead = compiled()
dg.train(sys.argv[1], 3)
print(len(ahead), compiled() - ahead)
"""


def test_training_needs_no_further_kernel_of_the_learned_smoothing(sample_text):
    count, missing = subprocess.check_output([sys.executable, "-c", SCRIPT, sample_text], text=True).split(" ", 1)
    assert int(count) > 5
    assert missing.strip() == "set()"
