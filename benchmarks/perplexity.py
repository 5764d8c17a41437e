"""Test perplexity at order 5 on four corpora, beside KenLM, and what it costs. Draws docs/images/perplexity.png.

Every model sees only the training file. A training time is that of whole commands, from text to a queryable file.
"""

import json
import re
from functools import partial
from statistics import mean, median
from typing import NamedTuple

from harness import (
    PIPELINE,
    ROOT,
    SCRATCH,
    THREADS,
    Timing,
    build_binary,
    compare,
    comparison_header,
    corpus,
    dirigram,
    header,
    lmplz,
    parse_options,
    peer,
    race,
    row,
    run,
    total,
)
from matplotlib.figure import Figure

CORPORA = ("ptb", "wikitext2", "europarl_fi", "books")
ARPA, BINARY, MODEL = SCRATCH / "model.arpa", SCRATCH / "kenlm.bin", SCRATCH / "model.dgm"
WITH_CLASSES = SCRATCH / "classes.dgm"
KENLM, DEFAULT, ADAPTED, CLASSES, BOTH = "KenLM", "default", "default, adapted", "classes", "classes, adapted"
TARGETS = {DEFAULT: "5%; each 3%", CLASSES: "17%; ptb 123", BOTH: "33%; ptb 105, wikitext2 114"}
COLOURS = {KENLM: "#666666", DEFAULT: "#0072b2", CLASSES: "#009e73", BOTH: "#d55e00"}


class Result(NamedTuple):
    training: Timing
    known: float  # perplexity with unknown words left out
    whole: float


def by_kenlm(model, test):
    summary = run(peer("query"), "-v", "summary", model, stdin=test).output
    return (float(re.search(rf"{which} OOVs:\s*(\S+)", summary)[1]) for which in ("excluding", "including"))


def by_dirigram(model, test, *options):
    result = json.loads(dirigram("eval", model, test, "--json", *options).output)
    return result["perplexity_known"], result["perplexity"]


def measure(name, repeats):
    text, test = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    estimating, building, default, classes = race(
        (partial(lmplz, text, ARPA), PIPELINE),
        (partial(build_binary, ARPA, BINARY), 1),
        (partial(dirigram, "train", text, output=MODEL), THREADS),
        (partial(dirigram, "train", text, "--classes", output=WITH_CLASSES), THREADS),
        repeats=repeats,
    )
    dirigram("convert", MODEL, output=ARPA)
    return {
        KENLM: Result(total(estimating, building), *by_kenlm(BINARY, test)),
        DEFAULT: Result(default, *by_kenlm(ARPA, test)),
        ADAPTED: Result(default, *by_dirigram(MODEL, test, "--adapt")),
        CLASSES: Result(classes, *by_dirigram(WITH_CLASSES, test)),
        BOTH: Result(classes, *by_dirigram(WITH_CLASSES, test, "--adapt")),
    }


def print_perplexities(results, title, field, targets):
    header(title, *results, "Mean below KenLM", "Target")
    for model in (KENLM, DEFAULT, ADAPTED, CLASSES, BOTH):
        values = [getattr(each[model], field) for each in results.values()]
        gains = [1 - value / getattr(each[KENLM], field) for value, each in zip(values, results.values(), strict=True)]
        if model == KENLM:
            row("KenLM (`lmplz`)", *(f"{value:.1f}" for value in values), "", "")
        else:
            cells = (f"{value:.1f} ({-gain:+.1%})" for value, gain in zip(values, gains, strict=True))
            label = "default, scored by KenLM from our ARPA" if model == DEFAULT else model
            row(label, *cells, f"{mean(gains):.1%}", targets.get(model, ""))


def print_speeds(results):
    """`language_model.py` reports the default's times on the other corpora."""
    comparison_header("KenLM")
    for name, each in results.items():
        for model in [CLASSES] if name != "wikitext2" else [DEFAULT, CLASSES]:
            target = 1 if name == "books" else None
            compare(f"{name}: training, {model}", each[KENLM].training, each[model].training, target)


def draw(results, path):
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, (name, each) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        axes.axhline(each[KENLM].known, color=COLOURS[KENLM], linewidth=0.7, linestyle=":")
        for (model, colour), marker in zip(COLOURS.items(), "soD^", strict=True):
            point = median(each[model].training.seconds), each[model].known
            label = model if model == KENLM else f"dirigram, {model}"
            axes.plot(*point, marker, color=colour, markersize=7, label=label)
            offset = {KENLM: (0, 7), DEFAULT: (0, -15)}.get(model, (17, -4))
            axes.annotate(f"{point[1]:.0f}", point, offset, textcoords="offset points", ha="center", color=colour)
        longest, highest = max(median(result.training.seconds) for result in each.values()), each[KENLM].known
        axes.set(title=name, xlim=(0, 1.3 * longest), ylim=(0, 1.15 * highest), xlabel="training time (s)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("test perplexity (lower is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(COLOURS), frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=150)


def main():
    options = parse_options(__doc__, CORPORA)
    dirigram("train", corpus("ptb/valid.txt"), "--classes", output=MODEL)  # so that no timed run compiles
    dirigram("train", corpus("ptb/valid.txt"), output=MODEL)
    results = {name: measure(name, options.repeats) for name in options.sections}
    print_perplexities(results, "Perplexity, unknown words left out", "known", TARGETS)
    print_perplexities(results, "Perplexity, unknown words included", "whole", {})
    print_speeds(results)
    if tuple(results) == CORPORA:
        draw(results, ROOT / "docs" / "images" / "perplexity.png")


if __name__ == "__main__":
    main()
