"""Fit the networks that the default smoothing starts from, on pieces of several corpora, as words and as letters.

`ptb` and `europarl_fi` are left out, so that the benchmarks on them show what text of another kind gets.

Usage: python scripts/starting_weights.py
"""

import sys
from pathlib import Path

import numpy as np

from dirigram.counts.from_text import count_corpus
from dirigram.shards.corpus import read_corpus
from dirigram.shards.workspace import Workspace
from dirigram.smoothing.choosing import Pilot, observed
from dirigram.smoothing.estimate import uniform_base
from dirigram.smoothing.heldout import folds
from dirigram.smoothing.learned.cases import Cases
from dirigram.smoothing.learned.fitting import Likelihood, Sample, climbed
from dirigram.smoothing.learned.rule import STARTING_ORDERS, STARTING_WEIGHTS, Learned
from dirigram.text.reading import split_text
from dirigram.text.tokenizers import get_tokenizer

sys.path.append(str(Path(__file__).parent.parent / "benchmarks"))
from harness import text_lines

STEPS, RATE = 30_000, 0.004
PIECES = [  # corpus, tokenizer, lines, held-out tokens
    ("books", "whitespace", slice(None), 200_000),
    ("books", "whitespace", slice(300_000, 400_000), 100_000),
    ("wikitext2", "whitespace", slice(None), 200_000),
    ("wikitext2", "whitespace", slice(3000), 100_000),
    ("wikitext2", "whitespace", slice(5000, 5400), 40_000),
    ("books", "whitespace", slice(500_000, 520_000), 60_000),
    ("en_ewt", "whitespace", slice(None), 200_000),
    ("tr_imst", "whitespace", slice(None), 40_000),
    ("zh_gsd", "whitespace", slice(None), 60_000),
    ("zh_gsd", "chars", slice(None), 30_000),
    ("en_ewt", "chars", slice(None), 30_000),
    ("tr_imst", "chars", slice(1500), 30_000),
]


def cases_of(order, name, tokenizer, lines, tokens):
    _, corpus = read_corpus(split_text(text_lines(name, "train")[lines], get_tokenizer(tokenizer)), Workspace())
    pilots = (Pilot(count_corpus(rest, order, True), ids, flags) for rest, ids, flags in folds(corpus, tokens))
    return observed(Learned.neutral(order), pilots, uniform_base(corpus.vocabulary_size), False)


def fitted(order):
    samples, cases, first = [], [], 0
    for seen in (cases_of(order, *piece) for piece in PIECES):
        samples.append(seen.sample._replace(case=np.where(seen.sample.case < 0, -1, seen.sample.case + first)))
        cases.append(seen.cases)
        first += len(seen.cases.odds)
    sample, cases = (map(np.concatenate, zip(*parts, strict=True)) for parts in (samples, cases))
    likelihood = Likelihood(Sample(*sample), Cases(*cases))
    rule = climbed(Learned.neutral(order), likelihood, np.arange(len(likelihood.sample.base)), STEPS, False, RATE)
    rule.entry_weights[0, :-1, -1] = rule.entry_weights[0, -1, :-1] = 0  # what unigrams need differs from text to text
    return np.concatenate([rule.entry_weights, rule.context_weights], axis=2)


if __name__ == "__main__":
    np.savez(STARTING_WEIGHTS, **{str(order): fitted(order) for order in STARTING_ORDERS})
