"""Open vocabularies: a closed model's `<unk>` is shared out among all other strings by a base measure.

P(new word | context) = closed(<unk> | context) · measure(word) / measure(all new words)
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure
from dirigram.errors import InputError
from dirigram.formats.container import ModelTree
from dirigram.ids import BOS, EOS, UNK
from dirigram.processes.markov_chain import MarkovChain
from dirigram.runtime.threads import parallel_map
from dirigram.shards.corpus import end_share
from dirigram.shards.workspace import Workspace
from dirigram.smoothing.kneser_ney import KneserNey
from dirigram.spelling.model import AnyCharacter, Spelling
from dirigram.tables.logarithms import LN10
from dirigram.text.subwords import HuggingFaceTokenizer
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary

_SAVED_MEASURES: dict[str, Any] = {"spelling": Spelling, "any-character": AnyCharacter, "markov-chain": MarkovChain}
_SPELLING_ORDER = 8
_LETTER_BYTES = 32  # the spelling model and the words as strings, for each byte of the words
_KNOWN_SHARE = 0.01
_ROUNDING = 1e-12
_BATCH = 1 << 14  # words spelled at a time
_ATTEMPTS = 100_000


def learn_measure(
    words: Vocabulary, kept: np.ndarray, tokenizer: Tokenizer, workspace: Workspace | None = None
) -> BaseMeasure:
    """The spelling model of the words in a mask. It memorises them, so it must see no word that the model drops."""
    if tokenizer.name == "chars":  # a spelling model would waste probability on strings that are never a token
        return AnyCharacter()
    if workspace:
        workspace = workspace.set_aside(_LETTER_BYTES * len(words.blob), "a spelling model of these words")
    spellings = list(compress(words.words[UNK + 1 :], kept[UNK + 1 :]))
    if not spellings:
        raise InputError("an open vocabulary learns spelling from the words that the model keeps, and it has none")
    return Spelling.train(spellings, _SPELLING_ORDER, KneserNey(), workspace=workspace)


def saved_name(measure: BaseMeasure) -> str:
    """The name under which a model file holds the measure."""
    for name, kind in _SAVED_MEASURES.items():
        if type(measure) is kind:
            return name
    raise InputError(f"a model file can hold a MarkovChain as the base measure, but not a {type(measure).__name__}")


class Speller:
    """`new_mass` is the measure of all strings outside the vocabulary."""

    def __init__(
        self, words: Vocabulary, tokenizer: Tokenizer, measure: BaseMeasure, new_mass: float | None = None
    ) -> None:
        self.words, self.tokenizer, self.measure = words, tokenizer, measure
        self.new_mass = float(self._masses[UNK] if new_mass is None else new_mass)
        if not 0 <= self.new_mass <= 1:
            raise ValueError("its base measure does not fit its vocabulary")

    def __reduce__(self) -> tuple[Any, ...]:
        return Speller, (self.words, self.tokenizer, self.measure, self.new_mass)

    def to_tree(self) -> ModelTree:
        measure = {"name": saved_name(self.measure), **self.measure.to_tree()}  # type: ignore[attr-defined]
        return {"measure": measure, "new_mass": self.new_mass}

    @classmethod
    def from_tree(cls, words: Vocabulary, tokenizer: Tokenizer, tree: ModelTree) -> Self:
        measure = _SAVED_MEASURES[tree["measure"]["name"]].from_tree(tree["measure"])
        return cls(words, tokenizer, measure, float(tree["new_mass"]))

    def info(self) -> dict[str, Any]:
        return {"base_measure": type(self.measure).__name__}

    def over(self, words: Vocabulary) -> "Speller":
        """The same measure beside another vocabulary."""
        return self if words == self.words else Speller(words, self.tokenizer, self.measure)

    def updated(self, words: Vocabulary, kept: np.ndarray) -> "Speller":
        """A spelling model is learned again; any other measure stays."""
        if isinstance(self.measure, Spelling):
            return Speller(words, self.tokenizer, learn_measure(words, kept, self.tokenizer))
        return self.over(words)

    def _log_measure(self, words: Sequence[str]) -> np.ndarray:
        if not isinstance(self.measure, Spelling):
            return np.fromiter(map(self.measure.logpmf, words), np.float64, len(words))
        if len(words) <= _BATCH:
            return self.measure.logpmf(words)
        batches = (words[start : start + _BATCH] for start in range(0, len(words), _BATCH))
        return np.concatenate(list(parallel_map(self.measure.logpmf, batches)))

    @cached_property
    def _masses(self) -> np.ndarray:
        """By id: each word's measure, and for `<unk>` that of all other strings."""
        masses = np.zeros(len(self.words))
        masses[UNK + 1 :] = np.exp(self._log_measure(self.words.words[UNK + 1 :]))
        rest = 1 - math.fsum(masses)
        masses[UNK] = rest if rest > _ROUNDING else 0
        return masses

    def root_base(self, counts: np.ndarray) -> np.ndarray:
        """The prior mean of the unigrams, for a text with these counts of words.

        A spelling model has memorised the words that it was learned from, and the counts pay for those already. So it
        keeps only a small part of their measure, and new words get the rest.
        """
        base = self._masses.copy()
        if isinstance(self.measure, Spelling):
            base[UNK + 1 :] *= _KNOWN_SHARE
            base[UNK] = 1 - base[UNK + 1 :].sum()
        base *= 1 - end_share(counts)
        base[EOS] = end_share(counts)
        return base

    def shares(self, words: list[str]) -> np.ndarray:
        """Each unknown word's log10 share of the probability of `<unk>`. A literal `<unk>` stands for all of them."""
        distinct = [word for word in dict.fromkeys(words) if word not in SPECIAL_WORDS]
        logp = self._log_measure(distinct) - math.log(self.new_mass or 1)
        shares = dict(zip(distinct, np.minimum(logp / LN10, 0).tolist(), strict=True))
        return np.array([shares.get(word, 0.0) for word in words])

    @cached_property
    def share(self) -> Callable[[str], float]:
        """`shares` of one word. A decoder asks about the same new word in many states."""
        return lru_cache(1 << 14)(lambda word: float(self.shares([word])[0]))

    @cached_property
    def _lengths(self) -> np.ndarray:
        """The number of characters in each word; 0 for the special ones."""
        return np.array([0] * len(SPECIAL_WORDS) + list(map(len, self.words.words[UNK + 1 :])))

    def characters(self, ids: np.ndarray, data: bytes) -> int:
        """With one for each gap and sentence end. 0 for Hugging Face's tokens, which need not spell the text."""
        if self.tokenizer.name == HuggingFaceTokenizer.name:
            return 0
        letters = int(self._lengths[ids].sum()) + sum(map(len, self.words.unknown_words(data)))
        if self.tokenizer.subwords:  # a piece includes the gap before it
            return letters
        is_unspaced = self.tokenizer.name in ("chars", "segmenter")
        return letters + int(np.count_nonzero(ids == BOS if is_unspaced else ids > EOS))

    def spelled_out(self, tokens: list[str], random: np.random.Generator) -> list[str]:
        """The tokens, with a draw from the base measure in place of each `<unk>`, given that it is a new word."""
        return [self._coin(random) if token == SPECIAL_WORDS[UNK] else token for token in tokens]

    def _coin(self, random: np.random.Generator) -> str:
        """A new word must be one token. A new subword seldom splits into itself, so any spelling will do for that."""
        tokenizer = self.tokenizer
        for _ in range(_ATTEMPTS):
            word = self.measure.rvs(random_state=random)
            if tokenizer.token(word) not in self.words.index and (tokenizer.subwords or tokenizer.can_give(word)):
                return word
        return SPECIAL_WORDS[UNK]
