"""All queries tell the same story."""

import math
import multiprocessing
import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import Oracle, texts
from scipy.stats import chisquare

import dirigram as dg
from dirigram.tables.predictor import Predictor
from dirigram.tables.trie import TrieTable

query = st.lists(st.sampled_from("abcdez"), max_size=12)


@pytest.fixture(scope="module")
def lm(sample_text):
    return dg.train(sample_text, 3, "kneser-ney")


@given(texts, st.sampled_from([1, 2, 3, 5, 6, 32]), query, st.booleans(), st.booleans())
def test_scores_and_steps(text, order, sentence, bos, eos):
    lm, expected = dg.train(text, order, "kneser-ney"), Oracle(text, order).scores(sentence, bos, eos)
    assert lm.score(" ".join(sentence), bos, eos) == pytest.approx(sum(expected), abs=1e-4)
    state, stepped = lm.start(bos), []
    for word in sentence + ["</s>"] * eos:
        logp, state = lm.step(pickle.loads(pickle.dumps(state)), word)
        stepped.append(logp)
    assert stepped == pytest.approx(expected, abs=1e-5)
    assert hash(state) == hash(pickle.loads(pickle.dumps(state)))


@given(texts, st.integers(1, 5), query, st.integers(1, 8))
def test_distribution_and_predict(text, order, context, k):
    lm, oracle = dg.train(text, order, "kneser-ney"), Oracle(text, order)
    expected = {word: oracle.prob(word, context) for word in lm.vocabulary}
    assert lm.distribution(context) == pytest.approx(list(expected.values()), rel=1e-5)
    del expected["<unk>"]
    predicted = dict(lm.predict(context, k))
    assert list(predicted.values()) == pytest.approx(sorted(expected.values(), reverse=True)[:k], rel=1e-5)
    assert predicted == pytest.approx({word: expected[word] for word in predicted}, rel=1e-5)


def test_long_contexts_cross_the_blocks_of_the_search():
    tokens = np.random.default_rng(0).zipf(1.3, 3000) % 400
    text = [list(map(str, tokens))]
    sentence = text[0][:700] + text[0][::-1][:300]
    scores = [score for score, _, _ in dg.train(text, 8, "kneser-ney").full_scores(sentence)]
    assert scores == pytest.approx(Oracle(text, 8).scores(sentence), abs=1e-5)


def test_predict_with_a_prefix_and_with_every_word(lm):
    assert [word for word, _ in lm.predict("Mary sees", 9, prefix="J")] == ["John"]
    assert lm.predict("Mary sees", prefix="zzz") == lm.predict("Mary sees", 0) == []
    assert {word for word, _ in lm.predict("Mary sees", 10**9)} == set(lm.vocabulary) - {"<unk>"}


def test_many_predictions_begin_with_the_few():
    lm = dg.train([f"w{i % 7} w{i * i % 600}" for i in range(2000)], 2, "kneser-ney")
    many, few = lm.predict("w3", 250), lm.predict("w3", 20)
    assert [p for _, p in many[:20]] == pytest.approx([p for _, p in few])


def test_batches_equal_single_scores(lm, sample_text):
    sentences = [*sample_text.read_text().splitlines(), "", "Mary\nsees", "unseen words", "Mary </s> x"] * 30
    assert lm.score_batch(iter(sentences)).tolist() == [lm.score(sentence) for sentence in sentences]
    assert lm.score_batch([]).shape == (0,)


def test_evaluate_counts_tokens_and_leaves_unknown_words_out(lm):
    result = lm.evaluate(["Mary zzz", "", "<unk>"])
    scores = [*lm.full_scores("Mary zzz"), *lm.full_scores("<unk>")]
    assert (result.tokens, result.oov, result.sentences) == (5, 2, 2)
    assert result.perplexity == pytest.approx(10 ** -np.mean([score for score, _, _ in scores]))
    assert result.perplexity_known == pytest.approx(10 ** -np.mean([score for score, _, oov in scores if not oov]))


@pytest.mark.parametrize("line", ["Mary sees okapis .", "", " \t", "Mary\rsees", "<s> Mary </s>", "a <s> b", "Mary"])
@pytest.mark.parametrize(("bos", "eos"), [(True, True), (True, False), (False, True), (False, False)])
def test_a_string_scores_as_its_tokens_do(lm, line, bos, eos):
    assert list(lm.full_scores(line, bos, eos)) == list(lm.full_scores(line.split(), bos, eos))
    assert lm.score(line, bos, eos) == lm.score(line.split(), bos, eos)
    assert lm.perplexity(line) == pytest.approx(lm.perplexity(line.split()), rel=1e-12)


def test_sentence_markers(lm):
    assert lm.score("") == pytest.approx(math.log10(lm.prob("</s>")))
    assert lm.score("<s> Mary sees </s>", bos=False, eos=False) == lm.score("Mary sees")
    assert lm.prob("John", "<s> Mary sees", bos=False) == lm.prob("John", "Mary sees")
    assert lm.prob("<s>") == 0
    assert "<s>" not in lm.vocabulary
    assert "<unk>" not in lm


def test_the_tokenizer_is_applied_to_queries():
    lm = dg.train(["Well, café.", "Well, no."], 2, "kneser-ney", tokenizer="words")
    assert lm.score("Well, cafe\u0301.") == lm.score(["Well", ",", "café", "."])
    assert lm.predict("Well", 1)[0][0] == ","


@pytest.mark.parametrize("temperature", [1, 0.6, 2])
@pytest.mark.parametrize("draw", [TrieTable.sample, Predictor.sample])
def test_samples_follow_the_model(temperature, draw):
    lm = dg.train(["a b a", "b b c", "a c", "a b c a"], 3, "kneser-ney")

    def chance(word, context):
        weights = lm.distribution(context) ** (1 / temperature)
        return weights[lm.vocabulary.index(word)] / weights.sum()

    words = [word for word in lm.vocabulary if word != "</s>"]
    expected = {(): chance("</s>", "a")}
    for first in words:
        for second in lm.vocabulary:
            key = (first,) if second == "</s>" else (first, second)
            expected[key] = chance(first, "a") * chance(second, ["a", first])
    table = lm.parts.predictor
    batches = draw(table, lm.parts.state("a", True), 6000, np.random.default_rng(0), temperature, 2)
    drawn = " ".join(lm.words.word(word) for ids in batches for word in ids).split("</s>")[:-1]
    seen = Counter(tuple(sentence.split()) for sentence in drawn)
    assert chisquare([seen[key] for key in expected], 6000 * np.array([*expected.values()])).pvalue > 1e-3


def test_samples_from_contexts_with_many_entries_whatever_was_drawn_before(lm):
    for temperature in 3, 2, 2:
        weights = lm.distribution("the") ** (1 / temperature)
        lines = lm.sample(20_000, seed=0, temperature=temperature, context="the", max_length=1)
        seen = Counter([*line.split(), "</s>"][1] for line in lines)
        assert chisquare([seen[word] for word in lm.vocabulary], 20_000 * weights / weights.sum()).pvalue > 1e-3


def test_sampling_options(lm):
    assert lm.sample(5, seed=1) == lm.sample(5, seed=1) != lm.sample(5, seed=2)
    assert lm.sample(1, seed=0, temperature=1e-6) == lm.sample(1, temperature=0)
    assert all(line.startswith("Mary sees") for line in lm.sample(5, seed=0, context="Mary sees"))
    assert all(len(line.split()) <= 2 for line in lm.sample(50, seed=0, max_length=2))


def test_threads_and_processes_share_a_model(lm, sample_text, tmp_path):
    lm.save(tmp_path / "model.dgm")
    mapped, sentences = dg.load(tmp_path / "model.dgm"), sample_text.read_text().splitlines()
    expected = lm.score_batch(sentences).tolist()
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(mapped.score, sentences)) == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert processes.submit(mapped.score_batch, sentences).result().tolist() == expected


@pytest.mark.parametrize("state", [None, (1,), (10**9, 0, 0, 0), "abcd"])
def test_a_foreign_state_is_refused(lm, state):
    with pytest.raises(dg.InputError, match="not a state"):
        lm.step(state, "Mary")


def test_bad_queries_are_refused(lm):
    with pytest.raises(dg.InputError, match="many sentences"):
        lm.score_batch("Mary sees")
    with pytest.raises(dg.InputError, match="no sentences"):
        lm.evaluate([])
    with pytest.raises(dg.InputError, match="temperature"):
        lm.sample(temperature=-1)
    with pytest.raises(dg.InputError, match="temperature"):
        lm.sample(temperature=None)
    with pytest.raises(dg.InputError, match="Unicode"):
        lm.score("caf\udce9")


def test_saving_as_arpa_warns_that_the_tokenizer_is_lost(lm, tmp_path, recwarn):
    words = dg.train(["Hello, world!"], 2, tokenizer="words")
    lm.save(tmp_path / "plain.arpa")
    words.save(tmp_path / "words.dgm")
    assert not recwarn
    words.save(tmp_path / "words.arpa")
    assert ["no place for the tokenizer (words)" in str(warning.message) for warning in recwarn] == [True]


def test_probabilities_too_small_for_floats_keep_their_ratios(tmp_path):
    unigrams = "-99 <s>\n-401 </s>\n-402 <unk>\n-400 a\n"
    (tmp_path / "tiny.arpa").write_text(f"\\data\\\nngram 1=4\n\\1-grams:\n{unigrams}\\end\\\n")
    lm = dg.load(tmp_path / "tiny.arpa")
    assert lm.distribution() == pytest.approx(np.array([10, 1, 100]) / 111)
    assert lm.adapt().distribution() == pytest.approx(lm.distribution())
    assert lm.sample(temperature=0, max_length=2) == ["a a"]


def test_a_context_in_bytes_is_text(lm):
    assert lm.predict(b"Mary sees") == lm.predict("Mary sees") != lm.predict(list(b"Mary sees"))
