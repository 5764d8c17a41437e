"""Pictures of trees, as text and as SVG, from one layout on a grid of character cells.

Each `tree` here is a `dirigram.Tree`, which imports this module.
"""

import unicodedata
from html import escape
from typing import Any, NamedTuple

_GAP = 2
_CELL_WIDTH, _ROW_HEIGHT = 9, 44


class _Box(NamedTuple):
    text: str
    row: int  # counted upwards from the words
    centre: int
    children: list["_Box"]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _layout(tree: Any) -> tuple[list[_Box], int]:
    """The boxes, children first, and the total width. A word's column fits every label that starts over it."""
    widths: list[int] = []
    boxes: list[_Box] = []
    needed = 0
    for node in tree.subtrees():
        needed = max(needed, _width(_printable(node.label)))
        if node.is_tag:
            widths.append(max(needed, _width(_printable(node.children[0]))))
            needed = 0
    columns, edge = iter(widths), 0

    def place(node: Any, children: list[_Box]) -> _Box:
        nonlocal edge
        if not children:
            width = next(columns)
            children = [_Box(_printable(node.children[0]), 0, edge + width // 2, [])]
            boxes.extend(children)
            edge += width + _GAP
        row = 1 + max(child.row for child in children)
        boxes.append(_Box(_printable(node.label), row, (children[0].centre + children[-1].centre) // 2, children))
        return boxes[-1]

    tree.fold(place)
    return boxes, max(box.centre + _width(box.text) for box in boxes)


def draw_text(tree: Any) -> str:
    boxes, width = _layout(tree)
    grid = [[" "] * width for _ in range(2 * boxes[-1].row + 1)]
    for box in boxes:
        size = _width(box.text)
        start = box.centre - size // 2
        if size:
            grid[2 * box.row][start : start + size] = [box.text] + [""] * (size - 1)
        for child in box.children:
            for row in range(2 * child.row + 1, 2 * box.row):
                grid[row][child.centre] = "│"
        if len(box.children) > 1:
            bar, feet = grid[2 * box.row - 1], [child.centre for child in box.children]
            bar[feet[0] : feet[-1] + 1] = ["┌", *"─" * (feet[-1] - feet[0] - 1), "┐"]
            for foot in feet[1:-1]:
                bar[foot] = "┬"
            bar[box.centre] = "┼" if box.centre in feet else "┴"
    return "\n".join("".join(row).rstrip() for row in reversed(grid))


def draw_svg(tree: Any) -> str:
    boxes, width = _layout(tree)
    top = boxes[-1].row

    def point(box: _Box) -> tuple[int, int]:
        return (box.centre + 1) * _CELL_WIDTH, (top - box.row) * _ROW_HEIGHT + 18

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{(width + 2) * _CELL_WIDTH}" height="{top * _ROW_HEIGHT + 28}"'
        ' font-family="monospace" font-size="14" text-anchor="middle" style="background:white">'
    ]
    for box in boxes:
        x, y = point(box)
        parts.append(f'<text x="{x}" y="{y}" fill="{"navy" if box.children else "black"}">{escape(box.text)}</text>')
        for child_x, child_y in map(point, box.children):
            parts.append(f'<line x1="{x}" y1="{y + 5}" x2="{child_x}" y2="{child_y - 14}" stroke="gray"/>')
    return "\n".join([*parts, "</svg>"])
