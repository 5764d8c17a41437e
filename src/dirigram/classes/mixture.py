"""The mixture of a word table and class tables, as a predictor. `components.py` says what is mixed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from dirigram.classes.components import (
    BIGRAM,
    CLASS_ROWS,
    FIRST_CLASS,
    LONGER,
    MAX_CLASS_TABLES,
    UNIGRAM,
    UNKNOWN,
    MixtureView,
    read_tokens,
    record_fields,
)
from dirigram.classes.stepping import advance, describe_state
from dirigram.ids import BOS, UNK
from dirigram.mixtures.gate import BUCKETS, COMPONENTS, GateInputs, Tokens, shares
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.drawing import DrawableTable
from dirigram.tables.predictor import State
from dirigram.tables.sparse import Sparse, Unlisted
from dirigram.tables.table import ABSENT, ADVANCE, SCORE, SIGNATURES, TRACE, CompiledPredictor, Table
from dirigram.tables.trie import frozen

_CHUNK = 65_536  # tokens: enough that the top of each table stays cached while it is searched
_LEAST_UNIGRAM = 1e-100  # so that every class has some mass
_PIECE = 2048  # tokens whose inputs fit the second-level cache


def default_gate(class_count: int) -> np.ndarray:
    """The gate before any learning."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, UNKNOWN] = 0.02
    gate[:BUCKETS, FIRST_CLASS:] = 0.2
    return gate


def word_table_gate(class_count: int) -> np.ndarray:
    """The gate under which the word table predicts all but alone."""
    gate = np.ones((CLASS_ROWS + class_count, COMPONENTS))
    gate[:BUCKETS, UNKNOWN:] = 0.001
    return gate


def without_long_matches(inputs: GateInputs) -> GateInputs:
    """GateInputs whose "probability" is the share of the mass that does not go to n-grams of three or more words."""
    return inputs._replace(measure=inputs.mass * (np.arange(COMPONENTS) != LONGER))


def _drawable(table: Table) -> DrawableTable:
    if not isinstance(table, DrawableTable):
        raise ValueError("its classes go with a table that is neither exact nor compact")
    return table


class ClassMixture(CompiledPredictor):
    """`classes[i]` maps words to the ids of `class_tables[i]`.

    Only an `interpolated` word table, whose every probability includes the shorter context's, splits into parts that
    are never negative; any other enters whole. With an `open_vocabulary`, `<unk>` is a component of its own, because
    the class tables have never seen a new word. Kernels step it as they do a table, with `advance_with`.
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
        self.table, *self.class_tables = tables = list(map(_drawable, (table, *class_tables)))
        self.classes = frozen(classes, np.uint32)
        gate = np.array(gate, np.float64, order="C")
        self.interpolated, self.open_vocabulary = bool(interpolated), bool(open_vocabulary)
        self.order = max(each.order for each in (table, *class_tables))
        self.vocabulary_size = table.vocabulary_size
        self.class_count = class_tables[0].vocabulary_size
        sizes = [each.vocabulary_size for each in class_tables]
        if (
            self.classes.shape != (len(sizes), table.vocabulary_size)
            or len(sizes) > MAX_CLASS_TABLES
            or (self.classes.max(axis=1) >= sizes).any()
            or gate.shape != (CLASS_ROWS + self.class_count, COMPONENTS)
        ):
            raise ValueError("its classes do not fit its tables")

        unigram = table.distribution(table.empty_state)
        weight = np.maximum(unigram, _LEAST_UNIGRAM)
        emission = np.stack([weight / np.bincount(row, weight)[row] for row in self.classes] + [unigram], axis=1)
        bounds = np.cumsum([0, *(len(each.empty_state) for each in tables)], dtype=np.int64)
        addresses, context_sizes = np.array([(each.address, each.order - 1) for each in tables], np.int64).T.copy()
        arrays = self.classes, emission, gate, addresses, context_sizes, bounds, np.zeros(1, np.int64)
        self.view = MixtureView(*arrays, self.interpolated, self.open_vocabulary)
        self._record = np.array([0, 0, 0, self.order, *record_fields(self.view)], np.int64)
        self.address, self.empty_state = self._record.ctypes.data, (ABSENT,) * int(bounds[-1])

    @property
    def gate(self) -> np.ndarray:
        return self.view.gate.copy()

    @gate.setter
    def gate(self, gate: np.ndarray) -> None:
        self.view.gate[:], self._last_asked = gate, None

    def bound(self, *places: int) -> int:
        """ADVANCE for `advance_with`, or SCORE for `read_tokens`. Loading compiles nothing."""
        self.table.bound(*(TRACE if place == SCORE else place for place in places))
        for table in self.class_tables:
            table.bound(*places)
        if ADVANCE in places and not self._record[ADVANCE]:
            self.view.read_entries[0] = self.table.entry_kernel(0)
            self._record[ADVANCE] = SIGNATURES[ADVANCE].address_of(advance)
        return self.address

    def score(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tokens = Tokens.blank(0)._replace(probability=np.empty(len(ids)), length=np.empty(len(ids), np.uint8))
        self._fill(tokens, ids)
        with np.errstate(divide="ignore"):
            return np.log10(tokens.probability, out=tokens.probability).astype(np.float32), tokens.length

    def sample(
        self, state: State, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[np.ndarray]:
        """A power of a mixture is no mixture, so other temperatures than 1 take a pass over the words for each draw."""
        from dirigram.classes.sampling import Drawer

        if temperature != 1:
            yield from super().sample(state, count, random, temperature, limit)
            return
        self.step(state, BOS)  # which refuses a state from elsewhere
        tables = [self.table, *self.class_tables]
        drawer = self.__dict__.pop("_drawer", None) or Drawer(self.view, tables)  # for one thread at a time
        for sentences, drawn in drawer.sentences(self._unpacked(state), count, random, limit):
            count -= drawn
            yield sentences
        self._drawer = drawer
        yield from super().sample(state, count, random, temperature, limit)

    def inputs(self, ids: np.ndarray) -> GateInputs:
        """What the gate sees of each token."""
        inputs = GateInputs.blank(len(ids))
        if len(ids):
            read_tokens(self.bound(SCORE), ids, 0, inputs, Tokens.blank(len(ids)))
        return inputs

    def read(self, ids: np.ndarray) -> Tokens:
        """Each token's probability after those before it. BOS has probability 1 and starts a new context."""
        tokens = Tokens.blank(len(ids))
        self._fill(tokens, ids)
        return tokens

    def _fill(self, tokens: Tokens, ids: np.ndarray) -> None:
        buffer = GateInputs.blank(min(len(ids), _PIECE))
        for start in range(0, len(ids), _CHUNK):
            first, stop = max(start - self.order, 0), start + _CHUNK
            read_tokens(self.bound(SCORE), ids[first:stop], start - first, buffer, tokens.part(first, stop))

    def _unpacked(self, state: State) -> list[State]:
        """The state of each table, the word table's first."""
        return [state[start:stop] for start, stop in pairwise(self.view.state_bounds.tolist())]

    @cached_property
    def unlisted(self) -> Unlisted:
        """`<unk>` is a group of its own, as it may be a component."""
        group = (np.arange(self.vocabulary_size) == UNK).astype(np.int64)
        for row, table in zip(self.classes, self.class_tables, strict=True):
            group = np.unique(group * table.vocabulary_size + row, return_inverse=True)[1]
        return Unlisted(np.maximum(self.table.unigrams, _LEAST_UNIGRAM), group.astype(np.uint32))

    @cached_property
    def _group_classes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each class table: the class of each group, and P(word | class) / P(word) there."""
        member = np.unique(self.unlisted.group, return_index=True)[1]
        ratios = self.view.emission[member].T / self.unlisted.unigrams[member]
        return [(row[member], ratio.copy()) for row, ratio in zip(self.classes, ratios, strict=False)]

    def sparse(self, state: State) -> Sparse:
        self.step(state, BOS)  # which refuses a state from elsewhere
        inputs, unlisted = GateInputs.blank(1), self.unlisted
        describe_state(self.address, np.array(state, np.int64), inputs)
        share, mass = shares(self.view.gate, inputs), inputs.mass[-1]
        words, *states = self._unpacked(state)

        factors = np.zeros(len(self._group_classes[0][0]))
        for table, part, groups, weight in zip(
            self.class_tables, states, self._group_classes, share[FIRST_CLASS:], strict=False
        ):
            _add_classes(*groups, table.distribution(part), weight, factors)
        factors[unlisted.group[UNK]] += share[UNKNOWN] * mass[UNKNOWN] / unlisted.unigrams[UNK]
        whole, last_word = self.table.sparse(words), words[:1] + self.table.empty_state[1:]
        bigram = whole if words == last_word else self.table.sparse(last_word)
        _add_words(share, mass, *whole, *bigram[1:], unlisted.unigrams, unlisted.group, factors)
        return whole._replace(factors=factors)

    def top_with_classes(
        self, state: State, count: int, allowed: np.ndarray, by_class: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `top` for a small count, once a measure over the first table's classes is shared out among their words."""
        (words, probabilities, factors), unlisted = self._remembered(state), self.unlisted
        added, probabilities = np.zeros(len(factors)), probabilities.copy()
        _add_classes(*self._group_classes[0], by_class, 1.0, added)
        _add_to_listed(added, unlisted.group, unlisted.unigrams, words, probabilities)
        return unlisted.top(Sparse(words, probabilities, factors + added), count, allowed)


@kernel(_nrt=False)
def _add_classes(
    classes: np.ndarray, ratios: np.ndarray, by_class: np.ndarray, share: float, factors: np.ndarray
) -> None:
    for group in range(len(factors)):
        factors[group] += share * by_class[classes[group]] * ratios[group]


@kernel(_nrt=False)
def _add_to_listed(
    factors: np.ndarray, group: np.ndarray, unigrams: np.ndarray, words: np.ndarray, probabilities: np.ndarray
) -> None:
    for place in range(len(words)):
        word = np.uint64(words[place])
        probabilities[place] += factors[group[word]] * unigrams[word]


@inlined
def _word_parts(share: np.ndarray, mass: np.ndarray, unigram: float, bigram: float, whole: float) -> float:
    """The word table's probability holds the bigrams' part, which holds the unigrams'."""
    unigram, bigram = mass[UNIGRAM] * unigram, (mass[UNIGRAM] + mass[BIGRAM]) * bigram
    longer = share[BIGRAM] * max(bigram - unigram, 0.0) + share[LONGER] * max(whole - bigram, 0.0)
    return share[UNIGRAM] * unigram + longer


@kernel(_nrt=False)
def _add_words(
    share: np.ndarray,
    mass: np.ndarray,
    words: np.ndarray,
    probabilities: np.ndarray,
    backoff: np.ndarray,
    bigrams: np.ndarray,
    bigram_backoff: np.ndarray,
    unigrams: np.ndarray,
    group: np.ndarray,
    factors: np.ndarray,
) -> None:
    """`probabilities` start as the word table's, and `factors` as those of all other components."""
    for place in range(len(words)):
        unigram = unigrams[np.uint64(words[place])]
        probabilities[place] = _word_parts(share, mass, unigram, bigrams[place], probabilities[place])
    _add_to_listed(factors, group, unigrams, words, probabilities)
    passed = _word_parts(share, mass, 1.0, bigram_backoff[0], backoff[0])
    for each in range(len(factors)):
        factors[each] += passed
