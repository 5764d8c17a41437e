"""How often 90% credible intervals hold the true next-word probability, on text drawn from a known prior."""

import sys
from collections import defaultdict

import numpy as np
from harness import ROOT, header, parse_options, row

import dirigram as dg

sys.path.append(str(ROOT / "tests"))
from known_prior import KINDS, Source, hits

SEEDS = range(100, 104)
CONTEXTS = 80  # of each kind, for each seed
SOURCES = [  # words, concentrations, discount, tokens
    (500, (300, 10), 0, 10_000),
    (1000, (300, 30, 10), 0, 50_000),
    (200, (50, 5, 2), 0, 50_000),
    (50, (50, 20, 10, 5), 0, 50_000),
    (500, (100, 3, 1), 0.6, 30_000),
]


def main(*smoothings):
    header("Source", "Smoothing", *(f"{kind.capitalize()} contexts" for kind in KINDS))
    for words, concentration, discount, tokens in SOURCES:
        found = defaultdict(list)
        for seed in SEEDS:
            source = Source(words, concentration, seed, discount)
            text = source.sentences(tokens)
            for smoothing in smoothings:
                lm = dg.train(text, len(concentration), smoothing, vocabulary=source.vocabulary[2:])
                for (kind, _), covered in hits(lm, source, CONTEXTS).items():
                    found[smoothing, kind] += covered
        name = f"{words} words, α = {concentration}, d = {discount}, {tokens:,} tokens"
        for smoothing in smoothings:
            row(name, smoothing, *(f"{np.mean(c):.1%} of {len(c)}" for c in (found[smoothing, k] for k in KINDS)))


if __name__ == "__main__":
    main(
        *parse_options(__doc__, repeats=None, smoothings={"nargs": "+", "default": ["dirichlet", "learned"]}).smoothings
    )
