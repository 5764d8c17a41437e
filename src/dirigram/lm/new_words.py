"""The words outside the vocabulary that an adapter has read. Their ids follow the vocabulary's."""

import numpy as np
from xxhash import xxh3_128_hexdigest

from dirigram.ids import UNK
from dirigram.text.prefixes import PrefixIndex, is_word, spelled
from dirigram.text.vocabulary import SPECIAL_WORDS

LONGEST_WORD = 100  # characters; a longer word is known by its digest, so it is scored but never offered
_DIGEST = " "  # no token starts so


def _key(word: str) -> str:
    return word if len(word) <= LONGEST_WORD else _DIGEST + xxh3_128_hexdigest(word.encode())


class NewWords:
    """`words[i]` has the id `first + i`, and `shares[i]` of the probability of `<unk>`. A free id has the word ""."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.words: list[str] = []
        self.shares = np.zeros(64)
        self._ids: dict[str, int] = {}
        self._free: list[int] = []
        self._indexes: dict[tuple[bool, bool], PrefixIndex] = {}

    def id(self, word: str) -> int:
        return self._ids.get(_key(word), UNK)

    def add(self, word: str, share: float) -> int:
        """The word's id, which is a new one if it had none."""
        if word in SPECIAL_WORDS:
            return UNK
        if (word := _key(word)) not in self._ids:
            if not self._free:
                self._free.append(len(self.words))
                self.words.append("")
                if len(self.words) > len(self.shares):
                    self.shares = np.append(self.shares, np.zeros(len(self.shares)))
            place = self._free.pop()
            self.words[place], self.shares[place], self._ids[word] = word, share, self.first + place
            for (ignore_case, punctuation), index in self._indexes.items():
                if _is_offered(word, punctuation):
                    index.add(spelled(word, ignore_case), self.first + place)
        return self._ids[word]

    def keep(self, *id_arrays: np.ndarray) -> None:
        """Free every id that is in none of the arrays."""
        if not self._ids:
            return
        unused = np.ones(len(self.words), bool)
        for ids in id_arrays:
            unused[ids[ids >= self.first] - self.first] = False
        unused[self._free] = False
        for place in np.flatnonzero(unused).tolist():
            del self._ids[self.words[place]]
            self.words[place], self.shares[place] = "", 0
            self._free.append(place)
            self._indexes.clear()

    def offered(self, punctuation: bool) -> dict[str, int]:
        return {word: number for word, number in self._ids.items() if _is_offered(word, punctuation)}

    def starting_with(self, prefix: str, ignore_case: bool, punctuation: bool) -> np.ndarray:
        """The int64 ids of the words that may be offered after a prefix, which is folded if case is ignored."""
        if (index := self._indexes.get((ignore_case, punctuation))) is None:
            index = PrefixIndex({each: spelled(word, ignore_case) for word, each in self.offered(punctuation).items()})
            self._indexes[ignore_case, punctuation] = index
        return index.ids(index.span(prefix))


def _is_offered(word: str, punctuation: bool) -> bool:
    return not word.startswith(_DIGEST) and bool(punctuation or is_word(word))
