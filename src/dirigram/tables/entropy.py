"""The entropy of a trie's predictions, without a sum over the vocabulary.

A context gives an unlisted word its back-off weight b times the word's probability q under the shorter context. So with
S = Σ p ln p and Z = Σ p over all words, and S' and Z' those of the shorter context,

    S = b S' + b ln b Z' + Σ listed (p ln p − bq ln bq)        Z = b Z' + Σ listed (p − bq)

and the entropy is ln Z − S / Z. Only the listed words are read, and the sums of a large family only once.
"""

import math
from typing import Any

import numpy as np

from dirigram.ids import BOS
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.logarithms import LN10, linear
from dirigram.tables.search import View, children, find, view
from dirigram.tables.trie import TrieTable

_LARGE = 16  # entries; no two such families start in the same run of this many nodes


class Entropies:
    """Threads may share it: two that race for a family write the same sums."""

    def __init__(self, table: TrieTable) -> None:
        self._table, self._sums = table, np.zeros((len(table.logp) // _LARGE + 1, 2))
        logp = table.logp[BOS + 1 : table.vocabulary_size]
        logp = logp[logp > -np.inf]
        self._root = float((linear(logp) * logp).sum() * LN10), float(linear(logp).sum())

    def before(self, ids: np.ndarray, places: np.ndarray) -> np.ndarray:
        """In bits, the entropy of the token at each of some int64 places past the first, given those before it."""
        bits = np.empty(len(places))
        _entropies(self._table.address, self._table.match(ids), places, self._root, self._sums, bits)
        return bits


@inlined
def _term(log10: float) -> tuple[float, float]:
    """p ln p and p."""
    log = LN10 * max(log10, -300.0)
    return math.exp(log) * log, math.exp(log)


@inlined
def _listed_sums(table: View, context: int, shorter: int) -> tuple[float, float]:
    """The two sums over a context's entries. `shorter` is its suffix, or negative for the empty context."""
    first, size = children(table, context)
    place, left = children(table, shorter) if shorter >= 0 else (0, 0)
    s = z = 0.0
    for entry in range(first, first + size):
        suffix: Any = np.int64(table.word[entry])
        if shorter >= 0:  # both families are sorted, so each search starts after the last
            suffix = find(table.word, place, left, suffix)
            place, left = max(suffix, place), left - max(suffix - place, 0)
        own = _term(np.float64(table.logp[entry]))
        passed = _term(np.float64(table.logp[suffix]) + table.backoff[context]) if suffix >= 0 else (0.0, 0.0)
        s, z = s + own[0] - passed[0], z + own[1] - passed[1]
    return s, z


@kernel(_nrt=False)
def _entropies(
    address: int, nodes: np.ndarray, places: np.ndarray, root: tuple[float, float], sums: np.ndarray, bits: np.ndarray
) -> None:
    table = view(address)
    for row in range(len(places)):
        (s, z), shorter = root, -1
        for k in range(table.order - 1):
            context = nodes[k, places[row] - 1]
            if context < 0:
                break
            first, size = children(table, context)
            listed = (sums[first // _LARGE, 0], sums[first // _LARGE, 1]) if size >= _LARGE else (0.0, 0.0)
            if listed[0] == 0 or listed[1] == 0:
                listed = _listed_sums(table, context, shorter)
                if size >= _LARGE:
                    sums[first // _LARGE, 0], sums[first // _LARGE, 1] = listed
            b_log_b, b = _term(np.float64(table.backoff[context]))
            s, z, shorter = b * s + b_log_b * z + listed[0], b * z + listed[1], context
        bits[row] = max(math.log(z) - s / z, 0.0) / math.log(2)
