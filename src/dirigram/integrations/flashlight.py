"""Any dirigram model behind the language-model interface of Flashlight's decoders, which torchaudio uses."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from flashlight.lib.text.decoder import LM, LMState
from flashlight.lib.text.dictionary import Dictionary

from dirigram.errors import InputError
from dirigram.lm.loading import load_language_model
from dirigram.lm.model import LanguageModel

_END = -1


class FlashlightLM(LM):
    """Stands in for Flashlight's ``KenLM(path, words)``, and gives log10 scores as it does.

    `words` is the decoder's dictionary, or its entries in order. An adapter serves one utterance at a time: `start`
    drops the states of the last. Give each decoder its own; they can share the model.
    """

    def __init__(self, model: LanguageModel | str | os.PathLike[str], words: Dictionary | Iterable[str]) -> None:
        super().__init__()
        self.model = model if isinstance(model, LanguageModel) else load_language_model(model)
        if isinstance(words, Dictionary):
            words = map(words.get_entry, range(words.index_size()))
        self._words = [*words, "</s>"]
        # The decoder keeps only the C++ half of a state, so the score and our own state are held here.
        self._steps: dict[LMState, tuple[float, Any]] = {}

    def start(self, start_with_nothing: bool) -> LMState:
        state = LMState()
        self._steps = {state: (0.0, self.model.start(bos=not start_with_nothing))}
        return state

    def score(self, state: LMState, index: int) -> tuple[LMState, float]:
        child = state.child(index)
        step = self._steps.get(child)
        if step is None:
            if state not in self._steps:
                raise InputError("this state is from an earlier utterance; give each decoder its own FlashlightLM")
            if not _END <= index < len(self._words) - 1:
                raise InputError(f"the decoder asks for word {index}; give FlashlightLM the decoder's dictionary")
            step = self._steps[child] = self.model.step(self._steps[state][1], self._words[index])
        return child, step[0]

    def finish(self, state: LMState) -> tuple[LMState, float]:
        return self.score(state, _END)
