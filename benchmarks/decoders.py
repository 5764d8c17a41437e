"""pyctcdecode and Flashlight with our adapters, beside the same decoders with KenLM, on the same model.

    python benchmarks/decoders.py [CORPUS]

The acoustics are made up: test sentences, spelled out frame by frame with Gaussian noise.
"""

import sys
from functools import partial

import numpy as np
import pyctcdecode
from flashlight.lib.text.decoder.kenlm import KenLM
from harness import ROOT, SCRATCH, best_time, compare, corpus, header

import dirigram as dg
from dirigram.integrations.flashlight import FlashlightLM
from dirigram.integrations.pyctcdecode import build_ctcdecoder

sys.path.append(str(ROOT / "tests"))
from decoding import LABELS, flashlight_decoder, noisy_logits, spoken

UTTERANCES = 30


def race(job, theirs, ours, utterances, target=None):
    same = sum(theirs(logits) == ours(logits) for logits in utterances)
    times = [best_time(lambda decode=decode: list(map(decode, utterances)), 2) for decode in (theirs, ours)]
    compare(f"{job}, {same} of {len(utterances)} transcripts the same", *times, target)


def main(name="books"):
    with open(corpus(f"{name}/train.txt"), encoding="utf-8") as lines:
        model = dg.train(map(spoken, lines), order=5, cutoffs=[0, 0, 1])
    arpa = str(SCRATCH / "model.arpa")
    model.save(arpa)
    test = map(spoken, corpus(f"{name}/test.txt").read_text(encoding="utf-8").splitlines())
    sentences = [sentence for sentence in test if 40 < len(sentence) < 120][:UTTERANCES]
    generator = np.random.default_rng(0)
    utterances = [noisy_logits(sentence, generator, clarity=7.0) for sentence in sentences]

    header("Job", "With KenLM", "With dirigram", "Ratio", "Target")
    theirs, ours = pyctcdecode.build_ctcdecoder(LABELS, arpa), build_ctcdecoder(LABELS, model)
    race("pyctcdecode", theirs.decode, ours.decode, utterances, 0.8)
    words = [word for word in model.vocabulary if word.isalpha()]
    theirs, ours = (flashlight_decoder(make, words) for make in (partial(KenLM, arpa), partial(FlashlightLM, model)))
    race("Flashlight", lambda logits: theirs(logits)[0], lambda logits: ours(logits)[0], utterances)


if __name__ == "__main__":
    main(*sys.argv[1:])
