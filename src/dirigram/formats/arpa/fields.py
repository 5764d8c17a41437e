"""The n-gram lines of an ARPA file, split into numbers and words."""

import math
from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import NEVER
from dirigram.runtime.intrinsics import bytes_between, load_eight, lowest_bit
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.text.encoding import NEWLINE, SPACE, TAB
from dirigram.text.word_table import find_words

ROUNDING = 1e-4  # some toolkits round the log10 of a probability near 1 to just above 0
LARGEST_BACKOFF = 100.0  # 99 stands for infinity in some files

_MINUS, _PLUS, _POINT, _ZERO, _E, _I, _N, _F = b"-+.0einf"
_LOWER_CASE = 32
_LARGEST = 1e30
_POWERS = 10.0 ** np.arange(23)  # those that a double holds exactly


class ArpaFields(NamedTuple):
    """The entries in a run of lines. The words of entry i are at places `i * order` onwards of `starts` and `ends`."""

    lines: np.ndarray  # counted from 0
    logp: np.ndarray
    backoff: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def split_fields(data: np.ndarray, order: int) -> tuple[ArpaFields, int, bool]:
    """Split lines that each end in a line feed. Also says how many lines are sound, and whether that is all of them.

    Only spaces and tabs separate fields: `lmplz` leaves form feeds and the like inside its words.
    """
    most = int(np.count_nonzero(data == NEWLINE))
    room = min(most, len(data) // (2 * order + 2)) + 1
    fields = ArpaFields(
        np.empty(room, np.int32), *np.empty((2, room), np.float32), *np.empty((2, room * order), np.int64)
    )
    count, sound = _split(data, find_separators(data), order, *fields)
    entries, words = (array[:count] for array in fields[:3]), (array[: count * order] for array in fields[3:])
    return ArpaFields(*entries, *words), sound, sound == most


def find_separators(data: np.ndarray) -> np.ndarray:
    """The places of the spaces, tabs and line feeds."""
    separators = np.empty(len(data) + 16, np.uint32)
    return separators[: _find_separators(data, separators)]


def explain(line: bytes, order: int) -> str:
    """What is wrong with a line that `split_fields` stopped at."""
    fields = [field for field in line.replace(b"\t", b" ").split(b" ") if field]
    if not order + 1 <= len(fields) <= order + 2:
        return f"expected a log probability, {order} word{'s' * (order > 1)} and perhaps a back-off, not {quote(line)}"
    logp = _number(np.frombuffer(fields[0], np.uint8))
    if math.isnan(logp):
        return f"the log probability {quote(fields[0])} is not a finite number"
    if logp > ROUNDING:
        return f"the log probability {quote(fields[0])} is positive, which makes a probability above 1"
    return f"the back-off {quote(fields[-1])} is not a finite number up to 100, or the line has a word too many"


def quote(text: bytes) -> str:
    return repr(text[:80].decode(errors="backslashreplace") + "..." * (len(text) > 80))


@kernel
def look_up(vocabulary: int, text: int, size: int, starts: np.ndarray, ends: np.ndarray, ids: np.ndarray) -> None:
    """`find_words` on an address, which shares its compiled form with the reading of text."""
    find_words(vocabulary, array_at(text, size, np.uint8), starts, ends, ids)


@kernel
def _find_separators(data: np.ndarray, places: np.ndarray) -> np.int64:
    """Separators are read off bit masks, four at a time, because a branch on each byte is often mispredicted."""
    count = np.uint64(0)
    whole = len(data) // 64 * 64
    for start in range(0, whole, 64):
        bits = bytes_between(data, start, TAB, NEWLINE) | bytes_between(data, start, SPACE, SPACE)
        while bits:
            for _ in range(4):
                places[count] = start + lowest_bit(bits)
                count += np.uint64(bits != 0)
                bits &= bits - np.uint64(1)
    for place in range(whole, len(data)):
        places[count] = place
        count += np.uint64((data[place] == SPACE) | (data[place] == TAB) | (data[place] == NEWLINE))
    return np.int64(count)


@inlined
def _byte(data: np.ndarray, place: int) -> Any:
    return np.int64(data[np.uint64(place)])


@inlined
def _eight_digits(data: np.ndarray, start: int, count: int) -> Any:
    """The value of one to eight digits, or -1, worked out in one register by joining neighbours three times."""
    digits = (load_eight(data, start) ^ np.uint64(0x3030303030303030)) << np.uint64(64 - 8 * count)
    if (digits | (digits + np.uint64(0x7676767676767676))) & np.uint64(0x8080808080808080):
        return -1
    digits = (digits * np.uint64(10) + (digits >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
    digits = (digits * np.uint64(100) + (digits >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64((digits * np.uint64(10000) + (digits >> np.uint64(32))) & np.uint64(0xFFFFFFFF))


@inlined
def _usual_number(data: np.ndarray, start: int, end: int) -> float:
    """A number of the form -d.ddd with up to 16 decimals, as nearly all are, or else NaN."""
    decimals = end - start - 3
    if not 0 < decimals <= 16 or end + 8 > len(data):
        return 0.0 if end - start == 1 and _byte(data, start) == _ZERO else math.nan
    units, head = _byte(data, start + 1) - _ZERO, min(decimals, 8)
    first = _eight_digits(data, start + 3, head)
    rest = _eight_digits(data, start + 11, decimals - 8) if decimals > 8 else 0
    if (
        (_byte(data, start) != _MINUS)
        | (_byte(data, start + 2) != _POINT)
        | (np.uint64(units) > 9)
        | (first | rest < 0)
    ):
        return math.nan
    return -(units + (first * _POWERS[decimals - head] + rest) / _POWERS[decimals])


@kernel(_nrt=False)
def _number(text: np.ndarray) -> float:
    """Any decimal number of a sane size, with NEVER for minus infinity, or else NaN."""
    sign = -1.0 if text[0] == _MINUS else 1.0
    place = np.int64(text[0] == _MINUS or text[0] == _PLUS)
    if sign < 0 and len(text) in (4, 9) and text[1] | _LOWER_CASE == _I:  # -inf or -Infinity
        return NEVER if text[2] | _LOWER_CASE == _N and text[3] | _LOWER_CASE == _F else math.nan
    value, digits, decimals, after_point = 0.0, 0, 0, False
    while place < len(text) and text[place] | _LOWER_CASE != _E:
        if text[place] == _POINT and not after_point:
            after_point = True
        elif _ZERO <= text[place] <= _ZERO + 9:
            value, digits, decimals = 10 * value + (text[place] - _ZERO), digits + 1, decimals + after_point
        else:
            return math.nan
        place += 1
    exponent = 0.0
    if place < len(text):
        first = place + 1 + (place + 2 < len(text) and (text[place + 1] == _MINUS or text[place + 1] == _PLUS))
        if first == len(text):
            return math.nan
        for digit in range(first, len(text)):
            exponent = 10 * exponent + (text[digit] - _ZERO) if _ZERO <= text[digit] <= _ZERO + 9 else math.nan
        exponent = -exponent if text[place + 1] == _MINUS else exponent
    value *= 10.0 ** (exponent - decimals)
    return sign * value if digits and value < _LARGEST else math.nan


@inlined
def _read_number(data: np.ndarray, start: int, end: int) -> float:
    value = _usual_number(data, start, end)
    return _number(data[start:end]) if math.isnan(value) else value


@kernel(_nrt=False)
def _split(
    data: np.ndarray,
    separators: np.ndarray,
    order: int,
    lines: np.ndarray,
    logp: np.ndarray,
    backoff: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> tuple[int, int]:
    """Returns the number of entries and the number of lines before the first unsound one."""
    count = line = field = start = 0
    for separator in separators:
        end, entry = np.int64(separator), np.uint64(count)
        if end > start:
            if 0 < field <= order:
                word = np.uint64(count * order + field - 1)
                starts[word], ends[word] = start, end
            else:
                value = _read_number(data, start, end)
                if field > order + 1 or not value <= (LARGEST_BACKOFF if field else ROUNDING):
                    break
                if field == 0:
                    lines[entry], logp[entry], backoff[entry] = line, min(value, 0.0), 0
                else:
                    backoff[entry] = value
            field += 1
        start = int(end) + 1
        if _byte(data, end) == NEWLINE:
            if 0 < field <= order:
                break
            count, line, field = count + (field > 0), line + 1, 0
    return count, line
