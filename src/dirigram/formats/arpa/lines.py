"""The n-gram lines of an ARPA file, put together from words and numbers.

A field is held in a cell of two 64-bit numbers: up to 15 bytes of text, then its length. Copying a whole cell and
moving on by that length needs no branch, and lengths vary at random.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import NEVER
from dirigram.runtime.intrinsics import leading_zeros, load_eight, store_eight
from dirigram.runtime.jit import inlined, kernel, prefetch
from dirigram.tables.trie import frozen
from dirigram.text.encoding import NEWLINE, SPACE, TAB
from dirigram.text.vocabulary import Vocabulary

_MINUS, _POINT = b"-."
_ZEROS = np.uint64(0x3030303030303030)
_LARGEST = 999.0  # of a log10; a double cannot hold a probability that small
_NUMBER_BYTES = 14  # -999.12345678 and a separator
_CELL = 16  # bytes; it is also the length in the cell of any word that does not fit
_AHEAD = 16  # lines between a prefetch and its use


class Spellings(NamedTuple):
    cells: np.ndarray  # [word, 2]
    lengths: np.ndarray
    blob: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> "Spellings":
        blob, offsets = np.pad(vocabulary.blob, (0, _CELL)), vocabulary.offsets  # copies run past a word's end
        lengths = np.diff(offsets).astype(np.uint32)
        cells = np.lib.stride_tricks.sliding_window_view(blob, _CELL)[offsets[:-1]]
        cells[:, -1] = np.minimum(lengths, _CELL)
        return cls(*map(frozen, (cells.view(np.uint64), lengths, blob, offsets)))


def room_for(columns: np.ndarray, spellings: Spellings) -> int:
    """The most bytes that `format_lines` needs for these n-grams."""
    order, lines = columns.shape
    return _spelled_size(columns.ravel(), spellings.lengths) + lines * (order + 2 * _NUMBER_BYTES) + _CELL


def number_cells(values: np.ndarray, most: float) -> np.ndarray:
    """The cells of some logarithms, none of them spelled as more than `most`."""
    cells = np.empty((2, len(values)), np.uint64)
    _spell_numbers(frozen(values), most, *cells)
    return cells


def format_lines(
    columns: np.ndarray, before: np.ndarray, after: np.ndarray, spellings: Spellings, room: int
) -> np.ndarray:
    """One line for each n-gram, between two cells, of which either may be absent. `columns[k]` holds the k-th words."""
    text = np.empty(room, np.uint8)
    return text[: _join(columns, before, after, spellings.cells, spellings.blob, spellings.offsets, text)]


@kernel
def _spelled_size(words: np.ndarray, lengths: np.ndarray) -> int:
    size = 0
    for place in range(len(words)):
        size += lengths[words[place]]
    return size


@inlined
def _hundred_millionths(size: float) -> float:
    """Rounded to 6 or 7 decimals if those give the same float32 back, and else to 8."""
    eight, seven, six = np.rint(size * 1e8), np.rint(size * 1e7) * 1e1, np.rint(size * 1e6) * 1e2
    return six if np.float32(six * 1e-8) == size else seven if np.float32(seven * 1e-8) == size else eight


@inlined
def _digit_bytes(number: np.uint64) -> np.uint64:
    """The eight digits of a number, one to a byte, by halving three times within a register."""
    high = number * np.uint64(109951163) >> np.uint64(40)  # over 10,000
    parts = high | (number - high * np.uint64(10000)) << np.uint64(32)
    high = (parts * np.uint64(10486) >> np.uint64(20)) & np.uint64(0x0000007F0000007F)  # each half over 100
    parts = high | (parts - high * np.uint64(100)) << np.uint64(16)
    high = (parts * np.uint64(103) >> np.uint64(10)) & np.uint64(0x000F000F000F000F)  # each quarter over 10
    return high | (parts - high * np.uint64(10)) << np.uint64(8)


@kernel
def _spell_numbers(values: np.ndarray, most: float, low: np.ndarray, high: np.ndarray) -> None:
    """Both halves of each number's cell: a finite decimal with no trailing zeros. The loop compiles to vector code."""
    byte = np.uint64(8)
    for place in range(len(values)):
        value = min(np.float64(values[place]), most)
        units = _hundred_millionths(abs(value) if abs(value) <= _LARGEST else -NEVER)
        whole = np.floor(units / 1e8)
        decimals = _digit_bytes(np.uint64(np.int32(units - whole * 1e8)))
        width = byte * np.uint64(1 + (whole >= 10) + (whole >= 100))  # in bits, of what stands before the decimals
        head = (_digit_bytes(np.uint64(np.int32(whole))) | _ZEROS) >> (np.uint64(64) - width)
        head, width = head | np.uint64(_POINT) << width, width + byte
        if (units > 0) & (not value > 0):
            head, width = head << byte | np.uint64(_MINUS), width + byte
        bits = width + np.uint64(71) - leading_zeros(decimals) if decimals else width - byte
        low[place] = head | (decimals | _ZEROS) << width
        high[place] = (decimals | _ZEROS) >> (np.uint64(64) - width) | bits >> np.uint64(3) << np.uint64(56)


@inlined
def _put_cell(text: np.ndarray, end: int, low: np.uint64, high: np.uint64) -> Any:
    store_eight(text, end, low)
    store_eight(text, end + 8, high)
    return end + np.int64(high >> np.uint64(56))


@inlined
def _put(text: np.ndarray, end: int, byte: int) -> int:
    text[np.uint64(end)] = byte
    return end + 1


@kernel(_nrt=False)
def _join(
    columns: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    cells: np.ndarray,
    blob: np.ndarray,
    offsets: np.ndarray,
    text: np.ndarray,
) -> int:
    """Returns the number of bytes."""
    order, lines = columns.shape
    end = 0
    for line in range(lines):
        soon = np.uint64(min(line + _AHEAD, lines - 1))
        if before.shape[1]:
            end = _put(text, _put_cell(text, end, before[0, line], before[1, line]), TAB)
        for column in range(order):
            prefetch(cells, 2 * columns[column, soon])
            word, start = columns[column, line], end
            end = _put_cell(text, end, cells[word, 0], cells[word, 1])
            if end - start == _CELL:
                end = start + offsets[word + 1] - offsets[word]
                for place in range(start + 8, end, 8):
                    store_eight(text, place, load_eight(blob, offsets[word] + place - start))
            end = _put(text, end, SPACE)
        if after.shape[1]:
            end = _put_cell(text, _put(text, end - 1, TAB), after[0, line], after[1, line]) + 1
        _put(text, end - 1, NEWLINE)
    return end
