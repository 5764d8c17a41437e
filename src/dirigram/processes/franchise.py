"""A hierarchy of Pitman-Yor restaurants in flat arrays, for kernels. `ChineseRestaurant` is its readable form.

A dish is one outcome in one restaurant. Each of its tables is a customer of its parent, which is the same outcome in
the restaurant above. With the discount d and concentration α of the restaurant's level,

    P(dish) = (customers(dish) − d · tables(dish) + (α + d · tables) · P(parent)) / (α + customers)

Customers are exchangeable, so a dish knows only how many tables it has of each size (Blunsom et al., 2009). Those of
two or more customers are a linked list of bins, largest first. Its other tables have one customer and take no room.
"""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.jit import inlined, kernel

NONE = -1
MOST_CUSTOMERS = 2**31 - 1


def _record(*fields: str) -> np.dtype:
    return np.dtype([(field, np.int32) for field in fields], align=True)


DISH = _record("restaurant", "parent", "customers", "tables", "first_bin")
RESTAURANT = _record("level", "customers", "tables")
BIN = _record("seats", "tables", "next")
CHANGE = _record("dish", "before", "after")  # of the size of one table
_COUNTERS = np.dtype([("random", np.uint64), ("bins", np.int64), ("free_bin", np.int64), ("changes", np.int64)])


class Franchise(NamedTuple):
    dishes: np.ndarray
    restaurants: np.ndarray
    bins: np.ndarray
    discount: np.ndarray  # by level
    concentration: np.ndarray
    journal: np.ndarray  # the changes since `commit`, as far as it has room
    counters: np.ndarray  # one record: the generator's state, the bins ever used, a free one, the journal's length


def empty_franchise(
    dishes: int, restaurants: int, customers: int, levels: int, random: np.random.Generator, journal: int = 0
) -> Franchise:
    """The caller then links the dishes and sets the hyperparameters. `customers` bounds those of all levels."""
    franchise = Franchise(
        np.zeros(dishes, DISH),
        np.zeros(restaurants, RESTAURANT),
        np.empty(customers // 2 + 1, BIN),  # only the pages that are used take memory
        np.zeros(levels),
        np.ones(levels),
        np.empty(journal, CHANGE),
        np.array([(random.integers(2**63), 0, NONE, 0)], _COUNTERS),
    )
    franchise.dishes["parent"] = franchise.dishes["first_bin"] = NONE
    return franchise


@inlined
def uniform(franchise: Franchise) -> float:
    """A draw from [0, 1) by SplitMix64, which costs a fraction of a call to NumPy's generator."""
    counters = franchise.counters[0]
    counters.random += np.uint64(0x9E3779B97F4A7C15)
    bits = counters.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inlined
def shares(franchise: Franchise, number: int) -> tuple[float, float, float]:
    """Of a restaurant: its discount, the probability for each unit of weight, and the probability of a new table."""
    restaurant = franchise.restaurants[np.uint64(number)]
    if restaurant.customers == 0:
        return 0.0, 0.0, 1.0
    level = np.uint64(restaurant.level)
    discount, concentration = franchise.discount[level], franchise.concentration[level]
    unit = 1 / (concentration + restaurant.customers)
    return discount, unit, (concentration + discount * restaurant.tables) * unit


@inlined
def kept(franchise: Franchise, number: int, discount: float) -> float:
    """The weight of a dish's tables."""
    dish = franchise.dishes[np.uint64(number)]
    return dish.customers - discount * dish.tables


@inlined
def probability(franchise: Franchise, number: int, base: float) -> float:
    """That the next customer of its restaurant asks for a dish. `base` is its outcome's probability above the root."""
    total, reach = 0.0, 1.0
    while number != NONE:
        dish = franchise.dishes[np.uint64(number)]
        discount, unit, onward = shares(franchise, dish.restaurant)
        total += reach * unit * kept(franchise, number, discount)
        reach *= onward
        number = dish.parent
    return total + reach * base


@kernel(_nrt=False)
def _count_table(dishes: np.ndarray, bins: np.ndarray, counters: np.ndarray, dish: int, seats: int, step: int) -> None:
    """Add 1 or −1 to a dish's tables with this many customers, which is two or more."""
    previous, number, pool = NONE, dishes[dish].first_bin, counters[0]
    while number != NONE and bins[np.uint64(number)].seats > seats:
        previous, number = number, bins[np.uint64(number)].next
    if number != NONE and bins[number].seats == seats:
        bins[number].tables += step
        if bins[number].tables:
            return
        link = bins[number].next
        bins[number].next, pool.free_bin = pool.free_bin, number
    else:
        link = pool.free_bin
        if link == NONE:
            link = pool.bins
            pool.bins += 1
        else:
            pool.free_bin = bins[link].next
        bins[link].seats, bins[link].tables, bins[link].next = seats, 1, number
    if previous == NONE:
        dishes[dish].first_bin = link
    else:
        bins[previous].next = link


@inlined
def _resize(franchise: Franchise, number: int, before: int, after: int) -> None:
    """Change the size of one table of a dish. The size 0 stands for no table."""
    dish, counters = franchise.dishes[np.uint64(number)], franchise.counters[0]
    restaurant = franchise.restaurants[np.uint64(dish.restaurant)]
    opened = int(before == 0) - int(after == 0)
    dish.customers += after - before
    dish.tables += opened
    restaurant.customers += after - before
    restaurant.tables += opened
    if before > 1:
        _count_table(franchise.dishes, franchise.bins, franchise.counters, number, before, -1)
    if after > 1:
        _count_table(franchise.dishes, franchise.bins, franchise.counters, number, after, 1)
    if counters.changes < len(franchise.journal):
        change = franchise.journal[counters.changes]
        change.dish, change.before, change.after = number, before, after
        counters.changes += 1


@inlined
def _table_at(franchise: Franchise, number: int, point: float, discount: float) -> int:
    """The size of the table at a point of a line along which each table of a dish takes its size − discount."""
    dish = franchise.dishes[np.uint64(number)]
    link, others, seats = dish.first_bin, dish.tables, 1
    while link != NONE:
        group = franchise.bins[np.uint64(link)]
        point -= group.tables * (group.seats - discount)
        others -= group.tables
        if point < 0 or others == 0:
            seats = group.seats
            break
        link = group.next
    return seats


@inlined
def seat(franchise: Franchise, number: int, base: float) -> tuple[float, bool]:
    """Add a customer of a dish. Gives the probability that it had, and whether a table opened at the root.

    One draw picks a term of the sum in `probability`: the table that is joined. A table opens at each level below it.
    """
    total = probability(franchise, number, base)
    point = uniform(franchise) * total
    while number != NONE:
        dish = franchise.dishes[np.uint64(number)]
        discount, unit, onward = shares(franchise, dish.restaurant)
        joining = unit * kept(franchise, number, discount)
        seats = _table_at(franchise, number, point / unit, discount) if point < joining else 0
        _resize(franchise, number, seats, seats + 1)
        if seats:
            break
        point, number = (point - joining) / onward, dish.parent
    return total, number == NONE


@inlined
def unseat(franchise: Franchise, number: int) -> bool:
    """Remove a random customer of a dish. Gives whether a table closed at the root."""
    while number != NONE:
        dish = franchise.dishes[np.uint64(number)]
        seats = 1
        if dish.first_bin != NONE:
            seats = _table_at(franchise, number, uniform(franchise) * dish.customers, 0.0)
        _resize(franchise, number, seats, seats - 1)
        if seats > 1:
            break
        number = dish.parent
    return number == NONE


@inlined
def commit(franchise: Franchise) -> None:
    franchise.counters[0].changes = 0


@inlined
def roll_back(franchise: Franchise) -> None:
    """Restore the seating as it was at `commit`, as a rejected Metropolis-Hastings step must."""
    changes, franchise.counters[0].changes = franchise.counters[0].changes, len(franchise.journal)
    for place in range(changes - 1, -1, -1):
        change = franchise.journal[place]
        _resize(franchise, change.dish, change.after, change.before)
