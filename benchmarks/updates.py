"""Adding 1% to an order-5 model, beside training again on both texts."""

from functools import partial

from harness import SCRATCH, THREADS, compare, comparison_header, corpus, dirigram, parse_options, race

import dirigram as dg

MODEL, OUTPUT, MORE = SCRATCH / "model.dgm", SCRATCH / "output.dgm", SCRATCH / "more.txt"


def measure(text, smoothing, repeats):
    settings = {} if smoothing == "default" else {"smoothing": smoothing}
    flags = [f"--{name}={value}" for name, value in settings.items()]
    dg.train(MORE, **settings).updated(MORE)  # so that no timed run compiles
    dg.train(text, output=MODEL, **settings)
    pairs = {
        "in memory": (partial(dg.train, [text, MORE], **settings), partial(dg.load(MODEL).updated, MORE)),
        "file to file": (
            partial(dirigram, "train", text, MORE, *flags, output=OUTPUT),
            partial(dirigram, "update", MODEL, MORE, output=OUTPUT),
        ),
    }
    for way, pair in pairs.items():
        compare(f"{smoothing}, {way}", *race(*((job, THREADS) for job in pair), repeats=repeats), 3)


if __name__ == "__main__":
    options = parse_options(__doc__, ("default", "kneser-ney"), "books", repeats=5)
    text = corpus(f"{options.corpus}/train.txt")
    with open(corpus(f"{options.corpus}/valid.txt"), "rb") as source:
        MORE.write_bytes(b"".join(source.readlines(text.stat().st_size // 100)))
    comparison_header("Training again", "Updating")
    for smoothing in options.sections:
        measure(text, smoothing, options.repeats)
