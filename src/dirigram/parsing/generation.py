"""The grammar read top-down: the children of a node, and whole sampled trees."""

import functools
import heapq
from collections.abc import Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.trees import Tree
from dirigram.parsing.backbone import TAG, is_node
from dirigram.parsing.contexts import nearest
from dirigram.parsing.forest import NO_CHILD, START
from dirigram.parsing.model import Grammar, Model

State = tuple[int, int]  # a symbol and its subcategory

_MOST_CHILDREN = 250
_SEARCH_STEPS = 200_000


class Children:
    """The distribution of one parent's children: under the plain grammar, or given a grandparent.

    A label has several symbols, since only children are kept apart. They are mixed as they occur in training.
    """

    def __init__(self, model: Model, parent: str, grandparent: str | None) -> None:
        self._backbone, self._expansions = model.backbone, functools.cache(self._expand)
        phrases = {
            place: label for place, (kind, label) in enumerate(model.backbone.symbols) if is_node(kind) and kind < TAG
        }
        for label in (parent, grandparent):
            if label is not None and label not in phrases.values():
                raise InputError(
                    f"{label!r} is not a phrase of this grammar, which has {sorted(set(phrases.values()))}"
                )
        symbols = [place for place, label in phrases.items() if label == parent]
        self._weights = model.grammars[0].weights
        self._rule = model.plain[:, None] if grandparent is None else self._weights.rule
        x = nearest(model.contexts[symbols[0]], grandparent or "", "")
        seen = model.occurrences[symbols, x]
        seen = seen if grandparent and seen.any() else model.occurrences[symbols].sum(axis=1)
        self._starts = [(count / seen.sum(), (symbol, x)) for symbol, count in zip(symbols, seen, strict=True) if count]

    def probability(self, children: Sequence[str]) -> float:
        """The sum over all derivations, taken from left to right."""
        reached: dict[tuple[State, ...], float]  # what is left to write after each child
        reached = {(state,): share for share, state in self._starts}
        for number, wanted in enumerate(children):
            pending = [(share, rest, number == 0) for rest, share in reached.items() if rest]
            reached = {}
            while pending:
                share, rest, is_parent = pending.pop()
                kind, label = self._backbone.symbols[rest[0][0]]
                if is_parent or not is_node(kind):
                    pending += [(share * p, states + rest[1:], False) for p, states in self._expansions(rest[0])]
                elif label == wanted:
                    reached[rest[1:]] = reached.get(rest[1:], 0) + share
        return float(reached.get((), 0))

    def most_probable(self, k: int) -> list[tuple[tuple[str, ...], float]]:
        """Finds candidates best derivation first, and ranks them by the sum over their derivations."""
        heap: list[tuple[float, tuple[str, ...], tuple[State, ...]]]
        heap = sorted((-share * p, (), rest) for share, state in self._starts for p, rest in self._expansions(state))
        found: dict[tuple[str, ...], float] = {}
        for _ in range(_SEARCH_STEPS):
            if not heap or len(found) == 2 * k:
                break
            cost, labels, rest = heapq.heappop(heap)
            if len(labels) > _MOST_CHILDREN:
                continue
            if not rest:
                found[labels] = self.probability(labels)
                continue
            kind, label = self._backbone.symbols[rest[0][0]]
            if is_node(kind):
                heapq.heappush(heap, (cost, (*labels, label), rest[1:]))
            else:
                for probability, states in self._expansions(rest[0]):
                    heapq.heappush(heap, (cost * probability, labels, states + rest[1:]))
        return sorted(found.items(), key=lambda item: -item[1])[:k]

    def _expand(self, state: State) -> list[tuple[float, tuple[State, ...]]]:
        symbol, x = state
        rules, weights = self._backbone.rules_of(symbol), self._weights
        following = weights.child[weights.matrix[rules], :, x].argmax(axis=2) * (self._rule.shape[1] > 1)
        rows = zip(self._rule[rules, x].tolist(), self._backbone.child[rules].tolist(), following.tolist(), strict=True)
        return [
            (probability, tuple(state for state in zip(children, contexts, strict=True) if state[0] != NO_CHILD))
            for probability, children, contexts in rows
        ]


def sample_tree(model: Model, grammar: Grammar, random: np.random.Generator, max_length: int) -> Tree | None:
    """A tree drawn from the grammar, or None once it is sure to have more than `max_length` words."""
    backbone, weights = model.backbone, grammar.weights

    def draw(probabilities: np.ndarray) -> int:
        bounds = np.cumsum(probabilities, dtype=float)
        return int(np.searchsorted(bounds, random.random() * bounds[-1], side="right"))

    steps: list[int | Tree] = []
    pending, length = [(START, 0)], 1
    while pending:
        symbol, x = pending.pop()
        if (tag := symbol - backbone.first_tag) >= 0:
            steps.append(Tree(backbone.tags[tag], (model.lexicon.sample(tag, grammar.tilt[:, x], random),)))
            continue
        rules = backbone.rules_of(symbol)
        rule = rules.start + draw(weights.rule[rules, x])
        steps.append(rule)
        sides = [side for side in (1, 0) if backbone.child[rule, side] != NO_CHILD]
        pending += [
            (backbone.child[rule, side], draw(weights.child[weights.matrix[rule, side], :, x])) for side in sides
        ]
        length += len(sides) - 1
        if length > max_length:
            return None
    return backbone.tree(steps)
