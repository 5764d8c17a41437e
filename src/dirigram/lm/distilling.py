"""`LanguageModel.distilled`, and the jobs that take one table in place of a model with classes."""

from dirigram.backoff.model import Backoff
from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.lm.parts import Parts


def distilled(parts: Parts, size: int | None = None, order: int | None = None, threshold: float = 0.0) -> Parts:
    """A model with classes as one table, by default of as many n-grams as its word table has up to that order."""
    from dirigram.classes.distilling import distil

    assert parts.classes
    mixture = parts.classes.mixture
    order = order or mixture.order
    table = distil(mixture, size or sum(mixture.table.sizes[:order]), order, threshold)
    return Parts(Backoff(parts.words, parts.tokenizer, table), speller=parts.speller)


def checked_size(size: int | float, parts: Parts) -> int:
    count = whole_number("the size", int(size) if isinstance(size, float) and size.is_integer() else size, 1)
    if count < len(parts.words):
        raise InputError(f"the size cannot be {count:,}: the model's {len(parts.words):,} unigrams always stay")
    return count


def one_table(parts: Parts, purpose: str) -> Backoff:
    """The model, with its classes distilled into unseen n-grams.

    Every seen n-gram stays, since weights that are fitted later rely on them to tell which text the model has read.
    """
    if parts.speller:
        raise InputError(f"{purpose} needs a closed vocabulary; use lm.closed, or `dirigram convert --backoff`")
    if not parts.classes:
        return parts.backoff
    from dirigram.classes.distilling import enlarged

    return Backoff(parts.words, parts.tokenizer, enlarged(parts.classes.mixture))
