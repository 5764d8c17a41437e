"""What small jobs cost: many tiny models in one process, and the compiling in a first run."""

import tempfile
from functools import partial
from statistics import median

from harness import DIRIGRAM, ROOT, SCRATCH, THREADS, compare, comparison_header, header, race, row, run, text_lines

import dirigram as dg

MODELS, LINES = 11, 600  # of about 160 letters each


def character_models():
    lines = text_lines("europarl_fi", "train")
    texts = [lines[start : start + LINES] for start in range(0, MODELS * LINES, LINES)]

    def train(smoothing):
        return [dg.train(text, 5, smoothing, tokenizer="chars") for text in texts]

    train("learned"), train("kneser-ney")
    comparison_header("The default", "kneser-ney")
    sides = ((partial(train, name), THREADS) for name in ("learned", "kneser-ney"))
    compare(f"{MODELS} character models of {LINES} lines", *race(*sides, repeats=7), "at most 5")


def demo(cache):
    model = SCRATCH / "demo.dgm"
    commands = [
        ("train", ROOT / "examples" / "sample.txt", "-o", model, "--order", 3),
        ("predict", model, "Mary sees"),
        ("sample", model, "--count", 3, "--seed", 0),
    ]
    return sum(run("env", f"NUMBA_CACHE_DIR={cache}", DIRIGRAM, *command).seconds for command in commands)


def first_run():
    rounds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append((demo(cache), demo(cache)))
    header("The demo's three commands", "Seconds", "Target")
    row("first run", median(first for first, _ in rounds), "")
    row("second run", median(second for _, second in rounds), "")
    row("compiling", median(first - second for first, second in rounds), 6)


if __name__ == "__main__":
    character_models()
    first_run()
