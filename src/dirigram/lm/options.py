"""The options of `train`, checked before any text is read."""

import os
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from dirigram.checks import in_order, whole_number
from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.lm.checks import check_least_concentration
from dirigram.smoothing.baselines import BASELINES, AddK, Baseline
from dirigram.text.blocks import Piece
from dirigram.text.sentences import token_string
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary
from dirigram.text.word_lists import check_overlap, listed_vocabulary, read_word_list

VocabularySpec = int | str | os.PathLike[str] | Iterable[str] | None
VALIDATION_BYTES = 16 * 10**6  # many times what any fit uses


def check_concentration(concentration: Any, order: int, smoothing: str) -> tuple[float, ...] | None:
    if concentration is None:
        return None
    if smoothing != "dirichlet":
        raise InputError(f'a concentration is for smoothing="dirichlet" (--smoothing dirichlet), not {smoothing}')
    values = in_order("concentrations", concentration)
    if len(values) not in (1, order):
        raise InputError(f"give one concentration, or {order} (one for each order, unigrams first), not {len(values)}")
    if not all(isinstance(value, Real) and float(value) > 0 for value in values):
        raise InputError(f"a concentration must be a positive number or infinity, not {concentration!r}")
    check_least_concentration(values)
    return tuple(map(float, values * (order // len(values))))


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
