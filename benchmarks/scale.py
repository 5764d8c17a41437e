"""Training an order-5 model under a memory budget, on ten times the text, and on Dask."""

import contextlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from distributed import Client, LocalCluster
from harness import DIRIGRAM, PEERS, SCRATCH, best_time, build_binary, corpus, duration, header, lmplz, row, run

import dirigram as dg

MODEL, TEMPORARY = SCRATCH / "model.dgm", SCRATCH / "temporary"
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


def budgeted(name, text, smoothing, memory, theirs=None, repeats=1):
    runs = []
    with watching_disk() as (sizes, totals):
        for _ in range(repeats):
            MODEL.unlink(missing_ok=True)
            sizes.clear()
            options = "--smoothing", smoothing, "--memory", memory, "--temp-dir", TEMPORARY
            runs.append(run(DIRIGRAM, "train", text, "-o", MODEL, *options))
    seconds, peak, _ = sorted(runs)[repeats // 2]
    tokens = dg.load(MODEL).info()["tokens"]
    per_token = [f"{size / tokens:.0f}" for size in (max(totals), sum(sizes.values()), MODEL.stat().st_size)]
    ratio = f"{theirs / seconds:.2f}x" if theirs else ""
    row(
        name,
        smoothing,
        memory,
        f"{peak / 1e6:.0f} MB",
        duration(seconds),
        duration(seconds / tokens),
        ratio,
        *per_token,
    )


def on_dask(text, smoothing, workers):
    no_dashboard = {
        "dashboard": False,
        "dashboard_address": "127.0.0.1:0",
    }  # the address then serves only health checks
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": no_dashboard}
    with LocalCluster(n_workers=workers, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        times = []
        for _ in range(4):
            MODEL.unlink(missing_ok=True)
            os.sync()
            options = {"smoothing": smoothing, "client": client, "output": MODEL, "temp_dir": TEMPORARY}
            times.append(best_time(partial(dg.train, text, **options), 1))
        return sorted(times[1:])[1]  # the first run loads the kernels


def main():
    TEMPORARY.mkdir()
    books, sampled = corpus("books/train.txt"), sampled_corpus()
    estimating = lmplz(books, SCRATCH / "kenlm.arpa", memory="500M")
    building = build_binary(SCRATCH / "kenlm.arpa", SCRATCH / "kenlm.bin")
    theirs, peak = estimating.seconds + building.seconds, max(estimating.peak_bytes, building.peak_bytes)
    disk = "Temporary B/token: peak", "written", "Model B/token"
    header("Text", "Smoothing", "Budget", "Peak memory", "Time", "Per token", "Against KenLM", *disk)
    row("books", "lmplz, build_binary", "500M", f"{peak / 1e6:.0f} MB", duration(theirs), *[""] * 5)
    budgeted("books", books, "kneser-ney", "500M", theirs, 3)
    budgeted("books", books, "pitman-yor", "500M", theirs, 3)
    budgeted("200M sampled tokens", sampled, "kneser-ney", "4G")
    budgeted("200M sampled tokens", sampled, "pitman-yor", "500M")
    header("books on Dask", "One worker", "Two workers", "Ratio")
    for smoothing in "kneser-ney", "pitman-yor":
        one, two = on_dask(books, smoothing, 1), on_dask(books, smoothing, 2)
        row(smoothing, duration(one), duration(two), f"{one / two:.2f}x")


if __name__ == "__main__":
    main()
