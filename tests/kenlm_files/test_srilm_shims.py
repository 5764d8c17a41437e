"""The stand-ins for SRILM's programs, against figures worked out by hand and against the library."""

import math
from pathlib import Path

import pytest

import dirigram as dg

TEXT = "a b a\na c\nb a b a\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, sentences):
    monkeypatch.chdir(tmp_path)
    Path("small").write_text(TEXT)
    Path("text").write_text("\n".join(sentences[:700]), "utf-8")
    Path("other").write_text("\n".join(sentences[700:]), "utf-8")


def test_counts_are_written_read_and_added(run_as):
    counts = run_as("ngram-count -text small -order 2").out
    assert {b"a\t5", b"b a\t3", b"<s> a\t2"} <= set(counts.splitlines())
    run_as("ngram-count -text - -order 2 -write counts.gz", TEXT.encode())
    assert b"b a\t6" in run_as("ngram-count -text small -read counts.gz -order 2 -sort -write -").out.splitlines()


@pytest.mark.parametrize(("flags", "cutoffs"), [("", [0, 0, 1]), ("-gt3min 1", []), ("-gt2min 2 -gt3min 3", [0, 1, 2])])
@pytest.mark.parametrize(("flag", "smoothing"), [("-kndiscount", "kneser-ney"), ("-wbdiscount", "witten-bell")])
def test_models_are_the_librarys(flag, smoothing, flags, cutoffs, run_as, queries):
    expected = dg.train("text", 3, smoothing, cutoffs=cutoffs).score_batch(queries)
    run_as(f"ngram-count -text text -write counts -lm from-text {flag} -interpolate -unk {flags}")
    run_as(f"ngram-count -read counts -lm from-counts.gz {flag} -interpolate -unk {flags}")
    for name in "from-text", "from-counts.gz":
        assert dg.load(name).score_batch(queries) == pytest.approx(expected, abs=1e-3)


def test_without_interpolate_a_seen_ngram_gets_only_its_own_share(run_as):
    run_as("ngram-count -text small -order 2 -wbdiscount -unk -lm model")
    lm = dg.load("model")
    assert lm.prob("b", "a", bos=False) == pytest.approx(2 / (5 + 3), rel=1e-4)  # 5 tokens of 3 types follow a
    assert sum(lm.prob(word, "a", bos=False) for word in lm.vocabulary) == pytest.approx(1, abs=1e-5)


def test_without_unk_the_vocabulary_is_closed(run_as):
    Path("words").write_text("a\nb\nd\n")
    run_as("ngram-count -text small -vocab words -wbdiscount -interpolate -gt3min 1 -lm model")
    lm = dg.load("model")
    assert Path("model").read_text().count("<unk>") == 1 and "d" in lm and "c" not in lm
    for context in "", "a", "a b":
        assert sum(lm.prob(word, context) for word in ["a", "b", "d", "</s>"]) == pytest.approx(1, abs=1e-5)


def test_ppl(run_as):
    (lm := dg.train("small", 4, "kneser-ney")).save("model.arpa")
    lm = lm.pruned(order=3)
    Path("test").write_text("b a b a\n\na x y\n")
    Path("words").write_text("a\nb\nx\n")
    tokens = [*lm.full_scores("b a b a"), *lm.full_scores("a x y")]
    for flags, oovs, zeros in ("", 2, 0), ("-unk", 0, 0), ("-vocab words", 1, 1):
        logp = sum(token[0] for token in tokens if "-unk" in flags or not token[2])
        first, second = run_as(f"ngram -lm model.arpa -ppl test {flags}").out.decode().splitlines()
        assert first == f"file test: 2 sentences, 7 words, {oovs} OOVs"
        assert second.split()[:3] + second.split()[4::2] == [str(zeros), "zeroprobs,", "logprob=", "ppl=", "ppl1="]
        expected = [logp, 10 ** (-logp / (9 - oovs - zeros)), 10 ** (-logp / (7 - oovs - zeros))]
        assert list(map(float, second.split()[3::2])) == pytest.approx(expected, rel=1e-5)
    lines = run_as("ngram -lm model.arpa -ppl test -debug 2").out.decode().split("\n\n")[1].splitlines()
    assert lines[0] == "a x y" and lines[1].startswith("\tp( a | <s> ) \t= [2gram] ")
    assert math.log10(float(lines[1].split()[-4])) == pytest.approx(tokens[5][0], abs=1e-5)
    assert lines[2] == "\tp( <unk> | a ...) \t= [OOV] 0 [ -inf ]" and lines[5] == "1 sentences, 3 words, 2 OOVs"


def test_mixing_and_pruning(run_as, queries):
    for name in "text", "other", "small":
        dg.train(name, 4, "kneser-ney", output=f"{name}.arpa")
    flags = "-lm text.arpa -mix-lm other.arpa -lambda 0.7 -mix-lm2 small.arpa -mix-lambda2 0.1"
    run_as(f"ngram -order 4 {flags} -prune 1e-5 -write-lm mixed")
    expected = dg.mix([dg.load(f"{name}.arpa") for name in ("text", "other", "small")], [0.7, 0.2, 0.1]).pruned(1e-5)
    assert dg.load("mixed").score_batch(queries) == pytest.approx(expected.score_batch(queries), abs=1e-3)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("ngram-count -text small -lm model", "Good-Turing.* give -kndiscount or -wbdiscount"),
        ("ngram-count -text small -lm model -ukndiscount", "support -ukndiscount"),
        ("ngram-count -text small -lm model -kndiscount3", "for some orders only"),
        ("ngram-count -text small -lm model -wbdiscount -gt2min 3", "support -gtNmin"),
        ("ngram-count -text small -write small", "same file"),
        ("ngram -lm model -write x", "support -write;"),
        ("ngram -lm model -bayes 0", "support -bayes"),
    ],
)
def test_refusals(command, named, run_as):
    with pytest.raises(dg.InputError, match=named):
        run_as(command)
