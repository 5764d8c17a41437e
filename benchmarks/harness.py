"""What every benchmark shares: the corpora, the peers, the clock and the table of results."""

import argparse
import compileall
import gzip
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from dirigram.runtime.threads import thread_count

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("DIRIGRAM_DATA", ROOT.parent / "shared" / "data"))
PEERS = ROOT / ".peers"
DIRIGRAM = str(Path(sys.executable).with_name("dirigram"))
THREADS = thread_count()  # of dirigram's batch calls and commands
PIPELINE = "several"  # lmplz runs its stages on threads of their own, whatever the number of cores
SHORT = 0.02  # seconds, for which `warm_race` repeats a quicker call

_scratch = tempfile.TemporaryDirectory(prefix="dirigram-benchmark-")
SCRATCH = Path(_scratch.name)  # removed at exit
compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does when it installs


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


class Timing(NamedTuple):
    """One side of a comparison: its time in each round, and the threads that it runs."""

    seconds: list
    threads: int | str

    def __str__(self):
        return f"{duration(median(self.seconds))} ({self.threads})"


def parse_options(description, sections=(), corpus=None, repeats=3, **more):
    """What every script lets one choose: some of its sections, its corpus, and the number of rounds.

    `more` gives further options, each with the settings of `add_argument`.
    """
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if sections:
        parser.add_argument("--only", dest="sections", nargs="+", choices=sections, default=sections)
    if corpus:
        parser.add_argument("--corpus", default=corpus)
    if repeats:
        parser.add_argument("--repeats", type=int, default=repeats, help="timed runs of each side")
    for name, settings in more.items():
        parser.add_argument(f"--{name}", **settings)
    return parser.parse_args()


def corpus(name):
    """corpus("ptb/train.txt") is that file, decompressed."""
    path = PEERS / "corpora" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.decompress((DATA / f"{name}.xz").read_bytes()))
    return path


def text_lines(name, part):
    """The lines of a corpus's "train", "valid" or "test" part. A treebank gives its sentences."""
    if (DATA / name / f"{part}.txt.xz").exists():
        return list(filter(str.strip, corpus(f"{name}/{part}.txt").read_text(encoding="utf-8").split("\n")))
    treebank = corpus(f"{name}/{part.replace('valid', 'dev')}.conllu").read_text(encoding="utf-8")
    return [" ".join(re.findall(r"(?m)^\d+\t([^\t]+)", block)) for block in treebank.strip().split("\n\n")]


def written(name, lines):
    """A scratch file of these lines, compressed if its name says so."""
    data = ("\n".join(lines) + "\n").encode()
    (SCRATCH / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    return SCRATCH / name


def peer(name):
    """The path of lmplz, build_binary or query. One that is not on the PATH is built on first use."""
    if found := shutil.which(name, path=PEERS / "bin") or shutil.which(name):
        return found
    subprocess.run([ROOT / "benchmarks" / "setup_kenlm.sh", PEERS / "bin"], check=True)
    return str(PEERS / "bin" / name)


def run(*command, stdin=os.devnull):
    """Time a whole process. GNU time reports its peak memory, which this process's own would otherwise inflate."""
    os.sync()  # the last job's unwritten pages are not this job's cost
    report = SCRATCH / "peak"
    with open(stdin, "rb") as source:
        start = time.perf_counter()
        done = subprocess.run(["time", "-f%M", "-o", report, *map(str, command)], stdin=source, capture_output=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return Run(seconds, int(report.read_text()) * 1024, done.stdout.decode())


def lmplz(text, arpa, *options, order=5, memory="2G"):
    return run(peer("lmplz"), "-o", order, "-S", memory, "-T", SCRATCH, "--text", text, "--arpa", arpa, *options)


def build_binary(arpa, binary):
    return run(peer("build_binary"), arpa, binary)


def dirigram(*arguments, output=None):
    """A run of our command, which never has an old output to replace."""
    if output:
        output.unlink(missing_ok=True)
    return run(DIRIGRAM, *arguments, *(["-o", output] if output else []))


def interleaved(*jobs, repeats):
    """Each job's results. The jobs take turns, so that a slow spell of the machine falls on them all."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return list(zip(*rounds, strict=True))


def clock(function):
    """The seconds of one call. A call that gives a `Run` counts with the time of that process alone."""
    start = time.perf_counter()
    result = function()
    return result.seconds if isinstance(result, Run) else time.perf_counter() - start


def race(*sides, repeats, per=1):
    """A `Timing` for each (function, threads), from interleaved calls that each do `per` pieces of work."""
    times = interleaved(*(partial(clock, function) for function, _ in sides), repeats=repeats)
    return [Timing([each / per for each in own], threads) for own, (_, threads) in zip(times, sides, strict=True)]


def total(first, second):
    """Two steps that run one after the other."""
    seconds = [one + other for one, other in zip(first.seconds, second.seconds, strict=True)]
    return Timing(seconds, f"{first.threads}, then {second.threads}")


def warm_race(*sides, repeats, per=1):
    """A `race` after a call of each side that may compile or build an index. Very short calls are timed in loops."""
    longest = max(clock(function) for function, _ in sides)
    if longest < SHORT and (times := int(SHORT / max(clock(function) for function, _ in sides))) > 1:
        sides = [
            (partial(timeit.timeit, function, "gc.enable()", number=times), threads) for function, threads in sides
        ]
        per *= times
    return race(*sides, repeats=repeats, per=per)


def header(*columns):
    print("\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns), flush=True)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def duration(seconds):
    seconds = float(f"{seconds:.3g}")  # first, since rounding may reach the next unit
    unit, scale = next((pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"


def ratio(theirs, ours):
    """The median over the rounds of one `Timing` divided by the other, and its range."""
    ratios = [one / other for one, other in zip(theirs.seconds, ours.seconds, strict=True)]
    decimals = 2 if median(ratios) < 10 else 1 if median(ratios) < 100 else 0
    middle, low, high = (f"{statistic(ratios):,.{decimals}f}" for statistic in (median, min, max))
    return f"{middle}x ({low} to {high})" if len(ratios) > 1 else f"{middle}x"


def beside(ours, theirs=None):
    """One cell: our time, and its ratio to the peer's if there is one."""
    return f"{ours}, {ratio(theirs, ours)}" if theirs else ours


def comparison_header(theirs, ours="dirigram"):
    header("Job", f"{theirs} (threads)", f"{ours} (threads)", "Ratio (range)", "Target")


def compare(job, theirs, ours, target=None):
    """One row under `comparison_header`, from two `Timing`s of one `race`."""
    row(job, theirs, ours, ratio(theirs, ours), f"{target}x" if target else "")
