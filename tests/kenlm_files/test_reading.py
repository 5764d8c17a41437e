"""KenLM's binary files give the scores that KenLM gives."""

import pickle
import random
import re

import numpy as np
import pytest
from probability_checks import assert_predicts_as_it_steps

import dirigram as dg

TYPES = ["probing", "trie", "-q 6 -b 4 trie", "-a 22 trie", "-a 3 -q 8 trie"]


def assert_scores_as_kenlm(path, real_kenlm, queries):
    lm, theirs = dg.load(path), real_kenlm.Model(str(path))
    expected = [list(theirs.full_scores(line)) for line in queries]
    assert [list(lm.full_scores(line)) for line in queries] == expected
    totals = [sum(token[0] for token in tokens) for tokens in expected]
    assert lm.score_batch(queries) == pytest.approx(totals, abs=1e-9)
    for line, tokens in zip(queries, expected, strict=True):
        state = lm.start()
        for word, token in zip([*line.split(), "</s>"], tokens, strict=True):
            logp, state = lm.step(state, word)
            assert logp == token[0]
    return lm


def edited(arpa, folder, keep):
    """The file with only the n-grams for which `keep(words)` is true."""
    sections = [part.splitlines()[1:] for part in arpa.read_text("utf-8").split("\n\n")[1:-1]]
    sections = [[line for line in lines if keep(line.split("\t")[1].split())] for lines in sections]
    header = "".join(f"ngram {n}={len(lines)}\n" for n, lines in enumerate(sections, 1))
    body = "".join(f"\n\\{n}-grams:\n" + "\n".join(lines) + "\n" for n, lines in enumerate(sections, 1))
    (path := folder / "edited.arpa").write_text(f"\\data\\\n{header}{body}\n\\end\\\n", "utf-8")
    return path


@pytest.mark.parametrize("options", [*TYPES, "-p 1.02 probing", "-v probing", "-v -a 22 trie"])
@pytest.mark.parametrize("order", [2, 3, 6])
def test_scores_are_kenlms(order, options, arpa_of, built, real_kenlm, queries):
    assert_scores_as_kenlm(built(arpa_of(order), options), real_kenlm, queries)


@pytest.mark.parametrize("options", TYPES)
@pytest.mark.parametrize("order", [2, 6])
def test_predictions_are_those_of_a_step_with_each_word(order, options, arpa_of, built, queries):
    lm = dg.load(built(arpa_of(order), options))
    assert_predicts_as_it_steps(lm, queries[::25] + queries[-1:])


def test_rest_costs_are_passed_over(arpa_of, built, real_kenlm, queries):
    path = built(arpa_of(3), ["-r", f"{arpa_of(1)} {arpa_of(2)}", "probing"])
    assert assert_scores_as_kenlm(path, real_kenlm, queries).info()["format"] == "KenLM rest-probing"


@pytest.mark.parametrize("options", TYPES)
def test_missing_suffixes_and_special_words(options, arpa_of, built, real_kenlm, queries, tmp_path):
    rng, kept = random.Random(0), {()}

    def keep(words):
        if words == ["<unk>"] or tuple(words[:-1]) not in kept or (len(words) > 1 and rng.random() < 0.2):
            return False
        kept.add(tuple(words))
        return True

    arpa = edited(arpa_of(5), tmp_path, keep)
    lm = assert_scores_as_kenlm(built(arpa, f"-p 3 {options}"), real_kenlm, queries)
    assert_predicts_as_it_steps(lm, queries[::50])
    for marker in "<s>", "</s>":
        arpa = edited(arpa_of(3), tmp_path, lambda words: marker not in words)  # noqa: B023
        assert_scores_as_kenlm(built(arpa, f"-s {options}"), real_kenlm, queries)


@pytest.mark.parametrize("options", TYPES[:2])
def test_a_copied_end_and_bytes_that_are_not_utf8(options, arpa_of, built, real_kenlm, queries, tmp_path):
    """The usual wav2vec2 recipe lists </s> twice."""
    data = re.sub(rb"ngram 1=(\d+)", lambda count: b"ngram 1=%d" % (int(count[1]) + 2), arpa_of(3).read_bytes())
    data = re.sub(rb"0\t<s>(\t.*\n)", rb"\g<0>0\t</s>\1-7\tcaf" + b"\xe9\t0\n", data, count=1)
    (arpa := tmp_path / "twice.arpa").write_bytes(data)
    assert "caf\\xe9" in assert_scores_as_kenlm(built(arpa, options), real_kenlm, queries).vocabulary


@pytest.mark.parametrize("options", TYPES[:2])
def test_queries_agree_with_those_of_the_arpa_file(options, arpa_of, built, queries):
    lm, plain = dg.load(built(arpa_of(4), options)), dg.load(arpa_of(4))
    assert sorted(lm.vocabulary) == sorted(plain.vocabulary)
    assert dict(lm.predict("1é 2éé", 9)) == pytest.approx(dict(plain.predict("1é 2éé", 9)), rel=1e-5)
    assert lm.distribution("1é").sum() == pytest.approx(1)
    assert lm.sample(1, temperature=0, max_length=5) == plain.sample(1, temperature=0, max_length=5)
    assert lm.evaluate(queries, adapt=True).perplexity == pytest.approx(plain.evaluate(queries, True).perplexity, 0.01)
    data = "\n".join(queries).encode()
    ours, expected = (model.parts.backoff.table.trace(model.words.encode(data)) for model in (lm, plain))
    assert np.array_equal(ours.length, expected.length) and np.array_equal(ours.backoff, expected.backoff)
    assert np.array_equal(ours.logp[:, expected.logp[0] > -99], expected.logp[:, expected.logp[0] > -99])


@pytest.mark.parametrize("options", TYPES[1:])
def test_a_trie_converts_mixes_prunes_and_is_a_prior(options, arpa_of, built, queries, tmp_path):
    lm = dg.load(built(arpa_of(4), options))
    lm.save(tmp_path / "again.arpa")
    again = dg.load(tmp_path / "again.arpa")
    assert again.info()["ngrams"] == dg.load(arpa_of(4)).info()["ngrams"]
    assert again.score_batch(queries) == pytest.approx(lm.score_batch(queries), abs=1e-4)
    for edit in lambda m: dg.mix([m, again]), lambda m: m.pruned(size=900), lambda m: dg.train(queries, 3, prior=m):
        assert edit(lm).evaluate(queries).perplexity == pytest.approx(edit(again).evaluate(queries).perplexity, 0.05)


def test_what_a_file_cannot_do_is_refused_with_the_reason(arpa_of, built, tmp_path):
    lm, bare = dg.load(built(arpa_of(3), "probing")), dg.load(built(arpa_of(3), "-v trie"))
    edits = lambda m: m.save(tmp_path / "m.arpa"), lambda m: m.pruned(1e-6), lambda m: dg.mix([m, m])
    for edit in *edits, lambda m: dg.train(["a b"], prior=m):
        with pytest.raises(dg.InputError, match="keeps only their hashes"):
            edit(lm)
    for query in *edits, dg.LanguageModel.predict, dg.LanguageModel.sample:
        with pytest.raises(dg.InputError, match="built without them"):
            query(bare)
    assert "1é" in bare and "unseen" not in bare
    with pytest.raises(dg.InputError, match="not a state"):
        lm.step((1 << 62, -1, -1, -1), "1é")


@pytest.mark.parametrize("options", ["probing", "-v trie"])
def test_pickles_and_dgm_files_hold_the_model(options, arpa_of, built, queries, tmp_path):
    lm = dg.load(built(arpa_of(3), options))
    lm.save(tmp_path / "model.dgm")
    for copy in pickle.loads(pickle.dumps(lm)), dg.load(tmp_path / "model.dgm"):
        assert copy.evaluate(queries, adapt=True) == lm.evaluate(queries, adapt=True)
        assert copy.step(lm.start(), "1é") == lm.step(lm.start(), "1é")
