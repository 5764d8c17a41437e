"""Learning how far to trust a background model, from held-out parts of the text."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dirigram.ngram.editing.background import (
    FEATURES,
    ODDS,
    ROOT_PARTS,
    Evidence,
    Weights,
    gate_values,
    join,
    posterior,
    root_parts,
)
from dirigram.ngram.editing.merge import Source
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.table import Table

_TILT_POWERS = (0.0, 0.4, 0.7, 1.0)
_TILT_COUNT = 2.0  # a word needs about this many sightings, real or expected, before its tilt moves
_TILT_TOKENS = 1 << 20  # of the text, at most
_SHARED_PRECISION = 2.0  # of the Gaussian priors on the weights that all orders share, and on each order's own
_ORDER_PRECISION = 10.0


class Fold(NamedTuple):
    """A table of part of the text. `trained` and `held_out` are token streams in the ids of the union."""

    source: Source
    trained: np.ndarray
    held_out: np.ndarray


class _Sample(NamedTuple):
    """Held-out tokens, along the last axis."""

    root: np.ndarray  # [ROOT_PARTS]
    features: np.ndarray  # [order - 1, FEATURES]
    predictions: np.ndarray  # [order - 1, source]


def with_background(text: Source, ids: np.ndarray, background: Source, folds: Iterable[Fold]) -> Table:
    """Merge the table of the text `ids` with a background, by the weights that predict the folds best."""
    theirs = Evidence(background)
    order = max(text.table.order, background.table.order)
    by_fold = [_samples(fold, theirs, order) for fold in folds]
    fits = [
        _fit(_Sample(*(np.concatenate(part, -1) for part in zip(*samples, strict=True))))
        for samples in zip(*by_fold, strict=True)
    ]
    best = min(range(len(fits)), key=lambda index: fits[index][0])
    tilts = _tilts(text, _surplus(theirs, ids), _TILT_POWERS[best])
    return posterior((Evidence(text), theirs), tilts, _seen(text, ids), fits[best][1])


def _seen(source: Source, ids: np.ndarray) -> np.ndarray:
    seen = np.zeros(len(source.from_union), bool)
    seen[ids] = True
    return seen


def _surplus(background: Evidence, ids: np.ndarray) -> np.ndarray:
    """How much more often the text has each word of the background than the background expects."""
    ids = background.source.from_union.take(ids[:_TILT_TOKENS])
    expected = background.expected_counts(ids)
    surplus = (np.bincount(ids, minlength=len(expected)) + _TILT_COUNT) / (expected + _TILT_COUNT)
    surplus[UNK] = 1
    return surplus


def _tilts(text: Source, surplus: np.ndarray, power: float) -> tuple[np.ndarray, np.ndarray]:
    return np.ones(len(text.to_union), np.float32), np.float32(surplus**power)


def _samples(fold: Fold, background: Evidence, order: int) -> list[_Sample]:
    """The fold's held-out tokens under each power of the tilt. Words that neither source knows are left out."""
    sources, ids = (Evidence(fold.source), background), fold.held_out
    seen = _seen(fold.source, fold.trained)
    known = seen | (background.source.from_union != UNK)
    places = np.flatnonzero((ids != BOS) & (ids != UNK) & known.take(ids))
    words = ids[places]
    root = root_parts(fold.source, background.source, seen)[:, words]
    matches = []
    for evidence in sources:
        nodes = evidence.source.table.match(evidence.source.from_union.take(ids))
        matches.append(np.pad(nodes, ((0, order - len(nodes)), (0, 0)), constant_values=-1))

    def describe(evidence: Evidence, nodes: np.ndarray, tilt: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        contexts, back = np.unique(nodes[k - 1, places - 1], return_inverse=True)
        return evidence.describe(evidence.masses(contexts, tilt)[:, back], nodes[k, places], words, tilt)

    surplus, samples = _surplus(background, fold.trained), []
    for power in _TILT_POWERS:
        parts = list(zip(sources, matches, _tilts(fold.source, surplus, power), strict=True))
        sample = _Sample(root, np.empty((order - 1, FEATURES, len(words))), np.empty((order - 1, 2, len(words))))
        for k in range(1, order):
            sample.features[k - 1], sample.predictions[k - 1] = join([describe(*part, k) for part in parts])
        samples.append(sample)
    return samples


def _fit(sample: _Sample) -> tuple[float, Weights]:
    """The likeliest weights and their cost. With no data, each source is trusted as far as it trusts itself."""
    from scipy.optimize import minimize

    shape = (len(sample.features) + 1, 2, FEATURES)  # first the shared weights, then each order's own
    precision = np.full(ROOT_PARTS + np.prod(shape), _ORDER_PRECISION)
    precision[: ROOT_PARTS + 2 * FEATURES] = _SHARED_PRECISION
    scale = max(sample.root.shape[1], 1)

    def unpack(point: np.ndarray) -> Weights:
        root, gates = np.exp(point[:ROOT_PARTS] + [0, 0, -1, -1, -3]), point[ROOT_PARTS:].reshape(shape)
        return Weights(root / root.sum(), np.eye(FEATURES)[ODDS] + gates[0] + gates[1:])

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood, slopes = _log_likelihood(unpack(point), sample)
        slope = np.concatenate([slopes.root, slopes.gates.sum(axis=0).ravel(), slopes.gates.ravel()])
        return (np.sum(precision * point**2) / 2 - likelihood) / scale, (precision * point - slope) / scale

    result = minimize(
        cost, np.zeros(len(precision)), jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-6}
    )
    return result.fun, unpack(result.x)


def _log_likelihood(weights: Weights, sample: _Sample) -> tuple[float, Weights]:
    """The sample's log likelihood, and its slopes in the root's logits and in the gates."""
    root = weights.root[:, None] * sample.root
    probability, steps = root.sum(axis=0), []
    for gates, features, predictions in zip(weights.gates, sample.features, sample.predictions, strict=True):
        values = gate_values(gates, features)
        probability = (values[:2] * predictions).sum(axis=0) + values[2] * probability
        steps.append((values, predictions - probability, features))
    reach, slopes = 1 / probability, np.empty_like(weights.gates)
    for k, (values, excess, features) in reversed(list(enumerate(steps))):
        slopes[k] = np.einsum("sn,fn->sf", reach * values[:2] * excess, features)
        reach = reach * values[2]
    credit = (root * reach).sum(axis=1)
    return np.log(probability).sum(), Weights(credit - weights.root * credit.sum(), slopes)
