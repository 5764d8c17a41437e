"""How much memory a job may use, and how it is shared out."""

import re
from typing import NamedTuple

from dirigram.errors import InputError
from dirigram.runtime.limits import available_memory

MEGABYTE = 10**6
RUNTIME = 190 * MEGABYTE  # Python, NumPy, Numba and the compiled kernels
COMPILER = 180 * MEGABYTE  # what compiling takes in a first run
WORD_BYTES = 160  # a word's spelling, hash slots, counts and probabilities
THREAD_BYTES = 32 * MEGABYTE  # the least that one thread needs for a piece of text or a shard
_COMFORT = 150 * MEGABYTE  # enough for counting and smoothing; a smaller budget sets nothing aside for the compiler
_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as `500M`, `1.5G` or `2GiB`."""
    match = re.fullmatch(r"(\d+(?:\.\d*)?) *(?:([KMGT])(I)?)?B?", str(size).strip().upper())
    if not match:
        raise InputError(f"--memory {size!r} is not a size; write it like 500M or 4G")
    number, unit, binary = match.groups("")
    return int(float(number) * (1024 ** list(_UNITS).index(unit) if binary else _UNITS[unit]))


class Budget(NamedTuple):
    """A cap on the resident memory of one process."""

    total: int
    chosen: bool  # by the user, not from what is available
    aside: int = 0  # bytes that a part of the model holds

    @classmethod
    def of(cls, memory: int | str | None) -> "Budget":
        if memory is None:
            return cls(RUNTIME + max(available_memory() * 3 // 4 - RUNTIME // 2, 2 * THREAD_BYTES), False)
        return cls(parse_size(memory), True)

    def free(self, words: int) -> int:
        """The bytes beside the runtime and a vocabulary of this size."""
        return self.total - RUNTIME - self.aside - words * WORD_BYTES

    def share(self, words: int, compiling: bool = False) -> tuple[int, int]:
        """Bytes for the steps at work and bytes for arrays that wait, beside a vocabulary of this size."""
        free = self.free(words)
        if free < THREAD_BYTES:
            raise self.too_small(
                THREAD_BYTES - free, f"a vocabulary of {words:,} words or more" if words else "this job"
            )
        free -= min(COMPILER, max(free - _COMFORT, 0)) if compiling else 0
        waiting = free // 32 + max(free - 500 * MEGABYTE, 0) // 2
        return free - waiting, waiting

    def too_small(self, missing: int, purpose: str) -> InputError:
        needed = -(-(self.total + missing) // (10 * MEGABYTE)) * 10
        have = f"--memory {self.total / MEGABYTE:.4g}M" if self.chosen else "the memory available"
        return InputError(f"{have} is too small: {purpose} needs at least {needed}M")
