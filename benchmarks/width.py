"""Unusual texts beside KenLM, and every call and command on a tiny and a large model."""

import gzip
import pickle
import zlib
from functools import cache

import kenlm
from harness import DIRIGRAM, ROOT, SCRATCH, best_time, build_binary, corpus, duration, header, lmplz, peer, row, run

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


def command(*arguments):
    """The shorter of two runs, since the first may compile."""
    return min(run(DIRIGRAM, *arguments).seconds for _ in range(2))


def beside(ours, theirs):
    return f"{duration(ours)} ({theirs / ours:.1f}x)" if theirs else duration(ours)


def unusual_texts(lines):
    header("Text", "Train, kneser-ney", "Train, default", "eval")
    for name, order, tokenizer, ours, theirs in shapes(lines):
        ending = ".txt.gz" if name == "gzip" else ".txt"
        ours, theirs = written("ours" + ending, ours), written("theirs" + ending, theirs)
        training, querying = lmplz(theirs, ARPA, "--discount_fallback", order=order).seconds, None
        if order <= 6:  # the most that KenLM's scorer is built for
            training += build_binary(ARPA, BINARY).seconds
            querying = run(peer("query"), "-v", "summary", BINARY, stdin=theirs).seconds
        train = "train", ours, "-o", MODEL, "--order", order, "--tokenizer", tokenizer
        times = command(*train, "--smoothing", "kneser-ney"), command(*train)
        row(name, *(beside(seconds, training) for seconds in times), beside(command("eval", MODEL, ours), querying))


def calls(text, lines):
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
    times = {name: best_time(call, 2) for name, call in whole.items()}
    for name, call in single.items():
        times[name] = best_time(lambda call=call: [call() for _ in range(100)]) / 100
    for name, arguments in commands.items():
        times[f"dirigram {name}"] = command(*name.split(), model, *arguments)
    return times


def main():
    lines = corpus("books/queries.txt").read_text().splitlines()[:LINES]
    unusual_texts(lines)
    sample = ROOT / "examples" / "sample.txt"
    tiny, large = calls(sample, sample.read_text().splitlines()), calls(written("large.txt", lines), lines)
    header("Call", "300 sentences", f"{LINES:,} sentences")
    for name in tiny:
        row(name, duration(tiny[name]), duration(large[name]))


if __name__ == "__main__":
    main()
