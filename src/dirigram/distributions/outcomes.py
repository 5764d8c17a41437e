"""What all distributions over finitely many outcomes share: labels, merging and comparison."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.checks import as_numbers, as_weights, common_shape
from dirigram.distributions.draws import Random
from dirigram.errors import InputError

Labels = tuple[Hashable, ...] | None
Groups = Mapping[Any, Any] | Iterable[Any]


def split_labels(values: Any, labels: Iterable[Hashable] | None, name: str) -> tuple[np.ndarray, Labels]:
    """The numbers and the labels in an array or a mapping (a pandas Series or DataFrame is one)."""
    if hasattr(values, "keys") and not hasattr(values, "tocoo"):
        if labels is not None:
            raise InputError(f"{name} is a mapping, whose keys are the labels; leave out labels=")
        labels = tuple(values.keys())
        array = np.moveaxis(as_numbers([values[label] for label in labels], name), 0, -1)
    else:
        array = as_numbers(values, name)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise InputError(f"{name} needs one number for each outcome, on the last axis; found {values!r:.80}")
    if labels is None:
        return array, None
    labels = tuple(labels)
    if not len(labels) == len(set(labels)) == array.shape[-1]:
        raise InputError(f"{array.shape[-1]} outcomes need as many different labels, not {labels!r:.80}")
    return array, labels


def count_outcomes(observations: Iterable[Any] | Mapping[Any, float], name: str) -> dict[Any, float]:
    """The positive counts in a sequence of outcomes, or in a mapping from outcome to count."""
    if isinstance(observations, str | bytes) or not isinstance(observations, Iterable):
        raise InputError(f"{name} must be a list or a mapping to counts; for just one, write [{observations!r:.80}]")
    if not isinstance(observations, Mapping):
        return dict(Counter(observations.tolist() if isinstance(observations, np.ndarray) else observations))
    counts = as_weights(list(observations.values()), "counts").tolist()
    return {outcome: count for outcome, count in zip(observations, counts, strict=True) if count > 0}


def named_groups(groups: Groups) -> dict[Hashable, list[Hashable]]:
    """Disjoint groups of outcomes by name. Unnamed groups are named by their members, and a string is one outcome."""

    def members(group: Any) -> list[Hashable]:
        return list(group) if isinstance(group, Iterable) and not isinstance(group, str | bytes) else [group]

    if isinstance(groups, Mapping):
        named = [(name, members(group)) for name, group in groups.items()]
    else:
        named = [(group[0] if len(group) == 1 else tuple(group), group) for group in map(members, members(groups))]
    for name, group in named:
        if not group:
            raise InputError(f"the group {name!r} is empty")
    for outcome, times in Counter(outcome for _, group in named for outcome in group).most_common(1):
        if times > 1:
            raise InputError(f"groups must not overlap, but {outcome!r} is listed {times} times")
    return dict(named)


class ComparedByValue:
    """Distributions of one kind are equal if their parameters are."""

    def _value(self) -> object:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return self._value() == other._value() if isinstance(other, ComparedByValue) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._value())


class FiniteDistribution(Random, ComparedByValue):
    """A distribution, or a batch of them, with one parameter for each outcome on the last axis."""

    labels: Labels
    """The names of the outcomes, or None if they are 0, 1, 2, ..."""
    batch_shape: tuple[int, ...]

    def __init__(self, parameter: np.ndarray, labels: Labels) -> None:
        self._parameter = parameter.copy()
        self._parameter.setflags(write=False)
        self.labels = labels
        self.batch_shape = parameter.shape[:-1]

    def var(self) -> np.ndarray:
        """The variance of each component."""
        raise NotImplementedError

    def std(self) -> np.ndarray:
        """The standard deviation of each component."""
        return np.sqrt(self.var())

    def merge(self, groups: Groups) -> Self:
        """The distribution when each group of outcomes counts as one. Outcomes in no group follow, unchanged.

        Args:
            groups: A list of groups of outcomes, or a mapping from new label to group.

        Returns:
            A distribution of the same class.
        """
        columns = {name: [self._position(outcome) for outcome in group] for name, group in named_groups(groups).items()}
        merged = {position for group in columns.values() for position in group}
        for outcome, position in self._positions.items():
            if position not in merged and columns.setdefault(outcome, [position]) != [position]:
                raise InputError(f"the group {outcome!r} has the name of an outcome that is in no group")
        parameter = np.stack([self._parameter[..., group].sum(-1) for group in columns.values()], axis=-1)
        return self._with(parameter, tuple(columns) if self.labels or isinstance(groups, Mapping) else None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._describe()})"

    def _value(self) -> object:
        """Labelled outcomes match by name, in any order."""
        columns = np.moveaxis(self._parameter + 0.0, -1, 0)  # the sum turns -0.0 into 0.0
        if self.labels is None:
            return type(self), columns.shape, columns.tobytes()
        return type(self), columns.shape, frozenset(zip(self.labels, (c.tobytes() for c in columns), strict=True))

    def _describe(self) -> str:
        numbers = np.array2string(self._parameter, separator=", ", threshold=20)
        if self.labels is None:
            return numbers
        return f"{numbers}, labels={self.labels if len(self.labels) <= 20 else '...'}"

    def _with(self, parameter: np.ndarray, labels: Labels) -> Self:
        """A distribution of the same kind with other parameters."""
        return type(self)(parameter, labels=labels)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {outcome: position for position, outcome in enumerate(self.labels or range(self._parameter.shape[-1]))}

    def _position(self, outcome: Hashable) -> int:
        if not isinstance(outcome, Hashable) or outcome not in self._positions:
            raise InputError(f"{outcome!r} is not one of the outcomes {list(self._positions)!r:.80}")
        return self._positions[outcome]

    def _against_rest(self, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The parameter of one outcome, and the sum of the others."""
        return self._parameter[..., position], np.delete(self._parameter, position, axis=-1).sum(-1)

    def _aligned(self, values: Any, name: str, *, keep_integers: bool = False) -> np.ndarray:
        """Rows with one number for each outcome, from an array or from a mapping, in which a missing outcome is 0."""
        outcomes = self._parameter.shape[-1]
        if hasattr(values, "keys") and (
            self.labels or isinstance(values, Mapping) or all(map(self._positions.__contains__, values.keys()))
        ):
            given, labels = split_labels(values, None, name) if len(values) else (np.zeros(0), ())
            values = np.zeros((*given.shape[:-1], outcomes))
            values[..., [self._position(label) for label in labels or ()]] = given
        array = as_numbers(values, name, keep_integers=keep_integers)
        if array.ndim == 0 or array.shape[-1] != outcomes:
            raise InputError(f"{name} must have the {outcomes} outcomes on the last axis; its shape is {array.shape}")
        if self.batch_shape:
            common_shape(self.batch_shape, array.shape[:-1])
        return array

    def _parameter_of(self, other: Self) -> np.ndarray:
        """The parameters of a distribution to compare with, in the order of this one's outcomes."""
        if not isinstance(other, type(self)):
            raise InputError(f"a {type(self).__name__} cannot be compared with a {type(other).__name__}")
        parameter = self._aligned(other._parameter, "the other distribution")
        if self.labels and other.labels:
            return parameter[..., [other._position(label) for label in self.labels]]
        return parameter


def share_covariance(share: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The covariance of one categorical draw, given p and 1 − p. The family's others are multiples of it."""
    return np.where(np.eye(share.shape[-1], dtype=bool), rest[..., None], -share[..., None]) * share[..., None, :]
