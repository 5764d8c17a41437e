"""Checks of the numbers that callers give."""

import operator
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
