"""The default predicts better than Kneser-Ney, and never much worse, whatever the text is like."""

import random

import numpy as np
import pytest
from probability_checks import assert_sums_to_one

import dirigram as dg


def lines(path):
    return [line for line in path.read_text().split("\n") if line.strip()]


def shuffled(text):
    return random.Random(0).sample(text, len(text))


def ratios(train, test, **options):
    """The default's perplexity over Kneser-Ney's, without and with unknown words."""
    ours, theirs = (dg.train(train, smoothing=name, **options).evaluate(test) for name in ("learned", "kneser-ney"))
    return ours.perplexity_known / theirs.perplexity_known, ours.perplexity / theirs.perplexity


ODD_TEXTS = {
    "100 sentences": (lambda text: text[:100], {}),
    "1,000 sentences": (lambda text: text[:1000], {}),
    "shuffled": (shuffled, {}),
    "sorted": (sorted, {}),
    "the text twice": (lambda text: text * 2, {}),
    "each line twice": (lambda text: [line for line in text for _ in range(2)], {}),
    "twice and shuffled": (lambda text: shuffled(text * 2), {}),
    "characters": (lambda text: text[:500], {"order": 12, "tokenizer": "chars"}),
    "order 2": (list, {"order": 2}),
    "cut-offs": (list, {"cutoffs": [0, 1]}),
}


@pytest.mark.parametrize("name", ["ptb", "europarl_fi"])
@pytest.mark.parametrize("kind", ODD_TEXTS)
def test_odd_texts(name, kind, corpus):
    rewrite, options = ODD_TEXTS[kind]
    train = rewrite(lines(corpus(f"{name}/train.txt"))[:2000])
    assert max(ratios(train, lines(corpus(f"{name}/valid.txt"))[:1000], **options)) < 1.01


@pytest.mark.parametrize("order", [2, 5])
def test_tags(order, corpus):
    def tags(part):
        blocks = corpus(f"tr_imst/{part}.conllu").read_text().strip().split("\n\n")
        rows = ([line.split("\t") for line in block.split("\n")] for block in blocks)
        return [[fields[3] for fields in sentence if fields[0].isdigit()] for sentence in rows]

    assert max(ratios(tags("train"), tags("dev"), order=order)) < 1.01


def test_short_texts_in_which_most_words_are_new(corpus):
    """A part of such a text can have quite other counts of counts than the whole."""
    train, test = (lines(corpus(f"europarl_fi/{part}.txt")) for part in ("train", "valid"))
    for seed in range(10):
        assert max(ratios(random.Random(seed).sample(train, 60), test[:500])) < 1.01


@pytest.mark.parametrize("name", ["ptb", "wikitext2", "europarl_fi"])
def test_whole_corpora_gain(name, corpus):
    assert ratios(corpus(f"{name}/train.txt"), corpus(f"{name}/valid.txt"))[0] < 0.95


def drawn_text(seed, sentences):
    """Sentences from one bigram model, whose every context is a draw from a Dirichlet of concentration 20."""
    rows = np.random.default_rng(0).dirichlet(np.full(200, 0.1), 200).cumsum(axis=1)
    words = np.zeros((16, sentences), np.int64)
    for position, draws in enumerate(np.random.default_rng(seed).random((15, sentences))):
        words[position + 1] = (rows[words[position], :-1] < draws[:, None]).sum(axis=1)
    return [[f"w{word}" for word in sentence] for sentence in words[1:].T]


@pytest.mark.parametrize("copies", [1, 2])
def test_the_default_learns_that_long_contexts_say_nothing(copies):
    train, test = drawn_text(1, 2000), drawn_text(2, 500)
    lm = dg.train(train * copies)
    assert lm.evaluate(test).perplexity < 0.97 * dg.train(train * copies, 5, "kneser-ney").evaluate(test).perplexity
    for sentence in test[:10]:
        assert_sums_to_one(lm, sentence[:4])


def test_unk_has_the_probability_of_a_word_that_was_never_seen():
    text = drawn_text(1, 500)
    lm = dg.train(text, vocabulary=[*(f"w{word}" for word in range(200)), "never"])
    assert lm.prob("<unk>", text[0][:3]) == pytest.approx(lm.prob("never", text[0][:3]))


@pytest.mark.parametrize("validation", [None, drawn_text(3, 500)])
def test_learned_concentrations_beat_their_neighbours(validation):
    train, test = drawn_text(1, 2000), drawn_text(2, 1000)
    lm = dg.train(train, 2, "dirichlet", validation=validation)
    root, bigrams = lm.info()["concentration"]
    assert 12 < bigrams < 35
    for factor in (0.3, 3):
        other = dg.train(train, 2, "dirichlet", concentration=[root, bigrams * factor])
        assert lm.evaluate(test).perplexity < other.evaluate(test).perplexity


@pytest.mark.parametrize("smoothing", ["learned", "dirichlet"])
def test_validation_text_decides_the_hyperparameters_but_adds_no_counts(smoothing):
    train = drawn_text(1, 1000)
    scrambled = [shuffled(words) if number % 2 == 0 else words for number, words in enumerate(drawn_text(2, 1000))]
    plain, tuned = dg.train(train, 3, smoothing), dg.train(train, 3, smoothing, validation=scrambled[:500])
    # The fit leans towards the validation text only as far as it keeps a margin on the training text's own kind.
    assert tuned.evaluate(scrambled[500:]).perplexity < 0.95 * plain.evaluate(scrambled[500:]).perplexity
    np.testing.assert_array_equal(
        tuned.parts.backoff.training.counts["count"], plain.parts.backoff.training.counts["count"]
    )
