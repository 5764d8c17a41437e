"""pyctcdecode and Flashlight with our adapters, beside the same decoders with KenLM, on the same model.

The acoustics are made up: test sentences, spelled out frame by frame with Gaussian noise.
"""

import sys
from functools import partial

import numpy as np
import pyctcdecode
from flashlight.lib.text.decoder.kenlm import KenLM
from harness import ROOT, SCRATCH, compare, comparison_header, corpus, parse_options, race

import dirigram as dg
from dirigram.integrations.flashlight import FlashlightLM
from dirigram.integrations.pyctcdecode import build_ctcdecoder

sys.path.append(str(ROOT / "tests"))
from decoding import LABELS, flashlight_decoder, noisy_logits, spoken

UTTERANCES = 30


def side_by_side(job, theirs, ours, utterances, repeats, target=None):
    same = sum(theirs(logits) == ours(logits) for logits in utterances)
    times = race((lambda: list(map(theirs, utterances)), 1), (lambda: list(map(ours, utterances)), 1), repeats=repeats)
    compare(f"{job}, {same} of {len(utterances)} transcripts the same", *times, target)


def main():
    options = parse_options(__doc__, corpus="books")
    name, repeats = options.corpus, options.repeats
    with open(corpus(f"{name}/train.txt"), encoding="utf-8") as lines:
        model = dg.train(map(spoken, lines), order=5, cutoffs=[0, 0, 1])
    arpa = str(SCRATCH / "model.arpa")
    model.save(arpa)
    test = map(spoken, corpus(f"{name}/test.txt").read_text(encoding="utf-8").splitlines())
    sentences = [sentence for sentence in test if 40 < len(sentence) < 120][:UTTERANCES]
    generator = np.random.default_rng(0)
    utterances = [noisy_logits(sentence, generator, clarity=7.0) for sentence in sentences]

    comparison_header("With KenLM", "With dirigram")
    theirs, ours = pyctcdecode.build_ctcdecoder(LABELS, arpa), build_ctcdecoder(LABELS, model)
    side_by_side("pyctcdecode", theirs.decode, ours.decode, utterances, repeats, 0.8)
    words = [word for word in model.vocabulary if word.isalpha()]
    theirs, ours = (flashlight_decoder(make, words) for make in (partial(KenLM, arpa), partial(FlashlightLM, model)))
    side_by_side("Flashlight", lambda logits: theirs(logits)[0], lambda logits: ours(logits)[0], utterances, repeats)


if __name__ == "__main__":
    main()
