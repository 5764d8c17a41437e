"""The language model that users hold. Its methods are thin: each hands the model's parts to the module for that job."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from dirigram.errors import InputError
from dirigram.formats.kenlm.style import Quantize, style_for
from dirigram.ids import UNK
from dirigram.lm.budgets import Folder, Memory, budgeted
from dirigram.lm.distributing import travelling
from dirigram.lm.files import check_compact, save_parts
from dirigram.lm.inspecting import Inspecting
from dirigram.lm.parts import Parts
from dirigram.lm.paths import Paths
from dirigram.lm.predicting import Predicting
from dirigram.lm.scoring import Scoring
from dirigram.text.files import FilePath
from dirigram.text.reading import Text
from dirigram.text.sentences import Sentence

if TYPE_CHECKING:
    from dirigram.distributions.hierarchy import HierarchicalDirichlet
    from dirigram.lm.lexicons import WordsToAdd
    from dirigram.lm.options import VocabularySpec
    from dirigram.lm.uncertainty import Posteriors


class LanguageModel(Scoring, Predicting, Inspecting, Paths):
    """An immutable model of sentences, safe to share between threads and to pickle. Scores are log10.

    `dirigram.train`, `dirigram.load` and `dirigram.mix` make one.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts, self.words, self.tokenizer = parts, parts.words, parts.tokenizer
        self.order = parts.predictor.order

    def __repr__(self) -> str:
        return f"<dirigram {self.parts.kind} model of order {self.order} with {len(self.words) - 1:,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (travelling(self.parts),)

    def __contains__(self, word: str) -> bool:
        return self.parts.id(word) != UNK

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """All that can be predicted: `</s>`, `<unk>` and the words."""
        return tuple(self.words.words[1:])

    @cached_property
    def backoff(self) -> LanguageModel:
        """The plain back-off model inside this one, without classes or an open vocabulary. ARPA can hold it."""
        return LanguageModel(Parts(self.parts.backoff)) if self.parts.classes or self.parts.speller else self

    @cached_property
    def closed(self) -> LanguageModel:
        """This model with a closed vocabulary, in which `<unk>` stands for all new words."""
        return LanguageModel(Parts(self.parts.backoff, self.parts.classes)) if self.parts.speller else self

    def info(self) -> dict[str, Any]:
        """Facts about the model, as JSON values."""
        return self.parts.info()

    def classmates(self, word: str) -> list[str]:
        """The words that share a word's finest class, in a model with classes.

        Args:
            word: A token.

        Returns:
            The words, the likeliest first.
        """
        if not self.parts.classes:
            raise InputError("this model has no classes; train it with classes=True")
        return list(map(self.words.word, self.parts.classes.classmates(self.parts.id(word))))

    @cached_property
    def _posteriors(self) -> Posteriors:
        from dirigram.lm.sampled_uncertainty import SampledPosteriors
        from dirigram.lm.uncertainty import Posteriors

        return (SampledPosteriors if "tables" in self.parts.backoff.counts else Posteriors)(self.parts)

    def posterior(self, context: Sentence = "", bos: bool = True) -> HierarchicalDirichlet:
        """What the counts say about the probabilities of the words after a context.

        Args:
            context: The words before, as a string or a list of tokens.
            bos: Whether the context starts a sentence.

        Returns:
            A distribution over arrays that line up with `vocabulary`. Its mean is `distribution`.
        """
        return self._posteriors.posterior(context, bos)

    def interval(
        self, word: str, context: Sentence = "", level: float = 0.95, bos: bool = True, *, kind: str = "credible"
    ) -> tuple[float, float]:
        """An interval around `prob`.

        Args:
            word: A token.
            context: The words before, as a string or a list of tokens.
            bos: Whether the context starts a sentence.
            level: The probability that the interval holds its target.
            kind: "credible" is for the true probability. "sampling" is for the estimate that another sample of the
                same text would give, and never starts at 0.

        Returns:
            The low and the high probability.
        """
        if kind == "sampling":
            from dirigram.lm.sampling_error import sampling_interval

            return sampling_interval(self.parts, word, context, level, bos)
        if kind != "credible":
            raise InputError(f"the kind of interval is 'credible' or 'sampling', not {kind!r:.60}")
        return self._posteriors.interval(word, context, level, bos)

    def save(
        self,
        path: FilePath,
        counts: bool = True,
        *,
        compact: bool = False,
        structure: str | None = None,
        quantize: Quantize = None,
        memory: Memory = None,
        temp_dir: Folder = None,
    ) -> None:
        """Write the model to a file.

        Args:
            path: Its ending chooses the format: `.dgm`, `.arpa` (perhaps compressed), or `.bin` for KenLM's.
            counts: Without them a `.dgm` file is smaller, and serves queries only.
            compact: Write a `.dgm` file of about 2 bytes for each n-gram, with rounded values and no counts.
            structure: Of a KenLM file: "probing" (the default), "trie" or "array-trie".
            quantize: The bits of each number in a KenLM trie, or a pair for probabilities and back-offs.
            memory: The most memory to use, such as "4G".
            temp_dir: The folder for what does not fit.
        """
        check_compact(compact, path)
        with budgeted(memory, temp_dir, len(self.words), path):
            save_parts(self.parts, path, counts, style_for(path, structure, quantize), compact=compact)

    def updated(
        self,
        text: Text,
        *,
        encoding: str = "utf-8",
        field: str | None = None,
        output: FilePath | None = None,
        compact: bool = False,
        memory: Memory = None,
        temp_dir: Folder = None,
    ) -> LanguageModel:
        """The posterior after more text: the model of both texts.

        Args:
            text: A file, or an iterable of sentences or Paths.
            encoding: That of the files.
            field: The text's field in JSON Lines.
            output: A file to save the result in, which is sooner than `save` would.
            compact: Whether the result is compact, and so cannot be updated again.
            memory: The most memory to use, such as "4G".
            temp_dir: The folder for what does not fit.

        Returns:
            A new model. This one stays as it is.
        """
        from dirigram.lm.updating import updated

        with budgeted(memory, temp_dir, len(self.words), output):
            return LanguageModel(updated(self.parts, text, encoding, field, output, compact=compact))

    def distilled(self, size: int | str | None = None) -> LanguageModel:
        """A model without classes that comes as close as it can to this one, for ARPA and KenLM files.

        Its n-grams are chosen, unseen ones included, and their numbers fitted, from this model alone.

        Args:
            size: The most n-grams that it may have; by default as many as `backoff` has. More keep more of the gain.
                Or the size of its compact file, such as "20MB".

        Returns:
            A back-off model. An open vocabulary stays open, and a model without classes is only pruned to `size`.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["on Monday we sail", "on Friday we row", "by Monday they row"], 3, classes=True)
            >>> lm.distilled(size=25).info()["kind"]
            'back-off'
        """
        if not self.parts.classes:
            return self if size is None else self.pruned(size=size)
        if isinstance(size, str):  # pruning keeps classes that fit
            return self.distilled().pruned(size=size)
        return self.pruned(size=sum(self.parts.backoff.table.sizes) if size is None else size)

    def pruned(
        self,
        threshold: float | None = None,
        size: int | str | None = None,
        order: int | None = None,
        *,
        memory: Memory = None,
        temp_dir: Folder = None,
    ) -> LanguageModel:
        """A smaller model, pruned by relative entropy, that meets every limit that is given.

        Args:
            threshold: An n-gram goes if losing it raises perplexity by a smaller fraction, such as 3e-8.
            size: The number of n-grams to keep, unigrams included. Or a size such as "20MB", which the file of
                `save(compact=True)` will not exceed; rare words may then become unknown.
            order: The longest n-grams to keep.
            memory: The most memory to use, such as "4G".
            temp_dir: The folder for what does not fit.

        Returns:
            A model without counts.
        """
        from dirigram.lm.pruning import pruned

        with budgeted(memory, temp_dir, len(self.words)):
            return LanguageModel(pruned(self.parts, threshold, size, order))

    def restricted(self, words: VocabularySpec, *, encoding: str = "utf-8") -> LanguageModel:
        """The model over the words of a lexicon, with every context summing to 1 again.

        Args:
            words: A list of words, a file with one on each line, or the number of likeliest words to keep. Words
                that the model lacks are not added; `with_words` does that.
            encoding: That of the file.

        Returns:
            A model without counts, in which `<unk>` is only a unigram.

        Examples:
            >>> import dirigram as dg
            >>> dg.train(["a red fox", "a red hen"], 2).restricted(["red", "hen"]).vocabulary
            ('</s>', '<unk>', 'red', 'hen')
        """
        from dirigram.lm.lexicons import restricted

        return LanguageModel(restricted(self.parts, words, encoding))

    def with_words(self, words: WordsToAdd, weight: float = 1.0, *, encoding: str = "utf-8") -> LanguageModel:
        """The model with words that it lacks added, and words that it has made likelier.

        Each word gains the probability of the word that it is like, in all of that word's contexts. Together they
        take at most 0.4% of the probability of general text, and are scaled down if they would take more.

        Args:
            words: A dict from each word to the word that it is like, or a list of words that are like rare words in
                general. Or a file, with a word on each line and perhaps, after a space, the word that it is like.
            weight: Multiplies what the words gain, and that limit too.
            encoding: That of the file.

        Returns:
            A model without counts.

        Examples:
            >>> import dirigram as dg
            >>> lm = dg.train(["Mary sang", "we saw Mary"], 2).with_words({"Zorblax": "Mary"})
            >>> lm.predict("we saw", prefix="Z")[0][0]
            'Zorblax'
        """
        from dirigram.lm.lexicons import with_words

        return LanguageModel(with_words(self.parts, words, weight, encoding))
