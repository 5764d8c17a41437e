"""From the plain trie to KenLM's, which is reversed and packed bit by bit."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dirigram.ids import UNK
from dirigram.runtime.jit import kernel, prefetch
from dirigram.runtime.scatter import add_at
from dirigram.runtime.threads import parallel_each
from dirigram.tables.kenlm.layout import QUANTISER_VERSION, TRIE_UNIGRAM, Layout
from dirigram.tables.kenlm.record import NOT_EXTENDED, SIGN
from dirigram.tables.kenlm.values import backoff_bits, centres, codes, logp_bits
from dirigram.tables.links import SPAN, suffix_links
from dirigram.tables.trie import TrieTable

Write = Callable[[int, np.ndarray], None]

_AHEAD = 32  # n-grams between a prefetch and its use
_ZERO_BACKOFFS = np.array([-0.0, 0.0], np.float32)  # the first two codes


class _Order(NamedTuple):
    """The n-grams of one order, sorted by their words read backwards."""

    order: int
    nodes: np.ndarray  # counted from the first of this order
    words: np.ndarray  # the file's id of each one's first word
    pointers: (
        np.ndarray
    )  # below the top order: the n-grams with one more word in front are pointers[i] : pointers[i + 1]


def write_trie(table: TrieTable, hashes: np.ndarray, layout: Layout, write: Write) -> np.ndarray:
    """Give all but the header and the strings to `write(offset, values)`. Returns our id for each of the file's."""
    ascending = np.argsort(hashes)
    our_ids = np.concatenate([[UNK], ascending[ascending != UNK]])
    write(layout.lookup.offset - 8, np.concatenate([np.array([len(our_ids) - 1], np.uint64), hashes[our_ids[1:]]]))
    if layout.is_quantised:
        write(layout.after_lookup, np.array([QUANTISER_VERSION, layout.logp_bits, layout.backoff_bits], np.uint8))

    def write_order(ngrams: _Order) -> None:
        (_write_unigrams if ngrams.order == 1 else _write_records)(table, ngrams, layout, write)

    parallel_each(write_order, _reversed(table, our_ids, len(layout.counts)))
    return our_ids


def _reversed(table: TrieTable, our_ids: np.ndarray, top: int) -> Iterator[_Order]:
    """A counting sort by suffix. N-grams are dealt in the order of their first words, so each family is sorted."""
    trie, index = table.trie, table.trie.child.dtype
    links, bounds = suffix_links(trie), np.arange(len(our_ids) + 1, dtype=index)
    nodes, words = our_ids.astype(index), np.empty(0, np.uint32)
    for order in range(1, top):
        if order == trie.order:  # KenLM loads no file without bigrams, so a unigram model gets an empty order
            yield _Order(order, nodes, words, np.zeros(len(nodes) + 1, index))
            nodes = nodes[:0]
            break
        longer = trie.level(order + 1)
        suffixes = links[longer] - index.type(trie.starts[order - 1])
        places, pointers = np.zeros(len(nodes), index), np.zeros(len(nodes) + 1, index)
        add_at(places, suffixes, np.ones(len(suffixes), index))
        np.cumsum(places.take(nodes), out=pointers[1:])
        places[nodes] = pointers[:-1]
        yield _Order(order, nodes, words, pointers)
        bounds, nodes, words = trie.child[bounds], np.empty(len(suffixes), index), np.empty(len(suffixes), np.uint32)
        _deal(our_ids, bounds.astype(np.int64) - longer.start, suffixes, places, nodes, words)
    yield _Order(top, nodes, words, nodes[:0])


def _write_unigrams(table: TrieTable, ngrams: _Order, layout: Layout, write: Write) -> None:
    level, records = table.trie.level(1), np.zeros(len(ngrams.pointers), TRIE_UNIGRAM)
    records["logp"][:-1] = np.minimum(table.logp[level], 0)[ngrams.nodes]
    records["backoff"][:-1] = backoff_bits(table, level).view(np.float32)[ngrams.nodes]
    records["child"] = ngrams.pointers
    write(layout.levels[0].offset, records.view(np.uint8))


def _write_records(table: TrieTable, ngrams: _Order, layout: Layout, write: Write) -> None:
    if ngrams.order > table.order:
        return
    level, nodes, is_top = layout.levels[ngrams.order - 1], table.trie.level(ngrams.order), not len(ngrams.pointers)
    logp, backoff = table.logp[nodes], np.empty(0, np.uint32) if is_top else backoff_bits(table, nodes)
    if layout.is_quantised:
        write(level.centres, logp_centres := centres(np.minimum(logp, 0), 1 << layout.logp_bits))
        if not is_top:
            values = backoff.view(np.float32)
            backoff_centres = centres(values[values != 0], (1 << layout.backoff_bits) - len(_ZERO_BACKOFFS))
            write(level.centres + logp_centres.nbytes, np.concatenate([_ZERO_BACKOFFS, backoff_centres]))
    if level.block:
        write(level.block, np.array([0, layout.most_top_bits], np.uint8))
        tops = (np.arange(level.mark_count) << level.pointer_bits).astype(ngrams.pointers.dtype)
        write(level.marks, np.searchsorted(ngrams.pointers, tops).astype(np.uint64))

    def fields(span: slice) -> list[tuple[np.ndarray, int]]:
        """The columns of some records from the low bits up, each with its width."""
        chosen = ngrams.nodes[span]
        columns = [(logp_bits(logp.take(chosen)), SIGN.bit_length() - 1)]
        if layout.is_quantised:
            columns = [(codes(columns[0][0], logp_centres), layout.logp_bits)]
        if not is_top:
            bits = backoff.take(chosen)
            if layout.is_quantised:
                coded = np.where(bits << 1, codes(bits, backoff_centres) + len(_ZERO_BACKOFFS), bits != NOT_EXTENDED)
                columns.insert(0, (coded, layout.backoff_bits))
            else:
                columns.append((bits, 32))
            columns.append((ngrams.pointers[span], level.pointer_bits))
        return [(ngrams.words[span], layout.word_bits), *columns]

    def write_span(start: int) -> None:
        """One more record than n-grams holds the last pointer. A span's bits are a whole number of bytes."""
        size = -(-min(SPAN, level.size + 1 - start) * level.width // 8)
        packed, skipped = np.zeros(size // 8 + 2, np.uint64), 0
        for column, bits in fields(slice(start, start + SPAN)):
            _pack(column.astype(np.uint64), bits, skipped, level.width, packed)
            skipped += bits
        write(level.offset + start * level.width // 8, packed.view(np.uint8)[:size])

    parallel_each(write_span, range(0, level.size + 1, SPAN))


@kernel
def _deal(
    our_ids: np.ndarray,
    bounds: np.ndarray,
    suffixes: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
) -> None:
    """Give each n-gram its suffix's next free place. Those that start with our word w are bounds[w] : bounds[w + 1]."""
    last = len(suffixes) - 1
    for word in range(len(our_ids)):
        for node in range(bounds[our_ids[word]], bounds[our_ids[word] + 1]):
            prefetch(places, suffixes[min(node + 2 * _AHEAD, last)])
            coming = places[suffixes[min(node + _AHEAD, last)]]
            prefetch(nodes, coming)
            prefetch(words, coming)
            place = places[suffixes[node]]
            nodes[place], words[place], places[suffixes[node]] = node, word, place + 1


@kernel
def _pack(column: np.ndarray, bits: int, skipped: int, width: int, packed: np.ndarray) -> None:
    """Put the low `bits` of each value into its record of `width` bits, after the `skipped` ones."""
    mask, one = np.uint64((1 << bits) - 1), np.uint64(1)
    for record in range(len(column)):
        place, value = np.uint64(record * width + skipped), column[record] & mask
        word, shift = place >> np.uint64(6), place & np.uint64(63)
        packed[word] |= value << shift
        packed[word + one] |= value >> one >> (np.uint64(63) - shift)
