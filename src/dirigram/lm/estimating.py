"""From a corpus to a back-off model, in memory or straight into its file."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dirigram.formats.container import Tree, model_writer, read_model
from dirigram.lm.backoff import BackoffModel, Training, backoff_tree
from dirigram.lm.model import FilePath
from dirigram.ngram.ids import BOS
from dirigram.ngram.smoothing.rule import Smoothing
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary
from dirigram.training.assemble import Allocate, assemble, table_bytes
from dirigram.training.corpus import Corpus
from dirigram.training.count import Counted, count_corpus


@dataclass(frozen=True)
class Recipe:
    """All that decides a back-off model, apart from its text."""

    words: Vocabulary
    tokenizer: Tokenizer
    order: int
    smoothing: Smoothing
    base: np.ndarray | None = None
    cutoffs: list[int] | None = None
    fixed_vocabulary: bool = False
    keep_counts: bool = True
    frequencies: np.ndarray | None = None  # by word, if `base` comes from them

    def estimate(self, corpus: Corpus, output: FilePath | None = None) -> BackoffModel:
        """With no `.dgm` file as `output`, a model too large for the budget is mapped from a temporary one."""
        counted = count_corpus(corpus, self.order, self.cutoffs, self.smoothing.detailed)
        store = corpus.workspace.store
        if output is None and store.has_room(table_bytes(counted)):
            model = BackoffModel._from_tree(self._tree(counted, np.empty), verify=False)
            store.charge(model.table, table_bytes(counted))  # more tables may follow
            return model
        path = Path(output or store.new_path()).absolute()
        with model_writer(path) as writer:
            writer.finish(self._tree(counted, writer.reserve))
        model = BackoffModel._from_tree(read_model(path, verify=False), verify=False)
        model._file = (path, os.stat(path)) if output else None
        return model

    def _tree(self, counted: Counted, allocate: Allocate) -> Tree:
        smoothing = self.smoothing.prepared(counted.spectrum)
        table, counts = assemble(counted, smoothing, self.base, allocate, self.keep_counts)
        tokens = int(counted.word_counts[BOS + 1 :].sum())
        prior = (self.base, self.frequencies) if counts else (None, None)  # only updates need them
        training = Training(smoothing.to_tree(), tokens, self.fixed_vocabulary, self.cutoffs, *prior, counts)
        words = self.words.select(np.flatnonzero(counted.listed_words)) if counted.cutoffs[0] else self.words
        return backoff_tree(words, self.tokenizer, table, training)
