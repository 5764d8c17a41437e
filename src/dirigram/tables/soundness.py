"""A closer check of a stored table, for the models that compute with its numbers and do not just look them up."""

from typing import Any

import numpy as np

from dirigram.ids import NEVER
from dirigram.tables.trie import TrieTable

_ROUNDING = 1e-4
_LOWEST_BACKOFF = -12


def stored_table(tree: dict[str, Any]) -> TrieTable:
    """A table as the engine estimates them: it interpolates, so no logarithm is above 0, and each family is sorted."""
    table = TrieTable.from_tree(tree)
    for values, lowest in (table.logp, NEVER), (table.backoff, _LOWEST_BACKOFF):
        if not lowest <= values.min(initial=0) <= values.max(initial=0) < _ROUNDING:
            raise ValueError("it holds numbers that are not probabilities")
    word, size = table.trie.word, table.vocabulary_size
    in_order = np.concatenate([[True], word[1:] > word[:-1], [True]])
    in_order[table.trie.child[table.trie.child >= size]] = True
    if not in_order.all():
        raise ValueError("its n-grams are out of order")
    return table
