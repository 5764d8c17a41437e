"""Checks that go round the safeguards of the public calls, which would let a faulty model pass."""

import numpy as np
import pytest
from scipy.stats import entropy


def assert_sums_to_one(model, context=""):
    """Adds up `prob`, since `distribution` scales its result to sum to 1 whatever the model holds."""
    assert sum(model.prob(word, context) for word in model.vocabulary) == pytest.approx(1, abs=1e-5)


def assert_predicts_as_it_steps(model, sentences):
    """The distribution, its likeliest words and its entropy along some sentences, against a step with each word."""
    predictor, random = model.parts.predictor, np.random.default_rng(0)
    for sentence in sentences:
        ids = [0, *map(model.parts.id, sentence.split())]
        for state in (predictor.state(ids[:length]) for length in range(len(ids) + 1)):
            stepped = np.array([0, *(10 ** predictor.step(state, w)[0] for w in range(1, predictor.vocabulary_size))])
            np.testing.assert_allclose(predictor.distribution(state), stepped, rtol=2e-5, atol=1e-30)
            assert predictor.entropy(state) == pytest.approx(entropy(stepped, base=2), abs=1e-4)
            for share in 1, 0.3, 0.01:
                allowed = random.random(len(stepped)) < share
                best, probabilities = predictor.top(state, 8, allowed)
                assert allowed[best].all()
                assert len(set(best)) == len(best)
                for expected in stepped[best], -np.sort(-stepped[allowed])[:8]:
                    np.testing.assert_allclose(probabilities, expected, rtol=2e-5, atol=1e-30)


def assert_interval_fits_draws(model, word, context, level=0.8):
    """The posterior's mean is `prob`, and each end of the interval cuts off its share of draws from the posterior.

    `interval` stretches itself to hold `prob`, so holding it shows nothing. A stretched end cuts off less.
    """
    estimate, tail, slack = model.prob(word, context), (1 - level) / 2, 0.03
    marginal = model.posterior(context).marginal(word)
    assert marginal.mean() == pytest.approx(estimate, rel=1e-4)
    floor = 1e-30  # smaller values count as equal, since they may underflow
    draws = np.maximum(marginal.rvs(4000, random_state=0), floor)
    for end, side in zip(model.interval(word, context, level), (-1, 1), strict=True):
        beyond = side * (draws - max(end, floor))
        assert np.mean(beyond > 0) < tail + slack
        assert np.mean(beyond >= 0) > tail - slack or end == pytest.approx(estimate, rel=1e-4)
