"""Progress bars for long work."""

import sys
import threading
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _Bar(tqdm):
    monitor_interval = 0  # no thread of its own
    _lock = threading.RLock()  # and no lock between processes


def progress(
    iterable: Iterable[Any] | None = None, *, description: str, total: float | None = None, unit: str = "it"
) -> Any:
    """A bar to iterate over, or to use in `with` and `update`. It shows on a terminal or in a notebook, after 0.5 s."""
    shown = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    scaled = unit != "it"
    return _Bar(iterable, description, total, unit=unit, unit_scale=scaled, delay=0.5, leave=False, disable=not shown)
