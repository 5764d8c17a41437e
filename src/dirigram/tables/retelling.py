"""A text with the n-gram counts of a trie, for jobs that need the training text and have only its counts."""

import numpy as np

from dirigram.ids import BOS, EOS
from dirigram.runtime.jit import kernel
from dirigram.tables.links import suffix_links
from dirigram.tables.trie import Trie, frozen


def retold(trie: Trie, count: np.ndarray) -> np.ndarray:
    """The ids of sentences that use up each longest n-gram as often as it was counted.

    At a high order they are nearly the original sentences. The few n-grams that form loops of their own are left over.
    """
    ids = np.empty(int(count[: trie.vocabulary_size].sum()), np.uint32)
    first = np.zeros(len(trie.child), np.int64)
    arrays = (frozen(array) for array in (trie.word, trie.child, suffix_links(trie), count))
    random = np.random.default_rng(0)
    return _in_order(ids[: _walk(*arrays, first, random, ids)], random)


def _in_order(ids: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The sentences roughly as they stood, so that a document's sentences can be held out together.

    Words are numbered as they first appear, so a sentence's highest id dates it. Of those with the same highest id, one
    brought that word in, and the others came at some later time.
    """
    starts = np.flatnonzero(ids == BOS)
    lengths = np.diff(starts, append=len(ids))
    _, first, date = np.unique(np.maximum.reduceat(ids, starts), return_index=True, return_inverse=True)
    delay = random.random(len(starts))
    delay[first] = 0
    order = np.argsort(date + delay * (len(first) - date), kind="stable")
    return ids[
        np.arange(len(ids)) + (starts[order] - np.cumsum(lengths[order]) + lengths[order]).repeat(lengths[order])
    ]


@kernel
def _walk(
    word: np.ndarray,
    child: np.ndarray,
    links: np.ndarray,
    count: np.ndarray,
    urn_of: np.ndarray,
    random: np.random.Generator,
    ids: np.ndarray,
) -> int:
    """Each context has an urn with a ball for each occurrence of each entry, filled at its first visit.

    An urn's first cell holds its number of balls. Returns the number of ids.
    """
    urns, filled, used = np.empty(2 * len(ids) + 1, np.int64), np.int64(1), 0
    for _ in range(np.int64(count[BOS])):
        node, ids[used] = BOS, BOS
        used += 1
        while word[node] != EOS:
            context = node if node < len(child) - 1 else np.int64(links[node])
            if not urn_of[context]:
                urn_of[context], filled = filled, filled + 1
                for entry in range(np.int64(child[context]), np.int64(child[context + 1])):
                    balls = np.int64(count[entry])
                    if filled + balls >= len(urns):
                        raise ValueError("the counts do not fit the table")
                    urns[filled : filled + balls] = entry
                    filled += balls
                urns[urn_of[context]] = filled - urn_of[context] - 1
            urn = urn_of[context]
            if not urns[urn] or used + 1 > len(ids):
                raise ValueError("the counts do not fit the table")
            ball = urn + 1 + int(random.random() * urns[urn])
            node, urns[ball] = urns[ball], urns[urn + urns[urn]]
            urns[urn] -= 1
            ids[used] = word[node]
            used += 1
    return used
