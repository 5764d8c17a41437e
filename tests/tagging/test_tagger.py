"""The tagger as users meet it: treebanks, files, mistakes and the commands."""

import gzip
import json
import pickle
import re
import subprocess
import sys
import tracemalloc
from unicodedata import normalize

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.formats.container import read_model, write_model


def line(number, word, upos="_", xpos="_", misc="_"):
    return f"{number}\t{word}\tlemma\t{upos}\t{xpos}\tA=B\t0\troot\t_\t{misc}\n"


def treebank(first="PRON", second="AUX"):
    words = [
        line(1, "I", first, "PRP"),
        line("2-3", "can't"),
        line(2, "ca", second, "MD"),
        line(3, "n't", "PART", "RB"),
    ]
    return (
        "# text = I can't\n" + "".join(words) + line("3.1", "go", "VERB") + "\n" + line(1, "10 000", "NUM", "_", "X=y")
    )


@pytest.fixture(scope="module")
def sample(sample_text):
    return sample_text.with_name("sample.conllu")


@pytest.fixture(scope="module")
def tagger(sample):
    return dg.Tagger.train(sample)


def tags(pairs):
    return " ".join(tag for _, tag in pairs)


def test_context_and_spelling_decide(tagger):
    assert tags(tagger.tag("The saw is old .")) == "DET NOUN AUX ADJ PUNCT"
    assert tags(tagger.tag("Oscar saw 99 cats .")) == "PROPN VERB NUM NOUN PUNCT"
    assert tags(tagger.tag(["She", "jumped", "loudly", "."])) == "PRON VERB ADV PUNCT"


def test_a_batch_is_tagged_as_its_sentences_are(tagger, sample_text):
    sentences = ["", *sample_text.read_text(encoding="utf-8").splitlines(), "", ""]
    assert tagger.tag_sents(iter(sentences * 20)) == [tagger.tag(sentence) for sentence in sentences] * 20
    assert tagger.tag_sents([]) == tagger.tag("") == []
    assert tagger.posteriors([]).shape == (0, len(tagger.tags))


def test_long_and_odd_input_does_not_underflow(tagger):
    words = ["The", "x" * 60_000, "saw", "語\0\ud800", "<s>", "<unk>", "."] + ["the", "cat"] * 1000
    assert tags(tagger.tag(words)[-2:]) == "DET NOUN"
    np.testing.assert_allclose(tagger.posteriors(words).sum(axis=1), 1)


def test_exact_posteriors_keep_no_cube_for_each_word():
    tagger = dg.Tagger.train([[(f"w{chr(0x4E00 + number)}", f"T{number}") for number in range(30)]])
    tagger.posteriors("a", exact=True)
    tracemalloc.start()
    posteriors = tagger.posteriors(["a"] * 300, exact=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(posteriors.sum(axis=1), 1)
    assert peak < 4 * 300 * 30**2 * 8


def test_one_word_is_a_treebank():
    tagger = dg.Tagger.train([[("a", "X")], []])
    assert tagger.tag("b a") == [("b", "X"), ("a", "X")]
    assert tagger.evaluate([[("a", "X"), ("a", "Y")]]).accuracy_unknown is None


def test_hundreds_of_tags():
    pairs = [(f"w{chr(0x4E00 + number)}", f"T{number}") for number in range(400)]
    tagger = dg.Tagger.train([pairs[start : start + 10] for start in range(0, 400, 10)] * 2)
    assert tagger.tag([word for word, _ in pairs[290:300]]) == pairs[290:300]
    with pytest.raises(dg.InputError, match="up to 128 tags"):
        tagger.tag("a", exact=True)


def test_save_load_and_pickle(tagger, sample, tmp_path):
    tagger.save(tmp_path / "a.dgm")
    dg.Tagger.train([sample]).save(tmp_path / "b.dgm")
    assert (tmp_path / "a.dgm").read_bytes() == (tmp_path / "b.dgm").read_bytes()
    for copy in dg.load(tmp_path / "a.dgm"), pickle.loads(pickle.dumps(tagger)):
        assert np.array_equal(copy.posteriors("A new walk"), tagger.posteriors("A new walk"))


@pytest.mark.parametrize(("key", "value"), [("cases", np.ones((2, 2))), ("forms", []), ("forms", [1])])
def test_parts_that_disagree_are_damage(tagger, tmp_path, key, value):
    tagger.save(tmp_path / "a.dgm")
    tree = read_model(tmp_path / "a.dgm")
    tree["model"][key] = value
    write_model(tmp_path / "b.dgm", tree)
    with pytest.raises(dg.InputError, match=r"b\.dgm is truncated or damaged"):
        dg.load(tmp_path / "b.dgm")


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", " \r").encode(),
        lambda text: ("\n" + text.replace("\n\n", "\n\t\n\n")).encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_only_syntactic_words_are_read(tmp_path, saved):
    path = tmp_path / "t.conllu"
    path.write_bytes(saved(treebank()))
    tagger = dg.Tagger.train(path)
    assert tagger.tags == ("AUX", "NUM", "PART", "PRON")
    result = tagger.evaluate([[("I", "PRON"), ("ca", "AUX"), ("n't", "PART")], [("10 000", "NUM")]])
    assert (result.accuracy, result.unknown, tagger.evaluate(path).tokens) == (1, 0, 4)
    assert dg.Tagger.train(path, "xpos").tags == ("MD", "PRP", "RB", "_")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# a\n" + line(1, "a", "X").replace("\t", " "), "line 3: CoNLL-U has 10 fields"),
        (line(1, "a", "X") * 2, "line 2: .*a blank line must end"),
        (line(1, "a", "X") + "\n\n" + line("x", "a", "X"), "line 4: expected word 1"),
        (line(1, "", "X"), "line 1: the word form is empty"),
        (treebank(second="_"), "line 4: 'ca' has no UPOS tag"),
        ("# only a comment\n", "holds no sentences"),
    ],
)
def test_a_malformed_treebank_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "t.conllu").write_text(text)
    with pytest.raises(dg.InputError, match=rf"t\.conllu.*{message}"):
        dg.Tagger.train(tmp_path / "t.conllu")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: dg.Tagger.train([]), "no sentences"),
        (lambda _: dg.Tagger.train("missing.conllu"), "does not exist"),
        (lambda _: dg.Tagger.train([("is", "to")]), "sentence 1 is not a list of"),
        (lambda _: dg.Tagger.train([[("a", "X")], [("a", None)]]), "sentence 2 is not a list of"),
        (lambda _: dg.Tagger.train([[("a", "X", "Y")]]), "sentence 1 is not a list of"),
        (lambda _: dg.Tagger.train(["a.conllu"]), "pathlib.Path"),
        (lambda _: dg.Tagger.train([[("a", "X")]], "lemma"), "upos or xpos"),
        (lambda tagger: tagger.tag(["a", ""]), "is empty"),
        (lambda tagger: tagger.tag(["a\nb"]), "line break"),
        (lambda tagger: tagger.tag([["a"]]), "not list"),
        (lambda tagger: tagger.tag([("a", "DET")]), "not tuple"),
        (lambda tagger: tagger.tag_sents("a b"), "use tag for one"),
        (lambda tagger: tagger.next_tag("the"), "not one of this model's tags"),
        (lambda tagger: tagger.save("a.arpa"), "saved as .dgm"),
    ],
)
def test_mistakes_are_named(tagger, mistake, message):
    with pytest.raises(dg.InputError, match=message):
        mistake(tagger)


def test_commands(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(arguments):
        assert run(["tagger", *arguments.split()]) == 0
        return capfd.readouterr().out

    (tmp_path / "gold.conllu").write_text(treebank())
    (tmp_path / "untagged").write_text(treebank("_", "X"))
    (tmp_path / "plain.txt").write_text("I ca n't\n\nI\n")
    command("train gold.conllu -o m.dgm")
    assert command("tag m.dgm untagged") == treebank() + "\n"
    assert command("tag m.dgm plain.txt") == "I/PRON ca/AUX n't/PART\n\nI/PRON\n"
    assert command("tag m.dgm plain.txt --to conllu").endswith(
        "\n\n# sent_id = 2\n# text = I\n1\tI\t_\tPRON\t_\t_\t_\t_\t_\t_\n\n"
    )
    (tmp_path / "raw.txt").write_text(" I,  I\n")
    *comments, first, second, _, _, _ = command("tag m.dgm raw.txt --to conllu --tokenizer words").split("\n")
    assert comments == ["# sent_id = 1", "# text = I, I"]
    assert first.endswith("\tSpaceAfter=No")
    assert second.endswith("\t_")
    assert json.loads(command("eval m.dgm gold.conllu --json"))["accuracy"] == 1


def test_a_pipe_is_answered_line_by_line(tagger, tmp_path):
    tagger.save(tmp_path / "m.dgm")
    command = [sys.executable, "-c", "from dirigram.cli import main; main()", "tagger", "tag", tmp_path / "m.dgm"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for sent, answer in (b"\n", b"\n"), (b"# Mary\n", b"#/"), (b"Mary sees John\n", b"Mary/PROPN sees/VERB"):
            process.stdin.write(sent)
            assert process.stdout.readline().startswith(answer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tagger train trees -o new.dgm", "line 1: .* holds bracketed trees"),
        ("tagger tag m.dgm trees", "holds bracketed trees"),
        ("tagger tag m.dgm arpa", "holds an ARPA model"),
        ("parser train conllu -o new.dgm", "line 2: .* holds CoNLL-U"),
        ("parser parse p.dgm conllu", "holds CoNLL-U"),
        ("parser parse p.dgm trees", "holds bracketed trees"),
        ("parser parse m.dgm trees", "'tagger' model, not a parser"),
    ],
)
def test_a_file_in_the_wrong_place_is_named(tagger, tmp_path, monkeypatch, capfd, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, text in ("trees", "( (S (N a) (V b)))\n"), ("conllu", treebank()), ("arpa", "\n\\data\\\nngram 1=1\n"):
        (tmp_path / name).write_text(text)
    tagger.save("m.dgm")
    dg.Parser.train("trees", latent=0).save("p.dgm")
    assert run(arguments.split()) != 0
    assert re.search(message, capfd.readouterr().err)
    assert run(["tagger", "tag", "m.dgm", "trees", "--from", "text"]) == 0


@pytest.mark.parametrize(("learned", "given"), [("NFC", "NFD"), ("NFD", "NFC"), ("NFD", "NFD")])
def test_composed_and_decomposed_text_are_the_same_words(learned, given):
    def written(form):
        return [
            [(normalize(form, word), tag)] for word, tag in [("학교", "N"), ("간다", "V"), ("Été", "A"), ("x", "X")]
        ]

    tagger, gold = dg.Tagger.train(written(learned)), written(given)
    for exact in False, True:
        assert tagger.tag_sents([[word] for [(word, _)] in gold], exact=exact) == gold
    assert tagger.evaluate(gold).unknown == 0


@pytest.mark.parametrize(("command", "text"), [("tagger", treebank()), ("parser", "(S (N a) (V b))")])
def test_training_does_not_write_over_its_treebank(tmp_path, command, text):
    (path := tmp_path / "treebank.dgm").write_text(text)
    assert run([command, "train", str(path), "-o", str(path)]) != 0
    assert path.read_text() == text


def test_tags_are_not_appended_to_their_own_text(tagger, tmp_path):
    tagger.save(tmp_path / "m.dgm")
    (text := tmp_path / "text").write_text("Mary\n")
    with text.open("a") as output:
        subprocess.run([sys.executable, "-m", "dirigram", "tagger", "tag", tmp_path / "m.dgm", text], stdout=output)
    assert text.read_text() == "Mary\n"


def test_next_tag_weighs_words_by_their_frequency():
    rare = [[(f"d{letter}", "DET"), ("of", "ADP")] for letter in "abcde"]
    following = dg.Tagger.train([[("the", "DET"), ("cat", "NOUN")]] * 995 + rare).next_tag("DET")
    assert following["NOUN"] == pytest.approx(0.995, abs=0.005)
    assert sum(following.values()) == pytest.approx(1)


@pytest.mark.parametrize(("name", "least"), [("en_ewt", 0.947), ("tr_imst", 0.92)])
def test_accuracy_on_real_treebanks(corpus, name, least):
    assert dg.Tagger.train(corpus(f"{name}/train.conllu")).evaluate(corpus(f"{name}/dev.conllu")).accuracy > least
