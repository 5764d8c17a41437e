"""Learning how far to trust a background model, from held-out parts of the text.

A short text is about one thing, and parts held out of it cannot tell that topic from a real difference of kind. So the
result is also tried on sentences drawn from the background. It may lose little there, unless it gains more on the text
than a topic explains.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.smoothing.trust import COPIED, DISTANT, GIVEN, UNKNOWN, Verdict, is_cautious, trusted
from dirigram.tables.background import (
    FEATURES,
    ODDS,
    ROOT_PARTS,
    OwnPredictions,
    Weights,
    gate_values,
    join,
    root_parts,
)
from dirigram.tables.table import ABSENT

_SHARED_PRECISION = 2.0  # of the Gaussian priors on the weights that all orders share, and on each order's own
_ORDER_PRECISION = 20.0
_TILT_POWERS = 0.4, 0.0, 0.8  # the first wins a tie
_ROOT_LOGITS = np.array([0, 0, -1, -1, -3])  # where the weights of the root parts start
_RISK = 0.012  # nats for each token that may be lost on the background's own kind of text
_FULL_RISK = 1500  # new tokens; a shorter text may risk less, so that adding sentences one at a time risks no more
_TOPIC_RISK = 0.018  # more, for a text that gains unusually but may still be just one topic
_USUAL_GAIN = 0.45  # nats for each token, beside held-out text
_TOPIC_GAINS = 2.0, 0.7  # the most that a topic explains, beside held-out text and far from it
_DOCUMENT = 13_000  # tokens; a longer text probably has several topics
_RISK_FOR_GAIN = 6
_USUAL_LACK = 0.15  # of the tokens; a small background lacks this many in text of its own kind
_NEW_WORD_GAIN = 3  # nats for each token beyond those, since the background has no real probability for them
_FEW_TOKENS = 300
_BACKOFF_RISK = 0.02
_LEAST_TRUST = 1e-5


class Trial(NamedTuple):
    """Both sources as they are without some of the text, and that text in the ids of the union."""

    text: OwnPredictions
    background: OwnPredictions
    held_out: np.ndarray
    flags: np.ndarray


class _Sample(NamedTuple):
    """Held-out tokens, along the last axis."""

    root: np.ndarray  # [ROOT_PARTS]
    features: np.ndarray  # [order - 1, FEATURES]
    predictions: np.ndarray  # [order - 1, source]
    flags: np.ndarray

    def take(self, tokens: np.ndarray) -> "_Sample":
        return _Sample(*(column.take(tokens, axis=-1) for column in self))


def fit_weights(folds: Iterable[Trial], usual: Trial, size: int, order: int, is_open: bool) -> tuple[Weights, float]:
    """The weights and the tilt's power for a text of `size` tokens.

    `usual` holds text drawn from the background, where `COPIED` marks the tokens that were not really drawn.
    """
    samples, drawn = _samples(folds, order, is_open, is_open), _samples([usual], order, is_open, True)
    drawn = {power: sample.take(np.flatnonzero(sample.flags & COPIED == 0)) for power, sample in drawn.items()}
    lacking, flags = samples[0].flags & UNKNOWN > 0, samples[0].flags & ~np.uint8(UNKNOWN)
    own = flags[flags & (GIVEN | DISTANT) == 0]
    news = size * (np.count_nonzero(own == 0) + 1) / (len(own) + 1)

    def fit(tokens: np.ndarray) -> tuple[Weights, float, float]:
        """The likeliest weights and power, and the risk that their gain allows."""
        fits = [(_fit(sample.take(tokens)), power) for power, sample in samples.items()]
        weights, power = max(fits, key=lambda each: _log_likelihood(each[0], samples[each[1]].take(tokens))[0])
        new = np.flatnonzero(flags & COPIED == 0)
        gain = _gains(weights, power, 1, {power: sample.take(new) for power, sample in samples.items()})
        gain[lacking[new]] = _NEW_WORD_GAIN * max(1 - _USUAL_LACK * len(new) / max(lacking[new].sum(), 1), 0)
        kinds = (flags[new] == kind for kind in (0, DISTANT, GIVEN))
        return weights, power, _risk(news, *(gain[kind].sum() / (kind.sum() + _FEW_TOKENS) for kind in kinds))

    def judge(parameters: tuple[Weights, float, float], trust: float, tokens: np.ndarray) -> Verdict:
        weights, power, risk = parameters
        gains = _gains(weights, power, trust, {power: sample.take(tokens) for power, sample in samples.items()})
        loss = -_gains(weights, power, trust, drawn).sum() / max(len(drawn[0].flags), 1)
        backoff, usual = (_background_backoff(weights.drawn_back(part), drawn[0]) for part in (trust, 0))
        return Verdict(gains, loss <= risk and is_cautious(backoff, usual, _BACKOFF_RISK))

    (weights, power, _), trust = trusted(flags, fit, judge, _LEAST_TRUST, with_copies=False)
    return weights.drawn_back(max(trust, _LEAST_TRUST)), _softer(power, trust)


def _risk(tokens: float, near: float, far: float, given: float) -> float:
    """What may be lost on the background's kind of text.

    The gains are those beside held-out text, far from it, and on the validation text, which says what will be scored.
    """
    documents = max(tokens / _DOCUMENT, 1)
    over_documents = (max(far, given) - _TOPIC_GAINS[1] / documents**2) * documents
    beyond_topic = max(near - _TOPIC_GAINS[0], over_documents, min(near, given) - _USUAL_GAIN, 0)
    unusual = min(max(near - _USUAL_GAIN, 0) / 10, _TOPIC_RISK)
    return _RISK * min(1, tokens / _FULL_RISK) + unusual + _RISK_FOR_GAIN * beyond_topic


def _softer(power: float, trust: float) -> float:
    return max(each for each in _TILT_POWERS if each <= power * trust)


def _gains(weights: Weights, power: float, trust: float, samples: dict[float, _Sample]) -> np.ndarray:
    """Over the background alone, for each token."""
    drawn_back = _probabilities(weights.drawn_back(trust), samples[_softer(power, trust)])[-1]
    return np.log(drawn_back.clip(1e-300) / _probabilities(weights.drawn_back(0), samples[0])[-1].clip(1e-300))


def _background_backoff(weights: Weights, sample: _Sample) -> np.ndarray:
    """The back-off weights that the background's contexts would have without the text."""
    values = (gate_values(gates, features) for gates, features in zip(weights.gates, sample.features, strict=True))
    backoffs = ((shorter / (shorter + background))[background > 0] for _, background, shorter in values)
    return np.concatenate([np.empty(0), *backoffs])


def _samples(folds: Iterable[Trial], order: int, is_open: bool, with_unknown: bool) -> dict[float, _Sample]:
    """By the power of the tilt."""
    parts = {power: [_blank(order, 0)] for power in _TILT_POWERS}
    for fold in folds:
        for power, found in parts.items():
            found.append(
                _sample(fold._replace(background=fold.background.softened(power)), order, is_open, with_unknown)
            )
    return {
        power: _Sample(*(np.concatenate(column, axis=-1) for column in zip(*found, strict=True)))
        for power, found in parts.items()
    }


def _blank(order: int, size: int) -> _Sample:
    features = np.empty((order - 1, FEATURES, size), np.float32)
    return _Sample(np.empty((ROOT_PARTS, size)), features, np.empty((order - 1, 2, size)), np.empty(size, np.uint8))


def _sample(fold: Trial, order: int, open_vocabulary: bool, with_unknown: bool) -> _Sample:
    """What the sources say about each held-out token. Words that neither knows count only `with_unknown`."""
    text, background, ids, flags = fold
    known = (text.source.from_union != UNK) | (background.source.from_union != UNK)
    ids = np.where(known.take(ids), ids, np.uint32(UNK))
    places = np.flatnonzero((ids != BOS) & ((ids != UNK) | with_unknown))
    words, sample = ids[places], _blank(order, len(places))
    sample.flags[:] = flags[places] & ~np.uint8(UNKNOWN) | UNKNOWN * (background.source.from_union[words] == UNK)
    sample.root[:] = root_parts(text.source, background.source, open_vocabulary)[:, words]

    def described(evidence: OwnPredictions) -> Iterable[tuple[np.ndarray, ...]]:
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


def _probabilities(weights: Weights, sample: _Sample, values: list[np.ndarray] | None = None) -> list[np.ndarray]:
    """Each token's probability at each order. The gates' values are added to `values`."""
    probabilities, values = [(weights.root[:, None] * sample.root).sum(axis=0)], [] if values is None else values
    for gates, features, predictions in zip(weights.gates, sample.features, sample.predictions, strict=True):
        values.append(gate_values(gates, features))
        probabilities.append((values[-1][:2] * predictions).sum(axis=0) + values[-1][2] * probabilities[-1])
    return probabilities


def _log_likelihood(weights: Weights, sample: _Sample) -> tuple[float, Weights]:
    """The sample's log likelihood, and its slopes in the root's logits and in the gates."""
    values: list[np.ndarray] = []
    probabilities = _probabilities(weights, sample, values)
    reach, slopes = 1 / probabilities[-1], np.empty_like(weights.gates)
    for k in reversed(range(len(values))):
        excess = sample.predictions[k] - probabilities[k + 1]
        slopes[k] = np.einsum("sn,fn->sf", reach * values[k][:2] * excess, sample.features[k])
        reach = reach * values[k][2]
    credit = (weights.root[:, None] * sample.root * reach).sum(axis=1)
    return np.log(probabilities[-1]).sum(), Weights(credit - weights.root * credit.sum(), slopes)
