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


def budget(name, repeats, memory="500M"):
    """Each job under a budget, beside the same job in memory."""
    train, more = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    dirigram("train", train, output=FIRST)
    dirigram("train", more, output=SECOND)
    dirigram("convert", FIRST, output=ARPA)
    jobs = {
        "prune to 2M n-grams, compact": ("prune", FIRST, "--size", 2_000_000, "--compact"),
        "compact whole": ("convert", FIRST, "--compact"),
        "ARPA to .dgm": ("convert", ARPA),
        "mix, as the second model": ("mix", SECOND, FIRST),
        "update": ("update", FIRST, more),
    }
    header("Job", "In memory (threads)", f"Under {memory} (threads)", "Slower by (range)", "Peak in memory", "Peak")
    for job, command in jobs.items():
        sides = (partial(dirigram, *command, *flags, output=RESULT) for flags in ((), ("--memory", memory)))
        runs = interleaved(*sides, repeats=repeats)
        free, bound = (Timing([each.seconds for each in side], THREADS) for side in runs)
        peaks = (f"{max(each.peak_bytes for each in side) / 1e6:,.0f} MB" for side in runs)
        row(job, free, bound, ratio(bound, free), *peaks)


if __name__ == "__main__":
    options = parse_options(__doc__, ("speed", "budget", "perplexity"), "books")
    if "speed" in options.sections:
        speed(options.corpus, options.repeats)
    if "budget" in options.sections:
        budget(options.corpus, options.repeats)
    if "perplexity" in options.sections:
        header("Text", "Smoothing", "N-grams kept", "Whole", "Cut-offs", "Pruned", "Against cut-offs")
        for name in "ptb", "wikitext2", "europarl_fi":
            perplexities(name)
