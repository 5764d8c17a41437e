"""Progress bars for long work."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any


class _Silent:
    """Stands in for a bar off a terminal, where importing tqdm would only cost time."""

    def __init__(self, iterable: Iterable[Any]) -> None:
        self._iterable = iterable

    def __iter__(self) -> Iterator[Any]:
        return iter(self._iterable)

    def __enter__(self) -> "_Silent":
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def update(self, amount: float = 1) -> None:
        pass


def progress(
    iterable: Iterable[Any] | None = None, *, description: str, total: float | None = None, unit: str = "it"
) -> Any:
    """A bar to iterate over, or to use in `with` and `update`. It shows on a terminal, once work has taken 0.5 s."""
    if sys.stderr is None or not sys.stderr.isatty():
        return _Silent(() if iterable is None else iterable)
    from tqdm import tqdm

    return tqdm(iterable, desc=description, total=total, unit=unit, unit_scale=unit != "it", delay=0.5, leave=False)
