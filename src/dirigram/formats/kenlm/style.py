"""The options that choose among KenLM's types of file."""

import os
from collections.abc import Sequence

from dirigram.checks import in_order, whole_number
from dirigram.errors import InputError
from dirigram.formats.endings import KENLM, format_named
from dirigram.tables.kenlm.layout import ARRAY_TRIE, MOST_CODE_BITS, PROBING, TRIE, Layout

Quantize = int | Sequence[int] | None

_STRUCTURES = {"probing": PROBING, "trie": TRIE, "array-trie": ARRAY_TRIE}
_TOP_BITS = 255  # as many as save room


def kenlm_style(structure: str | None = None, quantize: Quantize = None) -> Layout:
    """A layout without its counts. `quantize` is the bits of a probability and, if they differ, of a back-off."""
    if structure not in (None, *_STRUCTURES):
        raise InputError(f"unknown structure {structure!r}: choose {', '.join(_STRUCTURES)}")
    kind = _STRUCTURES[structure or "probing"]
    top_bits = _TOP_BITS if kind == ARRAY_TRIE else 0
    if quantize is None:
        return Layout(kind, (), most_top_bits=top_bits)
    if kind == PROBING:
        raise InputError('only a trie can be quantised: add structure="trie" (--structure trie)')
    if len(bits := in_order("bits", quantize)) not in (1, 2):
        raise InputError(f"quantize takes a number of bits, or two for probabilities and back-offs, not {quantize!r}")
    logp_bits = whole_number("the bits of a probability", bits[0], 1, MOST_CODE_BITS)
    backoff_bits = whole_number("the bits of a back-off", bits[-1], 2, MOST_CODE_BITS)
    return Layout(kind + 1, (), logp_bits=logp_bits, backoff_bits=backoff_bits, most_top_bits=top_bits)


def style_for(path: str | os.PathLike[str] | None, structure: str | None, quantize: Quantize) -> Layout | None:
    """The style that a caller asks for, or None for the default."""
    if structure is None and quantize is None:
        return None
    if path is None or format_named(path) != KENLM:
        raise InputError("structure and quantize are for a KenLM file: end the output's name in .bin")
    return kenlm_style(structure, quantize)
