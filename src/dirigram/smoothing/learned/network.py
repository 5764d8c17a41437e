"""Small networks, one for each order, that map a row of features to a number.

Rows are stored in tiles, `features[order, tile, feature * TILE + row]`, so that every inner loop runs over TILE rows
and becomes vector code. A row's result then never depends on where it stands, and so never on the sharding.

`weights[order, unit]` holds a unit's input weights, its bias and its output weight. The last unit is linear, and the
others are rectified.
"""

from typing import NamedTuple

import numpy as np

from dirigram.runtime.intrinsics import to_fixed_tuple
from dirigram.runtime.jit import inlined, kernel

TILE = 128
UNITS = 16
_GROUP = 12
_ZERO, _ONE = np.float32(0), np.float32(1)
_OUTPUT_LIMIT = np.float32(40)


class Batch(NamedTuple):
    """Room for the rows of each order. The number of features is a multiple of _GROUP."""

    rows: np.ndarray  # how many are in use, for each order
    features: np.ndarray
    activity: np.ndarray  # [order, tile, unit, row]
    output: np.ndarray  # [order, tile, row]

    @classmethod
    def blank(cls, orders: int, rows: int, features: int) -> "Batch":
        shape = orders, -(-rows // TILE)
        arrays = (np.zeros((*shape, *rest), np.float32) for rest in ((features * TILE,), (UNITS, TILE), (TILE,)))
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
def forward_tile(weights: np.ndarray, tile: np.ndarray, activity: np.ndarray, output: np.ndarray) -> None:
    """One network on one flat tile. The weights of _GROUP features at a time stay in registers."""
    inputs = weights.shape[1] - 2
    for row in range(TILE):
        output[row] = 0
    for unit in range(UNITS):
        w, sums = weights[unit], activity[unit]
        bias, scale, floor = w[inputs], w[inputs + 1], np.float32(0 if unit < UNITS - 1 else -np.inf)
        for row in range(TILE):
            sums[row] = bias
        for first in range(0, inputs, _GROUP):
            group: tuple[np.float32, ...] = to_fixed_tuple(w[first:], _GROUP)
            x = tile[first * TILE :]
            for row in range(TILE):
                total = sums[row]
                for feature in range(_GROUP):
                    total += group[feature] * x[feature * TILE + row]
                sums[row] = total
        for row in range(TILE):
            output[row] += scale * (sums[row] if sums[row] > floor else floor)


@kernel(_nrt=False)
def forward(weights: np.ndarray, batch: Batch) -> None:
    """Fill in `activity` and `output`."""
    for order in range(len(weights)):
        for at in range((batch.rows[order] + TILE - 1) // TILE):
            forward_tile(weights[order], batch.features[order, at], batch.activity[order, at], batch.output[order, at])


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
                    four = x[f * TILE :]
                    s0 = s1 = s2 = s3 = _ZERO
                    for row in range(TILE):
                        s0 += activity[row] * four[row]
                        s1 += activity[row] * four[TILE + row]
                        s2 += activity[row] * four[2 * TILE + row]
                        s3 += activity[row] * four[3 * TILE + row]
                    for offset, total in enumerate((s0, s1, s2, s3)):
                        g[f + offset] += scale * total
