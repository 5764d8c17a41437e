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
    root_parts,
)
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.search import ABSENT

_SHARED_PRECISION = 2.0  # of the Gaussian priors on the weights that all orders share, and on each order's own
_ORDER_PRECISION = 20.0
_TILT_POWERS = 0.4, 0.0, 0.8  # the first wins a tie
_ROOT_LOGITS = np.array([0, 0, -1, -1, -3])  # where the weights of the root parts start


class Fold(NamedTuple):
    """Both sources as they are without some of the text, and that text in the ids of the union."""

    text: Evidence
    background: Evidence
    held_out: np.ndarray


class _Sample(NamedTuple):
    """Held-out tokens, along the last axis."""

    root: np.ndarray  # [ROOT_PARTS]
    features: np.ndarray  # [order - 1, FEATURES]
    predictions: np.ndarray  # [order - 1, source]


def fit_weights(folds: Iterable[Fold], order: int, open_vocabulary: bool) -> tuple[Weights, float]:
    """The likeliest weights and power of the tilt. With no folds, each source is trusted as far as it trusts itself."""
    samples = {power: [_blank(order, 0)] for power in _TILT_POWERS}
    for text, background, held_out in folds:
        for power, parts in samples.items():
            parts.append(_sample(Fold(text, background.softened(power), held_out), order, open_vocabulary))
    fits = []
    for power, parts in samples.items():
        sample = _Sample(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        weights = _fit(sample)
        fits.append((_log_likelihood(weights, sample)[0], weights, power))
    return max(fits, key=lambda fit: fit[0])[1:]


def _blank(order: int, size: int) -> _Sample:
    features = np.empty((order - 1, FEATURES, size), np.float32)
    return _Sample(np.empty((ROOT_PARTS, size)), features, np.empty((order - 1, 2, size)))


def _sample(fold: Fold, order: int, open_vocabulary: bool) -> _Sample:
    """What the sources say about each held-out token. Words that neither knows count only in an open vocabulary."""
    text, background, ids = fold
    known = (text.source.from_union != UNK) | (background.source.from_union != UNK)
    ids = np.where(known.take(ids), ids, np.uint32(UNK))
    places = np.flatnonzero((ids != BOS) & ((ids != UNK) | open_vocabulary))
    words, sample = ids[places], _blank(order, len(places))
    sample.root[:] = root_parts(text.source, background.source, open_vocabulary)[:, words]

    def described(evidence: Evidence) -> Iterable[tuple[np.ndarray, ...]]:
        nodes = evidence.source.table.match(evidence.source.from_union.take(ids))
        nodes = np.pad(nodes, ((0, order - len(nodes)), (0, 0)), constant_values=ABSENT)
        for contexts, ngrams in zip(nodes[:-1, places - 1], nodes[1:, places], strict=True):
            together = np.argsort(contexts)
            parts = evidence.describe(contexts[together], ngrams[together], words[together])
            yield tuple(part[..., np.argsort(together)] for part in parts)

    for k, both in enumerate(zip(described(text), described(background), strict=True)):
        sample.features[k], sample.predictions[k] = join(*both)
    return sample


def _fit(sample: _Sample) -> Weights:
    from scipy.optimize import minimize

    shape = (len(sample.features) + 1, 2, FEATURES)  # first the shared weights, then each order's own
    precision = np.full(ROOT_PARTS + np.prod(shape), _ORDER_PRECISION)
    precision[: ROOT_PARTS + 2 * FEATURES] = _SHARED_PRECISION
    scale = max(sample.root.shape[1], 1)

    def unpack(point: np.ndarray) -> Weights:
        root, gates = np.exp(point[:ROOT_PARTS] + _ROOT_LOGITS), point[ROOT_PARTS:].reshape(shape)
        return Weights(root / root.sum(), np.eye(FEATURES)[ODDS] + gates[0] + gates[1:])

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood, slopes = _log_likelihood(unpack(point), sample)
        slope = np.concatenate([slopes.root, slopes.gates.sum(axis=0).ravel(), slopes.gates.ravel()])
        return (np.sum(precision * point**2) / 2 - likelihood) / scale, (precision * point - slope) / scale

    result = minimize(
        cost, np.zeros(len(precision)), jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-6}
    )
    return unpack(result.x)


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
