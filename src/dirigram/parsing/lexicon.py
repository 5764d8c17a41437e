"""P(word | tag, subcategory): the tagger's P(word | tag), tilted by Bayes's rule with P(subcategory | word, tag)."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from dirigram.tagging.emissions import Emissions
from dirigram.tagging.forms import normal_form

_ATTEMPTS = 1000  # at a new word
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BRACKET_NAME = re.compile("|".join(_BRACKETS))


def spelled(word: str) -> str:
    """The word with the Penn Treebank's names for brackets read as brackets, so that both spellings are one word."""
    return _BRACKET_NAME.sub(lambda match: _BRACKETS[match[0]], word) if "B-" in word else word


class Lexicon:
    """Has a row for each seen (word, tag) pair, sorted by tag, and then one for each tag's other words."""

    def __init__(self, emissions: Emissions, words: list[str], tag: np.ndarray, probability: np.ndarray) -> None:
        self.emissions, self.words, self.tag, self.probability = emissions, words, tag, probability
        tags = np.arange(emissions.tag_count)
        listed = tag.dtype.kind == "i" and np.array_equal(np.unique(tag), tags) and all(map(str.__len__, words))
        if not listed or not 0 <= probability.min() <= probability.max() < 1.001:
            raise ValueError("its lexicon does not fit its tags")
        self._normal = normal_form(words)
        self.row_tag = np.concatenate([tag, tags])
        rest = np.maximum(1 - np.bincount(tag, probability, len(tags)), 0)
        self.row_mass = np.concatenate([probability, rest])
        self._row = {pair: row for row, pair in enumerate(zip(words, tag.tolist(), strict=True))}

    @classmethod
    def train(cls, words: list[str], tag: np.ndarray, count: np.ndarray, tag_count: int) -> Lexicon:
        emissions = Emissions.train(words, tag, tag_count, weights=count)
        return cls(emissions, words, tag, np.exp(emissions.logprob(words)[np.arange(len(tag)), tag].astype(float)))

    def forms(self, words: Sequence[str]) -> list[str]:
        """The words as the lexicon would list them."""
        return [self._normal(spelled(word)) for word in words]

    def rows(self, words: Sequence[str], positions: np.ndarray, tags: np.ndarray) -> np.ndarray:
        pairs = zip(positions.tolist(), tags.tolist(), strict=True)
        find, seen = self._row.get, len(self.words)
        return np.array([find((words[place], tag), seen + tag) for place, tag in pairs])

    def tilt(self, subcategory: np.ndarray) -> np.ndarray:
        """P(word | tag, x) / P(word | tag) for each row, from its P(x | word, tag)."""
        marginal = np.zeros((self.emissions.tag_count, subcategory.shape[1]))
        np.add.at(marginal, self.row_tag, subcategory * self.row_mass[:, None])
        return (subcategory / marginal[self.row_tag]).astype(np.float32)

    def sample(self, tag: int, tilt: np.ndarray, random: np.random.Generator) -> str:
        """A word of the tag, given one subcategory's column of the tilt."""
        rows = np.flatnonzero(self.row_tag == tag)
        mass = self.row_mass[rows] * tilt[rows]
        row = random.choice(rows, p=mass / mass.sum())
        if row < len(self.words):
            return self.words[row]
        for _ in range(_ATTEMPTS):
            if ((word := self.emissions.sample(tag, random)), tag) not in self._row:
                break
        return word

    def to_tree(self) -> dict[str, Any]:
        return {
            "emissions": self.emissions.to_tree(),
            "words": self.words,
            "tag": self.tag,
            "probability": self.probability,
        }

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Lexicon:
        return cls(Emissions.from_tree(tree["emissions"]), tree["words"], tree["tag"], tree["probability"])
