"""A trained model or a user model, as a search sees it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from dirigram.ids import BOS
from dirigram.lm.parts import Parts
from dirigram.tables.predictor import Predictor, State
from dirigram.text.sentences import Sentence


class Searchable(NamedTuple):
    parts: Parts
    predictor: Predictor
    new_words: Mapping[str, int]  # the predictor's ids for words outside the vocabulary
    shares: Callable[[list[str]], np.ndarray] | None  # other words' log10 shares of `<unk>`, if they have any

    def id(self, token: str) -> int:
        return self.new_words.get(token) or self.parts.id(token)

    def state(self, context: Sentence, bos: bool) -> State:
        return self.predictor.state([BOS] * bos + list(map(self.id, self.parts.context_tokens(context))))
