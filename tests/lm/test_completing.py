import io
import itertools
import json

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run

RAW = ["I don't want to go. Good, we go home.", "I want to get a well-known game.", "We want to go, George."]


def words_of(offers):
    return [word for word, _ in offers]


@pytest.fixture(scope="module")
def zipf():
    random = np.random.default_rng(0)
    return [" ".join(f"w{word}" for word in random.zipf(1.2, 12) % 3000) + " ." for _ in range(1500)]


@pytest.mark.parametrize("kind", ["plain", "classes", "adapted", "adapted classes"])
def test_completions_are_the_top_of_the_whole_distribution(zipf, kind):
    lm = model = dg.train(zipf[:1000], 3, classes="classes" in kind)
    ids = dict(lm.words.index)
    if "adapted" in kind:
        model = lm.adapt(new_words=True)
        model.feed_sentences(line.replace("w1", "w29") for line in zipf[1000:])
        ids |= model.new_words
    predictor = model.predictor if "adapted" in kind else lm.parts.predictor
    for line, prefix in itertools.product(zipf[1100:1130], ["", "w", "w2", "w29", "w17", "x"]):
        context = line.replace("w1", "w29").split()[:3]
        probabilities = predictor.distribution(predictor.state([0, *(ids.get(word, 2) for word in context)]))
        expected = [probabilities[ids[word]] for word in ids if word.startswith(prefix) and word[0] == "w"]
        found = model.complete(" ".join([*context, prefix]), 4)
        np.testing.assert_allclose([p for _, p in found], sorted(expected, reverse=True)[:4], rtol=1e-4)
        np.testing.assert_allclose([p for _, p in found], [probabilities[ids[word]] for word, _ in found], rtol=1e-4)


def test_text_is_taken_as_typed():
    lm = dg.train(RAW, 3, tokenizer="words")
    assert dict(lm.complete("I want to g", 9)) == pytest.approx(dict(lm.predict("I want to", 9, "g")))
    assert words_of(lm.complete("I don’")) == ["don't"]
    assert words_of(lm.complete("a well-")) == ["well-known"]
    assert lm.complete("Good,") == lm.complete("Good, ")
    assert lm.complete("so it was\nI w") == lm.complete("I w")
    assert lm.complete("x " * 999 + "want to g") == lm.complete("x want to g")
    assert set(words_of(lm.complete("to G", 9))) == {"Good", "George"}
    assert set(words_of(lm.complete("to GE", 9, ignore_case=True))) == {"get", "George"}
    assert not {".", ",", "</s>", "<unk>"} & set(words_of(lm.complete("to go ", 99)))
    assert {".", ",", "</s>"} < set(words_of(lm.complete("to go ", 99, punctuation=True)))
    assert lm.complete("", 0) == lm.complete("zzz") == []
    with pytest.raises(dg.InputError, match="use predict"):
        lm.complete(["I", "want"])


def test_lower_case_and_sentences():
    pytest.importorskip("sentencex")
    lm = dg.train(RAW, 3, tokenizer="words", lowercase=True, split_sentences=True)
    assert lm.complete("We go home. G") == lm.complete("g")
    assert lm.complete("We go home. ") == lm.complete("")


@pytest.mark.parametrize("adapted", [False, True])
def test_characters_against_every_short_word(adapted):
    lm = dg.train(["ab ba aab.", "b ab, abb", "ba ab"], 3, tokenizer="chars")
    model = lm.adapt() if adapted else lm
    if adapted:
        model.feed_sentences(["bab bab bab"])
    for head, prefix in ("", ""), ("ab ", ""), ("ab ", "b"), ("ab,", "aa"):
        chances = {}
        for word in (prefix + "".join(rest) for size in range(7) for rest in itertools.product("ab", repeat=size)):
            whole, *longer = (10 ** model.score(head + word + more, eos=False) for more in ("", "a", "b"))
            before = model.score(lm.tokenizer.split_context(head), eos=False) if head else 0
            chances[word] = (whole - sum(longer)) / 10**before
        chances.pop("", None)
        expected = dict(sorted(chances.items(), key=lambda pair: -pair[1])[:3])
        assert dict(model.complete(head + prefix, 3)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("library", ["sentencepiece", "byte-level", "wordpiece"])
def test_subwords_give_whole_words(library, sample_text, tmp_path):
    lines = sample_text.read_text().splitlines()
    if library == "sentencepiece":
        trainer = pytest.importorskip("sentencepiece").SentencePieceTrainer
        trainer.train(input=sample_text, model_prefix=tmp_path / "sp", vocab_size=60, minloglevel=2)
        tokenizer = tmp_path / "sp.model"
    else:
        tokenizer = tmp_path / "tokenizer.json"
        tokenizer.write_text(letter_tokenizer(library, lines))
    lm = dg.train(lines, 6, tokenizer=tokenizer)
    assert len(lm.tokenize("lamp")) > 1
    for text, word in ("Mary sees the lam", "lamp"), ("Mar", "Mary"):
        assert lm.complete(text)[0][0] == word
    assert lm.complete("Mary sees the LAM", ignore_case=True)[0][0] == "lamp"
    offers = lm.complete("Mary sees the ", 4)
    assert len(set(words_of(offers))) == 4
    assert set(words_of(offers)) < {word for line in lines for word in line.split()}
    assert sum(probability for _, probability in offers) <= 1


def letter_tokenizer(kind, lines):
    """The JSON of a Hugging Face tokenizer whose pieces are single letters."""
    pytest.importorskip("tokenizers")
    letters = sorted(set("".join(lines)) - {" "})
    if kind == "wordpiece":
        pieces = ["[UNK]", *letters, *(f"##{letter}" for letter in letters)]
        model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        model["max_input_chars_per_word"] = 99
        steps = {"type": "BertPreTokenizer"}, {"type": "WordPiece", "prefix": "##", "cleanup": False}
    else:
        pieces, model = [*letters, "Ġ", "Ġt"], {"type": "BPE", "merges": ["Ġ t"]}
        steps = ({"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},) * 2
    model["vocab"] = {piece: number for number, piece in enumerate(pieces)}
    return json.dumps(
        {"version": "1.0", "added_tokens": [], "model": model, "pre_tokenizer": steps[0], "decoder": steps[1]}
    )


def test_commands(tmp_path, monkeypatch, capfd):
    def command(line, *more):
        status = run([*line.split(), *more])
        out, error = capfd.readouterr()
        return error if status else out

    monkeypatch.chdir(tmp_path)
    dg.train(RAW, 3, tokenizer="words").save("lm.dgm")
    (tmp_path / "sent.txt").write_text("I want to see Zelda.\nSee Zorro")
    assert command("complete lm.dgm -k 1", "I want to g").startswith("go\t0.")
    assert command("learn lm.dgm sent.txt --user me.dgm") == ""
    assert len(json.loads(command("complete lm.dgm z --user me.dgm --json --ignore-case"))) == 2
    assert command("learn lm.dgm --user me.dgm --undo 3") == ""
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"see Z\r\nqq\nI want \n")))
    assert command("complete lm.dgm --user me.dgm -k 2").startswith("Zelda\n\nto\t")
    assert command("learn lm.dgm --user me.dgm --forget Zelda") == command("complete lm.dgm Z --user me.dgm") == ""
    assert "not a user model" in command("learn lm.dgm sent.txt --user lm.dgm")
    assert "give a TEXT" in command("learn lm.dgm --user me.dgm")
