"""A language model with all its tables in the compact format."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dirigram.backoff.model import Backoff
from dirigram.lm.parts import Parts
from dirigram.tables.compact.compacting import compacted

if TYPE_CHECKING:
    from dirigram.spelling.speller import Speller


def compact_parts(parts: Parts) -> Parts:
    """The model without counts and with rounded values."""
    backoff, classes = _compact_backoff(parts.backoff), parts.classes
    if classes:
        models = [_compact_backoff(model) for model in classes.models]
        classes = classes.with_tables(backoff.table, models, classes.mixture.classes)
    return replace(parts, backoff=backoff, classes=classes, speller=parts.speller and _compact_speller(parts.speller))


def _compact_backoff(model: Backoff) -> Backoff:
    training = model.training and replace(model.training, base=None, frequencies=None, counts={})
    return replace(model, table=compacted(model.table), training=training)


def _compact_speller(speller: "Speller") -> "Speller":
    from dirigram.spelling.model import Spelling
    from dirigram.spelling.speller import Speller

    if not isinstance(measure := speller.measure, Spelling) or (table := compacted(measure.table)) is measure.table:
        return speller
    return Speller(speller.words, speller.tokenizer, Spelling(measure.alphabet, table))
