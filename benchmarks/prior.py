"""A background model as the prior of 2,000 sentences, beside the exact interpolation of two Kneser-Ney models.

Both ways learn their weights on the same validation text. Words that neither corpus has are left out.

Usage: python benchmarks/prior.py [BACKGROUND CORPUS]
"""

import sys
import time

import numpy as np
from harness import corpus, duration, header, row

import dirigram as dg
from dirigram.formats.conllu import read_tagged
from dirigram.lm.mixing import source_in, tuned_weights, united
from dirigram.ngram.ids import BOS, UNK

SENTENCES = 2000


def interpolated_perplexity(models, valid, test):
    """Each token is interpolated exactly, where `dg.mix` would store a back-off approximation."""
    words = united(model.words for model in models)
    ids = words.encode("\n".join(test).encode())
    scores = np.array([source_in(words, model).score(ids)[(ids != BOS) & (ids != UNK)] for model in models], float)
    return float(np.exp(-np.log(np.dot(tuned_weights(models, valid), 10**scores)).mean()))


def treebank_text(path):
    sentences = read_tagged([path.read_text().split("\n")], str(path), "upos")
    return [" ".join(word for word, _ in sentence) for sentence in sentences]


def domains():
    yield "ptb", *(corpus(f"ptb/{part}.txt").read_text().splitlines() for part in ("train", "valid", "test"))
    treebanks = (corpus(f"en_ewt/{part}.conllu") for part in ("train", "dev", "test"))
    yield "en_ewt", *map(treebank_text, treebanks)


def main(name="books"):
    general = corpus(f"{name}/train.txt")
    kneser_ney, default = dg.train(general, smoothing="kneser-ney", counts=False), dg.train(general, counts=False)
    header("Text", "Model", "Test perplexity", "Against interpolation", "Target", "Training")
    for domain, train, valid, test in domains():
        text = train[:SENTENCES]
        baseline = interpolated_perplexity([kneser_ney, dg.train(text, smoothing="kneser-ney")], valid, test)
        row(domain, "two Kneser-Ney models, interpolated", baseline, "", "", "")
        for label, options in (
            ("prior=", {"prior": default, "validation": valid}),
            ("prior=, a Kneser-Ney background, no validation text", {"prior": kneser_ney}),
        ):
            start = time.perf_counter()
            model = dg.train(text, **options)
            seconds, perplexity = time.perf_counter() - start, model.evaluate(test).perplexity_known
            row(domain, label, perplexity, f"{perplexity / baseline - 1:+.1%}", "-5%", duration(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
