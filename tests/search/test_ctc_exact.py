"""A wide beam against the sum over every alignment."""

import io
import math
from collections import defaultdict
from itertools import groupby, product

import numpy as np
import pytest

import dirigram as dg
from dirigram.decoding.pieces import ROOM, split

ALPHA, BETA, UNKNOWN = 0.7, 0.4, -0.5
ANY_LETTER = -math.log10(3)  # of two letters and the end of a word
WIDE = {"alpha": ALPHA, "beta": BETA, "unknown": UNKNOWN, "beam_width": 5000, "beam_threshold": math.inf}
CHARACTERS = {"<pad>": "", "|": " ", "a": "a", "é": "é", "<s>": ""}
SUBWORDS = {"": "", "▁a": " a", "▁é": " é", "a": "a", "éa": "éa"}
WORD_PIECES = {"[PAD]": "", "a": " a", "##é": "é", "éa": " éa", "##a": "a"}
TEXT = [
    " ".join(np.random.default_rng(seed).choice(["a", "aé", "éa", "aa", "éaa", "é"], 1 + seed % 4))
    for seed in range(60)
]


def summed_alignments(logits, labels):
    """Each transcript's log probability. `labels` gives the text of each, and the first is the blank."""
    logp, texts, sums = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), list(labels.values()), {}
    for path in product(range(len(labels)), repeat=len(logits)):
        text = " ".join("".join(texts[label] for label, _ in groupby(path)).split())
        sums[text] = np.logaddexp(sums.get(text, -np.inf), logp[range(len(path)), path].sum())
    return sums


def check(lm, labels, bonus=lambda text: 0.0, allowed=lambda text: True, **options):
    decoder = dg.CTCDecoder(list(labels), lm, **WIDE | options)
    for frames in 0, 1, 5:
        logits = np.random.default_rng(frames).normal(0, 2, (frames, len(labels))).astype(np.float32)
        sums = {text: value for text, value in summed_alignments(logits, labels).items() if allowed(text)}
        found = decoder.hypotheses(logits, k=1000)
        assert {each.text: each.acoustic for each in found} == pytest.approx(sums, abs=1e-4)
        for text, score, acoustic, logp, extra, _ in found:
            assert logp == pytest.approx(lm.score(text), abs=1e-4), text
            assert extra == pytest.approx(BETA * len(text.split()) + bonus(text), abs=1e-4), text
            assert score == pytest.approx(acoustic + ALPHA * math.log(10) * logp + extra)
        assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
        assert decoder.decode(logits) == found[0].text


def unknown_cost(lm, letter=ANY_LETTER):
    def cost(text):
        return ALPHA * math.log(10) * sum(UNKNOWN + letter * (len(word) + 1) for word in text.split() if word not in lm)

    return cost


@pytest.mark.parametrize("labels", [CHARACTERS, SUBWORDS, WORD_PIECES], ids=["characters", "subwords", "word pieces"])
@pytest.mark.parametrize("options", [{"order": 1}, {"order": 3}, {"order": 7}, {"order": 3, "classes": True}], ids=str)
def test_models_of_words(labels, options):
    lm = dg.train(TEXT, **options)
    check(lm, labels, unknown_cost(lm))


def test_an_open_vocabulary_spells_its_unknown_words():
    for text in TEXT, ["a aa", "aa"]:
        lm = dg.train(text, 2, open_vocabulary=True)
        check(lm, CHARACTERS, unknown_cost(lm, letter=0))


@pytest.mark.parametrize("labels", [CHARACTERS, SUBWORDS])
def test_models_of_characters(labels):
    check(dg.train(TEXT, 4, tokenizer="chars"), labels)


def sentencepiece(text, kind, size):
    library, file = pytest.importorskip("sentencepiece"), io.BytesIO()
    settings = {"model_type": kind, "vocab_size": size, "hard_vocab_limit": False, "minloglevel": 2}
    library.SentencePieceTrainer.train(sentence_iterator=iter(text), model_writer=file, **settings)
    return library.SentencePieceProcessor(model_proto=file.getvalue())


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_a_model_of_subwords_with_other_labels(kind):
    check(dg.train(TEXT, 3, tokenizer=sentencepiece(TEXT, kind, 11)), CHARACTERS)


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_words_are_split_as_sentencepiece_splits_them(sample_text, kind):
    lines = sample_text.read_text().lower().splitlines()
    lm = dg.train(lines, 2, tokenizer=sentencepiece(lines, kind, 80))
    pieces = dg.CTCDecoder(["", *" abcdefghijklmnopqrstuvwxyz"], lm)._known[1].pieces
    words, ids = sorted({word for line in lines for word in line.split()}), np.empty(ROOM, np.int64)
    for word in map("".join, zip(words, words[::-1], strict=True)):
        count = split(pieces, np.array(list(f"▁{word}".encode()), np.uint8), ids)
        assert ids[:count].tolist() == list(map(lm.parts.id, lm.tokenizer.split(word))), word


def test_a_model_of_the_labels_themselves_scores_the_best_way_to_spell_a_text():
    names, random = list(SUBWORDS), np.random.default_rng(0)
    lm = dg.train([list(random.choice(names[1:], 4)) for _ in range(50)], 3)
    logits = random.normal(0, 2, (4, 5))
    logp, sums, best = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), defaultdict(float), {}
    for path in product(range(5), repeat=4):
        sums[tuple(names[label] for label, _ in groupby(path) if label)] += math.exp(logp[range(4), path].sum())
    for tokens, probability in sums.items():
        words = "".join(tokens).replace("▁", " ").split()
        score = math.log(probability) + ALPHA * math.log(10) * lm.score(list(tokens)) + BETA * len(words)
        best[" ".join(words)] = max(best.get(" ".join(words), -math.inf), score)
    found = dg.CTCDecoder(names, lm, **WIDE).hypotheses(logits, k=1000)
    assert {each.text: each.score for each in found} == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
@pytest.mark.parametrize("labels", [CHARACTERS, SUBWORDS])
def test_a_lexicon_allows_only_its_words(labels, tokenizer):
    lexicon, lm = {"a", "éaa", "aé"}, dg.train(TEXT, 3, tokenizer=tokenizer)
    check(lm, labels, allowed=lambda text: lexicon.issuperset(text.split()), lexicon=lexicon)


def test_hotwords_earn_their_weights_wherever_they_overlap():
    hotwords = {"a": 1.0, "a a": 2.5, "é a a": 7.0, "aé": -3.0, "a é": 0.5}

    def earned(text):
        places = range(len(text) + 1)
        return sum(f" {text} ".startswith(f" {phrase} ", i) * hotwords[phrase] for phrase in hotwords for i in places)

    check(dg.train(TEXT, 3, tokenizer="chars"), CHARACTERS, earned, hotwords=hotwords)
