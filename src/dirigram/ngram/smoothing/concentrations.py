"""Fitting the concentrations of a hierarchical Dirichlet model to held-out tokens."""

import numpy as np

_PRIOR_MEAN, _PRIOR_PRECISION = np.log(5), 0.1  # of a logarithm; it decides only where the tokens say little
_ROUNDS = 40


def fit_concentrations(count: np.ndarray, total: np.ndarray, base: np.ndarray) -> tuple[float, ...]:
    """The most probable concentrations, shortest context first.

    `count[k, t]` is the count of token t in its context of k words, `total[k, t]` that context's total (0 if it was
    never seen), and `base[t]` the token's probability under the base. Each step is Newton's on the logarithms, with
    the curvature estimated from the tokens' slopes, and is halved until it gains.
    """
    logarithms = np.full(len(count), _PRIOR_MEAN)
    best, step = -np.inf, np.zeros(len(count))
    for _ in range(_ROUNDS):
        trial = logarithms + step
        likelihood, slopes = _likelihood(np.exp(trial), count, total, base)
        posterior = likelihood - _PRIOR_PRECISION / 2 * np.sum((trial - _PRIOR_MEAN) ** 2)
        if posterior < best:
            step /= 2
        else:
            best, logarithms = posterior, trial
            # einsum, unlike BLAS, adds in the same order on any number of threads
            curvature = np.einsum("it,jt->ij", slopes, slopes) + _PRIOR_PRECISION * np.eye(len(count))
            step = np.linalg.solve(curvature, slopes.sum(axis=1) - _PRIOR_PRECISION * (trial - _PRIOR_MEAN))
            step /= max(1, np.abs(step).max() / 3)
        if np.abs(step).max() < 0.005:
            break
    return tuple(float(f"{value:.4g}") for value in np.exp(logarithms))


def _likelihood(
    concentration: np.ndarray, count: np.ndarray, total: np.ndarray, base: np.ndarray
) -> tuple[float, np.ndarray]:
    """The log likelihood, and its slope for each token by the logarithm of each concentration."""
    probability, slopes = np.maximum(base, 1e-100), np.empty(count.shape)
    for order, alpha in enumerate(concentration):
        backoff = alpha / (total[order].astype(np.float64) + alpha)
        lower, probability = probability, backoff * (count[order] / alpha + probability)
        slopes[:order] *= backoff
        slopes[order] = backoff * (lower - probability)
    slopes /= probability
    return float(np.log(probability).sum()), slopes
