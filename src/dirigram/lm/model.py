"""The language model that users hold. Its methods are thin: each hands the model's parts to the module for that job."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from dirigram.errors import InputError
from dirigram.formats.kenlm.style import Quantize, style_for
from dirigram.ids import UNK
from dirigram.lm.files import FilePath, save_parts
from dirigram.lm.parts import Parts
from dirigram.lm.paths import Paths
from dirigram.lm.predicting import Predicting
from dirigram.lm.scoring import Scoring
from dirigram.text.reading import Text
from dirigram.text.sentences import Sentence

if TYPE_CHECKING:
    from dirigram.distributions.hierarchy import HierarchicalDirichlet
    from dirigram.lm.uncertainty import Posteriors


class LanguageModel(Scoring, Predicting, Paths):
    """An immutable model of sentences, safe to share between threads and to pickle. Scores are log10.

    `dirigram.train`, `dirigram.load` and `dirigram.mix` make one.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts, self.words, self.tokenizer = parts, parts.words, parts.tokenizer
        self.order = parts.predictor.order

    def __repr__(self) -> str:
        return f"<dirigram {self.parts.kind} model of order {self.order} with {len(self.words) - 1:,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LanguageModel, (self.parts,)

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
        """The words that share a word's finest class, the likeliest first."""
        if not self.parts.classes:
            raise InputError("this model has no classes; train it with classes=True")
        return list(map(self.words.word, self.parts.classes.classmates(self.parts.id(word))))

    @cached_property
    def _posteriors(self) -> Posteriors:
        from dirigram.lm.sampled_uncertainty import SampledPosteriors
        from dirigram.lm.uncertainty import Posteriors

        return (SampledPosteriors if "tables" in self.parts.backoff.counts else Posteriors)(self.parts)

    def posterior(self, context: Sentence = "", bos: bool = True) -> HierarchicalDirichlet:
        """What the counts say about the probabilities after the context. Its mean is `distribution`."""
        return self._posteriors.posterior(context, bos)

    def interval(self, word: str, context: Sentence = "", level: float = 0.95, bos: bool = True) -> tuple[float, float]:
        """A credible interval for `prob`."""
        return self._posteriors.interval(word, context, level, bos)

    def save(
        self, path: FilePath, counts: bool = True, *, structure: str | None = None, quantize: Quantize = None
    ) -> None:
        """Write the model to a file.

        Args:
            path: Its ending chooses the format: `.dgm`, `.arpa` (perhaps compressed), or `.bin` for KenLM's.
            counts: Without them a `.dgm` file is smaller, and serves queries only.
            structure: Of a KenLM file: "probing" (the default), "trie" or "array-trie".
            quantize: The bits of each number in a KenLM trie, or a pair for probabilities and back-offs.
        """
        save_parts(self.parts, path, counts, style_for(path, structure, quantize))

    def updated(
        self, text: Text, *, encoding: str = "utf-8", field: str = "text", output: FilePath | None = None
    ) -> LanguageModel:
        """The posterior after more text: the model of both texts. `output` saves it, sooner than `save` would."""
        from dirigram.lm.updating import updated

        return LanguageModel(updated(self.parts, text, encoding, field, output))

    def pruned(
        self, threshold: float | None = None, size: int | None = None, order: int | None = None
    ) -> LanguageModel:
        """A smaller model: pruned by relative entropy to a `threshold` or to `size` n-grams, or cut to an `order`."""
        from dirigram.lm.pruning import pruned

        return LanguageModel(pruned(self.parts, threshold, size, order))
