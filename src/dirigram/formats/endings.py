"""The format in which a language model is saved, by the ending of its name."""

import os

from dirigram.errors import InputError

ARPA_ENDINGS = tuple(kind + packed for packed in ("", ".gz", ".bz2", ".xz", ".zst") for kind in (".arpa", ".lm"))


def is_arpa_name(path: str | os.PathLike[str]) -> bool:
    """Whether a model saved under this name is ARPA, as on standard output, or `.dgm`. Any other name is refused."""
    name = os.fspath(path).lower()
    if name != "-" and not name.endswith((".dgm", *ARPA_ENDINGS)):
        raise InputError(f"cannot tell the format of {os.fspath(path)!r}: end the name in .dgm, .arpa or .arpa.gz")
    return not name.endswith(".dgm")
