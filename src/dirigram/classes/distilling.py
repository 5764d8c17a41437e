"""A back-off table that comes close to the class mixture: list more n-grams than are wanted, then prune and refit."""

import math
from typing import Any

from dirigram.classes.listing import Lister
from dirigram.classes.mixture import ClassMixture
from dirigram.errors import InputError
from dirigram.runtime.limits import available_memory
from dirigram.runtime.paging import pager
from dirigram.tables.prune import prune
from dirigram.tables.trie import TrieTable

_LEAST_GAIN = 0.04  # of a new n-gram, in nats for each token, times the size
_GROWTH = 0.7  # new n-grams go as about this power of the inverse of the least gain
_SURPLUS = 1.2  # the least that is listed, in sizes
_ATTEMPTS = 4
_STAGES = 4, 2, 1.4, 1.15  # in sizes
_NGRAM_BYTES = 110  # at the peak, for each n-gram of the result or of the word table


def distil(mixture: ClassMixture, size: int, order: int, threshold: float = 0.0) -> TrieTable:
    """At most `size` n-grams of at most `order` words, less those whose loss raises perplexity by under `threshold`."""
    table = _listed(mixture, size, order, math.log1p(threshold))
    # Pruning judges an n-gram against its suffix, which refitting changes. After much change, it pays to look again.
    for stage in _STAGES:
        wanted = mixture.vocabulary_size + int(stage * (size - mixture.vocabulary_size))
        if 4 * wanted < sum(mixture.table.sizes):
            table = prune(table, threshold / stage**2, wanted, order)
    return prune(table, threshold, size, order)


def enlarged(mixture: ClassMixture) -> TrieTable:
    """All the word table's n-grams, and the unseen ones that `distil` chooses from at the default size."""
    _check_memory(mixture, 0)
    return Lister(mixture).table(_LEAST_GAIN / sum(mixture.table.sizes), mixture.order)


def _check_memory(mixture: ClassMixture, size: int) -> None:
    """Distilling cannot work in files, so a budget or a machine that is too small is refused at once."""
    workspace: Any = pager.get()
    free = workspace.budget.free(mixture.vocabulary_size) if workspace else available_memory()
    seen = sum(mixture.table.sizes)
    if (needed := _NGRAM_BYTES * max(size, seen)) > free:
        remedy = "ask for a smaller size" if size > seen else "allow more"
        raise InputError(
            f"distilling these classes needs about {needed / 1e6:,.0f} MB of memory, and {max(free, 0) / 1e6:,.0f} MB "
            f"is free; {remedy}, or leave the classes out with lm.backoff, or `dirigram convert --backoff`"
        )


def _listed(mixture: ClassMixture, size: int, order: int, pruned_gain: float) -> TrieTable:
    """Lower the least gain until there is enough to choose from, or the classes have little more to offer."""
    seen = sum(mixture.table.sizes[:order])
    size = min(size, sum(mixture.vocabulary_size**length for length in range(1, order + 1)))
    _check_memory(mixture, size)
    lister, wanted = Lister(mixture), _SURPLUS * size - seen
    gain, before = _LEAST_GAIN / size * min(seen / size, 1) ** _GROWTH, -1
    for _ in range(_ATTEMPTS):
        table = lister.table(max(gain, pruned_gain / 4), order)
        new = sum(table.sizes[:order]) - seen
        if (new >= wanted / _SURPLUS and new + seen >= size) or new == before or gain <= pruned_gain / 4:
            break
        gain, before = gain * max(new / wanted / _SURPLUS, 0.1) ** (1 / _GROWTH), new
    return table
