"""Posteriors of tiny Pitman-Yor hierarchies, worked out by trying every seating with the textbook formulas."""

from collections import Counter, defaultdict

import numpy as np


def seatings(customers, hyperparameters, parent, base):
    """The joint probability of the customers and each seating, as a Counter over frozen {(context, outcome): sizes}.

    A customer is (context, outcome). `hyperparameters(context)` gives the discount and the concentration.
    `parent(context, outcome)` lists the customers that a new table sends on, and if it is None `base(outcome)` applies.
    """
    found = Counter()

    def visit(waiting, tables, p):
        if not waiting:
            found[frozenset((dish, tuple(sorted(sizes))) for dish, sizes in tables.items())] += p
            return
        dish, rest = waiting[0], waiting[1:]
        (discount, alpha), own = hyperparameters(dish[0]), tables.get(dish, ())
        sizes = [size for other in tables if other[0] == dish[0] for size in tables[other]]
        p /= alpha + sum(sizes)
        for place, size in enumerate(own):
            visit(rest, tables | {dish: (*own[:place], size + 1, *own[place + 1 :])}, p * (size - discount))
        sent, p = parent(*dish), p * (alpha + discount * len(sizes))
        visit([*(sent or ()), *rest], tables | {dish: (*own, 1)}, p if sent else p * base(dish[1]))

    visit(list(customers), {}, 1.0)
    return found


def shorter_context(context, outcome):
    return [(context[1:], outcome)] if context else None


def grouped(weights, key):
    groups = defaultdict(float)
    for item, weight in weights.items():
        groups[key(item)] += weight
    return groups


def distance(first, second):
    """The total variation between two mappings to weights."""
    keys = list(first.keys() | second.keys())
    p, q = (np.array([weights.get(key, 0) for key in keys], float) for weights in (first, second))
    return np.abs(p / p.sum() - q / q.sum()).sum() / 2
