"""Linear interpolation of back-off models, as one back-off model."""

import warnings
from collections.abc import Sequence

import numpy as np

from dirigram.backoff.model import Backoff
from dirigram.counts.sorted_tables import renumbered
from dirigram.errors import InputError
from dirigram.ids import BOS, UNK
from dirigram.runtime.paging import is_tight, pager
from dirigram.smoothing.copies import copied_from_model
from dirigram.smoothing.heldout import excerpt, repeated
from dirigram.smoothing.trust import COPIED, selections
from dirigram.tables.logarithms import linear
from dirigram.tables.merge import Source, interpolate
from dirigram.tables.paged import paged
from dirigram.tables.trie import TrieTable
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary, united

_TUNING_TOKENS = 300_000
_PRIOR_TOKENS = 10
_TUNING_STEPS = 500
_TUNING_TOLERANCE = 1e-6


def source_in(words: Vocabulary, model: Backoff, purpose: str = "mixing") -> Source:
    """The model as seen from a vocabulary that holds its own."""
    return Source(paged(model.table.listed(purpose)), words.find(model.words), len(words))


def mixed(models: Sequence[Backoff], tokenizer: Tokenizer, weights: np.ndarray) -> Backoff:
    words = united(model.words for model in models)
    if budget := pager.get():
        budget.make_room(len(words))
    listed = [_in_order(model.table.listed("mixing"), words.find(model.words)) for model in models]
    table = interpolate([table for table, _ in listed], [ids for _, ids in listed], len(words), weights)
    return Backoff(words, tokenizer, table, weights=weights.tolist())


def _in_order(table: TrieTable, to_union: np.ndarray) -> tuple[TrieTable, np.ndarray]:
    """A table and its words' ids in the union. One that cannot be read at random is first sorted as the union is."""
    ascending = np.sort(to_union)
    if is_tight(16 * sum(table.sizes)) and not np.array_equal(ascending, to_union):
        return renumbered(table, np.searchsorted(ascending, to_union).astype(np.uint32)), ascending
    return table, to_union


def tune_weights(models: Sequence[Backoff], text: bytes) -> list[float]:
    """The weights that suit a tokenised text, by expectation maximisation over the words that a model knows.

    The weights start equal, as if from a few tokens, so a short text rules no model out. Sentences that a model has
    seen say nothing, and all but a few of them are left out.
    """
    words = united(model.words for model in models)
    sources, ids = [source_in(words, model) for model in models], excerpt(words.encode(text), _TUNING_TOKENS)
    if not len(ids):
        raise InputError("the text to tune on has no sentences")
    copied = np.logical_or.reduce([copied_from_model(source.from_union.take(ids), source.table) for source in sources])
    scored = np.flatnonzero((ids != BOS) & (ids != UNK))
    *_, fair = selections(COPIED * (copied | repeated(ids))[scored])
    if len(fair) < len(scored) / 2:
        message = "most of the text to tune on repeats itself or a model's training text, so only the rest is used"
        warnings.warn(message, stacklevel=3)
    scores = np.array([source.score(ids)[scored[fair]] for source in sources])
    likelihood, weights = linear(scores - scores.max(axis=0)), np.full(len(models), 1 / len(models))
    for _ in range(_TUNING_STEPS):
        credit = np.einsum("mn,n->m", likelihood, 1 / np.einsum("m,mn->n", weights, likelihood))
        weights, before = (weights * credit + _PRIOR_TOKENS / len(models)) / (len(fair) + _PRIOR_TOKENS), weights
        if np.abs(weights - before).max() < _TUNING_TOLERANCE:
            break
    return weights.tolist()
