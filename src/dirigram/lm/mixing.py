"""`dirigram.mix`: linear interpolation of back-off models, as one back-off model."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.lm.backoff import BackoffModel
from dirigram.lm.checks import common_tokenizer, in_order
from dirigram.lm.model import LanguageModel
from dirigram.lm.options import read_validation
from dirigram.ngram.editing.merge import Source, interpolate
from dirigram.ngram.editing.normalising import linear
from dirigram.ngram.ids import BOS, UNK
from dirigram.ngram.smoothing.trust import COPIED, selections
from dirigram.text.reading import Text, split_text
from dirigram.text.vocabulary import Vocabulary, VocabularyBuilder
from dirigram.training.copies import copied_from_model
from dirigram.training.heldout import excerpt, repeated

_SUM_TOLERANCE = 1e-4
_TUNING_TOKENS = 300_000
_PRIOR_TOKENS = 10
_TUNING_STEPS = 500
_TUNING_TOLERANCE = 1e-6


def mix(
    models: Iterable[LanguageModel],
    weights: Sequence[float] | None = None,
    tune: Text | None = None,
    *,
    encoding: str = "utf-8",
    field: str = "text",
) -> BackoffModel:
    """Interpolate models with the given `weights`, with those that suit the text `tune`, or else equally."""
    parts = _checked(models)
    if weights is not None and tune is not None:
        raise InputError("give weights or a text to tune them on, not both")
    if tune is not None:
        weights = tuned_weights(parts, tune, encoding=encoding, field=field)
    shares = _checked_weights(weights, len(parts))
    tokenizer, words = common_tokenizer(parts), united(part.words for part in parts)
    table = interpolate([part.table for part in parts], [words.find(part.words) for part in parts], len(words), shares)
    return BackoffModel(words, tokenizer, table)


def tuned_weights(
    models: Iterable[LanguageModel], text: Text, *, encoding: str = "utf-8", field: str = "text"
) -> list[float]:
    """The weights that suit a text, by expectation maximisation over the words that a model knows.

    The weights start equal, as if from a few tokens, so a short text rules no model out. Sentences that a model has
    seen say nothing, and all but a few of them are left out.
    """
    parts = _checked(models)
    pieces = split_text(text, common_tokenizer(parts), encoding=encoding, field=field, scored=True)
    words, sources = _sources(parts)
    ids = excerpt(words.encode(read_validation(pieces)), _TUNING_TOKENS)
    if not len(ids):
        raise InputError("the text to tune on has no sentences")
    copied = np.logical_or.reduce([copied_from_model(source.from_union.take(ids), source.table) for source in sources])
    scored = np.flatnonzero((ids != BOS) & (ids != UNK))
    *_, fair = selections(COPIED * (copied | repeated(ids))[scored])
    scores = np.array([source.score(ids)[scored[fair]] for source in sources])
    likelihood = linear(scores - scores.max(axis=0))
    weights = np.full(len(parts), 1 / len(parts))
    for _ in range(_TUNING_STEPS):
        credit = np.einsum("mn,n->m", likelihood, 1 / np.einsum("m,mn->n", weights, likelihood))
        weights, before = (weights * credit + _PRIOR_TOKENS / len(parts)) / (len(fair) + _PRIOR_TOKENS), weights
        if np.abs(weights - before).max() < _TUNING_TOLERANCE:
            break
    return weights.tolist()


def as_backoff(model: Any, purpose: str) -> BackoffModel:
    if isinstance(model, BackoffModel):
        return model
    if isinstance(model, LanguageModel):
        hint = next((f"; see its .{part}" for part in ("closed", "backoff") if hasattr(model, part)), "")
        raise InputError(f"{purpose} needs a plain back-off model, not one of the kind {model.kind!r}{hint}")
    raise InputError(f"{purpose} needs a language model, such as dirigram.load gives, not {model!r:.80}")


def united(vocabularies: Iterable[Vocabulary]) -> Vocabulary:
    builder = VocabularyBuilder()
    for vocabulary in vocabularies:
        builder.add(vocabulary)
    return builder.build()


def source_in(words: Vocabulary, model: BackoffModel) -> Source:
    """The model as seen from a vocabulary that holds its own."""
    return Source(model.table, words.find(model.words), len(words))


def _sources(models: Sequence[BackoffModel]) -> tuple[Vocabulary, list[Source]]:
    words = united(model.words for model in models)
    return words, [source_in(words, model) for model in models]


def _checked(models: Any) -> list[BackoffModel]:
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise InputError("mix takes a list of models, as in mix([a, b])")
    parts = [as_backoff(model, "mixing") for model in models]
    if not parts:
        raise InputError("there are no models to mix")
    return parts


def _checked_weights(weights: Any, count: int) -> np.ndarray:
    if weights is None:
        return np.full(count, 1 / count)
    values = in_order("weights", weights)
    if len(values) != count:
        raise InputError(f"give one weight for each of the {count} models, not {len(values)}")
    if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
        raise InputError(f"a weight must be a number from 0 to 1, not {weights!r}")
    if abs(sum(values) - 1) > _SUM_TOLERANCE:
        raise InputError(f"the weights must sum to 1, not to {float(sum(values)):.6g}")
    return np.array(values, np.float64) / float(sum(values))
