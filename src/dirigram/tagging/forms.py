"""A token as the tagger generates it: a folded word, and the case that it is written in."""

from collections.abc import Callable, Sequence
from functools import partial
from unicodedata import is_normalized, normalize

import numpy as np

from dirigram.errors import InputError
from dirigram.runtime.jit import kernel

BOUNDARY_CASE, LOWER, CAPITALISED, UPPER, MIXED, UNCASED = range(CASES := 6)
_LINE_END = ord("\n")
_ZEROS = bytes.maketrans(b"123456789", b"000000000")

composed = partial(normalize, "NFC")


def normal_form(known: Sequence[str]) -> Callable[[str], str]:
    """What makes text match a model's words. Training composes them, but a file of version 0.1.0 may hold any."""
    return composed if is_normalized("NFC", "\n".join(known)) else str


def _case(form: str) -> int:
    if form[0].isupper():
        return UPPER if len(form) > 1 and form.isupper() else CAPITALISED
    return UNCASED if form.lower() == form else UPPER if form.isupper() else MIXED


@kernel(_nrt=False)
def _find_ends(blob: np.ndarray, offsets: np.ndarray) -> bool:
    """Set `offsets[1:]` to the ends of the lines. False if there are more lines than that, or one is empty."""
    count = 0
    for place in range(len(blob)):
        if count + 1 == len(offsets):
            return False
        offsets[count + 1] = place + 1  # without a branch: the line's last byte writes last
        count += blob[place] == _LINE_END
    shortest = 2
    for line in range(count):
        shortest = min(shortest, offsets[line + 1] - offsets[line])
    return shortest == 2


def packed(forms: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of the forms, each with a line end, and the offset of each, as a `WordTable` takes them."""
    try:
        blob = np.frombuffer("\n".join([*forms, ""]).encode(errors="surrogatepass"), np.uint8)
    except TypeError:
        token = next(form for form in forms if not isinstance(form, str))
        raise InputError(f"a word is a str, not {type(token).__name__}: {token!r:.60}") from None
    offsets = np.zeros(len(forms) + 1, np.int64)
    if not _find_ends(blob, offsets):
        token = next(form for form in forms if not form or "\n" in form)
        raise InputError(f"the word {token!r:.60} " + ("holds a line break" if token else "is empty"))
    return blob, offsets


def fold(forms: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The forms in lower case with 0 for every digit, and the case of each. They must be fit to be `packed`."""
    text = "\n".join([*forms, ""]).replace("İ", "I").lower()  # "İ" has two characters in lower case
    words = text.encode(errors="surrogatepass").translate(_ZEROS).decode(errors="surrogatepass").split("\n")
    return words[:-1], np.array([LOWER if form.islower() else _case(form) for form in forms], np.int64)
