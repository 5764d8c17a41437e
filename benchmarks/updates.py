"""Adding 1% to an order-5 model of `books`, beside training again on both texts."""

from harness import DIRIGRAM, SCRATCH, best_time, corpus, duration, header, row, run

import dirigram as dg

MODEL, OUTPUT, MORE = SCRATCH / "model.dgm", SCRATCH / "output.dgm", SCRATCH / "more.txt"


def command(*arguments):
    """The fastest of five runs, none of which has an old output to replace."""
    times = []
    for _ in range(5):
        OUTPUT.unlink(missing_ok=True)
        times.append(run(DIRIGRAM, *arguments, "-o", OUTPUT).seconds)
    return min(times)


def report(job, training, updating, target=""):
    row(job, duration(training), duration(updating), f"{training / updating:.2f}x", target)


def measure(text, smoothing, target):
    dg.train(text, smoothing=smoothing, output=MODEL)
    lm = dg.load(MODEL)
    training = best_time(lambda: dg.train([text, MORE], smoothing=smoothing), 5)
    report(f"{smoothing}, in memory", training, best_time(lambda: lm.updated(MORE), 5), target)
    training = command("train", text, MORE, "--smoothing", smoothing)
    report(f"{smoothing}, file to file", training, command("update", MODEL, MORE), target)


if __name__ == "__main__":
    books = corpus("books/train.txt")
    with open(corpus("books/valid.txt"), "rb") as source:
        MORE.write_bytes(b"".join(source.readlines(books.stat().st_size // 100)))
    header("Job", "Training again", "Updating", "Ratio", "Target")
    measure(books, "pitman-yor", "3x")
    measure(books, "kneser-ney", "3x")
