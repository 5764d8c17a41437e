"""From the plain trie to the hash tables of a probing file."""

from collections.abc import Callable

import numpy as np

from dirigram.ids import BOS, EOS, UNK
from dirigram.runtime.intrinsics import store_eight
from dirigram.runtime.jit import kernel, prefetch
from dirigram.runtime.threads import parallel_each
from dirigram.tables.kenlm.layout import Layout, Region
from dirigram.tables.kenlm.probing import home, longer_key
from dirigram.tables.kenlm.record import eight
from dirigram.tables.kenlm.values import backoff_bits, logp_bits
from dirigram.tables.links import each_span, first_words, spans, suffix_links
from dirigram.tables.trie import TrieTable

_AHEAD = 32  # n-grams between a prefetch and its use


def write_probing(
    table: TrieTable, hashes: np.ndarray, layout: Layout, write: Callable[[int, np.ndarray], None]
) -> np.ndarray:
    """Give all but the header and the strings to `write(offset, values)`. Returns our id for each of the file's."""
    trie, size = table.trie, table.vocabulary_size
    our_ids = np.concatenate([[UNK, BOS, EOS], np.arange(UNK + 1, size)])
    file_ids, links = np.argsort(our_ids), suffix_links(trie)
    top = min(trie.order, len(layout.counts))
    contexts = max(int(trie.starts[top - 1]), size)
    keys, is_suffix = np.empty(contexts, np.int64), np.zeros(contexts, np.bool_)
    keys[:size] = file_ids

    def new_keys(span: slice, order: int) -> np.ndarray:
        return _longer_keys(keys, links[span], file_ids.take(first_words(trie, order, span)))

    def prepare(span: slice) -> None:
        is_suffix[links[span].astype(np.intp)] = True
        if order < top:  # the top order's keys are used once, and are not kept
            keys[span] = new_keys(span, order)

    for order in range(2, top + 1):
        each_span(prepare, trie, order)

    def values(span: slice, order: int) -> np.ndarray:
        """The probability's sign is cleared if some longer n-gram ends with this one."""
        if order == len(layout.counts):
            return logp_bits(table.logp[span]).astype(np.uint64)
        logp = logp_bits(table.logp[span]) ^ is_suffix[span].astype(np.uint32) << 31
        return np.stack([logp, backoff_bits(table, span)], axis=1).view(np.uint64)[:, 0]

    def write_order(order: int) -> None:
        level = layout.levels[order - 1]
        buckets = _empty_buckets(level)
        for span in spans(trie, order):
            _insert(buckets, level, keys[span] if order < top else new_keys(span, top), values(span, order))
        write(level.offset, buckets[:-8])

    words = _empty_buckets(layout.lookup)
    _insert(words, layout.lookup, hashes[our_ids[1:]].view(np.int64), np.arange(1, size, dtype=np.uint64))
    write(layout.lookup.offset - 4, np.array([size], np.uint32))
    write(layout.lookup.offset, words[:-8])
    write(layout.levels[0].offset, values(slice(0, size), 1)[our_ids])
    parallel_each(write_order, range(top, 1, -1))
    return our_ids


def _empty_buckets(level: Region) -> np.ndarray:
    """With room after them for a wide store."""
    return np.zeros(level.size * level.width + 8, np.uint8)


@kernel
def _longer_keys(keys: np.ndarray, suffixes: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The keys of some n-grams, from their suffixes and their first words."""
    longer = np.empty(len(words), np.int64)
    for i in range(len(words)):
        prefetch(keys, suffixes[min(i + _AHEAD, len(words) - 1)])
        longer[i] = longer_key(keys[suffixes[i]], words[i])
    return longer


@kernel
def _insert(buckets: np.ndarray, level: Region, keys: np.ndarray, values: np.ndarray) -> None:
    """Put each key and its value in the first empty bucket from its home on."""
    homes = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        homes[i] = home(level, keys[i]) - level.offset
    for i in range(len(keys)):
        coming = homes[min(i + _AHEAD, len(keys) - 1)]
        prefetch(buckets, coming)
        prefetch(buckets, coming + 48)
        bucket = homes[i]
        while eight(buckets, bucket):
            bucket = bucket + level.width if bucket + level.width < level.size * level.width else 0
        store_eight(buckets, bucket, np.uint64(keys[i]))
        # A value of four bytes has four zeros above it, which leave the next bucket's key as it is.
        store_eight(buckets, bucket + 8, np.uint64(eight(buckets, bucket + 8)) | values[i])
