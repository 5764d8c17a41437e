"""Lines of scores, written by a kernel: Python takes longer to format a number than a model takes to find it."""

from collections.abc import Sequence

import numpy as np

from dirigram.runtime.jit import inlined, kernel
from dirigram.text.vocabulary import spell

_MOST_DIGITS = 15  # a double holds every whole number of this many
_ZERO, _MINUS, _POINT = b"0-."


def numbers_between(
    texts: Sequence[str], before: np.ndarray, values: np.ndarray, after: np.ndarray, decimals: int, infinity: str = ""
) -> bytes:
    """``texts[before[i]]``, ``values[i]`` with a fixed number of decimals, and ``texts[after[i]]``, for every i.

    A value that is not finite is written as `infinity` or, without that, as Python writes it.
    """
    scaled, before = np.rint(values * 10.0**decimals), before.astype(np.int64)
    odd = np.flatnonzero(~(abs(scaled) < 10.0**_MOST_DIGITS))
    spelled = [
        texts[text] + (infinity if infinity and not np.isfinite(value) else f"{value:.{decimals}f}")
        for text, value in zip(before[odd], values[odd], strict=True)
    ]
    before[odd], scaled[odd] = len(texts) + np.arange(len(odd)), np.nan
    blob, offsets = spell([*texts, *spelled])
    lengths = np.diff(offsets)
    out = np.empty(lengths[before].sum() + lengths[after].sum() + (_MOST_DIGITS + 2) * len(values), np.uint8)
    return out[: _write(blob, offsets, before, scaled, after.astype(np.int64), decimals, out)].tobytes()


@inlined
def _put_text(blob: np.ndarray, offsets: np.ndarray, text: int, out: np.ndarray, count: int) -> int:
    for i in range(offsets[text], offsets[text + 1]):
        out[np.uint64(count)] = blob[np.uint64(i)]
        count += 1
    return count


@inlined
def _put_number(scaled: float, decimals: int, out: np.ndarray, count: int) -> int:
    out[count] = _MINUS
    count += scaled < 0
    digits, limit = 1, 10.0
    while digits <= decimals or abs(scaled) >= limit:
        digits, limit = digits + 1, 10 * limit
    rest, ten = np.uint64(abs(scaled)), np.uint64(10)
    for place in range(digits):
        out[np.uint64(count + digits - place - (place >= decimals))] = np.uint64(_ZERO) + rest % ten
        rest //= ten
    out[count + digits - decimals] = _POINT
    return count + digits + 1


@kernel
def _write(
    blob: np.ndarray,
    offsets: np.ndarray,
    before: np.ndarray,
    scaled: np.ndarray,
    after: np.ndarray,
    decimals: int,
    out: np.ndarray,
) -> int:
    """Returns the number of bytes. NaN stands for a number that is already part of the text before it."""
    count = 0
    for i in range(len(scaled)):
        count = _put_text(blob, offsets, before[i], out, count)
        if scaled[i] == scaled[i]:
            count = _put_number(scaled[i], decimals, out, count)
        count = _put_text(blob, offsets, after[i], out, count)
    return count
