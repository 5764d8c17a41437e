"""Open vocabularies: a closed model whose `<unk>` is shared out among all other strings by a base measure."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import Any, Self

import numpy as np

from dirigram.distributions.base_measure import BaseMeasure
from dirigram.errors import InputError
from dirigram.formats.container import Tree
from dirigram.lm.loading import model_from_tree
from dirigram.lm.model import NO_ARPA_OPEN, FilePath, LanguageModel
from dirigram.ngram.ids import BOS, EOS, UNK
from dirigram.ngram.smoothing.kneser_ney import KneserNey
from dirigram.processes.markov_chain import MarkovChain
from dirigram.spelling import AnyCharacter, Spelling
from dirigram.text.sentences import token_string
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary
from dirigram.threads import parallel_map
from dirigram.training.corpus import Corpus, end_share

_SAVED_MEASURES: dict[str, Any] = {"spelling": Spelling, "any-character": AnyCharacter, "markov-chain": MarkovChain}
_SPELLING_ORDER = 8
_KNOWN_SHARE = 0.01
_ROUNDING = 1e-12
_BATCH = 1 << 14  # words spelled at a time
_ATTEMPTS = 100_000


def learn_spelling(words: Vocabulary, kept: np.ndarray) -> Spelling:
    """The spelling model of the words in a mask. It memorises them, so it must see no word that the model drops."""
    spellings = list(compress(words.words[UNK + 1 :], kept[UNK + 1 :]))
    if not spellings:
        raise InputError("an open vocabulary learns spelling from the words that the model keeps, and it has none")
    return Spelling.train(spellings, _SPELLING_ORDER, KneserNey())


def default_measure(words: Vocabulary, kept: np.ndarray, tokenizer: Tokenizer) -> BaseMeasure:
    """A spelling model would waste a character model's probability on strings that are never a token."""
    return AnyCharacter() if tokenizer.name == "chars" else learn_spelling(words, kept)


def _saved_name(measure: BaseMeasure) -> str:
    """The name under which a model file holds the measure."""
    for name, kind in _SAVED_MEASURES.items():
        if type(measure) is kind:
            return name
    raise InputError(f"a model file can hold a MarkovChain as the base measure, but not a {type(measure).__name__}")


def check_options(measure: BaseMeasure | None, saved: bool, budgeted: bool) -> None:
    """Refuse, before training, what an open vocabulary cannot do."""
    if measure is None and budgeted:
        raise InputError("memory= (--memory) cannot be combined with an open vocabulary: spelling is learned in memory")
    if measure is not None and saved:
        _saved_name(measure)


def _log_measure(measure: BaseMeasure, words: Sequence[str]) -> np.ndarray:
    if not isinstance(measure, Spelling):
        return np.fromiter(map(measure.logpmf, words), np.float64, len(words))
    batches = (words[start : start + _BATCH] for start in range(0, len(words), _BATCH))
    return np.concatenate([np.empty(0), *parallel_map(measure.logpmf, batches)])


def _masses(measure: BaseMeasure, words: Vocabulary) -> np.ndarray:
    """By id: each word's measure, and for `<unk>` that of all other strings."""
    masses = np.zeros(len(words))
    masses[UNK + 1 :] = np.exp(_log_measure(measure, words.words[UNK + 1 :]))
    rest = 1 - math.fsum(masses)
    masses[UNK] = rest if rest > _ROUNDING else 0
    return masses


def root_base(measure: BaseMeasure, words: Vocabulary, corpus: Corpus) -> np.ndarray:
    """The prior mean of the unigrams.

    A spelling model has memorised the words that it was learned from, and the counts pay for those already. So it keeps
    only a small part of their measure, and new words get the rest.
    """
    base = _masses(measure, words)
    if isinstance(measure, Spelling):
        base[UNK + 1 :] *= _KNOWN_SHARE
        base[UNK] = 1 - base[UNK + 1 :].sum()
    base *= 1 - end_share(corpus)
    base[EOS] = end_share(corpus)
    return base


class OpenVocabularyModel(LanguageModel):
    """P(new word | context) = closed(<unk> | context) · measure(word) / measure(all new words)."""

    kind = "open-vocabulary"

    def __init__(self, closed: LanguageModel, measure: BaseMeasure, new_mass: float | None = None) -> None:
        self.closed, self.measure = closed, measure
        self.words, self.tokenizer, self.order = closed.words, closed.tokenizer, closed.order
        self._new_mass = float(_masses(measure, self.words)[UNK] if new_mass is None else new_mass)
        if not 0 <= self._new_mass <= 1 or isinstance(closed, OpenVocabularyModel):
            raise ValueError("its base measure does not fit its vocabulary")

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenVocabularyModel, (self.closed, self.measure, self._new_mass)

    def _to_tree(self) -> Tree:
        measure = {"name": _saved_name(self.measure), **self.measure.to_tree()}  # type: ignore[attr-defined]
        return {"kind": self.kind, "closed": self.closed._to_tree(), "measure": measure, "new_mass": self._new_mass}

    @classmethod
    def _from_tree(cls, tree: Tree) -> Self:
        measure = _SAVED_MEASURES[tree["measure"]["name"]].from_tree(tree["measure"])
        return cls(model_from_tree(tree["closed"]), measure, float(tree["new_mass"]))

    def _write_arpa(self, path: FilePath) -> None:
        raise InputError(NO_ARPA_OPEN)

    def info(self) -> dict[str, Any]:
        return self.closed.info() | {"kind": self.kind, "base_measure": type(self.measure).__name__}

    def _spelling_logp(self, words: list[str]) -> np.ndarray:
        """Each unknown word's log10 share of the probability of `<unk>`. A literal `<unk>` stands for all of them."""
        distinct = [word for word in dict.fromkeys(words) if word not in SPECIAL_WORDS]
        logp = _log_measure(self.measure, distinct) - math.log(self._new_mass or 1)
        shares = dict(zip(distinct, np.minimum(logp / math.log(10), 0).tolist(), strict=True))
        return np.array([shares.get(word, 0.0) for word in words])

    def _score_ids(self, ids: np.ndarray, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        logp, length = self.closed._score_ids(ids, data)
        if (unknown := ids == UNK).any():
            logp[unknown] += self._spelling_logp(self.words.unknown_words(data))
        return logp, length

    @cached_property
    def _lengths(self) -> np.ndarray:
        """The number of characters in each word; 0 for the special ones."""
        return np.array([0] * len(SPECIAL_WORDS) + list(map(len, self.words.words[UNK + 1 :])))

    def _characters(self, ids: np.ndarray, data: bytes) -> int:
        letters = int(self._lengths[ids].sum()) + sum(map(len, self.words.unknown_words(data)))
        if self.tokenizer.name == "sentencepiece":  # a piece includes the gap before it
            return letters
        return letters + int(np.count_nonzero(ids == BOS if self.tokenizer.name == "chars" else ids > EOS))

    def start(self, bos: bool = True) -> Hashable:
        return self.closed.start(bos)

    @cached_property
    def _spelled(self) -> Any:
        """A decoder asks about the same new word in many states."""
        return lru_cache(1 << 14)(lambda word: float(self._spelling_logp([word])[0]))

    def step(self, state: Any, word: str) -> tuple[float, Any]:
        logp, following = self.closed.step(state, word)
        if word not in self.words.index and word not in self:
            logp += self._spelled(token_string(word, self.tokenizer))
        return logp, following

    def _distribution(self, state: Any) -> np.ndarray:
        return self.closed._distribution(state)

    def _top(self, state: Any, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.closed._top(state, count, allowed)

    def _coin(self, random: np.random.Generator) -> str:
        """A draw from the base measure, given that it is a new word."""
        for _ in range(_ATTEMPTS):
            word = self.measure.rvs(random_state=random)
            if word not in self and self.tokenizer.split(word) == [word]:
                return word
        return SPECIAL_WORDS[UNK]

    def _draw(
        self, state: Any, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[list[str]]:
        for tokens in self.closed._draw(state, count, random, temperature, limit):
            yield [self._coin(random) if token == SPECIAL_WORDS[UNK] else token for token in tokens]

    def pruned(self, threshold: float | None = None, size: int | None = None, order: int | None = None) -> Self:
        """The closed model pruned, with the same base measure."""
        return type(self)(self.closed.pruned(threshold, size, order), self.measure, self._new_mass)
