"""What each order of a table adds to a token's probability."""

from typing import NamedTuple

import numpy as np

from dirigram.tables.table import Table
from dirigram.tables.trie import TrieTable


class Orders(NamedTuple):
    """[k - 1, token] is about the k-gram that ends in the token. The first token has no context."""

    logp: np.ndarray  # log10 of the token's probability from orders up to k
    backoff: np.ndarray  # log10 of the weight that the k-gram's context gives to the order below

    @classmethod
    def of(cls, table: Table, ids: np.ndarray) -> "Orders":
        trace = table.trace(ids)
        logp, backoff = trace.logp.astype(np.float64), np.zeros(trace.logp.shape)
        backoff[1:, 1:] = trace.backoff[:, :-1]
        for k in range(1, table.order):
            logp[k] = np.where(trace.length > k, logp[k], logp[k - 1] + backoff[k])
        return cls(logp, backoff)

    def passed_up(self) -> np.ndarray:
        """The share of the token's probability that comes from orders up to k."""
        above = np.cumsum(self.backoff[::-1], axis=0)[::-1] - self.backoff
        return 10 ** (self.logp + above - self.logp[-1])

    def shares(self) -> np.ndarray:
        """The share that comes from order k. One is negative only if the table is not interpolated."""
        return np.diff(self.passed_up(), axis=0, prepend=0)


def matched_counts(table: TrieTable, count: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As in `Orders`, the occurrences of each n-gram and of its context. `count` is by node."""
    nodes = table.match(ids)
    ngrams = np.where(nodes >= 0, count[nodes], 0).astype(np.int64)
    contexts = np.zeros(ngrams.shape, np.int64)
    contexts[0], contexts[1:, 1:] = count[1 : table.vocabulary_size].sum(), ngrams[:-1, :-1]
    return ngrams, contexts
