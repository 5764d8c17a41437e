"""Keeping a walk over a mapped file within a memory budget."""

import mmap
from typing import Any

import numpy as np


def release(array: np.ndarray) -> None:
    """If the array is mapped read-only from a file, stop holding that file's pages. Reading brings them back."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and owner.readonly and hasattr(owner.obj, "madvise"):
        owner.obj.madvise(mmap.MADV_DONTNEED)
