"""The restaurant's samplers against exact distributions."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import dirigram as dg
from dirigram.errors import InputError

LEVEL = 1e-3
BASE = {"x": 0.3, "y": 0.7}


def table_count_distribution(customers, alpha, discount, base=1.0):
    """P(t tables) for t = 1, 2, ..., when every customer has one label whose base probability is `base`."""
    weights = np.array([1.0])
    for seated in range(1, customers):
        tables = np.arange(1, seated + 1)
        stay, grow = weights * (seated - discount * tables), weights * (alpha + discount * tables) * base
        weights = np.append(stay, 0) + np.append(0, grow)
        weights /= weights.sum()
    return weights


def assert_follows(table_counts, probabilities):
    observed = np.bincount(table_counts, minlength=len(probabilities) + 1)[1:]
    assert stats.chisquare(observed, len(table_counts) * probabilities).pvalue > LEVEL


def filled(customers, *arguments, **options):
    restaurant = dg.ChineseRestaurant(*arguments, **options)
    for _ in range(customers):
        restaurant.seat()
    return restaurant


def test_worked_value_8_expected_tables():
    assert dg.ChineseRestaurant(10).expected_tables(100) == pytest.approx(24.4417543518, rel=1e-11)


@pytest.mark.parametrize(("alpha", "discount"), [(1e-8, 0), (1e15, 0), (1e15, 0.5), (3, 1e-12), (0, 0.9), (-0.8, 0.9)])
def test_expected_tables(alpha, discount):
    expected = [0, *(table_count_distribution(n, alpha, discount) @ np.arange(1, n + 1) for n in (1, 2, 200))]
    ours = dg.ChineseRestaurant(alpha, discount=discount).expected_tables([0, 1, 2, 200])
    assert ours == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(("alpha", "discount"), [(2, 0), (0.5, 0.6), (-0.2, 0.7)])
def test_table_count_has_its_exact_distribution(alpha, discount):
    random = np.random.default_rng(0)
    counts = [filled(6, alpha, discount=discount, random_state=random).table_count for _ in range(2000)]
    assert_follows(counts, table_count_distribution(6, alpha, discount))


def test_reseating_samples_the_posterior():
    restaurant, counts = dg.ChineseRestaurant(3, BASE, 0.4, random_state=0), []
    for _ in range(5):
        restaurant.seat("x")
    for _ in range(30_000):
        restaurant.remove("x")
        restaurant.seat("x")
        counts.append(restaurant.table_count)
    assert_follows(counts[::20], table_count_distribution(5, 3, 0.4, 0.3))


def test_seating_probability_is_the_frequency_of_the_seating():
    random, seen, probability = np.random.default_rng(0), Counter(), {}
    for _ in range(2000):
        restaurant = dg.ChineseRestaurant(1, discount=0.3, random_state=random)
        seating = tuple(restaurant.seat() for _ in range(4))
        seen[seating] += 1
        if seating not in probability:
            probability[seating] = math.exp(restaurant.log_seating_probability())
    assert sum(probability.values()) == pytest.approx(1)
    assert stats.chisquare(list(seen.values()), [2000 * probability[seating] for seating in seen]).pvalue > LEVEL


def test_prediction_and_draws():
    restaurant = filled(20, 2, BASE, 0.5, random_state=0)
    kept = sum(size - 0.5 for label, size in restaurant.tables if label == "x")
    assert restaurant.pmf("x") == pytest.approx((kept + (2 + 0.5 * restaurant.table_count) * 0.3) / (2 + 20))
    seen = Counter(restaurant.rvs(3000))
    assert stats.chisquare([seen["x"], seen["y"]], 3000 * restaurant.pmf(["x", "y"])).pvalue > LEVEL
    labels = sum(math.log(BASE[table.label]) for table in restaurant.tables)
    assert restaurant.log_seating_probability(labels=True) - restaurant.log_seating_probability() == pytest.approx(
        labels
    )


def test_tables_are_the_customers_of_the_base():
    root = dg.ChineseRestaurant(1, BASE, random_state=0)
    children = [dg.ChineseRestaurant(2, root, 0.5) for _ in range(3)]
    seated = [(child, child.seat(label)) for child in children for label in ["x", None, "y", None] * 5]
    assert root.counts == Counter(table.label for child in children for table in child.tables)
    assert children[0].pmf(["x", "y"]).sum() == pytest.approx(1)
    for child, label in seated:
        child.remove(label)
    assert (root.customers, root.tables, children[0].pmf("x")) == (0, [], pytest.approx(0.3))


def test_resampling_has_the_exact_posterior():
    group = [filled(15, 2, discount=0.3, random_state=seed) for seed in range(2)]
    alpha, d = np.meshgrid(np.arange(0.01, 30, 0.02), np.arange(0.0025, 1, 0.005), indexing="ij")
    density = stats.gamma(2, scale=2).pdf(alpha) * stats.beta(1, 2).pdf(d)
    for restaurant in group:
        density *= math.prod(alpha + d * t for t in range(1, restaurant.table_count))
        density *= math.prod(s - d for table in restaurant.tables for s in range(1, table.size))
        density /= math.prod(alpha + n for n in range(1, 15))
    first = group[0]
    draws = [
        (first.resample_concentration((2, 0.5), tied=group), first.resample_discount((1, 2), tied=group))
        for _ in range(800)
    ]
    assert (group[1].concentration, group[1].discount) == draws[-1]
    for sample, grid, mass in zip(
        np.array(draws)[::4].T, (alpha[:, 0], d[0]), (density.sum(1), density.sum(0)), strict=True
    ):
        assert stats.kstest(np.interp(sample, grid, mass.cumsum() / mass.sum()), "uniform").pvalue > LEVEL


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dg.ChineseRestaurant(0), "concentration"),
        (lambda: dg.ChineseRestaurant(math.nan), "concentration"),
        (lambda: dg.ChineseRestaurant(1, discount=1), "discount"),
        (lambda: dg.ChineseRestaurant(1, 0.5), "base measure"),
        (lambda: dg.ChineseRestaurant(1, BASE).seat("z"), "'z' has no table"),
        (lambda: dg.ChineseRestaurant(1, BASE).seat(["x"]), "one label"),
        (lambda: dg.ChineseRestaurant(1, BASE).remove("x"), "no customer"),
        (lambda: dg.ChineseRestaurant(1).resample_discount(tied=[dg.ChineseRestaurant(2)]), "same concentration"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
