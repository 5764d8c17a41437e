"""Small networks, one for each order, that map a row of features to a number.

Rows are stored in tiles, `features[order, tile, feature, row]`, so that every inner loop runs over TILE rows and
becomes vector code. A row's result then never depends on where it stands, and so never on the sharding.

`weights[order, unit]` holds a unit's input weights, its bias and its output weight. The last unit is linear, and the
others are rectified.
"""

from typing import NamedTuple

import numpy as np

from dirigram.jit import inlined, kernel

TILE = 128
UNITS = 16
_ZERO, _ONE = np.float32(0), np.float32(1)
_OUTPUT_LIMIT = np.float32(40)


class Batch(NamedTuple):
    """Room for the rows of each order. The number of features is a multiple of 4."""

    rows: np.ndarray  # how many are in use, for each order
    features: np.ndarray
    activity: np.ndarray  # [order, tile, unit, row]
    output: np.ndarray  # [order, tile, row]

    @classmethod
    def blank(cls, orders: int, rows: int, features: int) -> "Batch":
        shape = orders, -(-rows // TILE)
        arrays = (np.zeros((*shape, *middle, TILE), np.float32) for middle in ((features,), (UNITS,), ()))
        return cls(np.zeros(orders, np.int64), *arrays)


def neutral_weights(orders: int, features: int) -> np.ndarray:
    """Networks whose output is 0."""
    return np.zeros((orders, UNITS, features + 2), np.float32)


@inlined
def growth(output: np.float32) -> tuple[np.float32, np.float32]:
    """A positive factor, exp(2 · asinh(output / 2)), and the slope of its logarithm.

    It is close to exp(output) near 0 but grows only as a square, so features far from those of the fit do little harm.
    """
    half = min(max(output, -_OUTPUT_LIMIT), _OUTPUT_LIMIT) * np.float32(0.5)
    root = np.sqrt(_ONE + half * half)
    return (half + root) * (half + root), _ONE / root


@kernel(fastmath={"contract"}, _nrt=False)
def forward(weights: np.ndarray, batch: Batch) -> None:
    """Fill in `activity` and `output`. Four features at a time keep their weights in registers."""
    inputs = weights.shape[2] - 2
    for order in range(len(weights)):
        for tile in range((batch.rows[order] + TILE - 1) // TILE):
            x, output = batch.features[order, tile], batch.output[order, tile]
            for row in range(TILE):
                output[row] = 0
            for unit in range(UNITS):
                w, activity = weights[order, unit], batch.activity[order, tile, unit]
                bias, scale, floor = w[inputs], w[inputs + 1], np.float32(0 if unit < UNITS - 1 else -np.inf)
                for row in range(TILE):
                    activity[row] = bias
                for f in range(0, inputs, 4):
                    w0, w1, w2, w3, x0, x1, x2, x3 = (
                        w[f],
                        w[f + 1],
                        w[f + 2],
                        w[f + 3],
                        x[f],
                        x[f + 1],
                        x[f + 2],
                        x[f + 3],
                    )
                    for row in range(TILE):
                        activity[row] = activity[row] + w0 * x0[row] + w1 * x1[row] + w2 * x2[row] + w3 * x3[row]
                for row in range(TILE):
                    output[row] += scale * (activity[row] if activity[row] > floor else floor)


@kernel(fastmath={"contract", "reassoc"}, _nrt=False)
def backward(weights: np.ndarray, batch: Batch, gradient: np.ndarray) -> None:
    """Add to `gradient`, given the slope of the objective in place of each output and 0 in the rows not in use."""
    inputs = weights.shape[2] - 2
    for order in range(len(weights)):
        for tile in range((batch.rows[order] + TILE - 1) // TILE):
            x, slope = batch.features[order, tile], batch.output[order, tile]
            for unit in range(UNITS):
                g, activity = gradient[order, unit], batch.activity[order, tile, unit]
                scale, floor = weights[order, unit, inputs + 1], np.float32(0 if unit < UNITS - 1 else -np.inf)
                for_bias = for_scale = _ZERO
                for row in range(TILE):
                    passed = slope[row]
                    passed = passed if activity[row] > floor else _ZERO
                    for_bias += passed
                    for_scale += passed * activity[row]
                    activity[row] = passed
                g[inputs] += scale * for_bias
                g[inputs + 1] += for_scale
                for f in range(0, inputs, 4):
                    x0, x1, x2, x3 = x[f], x[f + 1], x[f + 2], x[f + 3]
                    s0 = s1 = s2 = s3 = _ZERO
                    for row in range(TILE):
                        s0 += activity[row] * x0[row]
                        s1 += activity[row] * x1[row]
                        s2 += activity[row] * x2[row]
                        s3 += activity[row] * x3[row]
                    for offset, total in enumerate((s0, s1, s2, s3)):
                        g[f + offset] += scale * total
