"""Make a test set of CTC log probabilities as the tuning set, speech/dev.npz, was made.

Two Piper voices read sentences of the `books` test file, white noise is added, and wav2vec2 listens. The packages are
large, so this runs in an environment of its own and does not import dirigram:

    python -m venv speech-env && speech-env/bin/pip install torch transformers piper-tts soxr
    speech-env/bin/python benchmarks/speech/make_set.py DATA_FOLDER ~/.cache/dirigram-benchmarks/speech.npz
"""

import argparse
import lzma
import re
from pathlib import Path

import numpy as np

VOICES = "ljspeech", "john"
LISTENER = "facebook/wav2vec2-base-960h"
RATE, SIGNAL_TO_NOISE_DB = 16_000, 5.5
_WORD = re.compile(r"[A-Z]+(?:'[A-Z]+)*")


def transcript(line):
    """Upper case, with letters and inner apostrophes only."""
    return " ".join(_WORD.findall(line.upper()))


def sentences(data, count, random):
    """Plain sentences of 8 to 18 words, none of which is in the tuning set."""
    taken = set(np.load(data / "speech" / "dev.npz")["refs"])
    lines = lzma.decompress((data / "books" / "test.txt.xz").read_bytes()).decode().splitlines()
    plain = dict.fromkeys(transcript(line) for line in lines if re.fullmatch(r"[A-Za-z' ,;.!?\"]+", line))
    return random.permutation([each for each in plain if 8 <= len(each.split()) <= 18 and each not in taken])[:count]


def load_voice(name):
    import json

    import onnxruntime
    from huggingface_hub import hf_hub_download
    from piper import PiperConfig, PiperVoice

    file = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", file + ending) for ending in ("", ".json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return PiperVoice(session=session, config=PiperConfig.from_dict(json.loads(Path(config).read_text("utf-8"))))


def main():
    import soxr
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=200, help="utterances")
    options = parser.parse_args()
    options.output.parent.mkdir(parents=True, exist_ok=True)

    torch.set_num_threads(1)
    random, voices = np.random.default_rng(0), list(map(load_voice, VOICES))
    processor, listener = AutoProcessor.from_pretrained(LISTENER), AutoModelForCTC.from_pretrained(LISTENER)
    labels = processor.tokenizer.convert_ids_to_tokens(range(listener.config.vocab_size))
    references, heard = sentences(options.data, options.count, random), []
    for number, reference in enumerate(references):
        voice = voices[number % len(voices)]
        clean = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(reference.capitalize() + ".")])
        clean = soxr.resample(clean, voice.config.sample_rate, RATE)
        noisy = clean + random.normal(0, clean.std() / 10 ** (SIGNAL_TO_NOISE_DB / 20), len(clean))
        with torch.inference_mode():
            logits = listener(**processor(noisy.astype(np.float32), sampling_rate=RATE, return_tensors="pt")).logits
        heard.append(logits[0].log_softmax(-1).numpy().astype(np.float16))
        if len(heard) % 10 == 0 or len(heard) == len(references):  # an interrupted run leaves a smaller set
            lengths, said = list(map(len, heard)), references[: len(heard)]
            np.savez(options.output, logp=np.concatenate(heard), lengths=lengths, labels=labels, refs=said)


if __name__ == "__main__":
    main()
