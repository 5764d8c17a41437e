"""Any dirigram model behind the language-model interface of Flashlight's decoders, which torchaudio uses."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable
from typing import Any

from flashlight.lib.text.decoder import LM, LexiconDecoder, LexiconFreeDecoder, LMState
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


def _hold_adapters(decoder_class: Any) -> None:
    """Make each new decoder of a class keep its adapter alive.

    Flashlight holds only the C++ half of a language model, and gives that half no sign of who holds it. The Python half
    would be collected under a living decoder, and holding every adapter here would keep their models for ever.
    """
    construct = decoder_class.__init__

    def construct_and_hold(decoder: Any, *arguments: Any, **options: Any) -> None:
        construct(decoder, *arguments, **options)
        if adapters := [each for each in (*arguments, *options.values()) if isinstance(each, FlashlightLM)]:
            weakref.finalize(decoder, adapters.clear)

    construct_and_hold.__doc__ = construct.__doc__
    decoder_class.__init__ = construct_and_hold


_hold_adapters(LexiconDecoder)
_hold_adapters(LexiconFreeDecoder)
