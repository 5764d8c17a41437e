"""Latent subcategories (Matsuzaki et al. 2005), found by stepwise EM on the fixed trees (Liang and Klein 2009).

This only shares the observed counts out among subcategories. The engine turns them into the model's probabilities.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from dirigram.parsing.forest import START, Accumulators, RuleWeights, inside, outside
from dirigram.parsing.treebank import Derivations

_EPOCHS = 4
_FEWEST_STEPS = 20
_FORESTS_PER_STEP = 10
_STEP_SIZE = 0.5
_RARE_RULE = 10  # a rule seen less often shares its children's matrices with the other rare rules
_RARE_WORD = 10  # a (word, tag) pair seen less often counts as one word of its tag while subcategories are found
_FLOOR = 3e-3  # keeps EM from shutting a subcategory out for good


class ExpectedCounts(NamedTuple):
    """Expected counts, shaped like the weights."""

    rule: np.ndarray
    child: np.ndarray
    matrix: np.ndarray
    pair: np.ndarray  # [(word, tag) pair, x]


def step_count(data: Derivations) -> int:
    return max(_FEWEST_STEPS, _EPOCHS * len(data.forests) // _FORESTS_PER_STEP)


def expected_counts(
    data: Derivations, weights: RuleWeights, pair_weight: np.ndarray, forests: Iterable[int] | None = None
) -> ExpectedCounts:
    """The E step, over some of the forests or all."""
    counts = Accumulators(np.zeros_like(weights.rule), np.zeros_like(weights.child))
    size = weights.rule.shape[1]
    pair = np.zeros(pair_weight.size, np.float32)
    for number in range(len(data.forests)) if forests is None else forests:
        forest, pairs = data.forests[number], data.pairs[number]
        _, items = outside(forest, weights, inside(forest, weights, pair_weight[pairs]), counts)
        np.add.at(pair, (pairs[:, None] * size + np.arange(size)).ravel(), items[forest.leaves].ravel())
    return ExpectedCounts(
        counts.rule * weights.rule, counts.child * weights.child, weights.matrix, pair.reshape(-1, size)
    )


def latent_counts(data: Derivations, size: int, seed: list[int], on_step: Callable[[], object]) -> ExpectedCounts:
    """Expected counts under `size` subcategories for each symbol, from a random start."""
    random, backbone = np.random.default_rng(seed), data.backbone
    # Frequent rules and pairs get a key of their own; rare ones take their symbol's.
    own = len(backbone.symbols) + np.arange(backbone.child.size).reshape(-1, 2)
    is_own = (data.rule_count[:, None] >= _RARE_RULE) & (backbone.child >= 0)
    matrix = np.unique(np.where(is_own, own, backbone.child).ravel(), return_inverse=True)[1].reshape(-1, 2)
    keys = np.where(data.pair_count >= _RARE_WORD, len(backbone.tags) + np.arange(len(data.pair_tag)), data.pair_tag)
    _, example, word = np.unique(keys, return_index=True, return_inverse=True)
    pooled = data._replace(pairs=[word[pairs] for pairs in data.pairs])

    def spread(totals: np.ndarray, axes: int) -> np.ndarray:
        noise = np.exp(random.standard_normal((len(totals), *[size] * axes), np.float32))
        return noise * (totals.astype(np.float32) / size**axes).reshape(-1, *[1] * axes)

    def shares(counts: np.ndarray, group: np.ndarray) -> np.ndarray:
        counts, totals = counts + _FLOOR, np.zeros((group.max() + 1, size), np.float32)
        np.add.at(totals, group, counts)
        return counts / totals[group]

    def maximised() -> tuple[RuleWeights, np.ndarray]:
        rule, child = shares(running.rule, backbone.parent), running.child + _FLOOR
        rule[backbone.rules_of(START), 1:] = 0
        child /= child.sum(axis=1, keepdims=True)
        return RuleWeights(rule, child, running.matrix), shares(running.pair, data.pair_tag[example])

    running = ExpectedCounts(
        spread(data.rule_count, 1),
        spread(np.bincount(matrix.ravel(), data.rule_count.repeat(2)), 2),
        matrix.astype(np.uint32),
        spread(np.bincount(word, data.pair_count), 1),
    )
    order, batch = random.permutation(len(data.forests)), min(_FORESTS_PER_STEP, len(data.forests))
    for step in range(step_count(data)):
        new = expected_counts(pooled, *maximised(), order.take(range(step * batch, (step + 1) * batch), mode="wrap"))
        for old, counts in (running.rule, new.rule), (running.child, new.child), (running.pair, new.pair):
            old *= 1 - _STEP_SIZE
            old += counts * (_STEP_SIZE * len(order) / batch)
        on_step()
    weights, word_weight = maximised()
    return expected_counts(data, weights, word_weight[word])
