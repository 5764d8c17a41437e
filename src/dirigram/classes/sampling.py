"""Random sentences from the class mixture: draw a component by its weight, and then a word from that component."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dirigram.classes.components import (
    BIGRAM,
    FIRST_CLASS,
    UNIGRAM,
    UNKNOWN,
    MixtureView,
)
from dirigram.classes.stepping import describe_contexts, describe_word_after
from dirigram.ids import EOS, UNK
from dirigram.mixtures.gate import COMPONENTS, GateInputs, fill_shares
from dirigram.runtime.jit import inlined, kernel
from dirigram.tables.drawing import (
    IDS_AT_ONCE,
    DrawableTable,
    Sampler,
    draw_word,
    listed_depth,
    pick_weighted,
)
from dirigram.tables.predictor import State
from dirigram.tables.sparse import Groups
from dirigram.tables.table import ABSENT, advance_with

_PATIENCE = 1 << 24  # refused words in a row; a part that needs more has no mass but for rounding


class _Scratch(NamedTuple):
    inputs: GateInputs
    shares: np.ndarray  # [1, component]
    sums: np.ndarray  # running sums, by component
    depths: np.ndarray  # [table]
    states: np.ndarray  # [table, order]
    following: np.ndarray  # this and the next are room for a state
    shortened: np.ndarray


class Drawer:
    """The running sums of a mixture's tables. They grow as contexts are visited."""

    def __init__(self, mixture: MixtureView, tables: Sequence[DrawableTable]) -> None:
        self._mixture = mixture
        self._samplers = tuple(table.sampler(1.0) for table in tables)
        self._members = tuple(
            _with_running_sums(Groups.of(classes, emission, table.vocabulary_size))
            for classes, emission, table in zip(mixture.classes, mixture.emission.T, tables[1:], strict=False)
        )

    def sentences(
        self, states: Sequence[State], count: int, random: np.random.Generator, limit: int
    ) -> Iterator[tuple[np.ndarray, int]]:
        """Batches of ids, with the number of sentences in each. They stop early if a table defeats this method."""
        width = max(map(len, states))
        start = np.array([state + (ABSENT,) * (width - len(state)) for state in states], np.int64)
        scratch = _Scratch(
            GateInputs.blank(1),
            np.zeros((1, COMPONENTS)),
            np.zeros(COMPONENTS),
            np.zeros(len(start), np.int64),
            start.copy(),
            *np.zeros((2, width), np.int64),
        )
        while count:
            size = min(max(1, IDS_AT_ONCE // (limit + 1)), count)
            out = np.empty(size * (limit + 1), np.uint32)
            used = _draw_sentences(self._mixture, self._samplers, self._members, scratch, start, random, limit, out)
            if used < 0:
                return
            count -= size
            yield out[:used], size


def _with_running_sums(members: Groups) -> Groups:
    return members._replace(share=np.concatenate([*map(np.cumsum, np.split(members.share, members.bounds[1:]))]))


@inlined
def _draw_component(mixture: MixtureView, scratch: _Scratch, uniform: float) -> int:
    states, depths = scratch.states, scratch.depths
    for table in range(len(states)):
        depths[table] = listed_depth(states[table], mixture.context_sizes[table])
    describe_contexts(mixture, states[0], depths, scratch.inputs)
    fill_shares(mixture.gate, scratch.inputs, 0, scratch.shares)
    total = 0.0
    for component in range(COMPONENTS):
        total += max(scratch.shares[0, component] * scratch.inputs.mass[0, component], 0.0)
        scratch.sums[component] = total
    return pick_weighted(scratch.sums, 0, COMPONENTS, uniform)


@inlined
def _falls_in_part(mixture: MixtureView, scratch: _Scratch, part: int, word: int, uniform: float) -> bool:
    """Whether a word that was drawn from a part of the word table and the shorter parts came from that part."""
    whole = advance_with(mixture.addresses[0], scratch.states[0], word, scratch.following)
    describe_word_after(mixture, scratch.states[0], word, whole, scratch.inputs)
    total = 0.0
    for shorter in range(part + 1):
        total += scratch.inputs.measure[0, shorter]
    return uniform * total < scratch.inputs.measure[0, part]


@kernel(no_cpython_wrapper=True, _nrt=False)
def _draw_word(
    mixture: MixtureView,
    samplers: tuple[Sampler, ...],
    members: tuple[Groups, ...],
    scratch: _Scratch,
    random: np.random.Generator,
) -> Any:
    """A part of the word table is drawn from by rejection. That takes long only for a part that is seldom chosen."""
    component = _draw_component(mixture, scratch, random.random())
    if component == UNKNOWN:
        return UNK
    table = max(component - UNKNOWN, 0)
    depth = scratch.depths[table] if component > BIGRAM else min(component, scratch.depths[0])
    for order in range(len(scratch.shortened)):
        scratch.shortened[order] = scratch.states[table, order] if order < depth else ABSENT
    for _ in range(_PATIENCE):
        drawn = draw_word(samplers[table], scratch.shortened, scratch.following, random)
        if drawn < 0 or component == UNIGRAM:
            return drawn
        if component >= FIRST_CLASS:
            of_table = members[table - 1]
            first, stop = of_table.bounds[drawn], of_table.bounds[drawn + 1]
            if stop > first:  # a class may have no words
                return np.int64(
                    of_table.word[first + pick_weighted(of_table.share, first, stop - first, random.random())]
                )
        elif _falls_in_part(mixture, scratch, component, drawn, random.random()):
            return drawn
    return -1


@kernel(_nrt=False)
def _draw_sentences(
    mixture: MixtureView,
    samplers: tuple[Sampler, ...],
    members: tuple[Groups, ...],
    scratch: _Scratch,
    start: np.ndarray,
    random: np.random.Generator,
    limit: int,
    out: np.ndarray,
) -> int:
    """As many sentences as `out` has room for at their longest. Returns the number of ids, or -1 if a draw failed."""
    states, following, used = scratch.states, scratch.following, 0
    for _ in range(len(out) // (limit + 1)):
        for table in range(len(start)):
            for order in range(start.shape[1]):
                states[table, order] = start[table, order]
        for _ in range(limit):
            word = _draw_word(mixture, samplers, members, scratch, random)
            if word < 0:
                return -1
            if word == EOS:
                break
            out[used] = word
            used += 1
            for table in range(len(states)):
                token = np.int64(mixture.classes[table - 1, word]) if table else word
                advance_with(mixture.addresses[table], states[table], token, following)
                for order in range(mixture.context_sizes[table]):
                    states[table, order] = following[order]
        out[used] = EOS
        used += 1
    return used
