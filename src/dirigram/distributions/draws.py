"""Seeded draws on NumPy's generators."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from dirigram.distributions.checks import as_whole
from dirigram.distributions.rows import BLOCK, block_of, highest, row_blocks, row_sum
from dirigram.errors import InputError
from dirigram.runtime.threads import parallel_each

Seed = int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None
Size = int | tuple[int, ...] | None
Shape = tuple[int, ...]

UNDERFLOW_BELOW = 0.1  # a gamma variable of a smaller shape may be zero as a double
FAINT = 1e-40  # a larger total leaves the smallest shares nearly the whole range of a double
ALWAYS_FAINT_BELOW = 0.002  # with a smaller α, most totals are faint


_unseeded = functools.cache(np.random.default_rng)  # making a generator takes as long as twenty draws
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unseeded.cache_clear)


class Random:
    """Gives `rvs` to a class that has `_draws`."""

    def rvs(self, size: Size = None, random_state: Seed = None, *, rng: Seed = None) -> Any:
        """Independent random draws.

        Args:
            size: The number of draws from each distribution of a batch or, as a tuple, the shape of the whole sample.
                A process or a Markov chain takes only a number.
            random_state: A seed or a NumPy generator. The same seed gives the same draws.
            rng: SciPy's newer name for `random_state`.

        Returns:
            One draw if there is no `size`. Otherwise an array of them, or a list from a process or a Markov chain.
        """
        return self._draws(size, generator(random_state, rng))

    def _draws(self, size: Size, random: np.random.Generator) -> Any:
        raise NotImplementedError


def generator(random_state: Seed, rng: Seed = None) -> np.random.Generator:
    """The generator that the argument `random_state`, or its other name `rng`, stands for."""
    if random_state is None:
        if rng is None:
            return _unseeded()
        random_state = rng
    elif rng is not None:
        raise InputError("rng and random_state are two names for one argument; give only one")
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**32, size=4, dtype=np.uint32))
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(f"random_state must be a whole number or a NumPy generator, not {random_state!r}") from None


def draw_shape(size: Size, batch: Shape) -> Shape:
    """A number asks for that many draws from each distribution of the batch; a tuple is the whole shape."""
    if size is None:
        return batch
    if isinstance(size, int) and size >= 0:
        return (size, *batch)
    lengths = as_whole(size, "size")
    if lengths.ndim == 0:
        return (int(lengths), *batch)
    shape = tuple(lengths.tolist())
    if len(shape) < len(batch) or any(
        have not in (1, want) for have, want in zip(batch[::-1], shape[::-1], strict=False)
    ):
        raise InputError(f"size={shape} must end with the shape of the batch, {batch}")
    return shape


def draw_rows(
    draw: Callable[..., np.ndarray], shape: Shape, random: np.random.Generator, *parameters: np.ndarray, width: int = 0
) -> Any:
    """`draw(generator, shape, *parameters)`, where the parameters have the outcomes on their last axis.

    A large sample is drawn on all cores. Each block has its own generator, so the number of cores does not change it.
    `width` is the numbers that one draw takes, if that is not one for each outcome.
    """
    if not shape or math.prod(full := (*shape, width or parameters[0].shape[-1])) <= 2 * BLOCK:
        return draw(random, shape, *parameters)
    entropy = random.integers(2**63, size=2).tolist()

    def draw_block(block: slice) -> np.ndarray:
        own = np.random.Generator(np.random.SFC64([*entropy, block.start]))
        return draw(own, (block.stop - block.start, *shape[1:]), *(block_of(p, block, full) for p in parameters))

    def fill(block: slice) -> None:
        sample[block] = draw_block(block)

    first_row = draw_block(slice(0, 1))
    sample = np.empty((shape[0], *first_row.shape[1:]), first_row.dtype)
    parallel_each(fill, row_blocks(full))
    return sample


def log_gamma_draws(random: np.random.Generator, shape: Shape, alpha: np.ndarray) -> np.ndarray:
    """Logarithms of gamma variables, less the largest of each row, from Gamma(α) = Gamma(α + 1) · U^(1/α)."""
    full = (*shape, alpha.shape[-1])
    logs = np.log(random.standard_gamma(alpha + 1, full)) - random.standard_exponential(full) / alpha
    return logs - np.take_along_axis(logs, logs.argmax(-1)[..., None], -1)  # faster on short rows than max


def log_dirichlet_draws(random: np.random.Generator, shape: Shape, alpha: np.ndarray) -> np.ndarray:
    """Logarithms of Dirichlet draws, finite however small α is."""
    logs = log_gamma_draws(random, shape, alpha)
    return logs - np.log(row_sum(np.exp(logs)))[..., None]


def dirichlet_draws(random: np.random.Generator, shape: Shape, alpha: np.ndarray) -> np.ndarray:
    """Dirichlet draws."""
    if alpha.ndim == 1 and highest(alpha) >= UNDERFLOW_BELOW:
        return random.dirichlet(alpha, shape)
    if highest(alpha) < ALWAYS_FAINT_BELOW or not shape:
        weights = np.exp(log_gamma_draws(random, shape, alpha))
    else:  # the shares are independent of their total, so rows whose total is faint can be drawn again
        weights = random.standard_gamma(alpha, (*shape, alpha.shape[-1]))
        faint = row_sum(weights) < FAINT
        again = np.broadcast_to(alpha, weights.shape)[faint]
        weights[faint] = np.exp(log_gamma_draws(random, again.shape[:-1], again))
    return weights / row_sum(weights)[..., None]


def categorical_draws(random: np.random.Generator, shape: Shape, cumulative: np.ndarray) -> np.ndarray:
    """Positions of outcomes, from their cumulative probabilities."""
    uniform = random.random(shape)
    if cumulative.ndim == 1:
        return cumulative.searchsorted(uniform, side="right")
    return (cumulative <= uniform[..., None]).sum(-1)


def multinomial_draws(random: np.random.Generator, shape: Shape, p: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Multinomial draws; `n` has a last axis of length 1."""
    return random.multinomial(n[..., 0], p if highest(p) <= 1 else np.minimum(p, 1), shape)


def dirichlet_multinomial_draws(random: np.random.Generator, shape: Shape, alpha: np.ndarray, n: np.ndarray) -> Any:
    """Multinomial draws, each with its own probabilities."""
    return multinomial_draws(random, shape, dirichlet_draws(random, shape, alpha), n)
