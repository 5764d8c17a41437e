"""The word lists that fix a model's vocabulary, and the row of totals that a list with counts must not have."""

import math
import re
from collections.abc import Callable, Iterable

from dirigram.errors import InputError
from dirigram.ids import UNK
from dirigram.text.blocks import MAX_TOKEN_BYTES
from dirigram.text.files import FilePath, display_name, read_lines
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import CAPITAL_UNK, Vocabulary

_NUMBER = re.compile(r"-?\d[\d.]*(e-?\d+)?")
_ROW = re.compile(r"\d*[^\d,;][^,;]*[,;]-?\d[\d.]*|\d+[,;][^\d,;]+")  # word,count or id,word
_PHONE = re.compile(r"\D{1,2}\d?|\|")
_KALDI_SYMBOL = re.compile(r"<eps>|#\d+")
_TOTAL = re.compile(r"(?i)(grand )?(total[es]?|totaal|sum|summ[ae]|suma|gesamt(summe|ergebnis)?|итого|合計|总计):?")


def read_word_list(path: FilePath, encoding: str) -> list[str]:
    """The words of a list, or of Kaldi's words.txt. A table is refused: its later columns repeat, as words do not."""
    name = display_name(path)
    rows = {number: row for number, row in enumerate(map(Tokenizer().split, read_lines(path, encoding)), 1) if row}
    if ["<eps>", "0"] in rows.values() and all(len(row) == 2 and row[1].isdecimal() for row in rows.values()):
        rows = {number: row[:1] for number, row in rows.items()}
    words = [word for row in rows.values() for word in row]
    if re.match(r'[{\[]"[^"]+"[:,]', "".join(words[:3])):
        raise InputError(f"{name} is JSON; a vocabulary file has one word on each line")
    numbered = [row for row in rows.values() if _has_number(row)]
    if 2 * len(numbered) > len(rows):
        raise InputError(
            f"{name} has a word and a number on each line, as in {' '.join(numbered[0])!r:.60}; "
            "a vocabulary file holds only words, so remove the column of numbers"
        )
    later = [field for row in rows.values() for field in row[1:]]
    if len(rows) > 1 and later and (len(set(later)) < 0.9 * len(later) or all(map(_PHONE.fullmatch, later))):
        number, row = next(pair for pair in rows.items() if len(pair[1]) > 1)
        raise InputError(
            f"{name}, line {number}: {' '.join(row)!r:.60} looks like a row of a pronunciation lexicon or a table; "
            "a vocabulary file holds only words, so keep the first column, with one word on each line"
        )
    return [word for word in words if not _KALDI_SYMBOL.fullmatch(word)] if "<eps>" in words else words


def _has_number(row: list[str]) -> bool:
    return any(map(_NUMBER.fullmatch, row)) if len(row) == 2 else len(row) == 1 and bool(_ROW.fullmatch(row[0]))


def listed_vocabulary(words: Iterable[str]) -> Vocabulary:
    """The vocabulary of these tokens. `<UNK>` among them is the unknown word, and ARPA files will spell it so."""
    listed = dict.fromkeys(words)
    if len(longest := max(listed, key=lambda word: len(word.encode()), default="").encode()) > MAX_TOKEN_BYTES:
        raise InputError(f"the vocabulary's word {longest[:20].decode(errors='ignore')!r}... is longer than 64 KiB")
    vocabulary = Vocabulary.from_words(word for word in listed if word != CAPITAL_UNK)
    return Vocabulary(vocabulary.blob, vocabulary.offsets, CAPITAL_UNK in listed and "<unk>" not in listed)


def check_overlap(listed: Vocabulary, seen: Vocabulary) -> None:
    """Refuse a vocabulary that would turn the whole text, whose words are `seen`, into `<unk>`."""
    if len(seen) > UNK + 1 and listed.find(seen).max() <= UNK:
        raise InputError(
            f"no word of the text is in the vocabulary: the text has {seen.word(UNK + 1)!r:.60} and the vocabulary "
            f"{listed.word(UNK + 1)!r:.60}; check its case, its columns and the tokenizer"
        )


def check_not_total(label: str, count: float, total: float, rows: int, place: Callable[[], str]) -> None:
    """Refuse a list's row with the largest count if a spreadsheet added it. `total` and `rows` include that row."""
    if rows > 2 and count and _TOTAL.fullmatch(label) and math.isclose(2 * count, total):
        raise InputError(
            f"{place()}: {label!r} has the sum of all the other counts, as a spreadsheet's row of totals does; "
            "remove the line or, if it is a word, divide its count between two lines"
        )
