"""Checks of the numbers and lists that callers give."""

import operator
from collections.abc import Iterable, Mapping, Set
from typing import Any

from dirigram.errors import InputError


def whole_number(name: str, value: Any, least: int = 0, most: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = least - 1
    if isinstance(value, bool) or number < least or (most is not None and number > most):
        span = f"{least} or more" if most is None else f"from {least} to {most}"
        raise InputError(f"{name} must be a whole number, {span}, not {value!r}")
    return number


def check_flags(**flags: Any) -> None:
    for name, flag in flags.items():
        if flag not in (True, False):
            raise InputError(f"{name} is True or False, not {flag!r:.80}")


def in_order(name: str, value: Any) -> list[Any]:
    """One value or several, as a list. A mapping would give its keys, and a set has no order."""
    if isinstance(value, Mapping | Set):
        raise InputError(f"give the {name} as a list, not as a {type(value).__name__}")
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Iterable) else [value]
