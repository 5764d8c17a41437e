"""CTC decoding of synthetic speech, beside Flashlight and pyctcdecode with KenLM, on one 4-gram model and one thread.

Weights are tuned on speech/dev.npz. The test set comes from speech/make_set.py, which says how to run it, and is looked
for at DIRIGRAM_SPEECH or in ~/.cache/dirigram-benchmarks. Without it, the tuning set stands in. `--only tuning` finds
the peers' weights again, which takes several minutes.
"""

import os
import sys
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyctcdecode
from flashlight.lib.text.decoder.kenlm import KenLM
from harness import (
    DATA,
    PEERS,
    ROOT,
    THREADS,
    build_binary,
    compare,
    comparison_header,
    corpus,
    header,
    parse_options,
    race,
    row,
)
from speech.make_set import transcript

import dirigram as dg
from dirigram.decoding.tuning import best_weights, word_errors
from dirigram.integrations.flashlight import FlashlightLM
from dirigram.integrations.pyctcdecode import build_ctcdecoder

sys.path.append(str(ROOT / "tests"))
from decoding import flashlight_decoder

TEST_SET = Path(os.environ.get("DIRIGRAM_SPEECH", Path.home() / ".cache" / "dirigram-benchmarks" / "speech.npz"))
MODELS = PEERS / "speech"
PEER_WEIGHTS = {"flashlight": (0.8, 0.0, 0.0), "pyctcdecode": (0.7, 1.25, -10.0)}  # from --only tuning
WIDE = {"beam": 100, "threshold": 25.0, "tokens": None}
NARROW = {"beam": 64, "threshold": 12.0, "tokens": 10}  # about as hard a pruning as our default


class Speech(NamedTuple):
    labels: list
    utterances: list
    references: list

    @classmethod
    def read(cls, path):
        with np.load(path) as file:
            utterances = np.split(file["logp"].astype(np.float32), np.cumsum(file["lengths"]))[:-1]
            return cls(file["labels"].tolist(), utterances, file["refs"].tolist())

    def errors(self, decode):
        heard = (decode(logp).split() for logp in self.utterances)
        return np.array(list(map(word_errors, heard, map(str.split, self.references))))

    def job(self, decode):
        return lambda: list(map(decode, self.utterances)), 1


TUNING_SET = Speech.read(DATA / "speech" / "dev.npz")
LABELS = TUNING_SET.labels


@cache
def model(name):
    """Trained on first use, and kept. kn.bin is kn.dgm as KenLM's probing file."""
    path = MODELS / name
    if not path.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        if name == "kn.bin":
            model("kn.dgm").save(arpa := MODELS / "kn.arpa")
            build_binary(arpa, path)
            arpa.unlink()
        else:
            options = {"classes": True} if name == "classes.dgm" else {"smoothing": "kneser-ney"}
            with open(corpus("books/train.txt"), encoding="utf-8") as lines:
                dg.train(map(transcript, lines), order=4, **options).save(path, counts=False)
    return dg.load(path)


def flashlight(weights, make_model=None, **pruning):
    make_model = make_model or partial(KenLM, str(MODELS / "kn.bin"))
    words, (alpha, beta, _) = model("kn.bin").vocabulary[2:], weights
    decode = flashlight_decoder(make_model, words, LABELS, weight=alpha * np.log(10), bonus=beta, **pruning)
    return lambda logp: decode(logp)[0]


def pyctc(weights, lm=None):
    words = list(model("kn.bin").vocabulary[2:])
    if lm:
        return build_ctcdecoder(LABELS, lm, words, *weights)
    return pyctcdecode.build_ctcdecoder(LABELS, str(MODELS / "kn.bin"), words, *weights)


def greedy(logp):
    return "".join(LABELS[label] for label, _ in groupby(logp.argmax(axis=1)) if label).replace("|", " ")


def tune_peers():
    """By the same search as `CTCDecoder.tuned`, with all of their settings that it has a counterpart for."""
    decoder = pyctc(start := (0.5, 1.5, -10.0))

    def pyctc_errors(point):
        decoder.reset_params(**dict(zip(("alpha", "beta", "unk_score_offset"), map(float, point), strict=True)))
        return TUNING_SET.errors(decoder.decode).sum()

    print("pyctcdecode", best_weights(pyctc_errors, start, 3), flush=True)
    print("flashlight", best_weights(lambda at: TUNING_SET.errors(flashlight(at, **WIDE)).sum(), (0.5, 1.5, 0.0), 2))


def report_errors(test, decoders, baseline):
    """95% intervals from resampling utterances. Differences are paired, so their intervals are narrower."""
    words = np.array([len(reference.split()) for reference in test.references])
    draws = np.random.default_rng(0).integers(len(words), size=(2000, len(words)))

    def rate(errors, form):
        low, high = np.percentile(100 * errors[draws].sum(axis=1) / words[draws].sum(axis=1), [2.5, 97.5])
        return f"{100 * errors.sum() / words.sum():{form}} ({low:{form}} to {high:{form}})"

    errors = {name: test.errors(decode) for name, decode in decoders.items()}
    best = min(baseline, key=lambda name: errors[name].sum())
    header("Decoder", "Word errors, % (95% interval)", f"Points above {best}")
    for name, own in errors.items():
        row(name, rate(own, ".1f"), rate(own - errors[best], "+.1f") if name != best else "")


def report_speed(test, peers, ours, repeats):
    decoders = peers | {name: decoder.decode for name, decoder in ours.items()}
    batch = lambda: ours["dirigram"].decode_batch(test.utterances), THREADS
    *times, together = race(*map(test.job, decoders.values()), batch, repeats=repeats)
    times = dict(zip(decoders, times, strict=True))
    comparison_header("Peer")
    for peer, own, target in [
        ("Flashlight", "dirigram", 5),
        ("Flashlight, narrow", "dirigram", None),
        ("pyctcdecode", "dirigram", 10),
        ("Flashlight", "dirigram, KenLM's file", None),
        ("Flashlight", "dirigram, classes", 2),
    ]:
        compare(f"{peer}; {own}", times[peer], times[own], target)
    compare("Flashlight; dirigram, batch", times["Flashlight"], together)


def report_adapters(repeats):
    lm, weights = model("kn.dgm"), PEER_WEIGHTS["flashlight"]
    pairs = {
        "pyctcdecode": [pyctc(PEER_WEIGHTS["pyctcdecode"], each).decode for each in (None, lm)],
        "Flashlight": [flashlight(weights, each, **WIDE) for each in (None, partial(FlashlightLM, lm))],
    }
    comparison_header("With KenLM", "With our adapter")
    for name, (theirs, ours) in pairs.items():
        same = sum(theirs(logp) == ours(logp) for logp in TUNING_SET.utterances)
        times = race(TUNING_SET.job(theirs), TUNING_SET.job(ours), repeats=repeats)
        compare(f"{name}, {same} of {len(TUNING_SET.utterances)} transcripts the same", *times)


def main():
    options = parse_options(__doc__, ["errors", "speed", "adapters", "tuning"])
    sections = options.sections
    if sections == ["tuning"]:
        return tune_peers()
    if "adapters" in sections:
        report_adapters(options.repeats)
    if not {"errors", "speed"} & set(sections):
        return None
    test = Speech.read(TEST_SET) if TEST_SET.exists() else TUNING_SET
    kind = "the test set" if TEST_SET.exists() else "the TUNING set, as there is no test set"
    print(f"\n{len(test.utterances)} utterances and {sum(map(len, test.utterances)):,} frames of {kind}")
    peers = {
        "Flashlight": flashlight(PEER_WEIGHTS["flashlight"], **WIDE),
        "Flashlight, narrow": flashlight(PEER_WEIGHTS["flashlight"], **NARROW),
        "pyctcdecode": pyctc(PEER_WEIGHTS["pyctcdecode"]).decode,
    }
    models = {"dirigram": model("kn.dgm"), "dirigram, KenLM's file": model("kn.bin")}
    models |= {"dirigram, default smoothing": model("classes.dgm").backoff, "dirigram, classes": model("classes.dgm")}
    ours = {name: dg.CTCDecoder(LABELS, lm).tuned(*TUNING_SET[1:]) for name, lm in models.items()}
    if "errors" in sections:
        untuned = {"dirigram, untuned": dg.CTCDecoder(LABELS, model("kn.dgm"))}
        decoders = {"greedy": greedy} | peers | {name: each.decode for name, each in (ours | untuned).items()}
        report_errors(test, decoders, peers)
    if "speed" in sections:
        report_speed(test, peers, ours, options.repeats)


if __name__ == "__main__":
    main()
