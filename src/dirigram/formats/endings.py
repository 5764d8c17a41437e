"""The format in which a language model is saved, by the ending of its name."""

import os

from dirigram.errors import InputError

DGM, ARPA, KENLM = ".dgm", "ARPA", "a KenLM file"  # as messages name them
ARPA_ENDINGS = tuple(kind + packed for packed in ("", ".gz", ".bz2", ".xz", ".zst") for kind in (".arpa", ".lm"))
KENLM_ENDINGS = ".bin", ".binary", ".klm"
LANGUAGE_MODEL_ENDINGS = (".dgm", ".arpa", *KENLM_ENDINGS, *ARPA_ENDINGS)


def is_dgm(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(DGM)


def format_named(path: str | os.PathLike[str]) -> str:
    """The format of a model saved under this name. Standard output gets ARPA, and an unknown ending is refused."""
    name = os.fspath(path).lower()
    if is_dgm(name):
        return DGM
    if name.endswith(KENLM_ENDINGS):
        return KENLM
    if name != "-" and not name.endswith(ARPA_ENDINGS):
        raise InputError(
            f"cannot tell the format of {os.fspath(path)!r}: end the name in .dgm, .arpa, .arpa.gz or .bin"
        )
    return ARPA


def check_dgm_ending(kind: str, path: str | os.PathLike[str]) -> None:
    """For the kinds of model that no other format holds."""
    if not is_dgm(path):
        raise InputError(f"a {kind} is saved as .dgm, and {os.fspath(path)!r} has another ending")
