"""The one protocol for the prior mean of a process."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np


@runtime_checkable
class BaseMeasure(Protocol):
    """A distribution over hashable outcomes, of which there may be infinitely many.

    `Categorical`, `MarkovChain`, `DirichletProcess`, `ChineseRestaurant` and SciPy's discrete distributions meet it.
    """

    def logpmf(self, outcome: Any, /) -> Any:
        """The natural logarithm of the probability of one outcome; −inf if it is impossible."""

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        """One outcome, or a sequence of `size` independent ones."""


@runtime_checkable
class LearningBase(BaseMeasure, Protocol):
    """A base measure that learns from the labels of a restaurant's tables, so that processes nest."""

    def table_opened(self, outcome: Any, /) -> None:
        """A table has been given this label."""

    def table_closed(self, outcome: Any, /) -> None:
        """A table with this label has lost its last customer."""


def for_each(function: Callable[[Any], float], outcomes: Any) -> Any:
    """`function` of one outcome, or an array of its values over a list, array or iterator. A tuple is one outcome."""
    if isinstance(outcomes, np.ndarray):
        return np.array([function(outcome) for outcome in outcomes.ravel().tolist()]).reshape(outcomes.shape)
    if isinstance(outcomes, Hashable) and not isinstance(outcomes, Iterator | range):
        return function(outcomes)
    return np.array([for_each(function, outcome) for outcome in outcomes])


class Discrete:
    """Gives `pmf` to a class that has `logpmf`."""

    def logpmf(self, outcome: Any, /) -> Any:
        """The natural logarithm of `pmf`."""
        raise NotImplementedError

    def pmf(self, outcome: Any) -> Any:
        """The probability of an outcome, or of each of several."""
        return np.exp(self.logpmf(outcome))
