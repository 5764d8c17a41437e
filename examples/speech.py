"""Made-up output of a speech recogniser, for trying the decoder without one.

    python examples/speech.py manual.txt

From a text, this writes general.txt and domain.txt to train on, and dev.npz and test.npz to decode. The domain is the
sentences about classes and methods. Each character becomes a noisy frame of logits, and a blank frame follows it.
"""

import re
import string
import sys
from pathlib import Path

import numpy as np

LABELS = ["<pad>", "|", "'", *string.ascii_lowercase]
CLARITY, NOISE, UTTERANCES = 9.0, 2.2, 40


def heard(sentence, random):
    path = [column for character in sentence.replace(" ", "|") for column in (LABELS.index(character), 0)]
    logits = random.normal(0, NOISE, (len(path), len(LABELS)))
    logits[range(len(path)), path] += CLARITY
    return logits.astype(np.float32)


def main(path):
    random, text = np.random.default_rng(0), Path(path).read_text("utf-8").lower().replace("’", "'")
    sentences = (re.findall(r"[a-z]+(?:'[a-z]+)?", sentence) for sentence in re.split(r"[.:]\s", text))
    sentences = list(dict.fromkeys(" ".join(words) for words in sentences if len(words) > 3))
    domain = [sentence for sentence in sentences if re.search("class|method", sentence)]
    general, domain = [each for each in sentences if each not in domain], random.permutation(domain).tolist()
    for name in "dev", "test":
        said, domain = domain[:UTTERANCES], domain[UTTERANCES:]
        logits = [heard(sentence, random) for sentence in said]
        np.savez(f"{name}.npz", logp=np.concatenate(logits), lengths=list(map(len, logits)), labels=LABELS, refs=said)
    for name, lines in ("general", general), ("domain", domain):
        Path(f"{name}.txt").write_text("".join(f"{line}\n" for line in lines), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
