"""The mathematics of a seating, which depends only on the sizes of the tables (Pitman 2006, chapter 3)."""

import math
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Self

import numpy as np
from scipy.special import exprel, gammaln

from dirigram.distributions.special import digamma_step, log_rising


class Seatings:
    """The table sizes of one or more restaurants, reduced to what their probability depends on."""

    def __init__(self, sizes: np.ndarray, customers: np.ndarray, tables: np.ndarray) -> None:
        """sizes[n] tables have n customers, customers[n] restaurants have n, and tables[n] have n tables."""
        self._companions, self._later_customers = _beyond_first(sizes), _beyond_first(customers)
        later, restaurants = _beyond_first(tables).astype(np.int64)
        opened = np.cumsum(np.bincount(later, restaurants)[:0:-1])[::-1]
        self._later_tables = np.arange(1.0, len(opened) + 1), np.ascontiguousarray(opened)

    @classmethod
    def of(cls, restaurants: Iterable[list[int]]) -> Self:
        """From the sizes of each restaurant's tables."""
        listed = list(restaurants)
        columns = chain.from_iterable(listed), map(sum, listed), map(len, listed)
        return cls(*(np.bincount(np.fromiter(column, np.int64)) for column in columns))

    def log_probability(self, concentration: float, discount: float) -> float:
        """The log probability that the customers are grouped as they are.

        Table t + 1 opens with weight α + t·d, a table of size s is joined with weight s − d, and customer n + 1
        divides by α + n.
        """
        (table, opened), (later, restaurants) = self._later_tables, self._later_customers
        companions, tables = self._companions
        opening = (opened * np.log(concentration + discount * table)).sum()  # BLAS would start threads for this
        joining = tables @ _log_rising(1 - discount, companions)
        return float(opening + joining - restaurants @ _log_rising(concentration + 1, later))


def expected_tables(customers: np.ndarray, concentration: float, discount: float) -> np.ndarray:
    """1 + (α + d) / d · (Π (1 + d / (α + i)) − 1) over 0 < i < customers.

    The logarithm of the product is the integral of a digamma difference over [0, d]. Taken by quadrature it loses no
    digits at a large α or a small d, and needs no special case at d = 0.
    """
    nodes, weights = np.polynomial.legendre.leggauss(48)
    later = np.maximum(customers - 1, 0)[..., None]
    average = digamma_step(concentration + 1 + discount * (nodes + 1) / 2, later) @ weights / 2
    return (customers > 0) + (concentration + discount) * average * exprel(discount * average)


def slice_sample(log_density: Callable[[float], float], start: float, random: np.random.Generator) -> float:
    """One step of Neal's (2003) slice sampler, stepping out by 1 and then shrinking."""
    level = log_density(start) - random.standard_exponential()
    low = start - random.random()
    high = low + 1
    while log_density(low) > level:
        low -= 1
    while log_density(high) > level:
        high += 1
    while log_density(point := random.uniform(low, high)) < level:
        low, high = (point, high) if point < start else (low, point)
    return point


def resample_concentration(
    seatings: Seatings, concentration: float, discount: float, prior: tuple[float, float], random: np.random.Generator
) -> float:
    """A Gibbs step for α under a Gamma(shape, rate) prior, taken on log α."""
    shape, rate = prior

    def log_density(log_alpha: float) -> float:
        if abs(log_alpha) > 346:  # α stays within the range that a restaurant accepts
            return -math.inf
        alpha = math.exp(log_alpha)
        return shape * log_alpha - rate * alpha + seatings.log_probability(alpha, discount)

    return math.exp(slice_sample(log_density, math.log(concentration), random))


def resample_discount(
    seatings: Seatings, concentration: float, discount: float, prior: tuple[float, float], random: np.random.Generator
) -> float:
    """A Gibbs step for d under a Beta(a, b) prior. A discount of 0 starts from just above it."""
    a, b = prior

    def log_density(d: float) -> float:
        if not 0 < d < 1:
            return -math.inf
        return (a - 1) * math.log(d) + (b - 1) * math.log1p(-d) + seatings.log_probability(concentration, d)

    return slice_sample(log_density, discount or 1e-3, random)


def _log_rising(x: float, steps: np.ndarray) -> np.ndarray:
    """Samplers ask thousands of times, and for a small x the plain difference is exact enough and far quicker."""
    return gammaln(x + steps) - gammaln(x) if x < 1e4 else log_rising(x, steps)


def _beyond_first(histogram: np.ndarray) -> np.ndarray:
    """Two rows: each positive value that occurs, less 1, and how often it occurs."""
    values = np.flatnonzero(histogram[1:] > 0)
    return np.array([values, histogram[1:][values]], dtype=float)
