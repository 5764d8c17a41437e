"""A language model with all its tables in the compact format."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dirigram.backoff.model import Backoff
from dirigram.lm.parts import Parts
from dirigram.shards.budget import parse_size
from dirigram.tables.compact.compacting import compacted

if TYPE_CHECKING:
    from dirigram.spelling.speller import Speller

_RESIDENT_SHARE = 0.6  # of a budget. The rest is for the pages that are read before the next look at the memory.


def compact_parts(parts: Parts, memory: int | str | None = None) -> Parts:
    """The model without counts and with rounded values. With `memory`, the pages of a mapped one do not pile up."""
    resident = None if memory is None else int(_RESIDENT_SHARE * parse_size(memory))
    backoff, classes = _compact_backoff(parts.backoff, resident), parts.classes
    if classes:
        models = [_compact_backoff(model, resident) for model in classes.models]
        classes = classes.with_tables(backoff.table, models, classes.mixture.classes)
    return replace(parts, backoff=backoff, classes=classes, speller=parts.speller and _compact_speller(parts.speller))


def _compact_backoff(model: Backoff, resident: int | None) -> Backoff:
    training = model.training and replace(model.training, base=None, frequencies=None, counts={})
    return replace(model, table=compacted(model.table, resident), training=training)


def _compact_speller(speller: "Speller") -> "Speller":
    from dirigram.spelling.model import Spelling
    from dirigram.spelling.speller import Speller

    if not isinstance(measure := speller.measure, Spelling) or (table := compacted(measure.table)) is measure.table:
        return speller
    return Speller(speller.words, speller.tokenizer, Spelling(measure.alphabet, table))
