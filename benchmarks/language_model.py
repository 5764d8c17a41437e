"""Training and querying an order-5 model of `books`, beside KenLM."""

import heapq
import json
import re

import kenlm
from harness import DIRIGRAM, SCRATCH, best_time, build_binary, compare, corpus, header, lmplz, peer, row, run

import dirigram as dg

ARPA, BINARY, MODEL = SCRATCH / "kenlm.arpa", SCRATCH / "kenlm.bin", SCRATCH / "model.dgm"


def ours(*arguments, output=None, repeats=3):
    """The median run of the command. Like the peers, it never has an old output to replace."""
    runs = []
    for _ in range(repeats):
        if output:
            output.unlink(missing_ok=True)
        runs.append(run(DIRIGRAM, *arguments, *(["-o", output] if output else [])))
    return sorted(runs)[repeats // 2]


def training(name, targets):
    """Leaves the `kneser-ney` models of the corpus in ARPA, BINARY and MODEL."""
    text, kneser_ney = corpus(f"{name}/train.txt"), ["--smoothing", "kneser-ney"]
    repeats = 1 if name == "books" else 3
    estimating = sorted(lmplz(text, ARPA).seconds for _ in range(repeats))[repeats // 2]
    building = sorted(build_binary(ARPA, BINARY).seconds for _ in range(repeats))[repeats // 2]
    jobs = [
        ("text to .dgm, default", estimating + building, ["train", text], MODEL),
        ("text to ARPA, default", estimating, ["train", text], SCRATCH / "model.arpa"),
        ("text to ARPA, kneser-ney", estimating, ["train", text, *kneser_ney], SCRATCH / "model.arpa"),
        ("ARPA to .dgm", building, ["convert", ARPA], MODEL),
        ("text to .dgm, kneser-ney", estimating + building, ["train", text, *kneser_ney], MODEL),
    ]
    for (job, theirs, arguments, output), target in zip(jobs, targets, strict=True):
        result = ours(*arguments, output=output)
        compare(f"{name}: {job}", theirs, result.seconds, target)
    return result


def querying(lm, theirs):
    queries = corpus("books/queries.txt")
    sentences = queries.read_text().splitlines()
    loop = best_time(lambda: [theirs.score(sentence) for sentence in sentences])
    compare("score_batch, against a loop", loop, best_time(lambda: lm.score_batch(sentences)), 5)
    compare("score, sentence by sentence", loop, best_time(lambda: [lm.score(sentence) for sentence in sentences]), 1)
    query = sorted(run(peer("query"), "-v", "summary", BINARY, stdin=queries) for _ in range(3))[1]
    compare("dirigram eval, against query", query.seconds, ours("eval", MODEL, queries).seconds, 4)
    query = run(peer("query"), "-v", "sentence", BINARY, stdin=queries)
    compare("dirigram score, against query", query.seconds, ours("score", MODEL, queries).seconds)

    split = [sentence.split() for sentence in sentences[:40_000]]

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

    steps = sum(map(len, split))
    compare("one step, against BaseScore", best_time(their_steps) / steps, best_time(our_steps) / steps, 0.5)

    contexts = [words[: number % 7] for number, words in enumerate(split[:5000:100])]

    def their_top(context):
        state, following = kenlm.State(), kenlm.State()
        theirs.BeginSentenceWrite(state)
        for word in context:
            theirs.BaseScore(state, word, following)
            state, following = following, state
        return heapq.nlargest(10, lm.vocabulary, key=lambda word: theirs.BaseScore(state, word, following))

    compare(
        "top 10 next words",
        best_time(lambda: list(map(their_top, contexts))) / len(contexts),
        best_time(lambda: [lm.predict(context, 10) for context in contexts]) / len(contexts),
        200,
    )


def main():
    header("Job", "KenLM", "dirigram", "Ratio", "Target")
    training("ptb", [1, None, None, None, 2])
    trained = training("books", [6, 2.5, 4, 4, 10])
    lm = dg.load(MODEL)
    querying(lm, kenlm.Model(str(BINARY)))

    test, ngrams = corpus("books/test.txt"), sum(lm.info()["ngrams"])
    lm.save(SCRATCH / "small.dgm", counts=False)
    summary = run(peer("query"), "-v", "summary", BINARY, stdin=test).output
    header("books, kneser-ney", "KenLM", "dirigram", "Target")
    row("bytes per n-gram", BINARY.stat().st_size / ngrams, MODEL.stat().st_size / ngrams, "under 21.7")
    row("bytes per n-gram, without counts", "", (SCRATCH / "small.dgm").stat().st_size / ngrams, "under 14")
    row("peak bytes per token in training", "", trained.peak_bytes / lm.info()["tokens"], "under 90")
    perplexity = json.loads(run(DIRIGRAM, "eval", MODEL, test, "--json").output)["perplexity"]
    row("test perplexity", re.search(r"including OOVs:\s*(\d+\.\d{4})", summary)[1], f"{perplexity:.4f}", "equal")


if __name__ == "__main__":
    main()
