"""Scalar helpers of the processes, which handle one outcome at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from dirigram.distributions.checks import as_scalar, as_weights, as_whole
from dirigram.distributions.draws import Seed, generator
from dirigram.errors import InputError


def log_add(a: float, b: float) -> float:
    """log(e^a + e^b), several times faster on two floats than NumPy's."""
    if a < b:
        a, b = b, a
    return a if b == -math.inf else a + math.log1p(math.exp(b - a))


def log_predictive(kept: float, strength: float, log_base: float, total: float) -> float:
    """log((kept + strength · base) / total). The base of a long string may underflow, so it stays a logarithm."""
    log_weight = math.log(strength) + log_base
    return (log_add(math.log(kept), log_weight) if kept > 0 else log_weight) - math.log(total)


def count_outcomes(observations: Iterable[Any] | Mapping[Any, float], name: str) -> dict[Any, float]:
    """The positive counts in a sequence of outcomes, or in a mapping from outcome to count."""
    if isinstance(observations, str | bytes) or not isinstance(observations, Iterable):
        raise InputError(f"{name} must be a list or a mapping to counts; for just one, write [{observations!r:.80}]")
    if not isinstance(observations, Mapping):
        return dict(Counter(observations.tolist() if isinstance(observations, np.ndarray) else observations))
    counts = as_weights(list(observations.values()), "counts").tolist()
    return {outcome: count for outcome, count in zip(observations, counts, strict=True) if count > 0}


def repeat_draws(draw: Callable[[np.random.Generator], Any], size: int | None, random_state: Seed) -> Any:
    """One draw, or a list of `size`."""
    random = generator(random_state)
    if size is None:
        return draw(random)
    return [draw(random) for _ in range(int(as_scalar(as_whole(size, "size"), "size")))]
