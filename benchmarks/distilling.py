"""Classes for other programs and for decoders: the perplexity and the time of distilling, and the speed of queries.

`--corpus` is the text that is timed.
"""

import re
from functools import partial
from statistics import mean, median

from harness import (
    PIPELINE,
    SCRATCH,
    THREADS,
    build_binary,
    compare,
    comparison_header,
    corpus,
    dirigram,
    header,
    lmplz,
    parse_options,
    peer,
    race,
    row,
    run,
    text_lines,
    total,
)

import dirigram as dg

CORPORA = "ptb", "wikitext2", "europarl_fi", "books"
ARPA, THEIRS, OURS = (SCRATCH / name for name in ("model.arpa", "theirs.bin", "ours.bin"))
CASES = {  # the options of lmplz, our size as a multiple of its, and the target
    "as many as lmplz": ([], 1, "10%"),
    "three times as many": ([], 3, "13%"),
    "as many as lmplz --prune 0 1 2": (["--prune", 0, 1, 2], 1, "13%"),
}


def by_kenlm(model, text):
    output = run(peer("query"), "-v", "summary", model, stdin=text).output
    return float(re.search(r"excluding OOVs:\s*(\S+)", output)[1])


def gains(name):
    """For each case, KenLM's perplexity and that of our file."""
    train, test = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    model = dg.train(train, classes=True, counts=False)
    for case, (options, multiple, _) in CASES.items():
        if name != "books" or multiple == 1:
            lmplz(train, ARPA, *options)
            with ARPA.open("rb") as file:
                size = sum(map(int, re.findall(rb"ngram \d+=(\d+)", file.read(500))))
            model.distilled(multiple * size).save(OURS)
            yield case, (by_kenlm(ARPA, test), by_kenlm(OURS, test))


def perplexities():
    results = [dict(gains(name)) for name in CORPORA]
    header("N-grams", *CORPORA, "Mean", "Target")
    for case, (*_, target) in CASES.items():
        pairs = [result[case] for result in results if case in result]
        cells = [f"{ours:.1f} ({ours / theirs - 1:+.1%})" for theirs, ours in pairs]
        lower = mean(1 - ours / theirs for theirs, ours in pairs)
        row(case, *cells, *[""] * (len(CORPORA) - len(cells)), f"{lower:.1%}", target)


def training(name, repeats):
    text = corpus(f"{name}/train.txt")
    dirigram("train", corpus("ptb/valid.txt"), "--classes", output=OURS)  # so that no timed run compiles
    estimating, building, ours = race(
        (partial(lmplz, text, ARPA), PIPELINE),
        (partial(build_binary, ARPA, THEIRS), 1),
        (partial(dirigram, "train", text, "--classes", output=OURS), THREADS),
        repeats=repeats,
    )
    comparison_header("lmplz, build_binary")
    compare(f"{name}: text to a distilled KenLM file", total(estimating, building), ours, 1)


def queries(name, model, binary, repeats):
    import kenlm

    theirs, sentences = kenlm.Model(str(binary)), text_lines(name, "test")
    tokenised = [sentence.split() for sentence in sentences[:5000]]

    def step_through():
        step = model.step
        for words in tokenised:
            state = model.start()
            for word in words:
                state = step(state, word)[1]

    def draw():
        return sum(len(sentence.split()) for sentence in model.sample(10_000, seed=0))

    sides = (lambda: list(map(theirs.score, sentences)), 1), (partial(model.score_batch, sentences), THREADS)
    race(*sides, (step_through, 1), repeats=1)  # loads the kernels
    comparison_header("KenLM")
    compare(f"{name}: score_batch with classes", *race(*sides, repeats=repeats), 3)
    header("Job", "dirigram (threads)", "Target")
    row("step with classes", *race((step_through, 1), repeats=repeats, per=sum(map(len, tokenised))), "2 µs")
    (drawing,) = race((draw, 1), repeats=repeats, per=draw())
    row("sampling with classes", f"{1 / median(drawing.seconds):,.0f} words/s (1)", "200,000")


if __name__ == "__main__":
    options = parse_options(__doc__, ("perplexity", "training", "queries"), "books")
    if "perplexity" in options.sections:
        perplexities()
    if "training" in options.sections:
        training(options.corpus, options.repeats)
    if "queries" in options.sections:
        text = corpus(f"{options.corpus}/train.txt")
        dg.train(text, smoothing="kneser-ney", output=THEIRS)
        queries(options.corpus, dg.train(text, classes=True), THEIRS, options.repeats)
