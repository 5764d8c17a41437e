"""Drawing sentences from any language model, through its next-word distributions."""

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from dirigram.ngram.ids import EOS

if TYPE_CHECKING:
    from dirigram.lm.model import LanguageModel


def _draw(probabilities: np.ndarray, random: np.random.Generator, temperature: float) -> int:
    if temperature == 0:
        return int(probabilities.argmax())
    weights = probabilities if temperature == 1 else (probabilities / probabilities.max()) ** (1 / temperature)
    cumulative = np.cumsum(weights)
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1], side="right"))


def draw_sentences(
    model: "LanguageModel", start: Hashable, count: int, random: np.random.Generator, temperature: float, limit: int
) -> Iterator[list[str]]:
    for _ in range(count):
        state, sentence = start, []  # type: Hashable, list[str]
        while len(sentence) < limit and (word := _draw(model._weights(state), random, temperature)) != EOS:
            sentence.append(model.words.word(word))
            state = model.step(state, sentence[-1])[1]
        yield sentence
