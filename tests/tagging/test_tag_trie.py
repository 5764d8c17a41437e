"""The double-array trie against a dictionary."""

from itertools import product

import numpy as np
import pytest
from numba import njit

from dirigram.tagging.tag_trie import child, tag_trie


@njit
def follow(nodes, root, first, second):
    above = child(nodes, root, first)
    return nodes[above].weight, nodes[child(nodes, above, second)].share


@pytest.mark.parametrize(("labels", "count"), [(3, 0), (3, 40), (150, 2000)])
def test_it_holds_its_paths_and_no_others(labels, count):
    random = np.random.default_rng(0)
    long, short = (
        np.unique(random.integers([1, 0, 0][:n], [4, labels, labels][:n], (count, n)), axis=0) for n in (3, 2)
    )
    shares, weights = ({tuple(row): place + 2 for place, row in enumerate(rows.tolist())} for rows in (long, short))
    nodes = tag_trie(4, labels, (long.T, list(shares.values()), 1), (short.T, 0, list(weights.values())))
    for path in product(range(4), range(labels), range(labels)):
        assert follow(nodes, *path) == (weights.get(path[:2], 1), shares.get(path, 0))
