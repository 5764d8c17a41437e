"""The slopes that fit the learned smoothing, against finite differences of its likelihood."""

import numpy as np
import pytest

import dirigram as dg
from dirigram.smoothing import choosing
from dirigram.smoothing.learned.network import backward


@pytest.mark.parametrize("network", [0, 1], ids=["contexts", "entries"])
def test_slopes_match_finite_differences(network, sample_text, monkeypatch):
    calls = []
    monkeypatch.setattr(choosing, "fit_networks", lambda *arguments: calls.append(arguments) or arguments[0])
    dg.train(sample_text, 3)
    (rule, likelihood, *_), random, tokens = calls[0], np.random.default_rng(0), np.arange(200)
    weights = [
        random.normal(0, 0.1, each.shape).astype(np.float32) for each in (rule.context_weights, rule.entry_weights)
    ]

    likelihood.of(tokens, *weights)
    gradient = np.zeros_like(weights[network])
    backward(weights[network], (likelihood.contexts, likelihood.entries)[network].batch, gradient)

    def at(step):
        moved = [each + step if place == network else each for place, each in enumerate(weights)]
        return likelihood.sample.weight[tokens] @ np.log(likelihood.of(tokens, *moved)[0])

    for _ in range(5):
        step = (gradient * random.random(gradient.shape) * 1e-3 / np.abs(gradient).max()).astype(np.float32)
        assert (at(step) - at(-step)) / 2 == pytest.approx(np.sum(gradient * step), rel=0.01)
