"""A trained model with a cache model, asked without learning. Kernels step it as they do a table.

A state is the trained model's, then the last two words, then the row of the gate that the last word's surprise selects.
It names no node of the cache, so it stays valid while the cache learns.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.mixtures.cache import CacheModel
from dirigram.mixtures.gate import COMPONENTS, total_of
from dirigram.mixtures.seating import (
    CLASS_ROWS,
    FAST,
    NOWHERE,
    ROOT,
    SLOW,
    SURPRISE_ROWS,
    Restaurant,
    Seating,
    find_node,
    first_rows,
    link,
    masses,
    measures,
    recalled,
    restaurant,
    seating_at,
    surprise_of,
    surprise_row,
    within_class,
    word_of,
)
from dirigram.runtime.jit import array_at, inlined, kernel
from dirigram.runtime.lanes import load, times
from dirigram.runtime.scratch import stack_memory
from dirigram.tables.logarithms import LN10
from dirigram.tables.predictor import Predictor, State
from dirigram.tables.ranking import FEW_PREDICTIONS, blank_ranking, rank, ranked
from dirigram.tables.shortlist import rank_words
from dirigram.tables.table import ABSENT, ADVANCE, FORMAT_FIELDS, SIGNATURES, advance_with

_BEFORE_LAST, _LAST, _SURPRISE = -3, -2, -1  # places in a state
_SHORTLIST = 3  # the trained model offers this many words for each that is asked for


class WordClasses(NamedTuple):
    """The classes by which the gate tells words apart. If the model has a table of them, they have restaurants."""

    of_word: np.ndarray  # uint32
    emission: np.ndarray = np.empty(0)  # [word], P(word | class)
    table: Any = None
    state: slice = slice(0, 0)  # the table's part of the trained model's state


class _View(NamedTuple):
    seating: Seating
    gate: np.ndarray
    trained: int  # an address
    class_table: int  # an address, or 0
    class_state: tuple[int, int]
    word_class: np.ndarray  # [known word]
    emission: np.ndarray  # [known word]
    shares: np.ndarray  # [new word], of the probability of <unk>


@inlined
def _view(address: int) -> _View:
    record = array_at(address + 8 * FORMAT_FIELDS, 12, np.int64)
    return _View(
        seating_at(record[0]),
        array_at(record[1], record[2], np.float64),
        record[3],
        record[4],
        (record[5], record[6]),
        array_at(record[7], record[9], np.uint32),
        array_at(record[8], record[9], np.float64),
        array_at(record[10], record[11], np.float64),
    )


class AdaptedPredictor(Predictor):
    """A word gets the score that the cache would give it if it came next. Ids past the trained model's are new words.

    `<unk>` scores as any new word that has no id, before its spelling is counted.
    """

    def __init__(self, trained: Any, cache: CacheModel, classes: WordClasses) -> None:
        self.trained, self._cache, self._classes = trained, cache, classes
        self.order, self.known = max(trained.order, 3), trained.vocabulary_size
        self.empty_state = (*trained.empty_state, ABSENT, ABSENT, SURPRISE_ROWS)
        fields = cache.address, cache.gate.ctypes.data, cache.gate.size, trained.address
        by_class = classes.table.address if classes.table else 0, classes.state.start, classes.state.stop
        by_word = classes.of_word.ctypes.data, classes.emission.ctypes.data, self.known
        self._record = np.array([0, 0, 0, self.order, *fields, *by_class, *by_word, 0, 0], np.int64)
        self.address = self._record.ctypes.data
        self.set_new_words(np.empty(0))

    def set_new_words(self, shares: np.ndarray) -> None:
        """`shares` holds each new word's share of the probability of `<unk>`, in contiguous float64."""
        self._shares, self.vocabulary_size = shares, self.known + len(shares)
        self._record[-2:] = shares.ctypes.data, len(shares)

    def bound(self, *places: int) -> int:
        """As `Table.bound`, for ADVANCE alone."""
        if not self._record[ADVANCE]:
            self.trained.bound(ADVANCE)
            self._record[ADVANCE] = SIGNATURES[ADVANCE].address_of(advance)
        return self.address

    def _walk(self, state: State, ids: Any) -> tuple[np.ndarray, np.ndarray, State]:
        if len(state) != len(self.empty_state):
            raise ValueError("the state does not come from this model")
        current, logp, length = np.array(state, np.int64), np.empty(len(ids)), np.empty(len(ids), np.uint8)
        _walk(self.bound(), current, np.array(ids, np.int64), logp, length)
        return logp, length, tuple(current.tolist())

    def score(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logp, length, _ = self._walk(self.empty_state, ids)
        return np.where(ids == BOS, 0, logp).astype(np.float32), length

    def step(self, state: State, word: int) -> tuple[float, State]:
        logp, _, following = self._walk(state, [word])
        return float(logp[0]), following

    def state(self, ids: Sequence[int] | np.ndarray = ()) -> State:
        return self._walk(self.empty_state, ids[-self.order - 1 :])[2]

    def distribution(self, state: State) -> np.ndarray:
        """Here `<unk>` keeps only what the new words leave, so that the sum is 1."""
        self.step(state, BOS)  # which refuses a state from elsewhere
        trained = self.trained.weights(state[:_BEFORE_LAST])
        return adapted_distribution(self.address, np.array(state, np.int64), trained, self._class_distribution(state))

    def _class_distribution(self, state: State) -> np.ndarray:
        classes = self._classes
        return classes.table.distribution(state[classes.state]) if classes.table else np.empty(0)

    def top(self, state: State, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if _SHORTLIST * count > FEW_PREDICTIONS:
            return super().top(state, count, allowed)
        wanted = state[:_BEFORE_LAST], _SHORTLIST * count, allowed[: self.known]
        tokens, by_class = np.array(state, np.int64), self._class_distribution(state)
        if self._classes.table:
            words, probabilities = self.trained.top_with_classes(*wanted, _unseated(self.address, tokens, by_class))
        else:
            words, probabilities = self.trained.top(*wanted)
        ceiling = probabilities[-1] if len(words) == _SHORTLIST * count else 0.0
        ranking = blank_ranking(count)
        _top(self.bound(), tokens, by_class, words, ceiling, allowed, *ranking)
        return ranked(*ranking)


@inlined
def _known(view: _View, word: int) -> int:
    return word if word < len(view.word_class) else UNK


@inlined
def _context(view: _View, state: np.ndarray) -> tuple[Any, tuple[Restaurant, ...], tuple[float, ...]]:
    """The nodes and the restaurants of the last 0, 1 and 2 words, and what each component is multiplied by."""
    seating, last, before = view.seating, state[_LAST], state[_BEFORE_LAST]
    if not SURPRISE_ROWS <= state[_SURPRISE] < CLASS_ROWS:
        raise ValueError("the state does not come from this model")
    one = find_node(seating, ROOT, last) if last >= 0 else np.int64(NOWHERE)
    two = find_node(seating, find_node(seating, ROOT, before), last) if before >= 0 else np.int64(NOWHERE)
    contexts = restaurant(seating, ROOT), restaurant(seating, one), restaurant(seating, two)
    class_row = CLASS_ROWS + (view.word_class[_known(view, last)] if last >= 0 else 0)
    weight = times(load(view.gate, state[_SURPRISE]), load(view.gate, class_row))
    for row in first_rows(seating, contexts):
        weight = times(weight, load(view.gate, row))
    share = times(weight, 1 / total_of(times(weight, masses(seating, contexts))))
    return (np.int64(ROOT), one, two), contexts, share


@kernel(_nrt=False)
def advance(address: int, state: np.ndarray, word: int, following: np.ndarray) -> tuple[float, int]:
    """The kernel behind `advance_with`."""
    view = _view(address)
    seating, known = view.seating, _known(view, word)
    if not 0 <= word < len(view.word_class) + len(view.shares):
        raise ValueError("the id is outside the vocabulary")
    spelling = 1.0 if known == word else view.shares[word - len(view.word_class)]
    following[:] = ABSENT
    logp, length = advance_with(view.trained, state[:_BEFORE_LAST], known, following[:_BEFORE_LAST])
    probability = 1.0 if word == BOS else spelling * math.exp(LN10 * logp)
    following[_BEFORE_LAST], following[_LAST] = EOS if word == BOS else state[_LAST], word
    following[_SURPRISE] = surprise_row(surprise_of(probability), length)
    if word == BOS:
        return np.float64(NEVER), length

    nodes, contexts, share = _context(view, state)
    ngrams = find_node(seating, nodes[0], word), find_node(seating, nodes[1], word), find_node(seating, nodes[2], word)
    by_class = 0.0, 0.0
    if view.class_table:
        word_class, emission = view.word_class[known], spelling * view.emission[known]
        before = state[view.class_state[0] : view.class_state[1]]
        unused = array_at(stack_memory(), len(before), np.int64)
        chance = math.exp(LN10 * advance_with(view.class_table, before, word_class, unused)[0])
        by_class = (
            chance * within_class(seating, ngrams[0], word_class, emission, FAST),
            chance * within_class(seating, ngrams[0], word_class, emission, SLOW),
        )
    return math.log10(total_of(times(share, measures(seating, contexts, ngrams, probability, by_class)))), length


@kernel
def _walk(address: int, state: np.ndarray, ids: np.ndarray, logp: np.ndarray, length: np.ndarray) -> None:
    """Score some ids, and leave the state after them in `state`."""
    following = np.empty(len(state), np.int64)
    for token in range(len(ids)):
        logp[token], length[token] = advance_with(address, state, ids[token], following)
        for place in range(len(state)):
            state[place] = following[place]


@inlined
def _seated(view: _View, context: Restaurant, share: tuple[float, ...], order: int, node: int, chance: float) -> float:
    """What an n-gram's seats add to its word's probability, after `order` words. `chance` is that of its class."""
    fast, slow = recalled(view.seating, context, node)
    if order == 2:
        return share[COMPONENTS - 1] * slow
    total = share[3 + 2 * order] * fast + share[4 + 2 * order] * slow
    if order == 0 and view.class_table:
        word_class = view.word_class[_known(view, word_of(view.seating, node))]
        total += share[1 + FAST] * chance * within_class(view.seating, node, word_class, 0.0, FAST)
        total += share[1 + SLOW] * chance * within_class(view.seating, node, word_class, 0.0, SLOW)
    return total


@kernel
def _unseated(address: int, state: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    """What each class's restaurants give to a word without a seat, over its emission and the trained model's share."""
    view, per_emission = _view(address), np.zeros(len(by_class))
    share = _context(view, state)[2]
    for word_class in range(BOS + 1, len(by_class)):
        for lifetime in FAST, SLOW:
            unseated = within_class(view.seating, NOWHERE, word_class, 1.0, lifetime)
            per_emission[word_class] += share[1 + lifetime] / share[0] * by_class[word_class] * unseated
    return per_emission


@kernel
def adapted_distribution(address: int, state: np.ndarray, trained: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    """From the distributions of the trained model and of its class table, which is empty if it has none."""
    view = _view(address)
    seating, known = view.seating, len(view.word_class)
    nodes, contexts, share = _context(view, state)
    out = np.empty(known + len(view.shares))
    for word in range(known):
        out[word] = share[0] * trained[word]
    if len(by_class):
        per_emission = _unseated(address, state, by_class)
        for word in range(known):
            out[word] += share[0] * per_emission[view.word_class[word]] * view.emission[word]
    left = 1.0
    for word in range(known, len(out)):
        left -= view.shares[word - known]
        out[word] = view.shares[word - known] * out[UNK]
    out[UNK] *= max(left, 0.0)

    link(seating)
    for order in range(len(nodes)):
        node = seating.child[nodes[order]]
        while node:
            word = word_of(seating, node)
            chance = by_class[view.word_class[_known(view, word)]] if len(by_class) else 0.0
            out[word] += _seated(view, contexts[order], share, order, node, chance)
            node = seating.sibling[node]
    return out


@kernel
def _top(
    address: int,
    state: np.ndarray,
    by_class: np.ndarray,
    shortlist: np.ndarray,
    ceiling: float,
    allowed: np.ndarray,
    best: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Rank the shortlist, and the allowed words that the cache may lift above its words.

    Without its seats, a word outside the shortlist has at most `ceiling` times the trained model's share, or if it is
    new, its share of `<unk>`. To get a place, it needs the rest from the three restaurants, and so a third of the rest
    from one. Few words pass that test, and are scored.
    """
    view, following = _view(address), np.empty(len(state), np.int64)
    seating = view.seating
    nodes, contexts, share = _context(view, state)
    rank_words(address, state, shortlist, best, scores)
    unknown = 10.0 ** advance_with(address, state, UNK, following)[0] if len(view.shares) else 0.0
    link(seating)
    for order in range(len(nodes) - 1, -1, -1):
        node, least = seating.child[nodes[order]], 10.0 ** scores[-1]
        while node:
            word = word_of(seating, node)
            if allowed[word]:
                new = word - len(view.word_class)
                unseated = share[0] * ceiling if new < 0 else unknown * view.shares[new]
                chance = by_class[view.word_class[_known(view, word)]] if len(by_class) else 0.0
                if unseated + len(nodes) * _seated(view, contexts[order], share, order, node, chance) >= least:
                    score = advance_with(address, state, word, following)[0]
                    if score >= scores[-1] and not _holds(best, word):
                        rank(best, scores, word, score)
                        least = 10.0 ** scores[-1]
            node = seating.sibling[node]


@inlined
def _holds(words: np.ndarray, word: int) -> bool:
    found = False
    for other in words:
        found |= other == word
    return found
