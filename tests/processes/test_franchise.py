"""The compiled hierarchy of restaurants, against enumeration and against `ChineseRestaurant`."""

from collections import Counter

import numpy as np
import pytest
from enumeration import distance, grouped, seatings, shorter_context

import dirigram as dg
from dirigram.processes import franchise as compiled
from dirigram.processes.hyperparameters import log_seating_probability, seatings_by_level
from dirigram.runtime.jit import kernel

DISHES = [((), "a"), ((), "b"), (("x",), "a"), (("x",), "b"), (("y",), "a")]
CUSTOMERS = [2, 2, 2, 2, 3, 4, 4]
BASE, HYPERPARAMETERS = {"a": 0.3, "b": 0.7}, [(0.3, 2.0), (0.6, 0.5)]


@kernel(_nrt=False)
def change(franchise, dish, base, leaving, coming):
    for _ in range(leaving):
        compiled.unseat(franchise, dish)
    for _ in range(coming):
        compiled.seat(franchise, dish, base)
    return compiled.probability(franchise, dish, base)


@kernel(_nrt=False)
def undone(franchise):
    compiled.roll_back(franchise)


def seated():
    franchise = compiled.empty_franchise(5, 3, 60, 2, np.random.default_rng(0), journal=100)
    franchise.dishes["restaurant"], franchise.dishes["parent"] = [0, 0, 1, 1, 2], [-1, -1, 0, 1, 0]
    franchise.restaurants["level"] = [0, 1, 1]
    franchise.discount[:], franchise.concentration[:] = zip(*HYPERPARAMETERS, strict=True)
    for dish in CUSTOMERS:
        change(franchise, dish, BASE[DISHES[dish][1]], 0, 1)
    return franchise


def sizes_in(franchise):
    found, bins = [], franchise.bins.tolist()
    for name, (_, _, customers, tables, link) in zip(DISHES, franchise.dishes.tolist(), strict=True):
        sizes = []
        while link != compiled.NONE:
            seats, count, link = bins[link]
            sizes += [seats] * count
        sizes += [1] * (tables - len(sizes))
        assert sum(sizes) == customers
        found.append((name, tuple(sorted(sizes))))
    return frozenset(found)


@pytest.fixture(scope="module")
def exact():
    customers = [DISHES[dish] for dish in CUSTOMERS]
    return seatings(customers, lambda context: HYPERPARAMETERS[len(context)], shorter_context, BASE.get)


def test_gibbs_steps_visit_each_seating_as_often_as_its_posterior_says(exact):
    franchise, seen = seated(), Counter()
    for _ in range(20_000):
        for dish in CUSTOMERS:
            change(franchise, dish, BASE[DISHES[dish][1]], 1, 1)
        seen[sizes_in(franchise)] += 1
    assert len(exact) > 30 and distance(seen, exact) < 0.03


def test_the_readable_restaurant_has_the_same_posterior(exact):
    root = dg.ChineseRestaurant(2, BASE, 0.3, random_state=0)
    after, seen = {(name,): dg.ChineseRestaurant(0.5, root, 0.6) for name in "xy"}, Counter()
    for sweep in range(3000):
        for context, word in (DISHES[dish] for dish in CUSTOMERS):
            if sweep:
                after[context].remove(word)
            after[context].seat(word)
        seen[root.customers, root.table_count] += 1

    def at_root(seating):
        sizes = [size for (context, _), own in seating if not context for size in own]
        return sum(sizes), len(sizes)

    assert distance(seen, grouped(exact, at_root)) < 0.05


def test_probabilities_are_those_of_the_readable_restaurant():
    franchise = seated()
    sizes, root = dict(sizes_in(franchise)), dg.ChineseRestaurant(2, BASE, 0.3, random_state=0)
    after = {(name,): dg.ChineseRestaurant(0.5, root, 0.6) for name in "xy"}
    everyone = {(): root, **after}

    def is_same():
        tables = sorted((context, *table) for context in everyone for table in everyone[context].tables)
        return tables == sorted((*dish, size) for dish in sizes for size in sizes[dish])

    while not is_same():
        for context, word in (DISHES[dish] for dish in CUSTOMERS):
            if root.customers and sum(each.customers for each in after.values()) == len(CUSTOMERS):
                after[context].remove(word)
            after[context].seat(word)
    for dish, (context, word) in enumerate(DISHES):
        assert change(franchise, dish, BASE[word], 0, 0) == pytest.approx(everyone[context].pmf(word))
    expected = sum(restaurant.log_seating_probability() for restaurant in everyone.values())
    assert log_seating_probability(franchise, seatings_by_level(franchise)) == pytest.approx(expected)


def test_rolling_back_restores_every_table():
    franchise = seated()
    before, restaurants = sizes_in(franchise), franchise.restaurants.copy()
    franchise.counters["changes"] = 0
    change(franchise, 2, 0.3, 4, 12), change(franchise, 4, 0.3, 2, 0)
    assert sizes_in(franchise) != before
    undone(franchise)
    assert sizes_in(franchise) == before and (franchise.restaurants == restaurants).all()
