"""Training and querying an order-5 model, beside KenLM."""

import heapq
import json
import os
import re
from functools import partial
from unittest import mock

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
    header,
    lmplz,
    parse_options,
    peer,
    race,
    row,
    run,
    total,
)

import dirigram as dg

ARPA, BINARY, MODEL = SCRATCH / "kenlm.arpa", SCRATCH / "kenlm.bin", SCRATCH / "model.dgm"
KNESER_NEY = "--smoothing", "kneser-ney"
TRAINING_TARGETS = {"ptb": [2, *[None] * 4], "europarl_fi": [2, *[None] * 4], "books": [12, 2.5, 4, 6, 10]}


def training(name, repeats):
    """Leaves KenLM's model of the corpus in ARPA and BINARY."""
    text, our_arpa = corpus(f"{name}/train.txt"), SCRATCH / "model.arpa"
    jobs = {
        "text to .dgm, default": partial(dirigram, "train", text, output=MODEL),
        "text to ARPA, default": partial(dirigram, "train", text, output=our_arpa),
        "text to ARPA, kneser-ney": partial(dirigram, "train", text, *KNESER_NEY, output=our_arpa),
        "ARPA to .dgm": partial(dirigram, "convert", ARPA, output=MODEL),
        "text to .dgm, kneser-ney": partial(dirigram, "train", text, *KNESER_NEY, output=MODEL),
    }
    estimating, building, *ours = race(
        (partial(lmplz, text, ARPA), PIPELINE),
        (partial(build_binary, ARPA, BINARY), 1),
        *((job, THREADS) for job in jobs.values()),
        repeats=repeats,
    )
    both = total(estimating, building)
    theirs = both, estimating, estimating, building, both
    for job, *cells in zip(jobs, theirs, ours, TRAINING_TARGETS.get(name, [None] * 5), strict=True):
        compare(f"{name}: {job}", *cells)


def scoring(lm, theirs, with_classes, sentences, repeats):
    """Every row has the same runs of KenLM's loop."""

    def on_one_thread():
        with mock.patch.dict(os.environ, DIRIGRAM_THREADS="1"):
            lm.score_batch(sentences)

    jobs = {
        "score_batch, against a loop": (lambda: lm.score_batch(sentences), THREADS, 5),
        "score_batch on one thread": (on_one_thread, 1, None),
        "score, sentence by sentence": (lambda: [lm.score(sentence) for sentence in sentences], 1, 1),
        "score_batch with classes, adapted": (lambda: with_classes.score_batch(sentences, adapt=True), THREADS, 1),
    }
    for model in lm, with_classes:  # loads the kernels, as importing KenLM loads its code
        model.score(sentences[0]), model.score_batch(sentences[:9]), model.score_batch(sentences[:9], adapt=True)
    their_loop = (lambda: [theirs.score(sentence) for sentence in sentences]), 1
    loop, *ours = race(their_loop, *(job[:2] for job in jobs.values()), repeats=repeats)
    for (job, (_, _, target)), timing in zip(jobs.items(), ours, strict=True):
        compare(job, loop, timing, target)


def commands(queries, repeats):
    for command, detail, target in ("eval", "summary", 4), ("score", "sentence", None):
        theirs = partial(run, peer("query"), "-v", detail, BINARY, stdin=queries)
        timings = race((theirs, 1), (partial(dirigram, command, MODEL, queries), THREADS), repeats=repeats)
        compare(f"dirigram {command}, against query", *timings, target)


def single_calls(lm, theirs, sentences, repeats):
    split = [sentence.split() for sentence in sentences[:40_000]]
    contexts = [words[: number % 7] for number, words in enumerate(split[:5000:100])]

    def their_steps():
        state, following = kenlm.State(), kenlm.State()
        for words in split:
            theirs.BeginSentenceWrite(state)
            for word in words:
                theirs.BaseScore(state, word, following)
                state, following = following, state

    def our_steps():
        for words in split:
            state = lm.start()
            for word in words:
                _, state = lm.step(state, word)

    def their_top(context):
        state, following = kenlm.State(), kenlm.State()
        theirs.BeginSentenceWrite(state)
        for word in context:
            theirs.BaseScore(state, word, following)
            state, following = following, state
        return heapq.nlargest(10, lm.vocabulary, key=lambda word: theirs.BaseScore(state, word, following))

    lm.predict(split[0])  # loads the kernels
    steps = race((their_steps, 1), (our_steps, 1), repeats=repeats, per=sum(map(len, split)))
    compare("one step, against BaseScore", *steps, 1)
    tops = (lambda: list(map(their_top, contexts)), 1), (lambda: [lm.predict(context, 10) for context in contexts], 1)
    compare("top 10 next words", *race(*tops, repeats=repeats, per=len(contexts)), 200)


def sizes(name, lm, trained):
    test, ngrams = corpus(f"{name}/test.txt"), sum(lm.info()["ngrams"])
    lm.save(SCRATCH / "small.dgm", counts=False)
    summary = run(peer("query"), "-v", "summary", BINARY, stdin=test).output
    header(f"{name}, kneser-ney", "KenLM", "dirigram", "Target")
    row("bytes per n-gram", BINARY.stat().st_size / ngrams, MODEL.stat().st_size / ngrams, "under 21.7")
    row("bytes per n-gram, without counts", "", (SCRATCH / "small.dgm").stat().st_size / ngrams, "under 14")
    row("peak bytes per token in training", "", trained.peak_bytes / lm.info()["tokens"], "under 90")
    perplexity = json.loads(dirigram("eval", MODEL, test, "--json").output)["perplexity"]
    row("test perplexity", re.search(r"including OOVs:\s*(\d+\.\d{4})", summary)[1], f"{perplexity:.4f}", "equal")


def compile_kernels():
    """So that no timed command compiles."""
    text = corpus("ptb/valid.txt")
    dirigram("train", text, output=ARPA)
    dirigram("convert", ARPA, output=MODEL)
    dirigram("train", text, *KNESER_NEY, output=MODEL)
    for command in "eval", "score":
        dirigram(command, MODEL, text)


def main():
    options = parse_options(__doc__, ("small", "training", "scoring", "commands", "calls", "sizes"), "books")
    name, sections, repeats = options.corpus, set(options.sections), options.repeats
    compile_kernels()
    comparison_header("KenLM")
    if "small" in sections:
        training("ptb", repeats)
        training("europarl_fi", repeats)
    if "training" in sections:
        training(name, repeats)
    if sections <= {"small", "training"}:
        return
    text, queries = corpus(f"{name}/train.txt"), corpus("books/queries.txt" if name == "books" else f"{name}/test.txt")
    if "training" not in sections:
        lmplz(text, ARPA)
        build_binary(ARPA, BINARY)
    trained = dirigram("train", text, *KNESER_NEY, output=MODEL)
    lm, theirs, sentences = dg.load(MODEL), kenlm.Model(str(BINARY)), queries.read_text().splitlines()
    if "scoring" in sections:
        scoring(lm, theirs, dg.train(text, classes=True), sentences, repeats)
    if "commands" in sections:
        commands(queries, repeats)
    if "calls" in sections:
        single_calls(lm, theirs, sentences, repeats)
    if "sizes" in sections:
        sizes(name, lm, trained)


if __name__ == "__main__":
    main()
