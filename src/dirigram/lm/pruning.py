"""`LanguageModel.pruned`."""

import math
from numbers import Real

from dirigram.backoff.model import Backoff
from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.lm.distilling import checked_size, distilled
from dirigram.lm.parts import Parts
from dirigram.lm.sizing import compact_size, fitted, parse_file_size
from dirigram.tables.prune import prune


def pruned(parts: Parts, threshold: float | None, size: int | str | None, order: int | None) -> Parts:
    """A smaller model that meets every limit that is given.

    An n-gram goes if losing it raises perplexity by a fraction below `threshold`, if `size` others are worth more, or
    if it is longer than `order`. Unigrams always stay, and count towards `size`. A `size` in bytes is that of the
    compact file, and may cost words.
    """
    if isinstance(size, str):
        limit = parse_file_size(size)
        if threshold is not None or order is not None or (parts.classes and compact_size(parts) > limit):
            parts = pruned(parts, threshold or 0, None, order)
        return fitted(parts, limit)
    model = parts.backoff
    if threshold is None and size is None and order is None:
        raise InputError("say how far to prune: a threshold (such as 3e-8), a size in n-grams, or a lower order")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold < math.inf):
        raise InputError(f"the threshold must be a finite number, 0 or more, such as 3e-8, not {threshold!r}")
    size = None if size is None else checked_size(size, parts)
    order = model.table.order if order is None else whole_number("the lowered order", order, 1, model.table.order)
    if parts.classes:
        return distilled(parts, size, order, float(threshold or 0))
    table = prune(model.table.listed("pruning"), float(threshold or 0), size or sum(model.table.sizes), order)
    return Parts(Backoff(model.words, model.tokenizer, table), speller=parts.speller)
