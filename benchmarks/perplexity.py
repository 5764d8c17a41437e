"""Test perplexity at order 5 on four corpora, beside KenLM, and what it costs. Draws docs/images/perplexity.png.

Every model sees only the training file. A training time is that of whole commands, from text to a queryable file.
"""

import json
import re
from statistics import mean, median
from typing import NamedTuple

import kenlm
from harness import DIRIGRAM, ROOT, SCRATCH, best_time, build_binary, compare, corpus, header, lmplz, peer, row, run
from matplotlib.figure import Figure

import dirigram as dg

CORPORA = ("ptb", "wikitext2", "europarl_fi", "books")
ARPA, BINARY, MODEL = SCRATCH / "model.arpa", SCRATCH / "kenlm.bin", SCRATCH / "model.dgm"
KENLM, DEFAULT, ADAPTED, CLASSES, BOTH = "KenLM", "default", "default, adapted", "classes", "classes, adapted"
TARGETS = {DEFAULT: "5%; each 3%", CLASSES: "17%; ptb 123", BOTH: "33%; ptb 105, wikitext2 114"}
COLOURS = {KENLM: "#666666", DEFAULT: "#0072b2", CLASSES: "#009e73", BOTH: "#d55e00"}


class Result(NamedTuple):
    seconds: float
    known: float  # perplexity with unknown words left out
    whole: float


def by_kenlm(model, test):
    summary = run(peer("query"), "-v", "summary", model, stdin=test).output
    return (float(re.search(rf"{which} OOVs:\s*(\S+)", summary)[1]) for which in ("excluding", "including"))


def by_dirigram(test, *options):
    result = json.loads(run(DIRIGRAM, "eval", MODEL, test, "--json", *options).output)
    return result["perplexity_known"], result["perplexity"]


def train(text, *options, output=MODEL):
    output.unlink(missing_ok=True)
    return run(DIRIGRAM, "train", text, "-o", output, *options).seconds


def measure(name):
    """Leaves KenLM's model in BINARY and the class model in MODEL."""
    text, test = corpus(f"{name}/train.txt"), corpus(f"{name}/test.txt")
    repeats = range(1 if name == "books" else 3)
    seconds = median(lmplz(text, ARPA).seconds + build_binary(ARPA, BINARY).seconds for _ in repeats)
    results = {KENLM: Result(seconds, *by_kenlm(BINARY, test))}

    train(text, output=ARPA)
    seconds = median(train(text) for _ in repeats)
    results[DEFAULT] = Result(seconds, *by_kenlm(ARPA, test))
    results[ADAPTED] = Result(seconds, *by_dirigram(test, "--adapt"))
    ARPA.unlink()

    seconds = median(train(text, "--classes") for _ in repeats)
    results[CLASSES] = Result(seconds, *by_dirigram(test))
    results[BOTH] = Result(seconds, *by_dirigram(test, "--adapt"))
    return results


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
    header("Job", "KenLM", "dirigram", "Ratio", "Target")
    for name, each in results.items():
        for model, target in ((DEFAULT, {"ptb": 1, "books": 6}), (CLASSES, {"books": 1})):
            compare(f"{name}: training, {model}", each[KENLM].seconds, each[model].seconds, target.get(name))
    lm, theirs = dg.load(MODEL), kenlm.Model(str(BINARY))
    sentences = corpus("books/queries.txt").read_text().splitlines()
    loop = best_time(lambda: [theirs.score(sentence) for sentence in sentences])
    compare("books: score_batch with classes, against a loop", loop, best_time(lambda: lm.score_batch(sentences)))
    compare("books: the same, adapted", loop, best_time(lambda: lm.score_batch(sentences, adapt=True)), 1)


def draw(results, path):
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    for axes, (name, each) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        axes.axhline(each[KENLM].known, color=COLOURS[KENLM], linewidth=0.7, linestyle=":")
        for (model, colour), marker in zip(COLOURS.items(), "soD^", strict=True):
            point, label = each[model][:2], model if model == KENLM else f"dirigram, {model}"
            axes.plot(*point, marker, color=colour, markersize=7, label=label)
            offset = {KENLM: (0, 7), DEFAULT: (0, -15)}.get(model, (17, -4))
            axes.annotate(f"{point[1]:.0f}", point, offset, textcoords="offset points", ha="center", color=colour)
        longest, highest = max(result.seconds for result in each.values()), each[KENLM].known
        axes.set(title=name, xlim=(0, 1.3 * longest), ylim=(0, 1.15 * highest), xlabel="training time (s)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("test perplexity (lower is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(COLOURS), frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=150)


def main():
    for options, output in (([], ARPA), (["--classes"], MODEL)):  # so that no timed run compiles
        train(corpus("ptb/valid.txt"), *options, output=output)
    results = {name: measure(name) for name in CORPORA}
    print_perplexities(results, "Perplexity, unknown words left out", "known", TARGETS)
    print_perplexities(results, "Perplexity, unknown words included", "whole", {})
    print_speeds(results)
    draw(results, ROOT / "docs" / "images" / "perplexity.png")


if __name__ == "__main__":
    main()
