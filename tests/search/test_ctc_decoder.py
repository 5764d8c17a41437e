"""The decoder as users meet it."""

import json
import math
import pickle

import numpy as np
import pytest
from decoding import LABELS, noisy_logits, spoken

import dirigram as dg
from dirigram.decoding.tuning import word_errors

LETTERS = LABELS[2:]


@pytest.fixture(scope="module")
def sentences(sample_text):
    return [spoken(line) for line in sample_text.read_text().splitlines()]


@pytest.fixture(scope="module")
def lm(sentences):
    return dg.train(sentences[:-20], order=3)


@pytest.fixture(scope="module")
def decoder(lm):
    return dg.CTCDecoder(LABELS, lm)


@pytest.fixture(scope="module")
def heard(sentences):
    random = np.random.default_rng(0)
    return [noisy_logits(sentence, random, 5.0) for sentence in sentences[-20:]], sentences[-20:]


def clear(text, labels=LABELS, clarity=12.0):
    """A frame for each character, in which _ is the blank."""
    return clarity * np.eye(len(labels), dtype=np.float32)[[labels.index(each.strip("_")) for each in text]]


@pytest.mark.parametrize(
    "options", [{}, {"classes": True}, {"open_vocabulary": True}, {"tokenizer": "chars", "order": 6}], ids=str
)
def test_every_kind_of_model_halves_the_errors(sentences, heard, options):
    lm = dg.train(sentences[:-20], **{"order": 3} | options)
    without = dg.CTCDecoder(LABELS, lm, 0, 0).error_rate(*heard)
    assert dg.CTCDecoder(LABELS, lm, 1.0).error_rate(*heard) < without / 2


@pytest.mark.filterwarnings("ignore:.*no place for the tokenizer")
@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
@pytest.mark.parametrize("name", ["model.arpa", "model.bin", "model.dgm"])
def test_every_file_decodes_and_saves_as_its_model(sentences, heard, tmp_path, name, tokenizer):
    lm = dg.train(sentences, order=4, tokenizer=tokenizer)
    lm.save(tmp_path / name)
    decoder = dg.CTCDecoder(LABELS, tmp_path / name)
    decoder.save(tmp_path / "folder")
    expected = dg.CTCDecoder(LABELS, lm).decode_batch(heard[0])
    assert decoder.decode_batch(heard[0]) == dg.CTCDecoder.load(tmp_path / "folder").decode_batch(heard[0]) == expected


def test_logits_log_probabilities_and_probabilities_agree(decoder, heard):
    logp = heard[0][0]
    best = decoder.hypotheses(logp, 1)[0]
    for form in logp + np.arange(len(logp))[:, None], np.exp(logp), logp.tolist(), np.asfortranarray(logp):
        assert decoder.hypotheses(form, 1)[0][:2] == (best.text, pytest.approx(best.score, abs=1e-3))
    assert decoder.decode(clear("mary sees", clarity=1.0)[[0, 1, 2, 3]]) == "mary"  # with probabilities of 0


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ({"<pad>": 0, **{letter: 2 + i for i, letter in enumerate(LETTERS)}, "|": np.int64(1)}, {}),
        (np.array(["-", "|", *LETTERS]), {}),
        (["<blk>", "▁", *LETTERS], {}),
        (["nothing", "<SPACE>", *LETTERS], {"blank": 0}),
    ],
)
def test_conventions_of_labels(lm, decoder, heard, labels, options):
    assert dg.CTCDecoder(labels, lm, **options).decode_batch(heard[0]) == decoder.decode_batch(heard[0])


def test_a_blank_without_a_label_is_the_last_column(lm, decoder, heard):
    assert dg.CTCDecoder(LABELS[1:], lm).decode(np.roll(heard[0][0], -1, axis=1)) == decoder.decode(heard[0][0])


def test_a_lowercasing_model_takes_capital_labels(sentences):
    decoder = dg.CTCDecoder([each.upper() for each in LABELS], dg.train(sentences, 2, lowercase=True))
    [best] = decoder.hypotheses(clear("mary se_es"), 1)
    assert (best.text, best.lm) == ("MARY SEES", pytest.approx(decoder.lm.score("mary sees")))


@pytest.mark.parametrize(("tokenizer", "gap"), [("chars", ""), ("whitespace", " ")])
def test_a_script_without_spaces(tokenizer, gap):
    labels, lm = (
        ["", *"我你他她好们"],
        dg.train([gap.join(each) for each in ("他们好", "你好")] * 3, 3, tokenizer=tokenizer),
    )
    logits = clear("她们好", labels, 6.0)
    logits[0, 3] = 5.5
    [best] = dg.CTCDecoder(labels, lm).hypotheses(logits, 1)
    assert (best.text, len(best.words)) == ("他们好", 3)
    assert best.lm == pytest.approx(lm.score(gap.join("他们好")))


def test_word_times(decoder):
    [best] = decoder.hypotheses(clear("__mmaryy_  _se_es___ john"), 1)
    assert best.words == [("mary", 2, 8), ("sees", 12, 17), ("john", 21, 25)]


def test_a_faint_early_start_does_not_move_a_word(decoder):
    logits = clear("___mary")
    logits[:3, LABELS.index("m")] = 8
    assert decoder.hypotheses(logits, 1)[0].words == [("mary", 3, 7)]


def test_unknown_words_and_hotwords(lm, decoder):
    assert decoder.decode(clear("mary se_es zorblax", clarity=25)) == "mary sees zorblax"
    logits = clear("marp se_es john", clarity=8)
    assert decoder.decode(logits) == "mary sees john"
    assert decoder.decode(logits, hotwords=["marp"]) == "marp sees john"
    assert decoder.decode_batch([logits], hotwords={"marp sees": 9}) == ["marp sees john"]
    closed = dg.CTCDecoder(LABELS, lm, lexicon=["mary", "sees", "john"], hotwords=["marp"])
    assert closed.decode(logits) == "marp sees john"


def test_an_utterance_that_stops_inside_a_word_of_the_lexicon(lm):
    decoder = dg.CTCDecoder(LABELS, lm, lexicon=["mary", "zorblax"])
    assert decoder.decode(clear("mary zorblax", clarity=30)) == "mary zorblax"
    assert decoder.decode(logits := clear("mary zorb", clarity=30)) == "mary"
    assert decoder.hypotheses(logits)[0].words == [("mary", 0, 4)]


@pytest.mark.parametrize("content", ["mary\r\njohn\r\n", "mary\tm a r y |\njohn\tj o h n |\n"])
def test_lexicon_files(lm, tmp_path, content):
    (tmp_path / "lexicon.txt").write_bytes(content.encode())
    assert dg.CTCDecoder(LABELS, lm, lexicon=tmp_path / "lexicon.txt").settings["lexicon"] == ["mary", "john"]


@pytest.mark.parametrize("options", [{}, {"open_vocabulary": True}])
def test_a_word_of_any_length(sentences, options):
    word = "qz" * 400
    assert dg.CTCDecoder(LABELS, dg.train(sentences, 2, **options)).decode(clear(word, clarity=50)) == word


def test_a_long_stream_equals_one_call_and_keeps_few_links(decoder, heard):
    logits, stream = np.concatenate(heard[0] * 10), decoder.stream(k=3)
    for part in np.array_split(logits, 37):
        stream.feed(part)
        assert stream.partial.split()[:2] == stream.text.split()[:2]
    assert stream.hypotheses() == decoder.hypotheses(logits, 3)
    assert word_errors(stream.text.split(), " ".join(heard[1] * 10).split()) < 0.5 * len(stream.text.split())
    assert len(stream._links) <= 4 * len(logits)


def test_tuning_mends_bad_weights_and_leaves_good_ones(lm, heard):
    bad = dg.CTCDecoder(LABELS, lm, alpha=0.0, beta=9.0)
    tuned = bad.tuned(*heard)
    assert (bad.alpha, bad.beta) == (0, 9)
    assert tuned.error_rate(*heard) < bad.error_rate(*heard) / 3
    assert tuned.tuned([clear("mary")], ["mary"]).settings == tuned.settings


def test_word_errors():
    assert [word_errors(*pair) for pair in (("kitten", "sitting"), ("", "ab"), ("ab", ""), ("abc", "bca"))] == [
        3,
        2,
        2,
        2,
    ]


def test_saving_and_pickling(sentences, heard, tmp_path):
    lm, words = dg.train(sentences, 3, classes=True), " ".join(sentences).split()
    decoder = dg.CTCDecoder(LABELS, lm, 0.9, -1, lexicon=words, hotwords={"the dog": 2}, beam_threshold=math.inf)
    decoder.save(tmp_path / "new" / "decoder")
    dg.CTCDecoder.load(tmp_path / "new" / "decoder").save(tmp_path / "new" / "decoder")
    for again in dg.CTCDecoder.load(tmp_path / "new" / "decoder"), pickle.loads(pickle.dumps(decoder)):
        assert again.settings == decoder.settings
        assert again.hypotheses(heard[0][0]) == decoder.hypotheses(heard[0][0])
    assert dg.CTCDecoder.load(tmp_path / "new" / "decoder", alpha=0.1).alpha == 0.1


def test_bad_folders_are_refused(lm, decoder, tmp_path):
    with pytest.raises(dg.InputError, match="not a saved decoder"):
        dg.CTCDecoder.load(tmp_path)
    lm.save(tmp_path / "model.dgm")
    with pytest.raises(dg.InputError, match="another folder"):
        decoder.save(tmp_path)
    decoder.save(folder := tmp_path / "other")
    stored = json.loads((folder / "decoder.json").read_text())
    for content in "[", "[]", json.dumps(stored | {"lm": "../model.dgm"}), json.dumps(stored | {"lexicon": "a"}):
        (folder / "decoder.json").write_text(content)
        with pytest.raises(dg.InputError, match="is damaged"):
            dg.CTCDecoder.load(folder)


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
def test_labels_that_do_not_fit_the_model_are_refused(sample_text, tokenizer):
    lm, labels = dg.train(sample_text, 3, tokenizer=tokenizer), ["<pad>", "|", *map(str.upper, LETTERS)]
    with pytest.raises(dg.InputError, match=r"label\.lower\(\) for label in labels"):
        dg.CTCDecoder(labels, lm)
    assert dg.CTCDecoder([label.lower() for label in labels], lm).decode(clear("the dog")) == "the dog"
    with pytest.raises(dg.InputError, match="no word boundary"):
        dg.CTCDecoder(["", *LETTERS], lm)
    with pytest.raises(dg.InputError, match="same alphabet"):
        dg.CTCDecoder(["", " ", *"αβγ"], lm)


def test_foreign_subwords_need_a_tokenizer():
    with pytest.raises(dg.InputError, match="convert --tokenizer"):
        dg.CTCDecoder(LABELS, dg.train(["▁ma ry ▁se es"], 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": "abc"}, "as a list"),
        ({"labels": {"a": 0, "b": 2}}, "gives each its column"),
        ({"labels": [*LABELS, "a"]}, "listed twice"),
        ({"labels": [0, 1]}, "a label is a string"),
        ({"labels": ["", " "]}, "spells anything"),
        ({"labels": [*LABELS, "a b"]}, "has a space"),
        ({"lm": None}, "needs a language model"),
        ({"alpha": math.nan}, "alpha must be"),
        ({"beam_width": 0}, "beam_width must be"),
        ({"lexicon": []}, "no words"),
        ({"lexicon": ["MARY"]}, "differ in case"),
        ({"lexicon": ["zorblax"]}, "knows no word"),
        ({"hotwords": "mary"}, "list of strings"),
        ({"hotwords": ["Mary"]}, "no label spells the 'M'"),
        ({"hotwords": {"mary": math.inf}}, "finite"),
    ],
)
def test_bad_arguments_are_refused(lm, options, message):
    with pytest.raises(dg.InputError, match=message):
        dg.CTCDecoder(**{"labels": LABELS, "lm": lm} | options)


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (np.where(clear("mary") > 0, [[0], [0], [np.nan], [0]], 0), "frame 2 holds NaN"),
        (np.full((2, 28), np.inf), "frame 0 holds infinity"),
        (np.full((2, 28), -np.inf), "probability of 0"),
        (clear("mary").T, "transpose"),
        (clear("mary")[None], "decode_batch"),
        (np.zeros((3, 27)), r"\(frames, 28\)"),
        (np.zeros(28), r"\(frames, 28\)"),
        ([[0.0], [0.0, 1.0]], "differ in length"),
        ("logits.npy", "array of numbers"),
    ],
)
def test_bad_frames_are_refused(decoder, logits, message):
    with pytest.raises(dg.InputError, match=message):
        decoder.decode(logits)


@pytest.mark.parametrize(
    ("references", "message"), [([], "one string for each"), ([""], "no words"), (["MARY"], "case")]
)
def test_bad_references_are_refused(decoder, references, message):
    with pytest.raises(dg.InputError, match=message):
        decoder.tuned([clear("mary")], references)


@pytest.mark.parametrize("options", [{}, {"classes": True}, {"open_vocabulary": True}], ids=str)
def test_a_decoder_follows_its_user_model(sentences, tmp_path, options):
    user, logits = dg.train(sentences, 3, **options).adapt(new_words=True), clear("marp se_es john", clarity=7)
    decoder = dg.CTCDecoder(LABELS, user)
    assert decoder.decode(logits) == "mary sees john"
    user.feed_sentences(["marp sees john"] * 5)
    [best] = decoder.hypotheses(logits, 1)
    assert (best.text, best.lm) == ("marp sees john", pytest.approx(user.score("marp sees john"), abs=1e-4))
    decoder.save(tmp_path)
    user.forget("marp")
    assert decoder.decode(logits) == "mary sees john"
    assert dg.CTCDecoder.load(tmp_path).decode(logits) == "marp sees john"


def test_a_clear_word_outside_the_lexicon_does_not_cost_the_words_after_it(lm):
    decoder = dg.CTCDecoder(LABELS, lm, lexicon=["mary", "zorblax", "the", "dog", "john"])
    assert decoder.decode(clear("mary zorb the dog john the dog", clarity=30)).endswith("dog john the dog")


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_model_with_probabilities_of_zero(alpha):
    decoder = dg.CTCDecoder(LABELS, dg.train(["mary sees john"], 2, smoothing="mle"), alpha)
    assert decoder.decode(clear("mary se_es john")) == "mary sees john"
    assert math.isfinite(decoder.hypotheses(clear("john q"))[0].score)
