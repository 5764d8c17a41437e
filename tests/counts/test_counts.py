"""`dg.Counts`, against counting in Python and against training on the text."""

import gzip
import random
from collections import Counter

import numpy as np
import pytest

import dirigram as dg
from dirigram.cli import run
from dirigram.shards.workspace import Workspace


def chain_text(lines, seed):
    """Each word follows from the two before it, with a power law."""
    generator, text = np.random.default_rng(seed), []
    for _ in range(lines):
        words = [0, 0]
        for rank in generator.zipf(1.6, generator.integers(3, 15)).tolist():
            words.append((rank + 7 * words[-1] * (rank < 9) + 3 * words[-2] * (rank < 2)) % 300)
        text.append(" ".join(f"w{word}" for word in words[2:]))
    return text


TEXT, NEW = chain_text(4000, 0), chain_text(1000, 1)


def counted(text, order=3):
    sentences = [["<s>", *line.split(), "</s>"] for line in text]
    lengths = range(1, order + 1)
    return Counter(" ".join(s[i : i + n]) for s in sentences for n in lengths for i in range(len(s) - n + 1))


def written(path, counts):
    lines = [f"{ngram}\t{count}\n" for ngram, count in counts.items()]
    random.Random(0).shuffle(lines)
    path.write_text("".join(lines))
    return path


def contents(counts, path):
    counts.save(path)
    return {ngram: int(count) for ngram, count in (line.split("\t") for line in path.read_text().splitlines())}


def perplexity(counts, **options):
    return dg.train(counts, 3, **{"smoothing": "kneser-ney"} | options).evaluate(NEW).perplexity


@pytest.fixture(params=[None, "225M"])
def memory(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(Workspace, "shard_tokens", 1500)
        monkeypatch.setattr(Workspace, "window_bytes", 20_000)
        monkeypatch.setattr("dirigram.shards.store.Store.has_room", lambda self, size: self.folder is None)
    return request.param


def test_counting_reading_and_adding(tmp_path, memory):
    counts = dg.Counts.from_text(TEXT, 3, memory=memory)
    assert contents(counts, tmp_path / "out") == counted(TEXT)
    other = dg.Counts.read(written(tmp_path / "new", counted([*NEW, "zebra"])), memory=memory)
    assert contents(sum([counts, other]), tmp_path / "out") == counted([*TEXT, *NEW, "zebra"])
    assert contents(dg.Counts.read([tmp_path / "new"] * 2, 2), tmp_path / "out") == counted([*NEW, "zebra"] * 2, 2)
    assert (counts["<s> w1"], counts["zebra"], counts["</s> w1"]) == (counted(TEXT)["<s> w1"], 0, 0)


@pytest.mark.parametrize(
    "options",
    [{}, {"order": 2}, {"order": 1}, {"smoothing": "add-k"}, {"vocabulary": 50}, {"cutoffs": [1, 1, 2]}],
    ids=str,
)
def test_a_model_of_counts_is_the_model_of_the_text(options, tmp_path, memory):
    options = {"order": 4, "smoothing": "kneser-ney"} | options
    dg.Counts.from_text(TEXT, 4).save(tmp_path / "counts.gz")
    assert gzip.decompress((tmp_path / "counts.gz").read_bytes()).startswith(b"<s>\t4000\n</s>\t4000\n")
    dg.train(dg.Counts.read(tmp_path / "counts.gz", memory=memory), output=tmp_path / "a.dgm", memory=memory, **options)
    dg.train(TEXT, output=tmp_path / "b.dgm", **options)
    assert (tmp_path / "a.dgm").read_bytes() == (tmp_path / "b.dgm").read_bytes()


@pytest.mark.parametrize("orders", [(3,), (1, 3), (2, 3)])
def test_missing_orders_are_restored(orders, tmp_path, memory):
    listed = {ngram: count for ngram, count in counted(TEXT).items() if len(ngram.split()) in orders}
    assert contents(dg.Counts.read(written(tmp_path / "in", listed), memory=memory), tmp_path / "out") == counted(TEXT)


@pytest.mark.parametrize("cutoff", [1, 5])
def test_a_list_without_rare_ngrams_trains_as_well_as_cutoffs_do(cutoff, tmp_path, memory):
    listed = {ngram: count for ngram, count in counted(TEXT).items() if count > cutoff or " " not in ngram}
    counts = dg.Counts.read(written(tmp_path / "in", listed))
    assert perplexity(counts, memory=memory) < 1.02 * perplexity(TEXT, cutoffs=[0, cutoff])
    lm = dg.train(counts, smoothing="kneser-ney")
    assert sum(lm.prob(word, "w1") for word in lm.vocabulary) == pytest.approx(1, abs=1e-5)
    assert lm.interval("w8", "w1")[0] < lm.prob("w8", "w1")
    with pytest.warns(UserWarning, match="lack some of their n-grams"):
        dg.train(counts, validation=NEW)


def test_the_default_learns_on_validation_text_or_says_that_it_did_not():
    counts = dg.Counts.from_text(TEXT, 3)
    with pytest.warns(UserWarning, match="so the smoothing is kneser-ney.*validation="):
        assert dg.train(counts).info()["smoothing"] == "kneser-ney"
    assert perplexity(counts, smoothing="learned", validation=chain_text(2000, 2)) < 0.995 * perplexity(counts)
    assert perplexity(counts, smoothing="learned", validation=TEXT[:1000]) < 1.01 * perplexity(counts)
    assert dg.train(counts, smoothing="dirichlet", validation=NEW).updated(NEW).order == 3


def test_files_as_people_have_them(tmp_path):
    (tmp_path / "in").write_bytes(
        b"\xef\xbb\xbf<S> a 3\r\n\r\na 7\t5000000000\r\n7 </S>\t1\r\n<UNK>\t2\r\nunseen\t0\r\n</S> <S>\t9\r\n<S> a\t1"
    )
    counts = dg.Counts.read(tmp_path / "in")
    assert [counts[ngram] for ngram in ("<s> a", "a 7", "7 </s>", "<unk>", "</s> <s>")] == [4, 5 * 10**9, 1, 2, 0]
    assert contents(counts, tmp_path / "out")["a 7"] == 5 * 10**9
    assert "unseen" in dg.train(counts, smoothing="kneser-ney")


def test_a_word_may_start_with_a_byte_order_mark(tmp_path):
    dg.Counts.from_text(["a \ufeff \ufeffa"], 2).save(tmp_path / "counts")
    counts = dg.Counts.read(tmp_path / "counts")
    assert [counts[word] for word in ("a", "\ufeff", "\ufeffa")] == [1, 1, 1]


@pytest.mark.parametrize("line", ["a b", "7", "a\t-1", "a\t1.5", "a\t" + "9" * 16, "a " * 33 + "1"])
def test_a_bad_line_is_named(line, tmp_path):
    (tmp_path / "in").write_text(f"a\t1\n\n{line}\n")
    with pytest.raises(dg.InputError, match="line 3: expected"):
        dg.Counts.read(tmp_path / "in")


@pytest.mark.parametrize("label", ["Total", "TOTAL:", "Grand Total", "Summe"])
@pytest.mark.parametrize("line", [1, 5])
def test_a_row_of_totals_is_refused(label, line, tmp_path, monkeypatch):
    monkeypatch.setattr("dirigram.formats.count_file._CHUNK_BYTES", 16)
    rows = ["a\t5", "Total\t2", "b\t4", "a b\t3"]
    rows.insert(line - 1, f"{label}\t14")
    (tmp_path / "in").write_text("\n".join(rows))
    with pytest.raises(dg.InputError, match=f"line {line}: '{label}' has the sum of all the other counts"):
        dg.Counts.read(tmp_path / "in")


@pytest.mark.parametrize("row", ["Total\t8", "total\t10", "the\t9"])
def test_total_may_be_a_word(row, tmp_path):
    (tmp_path / "in").write_text(f"a\t5\nb\t4\n{row}\n")
    assert dg.Counts.read(tmp_path / "in")[row.split()[0]] == int(row.split()[1])


def test_a_row_of_totals_is_refused_in_prior_frequencies(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("a b\n")
    for total, status in ("0.3", 1), ("0.25", 0):
        (tmp_path / "list").write_text(f"a\t0.1\nb\t0.2\nTotal\t{total}\n")
        assert run(["train", "text", "--prior-frequencies", "list", "--smoothing", "add-k", "-o", "m.dgm"]) == status
    assert "list, line 3: 'Total' has the sum" in capsys.readouterr().err


def test_refusals(tmp_path):
    counts = dg.Counts.from_text(TEXT, 2, tokenizer="chars")
    assert dg.train(counts, smoothing="mle").info()["tokenizer"] == "chars"
    counts.save(tmp_path / "counts")
    (tmp_path / "empty").touch()
    for call, message in [
        (lambda: dg.train(counts, classes=True), "need the text itself"),
        (lambda: dg.train(counts, tokenizer="words"), "made with the tokenizer chars"),
        (lambda: dg.train(counts, smoothing="dirichlet"), "validation= or concentration="),
        (lambda: counts + dg.Counts.from_text(TEXT, 2, tokenizer="words"), "split text differently"),
        (lambda: dg.train(tmp_path / "counts"), "a count file, not text"),
        (lambda: dg.Counts.read(tmp_path / "empty"), "no counts"),
    ]:
        with pytest.raises(dg.InputError, match=message):
            call()
    with pytest.warns(UserWarning, match="2 words, so that is the order"):
        assert dg.train(counts, 3, "mle").order == 2


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in ("a", TEXT), ("b", NEW):
        (tmp_path / name).write_text("\n".join(text))
        assert run(["count", name, "--order", "3", "-o", f"{name}.zst"]) == 0
    assert run(["count", "--from-counts", "a.zst", "b.zst", "-o", "both"]) == 0
    assert run(["train", "--from-counts", "both", "--smoothing", "add-k", "-k", ".1", "--no-unk", "-o", "m.dgm"]) == 0
    assert dg.load("m.dgm").evaluate(NEW) == dg.train(TEXT + NEW, 3, "add-k", k=0.1, unk=False).evaluate(NEW)
    assert run(["count", "a", "-o", "a"]) == 1
