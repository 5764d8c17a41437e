"""The real clients read our ARPA files, and the adapters decode as those clients do with KenLM."""

import gc
import subprocess
import sys
import weakref
from functools import partial

import numpy as np
import pytest
from decoding import BLANK, LABELS, SILENCE, flashlight_decoder, noisy_logits, spoken

import dirigram as dg
from dirigram.errors import InputError


@pytest.fixture(scope="module")
def sentences(sample_text):
    return [spoken(line) for line in sample_text.read_text().splitlines()]


@pytest.fixture(scope="module")
def words(sentences):
    return sorted({word for sentence in sentences for word in sentence.split()})


@pytest.fixture(scope="module")
def utterances(sentences):
    generator = np.random.default_rng(0)
    return [noisy_logits(sentence, generator) for sentence in sentences[-8:]]


@pytest.fixture(scope="module", params=["trained", "mixed", "pruned"])
def saved(request, sentences, tmp_path_factory):
    """A model and the path of its ARPA file."""
    model = dg.train(sentences[:-8], order=4)
    if request.param != "trained":
        model = dg.mix([model, dg.train(["the zebra sees mary", "a zebra sleeps"], order=2)], weights=[0.9, 0.1])
    if request.param == "pruned":
        model = model.pruned(threshold=3e-4)
    path = tmp_path_factory.mktemp("arpa") / "model.arpa"
    model.save(path)
    return model, str(path)


def test_kenlm_gives_our_scores(saved, sentences):
    model, path = saved
    theirs = pytest.importorskip("kenlm").Model(path)
    queries = [*sentences, "the zebra sees an okapi", ""]
    np.testing.assert_allclose([theirs.score(query) for query in queries], model.score_batch(queries), atol=1e-4)


def test_kaldi_skips_no_ngram(saved):
    pytest.importorskip("kaldilm")
    model, path = saved
    command = [sys.executable, "-m", "kaldilm", "--disambig-symbol=#0", f"--max-order={model.order}", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "skipped" not in done.stderr
    assert "[W]" not in done.stderr
    arcs = [line.split() for line in done.stdout.splitlines()]
    assert len({arc[2] for arc in arcs if len(arc) > 3}) == len(model.vocabulary)  # no </s>, but #0


@pytest.mark.parametrize("options", [{}, {"alpha": 1.0, "unk_score_offset": -2.0, "lm_score_boundary": False}])
def test_pyctcdecode_decodes_as_with_kenlm(saved, utterances, options):
    pytest.importorskip("kenlm")
    pyctcdecode = pytest.importorskip("pyctcdecode")
    from dirigram.integrations.pyctcdecode import build_ctcdecoder

    model, path = saved
    theirs, ours = pyctcdecode.build_ctcdecoder(LABELS, path, **options), build_ctcdecoder(LABELS, model, **options)
    for logits in utterances:
        expected, found = (decoder.decode_beams(logits, beam_width=20)[0] for decoder in (theirs, ours))
        assert (found[0], found[-1]) == (expected[0], pytest.approx(expected[-1], abs=1e-3))


@pytest.mark.parametrize(
    "options",
    [{"order": 3, "classes": True}, {"order": 3, "open_vocabulary": True}, {"order": 7, "tokenizer": "chars"}],
)
def test_pyctcdecode_is_helped_by_any_kind_of_model(sentences, utterances, options):
    pyctcdecode = pytest.importorskip("pyctcdecode")
    from dirigram.integrations.pyctcdecode import build_ctcdecoder

    def correct(decoder):
        found = [decoder.decode(logits, beam_width=20) for logits in utterances]
        return sum(len(set(a.split()) & set(b.split())) for a, b in zip(found, sentences[-8:], strict=True))

    model = dg.train(sentences[:-8], **options)
    assert correct(build_ctcdecoder(LABELS, model)) > correct(pyctcdecode.build_ctcdecoder(LABELS))


def test_words_of_a_character_model_add_up_to_the_sentence(sentences):
    pytest.importorskip("pyctcdecode")
    from dirigram.integrations.pyctcdecode import PyctcdecodeLM

    model = dg.train(sentences, order=5, tokenizer="chars")
    adapter = PyctcdecodeLM(model, alpha=1.0, beta=0.0)
    first, state = adapter.score(adapter.get_start_state(), "mary")
    second, _ = adapter.score(state, "sees", is_last_word=True)
    assert first + second == pytest.approx(model.score("mary sees") * np.log(10), abs=1e-4)


def test_pyctcdecode_needs_no_kenlm(saved):
    pytest.importorskip("pyctcdecode")
    script = (
        "import sys; sys.modules['kenlm'] = None; import numpy\n"
        "from dirigram.integrations.pyctcdecode import build_ctcdecoder\n"
        "print(build_ctcdecoder(['', ' ', 'a'], sys.argv[1]).decode(numpy.log([[0.01, 0.01, 0.98]])))"
    )
    assert subprocess.run([sys.executable, "-c", script, saved[1]], capture_output=True, text=True).stdout == "a\n"


def test_flashlight_decodes_as_with_kenlm(saved, words, utterances):
    kenlm = pytest.importorskip("flashlight.lib.text.decoder.kenlm", exc_type=ImportError)
    from dirigram.integrations.flashlight import FlashlightLM

    model, path = saved
    theirs = flashlight_decoder(partial(kenlm.KenLM, path), words)
    ours = flashlight_decoder(partial(FlashlightLM, model), words)
    for logits in utterances:
        transcript, score = theirs(logits)
        assert transcript
        assert ours(logits) == (transcript, pytest.approx(score, abs=1e-3))


def test_flashlight_without_a_lexicon(sentences):
    flashlight = pytest.importorskip("flashlight.lib.text.decoder")
    from dirigram.integrations.flashlight import FlashlightLM

    adapter = FlashlightLM(dg.train(sentences, order=7, tokenizer="chars"), ["<unk>", *LABELS[1:]])
    options = flashlight.LexiconFreeDecoderOptions(30, 10, 25.0, 1.0, 0.0, False, flashlight.CriterionType.CTC)
    logits = noisy_logits(sentences[0], np.random.default_rng(0), clarity=8.0)
    decoder = flashlight.LexiconFreeDecoder(options, adapter, SILENCE, BLANK, [])
    path = np.array(decoder.decode(logits.ctypes.data, *logits.shape)[0].tokens)
    assert "".join(LABELS[label] for label in path[np.diff(path, prepend=-1) != 0]).strip() == sentences[0]
    old = adapter.start(False)
    adapter.start(False)
    with pytest.raises(InputError, match="its own"):
        adapter.score(old, 3)


def test_a_flashlight_decoder_keeps_its_adapter_for_as_long_as_it_lives(sentences, words, utterances):
    pytest.importorskip("flashlight.lib.text.decoder")
    from dirigram.integrations.flashlight import FlashlightLM

    model = dg.train(sentences, order=2)
    decode, watched = flashlight_decoder(partial(FlashlightLM, model), words), weakref.ref(model)
    del model
    gc.collect()
    assert decode(utterances[0])[0]
    del decode
    gc.collect()
    assert watched() is None


def test_pyctcdecode_loads_the_folder_that_it_saves(saved, utterances, tmp_path):
    pytest.importorskip("kenlm")
    pyctcdecode = pytest.importorskip("pyctcdecode")
    from dirigram.integrations.pyctcdecode import build_ctcdecoder

    saved[0].save(tmp_path / "model.bin")
    for number, model in enumerate([saved[0], tmp_path / "model.bin"]):
        ours = build_ctcdecoder(LABELS, model, alpha=0.8)
        (folder := tmp_path / str(number)).mkdir()
        ours.save_to_dir(str(folder))
        loaded = pyctcdecode.BeamSearchDecoderCTC.load_from_dir(str(folder))
        expected, found = (decoder.decode_beams(utterances[0], beam_width=20)[0] for decoder in (ours, loaded))
        assert (found[0], found[-1]) == (expected[0], pytest.approx(expected[-1], abs=1e-3))


def test_a_model_that_kenlm_cannot_load_is_saved_by_our_decoder(sentences, tmp_path):
    pytest.importorskip("pyctcdecode")
    from dirigram.integrations.pyctcdecode import build_ctcdecoder

    model = dg.train(sentences, order=3, classes=True)
    with pytest.raises(InputError, match=r"CTCDecoder\(labels, model\)\.save"):
        build_ctcdecoder(LABELS, model).save_to_dir(str(tmp_path))
    dg.CTCDecoder(LABELS, model).save(tmp_path)
    assert dg.CTCDecoder.load(tmp_path).lm.info()["kind"] == "classes"
