"""Compact files beside KenLM's smallest, `build_binary -a 22 -q 8 -b 8 trie`: size, perplexity and speed."""

import subprocess
import sys
import warnings
from functools import partial
from statistics import median

import kenlm
from harness import (
    SCRATCH,
    THREADS,
    compare,
    comparison_header,
    corpus,
    dirigram,
    duration,
    header,
    parse_options,
    peer,
    race,
    row,
    run,
    text_lines,
)

import dirigram as dg

MODEL, ARPA, COMPACT, TRIE = (SCRATCH / name for name in ("model.dgm", "model.arpa", "compact.dgm", "trie.bin"))
OPENING = """import sys, time, dirigram as dg, dirigram.lm.model, dirigram.tables.trie, dirigram.tables.compact.table
load, start = dg.load, time.perf_counter()
load(sys.argv[1], verify=sys.argv[2] == "True")
print(time.perf_counter() - start)"""


def quantised_trie(arpa, trie):
    return run(peer("build_binary"), "-a", 22, "-q", 8, "-b", 8, "-T", SCRATCH / "sorting", "trie", arpa, trie)


def size_header():
    sizes = "N-grams", "KenLM, bytes for each", "Compact, bytes for each", "Ratio"
    header("Model", *sizes, "Exact perplexity", "Compact, renormalised")


def size_row(label, exact, compact, trie, test):
    small, count = dg.load(compact), sum(exact.info()["ngrams"])
    renormalised = small.restricted(len(small.vocabulary))
    before, after = (model.evaluate(test).perplexity for model in (exact, renormalised))
    theirs, ours = trie.stat().st_size / count, compact.stat().st_size / count
    row(label, f"{count:,}", theirs, ours, f"{ours / theirs:.0%}", before, f"{after / before - 1:+.2%}")


def other_sizes(lm, name):
    test = corpus(f"{name}/test.txt")
    characters = dg.train(corpus("wikitext2/train.txt"), 10, tokenizer="chars", counts=False)
    for label, model, text in (
        ("pruned", lm.pruned(size=2_000_000), test),
        ("characters of wikitext2, order 10", characters, corpus("wikitext2/test.txt")),
    ):
        arpa, compact, trie = (SCRATCH / f"other.{ending}" for ending in ("arpa", "dgm", "bin"))
        model.save(compact, compact=True)
        if model.order <= 6:
            model.save(arpa), quantised_trie(arpa, trie)
        else:  # beyond KenLM's default build; our writer gives the same layout
            with warnings.catch_warnings(action="ignore"):
                model.save(trie, structure="array-trie", quantize=8)
        size_row(label, model, compact, trie, text)


def queries(compact, trie, sentences, repeats):
    ours, theirs = dg.load(compact), kenlm.Model(str(trie))
    ours.score_batch(sentences[:1000]), ours.score(sentences[0])

    def loop(model):
        return lambda: list(map(model.score, sentences))

    sides = (loop(theirs), 1), (partial(ours.score_batch, sentences), THREADS), (loop(ours), 1)
    kenlm_loop, batch, single = race(*sides, repeats=repeats, per=len(sentences))
    compare("`score_batch`, for each sentence", kenlm_loop, batch, 4)
    compare("`score` on a new sentence", kenlm_loop, single, 1)


def opening(files, repeats):
    def seconds(path, verify):
        return float(subprocess.check_output([sys.executable, "-c", OPENING, path, str(verify)]))

    header("Opening, after the imports", "`verify=False`", "By default")
    for label, path in files.items():
        row(label, *(duration(median(seconds(path, verify) for _ in range(repeats))) for verify in (False, True)))


if __name__ == "__main__":
    options = parse_options(__doc__, corpus="books")
    dirigram("train", corpus(f"{options.corpus}/train.txt"), output=MODEL)
    dirigram("convert", MODEL, output=ARPA)
    dg.train(["a b c", "a b"], 3, compact=True)  # compiles the kernels

    comparison_header("KenLM's quantised trie", "compact")
    converting = partial(dirigram, "convert", MODEL, "--compact", output=COMPACT)
    making = race((partial(quantised_trie, ARPA, TRIE), 1), (converting, THREADS), repeats=options.repeats)
    compare("making the file, from ARPA or from `.dgm`", *making, 5)
    queries(COMPACT, TRIE, text_lines(options.corpus, "test") + text_lines(options.corpus, "valid"), options.repeats)
    opening({"exact, with counts": MODEL, "compact": COMPACT}, options.repeats)
    size_header()
    size_row("the default", dg.load(MODEL), COMPACT, TRIE, corpus(f"{options.corpus}/test.txt"))
    other_sizes(dg.load(MODEL), options.corpus)
