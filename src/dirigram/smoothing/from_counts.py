"""Choosing a smoothing for a list of counts. No text can be held out of one, so only validation text can teach it."""

import warnings

import numpy as np

from dirigram.counts.lists import CountList
from dirigram.errors import InputError
from dirigram.smoothing.choosing import LEARNED, Pilot, held_out_tokens, learn_from, unlearned
from dirigram.smoothing.copies import copied_from_model
from dirigram.smoothing.dirichlet import DirichletSmoothing
from dirigram.smoothing.estimate import estimate
from dirigram.smoothing.heldout import excerpt, repeated
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.smoothing.learned.rule import Learned
from dirigram.smoothing.names import SMOOTHINGS
from dirigram.smoothing.rule import Smoothing
from dirigram.smoothing.trust import COPIED, GIVEN
from dirigram.tables.paged import paged


def smoothing_for_counts(
    name: str,
    counts: CountList,
    order: int,
    base: np.ndarray | None,
    concentration: tuple[float, ...] | None,
    validation: np.ndarray | None,
) -> Smoothing:
    """As `learn_smoothing`."""
    if concentration is not None:
        return DirichletSmoothing(concentration)
    if name not in LEARNED:
        return SMOOTHINGS[name]()
    if validation is None and name != Learned.name:
        raise InputError(f"counts have no text to hold out, so {name} needs validation= or concentration=")
    if validation is None:
        return _instead("counts have no text to hold out", "give it some text as validation= (--validation)")
    if name == Learned.name and not counts.is_complete:
        return _instead("these counts lack some of their n-grams", "train on the text or on all its counts")
    ids = excerpt(validation, held_out_tokens(name, order))
    copied = copied_from_model(ids, paged(estimate(counts.for_estimator(), KneserNey()))) | repeated(ids)
    start, flags = unlearned(name, order, len(ids), counts.workspace), (GIVEN | COPIED * copied).astype(np.uint8)
    return learn_from([Pilot(counts.for_estimator(start.detailed), ids, flags)], start, base, counts.counts)


def _instead(cause: str, remedy: str) -> Smoothing:
    warnings.warn(f"{cause}, so the smoothing is kneser-ney; for the learned one, {remedy}", stacklevel=6)
    return KneserNey()
