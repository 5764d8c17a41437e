"""Bits per character of open-vocabulary models, beside a character 10-gram from lmplz.

Ours are trained in a running Python, and lmplz as a whole process.
"""

import math
from functools import partial

from harness import PIPELINE, SCRATCH, THREADS, beside, corpus, header, lmplz, parse_options, row, warm_race

import dirigram as dg

MODELS = {
    "open vocabulary, kneser-ney": {"smoothing": "kneser-ney"},
    "open vocabulary": {},
    "open vocabulary with classes": {"classes": True},
}


def as_characters(path):
    """Each character as a token, and ▁ for a space. The line end is the sentence end."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    result = SCRATCH / path.name
    result.write_text("".join(" ".join("▁".join(line.split())) + "\n" for line in lines), encoding="utf-8")
    return result


def main():
    options = parse_options(__doc__, corpus="europarl_fi", split={"default": "test", "choices": ["valid", "test"]})
    train, test = corpus(f"{options.corpus}/train.txt"), corpus(f"{options.corpus}/{options.split}.txt")
    arpa, jobs = (
        SCRATCH / "characters.arpa",
        [partial(dg.train, train, open_vocabulary=True, **each) for each in MODELS.values()],
    )
    estimating = partial(lmplz, as_characters(train), arpa, "--discount_fallback", order=10)
    theirs, *ours = warm_race((estimating, PIPELINE), *((job, THREADS) for job in jobs), repeats=options.repeats)
    header(options.corpus, "Bits per character", "Training (threads), ratio (range)")
    perplexity = dg.load(arpa).evaluate(as_characters(test)).perplexity  # KenLM's `query` stops at order 6
    row("lmplz, character 10-gram", math.log2(perplexity), theirs)
    for label, job, timing in zip(MODELS, jobs, ours, strict=True):
        row(label, (lm := job()).evaluate(test).bits_per_character, beside(timing, theirs))
    row("the same, adapting to the text", lm.evaluate(test, adapt=True).bits_per_character, "")


if __name__ == "__main__":
    main()
