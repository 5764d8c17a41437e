"""Tries built from rows, and the links between their nodes, against sets of tuples."""

import numpy as np
import pytest

from dirigram.errors import InputError
from dirigram.tables import links
from dirigram.tables.rows import rows_of, trie_from_rows


def listed(trie):
    return [
        tuple(row)
        for order in range(1, len(trie.starts))
        for row in rows_of(trie, np.arange(trie.starts[order - 1], trie.starts[order]), order).tolist()
    ]


@pytest.mark.parametrize("sizes", [[3], [0, 0, 0], [5, 40, 0], [0, 0, 0, 0, 0, 0, 300], [9, 900, 2000, 3]])
@pytest.mark.parametrize("vocabulary_size", [4, 60])
def test_trie_is_the_sorted_closure_of_the_rows(sizes, vocabulary_size, monkeypatch):
    monkeypatch.setattr(links, "SPAN", 700)
    rng = np.random.default_rng(0)
    rows = [rng.integers(vocabulary_size, size=(size, order), dtype=np.uint32) for order, size in enumerate(sizes, 1)]
    given = [tuple(row) for block in rows for row in block.tolist()]
    closure = {row[start:stop] for row in given for stop in range(len(row) + 1) for start in range(stop)}
    closure |= {(word,) for word in range(vocabulary_size)}

    trie, nodes = trie_from_rows(rows, vocabulary_size)

    ngrams = listed(trie)
    assert ngrams == sorted(closure, key=lambda ngram: (len(ngram), ngram))
    assert [ngrams[node] for node in np.concatenate(nodes)] == given
    assert [ngrams[link] for link in links.suffix_links(trie)] == [ngram[1:] or ngram for ngram in ngrams]


def test_absent_children_are_no_node():
    trie, (_, (node,)) = trie_from_rows([np.empty((0, 1), np.uint32), np.array([[3, 4]], np.uint32)], 6)
    missing = links.no_node(trie)
    found = links.find_children(trie, np.array([3, 3, 5, node, missing]), np.array([4, 5, 4, 4, 4], np.uint32))
    assert found.tolist() == [node, missing, missing, missing, missing]


def test_ids_outside_the_vocabulary_are_refused():
    with pytest.raises(InputError, match="outside the vocabulary"):
        trie_from_rows([np.array([[7]], np.uint32)], 7)
