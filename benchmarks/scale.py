"""Training an order-5 model under a memory budget, on ten times the text, and on Dask."""

import contextlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from distributed import Client, LocalCluster
from harness import (
    PEERS,
    PIPELINE,
    SCRATCH,
    THREADS,
    Timing,
    build_binary,
    clock,
    compare,
    comparison_header,
    corpus,
    dirigram,
    duration,
    header,
    interleaved,
    lmplz,
    parse_options,
    ratio,
    row,
    total,
)

import dirigram as dg

MODEL, TEMPORARY = SCRATCH / "model.dgm", SCRATCH / "temporary"
SMOOTHINGS = {"kneser-ney": {"smoothing": "kneser-ney"}, "default": {}}
SAMPLED_TOKENS = 200_000_000


def sampled_corpus():
    """Sentences drawn from a trigram model of `books`. It has no new words, and more new n-grams than real text."""
    path = PEERS / "corpora" / "sampled.txt"
    if not path.exists():
        lm, tokens = dg.train(corpus("books/train.txt"), 3, "kneser-ney"), 0
        with open(SCRATCH / "sampled.txt", "w") as file, ThreadPoolExecutor(2) as pool:
            while tokens < SAMPLED_TOKENS:
                for sentences in pool.map(lambda seed: lm.sample(100_000, seed), [tokens, tokens + 1]):
                    text = "\n".join(sentences) + "\n"
                    tokens += text.count(" ") + 2 * len(sentences)
                    file.write(text)
        shutil.move(SCRATCH / "sampled.txt", path)
    return path


@contextlib.contextmanager
def watching_disk():
    """Yields the sizes of the temporary files as last seen, and the folder's total at each look."""
    sizes, totals, done = {}, [0], threading.Event()

    def watch():
        while not done.wait(0.5):
            with contextlib.suppress(FileNotFoundError):
                now = {entry.name: entry.stat().st_size for run in TEMPORARY.iterdir() for entry in os.scandir(run)}
                totals.append(sum(now.values()))
                sizes.update(now)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield sizes, totals
        finally:
            done.set()


def budgeted(text, smoothing, memory):
    """One run, its tokens, and three sizes: the temporary files at their peak, all those written, and the model."""
    flags = [f"--{name}={value}" for name, value in SMOOTHINGS[smoothing].items()]
    with watching_disk() as (sizes, totals):
        done = dirigram("train", text, *flags, "--memory", memory, "--temp-dir", TEMPORARY, output=MODEL)
    return done, dg.load(MODEL).info()["tokens"], (max(totals), sum(sizes.values()), MODEL.stat().st_size)


def timing(runs, threads):
    return Timing([each.seconds for each in runs], threads)


def peak(runs):
    return f"{max(each.peak_bytes for each in runs) / 1e6:.0f} MB"


def report(name, smoothing, memory, results, theirs=None):
    runs, (tokens, *_), sizes = zip(*results, strict=True)
    ours, per_token = timing(runs, THREADS), [f"{max(size) / tokens:.0f}" for size in zip(*sizes, strict=True)]
    against = ratio(theirs, ours) if theirs else ""
    row(name, smoothing, memory, peak(runs), ours, duration(median(ours.seconds) / tokens), against, *per_token)


def beside_kenlm(name, repeats):
    text, arpa = corpus(f"{name}/train.txt"), SCRATCH / "kenlm.arpa"
    estimating, building, *ours = interleaved(
        partial(lmplz, text, arpa, memory="500M"),
        partial(build_binary, arpa, SCRATCH / "kenlm.bin"),
        *(partial(budgeted, text, smoothing, "500M") for smoothing in SMOOTHINGS),
        repeats=repeats,
    )
    theirs = total(timing(estimating, PIPELINE), timing(building, 1))
    row(name, "lmplz, build_binary", "500M", peak(estimating + building), theirs, *[""] * 5)
    for smoothing, results in zip(SMOOTHINGS, ours, strict=True):
        report(name, smoothing, "500M", results, theirs)


@contextlib.contextmanager
def local_client(workers):
    no_dashboard = {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
    }  # the address then serves only health checks
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        yield client


def on_dask(name, repeats):
    text = corpus(f"{name}/train.txt")

    def train(client, settings):
        MODEL.unlink(missing_ok=True)
        os.sync()
        return clock(partial(dg.train, text, client=client, output=MODEL, temp_dir=TEMPORARY, **settings))

    comparison_header("One worker", "Two workers")
    with local_client(1) as one, local_client(2) as two:
        for smoothing, settings in SMOOTHINGS.items():
            times = interleaved(partial(train, one, settings), partial(train, two, settings), repeats=repeats + 1)
            compare(f"{name}, {smoothing}", Timing(times[0][1:], 1), Timing(times[1][1:], 2))  # the first loads kernels


def main():
    options = parse_options(__doc__, ("budget", "large", "dask"), "books")
    TEMPORARY.mkdir()
    for smoothing in SMOOTHINGS:  # so that no timed run compiles
        budgeted(corpus("ptb/valid.txt"), smoothing, "500M")
    disk = "Temporary B/token: peak", "written", "Model B/token"
    header("Text", "Smoothing", "Budget", "Peak memory", "Time (threads)", "Per token", "Against KenLM", *disk)
    if "budget" in options.sections:
        beside_kenlm(options.corpus, options.repeats)
    if "large" in options.sections:
        for smoothing, memory in ("kneser-ney", "4G"), ("default", "500M"):
            report("200M sampled tokens", smoothing, memory, [budgeted(sampled_corpus(), smoothing, memory)])
    if "dask" in options.sections:
        on_dask(options.corpus, options.repeats)


if __name__ == "__main__":
    main()
