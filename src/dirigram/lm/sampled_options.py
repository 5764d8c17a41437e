"""The options of `train` for `smoothing="pitman-yor"`, checked before any text is read."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from dirigram.checks import in_order, whole_number
from dirigram.errors import InputError
from dirigram.smoothing.sampled.rule import PitmanYor

_RANGES = {"discount": (0, 1, "at least 0 and below 1"), "concentration": (1e-30, 1e30, "from 1e-30 to 1e30")}


def check_sampling(
    smoothing: str, order: int, conflicts: Mapping[str, Any], concentration: Any, **options: Any
) -> PitmanYor | None:
    """The rule to sample, or None for another smoothing. `options` are `sweeps`, `seed` and `discount`, or None."""
    given = {name: value for name, value in options.items() if value is not None}
    if smoothing != PitmanYor.name:
        for name in given:
            raise InputError(f'{name}= (--{name}) is for smoothing="pitman-yor", and {smoothing} samples nothing')
        return None
    for name, is_used in conflicts.items():
        if is_used:
            raise InputError(f'smoothing="pitman-yor" cannot be combined with {name}; use the default, "learned"')
    return PitmanYor(
        whole_number("the number of sweeps", given.get("sweeps", PitmanYor.sweeps), 1),
        whole_number("the seed", given.get("seed", PitmanYor.seed)),
        _for_each_order("discount", options["discount"], order),
        _for_each_order("concentration", concentration, order),
    )


def _for_each_order(name: str, given: Any, order: int) -> tuple[float, ...] | None:
    if given is None:
        return None
    values, (least, limit, span) = in_order(f"{name}s", given), _RANGES[name]
    if len(values) not in (1, order):
        raise InputError(f"give one {name}, or {order} (one for each order, unigrams first), not {len(values)}")
    if not all(isinstance(value, Real) and least <= float(value) < limit for value in values):
        raise InputError(f"a {name} must be a number {span}, not {given!r:.80}")
    return tuple(map(float, values * (order // len(values))))
