"""The grammar read top-down: the children of a node, and whole sampled trees."""

import functools
import heapq
from collections.abc import Sequence

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.trees import Tree, terminal
from dirigram.parsing.backbone import TAG, is_node
from dirigram.parsing.contexts import nearest
from dirigram.parsing.forest import NO_CHILD, START
from dirigram.parsing.model import Grammar, Model

Subsymbol = tuple[int, int]  # a symbol and its subcategory

_MOST_CHILDREN = 250
_SEARCH_STEPS = 200_000


class Children:
    """The distribution of one parent's children: under the plain grammar, or given a grandparent.

    A label has several symbols, since only children are kept apart, and it may be a tag too, whose child is a word.
    They are mixed as they occur in training.
    """

    def __init__(self, model: Model, parent: str, grandparent: str | None) -> None:
        backbone = self._backbone = model.backbone
        self._lexicon, self._expansions = model.lexicon, functools.cache(self._expand)
        phrases = {place: label for place, (kind, label) in enumerate(backbone.symbols) if is_node(kind) and kind < TAG}
        self._labels = {*phrases.values(), *backbone.tags}
        if parent not in self._labels:
            raise InputError(f"{parent!r} is not a phrase or tag of this grammar, which has {sorted(self._labels)}")
        if grandparent is not None and grandparent not in phrases.values():
            known = sorted(set(phrases.values()))
            raise InputError(f"{grandparent!r} is not a phrase of this grammar, which has {known}")
        symbols = [place for place, label in phrases.items() if label == parent]
        self._tag = backbone.tags.index(parent) if parent in backbone.tags else None
        as_tag = 0 if self._tag is None else model.lexicon.emissions.tokens[self._tag]
        self._tag_share = as_tag / (as_tag + model.occurrences[symbols].sum())
        self._weights = model.grammars[0].weights
        self._rule = model.plain[:, None] if grandparent is None else self._weights.rule
        x = nearest(model.contexts[symbols[0]], grandparent or "", "") if symbols else 0
        seen = model.occurrences[symbols, x]
        seen = seen if grandparent and seen.any() else model.occurrences[symbols].sum(axis=1)
        shares = (1 - self._tag_share) * seen / seen.sum()
        self._starts = [(share, (symbol, x)) for symbol, share in zip(symbols, shares, strict=True) if share]

    def probability(self, children: Sequence[str]) -> float:
        """That of one word under a tag, or else of labels and of the words that stood beside phrases."""
        if self._tag is not None and len(children) == 1 and not (self._starts and children[0] in self._labels):
            logp = self._lexicon.emissions.logprob(self._lexicon.forms(children))[0, self._tag]
            return float(self._tag_share * np.exp(logp, dtype=float))
        return self._of_labels([child if child in self._labels else terminal(child) for child in children])

    def _of_labels(self, children: Sequence[str]) -> float:
        """The sum over all derivations, taken from left to right."""
        reached: dict[tuple[Subsymbol, ...], float]  # what is left to write after each child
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
        heap: list[tuple[float, tuple[str, ...], tuple[Subsymbol, ...]]]
        heap = sorted((-share * p, (), rest) for share, state in self._starts for p, rest in self._expansions(state))
        found: dict[tuple[str, ...], float] = {}
        for _ in range(_SEARCH_STEPS):
            if not heap or len(found) == 2 * k:
                break
            cost, labels, rest = heapq.heappop(heap)
            if len(labels) > _MOST_CHILDREN:
                continue
            if not rest:
                found[labels] = self._of_labels(labels)
                continue
            kind, label = self._backbone.symbols[rest[0][0]]
            if is_node(kind):
                heapq.heappush(heap, (cost, (*labels, label), rest[1:]))
            else:
                for probability, states in self._expansions(rest[0]):
                    heapq.heappush(heap, (cost * probability, labels, states + rest[1:]))
        for row in np.flatnonzero(self._lexicon.tag == self._tag):
            found.setdefault((self._lexicon.words[row],), float(self._tag_share * self._lexicon.probability[row]))
        return sorted(found.items(), key=lambda item: -item[1])[:k]

    def _expand(self, state: Subsymbol) -> list[tuple[float, tuple[Subsymbol, ...]]]:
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
