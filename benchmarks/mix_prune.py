"""Pruning beside `lmplz --prune`, and the time and memory of pruning and mixing beside `build_binary`.

Usage: python benchmarks/mix_prune.py [CORPUS]
"""

import sys

from harness import DIRIGRAM, SCRATCH, build_binary, corpus, duration, header, lmplz, row, run

import dirigram as dg


def main(name="books"):
    train, test = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    first, second, arpa, result = (SCRATCH / file for file in ("first.dgm", "second.dgm", "cut.arpa", "result.dgm"))
    lmplz(train, arpa, "--prune", 0, 1, 2)
    cut = dg.load(arpa)
    size = sum(cut.info()["ngrams"])
    run(DIRIGRAM, "train", train, "-o", first)
    # The same text with each line reversed gives a model as large that shares few n-grams: the hard case for mixing.
    backwards = SCRATCH / "backwards.txt"
    backwards.write_bytes(b"\n".join(b" ".join(line.split()[::-1]) for line in train.read_bytes().split(b"\n")))
    run(DIRIGRAM, "train", backwards, "-o", second, "--smoothing", "kneser-ney")
    run(DIRIGRAM, "convert", first, "-o", arpa)
    reading = build_binary(arpa, SCRATCH / "first.binary").seconds

    small = dg.train(["a b c", "a b"], 3)
    dg.mix([small, small]).pruned(1e-3).save(result)  # compiles the kernels
    mixing = run(DIRIGRAM, "mix", first, second, "-o", result)
    pruning = run(DIRIGRAM, "prune", first, "--size", size, "-o", result)

    header("Job", "Time", "build_binary reading one", "Peak memory over the inputs' size", "Target")
    for job, done, inputs in ("mix two 5-gram models", mixing, [first, second]), ("prune one", pruning, [first]):
        memory = done.peak_bytes / sum(path.stat().st_size for path in inputs)
        row(job, duration(done.seconds), duration(reading), f"{memory:.2f}x", "faster, and at most 3x")

    header("Model", "N-grams", "Test perplexity", "Against lmplz", "Target")
    theirs = cut.evaluate(test).perplexity_known
    models = [("lmplz --prune 0 1 2", cut, ""), ("pruned", dg.load(result), "-5%"), ("unpruned", dg.load(first), "")]
    for label, model, target in models:
        perplexity = model.evaluate(test).perplexity_known
        row(label, f"{sum(model.info()['ngrams']):,}", perplexity, f"{perplexity / theirs - 1:+.1%}", target)


if __name__ == "__main__":
    main(*sys.argv[1:])
