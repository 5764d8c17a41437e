"""Looking up single contexts of a trie, for questions about the counts behind a prediction."""

from collections.abc import Sequence

import numpy as np

from dirigram.ids import BOS
from dirigram.tables.links import find_children, no_node
from dirigram.tables.trie import TrieTable


def family(table: TrieTable, context: Sequence[int]) -> tuple[int, slice]:
    """A context's node, which is negative if it is not listed, and the nodes of its entries."""
    if not context:
        return 0, slice(BOS + 1, table.vocabulary_size)
    node = table.state(context)[len(context) - 1]
    return node, table.trie.children(slice(node, node + 1)) if node >= 0 else slice(0, 0)


def longer_ngrams(table: TrieTable, context: Sequence[int]) -> np.ndarray:
    """The nodes of all n-grams made of any word, the context and any word. Each gave the context one count."""
    trie = table.trie
    nodes = np.arange(trie.vocabulary_size)
    for word in context:
        nodes = find_children(trie, nodes, np.full(len(nodes), word, np.uint32))
        nodes = nodes[nodes != no_node(trie)]
    first = trie.child[nodes].astype(np.int64)
    sizes = trie.child[nodes + 1].astype(np.int64) - first
    return np.repeat(first - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())


def some_contexts(table: TrieTable, length: int, count: int) -> np.ndarray:
    """Among about `count` evenly spaced nodes of an order, those that have entries."""
    trie, level = table.trie, table.trie.level(length)
    nodes = np.arange(level.start, level.stop, 1 + (level.stop - level.start) // count)
    return nodes[trie.child[nodes + 1] > trie.child[nodes]]
