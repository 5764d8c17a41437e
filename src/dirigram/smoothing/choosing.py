"""Choosing a smoothing by name, and learning its hyperparameters from held-out text."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from dirigram.counts.base import Level, NgramCounts
from dirigram.counts.from_text import count_corpus
from dirigram.ids import BOS, UNK
from dirigram.shards.corpus import Corpus
from dirigram.shards.store import discard, join, load
from dirigram.shards.workspace import Workspace
from dirigram.smoothing.concentrations import fit_concentrations
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.estimate import uniform_base
from dirigram.smoothing.heldout import folds, repeated
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.learned.cases import Cases, observe
from dirigram.smoothing.learned.fitting import Likelihood, Sample, fit_networks, step_count
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.names import SMOOTHINGS
from dirigram.smoothing.pilot import follow
from dirigram.smoothing.rule import Smoothing
from dirigram.smoothing.trust import COPIED, UNKNOWN

LEARNED = Learned.name, DirichletSmoothing.name  # the others have nothing to learn

_HELD_OUT = 220_000  # tokens, up to order 5; fewer above it, so that memory stays bounded
_HELD_OUT_FOR_CONCENTRATIONS = 60_000
_LEAST_HELD_OUT, _TOKENS_FOR_A_WORD = (8_000, 80_000), 10
_STEADY = 40_000  # tokens; in a shorter text, a part can have very different discounts from the whole
_CASE_BYTES = 70  # for each held-out token and order while fitting, in ordinary text
_UNKNOWN_WEIGHT = 0.7  # perplexity is reported both with and without unknown words


class Pilot(NamedTuple):
    """The counts of some text, and ids that were held out of it, with their flags."""

    counts: NgramCounts
    held_out: np.ndarray
    flags: np.ndarray


def held_out_tokens(name: str, order: int) -> int:
    """The most that are held out."""
    return (_HELD_OUT if name == Learned.name else _HELD_OUT_FOR_CONCENTRATIONS) * 5 // max(order, 5)


def _enough_for_networks(corpus: Corpus) -> int:
    """One fold, since each further one counts the text again. More distinct words leave more to learn."""
    least = min(max(_TOKENS_FOR_A_WORD * corpus.vocabulary_size, _LEAST_HELD_OUT[0]), _LEAST_HELD_OUT[1])
    return max(len(corpus) // 8, least)


def unlearned(name: str, order: int, tokens: int, workspace: Workspace) -> Smoothing:
    """The rule from which learning starts, if the budget has room to learn from so many tokens."""
    if (missing := tokens * order * _CASE_BYTES - workspace.working_bytes) > 0:
        raise workspace.budget.too_small(missing * 11 // 10, f"learning the {name} smoothing")
    return Learned.neutral(order) if name == Learned.name else DirichletSmoothing((1,) * order)


def learn_smoothing(
    name: str,
    corpus: Corpus,
    order: int,
    base: np.ndarray | None = None,
    concentration: tuple[float, ...] | None = None,
    validation: np.ndarray | None = None,
) -> Smoothing:
    """The rule for a corpus. It learns from blocks held out of the corpus, and from the ids of `validation`."""
    if name not in LEARNED:
        return SMOOTHINGS[name]()
    if concentration is not None:
        return DirichletSmoothing(concentration)
    tokens, given = held_out_tokens(name, order), 0 if validation is None else len(validation)
    if name == Learned.name:
        tokens = min(tokens, _enough_for_networks(corpus) + given)
    start = unlearned(name, order, min(tokens, len(corpus) + given), corpus.workspace)
    if name == Learned.name and len(corpus) < _STEADY:
        start = start.prepared(count_corpus(corpus, order).counts_of_counts)
    splits = folds(corpus, tokens, validation)
    pilots = (Pilot(count_corpus(rest, order, start.detailed), ids, flags) for rest, ids, flags in splits)
    return learn_from(pilots, start, base, corpus.counts)


def learn_from(
    pilots: Iterable[Pilot], start: Smoothing, base: np.ndarray | None, word_counts: np.ndarray
) -> Smoothing:
    """If `start` has learned networks already, they are only checked, and drawn back as far as need be."""
    # Under a uniform base over just the words seen, a held-out word that is new only stands in for <unk>.
    closed = base is not None or not word_counts[UNK + 1 :].all()
    base = uniform_base(len(word_counts)) if base is None else base
    if isinstance(start, Learned):
        return _learn_networks(start, pilots, base, closed)
    assert isinstance(start, DirichletSmoothing)
    return _learn_dirichlet(start, pilots, base)


class Observed(NamedTuple):
    rule: Learned  # with the discounts that the cases were made under
    sample: Sample
    cases: Cases
    flags: np.ndarray
    new_tokens: int  # in distinct sentences that are no copies


def observed(rule: Learned, pilots: Iterable[Pilot], base: np.ndarray, closed: bool) -> Observed | None:
    """`closed` says that the base gives an unseen word its real probability, so that the root can be learned too."""
    order, samples, parts, new_text, cases = len(rule.entry_weights), [], [], [], 0
    for counts, ids, flags in pilots:
        rule, case = rule.prepared(counts.counts_of_counts), np.full((len(ids), order), -1, np.int32)
        for length, positions, columns in follow(counts, KneserNey(rule.discounts), base, ids, partial(observe, rule)):
            case[load(positions), length - 1] = np.arange(cases, cases := cases + len(positions))
            parts.append(columns)
            discard([positions])
        scored, is_known = ids != BOS, counts.word_counts[ids] > 0
        weight, flags = np.where(closed | is_known, 1, _UNKNOWN_WEIGHT), flags | np.uint8(UNKNOWN) * ~is_known
        samples.append((case[scored], base[ids[scored]], weight[scored], flags[scored]))
        new_text.append(ids[flags & COPIED == 0])
    if not samples:
        return None
    by_column, joined, ids = list(zip(*parts, strict=True)), [], np.concatenate(new_text)
    del parts
    while by_column:  # one at a time, so that only one is in memory twice
        joined.append(join(by_column[0]))
        discard(by_column.pop(0))
    *sample, flags = map(np.concatenate, zip(*samples, strict=True))
    return Observed(rule, Sample(*sample), Cases(*joined), flags, int(np.count_nonzero(~repeated(ids) & (ids != BOS))))


def _learn_networks(rule: Learned, pilots: Iterable[Pilot], base: np.ndarray, closed: bool) -> Learned:
    seen = observed(rule, pilots, base, closed)
    steps = step_count(seen.new_tokens) if seen and not rule.has_learned else 0
    if not seen or not (steps or rule.has_learned):
        return Learned.neutral(len(rule.entry_weights))
    rule = seen.rule if rule.has_learned else seen.rule.with_starting_weights()
    return fit_networks(rule, Likelihood(seen.sample, seen.cases), seen.flags, steps, closed)


def _count_and_total(level: Level, _: np.ndarray, contexts: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.where(entries < 0, 0, level.continuations[entries]), level.sums(level.continuations)[contexts]


def _learn_dirichlet(rule: DirichletSmoothing, pilots: Iterable[Pilot], base: np.ndarray) -> DirichletSmoothing:
    order = len(rule.concentration)
    seen, bases, all_flags = [np.empty((2, order, 0), np.float32)], [np.empty(0)], [np.empty(0, np.uint8)]
    for counts, ids, flags in pilots:
        values = np.zeros((2, order, len(ids)), np.float32)
        for length, positions, columns in follow(counts, rule, base, ids, _count_and_total):
            values[:, length - 1, load(positions)] = list(map(load, columns))
        seen.append(values.compress(ids != BOS, axis=2))
        bases.append(base[ids[ids != BOS]])
        all_flags.append(flags[ids != BOS])
    count, total = np.concatenate(seen, axis=2)
    fitted = fit_concentrations(count, total, np.concatenate(bases), np.concatenate(all_flags))
    return DirichletSmoothing(fitted, has_learned=True)
