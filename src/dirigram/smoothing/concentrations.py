"""Fitting the concentrations of a hierarchical Dirichlet model to held-out tokens."""

import numpy as np

from dirigram.smoothing.trust import GIVEN, Verdict, selections, trusted

_PRIOR_MEAN, _PRIOR_PRECISION = np.log(5), 0.1  # of a logarithm; it decides only where the tokens say little
_SLACK = 0.03  # nats that suiting a validation text may cost on the training text's kind


def fit_concentrations(count: np.ndarray, total: np.ndarray, base: np.ndarray, flags: np.ndarray) -> tuple[float, ...]:
    """The most probable concentrations, shortest context first, as far as they can be trusted.

    `count[k, t]` is the count of token t in its context of k words, `total[k, t]` that context's total (0 if it was
    never seen), and `base[t]` the token's probability under the base. The baseline is the fit to the training text's
    own tokens, with few copies.
    """
    from scipy.optimize import minimize

    def of(tokens: np.ndarray) -> tuple[np.ndarray, ...]:
        return count.take(tokens, axis=1), total.take(tokens, axis=1), base[tokens]

    def fit(tokens: np.ndarray) -> np.ndarray:
        sample, scale = of(tokens), len(tokens) + 1

        def cost(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
            (logp, slopes), excess = _likelihood(np.exp(logarithms), *sample), logarithms - _PRIOR_MEAN
            penalty = _PRIOR_PRECISION / 2 * np.sum(excess**2)
            return (penalty - logp.sum()) / scale, (_PRIOR_PRECISION * excess - slopes.sum(axis=1)) / scale

        start = np.full(len(count), _PRIOR_MEAN)
        return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=[(-12, 20)] * len(start), tol=1e-8).x

    def judge(logarithms: np.ndarray, trust: float, tokens: np.ndarray) -> Verdict:
        points = np.exp([baseline + trust * (logarithms - baseline), baseline])
        drawn_back, usual = (_likelihood(point, *of(tokens))[0] for point in points)
        return Verdict(drawn_back - usual + _SLACK * (flags[tokens] & GIVEN == 0))

    *_, tokens = selections(flags)
    best = baseline = fit(tokens[flags[tokens] & GIVEN == 0])
    if (flags[tokens] & GIVEN).any():
        fitted = fit(tokens)
        best = baseline + trusted(flags, lambda _: fitted, judge)[1] * (fitted - baseline)
    return tuple(float(f"{value:.4g}") for value in np.exp(best))


def _likelihood(
    concentration: np.ndarray, count: np.ndarray, total: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each token's log probability, and its slope by the logarithm of each concentration."""
    probability, slopes = np.maximum(base, 1e-100), np.empty(count.shape)
    for order, alpha in enumerate(concentration):
        backoff = alpha / (total[order].astype(np.float64) + alpha)
        lower, probability = probability, backoff * (count[order] / alpha + probability)
        slopes[:order] *= backoff
        slopes[order] = backoff * (lower - probability)
    slopes /= probability
    return np.log(probability), slopes
