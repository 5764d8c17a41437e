"""`dirigram.Tagger`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, islice, pairwise
from typing import Any, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.conllu import TAG_COLUMNS
from dirigram.formats.saved_model import SavedModel
from dirigram.runtime.threads import ordered_map, thread_count
from dirigram.tagging.decoding import Lattice
from dirigram.tagging.emissions import number_strings
from dirigram.tagging.markov import HiddenMarkovModel, JoinedSentences, Sentences
from dirigram.tagging.treebanks import TaggedSentences, read_treebank
from dirigram.text.tokenizers import Tokenizer

Sentence = str | Sequence[str]

MAX_TAGS = 5000
MAX_EXACT_TAGS = 128  # the exact search takes the cube of this in steps for each word
_BATCH = 1 << 13  # tokens for one thread at a time
_END = "</s>"


@dataclass(frozen=True)
class TaggerEvaluation:
    """Accuracies as fractions, with the numbers of tokens, unknown tokens and sentences behind them."""

    accuracy: float
    accuracy_unknown: float | None  # on the tokens whose exact form is not in the training data; None if there are none
    tokens: int
    unknown: int
    sentences: int


class Tagger(SavedModel):
    """A part-of-speech tagger: a trigram hidden Markov model under hierarchical Pitman-Yor priors.

    `Tagger.train` or `Tagger.load` makes one. It is immutable, and safe to pickle and to share between threads.

    Attributes:
        tags: The tags that it knows, sorted.
        column: The column of CoNLL-U that they belong in.

    Examples:
        >>> tagger = Tagger.train([[("the", "DET"), ("cat", "NOUN")], [("a", "DET"), ("dog", "NOUN")]])
        >>> tagger.tag("the dog")
        [('the', 'DET'), ('dog', 'NOUN')]
    """

    kind = "tagger"

    def __init__(self, model: HiddenMarkovModel, tags: Sequence[str], column: str) -> None:
        if len(tags) != model.tag_count or column not in TAG_COLUMNS or set(map(type, tags)) != {str}:
            raise ValueError("the tags do not fit the model")
        self._model, self.tags, self.column = model, tuple(tags), column

    @classmethod
    def train(cls, treebank: TaggedSentences, column: str = "upos", *, encoding: str = "utf-8") -> Self:
        """Learn from tagged sentences.

        Args:
            treebank: A CoNLL-U file, or an iterable of `Path`s or of lists of (word, tag) pairs.
            column: The tags to learn from CoNLL-U, "upos" or "xpos".
            encoding: That of the files.

        Returns:
            The tagger.
        """
        if column not in TAG_COLUMNS:
            raise InputError(f"unknown column {column!r}: choose {' or '.join(TAG_COLUMNS)}")
        sentences, all_tags = read_treebank(treebank, column, encoding)
        tags, numbers = number_strings(all_tags)
        if len(tags) > MAX_TAGS:
            raise InputError(f"{len(tags):,} tags are more than {MAX_TAGS:,}; are the pairs in the order (word, tag)?")
        if _END in tags:
            raise InputError(f"the tag {_END} stands for the sentence end; leave sentence markers out")
        ranks = np.argsort(sorted(range(len(tags)), key=tags.__getitem__))
        model = HiddenMarkovModel.train(sentences, ranks[numbers], len(tags))
        return cls(model, sorted(tags), column)

    def __repr__(self) -> str:
        return f"<dirigram tagger with {len(self.tags):,} tags and {len(self._model.forms):,} words>"

    def _check_exact(self, exact: bool) -> None:
        if exact and len(self.tags) > MAX_EXACT_TAGS:
            raise InputError(f"exact=True is for up to {MAX_EXACT_TAGS} tags, and this model has {len(self.tags):,}")

    @cached_property
    def _usual(self) -> tuple[np.ndarray, np.ndarray]:
        """Each training form's likeliest tag, and their pair. A new tuple for each token is slow."""
        numbers = self._model.usual_tags()
        return numbers, np.fromiter(
            zip(self._model.forms, map(self.tags.__getitem__, numbers.tolist()), strict=True), object
        )

    def _pairs(self, batch: JoinedSentences, best: np.ndarray) -> list[tuple[str, str]]:
        usual_tags, usual_pairs = self._usual
        pairs = usual_pairs.take(batch.places).tolist()
        others = np.flatnonzero((batch.places < 0) | (best != usual_tags.take(batch.places)))
        for place, tag in zip(others.tolist(), best[others].tolist(), strict=True):
            pairs[place] = batch.words[place], self.tags[tag]
        return pairs

    def _tagged(self, sentences: Iterable[Sentence], exact: bool = False) -> Iterator[list[list[tuple[str, str]]]]:
        """Runs of tagged sentences.

        Only the search leaves this thread, as the rest needs the GIL. One more thread keeps up, unless it is `exact`.
        """
        self._check_exact(exact)
        model, runs = self._model, _runs(sentences)
        first = list(islice(runs, 2))
        tasks = ((run, batch := model.batch(run), model.lattice(batch, exact)) for run in chain(first, runs))

        def search(task: tuple[Sentences, JoinedSentences, Lattice]) -> tuple[Sentences, JoinedSentences, np.ndarray]:
            return *task[:2], model.best(task[2], exact)

        with ExitStack() as stack:
            results: Iterator[tuple[Sentences, JoinedSentences, np.ndarray]] = map(search, tasks)
            if len(first) > 1 and (threads := thread_count()) > 1:
                executor = stack.enter_context(ThreadPoolExecutor(threads if exact else 1))
                results = ordered_map(executor, search, tasks, 2 * threads)
            for run, batch, best in results:
                pairs = self._pairs(batch, best)
                yield [pairs[start:end] for start, end in pairwise(accumulate(map(len, run), initial=0))]

    def tag(self, sentence: Sentence, *, exact: bool = False) -> list[tuple[str, str]]:
        """The likeliest tags of a sentence.

        Args:
            sentence: A list of words, or a string that is split at whitespace.
            exact: Consider every tag sequence, and not just the plausible ones. It is far slower.

        Returns:
            [(word, tag), ...], with each word as it was given.
        """
        self._check_exact(exact)
        model = self._model
        batch = model.batch([_words(sentence)])
        best = model.best(model.lattice(batch, exact), exact).tolist()
        return list(zip(batch.words, map(self.tags.__getitem__, best), strict=True))

    def tag_sents(self, sentences: Iterable[Sentence], *, exact: bool = False) -> list[list[tuple[str, str]]]:
        """`tag` for many sentences, which is much faster than one by one.

        Args:
            sentences: Lists of words, or strings that are split at whitespace.
            exact: Consider every tag sequence, and not just the plausible ones. It is far slower.

        Returns:
            A list of (word, tag) pairs for each sentence.
        """
        if isinstance(sentences, str | bytes | os.PathLike):
            raise InputError("tag_sents takes many sentences; use tag for one, and `dirigram tagger tag` for a file")
        return list(chain.from_iterable(self._tagged(sentences, exact)))

    def posteriors(self, sentence: Sentence, *, exact: bool = False) -> np.ndarray:
        """Each tag's probability for each word, given the whole sentence.

        Args:
            sentence: A list of words, or a string that is split at whitespace.
            exact: Consider every tag sequence, and not just the plausible ones. It is far slower.

        Returns:
            An array [word, tag] whose rows sum to 1. Its columns are `tags`.
        """
        self._check_exact(exact)
        return self._model.posteriors(_words(sentence), exact)

    def next_tag(self, context: str | Iterable[str | tuple[str, str]] = ()) -> dict[str, float]:
        """The distribution of the next tag.

        Args:
            context: The first tags of a sentence, such as "DET ADJ", or its first (word, tag) pairs. The last two
                tags count, and so does the last word if it is given.

        Returns:
            The probability of each tag and of the sentence end `</s>`, likeliest first.
        """
        numbers, last_word = [], None
        for item in _words(context):
            is_pair = isinstance(item, tuple | list) and len(item) == 2
            last_word, tag = (item[0], item[1]) if is_pair else (None, item)
            if tag not in self.tags:
                raise InputError(f"{tag!r:.60} is not one of this model's tags: {', '.join(self.tags):.300}")
            numbers.append(self.tags.index(tag))
        probabilities = self._model.next_tag(last_word, numbers).tolist()
        return dict(sorted(zip([*self.tags, _END], probabilities, strict=True), key=lambda pair: -pair[1]))

    def evaluate(self, gold: TaggedSentences, *, encoding: str = "utf-8") -> TaggerEvaluation:
        """Accuracy on a treebank, in the column that the model was trained on.

        Args:
            gold: A CoNLL-U file, or an iterable of `Path`s or of lists of (word, tag) pairs.
            encoding: That of the files.

        Returns:
            `accuracy`, `accuracy_unknown` on the words not seen in training, `tokens`, `unknown` and `sentences`.
        """
        sentences, expected = read_treebank(gold, self.column, encoding)
        found = (tag for run in self._tagged(sentences) for pairs in run for _, tag in pairs)
        right = np.fromiter(map(str.__eq__, found, expected), bool)
        unknown = self._model.places(list(map(self._model.normal, chain.from_iterable(sentences)))) < 0
        on_unknown = float(right[unknown].mean()) if unknown.any() else None
        return TaggerEvaluation(float(right.mean()), on_unknown, len(right), int(unknown.sum()), len(sentences))

    def info(self) -> dict[str, Any]:
        """The `kind`, `column` and `tags`, and the sizes of the `vocabulary` and of the training data in `tokens`."""
        sizes = {"vocabulary": len(self._model.forms), "tokens": int(self._model.emissions.pair_counts.sum())}
        return {"kind": self.kind, "column": self.column, "tags": list(self.tags), **sizes}

    def _parts(self) -> dict[str, Any]:
        return {"model": self._model.to_tree(), "tags": self.tags, "column": self.column}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        model = HiddenMarkovModel.from_tree(parts["model"])
        model.prepare()
        return cls(model, parts["tags"], parts["column"])


def _words(sentence: Any) -> Sequence[str]:
    if isinstance(sentence, list | tuple):
        return sentence
    if isinstance(sentence, str):
        return Tokenizer().split(sentence)
    if not isinstance(sentence, Iterable):
        raise InputError(f"a sentence is a str or a list of words, not {type(sentence).__name__}: {sentence!r:.60}")
    return list(sentence)


def _runs(sentences: Iterable[Sentence]) -> Iterator[list[Sequence[str]]]:
    batch, size = [], 0
    for sentence in sentences:
        batch.append(words := sentence if type(sentence) is list else _words(sentence))
        size += len(words) + 1
        if size >= _BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
