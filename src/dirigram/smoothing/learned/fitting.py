"""Fitting the default smoothing's networks to held-out tokens, by Adam (Kingma and Ba, 2015) on their likelihood."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dirigram.counts.detail import GRAIN
from dirigram.runtime.jit import kernel, prefetch
from dirigram.runtime.progress import progress
from dirigram.smoothing.learned.cases import SIBLINGS, Cases
from dirigram.smoothing.learned.network import TILE, UNITS, Batch, backward, forward, growth
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.trust import Verdict, is_cautious, trusted

_TOKENS = 256  # in one step
_RATE = 0.0055
_OWN_RATE = 0.3  # an order's own weights move this much slower than those that all orders share
_DECAY = 0.02
_TOKENS_FOR_A_STEP = 130
_MOST_STEPS = 1200
_FEWEST_TOKENS = 600


class Sample(NamedTuple):
    """Held-out tokens."""

    case: np.ndarray  # int32 [token, order]: its row in the cases, or -1 from the first context that was never seen
    base: np.ndarray  # its probability under the base
    weight: np.ndarray  # how much it counts


class _Rows:
    """The rows of one kind of network for a batch of tokens."""

    def __init__(self, features: np.ndarray, orders: int, rows: int) -> None:
        self.features, self.batch = features, Batch.blank(orders, rows, features.shape[1])
        self.sources = np.zeros((orders, rows), np.int64)  # the stored row behind each row of the batch

    def outputs(self, weights: np.ndarray) -> np.ndarray:
        _gather(self.features, self.sources, self.batch)
        forward(weights, self.batch)
        return self.batch.output.reshape(len(weights), -1)


class Likelihood:
    """The probability of held-out tokens under given networks, a batch at a time."""

    def __init__(self, sample: Sample, cases: Cases) -> None:
        self.sample, self.cases, orders = sample, cases, sample.case.shape[1]
        self.contexts = _Rows(cases.context_features, orders, _TOKENS)
        self.entries = _Rows(cases.sibling_features, orders, _TOKENS * SIBLINGS)
        self._first_sibling = np.zeros(len(cases.siblings) + 1, np.int32)
        np.cumsum(cases.siblings, out=self._first_sibling[1:])

    def of(self, tokens: np.ndarray, context_weights: np.ndarray, entry_weights: np.ndarray) -> np.ndarray:
        """Each token's probability, and the back-off weight of its longest context.

        It leaves the slopes of the log likelihood in the batches, for `backward`.
        """
        contexts, entries, first_sibling = self.contexts, self.entries, self._first_sibling
        part, orders = Sample(*(column.take(tokens, axis=0) for column in self.sample)), len(context_weights)
        _list_rows(part.case, first_sibling, contexts.sources, contexts.batch.rows, entries.sources, entries.batch.rows)
        _prefetch_cases(part.case, self.cases, first_sibling)
        outputs, result = (
            (contexts.outputs(context_weights), entries.outputs(entry_weights)),
            np.empty((2, len(tokens))),
        )
        _slopes(
            part, self.cases, first_sibling, *outputs, np.zeros((2, orders), np.int64), np.empty((5, orders)), result
        )
        return result

    def under(self, rule: Learned, tokens: np.ndarray) -> np.ndarray:
        """`of` for any number of tokens."""
        batches = np.split(tokens, range(_TOKENS, len(tokens), _TOKENS))
        return np.concatenate([self.of(batch, rule.context_weights, rule.entry_weights) for batch in batches], axis=1)

    def judge(self, rule: Learned, trust: float, tokens: np.ndarray) -> Verdict:
        """Against Kneser-Ney."""
        (probability, backoff), (baseline, usual) = (self.under(rule.scaled(part), tokens) for part in (trust, 0))
        return Verdict(np.log(probability / baseline), is_cautious(backoff, usual))


class _Adam:
    """One kind of network, as the sum of weights that all orders share and of each order's own."""

    def __init__(self, start: np.ndarray, random: np.random.RandomState) -> None:
        orders, inputs = len(start), start.shape[2] - 2
        self.values, self.gradient, self.mean, self.square = np.zeros((4, orders + 1, *start.shape[1:]), np.float32)
        self.values[:-1] = start
        if not start.any():
            self.values[-1, :-1, :-1] = random.uniform(-1.2, 1.2, (UNITS - 1, inputs + 1)) / inputs**0.5
        self.rates = np.full_like(self.values, _OWN_RATE)
        self.rates[-1] = 1
        self.rates[:, -1, -1] = 0  # the linear unit's output weight stays 1
        self.sharing = np.ones((orders, 1, 1), np.float32)
        self._combine()

    def _combine(self) -> None:
        self.weights = self.values[:-1] + self.sharing * self.values[-1]
        self.weights[:, -1, -1] = 1

    def climb(self, batch: Batch, step: int, rate: float) -> None:
        gradient = self.gradient
        gradient.fill(0)
        backward(self.weights, batch, gradient)
        np.add.reduce(gradient[:-1] * self.sharing, out=gradient[-1])
        self.mean += 0.1 * (gradient - self.mean)
        self.square += max(0.01, 1 / (step + 1)) * (gradient * gradient - self.square)
        self.values += rate * (self.rates * self.mean / (np.sqrt(self.square) + 3e-5) - _DECAY * self.values)
        self._combine()


def step_count(tokens: int) -> int:
    """About two passes. Fewer steps on less text keep the result nearer to where it starts."""
    return min(max(tokens // _TOKENS_FOR_A_STEP, int(tokens**0.5)), _MOST_STEPS) if tokens >= _FEWEST_TOKENS else 0


def climbed(
    rule: Learned, likelihood: Likelihood, tokens: np.ndarray, steps: int, learn_root: bool, top_rate: float = _RATE
) -> Learned:
    random = np.random.RandomState(0)  # the one stream that NumPy promises never to change
    contexts, entries = _Adam(rule.context_weights, random), _Adam(rule.entry_weights, random)
    contexts.sharing[0], contexts.rates[0] = 0, contexts.rates[-1] * learn_root
    queue = tokens[:0]
    for step in progress(range(steps), description="fitting"):
        if len(queue) < _TOKENS:
            queue = random.permutation(tokens)
        likelihood.of(queue[:_TOKENS], contexts.weights, entries.weights)
        queue, rate = queue[_TOKENS:], top_rate * min(1, (step + 1) / 10, 1.3 * (1 - step / steps))
        contexts.climb(likelihood.contexts.batch, step, rate)
        entries.climb(likelihood.entries.batch, step, rate)
    return replace(rule, entry_weights=entries.weights, context_weights=contexts.weights)


def fit_networks(rule: Learned, likelihood: Likelihood, flags: np.ndarray, steps: int, learn_root: bool) -> Learned:
    """`rule` with learned weights, as far as they can be trusted. With no `steps`, its own weights are checked.

    The strength of the empty context changes only if `learn_root`.
    """

    def fit(tokens: np.ndarray) -> Learned:
        return climbed(rule, likelihood, tokens, steps, learn_root) if steps else rule

    fitted, trust = trusted(flags, fit, likelihood.judge)
    return fitted.scaled(trust) if trust and fitted.has_learned else Learned.neutral(len(rule.entry_weights))


@kernel
def _list_rows(
    case_of: np.ndarray,
    first_sibling: np.ndarray,
    cases: np.ndarray,
    case_counts: np.ndarray,
    siblings: np.ndarray,
    sibling_counts: np.ndarray,
) -> None:
    """The cases and the siblings of some tokens, order by order."""
    for order in range(case_of.shape[1]):
        case_count = sibling_count = 0
        for token in range(len(case_of)):
            cases[order, case_count] = max(case_of[token, order], 0)
            prefetch(first_sibling, cases[order, case_count])
            case_count += case_of[token, order] >= 0
        for row in range(case_count):
            for sibling in range(first_sibling[cases[order, row]], first_sibling[cases[order, row] + 1]):
                siblings[order, sibling_count] = sibling
                sibling_count += 1
        case_counts[order], sibling_counts[order] = case_count, sibling_count


@kernel(_nrt=False)
def _prefetch_cases(case_of: np.ndarray, cases: Cases, first_sibling: np.ndarray) -> None:
    """All that a step will read, so that its cache misses overlap."""
    for token in range(len(case_of)):
        for order in range(case_of.shape[1]):
            case = max(case_of[token, order], 0)
            prefetch(cases.context_features, case * cases.context_features.shape[1])
            prefetch(cases.sibling_features, first_sibling[case] * cases.sibling_features.shape[1])
            prefetch(cases.sibling_features, first_sibling[case + 1] * cases.sibling_features.shape[1] - 1)
            prefetch(cases.odds, case)
            prefetch(cases.share, case)
            prefetch(cases.siblings, case)
            prefetch(cases.sibling_weight, first_sibling[case])


@kernel(_nrt=False)
def _gather(features: np.ndarray, sources: np.ndarray, batch: Batch) -> None:
    """One feature of a tile at a time, since stores that stride through the tile are slow."""
    for order in range(len(sources)):
        for first in range(0, batch.rows[order], TILE):
            part = sources[order, first : min(first + TILE, batch.rows[order])]
            for feature in range(features.shape[1]):
                column = batch.features[order, first // TILE, feature * TILE :]
                for row in range(len(part)):
                    column[row] = np.float32(features[np.uint64(part[row]), feature]) * GRAIN


@kernel(_nrt=False)
def _slopes(
    sample: Sample,
    cases: Cases,
    first_sibling: np.ndarray,
    context_output: np.ndarray,
    entry_output: np.ndarray,
    used: np.ndarray,
    scratch: np.ndarray,
    result: np.ndarray,
) -> None:
    """Replace each network output by the slope of the log likelihood, going up the orders and then down again.

    With g = `growth`, c the context's output and e the entries' outputs at order k, and sibling 0 the token's own:

        b_k = odds · g(c)² / (1 + odds · g(c)²)                 the back-off weight
        d_k = share · g(e_0) / Σ_j weight_j · g(e_j)            the token's part of what the context keeps
        P_k = (1 − b_k) · d_k + b_k · P_(k−1)

    Let s_k = ∂ log P_top / ∂P_k, which is 1 / P_top at the top and gains a factor b_k at each step down. Then

        ∂/∂c   = s_k · (P_(k−1) − d_k) · 2 b_k (1 − b_k) · (log g)′(c)
        ∂/∂e_j = s_k · (1 − b_k) · d_k · ([j = 0] − weight_j · g(e_j) / Σ weight · g(e)) · (log g)′(e_j)
    """
    orders = sample.case.shape[1]
    backoff, direct, lower, total, context_slope = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for token in range(len(sample.case)):
        probability, top = sample.base[token], 0
        while top < orders and sample.case[token, top] >= 0:
            case = sample.case[token, top]
            factor, context_slope[top] = growth(context_output[top, used[0, top]])
            odds = np.float64(cases.odds[case]) * factor * factor
            backoff[top], direct[top], total[top] = odds / (1 + odds), cases.share[case], 0.0
            for turn in range(cases.siblings[case]):
                factor = growth(entry_output[top, used[1, top] + turn])[0]
                total[top] += factor * cases.sibling_weight[first_sibling[case] + turn]
            if cases.siblings[case]:
                direct[top] *= growth(entry_output[top, used[1, top]])[0] / total[top]
            lower[top], probability = probability, direct[top] + backoff[top] * (probability - direct[top])
            top += 1
        result[0, token], result[1, token] = max(probability, 1e-300), backoff[top - 1]
        slope = sample.weight[token] / result[0, token]
        for order in range(top - 1, -1, -1):
            case, keeping = sample.case[token, order], slope * (1 - backoff[order])
            gain = keeping * backoff[order] * (lower[order] - direct[order])
            context_output[order, used[0, order]] = 2 * gain * context_slope[order]
            used[0, order] += 1
            for turn in range(cases.siblings[case]):
                factor, entry_slope = growth(entry_output[order, used[1, order]])
                excess = (turn == 0) - factor * cases.sibling_weight[first_sibling[case] + turn] / total[order]
                entry_output[order, used[1, order]] = keeping * direct[order] * excess * entry_slope
                used[1, order] += 1
            slope *= backoff[order]
    for order in range(orders):
        for kind, output in enumerate((context_output, entry_output)):
            for row in range(used[kind, order], (used[kind, order] + TILE - 1) // TILE * TILE):
                output[order, row] = 0
