"""The ids that every vocabulary starts with, and the limits of the engine."""

import numpy as np

BOS, EOS, UNK = 0, 1, 2
MAX_ORDER = 32
NEVER = -99.0  # the log10 that ARPA files give to <s>
NARROW_LIMIT = 1 << 32


def index_dtype(largest: int) -> type[np.unsignedinteger]:
    """The type for node numbers or counts up to `largest`."""
    return np.uint32 if largest < NARROW_LIMIT else np.uint64
