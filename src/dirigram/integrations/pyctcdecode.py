"""CTC beam search with pyctcdecode and any dirigram model. KenLM need not be installed."""

from __future__ import annotations

import json
import os
from bisect import bisect_left
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pyctcdecode import Alphabet, BeamSearchDecoderCTC, constants
from pyctcdecode.language_model import AbstractLanguageModel

from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.lm.loading import load_language_model
from dirigram.lm.model import LanguageModel
from dirigram.tables.kenlm.table import KenlmTable
from dirigram.tables.logarithms import LN10
from dirigram.text.vocabulary import SPECIAL_WORDS

_PARAMETERS = "alpha", "beta", "unk_score_offset", "score_boundary"


class PyctcdecodeLM(AbstractLanguageModel):
    """Scores a word as pyctcdecode's KenLM wrapper does: ``alpha * ln P + beta``, less for an unknown word.

    A model of characters or subwords gives each word the total of its tokens. With such a model any spelling counts
    as a word, unless `unigrams` lists the words to prefer.
    """

    def __init__(
        self,
        model: LanguageModel | str | os.PathLike[str],
        unigrams: Collection[str] | None = None,
        alpha: float = constants.DEFAULT_ALPHA,
        beta: float = constants.DEFAULT_BETA,
        unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET,
        score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY,
    ) -> None:
        self.model = model if isinstance(model, LanguageModel) else load_language_model(model)
        self.alpha, self.beta = alpha, beta
        self.unk_score_offset, self.score_boundary = unk_score_offset, score_boundary
        self._has_gaps = self.model.tokenizer.name == "chars"
        self._spells = self._has_gaps or self.model.tokenizer.subwords
        self._words: set[str] | None = None if unigrams is None else set(unigrams)
        if not self._spells:
            known = set(self.model.words.words) - {self.model.words.word(UNK)}
            self._words = known if self._words is None else known & self._words
        self._sorted_words = sorted(self._words or ())

    @property
    def order(self) -> int:
        return self.model.order

    def reset_params(self, **params: Any) -> None:
        for name, value in params.items():
            if name not in _PARAMETERS:
                raise InputError(f"there is no decoding parameter {name!r}")
            setattr(self, name, value)

    def save_to_dir(self, filepath: str) -> None:
        """Write the folder that pyctcdecode's `load_from_dir` reads with KenLM: model, words and weights."""
        parts, folder = self.model.parts, Path(filepath)
        if self._spells or parts.classes or parts.speller or parts.tokenizer.lowercase:
            raise InputError(
                "pyctcdecode loads its folders with KenLM, which takes only a plain back-off model of words as they "
                "are spelled; dirigram.CTCDecoder(labels, model).save(folder) takes any"
            )
        self.model.save(folder / ("model.bin" if isinstance(parts.backoff.table, KenlmTable) else "model.arpa"))
        words = (word for word in self._sorted_words if word not in SPECIAL_WORDS)
        (folder / "unigrams.txt").write_text("".join(f"{word}\n" for word in words), "utf-8")
        (folder / "attrs.json").write_text(json.dumps({name: getattr(self, name) for name in _PARAMETERS}))

    def get_start_state(self) -> Any:
        """The model's state, and whether a word has been read."""
        return self.model.start(bos=self.score_boundary), False

    def score_partial_token(self, partial_token: str) -> float:
        """The penalty for a beginning that no known word has. Bisection needs no trie to be built first."""
        if self._words is None:
            return 0.0
        place = bisect_left(self._sorted_words, partial_token)
        if place < len(self._sorted_words) and self._sorted_words[place].startswith(partial_token):
            return 0.0
        return float(self.unk_score_offset * max(1.0, len(partial_token) / constants.AVG_TOKEN_LEN))

    def score(
        self, prev_state: tuple[Any, bool], word: str, is_last_word: bool = False
    ) -> tuple[float, tuple[Any, bool]]:
        state, started = prev_state
        if self._spells:
            total, state = self._spell(state, word, started)
        else:
            total, state = self.model.step(state, word or "<unk>")  # the decoder may end on an empty word
        if self._words is not None and word not in self._words and (word or not self._spells):
            total += self.unk_score_offset
        if is_last_word and self.score_boundary:
            total += self.model.step(state, "</s>")[0]
        return self.alpha * total * LN10 + self.beta, (state, True)

    def _spell(self, state: Any, word: str, started: bool) -> tuple[float, Any]:
        tokenizer, total = self.model.tokenizer, 0.0
        tokens = tokenizer.split_following(word) if word and started and tokenizer.subwords else tokenizer.split(word)
        for token in [" ", *tokens] if tokens and started and self._has_gaps else tokens:
            logp, state = self.model.step(state, token)
            total += logp
        return total, state


def build_ctcdecoder(
    labels: list[str],
    model: LanguageModel | str | os.PathLike[str],
    unigrams: Collection[str] | None = None,
    alpha: float = constants.DEFAULT_ALPHA,
    beta: float = constants.DEFAULT_BETA,
    unk_score_offset: float = constants.DEFAULT_UNK_LOGP_OFFSET,
    lm_score_boundary: bool = constants.DEFAULT_SCORE_LM_BOUNDARY,
) -> BeamSearchDecoderCTC:
    """`pyctcdecode.build_ctcdecoder`, with a dirigram model or its path in place of the KenLM path."""
    adapter = PyctcdecodeLM(model, unigrams, alpha, beta, unk_score_offset, lm_score_boundary)
    return BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), adapter)
