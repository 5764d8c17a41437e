"""Pruning beside count cut-offs, and the time and memory of pruning and mixing beside `build_binary`.

`--corpus` is the text that is timed.
"""

from functools import partial

from harness import (
    SCRATCH,
    THREADS,
    Timing,
    build_binary,
    corpus,
    dirigram,
    header,
    interleaved,
    lmplz,
    parse_options,
    ratio,
    row,
)

import dirigram as dg

CUTOFFS = [0, 1, 2]
ARPA, FIRST, SECOND, RESULT = (SCRATCH / name for name in ("model.arpa", "first.dgm", "second.dgm", "result.dgm"))


def perplexities(name):
    """Each pruned model has the size and the smoothing of the model with cut-offs that it is compared with."""
    train, test = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    lmplz(train, ARPA, "--prune", *CUTOFFS)
    for label, options in ("kneser-ney", {"smoothing": "kneser-ney"}), ("default", {}):
        cut = dg.load(ARPA) if options else dg.train(train, cutoffs=CUTOFFS)
        size, whole = sum(cut.info()["ngrams"]), dg.train(train, counts=False, **options)
        figures = [model.evaluate(test).perplexity_known for model in (whole, cut, whole.pruned(size=size))]
        kept = f"{size:,} of {sum(whole.info()['ngrams']):,}"
        row(name, label, kept, *figures, f"{figures[2] / figures[1] - 1:+.1%}")


def speed(name, repeats):
    train, backwards = corpus(f"{name}/train.txt"), SCRATCH / "backwards.txt"
    size = sum(dg.train(train, smoothing="kneser-ney", cutoffs=CUTOFFS).info()["ngrams"])
    dirigram("train", train, output=FIRST)
    # The same text with each line reversed gives a model as large that shares few n-grams: the hard case for mixing.
    backwards.write_bytes(b"\n".join(b" ".join(line.split()[::-1]) for line in train.read_bytes().split(b"\n")))
    dirigram("train", backwards, "--smoothing", "kneser-ney", output=SECOND)
    dirigram("convert", FIRST, output=ARPA)
    small = dg.train(["a b c", "a b"], 3)
    dg.mix([small, small]).pruned(1e-3).save(RESULT)  # compiles the kernels

    reading, mixing, pruning = interleaved(
        partial(build_binary, ARPA, SCRATCH / "first.binary"),
        partial(dirigram, "mix", FIRST, SECOND, output=RESULT),
        partial(dirigram, "prune", FIRST, "--size", size, output=RESULT),
        repeats=repeats,
    )
    theirs = Timing([each.seconds for each in reading], 1)
    sides = "build_binary reading one (threads)", "dirigram (threads)"
    header("Job", *sides, "Ratio (range)", "Peak memory over the inputs' size", "Target")
    for job, runs, inputs in ("mix two 5-gram models", mixing, [FIRST, SECOND]), ("prune one", pruning, [FIRST]):
        ours = Timing([each.seconds for each in runs], THREADS)
        memory = max(each.peak_bytes for each in runs) / sum(path.stat().st_size for path in inputs)
        row(job, theirs, ours, ratio(theirs, ours), f"{memory:.2f}x", "faster, and at most 3x")


if __name__ == "__main__":
    options = parse_options(__doc__, ("speed", "perplexity"), "books")
    if "speed" in options.sections:
        speed(options.corpus, options.repeats)
    if "perplexity" in options.sections:
        header("Text", "Smoothing", "N-grams kept", "Whole", "Cut-offs", "Pruned", "Against cut-offs")
        for name in "ptb", "wikitext2", "europarl_fi":
            perplexities(name)
