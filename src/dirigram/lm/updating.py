"""`LanguageModel.updated`: adding a text's counts to a model's, and smoothing again."""

from dataclasses import replace

import numpy as np

from dirigram.backoff.frequencies import Frequencies, frequency_base
from dirigram.backoff.relearning import learns, reconsidered
from dirigram.backoff.updating import counts_with, recipe_of
from dirigram.formats.atomic import editing
from dirigram.formats.endings import DGM, format_named
from dirigram.formats.overwriting import protected
from dirigram.lm.budgets import budgeted
from dirigram.lm.files import check_compact, save_parts, saved_at
from dirigram.lm.needs import check_updatable
from dirigram.lm.parts import Parts
from dirigram.shards.corpus import read_corpus
from dirigram.tables.paged import paged
from dirigram.text.files import FilePath
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.vocabulary import united


def updated(
    parts: Parts, text: Text, encoding: str, field: str | None, output: FilePath | None, compact: bool = False
) -> Parts:
    check_compact(compact, output)
    check_updatable(parts)
    parts = replace(parts, backoff=replace(parts.backoff, table=paged(parts.backoff.table)))
    (text,), recipe = protected(output, text), recipe_of(parts.backoff)
    pieces = split_text(text, parts.tokenizer, encoding=encoding, field=field)
    revision = parts.revision or (replace(parts.file) if parts.file else None)
    directly = output is not None and format_named(output) == DGM and not (parts.classes or parts.speller or compact)

    with budgeted(always=True) as workspace:
        assert workspace
        seen, corpus = read_corpus(pieces, workspace, text_size(text))
        words = parts.words if recipe.fixed_vocabulary else united([parts.words, seen])
        workspace.make_room(len(words))
        corpus = corpus.mapped(words.find(seen), len(words))
        counts = counts_with(parts.backoff, corpus)
        recipe, speller, classes = replace(recipe, words=words), parts.speller, parts.classes
        if speller and not recipe.fixed_vocabulary:
            speller = speller.updated(words, counts.word_counts > 0)
        if recipe.frequencies is not None:
            frequencies = np.pad(recipe.frequencies, (0, len(words) - len(parts.words)))
            base = frequency_base(Frequencies(words, frequencies), words, counts.word_counts)
            recipe = replace(recipe, base=base, frequencies=frequencies)
        elif speller:
            recipe = replace(recipe, base=speller.root_base(counts.word_counts))
        recipe, both = (
            reconsidered(parts.backoff, recipe, corpus) if classes or learns(recipe.smoothing) else (recipe, None)
        )
        with editing(revision):
            backoff = recipe.estimate(counts, output if directly else None)
        if classes:
            from dirigram.classes.updating import relearned_classes, updated_classes

            if both is not None:
                classes = relearned_classes(classes, backoff, recipe, both, 1 - len(corpus) / len(both))
            else:
                classes = updated_classes(classes, backoff, corpus)
    result = Parts(backoff, classes, speller, revision=revision)
    if compact:
        from dirigram.lm.compacting import compact_parts

        result = compact_parts(result)
    if output is not None and not directly:
        save_parts(result, output)
    return result if output is None else saved_at(result, output)
