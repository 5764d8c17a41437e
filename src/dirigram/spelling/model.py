"""The spelling model: a distribution over all non-empty strings, as an n-gram model of their characters."""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from dirigram.counts.from_text import count_corpus
from dirigram.distributions.base_measure import Discrete
from dirigram.distributions.draws import Seed, generator
from dirigram.ids import BOS, EOS, UNK
from dirigram.runtime.jit import kernel
from dirigram.shards.corpus import Corpus
from dirigram.shards.workspace import Workspace
from dirigram.smoothing.estimate import estimate
from dirigram.smoothing.fixed import FixedPitmanYor
from dirigram.smoothing.rule import Smoothing
from dirigram.tables.links import locate, parents_of, suffix_links
from dirigram.tables.logarithms import LN10
from dirigram.tables.merge import union
from dirigram.tables.soundness import stored_table
from dirigram.tables.table import ORDER, SCORE, Table, field, score_with
from dirigram.tables.trie import TrieTable

_FIRST = UNK + 1  # the id of the alphabet's first character
_NOT_IN_WORDS = np.array([*b"\t\n\v\f\r ", *range(0xD800, 0xE000)], np.uint32)  # ASCII whitespace and surrogates
_LONGEST_DRAW = 1 << 12
_MOST_EMPTY = 0.9  # no training word is empty, so only the prior gives that string any mass
_DENSE_CELLS = 1 << 20
_TAG_ORDER = 5
_TAG_SMOOTHING = FixedPitmanYor((0.9,) * _TAG_ORDER, (10.0,) * _TAG_ORDER)


def _code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


@kernel(_nrt=False)
def _mark_ends(ids: np.ndarray, bounds: np.ndarray) -> None:
    """Turn `bounds[1:]` from the words' lengths into their ends, and put BOS and EOS in the gaps around each."""
    for word in range(1, len(bounds)):
        bounds[word] += bounds[word - 1] + 2
        ids[bounds[word - 1]], ids[bounds[word] - 1] = BOS, EOS


@kernel
def _word_sums(table: int, ids: np.ndarray, bounds: np.ndarray, log_others: float, log_nonempty: float) -> np.ndarray:
    """`Spelling.logpmf` of encoded words. It is one call, since a sentence has only a few new words."""
    logp, sums = np.empty(len(ids), np.float32), np.empty(len(bounds) - 1)
    score_with(table, field(table, ORDER), ids, logp, np.empty(len(ids), np.uint8))
    for word in range(len(sums)):
        total = 0.0
        for place in range(bounds[word], bounds[word + 1]):
            total += np.float64(logp[place]) * LN10 - (ids[place] == UNK) * log_others
        sums[word] = total - log_nonempty if bounds[word + 1] - bounds[word] > 2 else -np.inf
    return sums


class Alphabet:
    """The characters of some words. Every other character has the id UNK, and an equal part of its probability."""

    def __init__(self, points: np.ndarray) -> None:
        is_list = points.ndim == 1 and points.dtype == np.uint32 and len(points) > 0
        if not is_list or points.max() > sys.maxunicode or (points[1:] <= points[:-1]).any():
            raise ValueError("an alphabet is a sorted list of characters")
        self.points, self.size = points, len(points) + _FIRST
        self._ids = np.full(int(points[-1]) + 2, UNK, np.uint32)
        self._ids[points] = np.arange(_FIRST, self.size)
        self._taken = np.union1d(points, _NOT_IN_WORDS)
        self.others = sys.maxunicode + 1 - len(self._taken)

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        return cls(np.flatnonzero(np.bincount(_code_points("".join(words)))).astype(np.uint32))

    def ids(self, text: str) -> np.ndarray:
        return self._ids.take(_code_points(text), mode="clip")

    def encode(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The ids `<s> c c </s>` of the words, end to end, and the bounds of each word among them."""
        ids = self.ids("  ".join(["", *words, ""])[1:-1])
        bounds = np.fromiter(chain([0], map(len, words)), np.int64, len(words) + 1)
        _mark_ends(ids, bounds)
        return ids, bounds

    def character(self, number: int, random: np.random.Generator) -> str:
        """The character with an id; for UNK, a random one from outside the alphabet."""
        if number != UNK:
            return chr(self.points[number - _FIRST])
        rank = random.integers(self.others)
        return chr(rank + np.searchsorted(self._taken - np.arange(len(self._taken)), rank, side="right"))


class AnyCharacter(Discrete):
    """The base measure where each token is one character: all are equally likely."""

    def __init__(self) -> None:
        self._alphabet = Alphabet(_NOT_IN_WORDS)

    def logpmf(self, word: str, /) -> float:
        return -math.log(self._alphabet.others) if len(word) == 1 else -math.inf

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Any:
        random = generator(random_state)
        return self._alphabet.character(UNK, random) if size is None else [self.rvs(None, random) for _ in range(size)]

    def to_tree(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        return cls()


class Spelling(Discrete):
    """A base measure over words. It is learned from word types, because new words resemble rare ones."""

    def __init__(self, alphabet: Alphabet, table: Table) -> None:
        if table.vocabulary_size != alphabet.size or table.order < 2:
            raise ValueError("a spelling model does not fit its alphabet")
        self.alphabet, self.table = alphabet, table
        empty = 10 ** float(table.score(np.array([BOS, EOS]))[0][1])
        if not empty < _MOST_EMPTY:
            raise ValueError("a spelling model writes empty words")
        self.log_nonempty = math.log1p(-empty)

    @classmethod
    def train(
        cls,
        words: Sequence[str],
        order: int,
        smoothing: Smoothing,
        alphabet: Alphabet | None = None,
        base: np.ndarray | None = None,
        workspace: Workspace | None = None,
    ) -> Self:
        """Each word is a sentence of characters. `base` is the prior mean over the alphabet's ids."""
        alphabet = alphabet or Alphabet.of(words)
        corpus = Corpus.from_ids(alphabet.encode(words)[0], alphabet.size, workspace)
        return cls(alphabet, estimate(count_corpus(corpus, order), smoothing, base))

    def logpmf(self, word: str | Sequence[str], /) -> Any:
        """The natural logarithm of the probability of a string, or of each of a list of strings."""
        if isinstance(word, str):
            return float(self.logpmf([word])[0])
        ids, bounds = self.alphabet.encode(word)
        return _word_sums(self.table.bound(SCORE), ids, bounds, math.log(self.alphabet.others), self.log_nonempty)

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Any:
        """A random word, or a list of `size` of them."""
        random, count = generator(random_state), 1 if size is None else size
        words: list[str] = []
        while len(words) < count:
            batches = self.table.sample(self.table.state([BOS]), count - len(words), random, 1, _LONGEST_DRAW)
            ids = np.concatenate(list(batches))
            for before, end in pairwise([-1, *np.flatnonzero(ids == EOS).tolist()]):
                if end > before + 1:
                    words.append("".join(self.alphabet.character(i, random) for i in ids[before + 1 : end].tolist()))
        return words[0] if size is None else words

    def to_tree(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet.points, "table": self.table.to_tree()}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        if "format" in tree["table"]:
            from dirigram.tables.compact.table import CompactTable

            return cls(Alphabet(tree["alphabet"]), CompactTable.from_tree(tree["table"]))
        return cls(Alphabet(tree["alphabet"]), stored_table(tree["table"]))

    def terms(self) -> np.ndarray:
        """A number for each n-gram of the table, such that `logpmf` is their sum over the n-grams in a word.

        An n-gram adds its back-off for the next character. If it is listed, it also takes back what backing off gave.
        """
        table, size = self.table.listed("tagging"), self.alphabet.size
        terms = table.logp.astype(np.float64)
        parents = parents_of(table.trie, np.arange(size, len(terms)))
        terms[size:] -= terms[suffix_links(table.trie)[size:]] + table.backoff[parents]
        terms[BOS] = -self.log_nonempty / LN10
        terms[UNK] -= math.log10(self.alphabet.others)
        terms[: len(table.backoff)] += table.backoff
        return (terms * LN10).astype(np.float32)


class _Terms(NamedTuple):
    """`Spelling.terms` of many models. Most tags list a short n-gram, and few a long one."""

    dense: np.ndarray  # [node, tag] for the shortest orders, with the terms of the node's suffixes added
    starts: np.ndarray  # a node's tags and values are starts[node] : starts[node + 1]
    tags: np.ndarray
    values: np.ndarray


class TagSpellings:
    """A spelling model for each tag, over one alphabet. One pass over a word scores it under all of them."""

    def __init__(self, alphabet: Alphabet, tables: Iterable[TrieTable]) -> None:
        self.alphabet = alphabet
        self.models = [Spelling(alphabet, table) for table in tables]

    @classmethod
    def train(cls, words_by_tag: Sequence[Sequence[str]]) -> Self:
        """Each tag's characters back off to those of all words. A tag without words is spelled like any word."""
        everything = [word for words in words_by_tag for word in words]
        alphabet = Alphabet.of(everything)

        def table(words: Sequence[str], order: int, base: np.ndarray | None) -> TrieTable:
            return Spelling.train(words or everything, order, _TAG_SMOOTHING, alphabet, base).table.listed("tagging")

        shared = table(everything, 2, None)
        base = shared.distribution(shared.empty_state)
        return cls(alphabet, [table(words, _TAG_ORDER, base) for words in words_by_tag])

    @cached_property
    def _index(self) -> tuple[TrieTable, _Terms]:
        """The n-grams of all the models, with their terms."""
        tries, size = [model.table.listed("tagging").trie for model in self.models], self.alphabet.size
        trie = union(tries, [np.arange(size, dtype=np.uint32)] * len(tries), size)
        nodes = np.concatenate([locate(own, trie) for own in tries])
        tags = np.repeat(np.arange(len(tries), dtype=np.uint32), [sum(own.sizes) for own in tries])
        values = np.concatenate([model.terms() for model in self.models])
        orders = max(1, int(np.count_nonzero(trie.starts[1:] * len(tries) <= _DENSE_CELLS)))
        dense, links = np.zeros((trie.starts[orders], len(tries)), np.float32), suffix_links(trie)
        short = nodes < len(dense)
        dense[nodes[short], tags[short]] = values[short]
        for order in range(2, orders + 1):
            dense[trie.level(order)] += dense[links[trie.level(order)]]
        by_node = np.argsort(nodes, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(nodes, minlength=sum(trie.sizes)))]).astype(np.uint64)
        table = TrieTable(trie, np.zeros(sum(trie.sizes)), np.zeros(trie.starts[-2]))
        return table, _Terms(dense, starts, tags[by_node], values[by_node])

    def logpmf(self, words: Sequence[str]) -> np.ndarray:
        """[word, tag]: the natural logarithm of each non-empty word's probability under each model."""
        table, terms = self._index
        ids, bounds = self.alphabet.encode(words)
        sums = np.zeros((len(words), len(self.models)))
        _add_terms(table.match(ids), bounds, terms, sums)
        return sums

    def to_tree(self) -> dict[str, Any]:
        return {"alphabet": self.alphabet.points, "tables": [model.table.to_tree() for model in self.models]}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        return cls(Alphabet(tree["alphabet"]), map(stored_table, tree["tables"]))


@kernel
def _add_terms(nodes: np.ndarray, bounds: np.ndarray, terms: _Terms, sums: np.ndarray) -> None:
    """At each character, from the longest n-gram down to a dense one. A search for each tag costs far more."""
    for word in range(len(sums)):
        for position in range(bounds[word], bounds[word + 1]):
            for order in range(len(nodes) - 1, -1, -1):
                node = nodes[order, position]
                if node >= len(terms.dense):
                    for entry in range(terms.starts[node], terms.starts[node + 1]):
                        sums[word, terms.tags[entry]] += terms.values[entry]
                elif node >= 0:
                    for tag in range(sums.shape[1]):
                        sums[word, tag] += terms.dense[node, tag]
                    break
