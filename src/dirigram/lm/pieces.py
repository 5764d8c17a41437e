"""Completing words under a model whose tokens are pieces of words: characters or subwords."""

import unicodedata
from itertools import accumulate, takewhile
from typing import Any

import numpy as np

from dirigram.ids import BOS, UNK
from dirigram.mixtures.adapted import AdaptedPredictor
from dirigram.search.words import Arcs, Beginnings, best_words
from dirigram.tables.ranking import blank_ranking, ranked
from dirigram.tables.table import ADVANCE
from dirigram.tables.trie import TrieTable
from dirigram.text.prefixes import PrefixIndex, spelled
from dirigram.text.tokenizer import Tokenizer
from dirigram.text.vocabulary import Vocabulary

_JOINERS = "'’-"  # these stand inside a word, but not at its ends
_MOST_LETTERS = 100  # a longer word is not completed
_NODES_PER_WORD, _LEAST_NODES, _MOST_NODES = 40, 600, 10_000


class PieceCompleter:
    """A word is a run of letters, digits and joiners or, with `punctuation`, of anything but spaces."""

    def __init__(self, words: Vocabulary, tokenizer: Tokenizer, ignore_case: bool, punctuation: bool) -> None:
        self._words, self._tokenizer, self._ignore_case, self._punctuation = words, tokenizer, ignore_case, punctuation
        anchor = tokenizer.split("a")
        written = (tokenizer.join([*anchor, token])[len(tokenizer.join(anchor)) :] for token in words.words[UNK + 1 :])
        self._texts = [""] * (UNK + 1) + list(written)  # as each token is written after another, with any space
        usable = {
            token: text
            for token, text in enumerate(self._texts)
            if text and all(map(self._is_inside, text.lstrip(" ")))
        }
        self._index = PrefixIndex({token: spelled(text, ignore_case) for token, text in usable.items()})
        self._longest = max(map(len, usable.values()), default=0)
        self._going_on = np.array([token for token, text in usable.items() if text[0] != " "], np.int64)
        endings = " " if punctuation else " " + _JOINERS
        self._can_end = np.array([text[-1:] not in endings for text in self._texts])

    def _is_inside(self, character: str) -> bool:
        if self._punctuation:
            return not character.isspace() and character != "\N{REPLACEMENT CHARACTER}"
        return character.isalnum() or character in _JOINERS or unicodedata.category(character)[0] == "M"

    def _context(self, head: str) -> tuple[list[int], str]:
        """The ids before a word, and the space that its first token starts with, if any."""
        tokenizer, known = self._tokenizer, self._words.index
        tokens, gap = tokenizer.split_context(head.rstrip() if tokenizer.subwords else head), ""
        if tokenizer.subwords:
            following = tokenizer.split(head + "a")[len(tokens) :][:1]
            opens = any(self._texts[known.get(token, UNK)].startswith(" ") for token in following)
            gap = " " * (opens or bool(tokens and head[-1].isspace()))
        return [BOS, *(known.get(token, UNK) for token in tokens)], gap

    def _arcs(self, letters: str) -> Arcs:
        index, size = self._index, len(letters)
        tokens, ends, counts = [], list[int](), []
        for start in range(size):
            stops = range(start + 1, min(start + self._longest, size) + 1)
            found = [index.ids(index.span(letters[start:stop], whole=stop < size)) for stop in stops]
            tokens += found
            ends += stops
            counts.append(sum(map(len, found)))
        tokens.append(self._going_on)
        bounds = np.array([0, *accumulate([*counts, len(self._going_on)])], np.int64)
        return Arcs(bounds, np.concatenate(tokens), np.array([*ends, size], np.int64).repeat(list(map(len, tokens))))

    def complete(self, predictor: Any, sentence: str, count: int) -> list[tuple[str, float]]:
        typed = "".join(takewhile(self._is_inside, reversed(sentence)))[::-1].lstrip(
            "" if self._punctuation else _JOINERS
        )
        tokens = self._tokenizer.split(spelled(typed, self._ignore_case))
        if len(typed) > _MOST_LETTERS or "<unk>" in tokens:
            return []
        context, gap = self._context(sentence[: len(sentence) - len(typed)])
        normalised = self._tokenizer.join(tokens).strip()
        arcs = self._arcs(gap + spelled(normalised, self._ignore_case))
        trained = predictor.trained if isinstance(predictor, AdaptedPredictor) else predictor
        trie = (trained.address, trained.unigrams) if isinstance(trained, TrieTable) else (0, np.empty(0))
        address, state = predictor.bound(ADVANCE), np.array(predictor.state(context), np.int64)
        wanted = min(count, _MOST_NODES)
        while True:  # two ways of cutting one word take two places, of which the likelier counts
            tree = Beginnings(*np.zeros((2, min(max(_NODES_PER_WORD * wanted, _LEAST_NODES), _MOST_NODES)), np.int64))
            best_words(address, *trie, state, arcs, self._can_end, tree, *(ranking := blank_ranking(wanted)))
            nodes, probabilities = ranked(*ranking)
            words: dict[str, float] = {}
            for node, probability in zip(nodes.tolist(), probabilities.tolist(), strict=True):
                words.setdefault(self._written(tree, node), probability)
            if len(words) >= count or len(nodes) < wanted:
                return list(words.items())[:count]
            wanted *= 2

    def _written(self, tree: Beginnings, node: int) -> str:
        text = ""
        while node:
            text, node = self._texts[tree.token.item(node)] + text, tree.parent.item(node)
        return text.lstrip(" ")
