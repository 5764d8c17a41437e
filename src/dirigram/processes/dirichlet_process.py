"""The Dirichlet process."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure, Discrete, as_base_measure, for_each
from dirigram.distributions.categorical import Categorical
from dirigram.distributions.checks import as_positive, as_scalar
from dirigram.distributions.dirichlet import Dirichlet
from dirigram.distributions.draws import Seed, generator
from dirigram.distributions.outcomes import Groups, named_groups
from dirigram.distributions.special import log_rising
from dirigram.errors import InputError
from dirigram.processes.common import count_outcomes, log_predictive, repeat_draws

MOST_STICKS = 10**7
REST = "rest"

Observations = Iterable[Any] | Mapping[Any, float]


class DirichletProcess(Discrete):
    """A prior over distributions on the outcomes of a base measure: a Dirichlet with α_w = concentration · base(w).

    `logpmf` and `rvs` are those of the next outcome, so a process is itself a base measure. A posterior keeps the
    `base` of its prior, with the observations in `counts`; its `concentration` includes them.
    """

    def __init__(self, concentration: float, base: BaseMeasure | Mapping[Any, float]) -> None:
        self._strength = as_scalar(as_positive(concentration, "the concentration"), "the concentration")
        self.concentration = self._strength
        self.base = as_base_measure(base)
        self.counts: Mapping[Hashable, float] = {}

    def alpha(self, outcome: Any) -> Any:
        """α_w, the prior's weight on an outcome plus its count."""
        return self.concentration * self.pmf(outcome)

    def logpmf(self, outcome: Any) -> Any:
        """The log probability that the next outcome is this one, or each in a list."""
        return for_each(self._log_probability, outcome)

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Any:
        """Independent draws of the next outcome. A `ChineseRestaurant` draws a sequence that feeds on itself."""
        return repeat_draws(self._draw, size, random_state)

    def predictive(self) -> Self:
        """The distribution of the next outcome, which the process already is as a base measure."""
        return self

    def posterior(self, observations: Observations) -> Self:
        """The process after a list of outcomes, or after a mapping from outcome to count."""
        counts = dict(self.counts)
        for outcome, count in count_outcomes(observations, "observations").items():
            if outcome not in counts and self.base.logpmf(outcome) == -math.inf:
                raise InputError(f"{outcome!r} was observed, but the base measure gives it no probability")
            counts[outcome] = counts.get(outcome, 0) + count
        posterior = type(self)(self._strength, self.base)
        posterior.counts, posterior.concentration = counts, self._strength + math.fsum(counts.values())
        return posterior

    def log_evidence(self, observations: Observations) -> float:
        """The log probability of the observations, in one given order."""
        counts = count_outcomes(observations, "observations")
        times = np.array(list(counts.values()), dtype=float)
        log_alpha = math.log(self.concentration) + self.logpmf(list(counts))
        alpha = np.exp(log_alpha)  # may underflow, so the first factor of α (α + 1) ... stays a logarithm
        rising = log_alpha + log_rising(alpha + 1, times) - np.log(alpha + times)
        return float(rising.sum() - log_rising(self.concentration, times.sum()))

    def partition(self, cells: Groups) -> Dirichlet:
        """The Dirichlet of the probabilities of disjoint sets of outcomes, given as a list or a mapping by name.

        All other outcomes form a last cell, "rest", unless they have no probability.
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

    def stick_breaking(self, random_state: Seed = None, *, tolerance: float = 1e-9) -> Categorical:
        """One distribution drawn from the process, with its outcomes in order of appearance.

        Each outcome drawn from the base takes a Beta(1, concentration) share of the stick that is left, and the last
        takes all of it once that is below `tolerance`. Observed outcomes first take their Dirichlet shares.
        """
        if not 0 < tolerance < 1:
            raise InputError(f"the tolerance must be between 0 and 1; found {tolerance}")
        length = -math.log(tolerance)
        if self._strength * length > MOST_STICKS:
            raise InputError(f"this takes over {MOST_STICKS:,} sticks; raise tolerance= or use partition()")
        random = generator(random_state)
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
