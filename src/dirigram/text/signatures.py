"""Files that are given in the wrong place, known by their first bytes so that the refusal can name them."""

import re

from dirigram.errors import InputError

HEAD_BYTES = 1 << 14

_AS_TEXT = "to build on a model, use --prior (prior= in Python) or mix"
_UNPACK = "unpack it first"

_BINARY = {
    rb"\x89DGM\r?\n": "a dirigram model, not text; it loads only uncompressed, and not from a pipe",
    rb"mmap lm http://kheafield": "a KenLM binary model, which is read only as a model, from a plain file",
    rb"Trie Language Model(?s:.{0,24})\0|(?s:.{4})Darpa Trigram LM\0": (
        "a Sphinx binary model; make an ARPA file of it with sphinx_lm_convert"
    ),
    rb"Q?blmtI? +\d": "an IRSTLM binary model; make an ARPA file of it with compile-lm --text=yes",
    rb"(?:\xef\xbb\xbf)?\s*[iq]ARPA(?: +\d+)*[ \r]*\n": (
        "in IRSTLM's iARPA or qARPA format, whose numbers are not those of ARPA; "
        "make an ARPA file of it with compile-lm --text=yes"
    ),
    rb"SRILM_BINARY_": "an SRILM binary file; make an ARPA file of it with ngram -write-lm",
    rb"\xd6\xfd\xb2\x7e": "an OpenFst file; give the ARPA file that it was built from",
    rb"PK\x03\x04": "a zip archive or an Office document; unpack it, or save it as plain text",
    rb"(?s:.{257})ustar[\0 ][0 ][0\0]": f"a tar archive; {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a": f"a 7z or RAR archive; {_UNPACK}",
    rb"\x04\x22\x4d\x18|\x5d\0\0[\0\x80]|LZIP\x01|\x1f\x9d": f"compressed with lz4, lzma, lzip or compress; {_UNPACK}",
    rb"\x1f\x8b\x08|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY": f"compressed twice; {_UNPACK}",
    rb"PAR1\x15|ARROW1\0": "a Parquet or Arrow table; as text, give the file itself, uncompressed and not piped",
    rb"%PDF-\d|\{\\rtf1": "a PDF or RTF document; save it as plain text",
    rb"version https://git-lfs\S+\s+oid ": "a Git LFS pointer; fetch the file itself with git lfs pull",
}

_STRUCTURED = {
    rb"(?m)^<s>\t\d+\n(?:.+\t\d+\n){2}": "a count file, not text; use --from-counts, or Counts.read in Python",
    rb"(?m)^[ \t]*\\data\\\s+ngram +1 *=": f"an ARPA model, not text; {_AS_TEXT}",
    rb"\A\s*(?:#.*\n)*1(?:-\d+)?(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}\n": (
        "CoNLL-U, not text; give it to `dirigram tagger`, or write each sentence's words on one line"
    ),
    rb"\A\s*\( ?(?:ROOT|TOP|S)?\s*(?:\([A-Z][^\s()]*\s+)+[^\s()]+\)[\s)]*\([A-Z.,]": (
        "a file of bracketed trees, not text; give it to `dirigram parser`, or write each sentence's words on one line"
    ),
}


def refuse_other_formats(name: str, head: bytes) -> None:
    """Refuse a file that starts with `head` if it is neither text nor ARPA."""
    for pattern, description in _BINARY.items():
        if re.match(pattern, head):
            raise InputError(f"{name} is {description}")


def refuse_structured_text(name: str, head: bytes) -> None:
    """Refuse a file whose lines are text, but not sentences."""
    for pattern, description in _STRUCTURED.items():
        if re.search(pattern, head[:HEAD_BYTES]):
            raise InputError(f"{name} is {description}")
