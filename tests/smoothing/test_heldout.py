"""Held-out text is new to the text that is left."""

import numpy as np
import pytest

from dirigram.ids import BOS, EOS
from dirigram.shards.corpus import Corpus
from dirigram.smoothing import heldout
from dirigram.smoothing.trust import COPIED, DISTANT

WORDS = 1000


def random_sentences(count):
    random = np.random.default_rng(0)
    return [(BOS, *random.integers(3, WORDS, random.integers(5, 20)).tolist(), EOS) for _ in range(count)]


def folds_of(sentences, tokens):
    def split(ids):
        return [tuple(part.tolist()) for part in np.split(ids, np.flatnonzero(ids == BOS)[1:])]

    corpus = Corpus.from_ids(np.concatenate(sentences), WORDS)
    return [(split(fold.rest.ids()), split(fold.held_out)) for fold in heldout.folds(corpus, tokens)]


def test_every_sentence_of_a_short_text_is_held_out_once():
    sentences = random_sentences(400)
    folds = folds_of(sentences, 100_000)
    assert sorted(sentence for _, held_out in folds for sentence in held_out) == sorted(sentences)
    assert all(sorted(rest + held_out) == sorted(sentences) for rest, held_out in folds)


def test_a_long_text_holds_out_a_bounded_sample_far_from_the_rest(monkeypatch):
    monkeypatch.setattr(heldout, "_LARGE", 100_000)
    sentences = random_sentences(40_000)
    [(rest, held_out)] = folds_of(sentences, 5000)
    assert sum(map(len, held_out)) == pytest.approx(5000, rel=0.05)
    number = {sentence: index for index, sentence in enumerate(sentences)}
    near = {number[sentence] + offset for sentence in held_out for offset in (-1000, 0, 1000)}
    assert near.isdisjoint(map(number.get, rest))


@pytest.mark.parametrize("copy", [lambda text: text * 2, lambda text: sorted(text * 3, key=hash)])
def test_copies_of_a_held_out_sentence_leave_with_it(copy):
    folds = folds_of(copy(random_sentences(400)), 100_000)
    assert folds
    assert all(set(rest).isdisjoint(held_out) for rest, held_out in folds)


@pytest.mark.parametrize("length", [9, 30])
def test_near_copies_of_a_held_out_sentence_leave_with_it(length):
    """An edit in a short sentence changes most of its shingles."""
    words = np.random.default_rng(0).integers(3, WORDS, (400, length))
    edited = words.copy()
    edited[:, 2] = np.roll(edited[:, 2], 1)
    sentences = np.pad(np.concatenate([words, edited]), ((0, 0), (1, 1)), constant_values=((0, 0), (BOS, EOS)))
    folds = list(heldout.folds(Corpus.from_ids(sentences.ravel(), WORDS), 100_000))
    assert len(folds) == 8
    for rest, held_out, flags in folds:
        new = held_out[flags & COPIED == 0].reshape(-1, length + 2)
        assert len(new) >= 20
        assert set(map(bytes, new[:, -4:])).isdisjoint(map(bytes, rest.ids().reshape(-1, length + 2)[:, -4:]))


def test_the_copies_in_a_text_that_was_copied_take_no_part():
    sentences = random_sentences(900)
    edited = [(BOS, 3, *sentence[1:]) for sentence in sentences[::3] + sentences[1::3]]
    folds = heldout.folds(Corpus.from_ids(np.concatenate(sentences + edited), WORDS), 100_000)
    flags = np.concatenate([fold.flags for fold in folds])
    assert np.mean(flags & COPIED > 0) > 0.2
    assert np.array_equal(flags & COPIED > 0, flags & DISTANT > 0)


def test_a_single_fold_takes_from_all_over_a_short_text():
    sentences = random_sentences(1600)
    [fold] = heldout.folds(Corpus.from_ids(np.concatenate(sentences), WORDS), 100_000, most=1)
    held_out = {tuple(part.tolist()) for part in np.split(fold.held_out, np.flatnonzero(fold.held_out == BOS)[1:])}
    assert {place // 400 for place, sentence in enumerate(sentences) if sentence in held_out} == {0, 1, 2, 3}


def test_a_sentence_that_recurs_by_nature_stays():
    common, sentences = (BOS, 3, EOS), random_sentences(400)
    sentences[::10] = [common] * 40
    assert all(common in rest and common in held_out for rest, held_out in folds_of(sentences, 100_000))


def test_one_sentence_has_no_folds():
    assert folds_of(random_sentences(1), 1000) == []
