"""A segmenter as a language model's tokenizer."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from dirigram.text.offsets import Span, located, shifted
from dirigram.text.tokenizer import VISIBLE_SPACE, Tokenizer, unwrapped, without_markers

_UNKNOWN = "<unk>"


class SegmentingTokenizer(Tokenizer):
    """Tokens are the segmenter's pieces. The first morph of each word starts with ``▁``, so that no gap is lost."""

    name = "segmenter"

    def __init__(self, segmenter: Any) -> None:
        self.segmenter, self.subwords = segmenter, segmenter.unit == "morph"

    def separate(self, data: bytes) -> bytes:
        lines = unwrapped(data).decode().split("\n")
        if not self.subwords:  # `<unk>` stays whole, so each stretch of text between two is segmented apart
            stretches = [line.split(_UNKNOWN) for line in lines]
            spaced = map(" ".join, self.segmenter.segment_batch(each for line in stretches for each in line))
            return "\n".join(f" {_UNKNOWN} ".join(next(spaced) for _ in line) for line in stretches).encode()
        words = list({word for line in lines for word in line.split()})
        morphs = zip(words, self.segmenter.segment_batch(words), strict=True)
        marked = {word: VISIBLE_SPACE + " ".join(pieces) for word, pieces in morphs} | {_UNKNOWN: _UNKNOWN}
        return "\n".join(" ".join(map(marked.__getitem__, line.split())) for line in lines).encode()

    def spans(self, sentence: str) -> list[Span]:
        if not self.subwords:
            return super().spans(sentence)
        start, text = without_markers(sentence)
        tokens = self.split(text)
        places = located([token.removeprefix(VISIBLE_SPACE) for token in tokens], text)
        return shifted([(token, first, last) for token, (_, first, last) in zip(tokens, places, strict=True)], start)

    def can_give(self, token: str) -> bool:
        return token.split() == [token]

    def join(self, tokens: Iterable[str]) -> str:
        text = "".join(tokens)
        return text.replace(VISIBLE_SPACE, " ").removeprefix(" ") if self.subwords else text

    def to_tree(self) -> dict[str, Any]:
        return {"name": self.name, "segmenter": self.segmenter._parts()}

    @cached_property
    def _digest(self) -> bytes:
        parts, digest = self.segmenter._parts(), hashlib.sha256()
        for array in parts["alphabet"], *(column for sample in parts["samples"] for column in sample.values()):
            digest.update(array.tobytes())
        return digest.digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SegmentingTokenizer) and self._digest == other._digest

    __hash__ = Tokenizer.__hash__
