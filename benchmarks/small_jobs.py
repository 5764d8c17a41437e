"""What small jobs cost: many tiny models in one process, and the compiling in a first run."""

import tempfile
from functools import partial
from statistics import median

from harness import (
    DIRIGRAM,
    ROOT,
    SCRATCH,
    THREADS,
    compare,
    comparison_header,
    header,
    parse_options,
    race,
    row,
    run,
    text_lines,
)

import dirigram as dg

MODELS, LINES = 11, 600  # of about 160 letters each


def character_models(repeats):
    lines = text_lines("europarl_fi", "train")
    texts = [lines[start : start + LINES] for start in range(0, MODELS * LINES, LINES)]

    def train(smoothing):
        return [dg.train(text, 5, smoothing, tokenizer="chars") for text in texts]

    train("learned"), train("kneser-ney")
    comparison_header("The default", "kneser-ney")
    sides = ((partial(train, name), THREADS) for name in ("learned", "kneser-ney"))
    compare(f"{MODELS} character models of {LINES} lines", *race(*sides, repeats=repeats), "at most 5")


def demo(cache):
    model = SCRATCH / "demo.dgm"
    commands = [
        ("train", ROOT / "examples" / "sample.txt", "-o", model, "--order", 3),
        ("predict", model, "Mary sees"),
        ("sample", model, "--count", 3, "--seed", 0),
    ]
    return sum(run("env", f"NUMBA_CACHE_DIR={cache}", DIRIGRAM, *command).seconds for command in commands)


def first_run(repeats):
    rounds = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append((demo(cache), demo(cache)))
    header("The demo's three commands", "Seconds", "Target")
    row("first run", median(first for first, _ in rounds), "")
    row("second run", median(second for _, second in rounds), "")
    row("compiling", median(first - second for first, second in rounds), 6)


if __name__ == "__main__":
    sections = {"characters": character_models, "compiling": first_run}
    options = parse_options(__doc__, list(sections))
    for section in options.sections:
        sections[section](options.repeats)
