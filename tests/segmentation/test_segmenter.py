"""`dg.Segmenter` and its commands."""

import _thread
import json
import pickle
import signal
import threading
import time

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.formats.container import write_model
from dirigram.segmentation.scoring import compare, read_segmented

WORDS = ["the", "dog", "barks", "cat", "sleeps", "my", "bird", "sings", "one", "fish", "jumps", "quick"]
GOLD = [list(map(str, line)) for line in np.random.default_rng(0).choice(WORDS, (300, 4))]
TEXT = list(map("".join, GOLD))
STEMS = ["walk", "talk", "jump", "print", "climb", "melt", "hunt", "cook", "lift", "pack", "drift", "bond"]
FORMS = [[stem, ending] for stem in STEMS for ending in ("ed", "ing", "er", "able")]


@pytest.fixture(scope="module")
def words():
    return dg.Segmenter.train(TEXT)


@pytest.fixture(scope="module")
def morphs():
    return dg.Segmenter.train(map("".join, FORMS), "morph", examples=FORMS[::3])


def test_finds_words_and_lists_them(words):
    assert words.segment("thedogbarks") == ["the", "dog", "barks"]
    assert words.evaluate(GOLD).token_f1 > 0.95
    assert set(list(words.lexicon())[:12]) == set(WORDS)
    assert sum(len(word) * count for word, count in words.lexicon().items()) == pytest.approx(len("".join(TEXT)))


def test_finds_morphs_and_counts_each_word_once(morphs):
    assert morphs.segment("walking hunter") == ["walk", "ing", "hunt", "er"]
    again = dg.Segmenter.train([" ".join(map("".join, FORMS[::-1]))] * 3, "morph", examples=FORMS[::3])
    assert again.lexicon() == morphs.lexicon()
    assert sum(len(morph) * count for morph, count in morphs.lexicon().items()) == len("".join(map("".join, FORMS)))


def test_pieces_are_the_cuts_above_the_threshold(words):
    probabilities = words.boundary_probabilities(text := "thezebra sleepsalot")
    assert len(probabilities) == len(text) - 2 and probabilities[7] == 1
    for threshold in 0.01, 0.5, 0.99:
        ends = np.cumsum(list(map(len, words.segment(text, threshold))))[:-1]
        assert ends.tolist() == (np.flatnonzero(probabilities > threshold) + 1).tolist()


@pytest.mark.parametrize(
    "text", ["", " ", "x", "日本語😀\0", "e" + "\u0301" * 100, "q" * 40_000, "a\u3000b\nc"], ids=len
)
def test_any_text_is_kept(words, morphs, text):
    for segmenter in words, morphs:
        assert "".join(segmenter.segment(text)) == "".join(text.split())
        assert np.isfinite(segmenter.boundary_probabilities(text)).all()
        assert segmenter.segment_batch(["", text, "the"])[1] == segmenter.segment(text)


@pytest.mark.parametrize("unit", ["word", "morph"])
@pytest.mark.parametrize("text", [["a"], ["a" * 3000], ["e" + "\u0301" * 100, "ab"], ["".join(TEXT)]], ids=range(4))
def test_trains_on_odd_text(text, unit):
    lexicon = dg.Segmenter.train(text, unit, sweeps=4, chains=1).lexicon()
    assert sum(len(word) * count for word, count in lexicon.items()) == len("".join(text))


def test_marks_stay_with_their_letters_and_signs_part_from_other_scripts(words):
    assert not any(piece.startswith("\u0301") for piece in words.segment("the\u0301dog", 0))
    assert words.boundary_probabilities("3天,").tolist() == [1, 1] and words.boundary_probabilities("a,")[0] < 1


def test_examples_are_followed():
    examples = [" ".join(line).replace("barks", "bark s") for line in GOLD[:100]]
    assert dg.Segmenter.train(TEXT[100:], examples=examples).segment("thedogbarks") == ["the", "dog", "bark", "s"]


def test_a_seed_fixes_it_on_any_threads(words, monkeypatch):
    monkeypatch.setenv("DIRIGRAM_THREADS", "1")
    same, other = (dg.Segmenter.train(TEXT, seed=seed).boundary_probabilities("zebras").tolist() for seed in (0, 1))
    assert same == words.boundary_probabilities("zebras").tolist() != other


def test_saving_and_pickling(morphs, tmp_path):
    morphs.save(tmp_path / "model.dgm")
    for copy in dg.load(tmp_path / "model.dgm"), pickle.loads(pickle.dumps(morphs)):
        assert copy.boundary_probabilities("unwalked").tolist() == morphs.boundary_probabilities("unwalked").tolist()
        assert (copy.lexicon(), copy.info()) == (morphs.lexicon(), morphs.info())


@pytest.mark.parametrize("column", ["prefix", "symbol", "parent", "level", "tables"])
def test_a_file_that_points_outside_itself_is_refused(morphs, tmp_path, column):
    parts = morphs._parts()
    parts["samples"][0][column] = np.append(parts["samples"][0][column][:-1], 10**6).astype(np.int32)
    write_model(tmp_path / "bad.dgm", {"kind": "segmenter", **parts})
    with pytest.raises(dg.InputError, match="damaged"):
        dg.load(tmp_path / "bad.dgm")


def test_as_a_tokenizer(words, morphs, tmp_path):
    dg.train(TEXT, 2, tokenizer=words, output=tmp_path / "lm.dgm")
    lm = dg.load(tmp_path / "lm.dgm")
    assert lm.score("thedogbarks") == lm.score(["the", "dog", "barks"]) and "barks" in lm
    assert lm.tokenize("my<unk>cat") == [("my", 0, 2), ("<unk>", 2, 7), ("cat", 7, 10)]
    assert lm.tokenizer == words.as_tokenizer() != morphs.as_tokenizer() and dg.mix([lm, lm]).order == 2
    morphs.save(tmp_path / "morphs.dgm")
    lm = pickle.loads(pickle.dumps(dg.train(["walking hunter"], 2, tokenizer=tmp_path / "morphs.dgm")))
    assert lm.tokenize("hunter  walking") == [("▁hunt", 0, 4), ("er", 4, 6), ("▁walk", 8, 12), ("ing", 12, 15)]
    assert lm.tokenizer.join(lm.tokenizer.split("hunter walking")) == "hunter walking"


def test_scores():
    scores = compare([["a", "bc", "d"], ["ef"]], [["a", "b", "c", "d"], ["e", "f"]])
    assert (scores.token_precision, scores.token_recall, scores.token_f1) == (2 / 4, 2 / 6, 0.4)
    assert (scores.boundary_precision, scores.boundary_recall) == (1, 0.5)
    lines = ["rewet\tre @@wet\t010", "scatty\tscat @@y", "a b", ""]
    assert read_segmented(lines, "utf-8") == [["re", "wet"], ["a", "b"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: dg.Segmenter.train([" "]), "no text"),
        (lambda _: dg.Segmenter.train(TEXT, "letter"), "'word' or 'morph'"),
        (lambda _: dg.Segmenter.train(TEXT, chains=0), "chains must"),
        (lambda _: dg.Segmenter.train(TEXT, examples=[3]), "a segmented string"),
        (lambda model: model.segment(b"the"), "takes strings"),
        (lambda model: model.segment("\ud800"), "not valid Unicode"),
        (lambda model: model.segment("the", 1), "threshold"),
        (lambda model: model.segment_batch("the"), "use segment"),
        (lambda model: model.evaluate([]), "no segmented strings"),
    ],
)
def test_refusals(words, call, message):
    with pytest.raises(dg.InputError, match=message):
        call(words)


@pytest.mark.parametrize(
    "train",
    [
        lambda sweeps: dg.Segmenter.train(TEXT, sweeps=sweeps),
        lambda sweeps: dg.train(GOLD, 3, "pitman-yor", sweeps=sweeps),
    ],
    ids=["segmenter", "language model"],
)
def test_ctrl_c_stops_a_long_run(train, request):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    train(1)
    threads, timer = threading.active_count(), threading.Timer(0.3, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start(), train(20_000)
    timer.join(), time.sleep(0.05)
    assert threading.active_count() <= threads


def test_commands(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text.txt").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(TEXT).encode())
    (tmp_path / "gold.txt").write_text("\n".join(map(" ".join, GOLD[:20])))
    (tmp_path / "new.txt").write_text("mycat\n\nonefish\n")

    def output(command):
        assert run(["segmenter", *command.split()]) == 0
        return capsys.readouterr().out

    output("train text.txt --examples gold.txt -o model.dgm")
    assert output("segment model.dgm new.txt") == "my cat\n\none fish\n"
    first = json.loads(output("segment model.dgm new.txt --json").splitlines()[0])
    assert first["pieces"] == ["my", "cat"] and np.round(first["boundaries"]).tolist() == [0, 1, 0, 0]
    assert json.loads(output("eval model.dgm gold.txt --json"))["token_f1"] == 1
    assert output("lexicon model.dgm --top 1").split()[0] in WORDS

    lines, expected = list(map(" ".join, GOLD[:20])), output("eval model.dgm gold.txt")
    for name, rows in {
        "gold.csv": ["id,cut", *(f"7,{line}" for line in lines)],
        "gold.tsv": ["id\tcut", *(f"7\t{line}" for line in lines)],
        "gold.jsonl": [json.dumps({"cut": line.split()}) for line in lines],
        "morphs.tsv": [f"{line.replace(' ', '')}\t{line.replace(' ', ' @@')}" for line in lines],
    }.items():
        (tmp_path / name).write_text("\n".join(rows))
        assert output(f"eval model.dgm {name} --field cut") == expected
    for command in "eval model.dgm gold.csv", "train text.txt --examples gold.csv -o model.dgm":
        assert run(["segmenter", *command.split()]) == 1
        assert "gold.csv is a table" in capsys.readouterr().err


def test_brent(corpus):
    gold = read_segmented(corpus("brent/train.txt"), "utf-8")
    assert dg.Segmenter.train(map("".join, gold)).evaluate(gold).token_f1 > 0.78
