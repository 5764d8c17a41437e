"""A word table and class tables as the components of one gate (`gate.py`).

A class table predicts P(class | classes of the context) · P(word | class). The word table enters in three parts: what
it passes down to unigrams, what it passes down to bigrams, and the rest. The gate can thus give the classes the mass
that the word table would have spread by frequency alone, while trusting its long matches.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel, prefetch
from dirigram.ngram.mixtures.gate import BUCKETS, COMPONENTS, Evidence, Tokens, bucket, mix, shares
from dirigram.ngram.ids import BOS, EOS, UNK
from dirigram.ngram.search import view
from dirigram.ngram.table import Table, frozen

_UNIGRAM, _BIGRAM, _LONGER, _UNKNOWN, _FIRST_CLASS = range(5)
MAX_CLASS_TABLES = COMPONENTS - _FIRST_CLASS

# The gate's rows: the back-off weights of the last one, two, and three or more words; the length of the last match in
# the first and in the last class table; the last word's class in the first.
_MATCH_ROWS = 3 * BUCKETS
CLASS_ROWS = _MATCH_ROWS + 2 * BUCKETS
_CHUNK = 32_768  # tokens: enough that the top of each table stays cached while it is searched
_LOG_10 = math.log(10)


class _Lexicon(NamedTuple):
    classes: np.ndarray  # [class table, word]
    emission: np.ndarray  # [word, class table]: P(word | class), and last P(word), in the same cache line
    context_sizes: np.ndarray  # [class table], its order less one
    interpolated: bool
    open_vocabulary: bool


def default_gate(class_count: int) -> np.ndarray:
    """The gate before any learning."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, _UNKNOWN] = 0.02
    gate[:BUCKETS, _FIRST_CLASS:] = 0.2
    return gate


class ClassMixture:
    """`classes[i]` maps words to the ids of `class_tables[i]`.

    Only an `interpolated` word table, whose every probability includes the shorter context's, splits into parts that
    are never negative; any other enters whole. With an `open_vocabulary`, `<unk>` is a component of its own, because
    the class tables have never seen a new word.
    """

    def __init__(
        self,
        table: Table,
        class_tables: Sequence[Table],
        classes: np.ndarray,
        gate: np.ndarray,
        interpolated: bool,
        open_vocabulary: bool,
    ) -> None:
        self.table, self.class_tables, self.classes = table, list(class_tables), frozen(classes, np.uint32)
        self.gate = np.array(gate, np.float64, order="C")
        self.interpolated, self.open_vocabulary = bool(interpolated), bool(open_vocabulary)
        self.order = max(each.order for each in (table, *class_tables))
        self.class_count = class_tables[0].vocabulary_size
        sizes = [each.vocabulary_size for each in class_tables]
        if (
            self.classes.shape != (len(sizes), table.vocabulary_size)
            or len(sizes) > MAX_CLASS_TABLES
            or (self.classes.max(axis=1) >= sizes).any()
            or self.gate.shape != (CLASS_ROWS + self.class_count, COMPONENTS)
        ):
            raise ValueError("its classes do not fit its tables")

        unigram = table.distribution(table.empty_state)
        weight = np.maximum(unigram, 1e-100)
        emission = np.stack([weight / np.bincount(row, weight)[row] for row in self.classes] + [unigram], axis=1)
        context_sizes = np.array([each.order - 1 for each in class_tables])
        self._lexicon = _Lexicon(self.classes, emission, context_sizes, self.interpolated, self.open_vocabulary)

    def evidence(self, ids: np.ndarray) -> Iterator[tuple[Evidence, Tokens]]:
        """A chunk at a time: the gate's evidence, which the next chunk overwrites, and the tokens without their mix."""
        ids = np.require(ids, np.uint32, "CW")
        buffer = Evidence.blank(min(len(ids), _CHUNK + self.order))
        for start in range(0, len(ids), _CHUNK):
            overlap = min(start, self.order)
            chunk = ids[start - overlap : start + _CHUNK]
            nodes = self.table.match(chunk)
            classes = self.classes.take(chunk, axis=1)
            logp, length = zip(*map(Table.score, self.class_tables, classes), strict=True)
            tokens = Tokens.blank(len(chunk))
            _describe(self.table.address, self._lexicon, nodes, np.array(logp), np.array(length), buffer, tokens)
            yield buffer.select(slice(overlap, len(chunk))), tokens.part(overlap, len(chunk))

    def read(self, ids: np.ndarray) -> Tokens:
        """Each token's probability after those before it. BOS has probability 1 and starts a new context."""
        chunks = []
        for evidence, tokens in self.evidence(ids):
            mix(self.gate, evidence, 0.0, tokens.probability)
            chunks.append(tokens)
        return Tokens.join(chunks)

    def candidates(self, context: Sequence[int]) -> Tokens:
        """What `read` would say of every id as the next token after `context`."""
        ids = np.array([*context[-self.order :], EOS], np.uint32)
        evidence, _ = next(self.evidence(ids))
        share, mass = shares(self.gate, evidence), evidence.mass[-1]
        ids = ids[:-1]

        # Each of these holds the one before it, and the parts are their differences.
        unigram = mass[_UNIGRAM] * self._lexicon.emission[:, -1]
        bigram = (mass[_UNIGRAM] + mass[_BIGRAM]) * self.table.distribution(self.table.state(ids[-1:]))
        whole = self.table.distribution(self.table.state(ids))
        probability = share[_UNIGRAM] * unigram
        probability += share[_BIGRAM] * np.maximum(bigram - unigram, 0)
        probability += share[_LONGER] * np.maximum(whole - bigram, 0)
        probability[UNK] += share[_UNKNOWN] * mass[_UNKNOWN]

        by_class = [
            table.distribution(table.state(classes[ids]))[classes]
            for table, classes in zip(self.class_tables, self.classes, strict=True)
        ]
        emission = self._lexicon.emission
        for index, class_probability in enumerate(by_class):
            probability += share[_FIRST_CLASS + index] * class_probability * emission[:, index]
        return Tokens.of(np.arange(len(probability)), probability)._replace(
            word_class=self.classes[0], class_probability=by_class[0], emission=emission[:, 0]
        )


@inlined
def _bucket(listed: bool, backoff: float) -> int:
    """0 for a context that the table lacks, and otherwise its log10 back-off in steps of a tenth."""
    return max(bucket(1 - 10 * backoff), 1) if listed else 0


@kernel(_nrt=False)
def _describe(
    address: int,
    lexicon: _Lexicon,
    nodes: np.ndarray,
    class_logp: np.ndarray,
    class_length: np.ndarray,
    evidence: Evidence,
    tokens: Tokens,
) -> None:
    """Fill `evidence` and `tokens` from the word table's matches (`Table.match`) and the class tables' scores."""
    table = view(address)
    measure, mass, rows = evidence
    size = nodes.shape[1]
    lengths = tokens.length  # of the longest listed n-gram
    for order in range(len(nodes)):
        for token in range(size):
            lengths[token] += nodes[order, token] >= 0
    for token in range(size):
        ahead = min(token + 16, size - 1)
        for order in range(len(nodes) - 1):
            prefetch(table.backoff, nodes[order, ahead])
        prefetch(table.logp, nodes[min(1, len(nodes) - 1), ahead])
        prefetch(table.logp, nodes[lengths[ahead] - 1, ahead])
        prefetch(lexicon.emission, nodes[0, ahead] * (1 + len(class_logp)))

        word, length, previous = nodes[0, token], lengths[token], max(token - 1, 0)
        depth = min(lengths[previous], len(nodes) - 1) if token else 0  # the length of the longest listed context
        first = table.backoff[nodes[0, previous]] if depth >= 1 else 0.0
        second = table.backoff[nodes[1, previous]] if depth >= 2 else 0.0
        further = unmatched = 0.0
        for order in range(2, depth):
            backoff = table.backoff[nodes[order, previous]]
            further += backoff
            unmatched += backoff * (order >= length - 1)

        if lexicon.interpolated:
            to_bigrams = math.exp(_LOG_10 * (second + further))
            to_unigrams = to_bigrams * math.exp(_LOG_10 * first)
            unigram = bigram = whole = to_unigrams * lexicon.emission[word, -1]
            if length >= 2:
                bigram = whole = to_bigrams * math.exp(_LOG_10 * table.logp[nodes[1, token]])
            if length >= 3:
                whole = math.exp(_LOG_10 * (unmatched + table.logp[nodes[length - 1, token]]))
        else:
            to_bigrams = to_unigrams = unigram = bigram = 0.0
            unmatched += first * (length < 2) + second * (length < 3)
            whole = math.exp(_LOG_10 * (unmatched + table.logp[nodes[length - 1, token]]))
        measure[token, _UNIGRAM], mass[token, _UNIGRAM] = unigram, to_unigrams
        measure[token, _BIGRAM], mass[token, _BIGRAM] = max(bigram - unigram, 0.0), to_bigrams - to_unigrams
        measure[token, _LONGER], mass[token, _LONGER] = max(whole - bigram, 0.0), 1 - to_bigrams
        measure[token, _UNKNOWN], mass[token, _UNKNOWN] = (
            lexicon.open_vocabulary & (word == UNK),
            lexicon.open_vocabulary,
        )
        for index in range(len(class_logp) - 1, -1, -1):  # ends on the first table, which `tokens` describes
            tokens.class_probability[token] = math.exp(_LOG_10 * class_logp[index, token])
            tokens.emission[token] = lexicon.emission[word, index]
            measure[token, _FIRST_CLASS + index] = tokens.class_probability[token] * tokens.emission[token]
            mass[token, _FIRST_CLASS + index] = 1.0
        if word == BOS:
            for component in range(COMPONENTS):
                measure[token, component] = mass[token, component] = 0.0

        rows[token, 0] = _bucket(depth >= 1, first)
        rows[token, 1] = BUCKETS + _bucket(depth >= 2, second)
        rows[token, 2] = 2 * BUCKETS + _bucket(depth >= 3, further)
        coarse = min(class_length[0, previous], lexicon.context_sizes[0], 7)
        fine = min(class_length[-1, previous], lexicon.context_sizes[-1], 3)
        rows[token, 3] = _MATCH_ROWS + (4 * coarse + fine if token else 0)
        rows[token, 4] = CLASS_ROWS + (lexicon.classes[0, nodes[0, previous]] if token and table.order > 1 else EOS)
        tokens.word[token], tokens.word_class[token] = word, lexicon.classes[0, word]
