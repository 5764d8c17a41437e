"""`dirigram.mix`."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from dirigram.backoff.mixing import mixed, tune_weights
from dirigram.checks import in_order
from dirigram.errors import InputError
from dirigram.lm.budgets import Folder, Memory, budgeted
from dirigram.lm.checks import common_tokenizer
from dirigram.lm.distilling import one_table
from dirigram.lm.model import LanguageModel
from dirigram.lm.options import read_validation
from dirigram.lm.parts import Parts
from dirigram.text.reading import Text, split_text

_SUM_TOLERANCE = 1e-4


def mix(
    models: Iterable[LanguageModel],
    weights: Sequence[float] | None = None,
    tune: Text | None = None,
    *,
    encoding: str = "utf-8",
    field: str | None = None,
    memory: Memory = None,
    temp_dir: Folder = None,
) -> LanguageModel:
    """Interpolate language models into one back-off model.

    Args:
        models: Models that split text in the same way.
        weights: One for each model, summing to 1. By default they are equal.
        tune: Instead of weights, a text that the mixture should suit and that no model was trained on.
        encoding: That of its files.
        field: Its column or JSON field.
        memory: The most memory to use, such as "4G".
        temp_dir: The folder for what does not fit.

    Returns:
        A model with the n-grams of all of them, and without counts.

    Examples:
        >>> import dirigram as dg
        >>> lm = dg.train(["the cat sat", "the cat ran", "a dog sat"], order=2)
        >>> both = dg.mix([lm, dg.train(["a hen sat"], order=2)], weights=[0.8, 0.2])
        >>> "cat" in both and "hen" in both
        True
    """
    parts = _checked(models)
    if weights is not None and tune is not None:
        raise InputError("give weights or a text to tune them on, not both")
    tokenizer = common_tokenizer([each.backoff for each in parts])
    with budgeted(memory, temp_dir):
        backoffs = [one_table(each, "mixing") for each in parts]
        if tune is not None:
            pieces = split_text(tune, tokenizer, encoding=encoding, field=field, scored=True)
            weights = tune_weights(backoffs, read_validation(pieces))
        return LanguageModel(Parts(mixed(backoffs, tokenizer, _checked_weights(weights, len(backoffs)))))


def _checked(models: Any) -> list[Parts]:
    if isinstance(models, str) or not isinstance(models, Iterable):
        raise InputError("mix takes a list of models, as in mix([a, b])")
    if not (models := list(models)):
        raise InputError("there are no models to mix")
    for model in models:
        if not isinstance(model, LanguageModel):
            raise InputError(f"mixing needs a language model, such as dirigram.load gives, not {model!r:.80}")
    return [model.parts for model in models]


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
