"""The kernel that writes scores, against Python's own formatting."""

import math

import numpy as np
import pytest

from dirigram.formats.scores import numbers_between


@pytest.mark.parametrize("decimals", [4, 6])
def test_numbers_are_written_as_python_writes_them(decimals):
    random = np.random.default_rng(0)
    edges = [0, 1, -10, 9.9999999, 1e-4, 999_999_999, 1e11, -1e30, math.inf, -math.inf, math.nan]
    values = np.append(random.choice([-1, 1], 2000) * 10 ** random.uniform(-3, 6, 2000), edges)
    texts = ["", "é ", "%s", "\n"]
    before, after = random.integers(len(texts), size=(2, len(values)))
    expected = "".join(f"{texts[b]}{v:.{decimals}f}{texts[a]}" for b, v, a in zip(before, values, after, strict=True))
    assert numbers_between(texts, before, values, after, decimals).decode() == expected


def test_json_has_no_infinity_and_zero_no_sign():
    places = np.zeros(3, int)
    assert numbers_between(["|"], places, np.array([math.inf, -1e-9, 2]), places, 1, "null") == b"|null||0.0||2.0|"
