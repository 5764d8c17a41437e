"""How a segmenter is trained: the settings for each unit, and the chains that give its samples.

Chains mix slowly, as a frequent word holds all its tokens in place, so each finds a lexicon with mistakes of its own.
Several short chains, whose cuts are averaged, therefore do far better than one long one.

The plain model takes frequent phrases for words. A factor exp(−penalty · (length / typical length)²) on each token
corrects that. Chains split a unit more wisely than they merge two, so the penalty can start low and rise.
"""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from dirigram.runtime.progress import progress
from dirigram.runtime.threads import thread_count
from dirigram.segmentation.nested import SPELLING_LEVEL
from dirigram.segmentation.sampler import Chain
from dirigram.segmentation.storage import Sample, empty_sample
from dirigram.segmentation.strings import JOINED, LONGEST, Strings, encode, entropy, in_blocks
from dirigram.spelling.model import Alphabet

_WORD_NATS = 10  # the characters of a typical word carry about this much, in phonemes and in Chinese alike
_MORPHS_IN_A_WORD = 2.6
_LONGEST_IN_TYPICAL = 4.5
_BLOCK = 256  # characters; the proposal for a longer string would seldom be accepted
_BURN_IN = 0.8  # the share of the sweeps in which the penalty rises and every proposal is taken
_FIRST_DISCOUNT, _FIRST_CONCENTRATION = 0.5, 10.0


@dataclass(frozen=True)
class Settings:
    has_bigrams: bool
    merges: bool  # bound pieces, in every other sweep of the burn-in; a bound morph is no mistake
    spelling_order: int
    first_penalty: float
    penalty: float
    sweeps: int
    chains: int
    threshold: float  # a cut is made where its probability is above this


UNITS = {
    "word": Settings(False, True, 3, first_penalty=0.5, penalty=0.6, sweeps=20, chains=8, threshold=0.5),
    "morph": Settings(True, False, 4, first_penalty=-0.5, penalty=1.3, sweeps=16, chains=2, threshold=0.6),
}


def train_samples(
    strings: Sequence[Sequence[str]], examples: Sequence[Sequence[str]], unit: str, settings: Settings, seed: int
) -> tuple[Alphabet, np.ndarray, list[Sample]]:
    """The alphabet, the prior on lengths, and the last state of each chain."""
    everything = [*examples, *strings]
    alphabet = Alphabet.of(map("".join, everything))
    encoded = encode(everything, alphabet, LONGEST, len(examples))
    if unit == "word":
        typical = _WORD_NATS / max(entropy(encoded), 0.1)
    else:
        typical = len(encoded.characters) / len(everything) / _MORPHS_IN_A_WORD
    needed = int(np.diff(np.flatnonzero(encoded.gaps != JOINED), prepend=-1).max())
    lengths = np.arange(min(max(math.ceil(_LONGEST_IN_TYPICAL * typical), needed), LONGEST) + 1) / typical
    rising = np.minimum(np.arange(settings.sweeps) / max(_BURN_IN * settings.sweeps, 1), 1)
    rising[-1] = 1
    penalties = settings.first_penalty + (settings.penalty - settings.first_penalty) * rising
    priors = np.exp(np.clip(-penalties[:, None] * lengths**2, -40, 40))
    samples = _run_chains(in_blocks(encoded, _BLOCK), alphabet.size - 1, settings, priors, rising == 1, seed)
    return alphabet, priors[-1], samples


def _run_chains(
    strings: Strings, symbols: int, settings: Settings, priors: np.ndarray, exact: np.ndarray, seed: int
) -> list[Sample]:
    levels, stopped = SPELLING_LEVEL + settings.spelling_order, threading.Event()
    start = empty_sample(np.full(levels, _FIRST_DISCOUNT), np.full(levels, _FIRST_CONCENTRATION))

    def run(random: np.random.Generator) -> Sample:
        chain = Chain(strings, start, symbols, settings.has_bigrams, random)
        for sweep, (prior, is_exact) in enumerate(zip(priors, exact.tolist(), strict=True)):
            for done in chain.sweep(prior, is_exact, settings.merges and not is_exact and sweep % 2 == 1):
                if stopped.is_set():
                    return start
                bar.update(done)
            chain.resample_hyperparameters()
        return chain.sample()

    total = settings.chains * settings.sweeps * (len(strings.bounds) - 1)
    generators = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(settings.chains))
    with (
        progress(description="sampling", total=total, unit=" strings") as bar,
        ThreadPoolExecutor(thread_count()) as pool,
    ):
        try:
            return list(pool.map(run, generators))
        finally:
            stopped.set()  # after Ctrl-C, the pool waits for the chains
