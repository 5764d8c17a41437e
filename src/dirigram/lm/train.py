"""`dirigram.train`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.atomic import check_destination
from dirigram.formats.endings import is_arpa_name
from dirigram.formats.overwriting import protected
from dirigram.lm.checks import check_client, whole_number
from dirigram.lm.estimating import Recipe
from dirigram.lm.model import NO_ARPA_CLASSES, NO_ARPA_OPEN, FilePath, LanguageModel
from dirigram.lm.options import (
    VocabularySpec,
    check_concentration,
    check_cutoffs,
    check_vocabulary,
    fix_vocabulary,
    read_validation,
)
from dirigram.ngram.ids import MAX_ORDER, UNK
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.tokenizers import TokenizerSpec, get_tokenizer
from dirigram.training.corpus import read_corpus
from dirigram.training.learning import DEFAULT_SMOOTHING, SMOOTHINGS, learn_smoothing
from dirigram.training.workspace import open_workspace


def train(
    text: Text,
    order: int = 5,
    smoothing: str = DEFAULT_SMOOTHING,
    *,
    tokenizer: TokenizerSpec = None,
    concentration: float | Sequence[float] | None = None,
    vocabulary: VocabularySpec = None,
    cutoffs: Sequence[int] | None = None,
    validation: Text | None = None,
    prior: Any = None,
    classes: bool = False,
    open_vocabulary: bool = False,
    encoding: str = "utf-8",
    field: str = "text",
    output: FilePath | None = None,
    counts: bool = True,
    memory: int | str | None = None,
    temp_dir: FilePath | None = None,
    client: Any = None,
) -> LanguageModel:
    """Train an n-gram language model. docs/language-models.md describes the options."""
    order = whole_number("the order", order, 1, MAX_ORDER)
    if smoothing not in SMOOTHINGS:
        raise InputError(f"unknown smoothing {smoothing!r}: choose {', '.join(SMOOTHINGS)}")
    if classes not in (True, False):
        raise InputError(f"classes is True or False, not {classes!r}: their number follows from the size of the text")
    for name, flag in ("open_vocabulary", open_vocabulary), ("counts", counts):
        if flag not in (True, False):
            raise InputError(f"{name} is True or False, not {flag!r:.80}")
    check_client(client)
    text, validation, vocabulary, tokenizer = protected(output, text, validation, vocabulary, tokenizer)
    concentrations = check_concentration(concentration, order, smoothing)
    thresholds = check_cutoffs(cutoffs, order)
    splitter = get_tokenizer(tokenizer)
    frequencies = measure = background = None
    if prior is not None:
        from dirigram.lm.prior import check_prior, frequency_base

        conflicts = {"vocabulary": vocabulary is not None, "memory": memory is not None}
        splitter, frequencies, measure, background = check_prior(prior, splitter, conflicts, tokenizer is not None)
    if validation is not None and not (classes or background) and (smoothing == "kneser-ney" or concentrations):
        raise InputError("validation text is for learning hyperparameters, and these options leave none to learn")
    fixed = check_vocabulary(vocabulary, splitter, encoding)
    as_arpa = output is not None and is_arpa_name(output)
    if classes and as_arpa:
        raise InputError(NO_ARPA_CLASSES)
    is_open = bool(open_vocabulary) or measure is not None
    if is_open:
        from dirigram.lm import open_vocabulary as opening

        if as_arpa:
            raise InputError(NO_ARPA_OPEN)
        opening.check_options(measure, saved=output is not None, budgeted=memory is not None)
    if output is not None:
        folder = check_destination(output).parent
        if temp_dir is None and (client is not None or "TMPDIR" not in os.environ):
            temp_dir = folder  # /tmp is often memory, and is not shared with workers
    pieces = split_text(text, splitter, encoding=encoding, field=field)
    held_out_pieces = None if validation is None else split_text(validation, splitter, encoding=encoding, field=field)

    with open_workspace(memory, temp_dir, client) as workspace:
        words, corpus = read_corpus(pieces, workspace, text_size(text))
        if fixed is not None:
            words, corpus = fix_vocabulary(words, corpus, fixed)
        if is_open and measure is None:
            measure = opening.default_measure(words, corpus.counts > (thresholds or [0])[0], splitter)
        base = weights = held_out = held_out_text = None
        if frequencies:
            words, corpus, base = frequency_base(frequencies, words, corpus, fixed is not None)
            weights = np.bincount(words.find(frequencies.words), frequencies.weights, len(words))
        elif measure is not None and not background:
            base = opening.root_base(measure, words, corpus)
        if held_out_pieces is not None:
            held_out_text = read_validation(held_out_pieces)
            held_out = words.encode(held_out_text)
            if not len(held_out):
                raise InputError("the validation text has no sentences")
        rule = learn_smoothing(smoothing, corpus, order, base, concentrations, held_out)
        recipe = Recipe(words, splitter, order, rule, base, thresholds, fixed is not None, counts, weights)
        with_background = seen = None
        has_new_words = is_open and (base is None or base[UNK] > 0)
        if background:
            from dirigram.lm.background import BackgroundRecipe
            from dirigram.lm.mixing import united

            recipe = replace(recipe, words=united([background.words, words]))
            corpus = corpus.mapped(recipe.words.find(words), len(recipe.words))
            held_out = None if held_out_text is None else recipe.words.encode(held_out_text)
            merging = BackgroundRecipe(recipe, background, corpus, held_out, is_open)
            with_background, seen = merging.estimate, merging.seen
        model: LanguageModel
        if classes:
            from dirigram.lm.class_training import train_with_classes

            model = train_with_classes(recipe, corpus, held_out, has_new_words, with_background, seen)
        elif with_background:
            model = with_background(corpus)
        else:
            model = recipe.estimate(corpus, None if as_arpa or is_open else output)
    if measure is not None:
        model = opening.OpenVocabularyModel(model, measure)
    if (as_arpa or classes or background or is_open) and output:
        model.save(output)
        model._file = None if as_arpa else (Path(output).absolute(), os.stat(output))
    return model
