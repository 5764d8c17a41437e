"""Kernels that turn lines of space-separated tokens into a stream of ids, ``<s> w w </s> <s> w </s> ...``."""

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.runtime.intrinsics import bytes_between, lowest_bit, stack_address
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.text.word_table import HEADER_SIZE, MISSING, SIZE, WORD_ROOM, find_words

# Text is taken a window at a time, so that the positions of its tokens stay in the first-level cache.
_WINDOW = 2048
WINDOW_TOKENS = _WINDOW // 2 + 2
_WINDOW_LINES = _WINDOW + 2
_ONE = np.uint64(1)

TAB, NEWLINE, RETURN, SPACE = 9, 10, 13, 32


@inlined
def is_space(byte: int) -> bool:
    return (byte == SPACE) | ((byte >= TAB) & (byte <= RETURN))


@inlined
def _classify(data: np.ndarray, position: int, stop: int) -> tuple[np.uint64, np.uint64]:
    """One bit for each of 64 bytes: those inside tokens, and the line ends. Bytes from `stop` on are neither."""
    if position + 64 <= len(data):
        inside = ~(bytes_between(data, position, TAB, RETURN) | bytes_between(data, position, SPACE, SPACE))
        wanted = ~np.uint64(0) if position + 64 <= stop else (_ONE << np.uint64(stop - position)) - _ONE
        return inside & wanted, bytes_between(data, position, NEWLINE, NEWLINE) & wanted
    inside = newlines = np.uint64(0)
    for i in range(stop - position):
        inside |= np.uint64(not is_space(data[position + i])) << np.uint64(i)
        newlines |= np.uint64(data[position + i] == NEWLINE) << np.uint64(i)
    return inside, newlines


@inlined
def find_tokens(
    data: np.ndarray, start: int, stop: int, starts: np.ndarray, ends: np.ndarray, line_ends: np.ndarray
) -> tuple[np.int64, np.int64]:
    """Note where the tokens and lines of ``data[start:stop]`` lie, and return how many there are of each.

    Edges are read off bit masks, because a branch on each byte is mispredicted at every token.
    """
    tokens = closed = lines = carry = np.uint64(0)
    for position in range(start, stop + 1, 64):
        inside, newlines = _classify(data, position, stop)
        before = inside << _ONE | carry
        carry = inside >> np.uint64(63)
        opening, closing = inside & ~before, before & ~inside
        while opening | closing:
            starts[tokens], ends[closed] = position + lowest_bit(opening), position + lowest_bit(closing)
            tokens += np.uint64(opening != 0)
            closed += np.uint64(closing != 0)
            opening &= opening - _ONE
            closing &= closing - _ONE
        while newlines:
            line_ends[lines] = position + lowest_bit(newlines)
            lines += _ONE
            newlines &= newlines - _ONE
    return np.int64(tokens), np.int64(lines)


@inlined
def _end_sentence(out: np.ndarray, count: int, keep_blank: bool) -> int:
    """Close the open sentence, whether or not the text wrote its ``</s>``, and open the next."""
    while out[count - 1] == EOS:
        count -= 1
    if out[count - 1] == BOS and not keep_blank:
        return count
    out[count], out[count + 1] = EOS, BOS
    return count + 2


@kernel
def encode_from(
    address: int, text: int, size: int, position: int, out: np.ndarray, count: int, keep_blank: bool, learn: bool
) -> tuple[int, int, int]:
    """Encode the `size` bytes at address `text`, from `position`, into `out`, of which `count` are written.

    Returns the new position and count, and how many ``<s>`` and ``</s>`` inside a line became ``<unk>``. With `learn`
    it stops early when the table could fill up, so that the caller can enlarge it and call again.
    """
    data, header = array_at(text, size, np.uint8), array_at(address, HEADER_SIZE, np.int64)
    starts, ends = stack_address(WINDOW_TOKENS), stack_address(WINDOW_TOKENS)
    token_starts, token_ends = array_at(starts, WINDOW_TOKENS, np.int64), array_at(ends, WINDOW_TOKENS, np.int64)
    line_ends = array_at(stack_address(_WINDOW_LINES), _WINDOW_LINES, np.int64)
    ids = array_at(stack_address(WINDOW_TOKENS), WINDOW_TOKENS, np.uint32)
    strays = 0
    if count == 0:
        out[0], count = BOS, 1
    while position < size:
        if learn and header[WORD_ROOM] - header[SIZE] < min(WINDOW_TOKENS, size):
            return position, count, strays
        stop = min(position + _WINDOW, size)
        while stop < size and not is_space(data[stop]):
            stop += 1
        tokens, lines = find_tokens(data, position, stop, token_starts, token_ends, line_ends)
        find_words(address, data, array_at(starts, tokens, np.int64), token_ends, ids)
        token_starts[tokens] = line_ends[lines] = stop
        token = np.uint64(0)
        for line in range(lines + 1):
            line_end, previous = line_ends[line], out[count - 1]
            while token_starts[token] < line_end:
                word = np.uint32(UNK) if ids[token] == MISSING else ids[token]
                token += _ONE
                if word == BOS or (previous == EOS and word != EOS):
                    if previous == BOS:
                        continue
                    back = count - 1
                    while out[back] == EOS:
                        out[back] = UNK
                        back -= 1
                    strays += count - 1 - back + (word == BOS)
                    word = np.uint32(UNK) if word == BOS else word
                out[np.uint64(count)] = previous = word
                count += 1
            if line < lines or (stop == size and data[size - 1] != NEWLINE):
                count = _end_sentence(out, count, keep_blank)
        position = stop
    return position, count - 1, strays  # the last <s> opens no sentence


def id_capacity(size: int) -> int:
    """How many ids the encoding of `size` bytes may need room for."""
    return 2 * size + 2


@inlined
def encode_into(address: int, data: np.ndarray, out: np.ndarray, keep_blank: bool) -> int:
    """`Vocabulary.encode` for kernels. Returns the number of ids, or -1 if `out` is shorter than `id_capacity`."""
    if len(out) < 2 * len(data) + 2:
        return -1
    text, zero = np.int64(data.ctypes.data), np.int64(0)
    return encode_from(address, text, len(data), zero, out, zero, np.bool_(keep_blank), np.bool_(False))[1]


@kernel
def count_ids(ids: np.ndarray, counts: np.ndarray) -> None:
    """`numpy.bincount` without its copy to int64 and without the interpreter lock."""
    for i in range(len(ids)):
        counts[ids[i]] += 1
