"""SRILM's `ngram`."""

from argparse import SUPPRESS, Namespace
from collections.abc import Iterator

import numpy as np

from dirigram.checks import whole_number
from dirigram.cli.output import write
from dirigram.cli.shims.flags import SrilmFlags
from dirigram.formats.arpa import write_arpa
from dirigram.formats.atomic import check_destination
from dirigram.formats.endings import is_dgm
from dirigram.formats.overwriting import check_not_input
from dirigram.ids import BOS, EOS, NEVER, UNK
from dirigram.lm.evaluation import perplexity_of
from dirigram.lm.loading import load_language_model
from dirigram.lm.mixing import mix
from dirigram.lm.model import LanguageModel
from dirigram.lm.needs import plain, warn_of_tokenizer
from dirigram.text.blocks import without_blank
from dirigram.text.files import clean_lines, read_chunks
from dirigram.text.vocabulary import as_written
from dirigram.text.word_lists import read_word_list

_FURTHER = range(2, 10)  # the numbers in the flags of the third model and later ones
_ZERO = NEVER / 2  # below this a score holds ARPA's -99, which stands for 0


def _flags() -> SrilmFlags:
    flags = SrilmFlags("ngram", "Mix, prune, write and evaluate models.")
    flags.add_argument("-lm", required=True, help="the model")
    flags.add_argument("-mix-lm", help="a model to mix in")
    flags.add_argument("-lambda", type=float, default=0.5, dest="weight", help="the weight of -lm in a mixture [0.5]")
    for number in _FURTHER:
        flags.add_argument(f"-mix-lm{number}", help="a further model; up to 9" if number == 2 else SUPPRESS)
        flags.add_argument(
            f"-mix-lambda{number}", type=float, default=0, help="its weight" if number == 2 else SUPPRESS
        )
    flags.add_argument("-prune", type=float, help="drop the n-grams that change perplexity by less than this share")
    flags.add_argument("-write-lm", help="write the model, as ARPA")
    flags.add_argument("-ppl", help="evaluate this text")
    flags.add_argument("-vocab", help="words that are no OOVs to -ppl; those that the model lacks are zeroprobs")
    flags.add_argument("-debug", type=int, choices=range(3), default=0, help="1 shows each sentence, 2 each word")
    return flags


def _model(options: Namespace) -> LanguageModel:
    def load(path: str) -> LanguageModel:
        lm = load_language_model(path)
        return lm.pruned(order=options.order) if lm.order > options.order else lm

    lm = load(options.lm)
    further = [(getattr(options, f"mix_lm{n}"), getattr(options, f"mix_lambda{n}")) for n in _FURTHER]
    further = [(path, weight) for path, weight in further if path]
    if options.mix_lm:
        further.insert(0, (options.mix_lm, round(1 - options.weight - sum(weight for _, weight in further), 12)))
    if further:
        lm = mix([lm, *(load(path) for path, _ in further)], [options.weight, *(weight for _, weight in further)])
    return lm.pruned(threshold=options.prune) if options.prune else lm


def _summary(sums: np.ndarray) -> str:
    sentences, words, oovs, zeros, logp = *map(int, sums[:4]), sums[4]
    counts = words - oovs - zeros + sentences, words - oovs - zeros
    with_ends, without = (f"{perplexity_of(logp, count):.7g}" if count > 0 else "undefined" for count in counts)
    return (
        f"{sentences} sentences, {words} words, {oovs} OOVs\n"
        f"{zeros} zeroprobs, logprob= {logp:.7g} ppl= {with_ends} ppl1= {without}\n"
    )


def _details(words: list[str], shown: list[str], logp: np.ndarray, length: np.ndarray, debug: int) -> Iterator[str]:
    """One sentence with its markers. A length of 0 stands for an OOV."""
    yield " ".join(words[1:-1]) + "\n"
    for i in range(1, len(words) if debug > 1 else 0):
        context, source = shown[i - 1] + (" ..." if i > 1 else " "), f"{length[i]}gram" if length[i] else "OOV"
        yield f"\tp( {shown[i]} | {context}) \t= [{source}] {10 ** logp[i]:.7g} [ {logp[i]:.7g} ]\n"


def _evaluate(lm: LanguageModel, options: Namespace) -> None:
    """OOVs and words of probability 0 are counted, and left out of the perplexity."""
    listed = set(read_word_list(options.vocab, "utf-8")) - {"<unk>"} if options.vocab else set()
    total = np.zeros(5)
    for chunk in read_chunks(options.ppl, "utf-8"):
        data = lm.tokenizer.separate(clean_lines(chunk))
        seen, written = as_written(data)
        written = without_blank(written)
        known = lm.words.find(seen)
        scores, length = lm.parts.score(ids := known[written], data)
        is_lacking = ((known == UNK) & np.array([word in listed for word in seen.words]))[written]
        is_oov = (ids == UNK) & ~is_lacking & ((scores < _ZERO) | (not options.unk))
        is_zero = ~is_oov & (is_lacking | (scores < _ZERO))
        columns = np.stack([ids == EOS, ids > EOS, is_oov, is_zero, np.where(is_oov | is_zero, 0, scores)], dtype=float)
        total += columns.sum(axis=1)
        starts = [*np.flatnonzero(ids == BOS), len(ids)] if options.debug else []
        logp, length = np.where(is_oov | is_zero, -np.inf, scores.astype(float)), length * ~is_oov
        for part in map(slice, starts, starts[1:]):
            words = [seen.words[word] for word in written[part]]
            shown = np.where((ids[part] == UNK) & ~is_lacking[part], "<unk>", np.array(words, object)).tolist()
            lines = _details(words, shown, logp[part], length[part], options.debug)
            write("".join(lines) + _summary(columns[:, part].sum(axis=1)) + "\n")
    write(f"file {options.ppl}: {_summary(total)}")


def main(arguments: list[str]) -> None:
    options = _flags().parse(arguments)
    whole_number("-order", options.order, 1)
    if options.write_lm:
        whole = options.lm if is_dgm(options.write_lm) else None  # ARPA may only replace ARPA
        check_not_input(options.write_lm, filter(None, (options.ppl, options.vocab, whole)))
        check_destination(options.write_lm)
    lm = _model(options)
    if options.write_lm:
        write_arpa(options.write_lm, lm.words, plain(lm.parts, "-write-lm").table.listed("-write-lm"))
        warn_of_tokenizer(lm.parts, "ARPA", options.write_lm)
    if options.ppl:
        _evaluate(lm, options)
