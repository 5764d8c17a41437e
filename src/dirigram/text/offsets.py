"""Where tokens stand in the string that they came from, also after lower-casing or Unicode normalisation."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator

Span = tuple[str, int, int]  # a token, its start and its end, in characters


def located(parts: Iterable[str], text: str) -> list[Span]:
    """The places of some strings that stand in `text` in this order, with nothing but spaces between them."""
    spans, end, find = [], 0, text.index
    for part in parts:
        start = find(part, end)
        spans.append((part, start, end := start + len(part)))
    return spans


def shifted(spans: list[Span], distance: int) -> list[Span]:
    return [(token, start + distance, end + distance) for token, start, end in spans] if distance else spans


def traced_back(spans: list[Span], text: str, rewrite: Callable[[str], str]) -> list[Span]:
    """From spans in ``rewrite(text)`` to spans in `text`. Part of a rewritten character has all of its span."""
    starts: list[int] = []
    ends = [0]
    for start, end in _clusters(text, rewrite):
        size = len(rewrite(text[start:end]))
        starts += [start] * size
        ends += [end] * size
    starts.append(len(text))
    return [(token, starts[start], max(starts[start], ends[end])) for token, start, end in spans]


def _clusters(text: str, rewrite: Callable[[str], str]) -> Iterator[tuple[int, int]]:
    """The shortest stretches that can be rewritten on their own, such as a letter with its accents."""
    start = 0
    for end, character in enumerate(text[1:], 1):
        if character.isascii() or not (unicodedata.combining(character) or _joins(text[start:end], character, rewrite)):
            yield start, end
            start = end
    yield start, len(text)


def _joins(cluster: str, character: str, rewrite: Callable[[str], str]) -> bool:
    return len(rewrite(cluster + character)) != len(rewrite(cluster)) + len(rewrite(character))
