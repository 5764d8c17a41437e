"""The Dirichlet process."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure
from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import as_positive, as_scalar
from dirigram.distributions.dirichlet import Dirichlet
from dirigram.distributions.draws import Seed, generator
from dirigram.distributions.outcomes import ComparedByValue, Groups, count_outcomes, named_groups
from dirigram.distributions.special import log_rising
from dirigram.errors import InputError
from dirigram.processes.common import OneAtATime, as_base_measure, log_predictive

MOST_STICKS = 10**7
REST = "rest"

Observations = Iterable[Any] | Mapping[Any, float]


class DirichletProcess(OneAtATime, ComparedByValue):
    """A prior over distributions on the outcomes of a base measure: a Dirichlet with α_w = concentration · base(w).

    `logpmf` and `rvs` are those of the next outcome, so a process is itself a base measure. A posterior keeps the
    `base` of its prior, with the observations in `counts`; its `concentration` includes them.

    Args:
        concentration: The number of observations that the prior is worth.
        base: The prior mean: a mapping from outcome to probability, or anything with `logpmf` and `rvs`.

    Examples:
        >>> print(DirichletProcess(2, {"a": 0.5, "b": 0.5}).posterior(["a", "a"]).pmf("a").round(2))
        0.75
    """

    def __init__(self, concentration: float, base: BaseMeasure | Mapping[Any, float]) -> None:
        self._strength = as_scalar(as_positive(concentration, "the concentration"), "the concentration")
        self.concentration = self._strength
        self.base = as_base_measure(base)
        self.counts: Mapping[Hashable, float] = {}

    def alpha(self, outcome: Any) -> Any:
        """α_w, the prior's weight on an outcome plus its count."""
        return self.concentration * self.pmf(outcome)

    def predictive(self) -> Self:
        """The distribution of the next outcome, which the process already is as a base measure."""
        return self

    def posterior(self, observations: Observations) -> Self:
        """The process after some observations.

        Args:
            observations: A list of outcomes, or a mapping from outcome to count.

        Returns:
            A new process.
        """
        counts = dict(self.counts)
        for outcome, count in count_outcomes(observations, "observations").items():
            if outcome not in counts and self.base.logpmf(outcome) == -math.inf:
                raise InputError(f"{outcome!r} was observed, but the base measure gives it no probability")
            counts[outcome] = counts.get(outcome, 0) + count
        posterior = type(self)(self._strength, self.base)
        posterior.counts, posterior.concentration = counts, self._strength + math.fsum(counts.values())
        return posterior

    def log_evidence(self, observations: Observations) -> float:
        """The log probability of the observations, in one given order.

        Args:
            observations: A list of outcomes, or a mapping from outcome to count.
        """
        counts = count_outcomes(observations, "observations")
        times = np.array(list(counts.values()), dtype=float)
        log_alpha = math.log(self.concentration) + self.logpmf(list(counts))
        alpha = np.exp(log_alpha)  # may underflow, so the first factor of α (α + 1) ... stays a logarithm
        rising = log_alpha + log_rising(alpha + 1, times) - np.log(alpha + times)
        return float(rising.sum() - log_rising(self.concentration, times.sum()))

    def partition(self, cells: Groups) -> Dirichlet:
        """The distribution of the probabilities of disjoint sets of outcomes.

        Args:
            cells: A list of sets of outcomes, or a mapping from name to set.

        Returns:
            A labelled `Dirichlet`. All other outcomes form a last cell, "rest", unless they have no probability.
        """
        cells = named_groups(cells)
        masses = {name: math.fsum(self.pmf(cell)) for name, cell in cells.items()}
        for name, mass in masses.items():
            if mass == 0:
                raise InputError(f"the cell {name!r} has no probability under the base measure")
        listed = [outcome for cell in cells.values() for outcome in cell]
        unlisted = 1 - math.fsum(math.exp(self.base.logpmf(outcome)) for outcome in listed)
        rest = math.fsum(self.counts[outcome] for outcome in self.counts.keys() - listed)
        rest += self._strength * unlisted if unlisted > 1e-14 else 0.0
        alpha = {name: self.concentration * mass for name, mass in masses.items()}
        if rest > 0 and REST in alpha:
            raise InputError(f"the name {REST!r} is kept for the outcomes in no cell; name the cells with a mapping")
        return Dirichlet(alpha | {REST: rest} if rest > 0 else alpha)

    def stick_breaking(self, random_state: Seed = None, *, rng: Seed = None, tolerance: float = 1e-9) -> Categorical:
        """One distribution drawn from the process, with its outcomes in order of appearance.

        Each outcome drawn from the base takes a Beta(1, concentration) share of the stick that is left, and the last
        takes all of it once that is below `tolerance`. Observed outcomes first take their Dirichlet shares.

        Args:
            random_state: A seed or a NumPy generator.
            rng: SciPy's newer name for `random_state`.
            tolerance: The length of stick at which the breaking stops.

        Returns:
            A labelled `Categorical`.
        """
        if not 0 < tolerance < 1:
            raise InputError(f"the tolerance must be between 0 and 1; found {tolerance}")
        length = -math.log(tolerance)
        if self._strength * length > MOST_STICKS:
            raise InputError(f"this takes over {MOST_STICKS:,} sticks; raise tolerance= or use partition()")
        random = generator(random_state, rng)
        *observed, stick = Dirichlet([*self.counts.values(), self._strength]).rvs(random_state=random)
        # −log(1 − share) is exponential, so on a log scale the breaks are a Poisson process.
        breaks = np.sort(random.uniform(0, length, random.poisson(self._strength * length)))
        pieces = stick * -np.diff(np.exp(-breaks), prepend=1.0, append=0.0)
        atoms = self.base.rvs(size=len(pieces), random_state=random)
        weights = defaultdict(float, zip(self.counts, observed, strict=True))
        for atom, piece in zip(atoms.tolist() if isinstance(atoms, np.ndarray) else atoms, pieces, strict=True):
            weights[atom] += piece
        return Categorical(weights)

    def __repr__(self) -> str:
        observed = f" after {sum(self.counts.values()):g} observations" if self.counts else ""
        return f"DirichletProcess({self._strength:g}, {self.base!r}){observed}"

    def _value(self) -> object:
        return type(self), self._strength, self.base, frozenset(self.counts.items())

    def _log_probability(self, outcome: Hashable) -> float:
        log_base = float(self.base.logpmf(outcome))
        return log_predictive(self.counts.get(outcome, 0), self._strength, log_base, self.concentration)

    @cached_property
    def _observed(self) -> Categorical:
        counts = np.array(list(self.counts.values()))
        return Categorical(counts / counts.sum(), labels=self.counts)

    def _draw(self, random: np.random.Generator) -> Any:
        fresh = random.random() * self.concentration < self._strength or not self.counts
        return (self.base if fresh else self._observed).rvs(random_state=random)
