"""Several back-off tables in one: the union of their n-grams, with probabilities that a rule makes from theirs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from dirigram.ids import NEVER, UNK
from dirigram.runtime.jit import kernel
from dirigram.runtime.paging import column, is_tight, pieces
from dirigram.runtime.progress import progress
from dirigram.runtime.threads import parallel_map
from dirigram.tables import links as linking
from dirigram.tables.exchange import from_suffixes
from dirigram.tables.links import each_span, find_children, locate, no_node, parents_of_span, suffix_links
from dirigram.tables.logarithms import linear, log10
from dirigram.tables.normalising import children, normalised
from dirigram.tables.rows import trie_from_families, trie_from_rows, unpack
from dirigram.tables.trie import Trie, TrieTable, frozen

_NO_WORD = np.iinfo(np.uint32).max
_UNITED_AT_ONCE = 4  # tries; each costs a number for every n-gram of the union


class Source:
    """A table seen from a larger vocabulary. The words that it lacks share the mass of its `<unk>` evenly with it."""

    def __init__(self, table: TrieTable, to_union: np.ndarray, union_size: int) -> None:
        self.table = table
        self.to_union = to_union
        self.from_union = _inverse(to_union, union_size, UNK)
        self.share = np.where(self.from_union == UNK, -np.log10(union_size - len(to_union) + 1), 0).astype(np.float32)

    def unigrams(self) -> np.ndarray:
        """The log10 probability of each word of the union."""
        return self.table.logp.take(self.from_union) + self.share

    def score(self, ids: np.ndarray) -> np.ndarray:
        """The log10 probability of each token of a text in the ids of the union."""
        return np.clip(self.table.score(self.from_union.take(ids))[0], NEVER, 0) + self.share.take(ids)


class SourceScores(NamedTuple):
    """What one source says about some n-grams of the union."""

    context: np.ndarray  # its node for each context, or no_node
    node: np.ndarray  # its node for each n-gram, or no_node
    logp: np.ndarray  # its log10 probability, backing off where it must


# Gives the log10 probabilities of some n-grams from their order, their last words, each source's answer, and a
# function that fetches their merged log10 probabilities in the next shorter context.
Rule = Callable[[int, np.ndarray, list[SourceScores], Callable[[], np.ndarray]], np.ndarray]


def merge(sources: Sequence[Source], unigrams: np.ndarray, rule: Rule) -> TrieTable:
    """A table that is exact on every n-gram of every source, with back-off weights that normalise it."""
    trie = union([source.table.trie for source in sources], [source.to_union for source in sources], len(unigrams))
    links = suffix_links(trie)
    return normalised(trie, combine(trie, links, sources, unigrams, rule), links)


def interpolate(
    tables: Sequence[TrieTable], to_union: Sequence[np.ndarray], size: int, weights: Iterable[float]
) -> TrieTable:
    """The weighted sum of tables, in a vocabulary of `size` words. They are added in turn, to save memory."""
    tries, ids = [table.trie for table in tables], list(to_union)
    while True:  # in rounds, so that no n-gram is copied more than a few times
        groups = [slice(first, first + _UNITED_AT_ONCE) for first in range(0, len(tries), _UNITED_AT_ONCE)]
        tries = [union(tries[group], ids[group], size) for group in groups]
        if len(tries) == 1:
            break
        ids = [np.arange(size, dtype=np.uint32)] * len(tries)
    trie = tries[0]
    links, total = suffix_links(trie), column(len(trie.word), np.float64)

    def add(weight: float, logp: np.ndarray, span: slice) -> None:
        total[span] += weight * linear(logp[span])

    for table, words, weight in zip(tables, to_union, weights, strict=True):
        source = Source(table, words, size)
        logp = combine(trie, links, [source], source.unigrams(), lambda _, __, answers, ___: answers[0].logp)
        for order in range(1, trie.order + 1):
            each_span(partial(add, weight, logp), trie, order)
    for order in range(1, trie.order + 1):
        each_span(lambda span: np.copyto(logp[span], log10(total[span])), trie, order)
    return normalised(trie, logp, links)


def combine(trie: Trie, links: np.ndarray, sources: Sequence[Source], unigrams: np.ndarray, rule: Rule) -> np.ndarray:
    """Apply a rule to each n-gram of a trie, an order at a time: a source's answer follows from its last order's."""
    logp = column(len(trie.word), np.float32)
    logp[: len(unigrams)] = unigrams
    below = [(source.from_union.astype(source.table.trie.child.dtype), source.unigrams()) for source in sources]
    top = trie.order

    def fill(span: slice) -> None:
        parents = parents_of_span(trie, span) - trie.starts[order - 2]
        words = trie.word[span]
        answers = [
            _ask(source, nodes.take(parents), fetch(span), words)
            for source, (nodes, _), fetch in zip(sources, below, shorter, strict=True)
        ]
        logp[span] = rule(order, words, answers, lambda: logp.take(links[span]))
        place = slice(span.start - trie.starts[order - 1], span.stop - trie.starts[order - 1])
        for (nodes, scores), answer in zip(here, answers, strict=False):
            nodes[place], scores[place] = answer.node, answer.logp

    for order in progress(range(2, top + 1), description="merging"):
        size = trie.starts[order] - trie.starts[order - 1]
        here = [(column(size, nodes.dtype), column(size, np.float32)) for nodes, _ in below if order < top]
        shorter = [from_suffixes(trie, links, order, scores, trie.starts[order - 2]) for _, scores in below]
        each_span(fill, trie, order)
        below = here
    return logp


def _ask(source: Source, contexts: np.ndarray, shorter: np.ndarray, words: np.ndarray) -> SourceScores:
    """For some n-grams of the union, given the source's node for each one's context and its score for each suffix."""
    table, logp = source.table, np.empty(len(words), np.float32)
    nodes = find_children(table.trie, contexts, source.from_union.take(words))
    _fill_scores(table.logp, table.backoff, source.share, shorter, contexts, nodes, words, logp)
    return SourceScores(contexts, nodes, logp)


def union(tries: Sequence[Trie], to_union: Sequence[np.ndarray], vocabulary_size: int) -> Trie:
    """A trie of the n-grams of all the tries. `to_union[i]` gives the new id of each word of trie i."""
    from_union = [_inverse(ids, vocabulary_size, _NO_WORD) for ids in to_union]
    nodes = [
        np.where(ids == _NO_WORD, no_node(trie), ids.astype(trie.child.dtype))
        for trie, ids in zip(tries, from_union, strict=True)
    ]
    top = max(trie.order for trie in tries)

    def extend(contexts: list[np.ndarray], span: slice) -> list[np.ndarray]:
        """For a run of the union's nodes: their numbers of children, the children's words, and their old nodes."""
        contexts = [numbers[span] for numbers in contexts]
        keys = np.concatenate([child_keys(*part) for part in zip(tries, to_union, contexts, strict=True)])
        keys.sort()
        parents, words = unpack(np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]]))
        found = (
            find_children(trie, numbers.take(parents), ids.take(words))
            for trie, numbers, ids in zip(tries, contexts, from_union, strict=True)
            if order < top
        )
        return [np.bincount(parents, minlength=len(contexts[0])).astype(np.uint32), words, *found]

    all_sizes, all_words = [], []
    for order in progress(range(2, top + 1), description="uniting n-grams"):
        most = sum(trie.sizes[order - 1] for trie in tries if order <= trie.order)
        columns = [column(len(nodes[0]), np.uint32), column(most, np.uint32)]
        columns += [column(most, trie.child.dtype) for trie in tries if order < top]
        used = [0] * len(columns)
        for run in parallel_map(partial(extend, nodes), _runs(tries, nodes)):
            for number, part in enumerate(run):
                columns[number][used[number] : used[number] + len(part)] = part
                used[number] += len(part)
        sizes, words, *nodes = (values[:length] for values, length in zip(columns, used, strict=True))
        all_sizes.append(sizes)
        all_words.append(words)
    return trie_from_families(vocabulary_size, all_words, all_sizes)


def with_rows(
    table: TrieTable, size: int, rows: Sequence[np.ndarray]
) -> tuple[Trie, np.ndarray, np.ndarray, list[np.ndarray]]:
    """A table's trie, logp and back-offs with room for more n-grams, in a vocabulary of `size`; and each row's node.

    `rows` are as for `trie_from_rows`. An n-gram that the table lacked has the logp NaN and the back-off 0.
    """
    extra, row_nodes = trie_from_rows(rows, size)
    ids = np.arange(size, dtype=np.uint32)
    trie = union([table.trie, extra], [ids[: table.vocabulary_size], ids], size)
    logp, backoff = np.full(len(trie.word), np.nan, np.float32), np.zeros(len(trie.child) - 1, np.float32)
    moved = locate(table.trie, trie)
    logp[moved], backoff[moved[: len(table.backoff)]] = table.logp, table.backoff
    moved = locate(extra, trie)
    return trie, logp, backoff, [moved[nodes] for nodes in row_nodes]


def _runs(tries: Sequence[Trie], contexts: list[np.ndarray]) -> Iterator[slice]:
    """Spans of the union's contexts. Under a tight budget, each has a bounded number of children too."""
    for span in pieces(len(contexts[0]), size=linking.SPAN):
        cuts = [span.start, span.stop]
        if is_tight(sum(trie.word.nbytes for trie in tries)):
            sizes = (_family_sizes(trie, nodes[span])[1] for trie, nodes in zip(tries, contexts, strict=True))
            cuts += (span.start + np.flatnonzero(np.diff(np.cumsum(sum(sizes)) // (2 * linking.SPAN))) + 1).tolist()
        yield from starmap(slice, pairwise(sorted(cuts)))


def _family_sizes(trie: Trie, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of some nodes are contexts, and the number of children of each node."""
    present, sizes = np.flatnonzero(nodes < len(trie.child) - 1), np.zeros(len(nodes), np.int64)
    contexts = nodes.take(present).astype(np.int64)
    sizes[present] = trie.child.take(contexts + 1) - trie.child.take(contexts)
    return present, sizes


def _inverse(to_union: np.ndarray, union_size: int, absent: int) -> np.ndarray:
    from_union = np.full(union_size, absent, np.uint32)
    from_union[to_union] = np.arange(len(to_union))
    return from_union


def child_keys(trie: Trie, to_union: np.ndarray, contexts: np.ndarray) -> np.ndarray:
    """The packed position of the context and new id of the word, for each child of the contexts that are present."""
    positions, sizes = _family_sizes(trie, contexts)
    present, keys = contexts.take(positions).astype(np.int64), np.empty(sizes.sum(), np.uint64)
    _fill_keys(frozen(trie.word), frozen(trie.child), frozen(to_union), positions, present, keys)
    return keys


@kernel
def _fill_scores(
    logp: np.ndarray,
    backoff: np.ndarray,
    share: np.ndarray,
    shorter: np.ndarray,
    contexts: np.ndarray,
    nodes: np.ndarray,
    words: np.ndarray,
    scores: np.ndarray,
) -> None:
    for place in range(len(nodes)):
        if nodes[place] < len(logp):
            scores[place] = logp[nodes[place]] + share[words[place]]
        else:
            weight = backoff[contexts[place]] if contexts[place] < len(backoff) else np.float32(0)
            scores[place] = min(weight + shorter[place], 0)  # a file's back-offs can lead above 1


@kernel
def _fill_keys(
    word: np.ndarray,
    child: np.ndarray,
    to_union: np.ndarray,
    positions: np.ndarray,
    contexts: np.ndarray,
    keys: np.ndarray,
) -> None:
    count = 0
    for index in range(len(contexts)):
        for node in children(child, contexts[index]):
            keys[count] = np.uint64(positions[index]) << np.uint64(32) | np.uint64(to_union[word[node]])
            count += 1
