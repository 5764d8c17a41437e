"""Constituency trees and their bracket notation, as in the Penn Treebank."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from dirigram.errors import InputError
from dirigram.text.files import display_name, read_lines

ROOT = "ROOT"
MAX_DEPTH = 500
TRACE = "-NONE-"

_TOKEN = re.compile(r"\(([^\s()]+) ([^\s()]+)\)|([()]|[^\s()]+)", re.ASCII)  # a tagged word at once, or one item
_COMMENTS = ("#", "*x*")
_CATEGORY = re.compile(r"-.*|.[^-=]*")

Value = TypeVar("Value")


class Tree(NamedTuple):
    """A label over subtrees, or a tag over one word. `str(tree)` is one line of brackets."""

    label: str
    children: tuple[Any, ...]

    @staticmethod
    def fromstring(brackets: str) -> Tree:
        """Read exactly one tree."""
        trees = list(_parse(brackets.split("\n"), "<string>"))
        if len(trees) != 1:
            raise InputError(f"expected one bracketed tree, found {len(trees)} in {brackets[:60]!r}")
        return trees[0]

    @property
    def is_tag(self) -> bool:
        return isinstance(self.children[0], str)

    def subtrees(self) -> Iterator[Tree]:
        """Every node, parents first and left to right."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            if not isinstance(node.children[0], str):
                pending += node.children[::-1]

    def pos(self) -> list[tuple[str, str]]:
        """The words with their tags."""
        return [(node.children[0], node.label) for node in self.subtrees() if isinstance(node.children[0], str)]

    def leaves(self) -> list[str]:
        return [word for word, _ in self.pos()]

    def fold(self, combine: Callable[[Tree, list[Value]], Value]) -> Value:
        """Call `combine(node, its subtrees' values)` bottom-up and left to right, without recursion."""
        nodes, pending = [], [self]
        while pending:
            nodes.append(node := pending.pop())
            if not isinstance(node.children[0], str):
                pending += node.children
        values: list[Value] = []
        for node in reversed(nodes):
            if isinstance(node.children[0], str):
                values.append(combine(node, []))
            else:
                first = -len(node.children)
                values[first:] = [combine(node, values[first:])]
        return values[0]

    def stripped(self) -> Tree | None:
        """The tree without function tags, indices and traces; None if it holds only traces."""
        return self.fold(_strip)

    def draw(self) -> str:
        """A picture in box-drawing characters, for a terminal."""
        from dirigram.formats.tree_drawing import draw_text

        return draw_text(self)

    def svg(self) -> str:
        """A picture as an SVG document."""
        from dirigram.formats.tree_drawing import draw_svg

        return draw_svg(self)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __str__(self) -> str:
        return self.fold(lambda node, parts: f"({node.label} {' '.join(parts) or _escape(node.children[0])})")

    def __repr__(self) -> str:
        return f"Tree.fromstring({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """As a flat list, since pickle would recurse too far into a deep tree."""
        nodes = [(node.label, node.children[0] if node.is_tag else len(node.children)) for node in self.subtrees()]
        return _unflatten, (nodes,)


def _unflatten(nodes: list[tuple[str, str | int]]) -> Tree:
    """From each node's label with its word or its number of children, parents first."""
    built: list[Tree] = []
    for label, below in reversed(nodes):
        built.append(Tree(label, (below,) if isinstance(below, str) else tuple(built.pop() for _ in range(below))))
    return built[0]


Treebank = str | os.PathLike[str] | Iterable[Any]


def read_trees(treebank: Treebank, encoding: str = "utf-8") -> Iterator[Tree]:
    """The trees of a file, or of an iterable of `Path`s, trees (NLTK's too) and bracketed strings."""
    if isinstance(treebank, str | os.PathLike):
        yield from _parse(read_lines(treebank, encoding), display_name(treebank))
        return
    if isinstance(treebank, Tree):
        treebank = [treebank]
    for number, item in enumerate(treebank, 1):
        if isinstance(item, os.PathLike):
            yield from read_trees(item, encoding)
        else:
            yield from _parse(str(item).split("\n"), f"item {number} (give files as Path objects)")


def read_stripped(treebank: Treebank, encoding: str = "utf-8") -> list[Tree]:
    """The trees as a grammar sees them. There is at least one."""
    trees = [bare for tree in read_trees(treebank, encoding) if (bare := tree.stripped())]
    if not trees:
        name = display_name(treebank) if isinstance(treebank, str | os.PathLike) else "the treebank"
        raise InputError(f"{name} holds no tree with words")
    return trees


def unescape(word: str) -> str:
    return word.replace("-LRB-", "(").replace("-RRB-", ")")


def _escape(word: str) -> str:
    word = word.replace("(", "-LRB-").replace(")", "-RRB-")
    return word + " " if word.endswith("\\") else word  # NLTK takes `\)` for part of a word


@lru_cache(1 << 14)
def _tagged_word(tag: str, word: str) -> Tree:
    """Trees share their frequent leaves, which spares memory and the garbage collector's time."""
    return Tree(tag, (unescape(word),))


@lru_cache(1 << 10)
def _category(label: str) -> str:
    return _CATEGORY.findall(label)[0]


def _strip(node: Tree, parts: list[Tree | None]) -> Tree | None:
    if not parts:
        return None if node.label == TRACE else node
    kept = tuple(filter(None, parts))
    return Tree(_category(node.label), kept) if kept else None


def _parse(lines: Iterable[str], source: str) -> Iterator[Tree]:
    stack: list[list[Any]] = []  # each open bracket's items so far
    first_line = 0
    for number, line in enumerate(lines, 1):
        if not stack and line.lstrip().startswith(_COMMENTS):
            continue
        try:
            for tag, word, token in _TOKEN.findall(line):
                if not stack:
                    first_line = number
                elif len(stack) == MAX_DEPTH and (tag or token == "("):
                    raise InputError(f"the tree is nested more than {MAX_DEPTH} deep")
                if token == "(":
                    stack.append([])
                elif token and not stack:
                    raise InputError(f"{token[:40]!r} stands outside any tree; expected '('")
                elif token and token != ")":
                    stack[-1].append(token)
                else:
                    node = _tagged_word(tag, word) if tag else _close(stack.pop(), outermost=not stack)
                    if stack:
                        stack[-1].append(node)
                    else:
                        yield node
        except InputError as error:
            start = f" (in the tree that starts on line {first_line})" if first_line != number else ""
            raise InputError(f"{source}, line {number}: {error}{start}") from None
    if stack:
        raise InputError(f"{source}, line {first_line}: the tree that starts here lacks a ')'")


def _close(items: list[Any], outermost: bool) -> Tree:
    """Several words under one tag are one token with spaces in it, as in CRAFT's `(NN Xpd TTD)`."""
    if items and isinstance(items[0], str):
        label, *children = items
    elif outermost and items:
        label, children = ROOT, items
    else:
        raise InputError("a bracket has no label, or a ')' is missing before it")
    if not children:
        raise InputError(f"({label}) has no word and no subtree")
    words = [child for child in children if isinstance(child, str)]
    if 0 < len(words) < len(children):
        raise InputError(f"{words[-1][:40]!r} needs a tag of its own under {label}, as in (TAG word)")
    return Tree(label, (unescape(" ".join(words)),) if words else tuple(children))
