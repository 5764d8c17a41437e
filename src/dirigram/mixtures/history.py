"""A cache model that can go back: it keeps the tokens since its last pruning but one, and reads them again."""

import numpy as np

from dirigram.ids import MAX_ORDER
from dirigram.mixtures.cache import CacheModel
from dirigram.mixtures.gate import Tokens
from dirigram.mixtures.snapshots import Snapshot


class History:
    """The cache is always what reading `words` after the snapshot `base` makes it."""

    def __init__(self, cache: CacheModel) -> None:
        self.cache, self._horizon = cache, cache.room
        self._log = Tokens.blank(2 * self._horizon)
        self.base = self._middle = cache.start  # the second is the snapshot one horizon later
        self.before = np.empty(0, np.uint32)  # the last words that went into `base`
        self._size = 0

    @property
    def words(self) -> np.ndarray:
        return self._log.word[: self._size]

    def begin(self, base: Snapshot, before: np.ndarray) -> None:
        self.cache.restore(base)
        self.base, self.before, self._size = base, before, 0

    def read(self, tokens: Tokens) -> np.ndarray:
        """As `CacheModel.read`."""
        probability, start = np.empty(len(tokens.word)), 0
        while start < len(probability):
            part = tokens.part(start, start + self.cache.room)
            size = len(part.word)
            probability[start : start + size] = self.cache.read(part)
            for held, column in zip(self._log, part, strict=True):
                held[self._size : self._size + size] = column
            start, self._size = start + size, self._size + size
            if self._size == 2 * self._horizon:
                self._drop_older_half()
            if self._size == self._horizon:
                self._middle = self.cache.start
        return probability

    def _drop_older_half(self) -> None:
        self.base, self.before = self._middle, self._log.word[: self._horizon][-MAX_ORDER:].copy()
        for held in self._log:
            held[: self._horizon] = held[self._horizon :]
        self._size = self._horizon

    def rewind(self, size: int) -> None:
        """Keep only the first `size` of `words`."""
        snapshot, start = (self._middle, self._horizon) if size >= self._horizon else (self.base, 0)
        self.cache.restore(snapshot)
        self.cache.read(Tokens(*(held[start:size] for held in self._log)))
        self._size = size
