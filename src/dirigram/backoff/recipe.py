"""From a corpus or its counts to a back-off model, in memory or straight into its file."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dirigram.backoff.model import Backoff, Training, backoff_tree
from dirigram.counts.base import NgramCounts
from dirigram.counts.from_text import count_corpus
from dirigram.formats.container import model_writer, read_model
from dirigram.ids import BOS
from dirigram.shards.corpus import Corpus
from dirigram.smoothing.estimate import Allocate, estimate_arrays
from dirigram.smoothing.rule import Smoothing
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary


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
    learned_on: int | None = None  # as in `Training`

    def train(self, corpus: Corpus, output: str | os.PathLike[str] | None = None) -> Backoff:
        return self.estimate(count_corpus(corpus, self.order, self.smoothing.detailed), output)

    def estimate(self, counts: NgramCounts, output: str | os.PathLike[str] | None = None) -> Backoff:
        """With no `.dgm` file as `output`, a model too large for the budget is mapped from a temporary one."""
        store, path, writer = counts.workspace.store, None, None
        with ExitStack() as writing:

            def allocator(size: int) -> Allocate | None:
                nonlocal path, writer
                if output is None and store.has_room(size):
                    return None
                path = Path(output or store.new_path()).absolute()
                writer = writing.enter_context(model_writer(path))
                return writer.reserve

            result = estimate_arrays(counts, self.smoothing, self.base, self.cutoffs, self.keep_counts, allocator)
            tokens, smoothing = int(counts.word_counts[BOS + 1 :].sum()), result.smoothing.to_tree()
            prior = (self.base, self.frequencies) if "count" in result.counts else (None, None)  # for updates
            training = Training(
                smoothing, tokens, self.fixed_vocabulary, self.cutoffs, *prior, self.learned_on, result.counts
            )
            words = self.words if result.listed_words.all() else self.words.select(np.flatnonzero(result.listed_words))
            tree = backoff_tree(words, self.tokenizer, result.table, training)
            if writer:
                writer.finish(tree)
        return Backoff.from_tree(read_model(path, verify=False) if path else tree, verify=False)
