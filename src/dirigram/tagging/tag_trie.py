"""Tries whose edges are tags, as double arrays (Aoe 1989): a child stands at its parent's base plus its tag.

A look-up is one load and no branch, and all that is known about one word lies together in memory.
"""

from collections.abc import Sequence

import numpy as np

from dirigram.runtime.jit import inlined, kernel, select

Paths = tuple[Sequence[np.ndarray], np.ndarray | float, np.ndarray | float]  # columns, share and weight

UNLISTED = 0  # a node without children that changes no probability: its share is 0 and its weight 1
_NODE = np.dtype([("parent", np.uint32), ("base", np.uint32), ("share", np.float32), ("weight", np.float32)])
_FREE = 0xFFFFFFFF
_END = -1  # fills the columns after a short path


def tag_trie(roots: int, labels: int, *groups: Paths) -> np.ndarray:
    """The nodes of some paths. Each starts with a root, which is its own node, and goes on by labels below `labels`."""
    depth = max(len(columns) for columns, _, _ in groups)
    paths = np.full((sum(len(columns[0]) for columns, _, _ in groups), depth), _END, np.int64)
    values, start = np.empty((len(paths), 2), np.float32), 0
    for columns, share, weight in groups:
        part = slice(start, start := start + len(columns[0]))
        paths.T[: len(columns), part], values[part, 0], values[part, 1] = columns, share, weight
    order = np.argsort(np.ravel_multi_index(tuple(paths.T - _END), (roots + 1, *[labels + 1] * (depth - 1))))
    paths, values, room = paths.take(order, axis=0), values.take(order, axis=0), roots + 4 * (labels + len(paths))
    while True:
        nodes = np.empty(room, _NODE)
        if used := _fill(paths, values, roots, np.empty(labels, np.int64), nodes):
            return nodes[:used].copy()
        room *= 2


@kernel
def _fill(paths: np.ndarray, values: np.ndarray, roots: int, family: np.ndarray, nodes: np.ndarray) -> int:
    """Place sorted paths depth first, each family in the next gaps that fit it. Returns the length, or 0 if full."""
    for node in nodes:
        node.parent, node.base, node.share, node.weight = _FREE, 0, 0, 1
    cursor = roots + len(family)
    for row in range(len(paths)):
        parent = paths[row, 0]
        for column in range(1, paths.shape[1]):
            if paths[row, column] == _END:
                break
            if not nodes[parent].base:
                size = _list_family(paths, row, column, family)
                while cursor + len(family) < len(nodes) and not _fits(nodes, cursor - family[0], family, size):
                    cursor += 1
                if cursor + len(family) >= len(nodes):
                    return 0
                nodes[parent].base = cursor - family[0]
                for member in range(size):
                    nodes[cursor - family[0] + family[member]].parent = parent
            parent = nodes[parent].base + paths[row, column]
        nodes[parent].share += values[row, 0]
        nodes[parent].weight *= values[row, 1]
    return cursor + len(family)


@inlined
def _list_family(paths: np.ndarray, first: int, column: int, family: np.ndarray) -> int:
    """The distinct labels in a column, over the rows from `first` on that agree with it before that column."""
    size = 0
    for row in range(first, len(paths)):
        for before in range(column):
            if paths[row, before] != paths[first, before]:
                return size
        if size == 0 or paths[row, column] != family[size - 1]:
            family[size] = paths[row, column]
            size += 1
    return size


@inlined
def _fits(nodes: np.ndarray, base: int, family: np.ndarray, size: int) -> bool:
    member = 0
    while member < size and nodes[base + family[member]].parent == _FREE:
        member += 1
    return member == size


@inlined
def child(nodes: np.ndarray, parent: int | np.uint64, label: int | np.uint64) -> np.uint64:
    """The node after a label, or UNLISTED."""
    node = np.uint64(nodes[np.uint64(parent)].base) + np.uint64(label)
    return select(nodes[node].parent == np.uint64(parent), node, np.uint64(UNLISTED))
