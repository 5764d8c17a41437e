"""Each command gives what the Python call behind it gives."""

import errno
import json
import math
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run

LINES = ["Mary sees John .", "", "the %s okapi", "café"]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return name


def same_scores(path, expected):
    np.testing.assert_allclose(dg.load(path).score_batch(LINES), expected.score_batch(LINES), atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--smoothing kneser-ney --cutoffs 0 1 2", {"smoothing": "kneser-ney", "cutoffs": [0, 1, 2]}),
        ("--smoothing dirichlet --concentration inf,3,2", {"smoothing": "dirichlet", "concentration": [np.inf, 3, 2]}),
        ("--tokenizer chars --no-counts", {"tokenizer": "chars", "counts": False}),
        ("--vocabulary 20 --temp-dir .", {"vocabulary": 20}),
        ("--classes", {"classes": True}),
        ("--open-vocabulary", {"open_vocabulary": True}),
        ("--prior-frequencies counts.txt", {"prior": {"okapi": 3.0, "Mary": 1.0}}),
    ],
)
def test_train(cli, sample_text, arguments, options):
    write("counts.txt", ["okapi 3", "", "Mary\t1"])
    assert cli("train", *arguments.split(), sample_text, "--order", 3, "-o", "m.dgm") == ""
    expected = dg.train(sample_text, order=3, **options)
    same_scores("m.dgm", expected)
    assert json.loads(cli("info", "m.dgm", "--json"))["counts"] == expected.info()["counts"]


def test_train_with_a_prior_and_update(cli, model, lm):
    more = write("more.txt", ["the okapi sees Mary .", "the okapi sleeps ."])
    cli("train", more, "--order", 3, "--prior", model, "-o", "prior.arpa")
    same_scores("prior.arpa", dg.train(more, order=3, prior=lm))
    cli("update", model, more, "-o", "updated.dgm")
    same_scores("updated.dgm", lm.updated(more))


def test_mix_prune_convert(cli, model, lm):
    extra = write("extra.txt", LINES)
    cli("train", extra, "-o", "extra.dgm")
    cli("mix", "--weights", 0.95, 0.05, model, "extra.dgm", "-o", "mixed.dgm")
    cli("prune", "mixed.dgm", "--threshold", 1e-4, "-o", "pruned.dgm")
    cli("convert", "pruned.dgm", "--order", 2, "-o", "small.arpa.gz")
    models = [lm, dg.load("extra.dgm")]
    same_scores("small.arpa.gz", dg.mix(models, weights=[0.95, 0.05]).pruned(threshold=1e-4).pruned(order=2))
    cli("mix", model, "extra.dgm", "--tune", extra, "-o", "tuned.dgm")
    same_scores("tuned.dgm", dg.mix(models, tune=extra))


@pytest.mark.parametrize("options", [[], ["--open-vocabulary"]])
def test_distilling(cli, sample_text, options):
    cli("train", sample_text, "--classes", *options, "--order", 3, "-o", "m.dgm")
    assert "--distil" in cli("convert", "m.dgm", "-o", "m.arpa", status=1)
    cli("convert", "m.dgm", "--distil", "--size", 900, "-o", "m.arpa")
    assert sum(dg.load("m.arpa").info()["ngrams"]) == 900
    assert "--distil" in cli("convert", "m.dgm", "--size", 900, "-o", "m.arpa", status=1)
    assert "not both" in cli("convert", "m.dgm", "--distil", "--backoff", "-o", "m.arpa", status=1)


def test_the_back_off_part_of_a_class_model(cli, sample_text):
    cli("train", sample_text, "--classes", "--order", 3, "-o", "m.dgm")
    assert "--backoff" in cli("convert", "m.dgm", "-o", "m.arpa", status=1)
    cli("convert", "m.dgm", "--backoff", "-o", "m.arpa")
    same_scores("m.arpa", dg.load("m.dgm").backoff)


def test_arpa_loses_the_tokenizer_and_convert_gives_it_back(cli, sample_text, capsys):
    assert run(["train", str(sample_text), "--tokenizer", "chars", "--prune", "0", "1", "-o", "m.arpa"]) == 0
    assert capsys.readouterr().err.count("no place for the tokenizer (chars)") == 1
    cli("convert", "m.arpa", "--tokenizer", "chars", "-o", "m.dgm")
    same_scores("m.dgm", dg.train(sample_text, tokenizer="chars", cutoffs=[0, 1]))


@pytest.mark.parametrize("adapt", [False, True])
def test_eval(cli, model, lm, adapt):
    text = write("a.txt", LINES * 2)
    expected = asdict(lm.evaluate(text, adapt=adapt))
    assert json.loads(cli("eval", model, text, "--json", *["--adapt"] * adapt)) == expected
    assert f"{expected['perplexity']:.6g}" in cli("eval", model, text, *["--adapt"] * adapt)


def test_score(cli, model, lm):
    text = write("a.txt", LINES)
    np.testing.assert_allclose(np.loadtxt(cli("score", model, text).splitlines()), lm.score_batch(LINES), atol=1e-5)
    words = cli("score", model, text, "--words").splitlines()
    rows = map(json.loads, cli("score", model, text, "--words", "--json").splitlines())
    for line, shown, row in zip(LINES, words, rows, strict=True):
        bits = [pytest.approx(-logp / math.log10(2), abs=1e-4) for logp, _, _ in lm.full_scores(line)]
        expected = list(map(list, zip([*line.split(), "</s>"], bits, strict=True)))
        marked = [[word if word in lm else f"<unk>:{word}", value] for word, value in expected]
        assert [[word, float(value)] for word, value in map(str.split, shown.split("\t"))] == marked
        assert row["unknown"] == [place for place, (word, _) in enumerate(expected) if word not in lm]
        assert (row["surprisals"], row["perplexity"]) == (expected, pytest.approx(lm.perplexity(line)))
    assert cli("score", model, write("empty.txt", [])) == ""


def test_adapted_scores_add_up_to_the_evaluation(cli, model, lm):
    text = write("a.txt", LINES * 3)
    scores = np.loadtxt(cli("score", model, text, text, "--adapt").splitlines()).reshape(2, -1)
    assert scores[0].tolist() == scores[1].tolist()
    total = sum(score for score, line in zip(scores[0], LINES * 3, strict=True) if line)
    assert total == pytest.approx(lm.evaluate(text, adapt=True).log10_probability, abs=1e-3)


@pytest.mark.parametrize("adapt", [False, True])
def test_records_are_written_back_with_their_perplexity(cli, model, lm, adapt):
    records = ['{"n": 1.50, "body": "Mary sees .\\n\\nthe café Mary sees\\n"} ', "", '{"body": "", "perplexity": 1}']
    output = cli("score", model, write("a.jsonl", records), "--field", "body", "--words", *["--adapt"] * adapt)
    assert output.startswith(records[0][:-2])
    first, second = map(json.loads, output.splitlines())
    assert first["perplexity"] == pytest.approx(lm.evaluate(["Mary sees .", "the café Mary sees"], adapt).perplexity)
    assert " ".join(word for word, _ in first["surprisals"]) == "Mary sees . </s> the café Mary sees </s>"
    assert second["perplexity"] == pytest.approx(lm.perplexity(""))


def test_other_fields_come_back_whatever_they_hold(cli, model):
    record = {"text": '脊 👩‍🎨 \x1b[1m "q" \\', "half": "\ud800", "n": None, "perplexity": 1}
    found = json.loads(cli("score", model, write("a b.jsonl", [json.dumps(record)]), "--words"))
    assert [word for word, _ in found.pop("surprisals")] == [*record["text"].split(), "</s>"]
    assert {name: found[name] for name in record} | {"perplexity": 1} == record


def test_predict(cli, model, lm):
    rows = [line.split("\t") for line in cli("predict", model, "sees", "-k", 3, "--no-bos").splitlines()]
    expected = [(word, pytest.approx(p, rel=1e-5)) for word, p in lm.predict("sees", k=3, bos=False)]
    assert [(word, float(p)) for word, p in rows] == expected
    (row,) = json.loads(cli("predict", model, "Mary sees", "--prefix", "Jo", "--interval", "--level", 0.9, "--json"))
    assert (row["low"], row["high"]) == pytest.approx(lm.interval("John", "Mary sees", level=0.9))


def test_sample(cli, model, lm):
    output = cli("sample", model, "Mary", "-n", 300, "--seed", 1, "--temperature", 0.8)
    assert output.splitlines() == lm.sample(300, seed=1, temperature=0.8, context="Mary")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train a.txt -o 5", "--order 5"),
        ("train a.txt -o nowhere/m.dgm", "does not exist"),
        ("train missing.txt -o m.dgm", "missing.txt"),
        ("train empty.txt -o m.dgm", "empty"),
        ("train a.txt -o m.dgm --order 33", "32"),
        ("train a.txt -o m.dgm --order 0", "order"),
        ("train a.txt -o m.dgm --memory much", "much"),
        ("train a.txt -o m.dgm --encoding ascii", "a.txt, line 4"),
        ("train a.txt -o m.dgm --encoding klingon", "klingon"),
        ("train a.txt -o m.dgm --prior-frequencies a.txt", "a.txt, line 1"),
        ("train - - -o m.dgm", "once"),
        ("eval a.txt a.txt", "a.txt"),
        ("score MODEL a.txt missing.txt", "missing.txt"),
        ("score MODEL a.txt --output-field text", "overwrite"),
        ("eval MODEL a.zip", "is a zip archive"),
        ("prune MODEL -o m.dgm", "--threshold"),
        ("mix MODEL MODEL --weights 0.5 -o m.dgm", "weight"),
        ("sample MODEL --temperature -1", "temperature"),
    ],
)
def test_bad_input_gets_one_line(cli, model, arguments, message):
    write("a.txt", LINES), write("empty.txt", []), shutil.make_archive("a", "zip", base_dir="a.txt")
    shown = cli(*(model if word == "MODEL" else word for word in arguments.split()), status=1).splitlines()[-1]
    assert shown.startswith("dirigram: error: ")
    assert message in shown
    assert not Path("m.dgm").exists()


def test_converting_to_the_same_order_keeps_the_counts(cli, model):
    cli("convert", model, "--order", 3, "-o", "same.dgm")
    assert Path("same.dgm").read_bytes() == model.read_bytes()


def test_a_bad_thread_count_is_not_blamed_on_the_model(cli, model, monkeypatch):
    monkeypatch.setenv("DIRIGRAM_THREADS", "0")
    assert cli("info", model, status=1).startswith("dirigram: error: DIRIGRAM_THREADS")


@pytest.mark.parametrize("advice", ["", "; free some space"])
def test_a_full_disk_gets_one_hint(cli, model, monkeypatch, advice):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC) + advice)

    monkeypatch.setattr(dg.LanguageModel, "save", fail)
    assert cli("convert", model, "-o", "m.dgm", status=1).count("free some space") == 1


def test_info_of_a_parser(cli):
    dg.Parser.train(["(S (N Mary) (V sees))"], latent=0).save("p.dgm")
    facts = json.loads(cli("info", "p.dgm", "--json"))
    assert (facts["kind"], sorted(facts["tags"]), facts["latent"]) == ("parser", ["N", "V"], 0)


def test_the_tagger_and_the_parser_read_json_lines(cli, capsys):
    dg.Tagger.train([[("Mary", "N"), ("sees", "V")]]).save("t.dgm")
    dg.Parser.train(["(S (N Mary) (V sees))"], latent=0).save("p.dgm")
    write("plain.txt", ["Mary sees", "sees", "Mary"])
    write("records.jsonl", [json.dumps({"body": "Mary sees\nsees"}), json.dumps({"body": ["Mary"]})])
    for command in ("tagger", "tag", "t.dgm"), ("parser", "parse", "p.dgm"):
        assert cli(*command, "records.jsonl", "--field", "body") == cli(*command, "plain.txt") != ""
    write("long.jsonl", [json.dumps({"text": text}) for text in ("Mary\nsees", "Mary " * 251)])
    assert run(["parser", "parse", "p.dgm", "long.jsonl"]) == 0
    assert "line 2: 251 words" in capsys.readouterr().err


def test_a_table_is_scored_in_its_own_format_or_another(cli, model, lm):
    table = write("a.csv", ["id;body", "1;Mary sees .", "2;a;b", "3;sees"])
    output = cli("score", model, table, "--field", "body", "--skip-bad").splitlines()
    assert output[0] == "id,body,perplexity,log10_probability,tokens,oov,error"
    assert float(output[1].split(",")[2]) == pytest.approx(lm.perplexity("Mary sees ."))
    assert "line 3" in output[2] and len(output) == 4
    assert "line 3" in cli("score", model, table, "--field", "body", "-o", "b.jsonl", status=1)
    assert json.loads(Path("b.jsonl").read_text())["id"] == "1"
    assert "'id', 'body'" in cli("score", model, table, status=1)


def test_a_line_of_several_sentences_gets_one_line(cli):
    lines = ["It fell. It rose.", "", "It rose."]
    cli("train", write("raw.txt", lines), "--tokenizer=words", "--lowercase", "--split-sentences", "-o", "raw.dgm")
    scores = list(map(float, cli("score", "raw.dgm", "raw.txt").split()))
    assert scores == pytest.approx(dg.load("raw.dgm").score_batch(lines), abs=1e-5)
    assert [line.count("</s>") for line in cli("score", "raw.dgm", "raw.txt", "--words").splitlines()] == [2, 1, 1]
    assert cli("score", "raw.dgm", "raw.txt", "--to", "tsv").startswith("text\tperplexity")


def test_a_bad_line_of_plain_text_keeps_its_place(cli, model):
    Path("a.txt").write_bytes(b"Mary\ncaf\xe9\nsees\n")
    assert [line == "nan" for line in cli("score", model, "a.txt", "--skip-bad").splitlines()] == [False, True, False]
    assert "line 2" in cli("score", model, "a.txt", status=1)
