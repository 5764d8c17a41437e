"""KenLM's binary files and Python module, beside KenLM itself, at order 5."""

import time
from functools import partial
from statistics import median

import kenlm
from harness import (
    PIPELINE,
    SCRATCH,
    THREADS,
    build_binary,
    compare,
    comparison_header,
    corpus,
    dirigram,
    duration,
    header,
    lmplz,
    parse_options,
    peer,
    race,
    row,
    run,
    text_lines,
    total,
)  # fmt: skip

import dirigram as dg
import dirigram.kenlm as ours
from dirigram.tables.kenlm.layout import Layout

ARPA, PROBING, TRIE, OUTPUT = (SCRATCH / name for name in ("model.arpa", "probing.bin", "trie.bin", "ours.bin"))
OUR_TRIE = "--structure", "array-trie", "--quantize", 8


def their_trie():
    return run(peer("build_binary"), "-S", "2G", "-a", 22, "-q", 8, "-b", 8, "trie", ARPA, TRIE)


def writing(text, repeats):
    train = partial(dirigram, "train", "--smoothing", "kneser-ney", output=OUTPUT)
    train(corpus("ptb/valid.txt"), *OUR_TRIE), train(corpus("ptb/valid.txt"))  # so that no timed command compiles
    convert = partial(dirigram, "convert", ARPA, output=OUTPUT)
    estimating, trained, probing, converted, trie, quantised = race(
        (lambda: lmplz(text, ARPA), PIPELINE),
        (lambda: train(text), THREADS),
        (lambda: build_binary(ARPA, PROBING), 1),
        (convert, THREADS),
        (their_trie, 1),
        (lambda: convert(*OUR_TRIE), THREADS),
        repeats=repeats,
    )
    compare("text to a probing file", total(estimating, probing), trained, 8)
    compare("ARPA to a probing file", probing, converted, 3)
    compare("ARPA to a quantised trie", trie, quantised, 3)


def base_scores(module, model, sentences):
    state, following = module.State(), module.State()
    for words in sentences:
        model.BeginSentenceWrite(state)
        for word in words:
            model.BaseScore(state, word, following)
            state, following = following, state


def queries(name, path, sentences, repeats):
    """Times are for one token. The first round, in which each side maps its pages, is not counted."""
    theirs, model, lm = kenlm.Model(str(path)), ours.Model(path), dg.load(path)
    split = [sentence.split() for sentence in sentences]
    sides = [
        (lambda: list(map(theirs.score, sentences)), 1),
        (lambda: lm.score_batch(sentences), THREADS),
        (lambda: list(map(model.score, sentences)), 1),
        (lambda: base_scores(kenlm, theirs, split), 1),
        (lambda: base_scores(ours, model, split), 1),
    ]
    race(*sides, repeats=1)
    loop, batch, score, their_steps, steps = race(*sides, repeats=repeats, per=sum(map(len, split)))
    compare(f"{name}: `score_batch`, against a loop", loop, batch, 5)
    compare(f"{name}: `dirigram.kenlm`'s `score`", loop, score, 1)
    compare(f"{name}: `dirigram.kenlm`'s `BaseScore`", their_steps, steps, 0.6)


def opening(repeats):
    """The file has a real vocabulary and empty tables, which opening never reads."""
    dg.train(corpus("ptb/valid.txt"), 5, "kneser-ney", output=OUTPUT)
    small = dg.load(OUTPUT).parts.backoff.table
    layout = Layout(small.layout.kind, (small.layout.counts[0], *[45_000_000] * 4))
    with open(path := SCRATCH / "large.bin", "wb") as file:
        file.write(layout.header() + small.data[len(layout.header()) : layout.levels[1].offset].tobytes())
        file.seek(layout.end)
        file.write(small.data[small.layout.end :])
    header("Opening", "Median", "Longest", "Target")
    for each in filter(lambda each: each.exists(), (path, PROBING, TRIE)):
        seconds = []
        for _ in range(3 * repeats):
            start = time.perf_counter()
            dg.load(each)
            seconds.append(time.perf_counter() - start)
        row(f"{each.stat().st_size / 1e9:.2g} GB", duration(median(seconds)), duration(max(seconds)), "under 20 ms")


def main():
    options = parse_options(__doc__, ("writing", "queries", "opening"), "books")
    text = corpus(f"{options.corpus}/train.txt")
    comparison_header("KenLM")
    if "writing" in options.sections:
        writing(text, options.repeats)
    elif "queries" in options.sections:
        lmplz(text, ARPA), build_binary(ARPA, PROBING), their_trie()
    if "queries" in options.sections:
        for name, path in ("probing", PROBING), ("quantised trie", TRIE):
            queries(name, path, text_lines(options.corpus, "test"), options.repeats)
    if "opening" in options.sections:
        opening(options.repeats)


if __name__ == "__main__":
    main()
