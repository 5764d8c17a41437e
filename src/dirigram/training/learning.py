"""Choosing a smoothing by name, and learning its hyperparameters from held-out text."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from dirigram.ngram.estimate import uniform_base
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.smoothing.concentrations import fit_concentrations
from dirigram.ngram.smoothing.dirichlet import HierarchicalDirichlet
from dirigram.ngram.smoothing.evidence import Cases, observe
from dirigram.ngram.smoothing.fitting import Likelihood, Sample, fit_networks, step_count
from dirigram.ngram.smoothing.kneser_ney import KneserNey
from dirigram.ngram.smoothing.pitman_yor import PitmanYor
from dirigram.ngram.smoothing.rule import Level, Smoothing
from dirigram.ngram.smoothing.trust import COPIED, UNKNOWN
from dirigram.training.corpus import Corpus
from dirigram.training.count import count_corpus
from dirigram.training.heldout import Fold, folds, repeated
from dirigram.training.pilot import follow
from dirigram.training.store import discard, join, load

SMOOTHINGS = ("pitman-yor", "dirichlet", "kneser-ney")
DEFAULT_SMOOTHING = "pitman-yor"

_HELD_OUT = 220_000  # tokens, up to order 5; fewer above it, so that memory stays bounded
_HELD_OUT_FOR_CONCENTRATIONS = 60_000
_STEADY = 100_000  # tokens; in a shorter text, a part can have very different discounts from the whole
_CASE_BYTES = 70  # for each held-out token and order while fitting, in ordinary text
_UNKNOWN_WEIGHT = 0.7  # perplexity is reported both with and without unknown words


def learn_smoothing(
    name: str,
    corpus: Corpus,
    order: int,
    base: np.ndarray | None = None,
    concentration: tuple[float, ...] | None = None,
    validation: np.ndarray | None = None,
) -> Smoothing:
    """The rule for a corpus. It learns from blocks held out of the corpus, and from the ids of `validation`."""
    if name == KneserNey.name:
        return KneserNey()
    if concentration is not None:
        return HierarchicalDirichlet(concentration)
    tokens = (_HELD_OUT if name == PitmanYor.name else _HELD_OUT_FOR_CONCENTRATIONS) * 5 // max(order, 5)
    workspace = corpus.workspace
    available = len(corpus) + (0 if validation is None else len(validation))
    missing = min(tokens, available) * order * _CASE_BYTES - workspace.working_bytes
    if missing > 0:
        raise workspace.budget.too_small(missing * 11 // 10, f"learning the {name} smoothing")
    splits = folds(corpus, tokens, validation)
    # Under a uniform base over just the words seen, a held-out word that is new only stands in for <unk>.
    closed = base is not None or not corpus.counts[UNK + 1 :].all()
    base = uniform_base(corpus.vocabulary_size) if base is None else base
    if name == PitmanYor.name:
        start = PitmanYor.neutral(order)
        if len(corpus) < _STEADY:
            start = start.prepared(count_corpus(corpus, order).spectrum)
        return _learn_pitman_yor(start, splits, base, closed)
    return _learn_dirichlet(splits, order, base)


def _learn_pitman_yor(rule: PitmanYor, splits: Iterable[Fold], base: np.ndarray, closed: bool) -> PitmanYor:
    """`closed` says that the base gives an unseen word its real probability, so that the root can be learned too."""
    order, samples, observed, new_text, cases = len(rule.entry_weights), [], [], [], 0
    for rest, ids, flags in splits:
        counted = count_corpus(rest, order, detailed=True)
        rule = rule.prepared(counted.spectrum)
        case = np.full((len(ids), order), -1, np.int32)
        for sighting in follow(counted, KneserNey(rule.discounts), base, ids, partial(observe, rule)):
            case[load(sighting.positions), sighting.order - 1] = np.arange(cases, cases + len(sighting.positions))
            cases += len(sighting.positions)
            observed.append(sighting.observed)
            discard([sighting.positions])
        scored = ids != BOS
        weight = np.where(closed | (flags & UNKNOWN == 0), 1, _UNKNOWN_WEIGHT)
        samples.append((case[scored], base[ids[scored]], weight[scored], flags[scored]))
        new_text.append(ids[flags & COPIED == 0])
    ids = np.concatenate([np.empty(0, np.uint32), *new_text])
    steps = step_count(int(np.count_nonzero(~repeated(ids) & (ids != BOS))))
    if not steps:
        return PitmanYor.neutral(order)
    columns, joined = list(zip(*observed, strict=True)), []
    del observed
    while columns:  # one at a time, so that only one is in memory twice
        joined.append(join(columns[0]))
        discard(columns.pop(0))
    *sample, flags = map(np.concatenate, zip(*samples, strict=True))
    return fit_networks(rule, Likelihood(Sample(*sample), Cases(*joined)), flags, steps, closed)


def _count_and_total(level: Level, _: np.ndarray, contexts: np.ndarray, entries: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.where(entries < 0, 0, level.tables[entries]), level.sums(level.tables)[contexts]


def _learn_dirichlet(splits: Iterable[Fold], order: int, base: np.ndarray) -> HierarchicalDirichlet:
    seen, bases, all_flags = [np.empty((2, order, 0), np.float32)], [np.empty(0)], [np.empty(0, np.uint8)]
    for rest, ids, flags in splits:
        values = np.zeros((2, order, len(ids)), np.float32)
        for sighting in follow(
            count_corpus(rest, order), HierarchicalDirichlet((1,) * order), base, ids, _count_and_total
        ):
            values[:, sighting.order - 1, load(sighting.positions)] = list(map(load, sighting.observed))
        seen.append(values.compress(ids != BOS, axis=2))
        bases.append(base[ids[ids != BOS]])
        all_flags.append(flags[ids != BOS])
    count, total = np.concatenate(seen, axis=2)
    return HierarchicalDirichlet(fit_concentrations(count, total, np.concatenate(bases), np.concatenate(all_flags)))


def smoothing_from_tree(tree: dict[str, Any]) -> Smoothing:
    if tree["name"] == PitmanYor.name:
        return PitmanYor.from_tree(tree)
    if tree["name"] == KneserNey.name:
        return KneserNey(tuple(map(tuple, tree["discounts"])))
    return HierarchicalDirichlet(tuple(tree["concentration"]))
