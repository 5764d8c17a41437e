"""The options of `train`, checked before any text is read."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from dirigram.checks import in_order, whole_number
from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.smoothing.baselines import BASELINES, AddK, Baseline
from dirigram.smoothing.sampled.rule import PitmanYor
from dirigram.text.blocks import Piece
from dirigram.text.sentences import token_string
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary
from dirigram.text.word_lists import check_overlap, listed_vocabulary, read_word_list

VocabularySpec = int | str | os.PathLike[str] | Iterable[str] | None
PerOrder = tuple[float, ...] | None  # a hyperparameter for each order, unigrams first, unless it is to be learned
VALIDATION_BYTES = 16 * 10**6  # many times what any fit uses
_LEAST_CONCENTRATION = 1e-30  # a smaller one gives probabilities below 1e-99, which ARPA writes as impossible


def _for_each_order(name: str, given: Any, order: int, accepts: Callable[[float], bool], wanted: str) -> PerOrder:
    """A hyperparameter that is given once, or once for each order."""
    if given is None:
        return None
    values = in_order(f"{name}s", given)
    if len(values) not in (1, order):
        raise InputError(f"give one {name}, or {order} (one for each order, unigrams first), not {len(values)}")
    if not all(isinstance(value, Real) and accepts(float(value)) for value in values):
        raise InputError(f"a {name} must be {wanted}, not {given!r:.80}")
    return tuple(map(float, values * (order // len(values))))


def check_concentration(concentration: Any, order: int, smoothing: str) -> PerOrder:
    """Those of "dirichlet". `check_sampling` takes those of "pitman-yor"."""
    if concentration is None or smoothing == PitmanYor.name:
        return None
    if smoothing != "dirichlet":
        raise InputError(f'a concentration is for smoothing="dirichlet" (--smoothing dirichlet), not {smoothing}')
    values = _for_each_order("concentration", concentration, order, lambda a: a > 0, "a positive number or infinity")
    if values and min(values) < _LEAST_CONCENTRATION:
        raise InputError(f"a concentration must be at least {_LEAST_CONCENTRATION}, not {min(values)}")
    return values


def check_sampling(
    smoothing: str, order: int, conflicts: Mapping[str, Any], concentration: Any, **options: Any
) -> PitmanYor | None:
    """The rule to sample, or None for another smoothing. `options` are `sweeps`, `seed` and `discount`, or None."""
    given = {name: value for name, value in options.items() if value is not None}
    if smoothing != PitmanYor.name:
        for name in given:
            raise InputError(f'{name}= (--{name}) is for smoothing="pitman-yor", and {smoothing} samples nothing')
        return None
    for name, is_used in conflicts.items():
        if is_used:
            raise InputError(f'smoothing="pitman-yor" cannot be combined with {name}; use the default, "learned"')
    return PitmanYor(
        whole_number("the number of sweeps", given.get("sweeps", PitmanYor.sweeps), 1),
        whole_number("the seed", given.get("seed", PitmanYor.seed)),
        _for_each_order(
            "discount", options["discount"], order, lambda d: 0 <= d < 1, "a number at least 0 and below 1"
        ),
        _for_each_order(
            "concentration", concentration, order, lambda a: 1e-30 <= a < 1e30, "a number from 1e-30 to 1e30"
        ),
    )


def check_baseline(smoothing: str, k: Any, eos: Any, unk: Any) -> Baseline | None:
    """The rule, if the smoothing is a textbook baseline."""
    if k is not None and smoothing != AddK.name:
        raise InputError(f'k is for smoothing="add-k" (--smoothing add-k), not {smoothing}')
    if k is not None and not (isinstance(k, Real) and 1e-30 <= float(k) <= 1e20):
        raise InputError(f'k must be a positive number, from 1e-30 to 1e20, not {k!r}; for 0 use smoothing="mle"')
    if smoothing in BASELINES:
        return BASELINES[smoothing](bool(eos), bool(unk), **{} if k is None else {"k": float(k)})
    if not (eos and unk):
        raise InputError(
            f"eos=False and unk=False (--no-eos, --no-unk) are for the textbook smoothings ({', '.join(BASELINES)}), "
            f"not {smoothing}"
        )
    return None


def check_cutoffs(cutoffs: Sequence[int] | int | None, order: int) -> list[int] | None:
    """As in `lmplz --prune`, the last cut-off also holds for the higher orders."""
    if cutoffs is None:
        return None
    values = [whole_number("a cut-off", value) for value in in_order("cut-offs", cutoffs)]
    if len(values) > order:
        raise InputError(f"there are {len(values)} cut-offs for a model of order {order}")
    if values != sorted(values):
        raise InputError(f"cut-offs may not fall from one order to the next, as {values} do")
    return values + values[-1:] * (order - len(values)) if any(values) else None


def check_vocabulary(vocabulary: VocabularySpec, tokenizer: Tokenizer, encoding: str) -> Vocabulary | int | None:
    """A size, or the words of a list or of a file."""
    if vocabulary is None:
        return None
    if isinstance(vocabulary, str | os.PathLike):
        vocabulary = read_word_list(vocabulary, encoding)
    if isinstance(vocabulary, Integral) or not isinstance(vocabulary, Iterable):
        return whole_number("a vocabulary size", vocabulary, 1)
    if isinstance(vocabulary, set | frozenset):  # their order differs from run to run
        vocabulary = sorted(vocabulary)
    words = listed_vocabulary(token_string(word, tokenizer) for word in vocabulary)
    if len(words) == UNK + 1:
        raise InputError("the vocabulary lists no words")
    return words


def fix_vocabulary(words: Vocabulary, corpus: Any, vocabulary: Vocabulary | int) -> tuple[Vocabulary, Any]:
    """Turn all other words of a `Corpus` or a `CountList` into <unk>.

    A size keeps the most frequent words; ties go to the one seen first.
    """
    if isinstance(vocabulary, int):
        frequent = np.argsort(-corpus.counts[UNK + 1 :], kind="stable")[:vocabulary] + UNK + 1
        vocabulary = words.select(np.concatenate([np.arange(UNK + 1), np.sort(frequent)]))
    check_overlap(vocabulary, words)
    return vocabulary, corpus.mapped(vocabulary.find(words), len(vocabulary))


def read_validation(pieces: Iterable[Piece]) -> bytes:
    """The tokenised text, up to the line that passes `VALIDATION_BYTES`, so that memory stays bounded."""
    text = bytearray()
    for piece in pieces:
        text += piece.read().data
        if len(text) > VALIDATION_BYTES:
            return bytes(text[: text.index(b"\n", VALIDATION_BYTES) + 1])
    return bytes(text)
