"""The worst case of each promise about learning, over corpora, sizes and the hazards of tests/hazards.py.

    python benchmarks/safety.py                      # the whole grid
    python benchmarks/safety.py --quick              # 2,000 lines of ptb
    python benchmarks/safety.py priors updates --corpora ptb logs --sizes 300 8000 --all
    python benchmarks/safety.py clean --release ../release/src

Cases that break their promise are printed as they are found, and make the exit status 1.
"""

import argparse
import os
import sys
from collections import defaultdict
from functools import cache, partial
from statistics import median
from unittest import mock

import psutil
from harness import ROOT, SCRATCH, corpus, header, interleaved, row, run, text_lines

import dirigram as dg

sys.path.append(str(ROOT / "tests"))
import hazards
from hazards import DEFAULT, FAMILIES, PRIOR, Promise, Result, Source, compared, kneser_ney
from made_up import log_lines

CORPORA = ("ptb", "wikitext2", "europarl_fi", "en_ewt", "logs")
SIZES = (300, 2000, 8000)  # lines of training text
TEST_LINES = 3000
SAME_MODEL = Promise("classes with little free memory, against plenty", 0)
TOTAL = Promise("1, against the total probability of all strings", 1e-4)
CLEAN = Promise("perplexity on clean text, against the release", 0.003)
TIME = Promise("training time on clean text, against the release", 0.1)


@cache
def parts(name):
    if name == "logs":
        return log_lines(80_000, seed=0), log_lines(2000, seed=1), log_lines(TEST_LINES, seed=2)
    return tuple(text_lines(name, part) for part in ("train", "valid", "test"))


def source(name, size):
    (train, valid, test), foreign = parts(name), parts("en_ewt" if name == "ptb" else "ptb")
    size = min(size, len(train) * 2 // 3)
    return Source(train[:size], train[size : 2 * size], valid, test[:TEST_LINES], foreign[0][:size], foreign[2][:1000])


def full_size():
    """Cases that need more text than the grid gives them, or a text of their own."""
    train, _, test = parts("ptb")
    background = dg.train(train, 3)
    yield compared(PRIOR, "2,000 lines of the background", dg.train(train[:2000], prior=background), background, test)
    background = dg.train(train[1000:], 3)
    yield compared(PRIOR, "2,000 lines, half in it", dg.train(train[:2000], prior=background), background, test)
    for case, text in hazards.duplicated_texts(train):
        if case.startswith(("doubled", "documents", "drawn")):
            yield compared(DEFAULT, case, dg.train(text), kneser_ney(text), test)
    sample = (ROOT / "examples" / "sample.txt").read_text().splitlines()
    for case, old in ("from 40,000 log lines", log_lines(40_000, seed=0)), ("from examples/sample.txt", sample):
        yield from hazards.updated(case, old, [train[:8000]], {"ptb": test})

    chain = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.5, "b": 0.5}})
    model = dg.train(["a b a", "b b", "a"] * 5, 3, prior=chain, classes=True)
    total = min(sum(model.prob(word, context) for word in ("a", "b", "</s>")) for context in ("", "a", "a b"))
    yield Result(TOTAL, "classes over a finite base measure", 1.0, total)


def free_memory():
    """The machine reports 8 GB free, and then 0.7 GB. The text is too long to be clustered whole in the latter."""
    text, perplexities, real = text_lines("books", "train")[:200_000], [], psutil.virtual_memory()
    for free in 8 * 10**9, 7 * 10**8:
        with mock.patch("psutil.virtual_memory", return_value=real._replace(available=free)):
            perplexities.append(dg.train(text, classes=True).evaluate(corpus("books/valid.txt")).perplexity)
    yield Result(SAME_MODEL, "200,000 lines of books", max(perplexities), min(perplexities))


def clean(release, names, repeats):
    """Whole commands of this version and of the one whose source is in the folder `release`, in turn."""

    def train(folder, model, *arguments):
        model.unlink(missing_ok=True)
        return run("env", f"PYTHONPATH={folder}", sys.executable, "-m", "dirigram", "train", "-o", model, *arguments)

    sides = {ROOT / "src": SCRATCH / "ours.dgm", os.path.abspath(release): SCRATCH / "release.dgm"}
    for name in names:
        for case, options in (name, []), (f"{name} with classes", ["--classes"]):
            for side in sides.items():  # so that no timed run compiles
                train(*side, corpus("ptb/valid.txt"), *options)
            jobs = (partial(train, *side, corpus(f"{name}/train.txt"), *options) for side in sides.items())
            times = [median(each.seconds for each in runs) for runs in interleaved(*jobs, repeats=repeats)]
            yield Result(TIME, case, *times)
            yield compared(CLEAN, case, *map(dg.load, sides.values()), corpus(f"{name}/test.txt"))


def results(options):
    """Each result, with the family and the text that it is from."""
    for family in options.families:
        if family in FAMILIES:
            for name in options.corpora:
                for size in options.sizes:
                    text = source(name, size)
                    where = f"{family}, {name}, {len(text.train):,} lines"
                    yield from ((where, result) for result in FAMILIES[family](text))
        elif family == "clean":
            names = [name for name in options.corpora if name not in ("en_ewt", "logs")]
            yield from ((family, result) for result in clean(options.release, names, options.repeats))
        else:
            yield from ((family, result) for result in {"full-size": full_size, "free-memory": free_memory}[family]())


def parse_options():
    families = [*FAMILIES, "full-size", "free-memory", "clean"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(families)}")
    parser.add_argument("--corpora", nargs="+", choices=[*CORPORA, "books"])
    parser.add_argument("--sizes", nargs="+", type=int, help="lines of training text")
    parser.add_argument("--quick", action="store_true", help="one corpus and one size")
    parser.add_argument("--all", action="store_true", help="also print the cases that keep their promise")
    parser.add_argument("--release", help="the src folder of the release that `clean` compares with")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side in `clean`")
    options = parser.parse_args()
    if unknown := set(options.families) - set(families):
        parser.error(f"unknown families: {', '.join(unknown)}")
    if "clean" in options.families and not options.release:
        parser.error("clean needs --release")
    options.families = options.families or (FAMILIES if options.quick else families[: None if options.release else -1])
    options.corpora = options.corpora or (["ptb"] if options.quick else CORPORA)
    options.sizes = options.sizes or ([2000] if options.quick else SIZES)
    return options


def main():
    options, by_promise = parse_options(), defaultdict(list)
    header("Text", "Case", "Promise", "Found", "Reference", "Excess", "Holds")
    for where, result in results(options):
        by_promise[result.promise].append((where, result))
        if options.all or not result.holds:
            figures = f"{result.found:,.2f}", f"{result.reference:,.2f}", f"{result.excess:+.1%}"
            row(where, result.case, result.promise.text, *figures, "yes" if result.holds else "NO")
    header("Promise", "Limit", "Cases", "Broken", "Worst", "Worst case")
    for promise, cases in by_promise.items():
        where, worst = max(cases, key=lambda case: case[1].excess)
        broken = sum(not result.holds for _, result in cases)
        row(promise.text, f"{promise.limit:+.1%}", len(cases), broken, f"{worst.excess:+.1%}", f"{where}: {worst.case}")
    return int(not all(result.holds for cases in by_promise.values() for _, result in cases))


if __name__ == "__main__":
    sys.exit(main())
