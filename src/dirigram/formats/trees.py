"""Constituency trees and their bracket notation, as in the Penn Treebank."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from dirigram.errors import InputError
from dirigram.formats.annotated import TREES, format_hint, format_of
from dirigram.formats.tree_drawing import draw_svg, draw_text
from dirigram.text.files import display_name, read_lines

ROOT = "ROOT"
MAX_DEPTH = 500
TRACE = "-NONE-"

_TOKEN = re.compile(r"\(([^\s()]+) ([^\s()]+)\)|([()]|[^\s()]+)", re.ASCII)  # a tagged word at once, or one item
_COMMENTS = ("#", "*x*")
_CATEGORY = re.compile(r"-.*|.[^-=]*")
_NAMED_TRACE = re.compile(r"\*(T|ICH|RNR|EXP|PRO|pro|exp|con|arb)\*([-=]\d+)?")

# The Penn historical corpora and their kin end each tree with an ID, and write traces without the tag -NONE-.
_NOTES = frozenset(["ID", "CODE", "METADATA"])
_BARE_TRACE = re.compile(r"0|\*(\S*\*)?([-=]\d+)?")

Value = TypeVar("Value")


class Tree(NamedTuple):
    """A label over subtrees, or a tag over one word. `str(tree)` is one line of brackets.

    Attributes:
        label: The phrase's label, or the tag.
        children: A tuple of trees or, under a tag, of one word.

    Examples:
        >>> Tree.fromstring("(S (N Mary) (V sleeps))").pos()
        [('Mary', 'N'), ('sleeps', 'V')]
    """

    label: str
    children: tuple[Any, ...]

    @staticmethod
    def fromstring(brackets: str) -> Tree:
        """The tree that `brackets` writes, such as `(S (N Mary) (V sleeps))`. It must hold exactly one."""
        trees = list(_parse(brackets.split("\n"), "<string>"))
        if len(trees) != 1:
            raise InputError(f"expected one bracketed tree, found {len(trees)} in {brackets[:60]!r}")
        return trees[0]

    @property
    def is_tag(self) -> bool:
        """Whether this node is a tag over a word, and not a phrase."""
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
        """The words, from left to right."""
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
        """The tree without function tags, indices, traces and sentence ids; None if it has no other words."""
        has_notes = self.label == ROOT and not self.is_tag and self.children[-1].label in _NOTES
        return self.fold(_strip_with_notes if has_notes else _strip)

    def draw(self) -> str:
        """A picture in box-drawing characters, for a terminal."""
        return draw_text(self)

    def svg(self) -> str:
        """A picture as an SVG document."""
        return draw_svg(self)

    def _repr_svg_(self) -> str:
        return self.svg()

    def __str__(self) -> str:
        return self.fold(_brackets)

    def __repr__(self) -> str:
        return f"Tree.fromstring({str(self)!r})"

    def _flat(self) -> list[tuple[str, str | int]]:
        """Each node's label with its word or its number of children. Nested tuples overflow Python's stack."""
        return [(node.label, node.children[0] if node.is_tag else len(node.children)) for node in self.subtrees()]

    def __eq__(self, other: object) -> bool:
        return self._flat() == other._flat() if isinstance(other, Tree) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(self._flat()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unflatten, (self._flat(),)


def _unflatten(nodes: list[tuple[str, str | int]]) -> Tree:
    built: list[Tree] = []
    for label, below in reversed(nodes):
        built.append(Tree(label, (below,) if isinstance(below, str) else tuple(built.pop() for _ in range(below))))
    return built[0]


Treebank = str | os.PathLike[str] | Iterable[Any]


def read_trees(treebank: Treebank, encoding: str = "utf-8") -> Iterator[Tree]:
    """Read trees as they are written, with their function tags and traces.

    Args:
        treebank: A file of bracketed trees, or an iterable of `Path`s, bracketed strings or trees, NLTK's too.
        encoding: That of the files.

    Returns:
        An iterator of trees. An outer bracket without a label is read as ROOT.
    """
    if isinstance(treebank, str | os.PathLike):
        yield from _parse(read_lines(treebank, encoding), display_name(treebank))
        return
    if hasattr(treebank, "label"):  # one tree, whose items are not a treebank
        treebank = [treebank]
    for number, item in enumerate(treebank, 1):
        if isinstance(item, os.PathLike):
            yield from read_trees(item, encoding)
        else:
            text = _nltk_brackets(item) if isinstance(item, list) and hasattr(item, "label") else str(item)
            yield from _parse(text.split("\n"), f"item {number} (give files as Path objects)")


def read_stripped(treebank: Treebank, encoding: str = "utf-8") -> list[Tree]:
    """The trees as a grammar sees them. There is at least one."""
    trees = [bare for tree in read_trees(treebank, encoding) if (bare := tree.stripped())]
    if not trees:
        name = display_name(treebank) if isinstance(treebank, str | os.PathLike) else "the treebank"
        raise InputError(f"{name} holds no tree with words")
    return trees


def terminal(word: str) -> str:
    """The tag of a word that stands beside phrases with no tag, as in `(VP sees (NP John))`."""
    return _label(f"'{word}'")


def _unescape(word: str) -> str:
    return word.replace("-LRB-", "(").replace("-RRB-", ")")


def _escape(word: str) -> str:
    word = word.replace("(", "-LRB-").replace(")", "-RRB-")
    return word + " " if word.endswith("\\") else word  # NLTK takes `\)` for part of a word


def _label(text: str) -> str:
    return "_".join(_escape(text).split())


def _brackets(node: Tree, parts: list[str]) -> str:
    if not parts:
        return f"({node.label} {_escape(node.children[0])})"
    bare = [child.label[:1] == "'" and child == _bare_word(child.children[0]) for child in node.children]
    if any(bare) and not all(bare):
        parts = [_escape(node.children[i].children[0]) if bare[i] else part for i, part in enumerate(parts)]
    return f"({node.label} {' '.join(parts)})"


def _bare_word(word: object) -> Tree | None:
    return Tree(terminal(word), (word,)) if isinstance(word, str) else None


def _nltk_brackets(tree: Any) -> str:
    """NLTK's own `str` leaves the brackets in words as they are. The leaves of its chunk trees are (word, tag)."""
    tokens, pending = [], [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            tokens.append(f"({_label(str(item.label()))}")  # type: ignore[attr-defined]
            pending += [None, *reversed(item)]
        elif isinstance(item, tuple) and len(item) == 2:
            tokens.append(f"({_label(str(item[1]))} {_escape(str(item[0]))})")
        else:
            tokens.append(")" if item is None else _escape(str(item)))
    return " ".join(tokens)


@lru_cache(1 << 14)
def _tagged_word(tag: str, word: str) -> Tree:
    """Trees share their frequent leaves, which spares memory and the garbage collector's time."""
    return Tree(tag, (_unescape(word),))


@lru_cache(1 << 10)
def _category(label: str) -> str:
    return _CATEGORY.findall(label)[0]


def _strip(node: Tree, parts: list[Tree | None]) -> Tree | None:
    if not parts:
        return None if node.label == TRACE or _NAMED_TRACE.fullmatch(node.children[0]) else node
    kept = tuple(filter(None, parts))
    return Tree(_category(node.label), kept) if kept else None


def _strip_with_notes(node: Tree, parts: list[Tree | None]) -> Tree | None:
    is_trace = not parts and _BARE_TRACE.fullmatch(node.children[0]) and not node.label.startswith(("NUM", "CD", "SYM"))
    return None if is_trace or node.label in _NOTES else _strip(node, parts)


def _without_escapes(lines: Iterator[str], stack: list[Any]) -> Iterator[str]:
    """A backslash before a bracket is an escape or the end of a word. Only one reading balances the rest of a file."""
    for line in lines:
        if "\\(" in line or "\\)" in line:
            rest = "\n".join([line, *lines])
            named = rest.replace("\\(", "-LRB-").replace("\\)", "-RRB-")
            yield from (named if len(stack) + named.count("(") == named.count(")") else rest).split("\n")
        else:
            yield line


def _parse(lines: Iterable[str], source: str) -> Iterator[Tree]:
    stack: list[list[Any]] = []  # each open bracket's items so far
    first_line = 0
    for number, line in enumerate(_without_escapes(iter(lines), stack), 1):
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
                    hint = format_hint(format_of([line]), TREES) or "; expected '('"
                    raise InputError(f"{token[:40]!r} stands outside any tree{hint}")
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
    if len(words) == len(children):
        return Tree(label, (_unescape(" ".join(words)),))
    if words:
        children = [_bare_word(_unescape(child)) if isinstance(child, str) else child for child in children]
    return Tree(label, tuple(children))
