"""Kernels that find n-grams in a trie and score tokens with it.

They take the table as one address (`Table.address`), so that a call from Python costs little and one compiled version
serves mapped, narrow and wide tables.
"""

from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.jit import array_at, inlined, kernel, prefetch, select
from dirigram.tables.table import ABSENT, ORDER

BLOCK = 512  # tokens searched together: enough to hide memory latency, few enough to stay in the nearest caches
_AHEAD = 32  # tokens between a prefetch and its use
_WAYS, _FEW = 8, 16  # a single search cuts a range this many ways, until so few words are left
_LAST_HALVINGS = 2
_LINE = 1 << _LAST_HALVINGS  # a range of this many words is in the cache once its middle is


class View(NamedTuple):
    order: int
    vocabulary_size: int
    wide: bool
    word: np.ndarray
    child: np.ndarray  # one memory seen two ways: `wide` says which holds
    wide_child: np.ndarray
    logp: np.ndarray
    backoff: np.ndarray


def describe(starts: np.ndarray, word: np.ndarray, child: np.ndarray, *values: np.ndarray) -> list[int]:
    """The fields of the record that `view` reads. `values` are the log probabilities and the back-offs."""
    sizes = [starts[1], child.itemsize == 8, starts[-1], starts[-2]]
    return sizes + [array.ctypes.data for array in (word, child, *values)]


@inlined
def view(address: int) -> View:
    record = array_at(address + 8 * ORDER, 9, np.int64)
    nodes, contexts = record[3], record[4]
    return View(
        record[0],
        record[1],
        record[2] != 0,
        array_at(record[5], nodes, np.uint32),
        array_at(record[6], contexts + 1, np.uint32),
        array_at(record[6], contexts + 1, np.int64),
        array_at(record[7], nodes, np.float32),
        array_at(record[8], contexts, np.float32),
    )


@inlined
def children(table: View, node: int) -> tuple[Any, Any]:
    """The first child of a node, and how many it has."""
    here, after = np.uint64(node), np.uint64(node + 1)
    if table.wide:
        return table.wide_child[here], table.wide_child[after] - table.wide_child[here]
    return np.int64(table.child[here]), np.int64(table.child[after]) - np.int64(table.child[here])


@inlined
def _halve(words: np.ndarray, first: int, size: int, word: int) -> tuple[int, int]:
    half = size >> 1
    return select(words[np.uint64(first + half)] <= word, first + half, first), size - half


@inlined
def find(words: np.ndarray, first: int, size: int, word: int) -> int:
    """The place of `word` among `size` sorted, distinct words, or ABSENT."""
    if size == 0:
        return ABSENT
    size = min(size, word + 1)  # no word stands later than its id, and frequent words have small ids
    while size > 1:
        prefetch(words, first + (size >> 2))
        prefetch(words, first + size - (size >> 2))
        first, size = _halve(words, first, size, word)
    return select(words[np.uint64(first)] == word, first, np.int64(ABSENT))


@kernel(no_cpython_wrapper=True, _nrt=False)
def _match_order(address: int, shorter: np.ndarray, ids: np.ndarray, longer: np.ndarray, work: np.ndarray) -> int:
    """From the k-gram that ends at each token to the (k+1)-gram. Token i has column i + 1. Returns the number found.

    The searches advance in step, each prefetching its next probe, so their cache misses overlap.
    """
    table = view(address)
    words = table.word
    firsts, sizes, tokens, unfinished = work[0], work[1], work[2], work[3]
    i: Any  # unsigned, which spares Numba's check for negative indices
    one = np.uint64(1)
    searches = np.uint64(0)
    for i in range(np.uint64(len(ids))):  # an n-gram is listed only if its prefix and its suffix are
        longer[i + one] = ABSENT
        tokens[searches] = i
        searches += np.uint64((shorter[i] | shorter[i + one]) >= 0)
    active = np.uint64(0)
    for search in range(searches):
        i = np.uint64(tokens[search])
        first, size = children(table, shorter[i])
        size = min(size, np.int64(ids[i]) + 1)
        firsts[i], sizes[i] = first, size
        prefetch(words, first + (size >> 1))
        unfinished[active] = i
        active += np.uint64(size > _LINE)
    while active:
        remaining = np.uint64(0)
        for search in range(active):
            i = np.uint64(unfinished[search])
            first, size = _halve(words, firsts[i], sizes[i], ids[i])
            firsts[i], sizes[i] = first, size
            prefetch(words, first + (size >> 1))
            unfinished[remaining] = i
            remaining += np.uint64(size > _LINE)
        active = remaining
    found = 0
    for search in range(searches):
        i = np.uint64(tokens[search])
        first, size = select(sizes[i] > 0, firsts[i], np.int64(0)), sizes[i]
        for _ in range(_LAST_HALVINGS):
            first, size = _halve(words, first, size, ids[i])
        hit = (size > 0) & (words[np.uint64(first)] == ids[i])
        longer[i + one] = select(hit, first, np.int64(ABSENT))
        prefetch(table.child, select(hit, first << table.wide, np.int64(0)))
        found += hit
    return found


@kernel(no_cpython_wrapper=True, _nrt=False)
def match_block(address: int, ids: np.ndarray, nodes: np.ndarray, work: np.ndarray) -> int:
    """Set nodes[k - 1, i + 1] to the k-gram that ends at ids[i]. Column 0 holds those of the token before.

    `work` is int64[4, len(ids)] or wider. Returns a number of rows beyond which all is ABSENT and nothing was written.
    """
    table = view(address)
    for i in range(len(ids)):
        nodes[0, i + 1] = ids[i]
        prefetch(table.child, np.int64(ids[i]) << table.wide)
    for k in range(1, len(nodes)):
        if not _match_order(address, nodes[k - 1], ids, nodes[k], work) and nodes[k, 0] == ABSENT:
            return k
    return len(nodes)


@inlined
def _carry(nodes: np.ndarray, column: int, depth: int) -> None:
    for k in range(len(nodes)):
        nodes[k, 0] = nodes[k, column] if k < depth else ABSENT


@kernel
def match_tokens(address: int, ids: np.ndarray, matched: np.ndarray) -> None:
    """Fill matched[k - 1, i], which starts as ABSENT, with the node of the k-gram that ends at ids[i]."""
    scratch = np.empty((len(matched) + 4, BLOCK + 1), np.int64)
    work, nodes = scratch[:4], scratch[4:]
    _carry(nodes, 0, 0)
    for start in range(0, len(ids), BLOCK):
        block = ids[start : start + BLOCK]
        depth = match_block(address, block, nodes, work)
        for k in range(depth):
            for i in range(len(block)):
                matched[k, start + i] = nodes[k, i + 1]
        _carry(nodes, len(block), depth)


@kernel
def score_tokens(address: int, order: int, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    """Each token's log10 probability from n-grams up to `order`, and the length of the n-gram that gave it."""
    table = view(address)
    scratch = np.empty((order + 4, min(len(ids), BLOCK) + 1), np.int64)
    work, nodes = scratch[:4], scratch[4:]
    _carry(nodes, 0, 0)
    i: Any
    one = np.uint64(1)
    for start in range(0, len(ids), BLOCK):
        block, scores, lengths = ids[start : start + BLOCK], logp[start:], length[start:]
        depth = match_block(address, block, nodes, work)
        size = np.uint64(len(block))
        longest = work[0]
        for i in range(size):
            scores[i], lengths[i] = 0, 1
        for k in range(1, depth):
            for i in range(size):
                lengths[i] += nodes[k, i + one] >= 0
        for i in range(size):
            longest[i] = nodes[np.uint64(lengths[i] - 1), i + one]
            prefetch(table.logp, longest[i])
        for k in range(min(depth, order - 1)):  # a listed context that does not list the token adds its back-off
            backing_off, count = work[1], np.uint64(0)
            for i in range(size):
                backing_off[count] = i
                count += np.uint64((nodes[k, i] >= 0) & (lengths[i] <= k + 1))
            for place in range(count):
                i = np.uint64(backing_off[place])
                scores[i] += table.backoff[np.uint64(nodes[k, i])]
        for i in range(size):
            scores[i] = select(block[i] == BOS, np.float32(0), scores[i] + table.logp[np.uint64(longest[i])])
        _carry(nodes, len(block), depth)


@kernel
def trace_tokens(address: int, ids: np.ndarray, length: np.ndarray, logp: np.ndarray, backoff: np.ndarray) -> None:
    """The loops are short and have no branches, so many cache misses overlap."""
    table, last = view(address), len(ids) - 1
    nodes = np.empty((table.order, len(ids)), np.int64)
    nodes.fill(ABSENT)
    match_tokens(address, ids, nodes)
    for token in range(len(ids)):
        length[token] = 0
    for k in range(len(nodes)):
        for token in range(len(ids)):
            length[token] += nodes[k, token] >= 0
    for row in range(len(logp)):
        most = row + 1 if row < len(logp) - 1 else len(nodes)
        for token in range(len(ids)):
            ahead = min(token + _AHEAD, last)
            prefetch(table.logp, nodes[min(length[ahead], most) - 1, ahead])
            logp[row, token] = table.logp[nodes[min(length[token], most) - 1, token]]
    for k in range(len(nodes) - 1):
        for token in range(len(ids)):
            prefetch(table.backoff, max(nodes[k, min(token + _AHEAD, last)], 0))
            backoff[k, token] = table.backoff[max(nodes[k, token], 0)] * np.float32(nodes[k, token] >= 0)


@inlined
def _prefetch_values(table: View, node: int) -> None:
    prefetch(table.logp, node)
    prefetch(table.backoff, node)
    prefetch(table.child, node << table.wide)


@inlined
def _find_child(table: View, context: int, word: int) -> int:
    """As `find`, for one search at a time. The probes of a round do not wait for each other."""
    first, size = children(table, context)
    size = min(size, word + 1)
    while size > _FEW:
        part, below = size // _WAYS, 0
        for way in range(1, _WAYS):
            below += table.word[np.uint64(first + way * part)] <= word
        first, size = first + below * part, select(below == _WAYS - 1, size - below * part, part)
    _prefetch_values(table, first + (size >> 1))
    while size > 1:
        first, size = _halve(table.word, first, size, word)
    return first if size > 0 and table.word[np.uint64(first)] == word else ABSENT


@inlined
def _prefetch_family(table: View, context: int) -> None:
    """The first loads of the next step's search, which arrive while the caller runs."""
    first, size = children(table, context)
    if size <= _FEW:
        prefetch(table.word, first + (size >> 1))
        _prefetch_values(table, first + (size >> 1))
    else:
        for way in range(_WAYS):
            prefetch(table.word, first + way * (size // _WAYS))


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """A state holds the nodes of the last 1, 2, ... tokens."""
    table = view(address)
    _prefetch_values(table, word)
    depth = 0
    while depth < table.order - 1 and state[depth] >= 0:
        if state[depth] >= len(table.backoff):
            raise ValueError("the state does not come from this model")
        first, size = children(table, state[depth])
        prefetch(table.word, first + (min(size, word + 1) >> 1))
        depth += 1
    node, longest, length, backoff = word, word, 1, np.float32(0)
    for k in range(table.order - 1):
        following[k] = node if k <= depth else ABSENT
        if k < depth:
            if node >= 0:
                node = _find_child(table, state[k], word)
            if node >= 0:
                longest, length = node, k + 2
                _prefetch_values(table, node)
            else:
                backoff += table.backoff[state[k]]
    for k in range(min(length, table.order - 1)):
        if following[k] < len(table.backoff):  # as it is, unless the state was made up
            _prefetch_family(table, following[k])
    return np.float64(backoff + table.logp[longest]), length
