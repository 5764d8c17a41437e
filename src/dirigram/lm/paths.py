"""The likeliest sentences among alternatives, as for correcting spelling or restoring spaces."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import accumulate, chain
from numbers import Real
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.ids import BOS, EOS, UNK
from dirigram.lm.parts import Parts
from dirigram.lm.searchable import Searchable
from dirigram.text.sentences import Sentence
from dirigram.text.tokenizers import Tokenizer

Alternative = str | tuple[str, int] | tuple[str, int, float]
Position = str | Iterable[Alternative] | Mapping[Any, float]


class _Arc(NamedTuple):
    start: int
    end: int
    score: float
    tokens: list[str]


class Paths:
    parts: Parts

    @property
    def searchable(self) -> Searchable:
        """What compiled searches need of this model."""
        parts = self.parts
        return Searchable(parts, parts.predictor, {}, parts.speller.shares if parts.speller else None)

    def best_paths(
        self,
        positions: Iterable[Position],
        k: int = 1,
        *,
        context: Sentence = "",
        bos: bool = True,
        eos: bool = True,
        beam_width: int = 100,
    ) -> list[tuple[list[str], float]]:
        """The best sentences that can be made by choosing among alternatives.

        Args:
            positions: For each position, a list of alternatives, or a dict from each to a log10 score of its own. An
                alternative is a text of any number of tokens, or `(text, n)` if it takes the place of `n` positions.
                In a list, `(text, n, score)` gives it a score.
            k: The number of sentences.
            context: Text that comes before the first position.
            bos: Whether the context, or else the first position, starts a sentence.
            eos: Whether the last position ends one.
            beam_width: The number of paths that are kept at each position, for each of the `k`.

        Returns:
            Up to `k` pairs, best first: the tokens, and their `score` plus the scores of the chosen alternatives.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["I see you", "the sea is calm"], order=2, smoothing="kneser-ney")
            >>> lm.best_paths([["I"], {"sea": -0.1, "see": -0.7}, ["you"]])[0][0]
            ['I', 'see', 'you']
        """
        from dirigram.search.beam import WIDEST
        from dirigram.search.lattice import best_arcs

        model, count = self.searchable, whole_number("k", k, 1, WIDEST)
        width = min(whole_number("beam_width", beam_width, 1, WIDEST) * count, WIDEST)
        if isinstance(positions, str | bytes | Mapping) or not isinstance(positions, Iterable):
            raise InputError(f"give a list of positions, such as [['I'], ['sea', 'see']], not {positions!r:.60}")
        positions = list(positions)
        arcs = sorted(_arcs(positions, self.parts.tokenizer), key=attrgetter("end"))
        lattice = _lattice(model, arcs, len(positions), eos)
        found = best_arcs(model.predictor, model.state(context, bos), lattice, count, width)
        if not found:
            raise InputError("no path leads through all the positions: one of them has no alternative that covers it")
        return [([token for arc in taken[:-1] for token in arcs[arc].tokens], score) for taken, score in found]


def _tokens(tokenizer: Tokenizer, text: str) -> list[str]:
    """To a model of characters, a space at either end is a token too."""
    if tokenizer.name == "chars":
        return tokenizer.split(f".{text}.")[1:-1]
    return tokenizer.split(text)


def _arcs(positions: list[Any], tokenizer: Tokenizer) -> Iterator[_Arc]:
    tokens = cache(partial(_tokens, tokenizer))
    span: Any
    score: Any
    for start, given in enumerate(positions):
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = [given]
        for choice, score in given.items() if isinstance(given, Mapping) else ((each, 0.0) for each in given):
            text, span = choice, 1
            if isinstance(choice, tuple | list) and len(choice) in (2, 3):
                text, span, score = (*choice, score)[:3]
            if not isinstance(text, str) or not isinstance(span, int | np.integer):
                raise InputError(
                    f"position {start}: an alternative is a text or (text, number of positions), not {choice!r:.60}; "
                    "give scores in a dict, such as {'sea': -0.1}"
                )
            if not 1 <= span <= len(positions) - start:
                raise InputError(f"position {start}: {choice!r:.60} must span 1 to {len(positions) - start} positions")
            if not isinstance(score, float | Real) or not float(score) < math.inf:
                raise InputError(f"position {start}: the score of {choice!r:.60} is {score!r:.60}, not a log10 score")
            if float(score) > -math.inf:
                yield _Arc(start, start + int(span), float(score), tokens(text))


def _lattice(model: Searchable, arcs: list[_Arc], length: int, eos: bool) -> Any:
    """One more arc, after the last position, holds the end of the sentence."""
    from dirigram.search.lattice import Lattice

    starts, ends, scores, tokens = zip(*arcs, _Arc(length, length + 1, 0.0, ["</s>"] if eos else []), strict=True)
    numbers: dict[str, int] = {}
    names = np.array([numbers.setdefault(token, len(numbers)) for token in chain.from_iterable(tokens)], np.int64)
    ids = np.array(list(map(model.id, numbers)), np.int64)[names]
    inside = ids[: len(ids) - bool(eos)]
    inside[(inside == BOS) | (inside == EOS)] = UNK  # as inside any sentence
    bounds, totals = np.array([0, *accumulate(map(len, tokens))]), np.array(scores)
    if model.shares and len(unknown := np.flatnonzero(ids == UNK)):
        shares = model.shares(list(map(list(numbers).__getitem__, names[unknown].tolist())))
        np.add.at(totals, np.searchsorted(bounds, unknown, side="right") - 1, shares)
    return Lattice(np.searchsorted(ends, np.arange(length + 3)), np.array(starts), totals, bounds, ids, names)
