"""`dirigram.Segmenter`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, islice, pairwise
from numbers import Real
from typing import Any, Self

import numpy as np

from dirigram.checks import whole_number
from dirigram.errors import InputError
from dirigram.formats.saved_model import SavedModel
from dirigram.ids import UNK
from dirigram.runtime.threads import parallel_map
from dirigram.segmentation.lattice import add_cut_probabilities, empty_lattice
from dirigram.segmentation.nested import Nested
from dirigram.segmentation.scoring import SegmentationScores, Segmented, compare, read_segmented
from dirigram.segmentation.storage import Sample, model_of
from dirigram.segmentation.strings import CUT, LONGEST, encode, in_blocks
from dirigram.segmentation.tokenizer import SegmentingTokenizer
from dirigram.segmentation.training import UNITS, train_samples
from dirigram.spelling.model import Alphabet
from dirigram.text.reading import Text, split_text
from dirigram.text.tokenizer import Tokenizer, utf8

_BATCH = 1 << 13  # strings
_BLOCK = 1 << 14  # characters in one lattice
_FEW = 2000  # characters, for which threads do not pay


class Segmenter(SavedModel):
    """Finds the words of unspaced text, or the morphs of words. `Segmenter.train` and `dirigram.load` make one.

    It is immutable, safe to share between threads, and can be given to `dirigram.train` as the `tokenizer`.

    Examples:
        >>> text = [a + b + c for a in ("the", "my", "one") for b in ("dog", "cat", "bird") for c in ("sings", "eats")]
        >>> segmenter = Segmenter.train(text, examples=["the dog sings", "my cat eats", "one bird sings"] * 5)
        >>> segmenter.segment("mydogeats")
        ['my', 'dog', 'eats']
    """

    kind = "segmenter"

    def __init__(self, unit: str, alphabet: Alphabet, length_prior: np.ndarray, samples: Sequence[Sample]) -> None:
        self.unit, self._alphabet, self._length_prior, self._samples = unit, alphabet, length_prior, samples

    @classmethod
    def train(
        cls,
        strings: Text,
        unit: str = "word",
        seed: int = 0,
        *,
        examples: Segmented = (),
        sweeps: int | None = None,
        chains: int | None = None,
        encoding: str = "utf-8",
        field: str = "text",
    ) -> Self:
        """Learn a lexicon from unsegmented strings.

        Args:
            strings: A file name or an iterable of strings: sentences, or words. Whitespace is a known boundary.
            unit: "word" for sentences, or "morph" for words, of which each distinct one counts once.
            seed: The same input and seed give the same segmenter, on any number of threads.
            examples: Strings whose segmentation is known, as lines with spaces, lists of pieces, or a file name.
            sweeps: The passes over the strings in each chain; by default 20 for words and 16 for morphs.
            chains: The independent runs that are averaged; by default 8 for words and 2 for morphs.
            encoding: That of the files.
            field: The text's field in JSON Lines or a table.

        Returns:
            The segmenter.
        """
        if not isinstance(unit, str) or unit not in UNITS:
            raise InputError(f"the unit is {' or '.join(map(repr, UNITS))}, not {unit!r:.80}")
        given = {"sweeps": sweeps, "chains": chains}
        numbers: Any = {name: whole_number(name, value, 1) for name, value in given.items() if value is not None}
        settings, seed = replace(UNITS[unit], **numbers), whole_number("the seed", seed)
        known = [list(map(_checked, pieces)) for pieces in read_segmented(examples, encoding, field)]
        pieces = split_text(strings, Tokenizer(), encoding=encoding, field=field)
        lines = (line for piece in pieces for line in piece.read().data.decode().split("\n"))
        if unit == "morph":
            words = dict.fromkeys(word for line in lines for word in line.strip().partition("\t")[0].split())
            unknown = [[word] for word in sorted(words.keys() - map("".join, known))]
        else:
            unknown = list(filter(None, map(str.split, lines)))
        if not unknown and not known:
            raise InputError("there is no text to learn from")
        return cls(unit, *train_samples(unknown, known, unit, settings, seed))

    def segment(self, text: str, threshold: float | None = None) -> list[str]:
        """The words of a sentence, or the morphs of a word. Whitespace is a boundary, and is left out.

        Args:
            text: One string.
            threshold: A cut is made where its probability is above this; by default 0.5, and 0.6 for morphs.
        """
        return self.segment_batch([text], threshold)[0]

    def segment_batch(self, texts: Iterable[str], threshold: float | None = None) -> list[list[str]]:
        """The pieces of each of many strings, found on all cores.

        Args:
            texts: The strings.
            threshold: As for `segment`.
        """
        threshold = UNITS[self.unit].threshold if threshold is None else threshold
        if not isinstance(threshold, Real) or not 0 <= float(threshold) < 1:
            raise InputError(f"the threshold must be at least 0 and below 1, not {threshold!r:.80}")
        if isinstance(texts, str):
            raise InputError("segment_batch takes several strings; for one, use segment")
        segmented, rest = [], iter(texts)
        while batch := [_checked(text).split() for text in islice(rest, _BATCH)]:
            ends = np.flatnonzero(self._cut_probabilities(batch) > threshold) + 1
            joined = ["".join(stretches) for stretches in batch]
            whole, bounds = "".join(joined), np.searchsorted(ends, [0, *accumulate(map(len, joined))], "right")
            pieces = [whole[start:end] for start, end in pairwise([0, *ends.tolist()])]
            segmented += [pieces[start:end] for start, end in pairwise(bounds.tolist())]
        return segmented

    def boundary_probabilities(self, text: str) -> np.ndarray:
        """The posterior probability of a boundary in each gap between two characters, whitespace aside.

        Args:
            text: One string.

        Returns:
            An array with one number fewer than the string has characters. Number i is for the gap after character i.
        """
        return self._cut_probabilities([_checked(text).split()])[:-1]

    def lexicon(self) -> dict[str, float]:
        """The words or morphs of the training strings, with their mean counts over the chains, most frequent first."""
        characters, counts = [""] * (UNK + 1) + list(map(chr, self._alphabet.points.tolist())), Counter[str]()
        for sample in self._samples:
            counts.update(sample.lexicon(characters))
        return {word: count / len(self._samples) for word, count in counts.most_common()}

    def evaluate(self, gold: Segmented, *, encoding: str = "utf-8", field: str = "text") -> SegmentationScores:
        """Segment strings without their spaces, and compare with where the spaces were.

        Args:
            gold: Lines with spaces between their pieces, lists of pieces, or the name of a file of such lines.
            encoding: That of the file.
            field: The lines' field in JSON Lines or a table.

        Returns:
            The precision, recall and F1 of tokens and of boundaries.
        """
        if not (wanted := read_segmented(gold, encoding, field)):
            raise InputError("there are no segmented strings to compare with; in a table, name their column (--field)")
        return compare(self.segment_batch(map("".join, wanted)), wanted)

    def info(self) -> dict[str, Any]:
        """Facts about the segmenter, as JSON values."""
        sizes = [np.count_nonzero(sample.is_word & (sample.customers > 0)) - 1 for sample in self._samples]
        return {
            "kind": self.kind,
            "unit": self.unit,
            "characters": len(self._alphabet.points),
            "longest": len(self._length_prior) - 1,
            "chains": len(sizes),
            "lexicons": list(map(int, sizes)),
        }

    def as_tokenizer(self) -> Tokenizer:
        """What `dirigram.train` makes of a segmenter that is given as its `tokenizer`."""
        return SegmentingTokenizer(self)

    def __repr__(self) -> str:
        return f"<dirigram segmenter of {self.unit}s, from {len(self._samples)} chains>"

    @cached_property
    def _models(self) -> list[Nested]:
        return [model_of(sample, self._alphabet.size - 1, UNITS[self.unit].has_bigrams) for sample in self._samples]

    def _cut_probabilities(self, batch: Sequence[Sequence[str]]) -> np.ndarray:
        """For the gap after each character of some strings, end to end."""
        if self.unit == "morph":
            batch = [[word] for words in batch for word in words]
        strings = in_blocks(encode(batch, self._alphabet, len(self._length_prior) - 1), _BLOCK)

        def under(model: Nested) -> np.ndarray:
            probabilities = np.zeros(len(strings.gaps))
            add_cut_probabilities(model, empty_lattice(self._length_prior, strings), strings, probabilities)
            return probabilities

        total = sum(parallel_map(under, self._models, int(len(strings.gaps) < _FEW)))
        return np.where(strings.gaps == CUT, 1, np.minimum(total / len(self._models), 1))

    def _parts(self) -> dict[str, Any]:
        samples = [sample._asdict() for sample in self._samples]
        return {"unit": self.unit, "alphabet": self._alphabet.points, "lengths": self._length_prior, "samples": samples}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        alphabet, lengths = Alphabet(parts["alphabet"]), np.array(parts["lengths"], float)
        samples = [Sample(**columns) for columns in parts["samples"]]
        is_prior = lengths.ndim == 1 and 2 <= len(lengths) <= LONGEST + 1 and (np.abs(lengths - 0.5) <= 0.5).all()
        if parts["unit"] not in UNITS or not samples or not is_prior:
            raise ValueError("its settings are not those of a segmenter")
        for sample in samples:
            sample.check(alphabet.size)
        return cls(parts["unit"], alphabet, lengths, samples)


def _checked(text: Any) -> str:
    if not isinstance(text, str):
        raise InputError(f"a segmenter takes strings, not {text!r:.80}")
    utf8(text)
    return text
