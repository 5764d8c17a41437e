"""`kneser-ney` is `lmplz`, and queries mean what KenLM's do."""

import re
import subprocess

import pytest

import dirigram as dg


def kenlm_perplexities(peer, train, test, order, folder, *options):
    arpa = folder / "lmplz.arpa"
    estimate = [peer("lmplz"), "-o", str(order), "-S", "200M", "-T", folder, "--text", train, "--arpa", arpa, *options]
    subprocess.run(estimate, check=True, capture_output=True)
    with open(test) as text:
        summary = subprocess.run([peer("query"), "-v", "summary", arpa], stdin=text, check=True, capture_output=True)
    return [float(value) for value in re.findall(rb"Perplexity \w+ OOVs:\s*(\S+)", summary.stdout)]


def test_ptb_perplexity(corpus):
    lm = dg.train(corpus("ptb/train.txt"), 5, "kneser-ney")
    assert lm.evaluate(corpus("ptb/test.txt")).perplexity == pytest.approx(141.186, abs=1e-3)


@pytest.mark.parametrize(
    ("order", "cutoffs"), [(2, []), (3, []), (4, []), (5, []), (6, []), (4, [0, 1, 2]), (3, [1, 1, 3])]
)
def test_perplexity_is_that_of_lmplz(order, cutoffs, corpus, peer, tmp_path):
    train, test = corpus("europarl_fi/train.txt"), corpus("europarl_fi/valid.txt")
    options = ["--prune", *map(str, cutoffs)] if cutoffs else []
    result = dg.train(train, order, "kneser-ney", cutoffs=cutoffs).evaluate(test)
    expected = kenlm_perplexities(peer, train, test, order, tmp_path, *options)
    assert [result.perplexity, result.perplexity_known] == pytest.approx(expected, rel=1e-4)


def test_queries_mean_what_kenlms_do(sample_text, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    lm = dg.train(sample_text, 4, output=tmp_path / "model.arpa")
    theirs = kenlm.Model(str(tmp_path / "model.arpa"))
    for sentence in ["Mary sees John .", "", "John <unk> unseen the red fox", "fox red the"]:
        assert lm.perplexity(sentence) == pytest.approx(theirs.perplexity(sentence), rel=1e-4)
        for bos, eos in [(True, True), (True, False), (False, True), (False, False)]:
            assert lm.score(sentence, bos, eos) == pytest.approx(theirs.score(sentence, bos, eos), abs=1e-4)
            expected = [pytest.approx(entry, abs=1e-5) for entry in theirs.full_scores(sentence, bos, eos)]
            assert list(lm.full_scores(sentence, bos, eos)) == expected
    assert all((word in lm) == (word in theirs) for word in ["Mary", "unseen", "<unk>", "<s>", "</s>"])
