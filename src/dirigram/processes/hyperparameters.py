"""The probability of a franchise's seating, and Gibbs steps for the discount and concentration of each level."""

import numpy as np

from dirigram.processes.franchise import NONE, Franchise
from dirigram.processes.seating import Seatings, resample_concentration, resample_discount
from dirigram.runtime.jit import kernel

DISCOUNT_PRIOR = 1.0, 1.0  # Beta(a, b)
CONCENTRATION_PRIOR = 1.0, 0.1  # Gamma(shape, rate)
_SIZES, _CUSTOMERS, _TABLES = range(3)


def seatings_by_level(franchise: Franchise) -> list[Seatings]:
    most = int(franchise.restaurants["customers"].max())
    histograms = np.zeros((len(franchise.discount), 3, most + 2), np.int32)
    _tally(franchise, histograms)
    return [Seatings(*level) for level in histograms]


def log_seating_probability(franchise: Franchise, seatings: list[Seatings]) -> float:
    return sum(map(Seatings.log_probability, seatings, franchise.concentration, franchise.discount))


def resample(
    franchise: Franchise,
    seatings: list[Seatings],
    random: np.random.Generator,
    discounts: bool = True,
    concentrations: bool = True,
) -> None:
    discount, concentration = franchise.discount, franchise.concentration
    for level, seating in enumerate(seatings):
        if discounts:
            discount[level] = resample_discount(seating, concentration[level], discount[level], DISCOUNT_PRIOR, random)
        if concentrations:
            concentration[level] = resample_concentration(
                seating, concentration[level], discount[level], CONCENTRATION_PRIOR, random
            )


@kernel(_nrt=False)
def _tally(franchise: Franchise, histograms: np.ndarray) -> None:
    """For each level: its tables by size, and its restaurants by their customers and by their tables."""
    for restaurant in franchise.restaurants:
        histograms[restaurant.level, _CUSTOMERS, restaurant.customers] += 1
        histograms[restaurant.level, _TABLES, restaurant.tables] += 1
        histograms[restaurant.level, _SIZES, 1] += restaurant.tables
    for dish in franchise.dishes:
        link = dish.first_bin
        while link != NONE:
            group, level = franchise.bins[link], franchise.restaurants[dish.restaurant].level
            histograms[level, _SIZES, group.seats] += group.tables
            histograms[level, _SIZES, 1] -= group.tables
            link = group.next
