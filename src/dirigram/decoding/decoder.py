"""The CTC decoder that users hold."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import Any

from dirigram.checks import whole_number
from dirigram.decoding.fit import WORDS, check_spelling
from dirigram.decoding.folder import read_folder, write_folder
from dirigram.decoding.hotwords import Hotwords, hotword_automaton
from dirigram.decoding.labels import Labels
from dirigram.decoding.language import new_language
from dirigram.decoding.prefixes import Scorer, ScoreWeights
from dirigram.decoding.stream import Hypothesis, Stream, checked_frames
from dirigram.decoding.tuning import Point, best_weights, word_errors
from dirigram.decoding.word_lists import Phrases, hotword_weights, lexicon_words
from dirigram.errors import InputError
from dirigram.ids import BOS
from dirigram.lm.loading import load_language_model
from dirigram.lm.paths import Paths
from dirigram.runtime.threads import parallel_map
from dirigram.search.beam import WIDEST
from dirigram.search.steps import new_steps
from dirigram.tables.logarithms import LN10
from dirigram.text.files import FilePath

_LARGEST_WEIGHT = 1e6


class CTCDecoder:
    """Turns the output of a CTC model of speech or handwriting into text, with the help of a language model.

    A transcript scores `ln P(transcript | frames) + alpha * ln P(transcript) + beta * words`. Threads can share
    a decoder, and it pickles.

    Args:
        labels: What each column stands for: a list, or a dict from label to column. Characters or subwords.
        lm: A language model of words, subwords or characters, or the path of one. Or a user model, from
            `lm.adapt()`: each utterance is then decoded with all that it has learned by then.
        alpha: The weight of the language model.
        beta: A bonus for each word.
        lexicon: The only words that are allowed, or the path of a list of them. By default, any spelling is.
        hotwords: Words and phrases to favour, or a dict from each to its weight. They need not be in the model.
        hotword_weight: The bonus for a hotword that has no weight of its own.
        unknown: A log10 score that is added for each word that a model of words lacks.
        beam_width: The most prefixes that are kept after a frame.
        beam_threshold: Prefixes and labels that score this much less than the best are dropped.
        blank: The column of the blank, if its label is none of the usual ones.

    Examples:
        >>> import dirigram as dg
        >>> lm = dg.train(["a cab", "a bad cab"], order=2, smoothing="kneser-ney")
        >>> decoder = dg.CTCDecoder(["", " ", "a", "b", "c", "d"], lm)
        >>> decoder.decode([[0, 0, 0, 0, 9, 0], [0, 0, 9, 0, 0, 0], [0, 0, 0, 8, 0, 9]])  # "cad" sounds likelier
        'cab'
    """

    def __init__(
        self,
        labels: Iterable[str] | Mapping[str, int],
        lm: Paths | FilePath,
        alpha: float = 0.5,
        beta: float = 1.5,
        *,
        lexicon: Iterable[str] | FilePath | None = None,
        hotwords: Phrases = (),
        hotword_weight: float = 10.0,
        unknown: float = 0.0,
        beam_width: int = 64,
        beam_threshold: float = 12.0,
        blank: int | None = None,
    ) -> None:
        self._labels = Labels(labels, blank)
        self._point: Point = _number("alpha", alpha, 0), _number("beta", beta), _number("unknown", unknown)
        self._width = whole_number("beam_width", beam_width, 1, WIDEST)
        self._threshold = math.inf if beam_threshold == math.inf else _number("beam_threshold", beam_threshold, 0)
        self._hotword_weight = _number("hotword_weight", hotword_weight)
        self.lm: Any = load_language_model(lm) if isinstance(lm, str | os.PathLike) else lm
        if not isinstance(self.lm, Paths):
            raise InputError(f"a decoder needs a language model or its path, not {lm!r:.60}")
        parts = self.lm.parts
        self._lexicon = None if lexicon is None else lexicon_words(lexicon, self._labels, parts.tokenizer)
        model = self.lm.searchable
        self._known = model.new_words, new_language(model, self._labels, self._lexicon)
        self._phrases = hotword_weights(hotwords, self._hotword_weight, self._labels, parts.tokenizer)
        self._hotwords = hotword_automaton(self._phrases)

    @property
    def alpha(self) -> float:
        """The weight of the language model."""
        return self._point[0]

    @property
    def beta(self) -> float:
        """The bonus for each word."""
        return self._point[1]

    @property
    def unknown(self) -> float:
        """The log10 score that is added for each unknown word."""
        return self._point[2]

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments, other than the model, that make this decoder again."""
        labels = self._labels
        return {
            "labels": labels.names[: len(labels) - labels.blank_is_added],
            "blank": labels.blank,
            **dict(zip(("alpha", "beta", "unknown"), self._point, strict=True)),
            "beam_width": self._width,
            "beam_threshold": self._threshold,
            "hotword_weight": self._hotword_weight,
            "hotwords": dict(self._phrases),
            "lexicon": self._lexicon and list(self._lexicon),
        }

    def __repr__(self) -> str:
        return f"<dirigram CTC decoder with alpha={self.alpha:g}, beta={self.beta:g}, unknown={self.unknown:g}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(CTCDecoder, lm=self.lm, **self.settings), ()

    def _automaton(self, hotwords: Phrases | None) -> Hotwords:
        if hotwords is None:
            return self._hotwords
        more = hotword_weights(hotwords, self._hotword_weight, self._labels, self.lm.parts.tokenizer)
        return hotword_automaton(self._phrases | more)

    def _stream(self, hotwords: Hotwords, k: int = 1) -> Stream:
        model, weights = self.lm.searchable, ScoreWeights(self.alpha * LN10, self.beta, self.unknown)
        if model.new_words != self._known[0]:
            self._known = model.new_words, new_language(model, self._labels, self._lexicon)
        scorer = Scorer(self._known[1], hotwords, weights, new_steps(model.predictor))
        width = min(max(self._width, 4 * k), WIDEST) if k > 1 else self._width
        return Stream(self._labels, scorer, model.predictor.state([BOS]), width, self._threshold, k, model)

    def _text(self, hotwords: Hotwords, logits: Any) -> str:
        stream = self._stream(hotwords)
        stream.feed(logits)
        return stream.text

    def stream(self, k: int = 1, *, hotwords: Phrases | None = None) -> Stream:
        """An utterance to `feed` as its frames arrive. However they are cut, the result is that of `decode`.

        Args:
            k: The number of transcripts that its `hypotheses` gives.
            hotwords: More hotwords, for this utterance only.
        """
        return self._stream(self._automaton(hotwords), whole_number("k", k, 1, WIDEST))

    def decode(self, logits: Any, *, hotwords: Phrases | None = None) -> str:
        """The best transcript of one utterance.

        Args:
            logits: Logits, log probabilities or probabilities, with a row for each frame and a column for each label.
            hotwords: More hotwords, for this utterance only.
        """
        return self._text(self._automaton(hotwords), logits)

    def decode_batch(self, utterances: Iterable[Any], *, hotwords: Phrases | None = None) -> list[str]:
        """The best transcript of each of several utterances, found on all cores.

        Args:
            utterances: The frames of each, as for `decode`, without padding.
            hotwords: More hotwords, for these utterances only.
        """
        return list(parallel_map(partial(self._text, self._automaton(hotwords)), utterances))

    def hypotheses(self, logits: Any, k: int = 10, *, hotwords: Phrases | None = None) -> list[Hypothesis]:
        """The best few transcripts of one utterance, with separate scores and the times of words.

        Args:
            logits: The frames, as for `decode`.
            k: The most transcripts to give. Those outside the beam's threshold are left out.
            hotwords: More hotwords, for this utterance only.

        Returns:
            A `Hypothesis` for each, best first.
        """
        stream = self.stream(k, hotwords=hotwords)
        stream.feed(logits)
        return stream.hypotheses()

    def _test_set(self, utterances: Iterable[Any], references: Iterable[str]) -> tuple[list[Any], list[list[str]]]:
        frames = [checked_frames(logits, self._labels) for logits in utterances]
        texts = [references] if isinstance(references, str) else list(references)
        if len(texts) != len(frames) or not all(isinstance(text, str) for text in texts):
            raise InputError(f"give one string for each of the {len(frames)} utterances, not {len(texts)} references")
        said = list(map(self._labels.words, texts))
        if not any(said):
            raise InputError("the references have no words")
        check_spelling(self._labels, Counter(word for words in said for word in words), "the references' words")
        return frames, said

    def _errors(self, frames: list[Any], said: list[list[str]]) -> int:
        return sum(map(word_errors, map(self._labels.words, self.decode_batch(frames)), said))

    def error_rate(self, utterances: Iterable[Any], references: Iterable[str]) -> float:
        """The word error rate: substitutions, insertions and deletions, divided by the words of the references.

        Args:
            utterances: The frames of each, as for `decode`.
            references: What was said in each.
        """
        frames, said = self._test_set(utterances, references)
        return self._errors(frames, said) / sum(map(len, said))

    def _at(self, point: Point) -> CTCDecoder:
        decoder = object.__new__(CTCDecoder)
        vars(decoder).update(vars(self), _point=point)
        return decoder

    def tuned(self, utterances: Iterable[Any], references: Iterable[str]) -> CTCDecoder:
        """A decoder with the `alpha`, `beta` and `unknown` that make the fewest word errors. This one is unchanged.

        Args:
            utterances: The frames of each, as for `decode`. They are decoded about 50 times.
            references: What was said in each. The language model must not have been trained on these.
        """
        frames, said = self._test_set(utterances, references)
        has_unknown_words = self._known[1].unit == WORDS and self._lexicon is None
        return self._at(
            best_weights(lambda point: self._at(point)._errors(frames, said), self._point, 2 + has_unknown_words)
        )

    def save(self, folder: FilePath) -> None:
        """Write the settings and the language model into a folder, which is made if need be."""
        write_folder(folder, self.lm, self.settings)

    @classmethod
    def load(cls, folder: FilePath, **changes: Any) -> CTCDecoder:
        """The decoder that `save` wrote.

        Args:
            folder: The folder that was given to `save`.
            **changes: Arguments of `CTCDecoder` that replace the saved ones.
        """
        return cls(**read_folder(folder) | changes)


def _number(name: str, value: Any, least: float = -_LARGEST_WEIGHT) -> float:
    if not (isinstance(value, Real) and least <= float(value) <= _LARGEST_WEIGHT):
        raise InputError(f"{name} must be a number from {least:,.0f} to {_LARGEST_WEIGHT:,.0f}, not {value!r}")
    return float(value)
