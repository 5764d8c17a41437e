"""`LanguageModel.pruned`."""

import math
from numbers import Real

from dirigram.errors import InputError
from dirigram.lm.backoff import BackoffModel
from dirigram.lm.checks import whole_number
from dirigram.lm.mixing import as_backoff
from dirigram.lm.model import LanguageModel
from dirigram.ngram.editing.prune import prune


def pruned(
    model: LanguageModel, threshold: float | None = None, size: int | None = None, order: int | None = None
) -> LanguageModel:
    """A smaller model that meets every limit that is given.

    An n-gram goes if losing it raises perplexity by a fraction below `threshold`, if `size` others are worth more, or
    if it is longer than `order`. Unigrams always stay, and count towards `size`.
    """
    model = as_backoff(model, "pruning")
    if threshold is None and size is None and order is None:
        raise InputError("say how far to prune: a threshold (such as 3e-8), a size in n-grams, or a lower order")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold < math.inf):
        raise InputError(f"the threshold must be a finite number, 0 or more, such as 3e-8, not {threshold!r}")
    if isinstance(size, float) and size.is_integer():
        size = int(size)  # 1e6
    size = len(model.table.logp) if size is None else whole_number("the size", size, 1)
    if size < len(model.words):
        raise InputError(f"the size cannot be {size:,}: the model's {len(model.words):,} unigrams always stay")
    order = model.order if order is None else whole_number("the lowered order", order, 1, model.order)
    return BackoffModel(model.words, model.tokenizer, prune(model.table, float(threshold or 0), size, order))
