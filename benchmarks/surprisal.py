"""Words a second in surprisal tables, from Python and as a whole process, beside a sum over the vocabulary."""

from statistics import median

from harness import SCRATCH, THREADS, corpus, dirigram, header, parse_options, race, row, text_lines
from scipy.stats import entropy

import dirigram as dg

SUMMED_SENTENCES = 10


def summed(lm, sentences):
    return [
        entropy(lm.distribution(words[:place])) for words in map(str.split, sentences) for place in range(len(words))
    ]


def measure(model, test, lines, repeats):
    """Each call has a model that was just loaded, so that none finds the sums of the one before."""
    few, fresh = lines[:SUMMED_SENTENCES], [dg.load(model) for _ in range(2 * repeats + 1)]
    (lm := fresh.pop()).surprisal(few, level=0.9)
    command = "surprisal", model, test
    jobs = {
        "`surprisal`, with entropy": (lambda: fresh.pop().surprisal(lines), THREADS, lines),
        "the same with intervals": (lambda: fresh.pop().surprisal(lines, level=0.9), THREADS, lines),
        "`dirigram surprisal` to CSV": (lambda: dirigram(*command, output=SCRATCH / "words.csv"), THREADS, lines),
        "entropy from `distribution` for each word": (lambda: summed(lm, few), 1, few),
    }
    header("Job", "Threads", "Words a second (range)")
    for (name, job), timing in zip(
        jobs.items(), race(*(job[:2] for job in jobs.values()), repeats=repeats), strict=True
    ):
        rates = [len(" ".join(job[2]).split()) / seconds for seconds in timing.seconds]
        row(name, timing.threads, f"{median(rates):,.0f} ({min(rates):,.0f} to {max(rates):,.0f})")


def main():
    options = parse_options(__doc__, corpus="books")
    dg.train(corpus(f"{options.corpus}/train.txt"), 5, output=(model := SCRATCH / "model.dgm"))
    measure(model, corpus(f"{options.corpus}/test.txt"), text_lines(options.corpus, "test"), options.repeats)


if __name__ == "__main__":
    main()
