"""Unusual texts beside KenLM, as whole processes."""

import zlib
from functools import cache, partial

from harness import (
    PIPELINE,
    SCRATCH,
    THREADS,
    beside,
    build_binary,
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
    written,
)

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


if __name__ == "__main__":
    options = parse_options(__doc__, corpus="books")
    unusual_texts(
        text_lines(options.corpus, "queries" if options.corpus == "books" else "train")[:LINES], options.repeats
    )
