"""The binary grammar behind a treebank: its symbols and rules, and the way from trees to derivations and back.

A phrase of three or more children is built from the right, through PART symbols. A phrase that is an only child is a
symbol apart, one for each depth in a chain of only children, so no symbol derives itself over the same words and a
chart needs one pass. Escape rules lead into the prior's base measure (ANY, REST, ONLY), which writes any labels.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.trees import MAX_DEPTH, Tree
from dirigram.parsing.forest import NO_CHILD, START, Forest

MAX_SYMBOLS = 1000

# Kinds of symbol, in the order of their numbers: the child of a unary rule comes after its parent.
ANY = START + 1  # any phrase or tag
REST = ANY + 1  # two or more of them
PHRASE = REST + 1
PART = PHRASE + 1
ONLY = PART + 1  # any only child
SINGLE = ONLY + 1  # a phrase that is an only child; SINGLE + 1 is the only child of that, and so on
TAG = SINGLE + MAX_DEPTH

Symbol = tuple[int, str]  # kind and label
_NOTHING, _START, _ANY, _REST, _ONLY = ((kind, "") for kind in (NO_CHILD, START, ANY, REST, ONLY))


def is_node(kind: int) -> bool:
    """Whether such a symbol shows in a tree."""
    return kind == PHRASE or kind >= SINGLE


class Rule(NamedTuple):
    parent: Symbol
    left: Symbol
    right: Symbol


def derive(trees: Iterable[Tree], rules: dict[Rule, int]) -> np.ndarray:
    """The trees' derivations as rows (rule, left, right), parents first. Children are row numbers; a tag is all -1.

    `rules` numbers the rules, and gains those that it lacks.
    """
    rows: list[int] = []
    for tree in trees:
        pending: list[tuple[Symbol, tuple[Any, ...], int]] = [(_START, (tree,), -1)]
        while pending:
            symbol, nodes, waiting = pending.pop()  # `waiting` is the cell of the parent's row that points here
            if waiting >= 0:
                rows[waiting] = len(rows) // 3
            kind, label = symbol
            if kind == TAG:
                rows += (-1, NO_CHILD, NO_CHILD)
                continue
            if len(nodes) == 1:
                left, right = _NOTHING, _symbol(nodes[0], PHRASE if kind == START else max(SINGLE, kind + 1))
            else:
                left, right = _symbol(nodes[0], PHRASE), _symbol(nodes[1], PHRASE) if len(nodes) == 2 else (PART, label)
            pending.append((right, nodes[1:] if len(nodes) > 2 else nodes[-1].children, len(rows) + 2))
            if len(nodes) > 1:
                pending.append((left, nodes[0].children, len(rows) + 1))
            rows += (rules.setdefault(Rule(symbol, left, right), len(rules)), NO_CHILD, NO_CHILD)
    return np.array(rows, np.int32).reshape(-1, 3)


def _symbol(node: Tree, kind: int) -> Symbol:
    return (TAG if node.is_tag else kind, node.label)


def _escape_rules(seen: Iterable[Rule]) -> set[Rule]:
    symbols = {symbol for rule in seen for symbol in rule}
    tags = {symbol for symbol in symbols if symbol[0] == TAG}
    phrases = {(PHRASE, label) for kind, label in symbols - tags if is_node(kind)}
    singles = {(SINGLE, label) for _, label in phrases}
    parents = {symbol for symbol in symbols if PHRASE <= symbol[0] < TAG} | phrases | singles | {_REST}
    return {
        *(Rule(parent, _ANY, right) for parent in parents for right in (_ANY, _REST)),
        *(Rule(parent, _NOTHING, _ONLY) for parent in phrases),
        *(Rule(_ANY, _NOTHING, child) for child in phrases | tags),
        *(Rule(_ONLY, _NOTHING, child) for child in singles | tags),
    }


class Backbone:
    """The seen rules and the escape rules, sorted by parent, over numbered symbols."""

    def __init__(self, seen: Iterable[Rule]) -> None:
        self.seen = sorted(seen)
        escapes = _escape_rules(self.seen)
        self.rules = sorted(escapes.union(self.seen))
        self.symbols = sorted({symbol for rule in self.rules for symbol in rule} - {_NOTHING})
        if len(self.symbols) > MAX_SYMBOLS:
            raise InputError(
                f"the treebank's labels give {len(self.symbols)} symbols; the limit is {MAX_SYMBOLS}, "
                "and each word without a tag counts as one"
            )
        number = {symbol: place for place, symbol in enumerate(self.symbols)}
        table = np.array([[number.get(symbol, NO_CHILD) for symbol in rule] for rule in self.rules], np.int32)
        self.parent, self.child = table[:, 0].copy(), table[:, 1:].copy()
        self.first_rule = np.searchsorted(self.parent, np.arange(len(number) + 1)).astype(np.int32)
        self.is_escape = np.array([rule in escapes for rule in self.rules])
        self.tags = [label for kind, label in self.symbols if kind == TAG]
        self.first_tag, self.first_only = len(number) - len(self.tags), number[_ONLY]
        self._rule_number = {rule: place for place, rule in enumerate(self.rules)}

    def rules_of(self, symbol: int) -> slice:
        return slice(*self.first_rule[symbol : symbol + 2].tolist())

    def forests(self, derivations: Iterable[np.ndarray], rules: dict[Rule, int]) -> list[Forest]:
        """A forest for each result of `derive`. Positions count on through all its trees."""
        number = np.array([self._rule_number[rule] for rule in rules], np.int32)
        forests = []
        for rows in derivations:
            inner = rows[:, 0] >= 0
            rule, child = number[rows[inner, 0]], rows[inner, 1:].copy()
            symbol = np.full(len(rows), START, np.int32)
            symbol[child[child != NO_CHILD]] = self.child[rule][child != NO_CHILD]
            first_edge = np.append(0, np.cumsum(inner)).astype(np.int32)
            forests.append(
                Forest(symbol, np.arange(len(rows), dtype=np.int32) - first_edge[:-1], first_edge, rule, child)
            )
        return forests

    def tree(self, steps: Sequence[int | Tree]) -> Tree:
        """The tree of a derivation, parents first and left before right. A step is a rule's number or a tagged word."""
        built: list[tuple[Tree, ...]] = []
        for step in reversed(steps):
            if isinstance(step, Tree):
                built.append((step,))
            else:
                (kind, label), left, _ = self.rules[step]
                nodes = built.pop() if left == _NOTHING else built.pop() + built.pop()
                built.append((Tree(label, nodes),) if is_node(kind) else nodes)
        return built[0][0]
