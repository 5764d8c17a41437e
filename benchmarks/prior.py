"""A background model as the prior of 2,000 sentences, beside the exact interpolation of two models.

Both ways have the same smoothing, and learn their weights on the same validation text. Words that neither corpus has
are left out. `--corpus` is the background's text.
"""

from functools import partial

import numpy as np
from harness import THREADS, corpus, header, parse_options, race, row, text_lines

import dirigram as dg
from dirigram.backoff.mixing import source_in, tune_weights
from dirigram.ids import BOS, UNK
from dirigram.text.vocabulary import united

SENTENCES = 2000


def interpolated_perplexity(models, valid, test):
    """Each token is interpolated exactly, where `dg.mix` would store a back-off approximation."""
    models = [model.parts.backoff for model in models]
    words = united(model.words for model in models)
    ids = words.encode("\n".join(test).encode())
    scores = np.array([source_in(words, model).score(ids)[(ids != BOS) & (ids != UNK)] for model in models], float)
    return float(np.exp(-np.log(np.dot(tune_weights(models, "\n".join(valid).encode()), 10**scores)).mean()))


def main():
    options = parse_options(__doc__, ("ptb", "en_ewt"), "books", repeats=1)
    header("Text", "Smoothing", "Interpolation", "prior=", "Against interpolation", "Without validation", "Training")
    for label, smoothing in ("kneser-ney", {"smoothing": "kneser-ney"}), ("default", {}):
        background = dg.train(corpus(f"{options.corpus}/train.txt"), counts=False, **smoothing)
        for domain in options.sections:
            train, valid, test = (text_lines(domain, part) for part in ("train", "valid", "test"))
            text = train[:SENTENCES]
            own = dg.train(text, **smoothing) if label == "kneser-ney" else dg.train(text, validation=valid)
            baseline = interpolated_perplexity([background, own], valid, test)
            with_prior = partial(dg.train, text, prior=background, **smoothing)
            tuned, alone = (with_prior(validation=each).evaluate(test).perplexity_known for each in (valid, None))
            (timing,) = race((partial(with_prior, validation=valid), THREADS), repeats=options.repeats)
            row(domain, label, baseline, tuned, f"{tuned / baseline - 1:+.1%}", alone, timing)


if __name__ == "__main__":
    main()
