"""Credible intervals: exact where the posterior is known, and calibrated on text from a known prior."""

import math
import pickle
from collections import defaultdict

import numpy as np
import pytest
from known_prior import Source, hits
from numpy.testing import assert_allclose
from probability_checks import assert_interval_fits_draws
from scipy import stats

import dirigram as dg
from dirigram.distributions.hierarchy import HierarchicalDirichlet, Tier

TEXT = ["Mary saw something .", "John saw"]
FREQUENCIES = {"Mary": 0.2, "John": 0.2, "saw": 0.2, "something": 0.1, ".": 0.1, "</s>": 0.15, "<unk>": 0.05}


def test_under_a_fixed_base_the_posterior_is_one_dirichlet():
    lm = dg.train(TEXT, 2, "dirichlet", concentration=[math.inf, 10], prior=FREQUENCIES)
    assert_allclose(lm.interval("something", "saw", 0.9), stats.beta(1 + 1, 1 + 9).interval(0.9), rtol=1e-5)
    assert_allclose(lm.interval("Mary", "unheard"), stats.beta(2, 8).interval(0.95), rtol=1e-5)


def test_the_shorter_context_adds_its_uncertainty():
    lm = dg.train(TEXT, 2, "dirichlet", concentration=[7, 2])
    random = np.random.default_rng(0)
    unigram = random.beta(1 + 1, 7 + 6, 200_000)
    bigram = random.beta(1 + 2 * unigram, 1 + 2 * (1 - unigram))
    assert_allclose(lm.interval("something", "saw", 0.9), np.quantile(bigram, [0.05, 0.95]), rtol=0.02)
    marginal = lm.posterior("saw").marginal("something")
    assert (marginal.mean(), marginal.var()) == (pytest.approx(19 / 60), pytest.approx(bigram.var(), rel=0.01))
    assert_allclose(marginal.interval(0.9), lm.interval("something", "saw", 0.9))


@pytest.mark.parametrize("order", [1, 2, 5])
@pytest.mark.parametrize("smoothing", ["learned", "dirichlet", "kneser-ney"])
def test_the_posterior_is_centred_on_the_prediction(sample_text, smoothing, order):
    lm = dg.train(sample_text, order, smoothing)
    seen = sample_text.read_text(encoding="utf-8").splitlines()[0].split()
    for context in [], seen[:1], seen[:4], [*seen[:2], "unheard"], ["unheard"] * 9, [*seen, "</s>"], ["a", "<s>"]:
        for bos in True, False:
            assert_allclose(lm.posterior(context, bos).mean(), lm.distribution(context, bos), rtol=1e-4)
        for word in seen[1], "</s>", "unheard":
            narrow, wide = lm.interval(word, context, 0.5), lm.interval(word, context, 0.99)
            assert 0 <= wide[0] <= narrow[0] < narrow[1] <= wide[1] <= 1
            assert_interval_fits_draws(lm, word if word in lm else "<unk>", context)
    assert lm.interval("<s>") == (0, 0)


def test_draws_follow_the_marginal(sample_text):
    lm = dg.train(sample_text, 3, "dirichlet", concentration=[100, 10, 5])
    posterior, word = lm.posterior("the"), lm.predict("the")[0][0]
    marginal = posterior.marginal(word)
    assert stats.kstest(marginal.rvs(2000, random_state=0), marginal.cdf).pvalue > 1e-3
    assert stats.kstest(posterior.rvs(300, random_state=0)[:, lm.vocabulary.index(word)], marginal.cdf).pvalue > 1e-3
    merged = posterior.merge({"either": [word, "</s>"]})
    assert merged.marginal("either").mean() == pytest.approx(lm.prob(word, "the") + lm.prob("</s>", "the"), rel=1e-4)


def test_draws_of_one_probability_have_its_mean_when_the_rest_is_less_certain():
    tier = Tier(np.zeros(2), 400.0, np.array([0.004, -0.1]))
    marginal = HierarchicalDirichlet(np.array([0.01, 0.99]), [tier]).marginal(0)
    assert marginal.rvs(20_000, random_state=0).mean() == pytest.approx(marginal.mean(), rel=0.05)


def test_more_text_narrows_the_interval():
    few, many = (
        dg.train(["a b", "a c"] * n, 2, "dirichlet", concentration=[5, 1]).interval("b", "a") for n in (2, 500)
    )
    assert few[0] < 0.2 < 0.46 < many[0] < many[1] < 0.54 < 0.8 < few[1]


@pytest.mark.parametrize(
    ("options", "highest"),
    [
        ({"smoothing": "dirichlet", "concentration": (40, 10, 5)}, 0.95),
        ({"smoothing": "dirichlet"}, 0.95),
        ({}, 0.99),  # the default does not assume the source's prior, and errs on the wide side
    ],
)
def test_coverage(options, highest):
    found = defaultdict(list)
    for seed in range(3):
        source = Source(30, (40, 10, 5), seed)
        lm = dg.train(source.sentences(12_000), 3, vocabulary=source.vocabulary[2:], **options)
        for (kind, _), covered in hits(lm, source, 60).items():
            found[kind] += covered
    assert len(found) == 3
    for covered in found.values():
        assert 0.85 <= np.mean(covered) <= highest


def test_an_unseen_word_has_its_own_interval_in_an_open_vocabulary():
    chain = dg.MarkovChain({dg.MarkovChain.START: {"a": 0.1, "b": 0.9}, "a": {"a": 0.1, "b": 0.9}})
    lm = dg.train(["ab b"], 2, "dirichlet", concentration=[math.inf, 10], prior=chain)
    assert lm.interval("aab", "ab")[1] == pytest.approx(stats.beta(0.06, 11 - 0.06).ppf(0.975), rel=1e-4)


def test_intervals_survive_saving(sample_text, tmp_path):
    lm = dg.train(sample_text, 3)
    expected = lm.interval("</s>", "the")
    lm.save(tmp_path / "model.dgm")
    for copy in dg.load(tmp_path / "model.dgm"), pickle.loads(pickle.dumps(lm)):
        assert copy.interval("</s>", "the") == expected


def test_refusals(sample_text, tmp_path):
    lm = dg.train(sample_text, 3, "kneser-ney")
    lm.save(tmp_path / "model.arpa")
    without = dg.train(sample_text, 3, "kneser-ney", counts=False), dg.train(TEXT, 2, prior=lm)
    for model in dg.load(tmp_path / "model.arpa"), lm.pruned(1e-4), dg.mix([lm, lm], weights=[0.5, 0.5]), *without:
        with pytest.raises(dg.InputError, match="need the training counts"):
            model.interval("the")
    with pytest.raises(dg.InputError, match="between 0 and 1; found 95"):
        lm.interval("the", level=95)


def test_the_plot_shows_the_intervals():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    lm = dg.train(TEXT, 2, "dirichlet", concentration=[7, 2])
    ax = dg.plot.next_words(lm, "saw", 2, figure.subplots(), level=0.9)
    words = [label.get_text() for label in ax.get_yticklabels()]
    assert words == ["</s>", "something"]
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], [lm.interval(w, "saw", 0.9) for w in words])


@pytest.mark.parametrize("smoothing", ["kneser-ney", "learned"])
def test_cutoffs_leave_the_intervals_of_frequent_ngrams_nearly_as_they_were(smoothing, sample_text, tmp_path):
    whole = dg.train(sample_text, 3, smoothing)
    dg.train(sample_text, 3, smoothing, cutoffs=[1, 1, 1], output=tmp_path / "cut.dgm")
    cut = dg.load(tmp_path / "cut.dgm")
    for context in "", "Mary", "Mary sees":
        word = whole.predict(context, 1)[0][0]
        (low, high), (usual_low, usual_high) = cut.interval(word, context), whole.interval(word, context)
        assert low < cut.prob(word, context) < high
        assert high - low == pytest.approx(usual_high - usual_low, rel=0.2)
    assert cut.posterior("zebra zebra").mean() == pytest.approx(cut.distribution("zebra zebra"), rel=1e-4)


def test_classes_give_a_mean_to_words_that_the_counts_rule_out(sample_text):
    lm = dg.train(sample_text, 4, "mle", classes=True)
    seen = sample_text.read_text(encoding="utf-8").splitlines()[0].split()
    for context in [], seen[:1], seen[:3], ["the"], ["unheard"]:
        assert_allclose(lm.posterior(context).mean(), lm.distribution(context), rtol=1e-4, atol=1e-20)
