"""What a model learns is not fooled by text that it has seen. `benchmarks/safety.py` tries real corpora."""

import random

import pytest
from hazards import DEFAULT, FAMILIES, PRIOR, Source, compared, kneser_ney
from made_up import Language

import dirigram as dg

LINES = 800


@pytest.fixture(scope="module")
def source():
    ours, foreign = Language(0), Language(1, words=600)
    return Source(*map(ours.lines, (LINES, LINES, 400, 600)), *map(foreign.lines, (LINES, 400)))


@pytest.mark.filterwarnings("ignore:most of the text to tune on")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_promise_holds(family, source):
    results = list(FAMILIES[family](source))
    assert results
    assert [f"{each.case}: {each.promise.text}, {each.excess:+.1%}" for each in results if not each.holds] == []


def test_one_topic_moves_a_prior_far_only_with_validation_text(source):
    draw, words = random.Random(0), sorted(set(" ".join(source.train).split()))
    phrases = [" ".join(draw.sample(words, 2)) for _ in range(6)]
    topical = [f"{draw.choice(phrases)} {line}" if draw.random() < 0.7 else line for line in source.spare]
    background = dg.train(source.train, 3)
    alone, told = (dg.train(topical[:100], 3, prior=background, validation=each) for each in (None, topical[100:400]))
    assert compared(PRIOR, "", alone, background, source.test).holds
    assert compared(PRIOR, "", alone, background, topical[400:]).excess < -0.2
    assert compared(PRIOR, "", told, alone, topical[400:]).excess < -0.02


def test_short_lines_that_recur_by_nature_are_still_learned_from():
    """Like queries or commands: a few lines are very common, and most are rare."""
    pool, draw = [" ".join(line.split()[:5]) for line in Language(0).lines(20_000)], random.Random(0)
    text, fresh = (draw.choices(pool, [1 / rank for rank in range(1, len(pool) + 1)], k=6000) for _ in range(2))
    model, reference = dg.train(text), kneser_ney(text)
    assert compared(DEFAULT, "", model, reference, fresh).holds
    assert compared(DEFAULT, "", model, reference, pool[-1000:]).excess < -0.01


def test_a_small_grammar_is_not_taken_for_copies(sample_text):
    """Nearly all its sentences share rare runs of words by chance."""
    lines = sample_text.read_text().splitlines()
    assert compared(DEFAULT, "", dg.train(lines[:250]), kneser_ney(lines[:250]), lines[250:]).excess < -0.05
