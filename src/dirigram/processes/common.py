"""What the processes share. They handle one outcome at a time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure, Discrete, for_each
from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import as_scalar, as_whole
from dirigram.distributions.draws import Random, Size
from dirigram.errors import InputError

_LONGEST_DRAW = 10_000  # characters


def log_add(a: float, b: float) -> float:
    """log(e^a + e^b), several times faster on two floats than NumPy's."""
    if a < b:
        a, b = b, a
    return a if b == -math.inf else a + math.log1p(math.exp(b - a))


def log_predictive(kept: float, strength: float, log_base: float, total: float) -> float:
    """log((kept + strength · base) / total). The base of a long string may underflow, so it stays a logarithm."""
    log_weight = math.log(strength) + log_base
    return (log_add(math.log(kept), log_weight) if kept > 0 else log_weight) - math.log(total)


def as_base_measure(base: BaseMeasure | Mapping[Any, float]) -> BaseMeasure:
    """A checked base measure. A mapping from outcome to probability stands for its `Categorical`."""
    if isinstance(base, Mapping):
        base = Categorical(base)
    if not isinstance(base, BaseMeasure) and hasattr(base, "full_scores"):  # a LanguageModel, from a higher layer
        base = CharacterBase(base)
    if not isinstance(base, BaseMeasure):
        raise InputError(f"a base measure needs the methods logpmf(outcome) and rvs(); found {base!r:.80}")
    if getattr(base, "batch_shape", ()):
        raise InputError("a base measure must be one distribution, not a batch of them")
    return base


class OneAtATime(Discrete, Random):
    """A distribution whose outcomes may be any objects, so that it scores and draws them one by one."""

    def logpmf(self, outcome: Any) -> Any:
        """The natural logarithm of `pmf`. That of a process is for its next draw.

        Args:
            outcome: One outcome, or a list or array of them.

        Returns:
            A number, or an array like the argument; −inf for an impossible outcome.
        """
        return for_each(self._log_probability, outcome)

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        if size is None:
            return self._draw(random)
        return [self._draw(random) for _ in range(int(as_scalar(as_whole(size, "size"), "size")))]

    def _log_probability(self, outcome: Any, /) -> float:
        raise NotImplementedError

    def _draw(self, random: np.random.Generator) -> Any:
        raise NotImplementedError


class CharacterBase(OneAtATime):
    """A string as a sentence of a language model. A closed vocabulary's `<unk>` is written as the character U+FFFD."""

    def __init__(self, model: Any) -> None:
        if model.tokenizer.name != "chars":
            raise InputError('a language model as a base measure must spell strings: train it with tokenizer="chars"')
        self.model, self._is_closed = model, model.closed is model

    def _log_probability(self, outcome: Any) -> float:
        tokenizer = self.model.tokenizer
        if not isinstance(outcome, str) or tokenizer.join(tokens := tokenizer.split(outcome)) != outcome:
            return -math.inf
        if self._is_closed and not all(token in self.model or token == "\ufffd" for token in tokens):
            return -math.inf
        return self.model.score(tokens) * math.log(10)

    def _draw(self, random: np.random.Generator) -> str:
        (text,) = self.model.sample(1, seed=random, max_length=_LONGEST_DRAW)
        return text.replace("<unk>", "\ufffd")

    def __repr__(self) -> str:
        return repr(self.model)
