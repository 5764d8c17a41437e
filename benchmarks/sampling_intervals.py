"""How often a sampling interval holds the estimate of a model of other text. `--only fit` finds its weights."""

import numpy as np
from harness import header, parse_options, row, text_lines
from scipy.optimize import minimize

import dirigram as dg
from dirigram.ids import EOS
from dirigram.lm.sampling_error import BITS, FITTED_LEVEL, causes

FITTED_ON = "ptb", "wikitext2", "europarl_fi"
MOST_LINES = {"books": 200_000}
SENTENCES = 1000
RUN = 100  # lines that stay together, as in a document
LEVELS = 0.5, 0.9, 0.99
MODELS = {
    "default, order 5": {"order": 5},
    "Kneser-Ney, order 3": {"order": 3, "smoothing": "kneser-ney"},
    "default, order 2": {"order": 2},
    "classes, order 4": {"order": 4, "classes": True},
    "characters, order 6": {"order": 6, "tokenizer": "chars", "smoothing": "kneser-ney"},
}


def pair(corpus, run, options):
    """Models of two disjoint halves of the training text, to which runs of lines are dealt at random."""
    lines = text_lines(corpus, "train")[: MOST_LINES.get(corpus)]
    sides = (np.random.default_rng(0).permutation(len(lines) // run + 1) % 2).repeat(run)
    return [dg.train([line for line, side in zip(lines, sides, strict=False) if side == k], **options) for k in (0, 1)]


def coverage(name, corpus, run):
    one, other = pair(corpus, run, MODELS[name])
    test = text_lines(corpus, "test")[:SENTENCES]
    estimate, shares = other.surprisal(test, entropy=False)["surprisal"], []
    for level in LEVELS:
        table = one.surprisal(test, entropy=False, level=level)
        shares.append(f"{np.mean((table['low'] <= estimate) & (estimate <= table['high'])):.1%}")
        if level == FITTED_LEVEL:
            width = np.median(table["high"] - table["low"])
    row(corpus, name, "lines" if run == 1 else f"runs of {run} lines", *shares, f"{width:.1f}")


def fit():
    """Each end minimises the loss of its quantile."""
    found, moves = [], []
    for corpus in FITTED_ON:
        data = "".join(f"{line}\n" for line in text_lines(corpus, "valid")[:SENTENCES]).encode()
        for name, run in zip(MODELS, (1, 1, RUN, 1), strict=False):
            models = pair(corpus, run, MODELS[name])
            ids = [model.words.encode(data) for model in models]
            before, after = (model.parts.score(each, data)[0] for model, each in zip(models, ids, strict=True))
            found.append(causes(models[0].parts, ids[0])[:, ids[0] > EOS])
            moves.append(BITS * (after - before)[ids[0] > EOS])
    found, moves, quantile = np.hstack(found), np.concatenate(moves), (1 + FITTED_LEVEL) / 2

    def loss(roots, sign):
        distance = np.sqrt(roots**2 @ found + 1e-12)
        slope = quantile - (sign * moves < distance)
        return np.mean(slope * (sign * moves - distance)), -roots * (found @ (slope / distance)) / len(moves)

    header("End", "Weights")
    for end, sign in ("fall", -1), ("rise", 1):
        row(end, (minimize(loss, np.ones(len(found)), sign, jac=True).x ** 2).round(1).tolist())


def main():
    options = parse_options(__doc__, ["coverage", "fit"], repeats=None)
    if "coverage" in options.sections:
        header("Corpus", "Model", "Dealt by", *(f"Covered at {level:.0%}" for level in LEVELS), "Median bits at 90%")
        for corpus in *FITTED_ON, "books":
            for run in 1, RUN:
                coverage("default, order 5", corpus, run)
        for name in list(MODELS)[1:]:
            coverage(name, "ptb", 1)
    if "fit" in options.sections:
        fit()


if __name__ == "__main__":
    main()
