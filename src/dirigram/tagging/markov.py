"""The hidden Markov model behind the tagger. Tags are numbers here; docs/tagger.md gives the formulas."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from dirigram.runtime.threads import parallel_map
from dirigram.tagging.candidates import Candidates, candidates
from dirigram.tagging.conditionals import TrieTable, listings, pitman_yor, stored_table
from dirigram.tagging.decoding import Lattice, best_tags, lattice_of, tag_posteriors
from dirigram.tagging.emissions import FIRST_TAG, Emissions, first_word_id, number_strings
from dirigram.tagging.factors import Bigrams, Factors, search_form
from dirigram.tagging.forms import BOUNDARY_CASE, CASES, composed, fold, normal_form, packed
from dirigram.text.word_table import WordTable

Sentences = Sequence[Sequence[str]]

_DISCOUNT, _CONCENTRATION = 0.8, 5.0  # of the transitions
_TRANSITIONS = [(_DISCOUNT, _CONCENTRATION)] * 4
_CASES = [(0.75, 1.0)] * 3
_BEAM = 3e-3
_SMALLEST = 1e-20  # no prior leaves less than this to a tag or a case


class JoinedSentences(NamedTuple):
    """The words of some sentences, end to end."""

    words: list[str]
    places: np.ndarray  # among the training forms, or -1
    lengths: np.ndarray  # of the sentences


def _inside(sentences: Sentences) -> np.ndarray:
    """Which tokens are words, when a boundary token stands before and after each sentence."""
    ends = np.cumsum([0, *map(len, sentences)]) + np.arange(len(sentences) + 1)
    inside = np.ones(ends[-1] + 1, bool)
    inside[ends] = False
    return inside


def _spread(values: np.ndarray, inside: np.ndarray, at_boundary: int) -> np.ndarray:
    stream = np.full(len(inside), at_boundary, np.int64)
    stream[inside] = values
    return stream


def _uniform(ids: range, size: int) -> np.ndarray:
    base = np.zeros(size)
    base[ids] = 1 / len(ids)
    return base


class HiddenMarkovModel:
    def __init__(self, forms: list[str], transitions: TrieTable, emissions: Emissions, cases: np.ndarray) -> None:
        self.forms, self.normal = forms, normal_form(forms)
        self.transitions, self.emissions, self.cases = transitions, emissions, np.array(cases, np.float32, order="C")
        self.tag_count = emissions.tag_count
        self.boundary = FIRST_TAG + self.tag_count
        sizes = transitions.vocabulary_size, transitions.order, cases.shape
        if not forms or sizes != (emissions.table.vocabulary_size, 4, (CASES, self.boundary, CASES)):
            raise ValueError("the parts of the tagger disagree in size")
        if not _SMALLEST < self.cases[:, :, BOUNDARY_CASE + 1 :].min() <= self.cases.max() < 1.001:
            raise ValueError("the probabilities of letter cases are impossible")
        if 10 ** float(transitions.conditional(np.arange(FIRST_TAG, self.boundary + 1)[:, None]).min()) < _SMALLEST:
            raise ValueError("one of its tags is impossible")

    @classmethod
    def train(cls, sentences: Sentences, tags: np.ndarray, tag_count: int) -> Self:
        """`tags` has the tag of each word of the sentences."""
        forms, places = number_strings(list(chain.from_iterable(sentences)))
        packed(forms)  # refuses what is no word
        forms, merged = number_strings(list(map(composed, forms)))
        places, (folded, form_cases) = merged[places], fold(forms)
        words, form_words = number_strings(folded)
        inside, boundary, first_word = _inside(sentences), FIRST_TAG + tag_count, first_word_id(tag_count)
        word, tag = (
            _spread(form_words[places] + first_word, inside, boundary),
            _spread(tags + FIRST_TAG, inside, boundary),
        )
        case = _spread(form_cases[places], inside, BOUNDARY_CASE) + first_word

        def transitions() -> TrieTable:
            second_last = np.where(inside, np.roll(tag, 1), boundary)
            rows, size = np.column_stack([second_last[:-1], word[:-1], tag[:-1], tag[1:]]), first_word + len(words)
            return pitman_yor(rows, None, size, _TRANSITIONS, _uniform(range(FIRST_TAG, first_word), size))

        def emissions() -> Emissions:
            rows = np.column_stack([word[:-1], tag[:-1], tag[1:], word[1:]])[inside[1:]]
            return Emissions.from_rows(words, rows, tag_count)

        def cases() -> np.ndarray:
            rows, size = np.column_stack([case[:-1], tag[1:], case[1:]])[inside[1:]], first_word + CASES
            table = pitman_yor(rows, None, size, _CASES, _uniform(range(first_word + 1, size), size))
            cells = np.indices((CASES, boundary, CASES)).reshape(3, -1).T + np.array([first_word, 0, first_word])
            return 10 ** table.conditional(cells).reshape(CASES, boundary, CASES)

        parts: list[Any] = list(parallel_map(lambda estimate: estimate(), [emissions, transitions, cases]))
        return cls(forms, parts[1], parts[0], parts[2])

    @cached_property
    def _factors(self) -> tuple[Factors, Bigrams]:
        return search_form(self.transitions, self.emissions.table, self.cases, self.boundary)

    @cached_property
    def _known(self) -> tuple[WordTable, Candidates]:
        """The training forms, ready for use. They fill the table, so later searches add nothing to it."""
        blob, offsets = packed(self.forms)
        table = WordTable(len(self.forms), len(blob))
        table.find(blob, offsets)
        if len(table) != len(self.forms):
            raise ValueError("the tagger lists a word twice")
        return table, candidates(self.emissions, self.forms, exact=False)

    def prepare(self) -> None:
        """Build what decoding needs now, which also checks the parts of a stored model."""
        _ = self._factors, self._known

    def places(self, tokens: list[str]) -> np.ndarray:
        """Each token's place among the training forms, or -1."""
        table = self._known[0]
        return table.find(*packed(tokens)).view(np.int32)

    def batch(self, sentences: Sentences) -> JoinedSentences:
        tokens = list(chain.from_iterable(sentences))
        return JoinedSentences(tokens, self.places(tokens), np.fromiter(map(len, sentences), np.int64))

    def usual_tags(self) -> np.ndarray:
        """The likeliest tag of each training form, out of context."""
        return self._known[1].tags[:, 0] - FIRST_TAG

    def lattice(self, batch: JoinedSentences, exact: bool) -> Lattice:
        (tokens, places, lengths), known = batch, self._known[1]
        places = np.full_like(places, -1) if exact else places
        unseen = [self.normal(tokens[place]) for place in (places < 0).nonzero()[0].tolist()]
        new = candidates(self.emissions, unseen, exact) if unseen else known  # which then only gives its shape
        return lattice_of(known, new, places, lengths, self.boundary, self._factors[1].table.address)

    def best(self, lattice: Lattice, exact: bool) -> np.ndarray:
        """The tags of all the lattice's words."""
        return best_tags(self._factors[0], lattice, 0.0 if exact else _BEAM) - FIRST_TAG

    def posteriors(self, words: Sequence[str], exact: bool) -> np.ndarray:
        """[word, tag]: P(tag | the whole sentence)."""
        lattice = self.lattice(self.batch([words]), exact)
        return tag_posteriors(self._factors[0], lattice)[1:-1, FIRST_TAG : self.boundary].copy()

    @cached_property
    def _tag_trigrams(self) -> TrieTable:
        """P(tag | the two tags before), whatever the words. Backing off would weigh a rare word like a frequent one.

        A file holds no counts of transitions, but their estimate can be undone. In a context with n events of k kinds,
        weight = (concentration + k · discount) / (n + concentration), share = (count - discount) / (n + concentration).
        """
        *_, contexts, events = listings(self.transitions)
        kinds = np.bincount(events.context)[events.context]
        totals = (_CONCENTRATION + kinds * _DISCOUNT) / contexts.weight[events.context]
        counts, size = np.round(events.share * totals + _DISCOUNT), self.boundary + 1
        rows = events.rows[:, [0, 2, 3]].clip(FIRST_TAG, self.boundary)
        return pitman_yor(rows, counts, size, _TRANSITIONS, _uniform(range(FIRST_TAG, size), size))

    def next_tag(self, last_word: str | None, tags: Sequence[int]) -> np.ndarray:
        """The probability of each tag, and last of the sentence end, after some tags at the start of a sentence."""
        context = [self.boundary, self.boundary, *(FIRST_TAG + tag for tag in tags)][-2:]
        if last_word is None:
            table = self._tag_trigrams
        else:
            table = self.transitions
            context.insert(1, int(self.lattice(self.batch([[last_word]]), exact=False).word[1]))
        rows = np.array([[*context, tag] for tag in range(FIRST_TAG, self.boundary + 1)])
        return 10 ** table.conditional(rows).astype(np.float64)

    def to_tree(self) -> dict[str, Any]:
        tables = {"transitions": self.transitions.to_tree(), "emissions": self.emissions.to_tree()}
        return {"forms": self.forms, **tables, "cases": self.cases}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> Self:
        transitions, emissions = stored_table(tree["transitions"]), Emissions.from_tree(tree["emissions"])
        return cls(tree["forms"], transitions, emissions, tree["cases"])
