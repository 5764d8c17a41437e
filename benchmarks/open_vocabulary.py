"""Bits per character of open-vocabulary models, beside a character 10-gram from lmplz.

Usage: python benchmarks/open_vocabulary.py [--split valid] [CORPUS...]
"""

import argparse
import math
import time

from harness import SCRATCH, corpus, duration, header, lmplz, row

import dirigram as dg


def as_characters(path):
    """Each character as a token, and ▁ for a space. The line end is the sentence end."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1]
    result = SCRATCH / path.name
    result.write_text("".join(" ".join("▁".join(line.split())) + "\n" for line in lines), encoding="utf-8")
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", default=["europarl_fi"])
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    options = parser.parse_args()
    for name in options.corpora:
        train, test = corpus(f"{name}/train.txt"), corpus(f"{name}/{options.split}.txt")
        header(name, "Bits per character", "Training")
        arpa = SCRATCH / "characters.arpa"
        seconds = lmplz(as_characters(train), arpa, "--discount_fallback", order=10).seconds
        perplexity = dg.load(arpa).evaluate(as_characters(test)).perplexity  # KenLM's `query` stops at order 6
        row("lmplz, character 10-gram", math.log2(perplexity), duration(seconds))
        for label, settings in [
            ("open vocabulary, kneser-ney", {"smoothing": "kneser-ney"}),
            ("open vocabulary", {}),
            ("open vocabulary with classes", {"classes": True}),
        ]:
            start = time.perf_counter()
            lm = dg.train(train, open_vocabulary=True, **settings)
            seconds = time.perf_counter() - start
            row(label, lm.evaluate(test).bits_per_character, duration(seconds))
        row("the same, adapting to the text", lm.evaluate(test, adapt=True).bits_per_character, "")


if __name__ == "__main__":
    main()
