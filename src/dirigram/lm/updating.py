"""Updates: adding a text's counts to a model's, and smoothing again under the same hyperparameters."""

from dataclasses import replace

import numpy as np

from dirigram.errors import InputError
from dirigram.lm.backoff import BackoffModel, Training
from dirigram.lm.class_training import corpus_neighbours
from dirigram.lm.classes import ClassModel
from dirigram.lm.mixing import united
from dirigram.lm.model import LanguageModel
from dirigram.lm.open_vocabulary import OpenVocabularyModel, learn_spelling, root_base
from dirigram.ngram.adding import add_tries
from dirigram.ngram.clustering.exchange import extend_classes
from dirigram.ngram.clustering.traits import spelling_traits
from dirigram.ngram.estimate import smooth_tally, tally
from dirigram.ngram.ids import BOS
from dirigram.ngram.smoothing.kneser_ney import KneserNey
from dirigram.ngram.table import Table
from dirigram.spelling import Spelling
from dirigram.text.reading import Text, split_text, text_size
from dirigram.text.vocabulary import Vocabulary
from dirigram.training.assemble import assemble
from dirigram.training.budget import MEGABYTE, available_memory
from dirigram.training.corpus import Corpus, read_corpus
from dirigram.training.count import count_corpus
from dirigram.training.learning import smoothing_from_tree
from dirigram.training.workspace import open_workspace

_NODE_BYTES = 32  # the most that an update holds for each n-gram of the result


def updated(model: LanguageModel, text: Text, *, encoding: str = "utf-8", field: str = "text") -> LanguageModel:
    closed, measure = (model.closed, model.measure) if isinstance(model, OpenVocabularyModel) else (model, None)
    backoff = closed.backoff if isinstance(closed, ClassModel) else closed
    if not isinstance(backoff, BackoffModel):
        raise InputError(f"a model of the kind {model.kind!r} cannot be updated")
    training = _training(backoff)
    if training.base is not None and training.frequencies is None and measure is None:
        raise InputError("this model is part of an open-vocabulary model, which has its prior; update that model")
    _check_memory(len(backoff.table.logp))
    pieces = split_text(text, model.tokenizer, encoding=encoding, field=field)

    with open_workspace() as workspace:
        seen, corpus = read_corpus(pieces, workspace, text_size(text))
        words = model.words if training.fixed_vocabulary else united([model.words, seen])
        corpus = corpus.mapped(words.find(seen), len(words))
        old_counts = training.counts["count"][: len(model.words)].astype(np.int64)
        both = Corpus([], corpus.counts + _padded(old_counts, words), workspace)  # a base depends only on word counts

        if isinstance(measure, Spelling) and not training.fixed_vocabulary:
            measure = learn_spelling(words, both.counts > 0)
        if training.frequencies is not None:
            from dirigram.lm.prior import Frequencies, frequency_base

            frequencies = _padded(training.frequencies, words)
            base = frequency_base(Frequencies(words, frequencies), words, both, True)[-1]
            training = replace(training, base=base, frequencies=frequencies)
        elif measure is not None:
            training = replace(training, base=root_base(measure, words, both))

        result: LanguageModel
        result = backoff = _with_text(backoff, training, words, corpus)
        if isinstance(closed, ClassModel):
            result = _with_classes(closed, backoff, corpus)
    return result if measure is None else OpenVocabularyModel(result, measure)


def _training(model: BackoffModel) -> Training:
    if model.training is None or "count" not in model.training.counts:
        raise InputError(
            "this model cannot be updated, because it lacks the full counts of its text: it comes from ARPA, mixing, "
            "pruning, cut-offs or a language model as the prior, or was saved without counts. "
            "Train on the new text with prior= (--prior) set to this model"
        )
    return model.training


def _check_memory(nodes: int) -> None:
    if nodes * _NODE_BYTES > (available := available_memory()):
        raise InputError(
            f"updating this model needs {nodes * _NODE_BYTES // MEGABYTE:,} MB of memory and {available // MEGABYTE:,} "
            "MB are available; train on both texts, which works in any memory"
        )


def _padded(values: np.ndarray, words: Vocabulary) -> np.ndarray:
    """A value for each old word, and 0 for each new one."""
    return np.pad(values, (0, len(words) - len(values)))


def _with_text(model: BackoffModel, training: Training, words: Vocabulary, corpus: Corpus) -> BackoffModel:
    """`corpus` is the new text in the ids of `words`, which start with the model's."""
    smoothing = smoothing_from_tree(training.smoothing)
    counted = count_corpus(corpus, model.order, detailed=smoothing.detailed)
    _check_memory(len(model.table.logp) + 3 * int(counted.listed.sum()))
    tree, counts = assemble(counted, KneserNey().prepared(counted.spectrum))  # only its trie and counts are used
    trie, counts = add_tries(model.table.trie, training.counts, Table.from_tree(tree, verify=False).trie, counts)
    total = tally(trie, counts["count"], counts.get("repeats"))
    smoothing = smoothing.prepared(total.spectrum)
    tokens = training.tokens + int(corpus.counts[BOS + 1 :].sum())
    training = replace(training, smoothing=smoothing.to_tree(), tokens=tokens, counts=counts)
    return BackoffModel(words, model.tokenizer, smooth_tally(total, smoothing, training.base), training)


def _with_classes(model: ClassModel, backoff: BackoffModel, corpus: Corpus) -> ClassModel:
    """Old words keep their classes, and new words join the classes that suit them in the new text."""
    class_sets = model.mixture.classes
    if len(backoff.words) > len(model.words):
        neighbours, traits = corpus_neighbours(corpus), spelling_traits(backoff.words.words)
        class_sets = np.array([extend_classes(neighbours, traits, classes) for classes in class_sets])
    class_models = [
        _with_text(old, _training(old), old.words, corpus.mapped(classes, len(old.words)))
        for old, classes in zip(model.class_models, class_sets, strict=True)
    ]
    return model.with_tables(backoff, class_models, class_sets)
