"""KenLM's `query`."""

import math
import sys
from collections.abc import Iterator
from functools import lru_cache
from io import BufferedIOBase
from typing import Any

import numpy as np

from dirigram.cli.output import write
from dirigram.cli.shims.flags import Flags
from dirigram.ids import UNK
from dirigram.kenlm import Model
from dirigram.lm.evaluation import perplexity_of
from dirigram.tables.kenlm.table import KenlmTable

_LEVELS = "word", "sentence", "summary"


def _flags() -> Flags:
    flags = Flags(
        "query", description="Score standard input. A word is shown as word=id ngram_length log10_probability."
    )
    flags.add_argument("lm_file")
    flags.add_argument("-n", action="store_true", help="add no <s> and </s>")
    flags.add_argument("-v", action="append", choices=_LEVELS, help="what to show; may be repeated [all]")
    flags.ignore("-b", action="store_true")  # each line is answered as soon as it arrives
    flags.ignore("-l", choices=("lazy", "populate", "read", "parallel"))
    return flags


def _shortest(value: Any) -> str:
    """The fewest digits that give the number back, in its own precision."""
    if not np.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if value and not 1e-6 <= abs(value) < 1e21:
        return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return np.format_float_positional(value, trim="-")


def _single(value: float) -> bytes:
    return _shortest(np.float32(value)).encode()


def _line_runs(stream: BufferedIOBase) -> Iterator[list[bytes]]:
    """The lines that have arrived. Their bytes need not be UTF-8."""
    while data := stream.read1(1 << 18):
        yield (data if data.endswith(b"\n") else data + stream.readline()).removesuffix(b"\n").split(b"\n")


def main(arguments: list[str]) -> None:
    options = _flags().parse(arguments)
    levels, wraps, model = options.v or _LEVELS, not options.n, Model(options.lm_file)
    parts, single = model._parts, lru_cache(1 << 18)(_single)
    table = parts.backoff.table
    file_ids = table.file_ids if isinstance(table, KenlmTable) else np.r_[1, 2, 0, UNK + 1 : len(parts.words)]

    @lru_cache(1 << 18)
    def label(word: bytes) -> bytes:
        return b"%s=%d" % (word, file_ids[parts.words.index.get(word.decode(errors="backslashreplace"), UNK)])

    def word_scores(line: bytes) -> Iterator[bytes]:
        words = [*parts.tokenizer.separate(line).split(), b"</s>"]
        for word, (logp, length, _) in zip(words, model.full_scores(line, wraps, wraps), strict=False):
            yield b"%s %d %s\t" % (label(word), length, single(logp) if logp else _single(logp))  # 0 may be -0

    totals, stdin = np.zeros(4), sys.stdin.buffer
    for lines in _line_runs(stdin):  # type: ignore[arg-type]
        sums, shown = [model._sums(line, wraps, wraps) for line in lines], list[bytes]()
        totals += np.sum(sums, axis=0)
        for line, (total, _, _, unknown) in zip(lines, sums, strict=True):
            if "word" in levels:
                shown += word_scores(line)
            if "sentence" in levels:
                shown.append(b"Total: %s OOV: %d\n" % (_single(total), unknown))
        write(b"".join(shown))
    if "summary" in levels:
        logp, tokens, unknown_logp, oovs = list[Any](totals)
        with np.errstate(invalid="ignore", divide="ignore"):
            perplexities = perplexity_of(logp, tokens), perplexity_of(logp - unknown_logp, tokens - oovs)
        including, excluding = map(_shortest, perplexities)
        write(f"Perplexity including OOVs:\t{including}\nPerplexity excluding OOVs:\t{excluding}\n")
        write(f"OOVs:\t{int(oovs)}\nTokens:\t{int(tokens)}\n")
