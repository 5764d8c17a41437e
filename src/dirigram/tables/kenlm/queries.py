"""The kernels of a KenLM table. Back-offs are added in KenLM's order, so that the scores have the same bits."""

from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import BOS, MAX_ORDER
from dirigram.runtime.intrinsics import stack_address
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch, select
from dirigram.tables.kenlm import packed, probing
from dirigram.tables.kenlm.record import DAMAGED, NOT_EXTENDED, File, as_float, file_id, level_of, view
from dirigram.tables.table import ABSENT

_BLOCK = 256  # tokens searched together
_ROW = _BLOCK + 8  # not a power of two, or all rows would compete for the same lines of the cache
_BLOCK_WORDS, _VALUE_WORDS = 8 * _ROW, MAX_ORDER * _ROW


class Block(NamedTuple):
    """The searches for one order's n-grams in a block of tokens.

    A format's `extend` fills in those that it finds, leaves just them in `tokens`, and returns their number.
    """

    tokens: np.ndarray  # the places in the block at which a search is on; the next six arrays are by place
    word: np.ndarray  # the file's id
    node: np.ndarray  # the key of the longest n-gram found so far or, in a trie, its first child
    size: np.ndarray  # 0 if no longer n-gram ends with that one; in a trie, its number of children
    low: np.ndarray  # these four are scratch space
    high: np.ndarray
    pivot: np.ndarray
    active: np.ndarray
    logp: np.ndarray  # the bits of two float32, for the n-gram of this order
    backoff: np.ndarray


@inlined
def _value(values: int, row: int, token: int) -> Any:
    """Row 2k - 2 has the probabilities of the k-grams, and the next row their back-offs."""
    return array_at(values, 2 * _VALUE_WORDS, np.float32)[np.uint64(row * _ROW + token)]


@inlined
def _block(work: int, values: int, order: int) -> Block:
    def row(number: int) -> np.ndarray:
        return array_at(work + 8 * _ROW * number, _ROW, np.int64)

    start = values + 8 * _ROW * (order - 1)
    logp, backoff = array_at(start, _ROW, np.uint32), array_at(start + 4 * _ROW, _ROW, np.uint32)
    return Block(row(0), row(1), row(2), row(3), row(4), row(5), row(6), row(7), logp, backoff)


@inlined
def _unigram(file: File, word: int) -> tuple[int, int, int, int]:
    return packed.unigram(file, word) if file.is_trie else probing.unigram(file, word)


@inlined
def _extend(address: int, order: int, block: Block, count: int) -> int:
    if view(address).is_trie:
        return packed.extend(address, order, block, count)
    return probing.extend(address, order, block, count)


@kernel(no_cpython_wrapper=True, _nrt=False)
def _match(address: int, most: int, ids: np.ndarray, length: np.ndarray, values: int) -> None:
    """The length, up to `most`, of the longest n-gram that ends at each token, and the values of its suffixes."""
    file, work = view(address), stack_address(_BLOCK_WORDS)
    block, unigrams, count = _block(work, values, 1), level_of(file, 1), len(ids)
    for i in range(count):
        block.word[i] = file_id(file, ids[i])
        prefetch(file.data, unigrams.offset + block.word[i] * unigrams.width)
    for i in range(count):
        block.logp[i], block.backoff[i], block.node[i], block.size[i] = _unigram(file, block.word[i])
        block.size[i] *= (ids[i] != BOS) & (i > 0)
        block.tokens[i], length[i] = i, 1
    for order in range(2, most + 1):
        searches = 0
        for search in range(count):  # an n-gram is listed only if its suffix and its prefix say that they go on
            token = block.tokens[search]
            before = np.uint64(max(token - 1, 0))
            block.tokens[np.uint64(searches)] = token
            has_prefix = (length[before] == order - 1) & (block.backoff[before] != NOT_EXTENDED)
            searches += (block.size[np.uint64(token)] > 0) & has_prefix
        if not searches:
            break
        block = _block(work, values, order)
        count = _extend(address, order, block, searches)
        for search in range(count):
            length[np.uint64(block.tokens[search])] = order


@kernel(_nrt=False)
def score_tokens(address: int, order: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    """Blocks overlap by a context's length, so nothing is carried from one to the next."""
    values, matched = stack_address(_VALUE_WORDS), array_at(stack_address(_ROW), _ROW, np.int64)
    done, sound = 0, True
    while done < len(ids):
        start = max(done - order + 1, 0)
        size = min(_BLOCK, len(ids) - start)
        _match(address, order, array_at(np.int64(ids.ctypes.data) + 4 * start, size, np.uint32), matched, values)
        for i in range(done - start, size):
            found, context = matched[np.uint64(i)], matched[np.uint64(i - 1)] if i else 0
            score = _value(values, 2 * found - 2, i)
            for k in range(1, order):
                backs_off = (found <= k) & (k <= context)
                score += select(backs_off, _value(values, 2 * k - 1, i - 1), np.float32(0))
            sound &= score < np.inf
            place = np.uint64(start + i)
            logp[place], length[place] = select(ids[place] == BOS, np.float32(0), score), found
        done = start + size
    if not sound:
        raise ValueError(DAMAGED)


@kernel(_nrt=False)
def trace_tokens(address: int, ids: np.ndarray, length: np.ndarray, logp: np.ndarray, backoff: np.ndarray) -> None:
    values, matched = stack_address(_VALUE_WORDS), array_at(stack_address(_ROW), _ROW, np.int64)
    order, done = view(address).order, 0
    while done < len(ids):
        start = max(done - order + 1, 0)
        size = min(_BLOCK, len(ids) - start)
        _match(address, order, array_at(np.int64(ids.ctypes.data) + 4 * start, size, np.uint32), matched, values)
        for i in range(done - start, size):
            length[start + i] = found = matched[i]
            for row in range(len(logp)):
                most = min(found, row + 1) if row < len(logp) - 1 else found
                logp[row, start + i] = _value(values, 2 * most - 2, i)
            for k in range(1, order):
                backoff[k - 1, start + i] = _value(values, 2 * k - 1, i) if k <= found else 0
        done = start + size


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """A state has, for each of the last tokens, its id in the file above the back-off of the n-gram from it on.

    As in KenLM, it ends with the longest n-gram that some other starts with.
    """
    file, buckets = view(address), array_at(stack_address(MAX_ORDER), MAX_ORDER, np.int64)
    key = last = file_id(file, word)
    depth = 0
    while depth < file.order - 1 and state[depth] >= 0:
        if state[depth] >> 32 >= file.words:
            raise ValueError("the state does not come from this model")
        if not file.is_trie:
            key = probing.longer_key(key, state[depth] >> 32)
            buckets[depth] = probing.home(level_of(file, depth + 2), key)
            prefetch(file.data, buckets[depth])
        depth += 1
    logp, backoff, node, size = _unigram(file, last)
    following[0], length, kept = last << 32 | backoff, 1, 1 if backoff != NOT_EXTENDED else 0
    while length <= depth and size > 0 and word != BOS:
        earlier, order = state[length - 1] >> 32, length + 1
        level = level_of(file, order)
        if file.is_trie:
            record = packed.find(file, level, node, size, earlier)
            if record < 0:
                break
            logp, backoff = packed.values(file, level, order, record)
            if order <= depth:
                node, size = packed.children(file, level, order, record)
        else:
            node = probing.longer_key(node, earlier)
            bucket = probing.probe(file.data, level, node, buckets[length - 1])
            if not bucket:
                break
            logp, backoff, size = probing.values(file, order, bucket + 8)
        if order < file.order:
            following[length], kept = earlier << 32 | backoff, order if backoff != NOT_EXTENDED else kept
        length = order
    for k in range(kept, file.order - 1):
        following[k] = ABSENT
    score = as_float(logp)
    for k in range(length - 1, depth):
        score += as_float(state[k])
    if not score < np.inf:
        raise ValueError(DAMAGED)
    return np.float64(score), length


@kernel(_nrt=False)
def keep_listed(address: int, state: np.ndarray, words: np.ndarray, logp: np.ndarray) -> int:
    """Move the `words` that are listed after a state's last token to the front, and return their number.

    `logp` gets what `advance` gives each. The state is cut before its first ABSENT, and is not empty.
    """
    file, depth, kept = view(address), len(state), 0
    block = _block(stack_address(_BLOCK_WORDS), stack_address(_ROW), 1)
    length = array_at(stack_address(_ROW), _ROW, np.int64)
    for start in range(0, len(words), _BLOCK - depth):  # a search takes its earlier words from the places before it
        stop = min(depth + len(words) - start, _BLOCK)
        count = stop - depth
        for k in range(count):
            i = np.uint64(depth + k)
            _, _, block.node[i], block.size[i] = _unigram(file, file_id(file, words[start + k]))
            block.tokens[k], length[i] = i, 1
        for order in range(2, depth + 2):
            searches = 0
            for search in range(count):
                token = block.tokens[search]
                block.tokens[np.uint64(searches)] = token
                block.word[np.uint64(token + 1 - order)] = state[order - 2] >> 32
                searches += block.size[np.uint64(token)] > 0
            count = _extend(address, order, block, searches)
            for search in range(count):
                length[np.uint64(block.tokens[search])] = order
        for place in range(depth, stop):
            if length[place] > 1:
                score = as_float(block.logp[place])
                for k in range(length[place] - 1, depth):
                    score += as_float(state[k])
                if not score < np.inf:
                    raise ValueError(DAMAGED)
                words[kept], logp[kept] = words[start + place - depth], score
                kept += 1
    return kept
