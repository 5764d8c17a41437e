"""Unusual texts beside KenLM, and every call and command on a tiny and a large model."""

import gzip
import pickle
import zlib
from functools import cache, partial
from statistics import median

import kenlm
from harness import (
    PIPELINE,
    ROOT,
    SCRATCH,
    THREADS,
    build_binary,
    corpus,
    dirigram,
    duration,
    header,
    lmplz,
    parse_options,
    peer,
    race,
    ratio,
    row,
    run,
    total,
)

import dirigram as dg

ARPA, BINARY, MODEL = SCRATCH / "kenlm.arpa", SCRATCH / "kenlm.bin", SCRATCH / "model.dgm"
LINES = 200_000  # of `books`: 4.6M words


@cache
def ideographs(word):
    """One or two of 6,000 Chinese characters, the first ones more often."""
    code = zlib.crc32(word.encode())
    return "".join(chr(0x4E00 + int(6000 * (part / 65536) ** 3)) for part in divmod(code, 65536)[: 1 + (len(word) > 3)])


def shapes(lines):
    """For each: its name, order and tokenizer, its lines, and those lines as KenLM needs them."""
    some = lines[: len(lines) // 4]
    yield "characters, order 12", 12, "chars", some, [" ".join(line.replace(" ", "▁")) for line in some]
    chinese = ["".join(map(ideographs, line.split())) for line in lines]
    yield "Chinese characters (made up)", 5, "chars", chinese, list(map(" ".join, chinese))
    varied = [" ".join(f"{word}_{number % 199}" for word in line.split()) for number, line in enumerate(lines)]
    yield "a million distinct words", 5, "whitespace", varied, varied
    yield "one long line", 5, "whitespace", [" ".join(lines)], [" ".join(lines)]
    words = " ".join(lines).split()
    yield "one-word lines", 3, "whitespace", words, words
    yield "gzip", 5, "whitespace", lines, lines
    yield "raw prose (KenLM does not tokenise)", 5, "words", lines, lines


def written(name, lines):
    data = ("\n".join(lines) + "\n").encode()
    (SCRATCH / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    return SCRATCH / name


def beside(ours, theirs):
    return f"{ours}, {ratio(theirs, ours)}" if theirs else ours


def unusual_texts(lines, repeats):
    header("Text", "Train, kneser-ney", "Train, default", "eval")
    for name, order, tokenizer, ours, theirs in shapes(lines):
        ending = ".txt.gz" if name == "gzip" else ".txt"
        ours, theirs = written("ours" + ending, ours), written("theirs" + ending, theirs)
        train = partial(dirigram, "train", ours, "--order", order, "--tokenizer", tokenizer, output=MODEL)
        jobs = partial(train, "--smoothing", "kneser-ney"), train, partial(dirigram, "eval", MODEL, ours)
        for job in jobs:  # so that no timed run compiles
            job()
        peers = [(partial(lmplz, theirs, ARPA, "--discount_fallback", order=order), PIPELINE)]
        if order <= 6:  # the most that KenLM's scorer is built for
            query = partial(run, peer("query"), "-v", "summary", BINARY, stdin=theirs)
            peers += [(partial(build_binary, ARPA, BINARY), 1), (query, 1)]
        kneser_ney, default, scoring, training, *rest = race(*((job, THREADS) for job in jobs), *peers, repeats=repeats)
        training, querying = (total(training, rest[0]), rest[1]) if rest else (training, None)
        row(name, beside(kneser_ney, training), beside(default, training), beside(scoring, querying))


def medians(jobs, repeats, per=1):
    """Each job's time, from interleaved calls after a first that may compile."""
    timings = race(*((job, None) for job in jobs.values()), repeats=repeats + 1, per=per)
    return {name: median(timing.seconds[1:]) for name, timing in zip(jobs, timings, strict=True)}


def calls(text, lines, repeats):
    """The time of each call and command, on the default model of a text."""
    model, output, sentence = SCRATCH / "called.dgm", SCRATCH / "output.dgm", "she said that it was the best of all ."
    lm, lists, more = dg.train(text, output=model), [line.split() for line in lines], lines[: len(lines) // 100]
    lm.save(ARPA)
    theirs, other = kenlm.Model(str(ARPA)), dg.train(more)
    whole = {
        "train from token lists": lambda: dg.train(lists),
        "load": lambda: dg.load(model),
        "save": lambda: lm.save(output),
        "pickle and unpickle": lambda: pickle.loads(pickle.dumps(lm)),
        "score_batch, the text as strings": lambda: lm.score_batch(lines),
        "score_batch, the text as token lists": lambda: lm.score_batch(lists),
        "evaluate": lambda: lm.evaluate(text),
        "evaluate, adapting": lambda: lm.evaluate(text, adapt=True),
        "updated, 1% more": lambda: lm.updated(more),
        "pruned": lambda: lm.pruned(threshold=1e-7),
        "mix": lambda: dg.mix([lm, other], weights=[0.9, 0.1]),
        "sample, 1,000 sentences": lambda: lm.sample(1000, seed=0),
    }
    single = {
        "sample, one sentence": lambda: lm.sample(seed=0),
        "score": lambda: lm.score(sentence),
        "KenLM's score": lambda: theirs.score(sentence),
        "full_scores": lambda: list(lm.full_scores(sentence)),
        "KenLM's full_scores": lambda: list(theirs.full_scores(sentence)),
        "perplexity": lambda: lm.perplexity(sentence),
        "KenLM's perplexity": lambda: theirs.perplexity(sentence),
        "score without bos and eos": lambda: lm.score(sentence, bos=False, eos=False),
        "in": lambda: "the" in lm,
        "KenLM's in": lambda: "the" in theirs,
        "prob": lambda: lm.prob("the", "it was"),
        "distribution": lambda: lm.distribution("it was"),
        "predict": lambda: lm.predict("it was"),
        "predict with a prefix": lambda: lm.predict("it was", prefix="gr"),
        "interval": lambda: lm.interval("the", "it was"),
    }
    commands = {
        "info": [],
        "predict": ["it was"],
        "sample": [],
        "eval": [text],
        "score": [text],
        "score --words": [text],
        "convert": ["-o", SCRATCH / "output.arpa.gz"],
    }
    hundreds = {name: lambda call=call: [call() for _ in range(100)] for name, call in single.items()}
    runs = {f"dirigram {name}": partial(dirigram, *name.split(), model, *rest) for name, rest in commands.items()}
    return medians(whole, repeats) | medians(hundreds, repeats, per=100) | medians(runs, repeats)


def main():
    options = parse_options(__doc__, ("texts", "calls"))
    lines = corpus("books/queries.txt").read_text().splitlines()[:LINES]
    if "texts" in options.sections:
        unusual_texts(lines, options.repeats)
    if "calls" in options.sections:
        sample = ROOT / "examples" / "sample.txt"
        tiny = calls(sample, sample.read_text().splitlines(), options.repeats)
        large = calls(written("large.txt", lines), lines, options.repeats)
        header("Call", "300 sentences", f"{LINES:,} sentences")
        for name in tiny:
            row(name, duration(tiny[name]), duration(large[name]))


if __name__ == "__main__":
    main()
