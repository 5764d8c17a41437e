"""SRILM's `ngram-count`."""

from argparse import Namespace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from dirigram.checks import whole_number
from dirigram.cli.shims.flags import SrilmFlags
from dirigram.formats.arpa import write_arpa
from dirigram.formats.atomic import check_destination
from dirigram.formats.overwriting import check_not_input
from dirigram.ids import MAX_ORDER, NEVER, UNK
from dirigram.lm.counts import Counts
from dirigram.lm.exact_start import with_unigram
from dirigram.lm.train import train
from dirigram.tables.links import suffix_links
from dirigram.tables.logarithms import log10
from dirigram.tables.normalising import normalised, with_own_probabilities
from dirigram.tables.restricting import restrict

_ORDERS = range(1, 10)  # those for which SRILM has flags
_SMOOTHINGS = {"kndiscount": "kneser-ney", "wbdiscount": "witten-bell"}


def _flags() -> SrilmFlags:
    flags = SrilmFlags("ngram-count", "Count n-grams, and estimate a model from the counts.")
    flags.add_argument("-text", help="count this text")
    flags.add_argument("-read", help="add these counts")
    flags.add_argument("-write", help="write the counts")
    flags.add_argument("-lm", help="write a model, as ARPA")
    flags.add_argument("-vocab", help="the model's words")
    for name, meaning in *_SMOOTHINGS.items(), ("interpolate", "interpolate, rather than only back off"):
        flags.add_argument(f"-{name}", action="store_true", help=meaning)
        for order in _ORDERS:
            flags.add_argument(f"-{name}{order}", action="store_true", help="the same, for this order")
    for order in _ORDERS:
        flags.add_argument(f"-gt{order}min", type=int, help="the least count to keep [1 up to bigrams, then 2]")
    flags.add_argument("-gtmin", type=int, help="the same, for all orders")
    flags.ignore("-sort", action="store_true")
    flags.ignore("-debug")
    return flags


def _is_set(flags: SrilmFlags, options: Namespace, name: str, first_order: int = 1) -> bool:
    by_order = {getattr(options, f"{name}{order}", False) for order in range(first_order, options.order + 1)}
    if len(by_order) > 1 and not getattr(options, name):
        flags.refuse(f"-{name} for some orders only")
    return getattr(options, name) or by_order == {True}


def _settings(flags: SrilmFlags, options: Namespace) -> dict[str, Any]:
    """The options of `train`."""
    chosen = [smoothing for name, smoothing in _SMOOTHINGS.items() if _is_set(flags, options, name)]
    if len(chosen) != 1:
        flags.refuse("Good-Turing discounting, which is the default, or two kinds", "give -kndiscount or -wbdiscount")
    least = []
    for order in range(1, options.order + 1):
        choices = getattr(options, f"gt{order}min", None), options.gtmin, 1 if order <= 2 else 2
        least.append(max(next(choice for choice in choices if choice is not None), 1))
    if least != list(accumulate(least, max)):
        flags.refuse(f"-gtNmin that fall from one order to the next, as {least} do", "set them so that they do not")
    return {"smoothing": chosen[0], "cutoffs": [count - 1 for count in least], "vocabulary": options.vocab}


def _write_model(source: Any, options: Namespace, settings: dict[str, Any], interpolates: bool) -> None:
    order = min(options.order, source.order) if isinstance(source, Counts) else options.order
    parts = train(source, order, counts=False, **settings | {"cutoffs": settings["cutoffs"][:order]}).parts
    table = parts.backoff.table.listed("writing ARPA")
    if not interpolates:
        table, own = with_own_probabilities(table, links := suffix_links(table.trie))
        table = normalised(table.trie, log10(np.maximum(own, 0)), links)
    if not options.unk:
        table = restrict(with_unigram(table, UNK, NEVER), np.arange(len(parts.words)), unknown_ngrams=False)
    write_arpa(options.lm, parts.words, table)


def main(arguments: list[str]) -> None:
    options = (flags := _flags()).parse(arguments)
    whole_number("-order", options.order, 1, MAX_ORDER)
    if not (options.text or options.read):
        flags.error("give -text or -read")
    counts_output = options.write or (None if options.lm else "-")
    if counts_output and options.vocab:
        flags.refuse("-vocab together with -write", "write the counts in a run of their own")
    for output in filter(None, (counts_output, options.lm)):
        check_not_input(output, filter(None, (options.text, options.vocab, output == options.lm and options.read)))
        check_destination(output)
    settings = _settings(flags, options) if options.lm else {}
    interpolates = _is_set(flags, options, "interpolate", first_order=2)
    source: Any = options.text and Path(options.text)
    if options.read or counts_output:
        counted = [Counts.from_text(source, options.order)] if source else []
        source = sum(counted + ([Counts.read(options.read, options.order)] if options.read else []))
    if counts_output:
        source.save(counts_output)
    if options.lm:
        _write_model(source, options, settings, interpolates)
