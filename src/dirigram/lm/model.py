"""What every language model can be asked. Each query is written once, on the few things that a kind provides."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dirigram.errors import InputError
from dirigram.formats.atomic import Revision, editing
from dirigram.formats.container import Tree, write_model
from dirigram.formats.endings import is_arpa_name
from dirigram.formats.overwriting import same_file
from dirigram.lm.checks import check_ends, whole_number
from dirigram.lm.evaluation import Evaluation, Tally, perplexity_of, sentence_sums, summarise, tally
from dirigram.lm.sampling import draw_sentences
from dirigram.ngram.ids import BOS, UNK
from dirigram.progress import progress
from dirigram.text.reading import Piece, Text, split_text, text_size
from dirigram.text.sentences import Sentence, decoded, sentence_bytes, sentence_tokens, token_string
from dirigram.text.tokenizers import Tokenizer, utf8
from dirigram.text.vocabulary import Vocabulary
from dirigram.threads import parallel_map

if TYPE_CHECKING:
    from dirigram.distributions.hierarchy import HierarchicalDirichlet
    from dirigram.lm.adaptation import Adapter
    from dirigram.lm.uncertainty import Posteriors

FilePath = str | os.PathLike[str]
NO_ARPA_CLASSES = (
    "ARPA cannot hold a model with classes; save it as .dgm. For its back-off part alone, use "
    "lm.backoff.save(path), or `dirigram convert --backoff`, or train without classes"
)
NO_ARPA_OPEN = (
    "ARPA cannot hold an open vocabulary; save it as .dgm. For the model in which <unk> stands for all new words, use "
    "lm.closed.save(path), or `dirigram convert --backoff`"
)
_BATCH = 4096  # sentences for one thread at a time
_PIECE_BYTES = 1 << 20
_LEAST_TOTAL = 1e-290  # below this, floats lose the digits of a distribution


def sentence_batches(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    if isinstance(sentences, str | bytes | os.PathLike):
        raise InputError("a batch is many sentences; use score for one, and evaluate for a file")
    rest = iter(sentences)
    return iter(lambda: list(islice(rest, _BATCH)), [])


class LanguageModel(ABC):
    """An immutable model of sentences, safe to share between threads and to pickle. Scores are log10.

    A kind of model provides batch scores (`_score_ids`), one step (`start`, `step`) and a distribution.
    """

    kind: ClassVar[str]
    words: Vocabulary
    tokenizer: Tokenizer
    order: int
    _file: tuple[Path, os.stat_result] | None = None  # the `.dgm` file that it is mapped from, as it then was
    _revision: Revision | None = None  # the file that it is an update of

    @abstractmethod
    def _score_ids(self, ids: np.ndarray, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        """As `Table.score`. `ids` is the encoding of `data`, less perhaps the first BOS or the last EOS."""

    @abstractmethod
    def start(self, bos: bool = True) -> Hashable:
        """The state at the start of a sentence or, without `bos`, with no context. States hash and pickle."""

    @abstractmethod
    def step(self, state: Any, word: str) -> tuple[float, Any]:
        """The log10 probability of one token, and the state after it."""

    @abstractmethod
    def _distribution(self, state: Any) -> np.ndarray:
        """A new float64 array of each id's probability; 0 for BOS."""

    @abstractmethod
    def _to_tree(self) -> Tree: ...

    @classmethod
    @abstractmethod
    def _from_tree(cls, tree: Tree) -> Self: ...

    @abstractmethod
    def info(self) -> dict[str, Any]:
        """Facts about the model, as JSON values."""

    def __repr__(self) -> str:
        return f"<dirigram {self.kind} model of order {self.order} with {len(self.words) - 1:,} words>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_tree, (self._to_tree(),)

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """All that can be predicted: `</s>`, `<unk>` and the words."""
        return tuple(self.words.words[1:])

    def __contains__(self, word: str) -> bool:
        return self._id(word) != UNK

    def _id(self, word: str | int) -> int:
        spelling = self.tokenizer.token(word) if isinstance(word, str) else token_string(word, self.tokenizer)
        return self.words.index.get(spelling, UNK)

    def _sentence(self, sentence: Sentence, bos: bool, eos: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, scores and n-gram lengths of a sentence's tokens. A written `<s>` or `</s>` counts as asked for."""
        check_ends(bos, eos)
        data = sentence_bytes([sentence], self.tokenizer)
        bos, eos = bos or data.split()[:1] == [b"<s>"], eos or data.split()[-1:] == [b"</s>"]
        ids = self.words.encode(data, keep_blank=True)[int(not bos) : None if eos else -1]
        logp, length = self._score_ids(ids, data)
        return ids[int(bos) :], logp[int(bos) :], length[int(bos) :]

    def score(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of a sentence, by default with its start as context and its end included."""
        return float(sum(self._sentence(sentence, bos, eos)[1].tolist()))

    def full_scores(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Iterator[tuple[float, int, bool]]:
        """For each token: its log10 probability, the length of the n-gram that gave it, and whether it is unknown."""
        ids, logp, length = self._sentence(sentence, bos, eos)
        return zip(logp.tolist(), length.tolist(), (ids == UNK).tolist(), strict=True)

    def perplexity(self, sentence: Sentence) -> float:
        """The perplexity of one sentence, whose end counts as a token."""
        logp = self._sentence(sentence, True, True)[1]
        return perplexity_of(sum(logp.tolist()), len(logp))

    def _score_sentences(self, sentences: list[Sentence]) -> np.ndarray:
        data = sentence_bytes(sentences, self.tokenizer)
        ids = self.words.encode(data, keep_blank=True)
        return sentence_sums(ids, self._score_ids(ids, data)[0])

    def score_batch(self, sentences: Iterable[Sentence], adapt: bool = False) -> np.ndarray:
        """The `score` of each sentence, on all cores. With `adapt`, they are read in order as one document."""
        if adapt:
            return self.adapt().feed_sentences(sentences)
        return np.concatenate([np.empty(0), *parallel_map(self._score_sentences, sentence_batches(sentences))])

    def adapt(self, new_words: bool = False) -> "Adapter":
        """An object that learns from a document as it is fed. With `new_words`, also words outside the vocabulary."""
        from dirigram.lm.adaptation import Adapter

        return Adapter(self, new_words)

    def _characters(self, ids: np.ndarray, data: bytes) -> int:
        """The length of a text, if the model gives a probability to every spelling, and else 0."""
        return 0

    def _tally(self, piece: Piece) -> tuple[Tally, int]:
        data = piece.read().data
        ids = self.words.encode(data)
        return tally(ids, self._score_ids(ids, data)[0], self._characters(ids, data)), piece.size

    def evaluate(
        self, text: Text, adapt: bool = False, *, encoding: str = "utf-8", field: str = "text", client: Any = None
    ) -> Evaluation:
        """The perplexity of a text, with and without its unknown words. `client` shares the work on a Dask cluster."""
        from dirigram.lm.distributing import model_map

        pieces = split_text(text, self.tokenizer, encoding=encoding, field=field, piece_bytes=_PIECE_BYTES, scored=True)
        if adapt:
            from dirigram.lm.adaptation import adapted_tallies

            results = adapted_tallies(self, pieces, client)
        else:
            results = model_map(self, LanguageModel._tally, pieces, client)
        tallies = []
        with progress(description="scoring", total=text_size(text), unit="B") as bar:
            for sums, size in results:
                tallies.append(sums)
                bar.update(size)
        return summarise(tallies)

    def _context_tokens(self, context: Sentence) -> list[str]:
        if isinstance(context, str | bytes):
            return self.tokenizer.split_context(decoded(context))
        return list(sentence_tokens(context, self.tokenizer))

    def _state(self, context: Sentence, bos: bool) -> Hashable:
        state = self.start(bos)
        for token in self._context_tokens(context):
            state = self.start() if token == "<s>" else self.step(state, token)[1]
        return state

    def prob(self, word: str, context: Sentence = "", bos: bool = True) -> float:
        """P(word | context). The context is the start of a sentence unless `bos` is false."""
        word = token_string(word, self.tokenizer)
        return 0.0 if word == "<s>" else 10 ** self.step(self._state(context, bos), word)[0]

    def distribution(self, context: Sentence = "", bos: bool = True) -> np.ndarray:
        """The probability of each word of `vocabulary` after the context. It is scaled to sum to 1 exactly."""
        probabilities = self._weights(self._state(context, bos))[BOS + 1 :]
        probabilities /= probabilities.sum()
        return probabilities

    def _weights(self, state: Any) -> np.ndarray:
        """`_distribution`, rescaled from the logarithms if an ARPA file's numbers lie outside the range of floats."""
        probabilities = self._distribution(state)
        if _LEAST_TOTAL < probabilities.sum() < math.inf:
            return probabilities
        logp = np.array([-math.inf, *(self.step(state, word)[0] for word in self.vocabulary)])
        probabilities = 10 ** (logp - logp.max())
        return probabilities / probabilities.sum()

    @cached_property
    def _candidates(self) -> Any:
        """From a prefix to the mask of the words that `predict` may return."""
        return lru_cache(64)(partial(_starting_with, self.words))

    def _top(self, state: Any, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ids and probabilities of the likeliest allowed words. Ties go by id."""
        return likeliest(self._distribution(state), count, allowed)

    def predict(
        self, context: Sentence = "", k: int = 5, prefix: str = "", bos: bool = True
    ) -> list[tuple[str, float]]:
        """The `k` likeliest next words that start with `prefix`, each with its `prob`. Never `<unk>`."""
        count = min(whole_number("k", k), len(self.words))
        if not count:
            return []
        ids, probabilities = self._top(self._state(context, bos), count, self._candidates(self.tokenizer.token(prefix)))
        return list(zip(map(self.words.words.__getitem__, ids.tolist()), probabilities.tolist(), strict=True))

    @cached_property
    def _posteriors(self) -> "Posteriors":
        from dirigram.lm.uncertainty import Posteriors

        return Posteriors(self)

    def posterior(self, context: Sentence = "", bos: bool = True) -> "HierarchicalDirichlet":
        """What the counts say about the probabilities after the context. Its mean is `distribution`."""
        return self._posteriors.posterior(context, bos)

    def interval(self, word: str, context: Sentence = "", level: float = 0.95, bos: bool = True) -> tuple[float, float]:
        """A credible interval for `prob`."""
        return self._posteriors.interval(word, context, level, bos)

    def _draw(
        self, state: Any, count: int, random: np.random.Generator, temperature: float, limit: int
    ) -> Iterator[list[str]]:
        """The tokens of `count` sentences that go on from a state."""
        return draw_sentences(self, state, count, random, temperature, limit)

    def sample(
        self,
        count: int = 1,
        seed: int | np.random.Generator | None = None,
        temperature: float = 1.0,
        context: Sentence = "",
        max_length: int = 1000,
    ) -> list[str]:
        """Random sentences that begin with `context`, cut off after `max_length` more tokens.

        Each next-word distribution is raised to the power 1 / `temperature`; 0 always takes the likeliest word.
        """
        return list(self._samples(count, seed, temperature, context, max_length))

    def _samples(self, count: int, seed: Any, temperature: float, context: Sentence, max_length: int) -> Iterator[str]:
        count, limit = whole_number("count", count), whole_number("max_length", max_length, 1, 10**7)
        if not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
            raise InputError(f"the temperature must be a finite number, 0 or more, not {temperature!r}")
        if seed is not None and not isinstance(seed, np.random.Generator):
            seed = whole_number("seed", seed)
        opening = [token for token in self._context_tokens(context) if token != "<s>"]
        drawn = self._draw(self._state(opening, True), count, np.random.default_rng(seed), temperature, limit)
        return (self.tokenizer.join(opening + tokens) for tokens in drawn)

    def _write_arpa(self, path: FilePath) -> None:
        raise InputError(f"ARPA cannot hold a model of the kind {self.kind!r}; save it as .dgm")

    def save(self, path: FilePath, counts: bool = True) -> None:
        """Write `.dgm` or ARPA, by the name's ending. Without `counts`, the file is smaller, for queries only."""
        with editing(self._revision):
            if is_arpa_name(path):
                self._write_arpa(path)
            else:
                write_model(path, self._to_tree() if counts else _without_counts(self._to_tree()))
                if self._file and same_file(path, self._file[0]):
                    self._file = self._file[0], os.stat(path)

    def updated(self, text: Text, *, encoding: str = "utf-8", field: str = "text") -> "LanguageModel":
        """The posterior after more text: the model of both texts under the same hyperparameters."""
        from dirigram.lm.updating import updated

        model = updated(self, text, encoding=encoding, field=field)
        model._revision = self._revision or (Revision(*self._file) if self._file else None)
        return model

    def pruned(
        self, threshold: float | None = None, size: int | None = None, order: int | None = None
    ) -> "LanguageModel":
        """A smaller model: pruned by relative entropy to a `threshold` or to `size` n-grams, or cut to an `order`."""
        from dirigram.lm.pruning import pruned

        return pruned(self, threshold, size, order)


def _without_counts(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: {} if key == "counts" and "table" in tree else _without_counts(node) for key, node in tree.items()}
    return tree


def _starting_with(words: Vocabulary, prefix: str) -> np.ndarray:
    spelling = utf8(prefix)
    ids = np.flatnonzero(np.diff(words.offsets) >= len(spelling))
    for place, byte in enumerate(spelling):
        ids = ids[words.blob[words.offsets[ids] + place] == byte]
    allowed = np.zeros(len(words), bool)
    allowed[ids] = True
    allowed[[BOS, UNK]] = False
    return allowed


def likeliest(probabilities: np.ndarray, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids and values of the `count` largest allowed probabilities. Ties go by id."""
    ids = np.flatnonzero(allowed)
    values = probabilities[ids]
    if count < len(ids):
        near = values >= np.partition(values, -count)[-count]
        ids, values = ids[near], values[near]
    best = np.argsort(-values, kind="stable")[:count]
    return ids[best], values[best]
