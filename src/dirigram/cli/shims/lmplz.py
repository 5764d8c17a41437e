"""KenLM's `lmplz`."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import psutil

from dirigram.backoff.recipe import Recipe
from dirigram.checks import whole_number
from dirigram.cli.output import write
from dirigram.cli.shims.flags import Flags, redirected
from dirigram.formats.arpa import write_arpa
from dirigram.formats.atomic import check_destination
from dirigram.formats.overwriting import check_not_input
from dirigram.ids import BOS, EOS, MAX_ORDER, UNK
from dirigram.lm.exact_start import with_unigram
from dirigram.lm.options import check_cutoffs
from dirigram.runtime.limits import available_memory
from dirigram.shards.corpus import Chunk, Corpus, read_corpus
from dirigram.shards.workspace import Workspace, open_workspace
from dirigram.smoothing.kneser_ney import FALLBACK, KneserNey, closed_form_discounts
from dirigram.text.blocks import TextBlock
from dirigram.text.files import clean_lines, count_byte, read_chunks
from dirigram.text.tokenizers import Tokenizer
from dirigram.text.vocabulary import Vocabulary

_SYMBOL = re.compile(rb"<(?<!\S<)(?:/?s|unk)>(?!\S)")
_UNITS = "bKMGTPEZY"
_LEAST_BUDGET = 1 << 30  # lmplz's -S covers only its sorting, and a budget here covers the whole process


def _flags() -> Flags:
    flags = Flags("lmplz", description="Estimate a modified Kneser-Ney model, from standard input to standard output.")
    flags.add_argument("-o", "--order", type=int, required=True)
    flags.add_argument("--text", default="-", help="read this file")
    flags.add_argument("--arpa", default="-", help="write this file")
    flags.add_argument("--prune", type=int, nargs="+", help="for each order, drop the n-grams seen at most this often")
    flags.add_argument("--skip_symbols", action="store_true", help="take <s>, </s> and <unk> for white space")
    flags.add_argument("--discount_fallback", type=float, nargs="*", help="discounts where none can be estimated")
    flags.add_argument("--verbose_header", action="store_true", help="start with comments on the text")
    flags.add_argument("-S", "--memory", help="the most memory to use, such as 8G or 80%%")
    flags.add_argument("-T", "--temp_prefix", help="temporary files go in its folder")
    flags.add_argument("--interpolate_unigrams", nargs="?", const="1", default="1", help="only 1 is supported")
    flags.add_argument("--vocab_pad", type=int, default=0, help="only up to the size of the vocabulary")
    flags.ignore("--minimum_block", "--sort_block", "--block_count", "--vocab_estimate")
    flags.ignore("--renumber", action="store_true")
    return flags


@dataclass(frozen=True)
class _WithFallback(KneserNey):
    fallback: tuple[float, ...] = FALLBACK

    def prepared(self, counts_of_counts: np.ndarray) -> Self:
        estimates = map(closed_form_discounts, counts_of_counts)
        return replace(self, discounts=tuple(self.fallback if each is FALLBACK else each for each in estimates))

    def to_tree(self) -> dict[str, Any]:
        return KneserNey(self.discounts).to_tree()


@dataclass
class _Lines:
    """A piece of text that is plain, whatever it looks like."""

    chunk: Any
    skips_symbols: bool
    line_counts: list[int]  # shared by all pieces
    source = size = 0

    def read(self) -> TextBlock:
        data = clean_lines(self.chunk).replace(b"\0", b" ")
        self.line_counts.append(count_byte(data, "\n"))
        return TextBlock(_SYMBOL.sub(b"", data) if self.skips_symbols else data, np.empty(0, np.int64))


def _read(path: str, skips_symbols: bool, workspace: Workspace) -> tuple[Vocabulary, Corpus]:
    """To lmplz a blank line is an empty sentence. `read_corpus` leaves those out, so they are added at the end."""
    lines: list[int] = []
    words, corpus = read_corpus(
        (_Lines(chunk, skips_symbols, lines) for chunk in read_chunks(path, "utf-8")), workspace
    )
    if blank := sum(lines) - int(corpus.counts[BOS]):
        markers, keep = np.array([BOS, EOS], np.uint32), workspace.store.keep
        counts = corpus.counts + np.bincount(markers, minlength=len(words)) * blank
        corpus = Corpus([*corpus.chunks, Chunk(keep(np.tile(markers, blank)), keep(markers), 0)], counts, workspace)
    return words, corpus


def _budget(flags: Flags, size: str | None) -> int | None:
    if size is None:
        return None
    if not (given := re.fullmatch(rf"(\d+\.?\d*)([%{_UNITS}]?)", size, re.IGNORECASE)):
        flags.error(f"-S takes a size such as 8G or 80%, not {size!r}")
    number, unit = float(given[1]), given[2].upper() or "K"
    wanted = number * (psutil.virtual_memory().total / 100 if unit == "%" else 1024 ** _UNITS.upper().index(unit))
    return budget if (budget := max(int(wanted), _LEAST_BUDGET)) < available_memory() else None


def main(arguments: list[str]) -> None:
    options = (flags := _flags()).parse(arguments)
    order = whole_number("the order", options.order, 1, MAX_ORDER)
    cutoffs = check_cutoffs(options.prune, order)
    if options.interpolate_unigrams.lower() not in ("1", "true", "yes", "on"):
        flags.refuse(f"--interpolate_unigrams {options.interpolate_unigrams}")
    given = options.discount_fallback or FALLBACK
    fallback = (*given, given[-1], given[-1])[:3]
    if len(given) > 3 or not all(0 < discount <= count for count, discount in enumerate(fallback, 1)):
        flags.error("--discount_fallback takes up to three discounts, above 0 and at most 1, 2 and 3")
    check_not_input(options.arpa, [options.text])
    if not os.path.exists(options.arpa):
        check_destination(options.arpa)
    prefix = options.temp_prefix
    folder = prefix if prefix is None or os.path.isdir(prefix) else os.path.dirname(prefix) or "."

    with open_workspace(_budget(flags, options.memory), folder) as workspace:
        words, corpus = _read(options.text, options.skip_symbols, workspace)
        if options.vocab_pad >= len(words):
            flags.refuse(f"--vocab_pad above the size of the vocabulary, {len(words) - 1:,}")
        rule = _WithFallback(fallback=fallback)
        model = Recipe(words, Tokenizer(), order, rule, cutoffs=cutoffs, keep_counts=False).train(corpus)
    table = with_unigram(model.table, BOS, 0)  # as lmplz writes it; the usual wav2vec2 recipe copies this line
    with redirected(options.arpa):
        if options.verbose_header:
            source, tokens = "stdin" if options.text == "-" else options.text, corpus.counts[UNK:].sum()
            write(f"# Input file: {source}\n# Token count: {tokens}\n# Smoothing: Modified Kneser-Ney\n")
        write_arpa("-", model.words, table)
