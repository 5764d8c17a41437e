"""Programs that import `kenlm` run unchanged on the shim, and give what they give with KenLM."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from decoding import LABELS, noisy_logits, spoken

import dirigram as dg

PYCTCDECODE = """
import json, multiprocessing, os, sys, numpy, kenlm, pyctcdecode
model, labels, folder = sys.argv[1:]
utterances = list(numpy.load("logits.npz").values())
decoder = pyctcdecode.build_ctcdecoder(json.loads(labels), model, open("words.txt").read().split())
os.mkdir(folder)
decoder.save_to_dir(folder)
again = pyctcdecode.BeamSearchDecoderCTC.load_from_dir(folder)
best = [again.decode_beams(logits, 20)[0] for logits in utterances]
texts = [decoder.decode(logits, 20) for logits in utterances]
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert again.decode_batch(pool, utterances, 20) == texts == [beam[0] for beam in best]
print(json.dumps([kenlm.Model.__module__, texts, [float(beam[-1]) for beam in best]]))
"""

DATATROVE = """
import json, kenlm
from datatrove.utils.perplexity import KenlmModel
model = KenlmModel.from_pretrained("wikipedia", "en")
documents = ["Mary sees John.\\nThe fox sleeps!", "Qzx vvk 123", ""]
print(json.dumps([kenlm.Model.__module__, list(map(model.get_perplexity, documents))]))
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="forks, and serves files by a POSIX path")


def answer(script, *arguments, shims=None, **variables):
    path = os.pathsep.join(filter(None, [shims and str(shims), os.environ.get("PYTHONPATH")]))
    environment = os.environ | variables | {"PYTHONPATH": path}
    result = subprocess.run([sys.executable, "-c", script, *arguments], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    module, *results = json.loads(result.stdout)
    assert module == ("dirigram.kenlm" if shims else "kenlm")
    return results


@pytest.mark.parametrize("name", ["model.bin", "model.arpa"])
def test_pyctcdecode_with_its_folder(name, shims, sample_text, tmp_path, monkeypatch):
    pytest.importorskip("pyctcdecode")
    monkeypatch.chdir(tmp_path)
    sentences, random = list(map(spoken, sample_text.read_text().splitlines())), np.random.default_rng(0)
    dg.train(sentences[:-4], 3, output=name)
    np.savez("logits.npz", *(noisy_logits(sentence, random) for sentence in sentences[-4:]))
    (tmp_path / "words.txt").write_text(" ".join(sentences))
    texts, scores = answer(PYCTCDECODE, name, json.dumps(LABELS), "ours", shims=shims)
    assert sum(text == sentence for text, sentence in zip(texts, sentences[-4:], strict=True)) >= 2
    pytest.importorskip("kenlm")
    assert [texts, pytest.approx(scores, abs=1e-4)] == answer(PYCTCDECODE, name, json.dumps(LABELS), "theirs")


def test_datatroves_perplexity(shims, sample_text, tmp_path):
    pytest.importorskip("datatrove")
    sentencepiece = pytest.importorskip("sentencepiece")
    (folder := tmp_path / "hub/edugp/kenlm/resolve/main/wikipedia").mkdir(parents=True)
    lines = sample_text.read_text().lower().splitlines()
    with open(folder / "en.sp.model", "wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines), model_writer=file, vocab_size=60, minloglevel=2
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(folder / "en.sp.model")).encode(lines, out_type=str)
    dg.train(pieces, 5, "kneser-ney", output=folder / "en.arpa.bin")
    local_hub = {"HF_ENDPOINT": (tmp_path / "hub").as_uri(), "HF_ASSETS_CACHE": str(tmp_path / "assets")}
    (perplexities,) = answer(DATATROVE, shims=shims, **local_hub)
    assert perplexities[0] < perplexities[1]
    pytest.importorskip("kenlm")
    assert [perplexities] == answer(DATATROVE, **local_hub)
