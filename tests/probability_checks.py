"""Checks that go round the safeguards of the public calls, which would let a faulty model pass."""

import numpy as np
import pytest


def assert_sums_to_one(model, context=""):
    """Adds up `prob`, since `distribution` scales its result to sum to 1 whatever the model holds."""
    assert sum(model.prob(word, context) for word in model.vocabulary) == pytest.approx(1, abs=1e-5)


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
