"""The mathematics of a seating, which depends only on the sizes of the tables (Pitman 2006, chapter 3)."""

import math
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import exprel

from dirigram.distributions.special import digamma_step, log_rising


class Seatings:
    """The table sizes of one or more restaurants, reduced to what their probability depends on."""

    def __init__(self, restaurants: Iterable[list[int]]) -> None:
        occupied = [sizes for sizes in restaurants if sizes]
        self._later_tables = _histogram(table for sizes in occupied for table in range(1, len(sizes)))
        self._later_customers = _histogram(sum(sizes) - 1 for sizes in occupied)
        self._companions = _histogram(size - 1 for sizes in occupied for size in sizes)

    def log_probability(self, concentration: float, discount: float) -> float:
        """The log probability that the customers are grouped as they are.

        Table t + 1 opens with weight α + t·d, a table of size s is joined with weight s − d, and customer n + 1
        divides by α + n.
        """
        (table, opened), (later, restaurants) = self._later_tables, self._later_customers
        companions, tables = self._companions
        opening = opened @ np.log(concentration + discount * table)
        joining = tables @ log_rising(1 - discount, companions)
        return float(opening + joining - restaurants @ log_rising(concentration + 1, later))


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


def _histogram(values: Iterable[int]) -> np.ndarray:
    """Two rows: the distinct values, and how often each occurs."""
    return np.array(list(Counter(values).items()), dtype=float).reshape(-1, 2).T
