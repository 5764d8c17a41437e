"""What every benchmark shares: the corpora, the peers, the clock and the table of results."""

import compileall
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("DIRIGRAM_DATA", ROOT.parent / "shared" / "data"))
PEERS = ROOT / ".peers"
DIRIGRAM = str(Path(sys.executable).with_name("dirigram"))

_scratch = tempfile.TemporaryDirectory(prefix="dirigram-benchmark-")
SCRATCH = Path(_scratch.name)  # removed at exit
compileall.compile_dir(ROOT / "src", quiet=1)  # as pip does when it installs


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    output: str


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


def interleaved(*jobs, repeats):
    """Each job's results. The jobs take turns, so that a slow spell of the machine falls on them all."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return list(zip(*rounds, strict=True))


def best_time(function, repeats=3):
    """The shortest of several calls, in seconds. The first call of ours may load kernels, as a peer loads its code."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def header(*columns):
    print("\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns), flush=True)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def duration(seconds):
    unit, scale = next((pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"


def compare(job, theirs, ours, target=None):
    """One row under header("Job", "Peer", "dirigram", "Ratio", "Target"), from two times in seconds."""
    row(job, duration(theirs), duration(ours), f"{theirs / ours:.2f}x", f"{target}x" if target else "")
