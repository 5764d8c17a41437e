"""KenLM's `build_binary`."""

import sys
from argparse import Namespace
from dataclasses import replace

from dirigram.cli.shims.flags import Flags
from dirigram.errors import InputError
from dirigram.formats.atomic import check_destination
from dirigram.formats.kenlm.style import kenlm_style
from dirigram.formats.kenlm.writer import write_kenlm
from dirigram.formats.overwriting import check_not_input
from dirigram.ids import UNK
from dirigram.lm.exact_start import load_with_start, with_unigram
from dirigram.lm.needs import plain, warn_of_tokenizer
from dirigram.tables.kenlm.layout import REST_PROBING, Layout

_ABSENT_UNK = -100


def _flags() -> Flags:
    flags = Flags("build_binary", description="Write a KenLM binary file or, without its name, show the sizes.")
    flags.add_argument("files", nargs="+", metavar="[probing|trie] input.arpa [output]")
    flags.add_argument("-u", type=float, default=_ABSENT_UNK, help="log10 P(<unk>), if the ARPA file has none [-100]")
    flags.add_argument("-v", action="store_true", help="leave the words out")
    flags.add_argument("-p", type=float, default=1.5, help="buckets for each n-gram of a probing file [1.5]")
    flags.add_argument("-q", type=int, help="the bits of a probability in a trie")
    flags.add_argument("-b", type=int, help="the bits of a back-off [as -q]")
    flags.add_argument("-a", type=int, help="the most bits of a trie's pointers to compress")
    flags.add_argument("-i", action="store_true", help="a positive log probability is refused even so")
    flags.ignore("-s", action="store_true")
    flags.ignore("-w", "-T", "-S")
    return flags


def _style(options: Namespace, structure: str, logp_bits: int | None, top_bits: int | None) -> Layout:
    bits = None if logp_bits is None else (logp_bits, logp_bits if options.b is None else options.b)
    style = kenlm_style("array-trie" if structure == "trie" and top_bits is not None else structure, bits)
    top_bits = top_bits if style.is_trie else 0
    return replace(style, multiplier=options.p, has_strings=not options.v, most_top_bits=top_bits or 0)


def _estimate(options: Namespace, counts: list[int]) -> str:
    bits, top_bits, probing = (
        options.q or 8,
        22 if options.a is None else options.a,
        _style(options, "probing", None, 0),
    )
    quantised, pointers = f"-q {bits} -b {options.b or bits}", "array pointer compression"
    styles = {
        f"assuming -p {options.p:g}": probing,
        f"assuming -r models -p {options.p:g}": replace(probing, kind=REST_PROBING),
        "without quantization": _style(options, "trie", None, None),
        f"assuming {quantised} quantization ": _style(options, "trie", bits, None),
        f"assuming -a {top_bits} {pointers}": _style(options, "trie", None, top_bits),
        f"assuming -a {top_bits} {quantised} {pointers} and quantization": _style(options, "trie", bits, top_bits),
    }
    layouts = [replace(style, counts=(*counts, 0)[: max(len(counts), 2)]) for style in styles.values()]
    sizes = [layout.end - len(layout.header()) for layout in layouts]
    power = sum(min(sizes) >= 10 << 10 * power for power in (1, 2, 3))
    width = max(len(str(max(sizes) >> 10 * power)), 2)
    rows = [
        f"{'trie' if layout.is_trie else 'probing':8}{size >> 10 * power:{width}} {remark}\n"
        for layout, size, remark in zip(layouts, sizes, styles, strict=True)
    ]
    return f"Memory estimate for binary LM:\ntype    {' kMG'[power] + 'B':>{width}}\n" + "".join(rows)


def main(arguments: list[str]) -> None:
    if any(argument.startswith("-r") for argument in arguments):
        _flags().refuse("-r", "rest costs change no sentence's score, so leave it out")
    options = (flags := _flags()).parse(arguments)
    structure, *files = options.files if len(options.files) == 3 else ["probing", *options.files]
    if structure not in ("probing", "trie") or len(files) > 2:
        flags.error("the arguments are [probing|trie] input.arpa [output]")
    if options.q is None and options.b is not None:
        flags.error("-b needs -q")
    if options.q is not None and structure == "probing" and len(files) > 1:
        flags.error("only a trie can be quantised: put `trie` before the file names")
    if not (1 < options.p <= 1000 and 0 <= (options.a or 0) <= 255 and options.u <= 0):
        flags.error("-p must be above 1 and at most 1000, -a from 0 to 255, and -u at most 0")
    if len(files) > 1:
        style = _style(options, structure, options.q, options.a)
        check_not_input(files[1], files[:1])
        check_destination(files[1])
    try:
        parts = load_with_start(files[0])
    except InputError as error:
        if options.i and "is positive" in str(error):
            flags.refuse("-i", str(error))
        raise
    if len(files) == 1:
        print(_estimate(options, parts.backoff.table.sizes), end="", file=sys.stderr)
        return
    table = plain(parts, "a KenLM file").table
    if options.u != _ABSENT_UNK == table.listed("-u").logp[UNK]:
        table = with_unigram(table, UNK, options.u)
    write_kenlm(files[1], parts.words, table, style)
    warn_of_tokenizer(parts, "a KenLM file", files[1])
    print("SUCCESS", file=sys.stderr)
