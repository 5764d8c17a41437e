from collections import Counter

import numpy as np
import pytest

from dirigram.classes.clustering import learn_classes, refine_classes
from dirigram.classes.neighbours import SIDES, WEIGHT_UNIT, find_neighbours
from dirigram.classes.traits import spelling_traits
from dirigram.ids import BOS, EOS, UNK

GROUPS, MEMBERS = 4, 12
SIZE = UNK + 1 + GROUPS * MEMBERS
NO_TRAITS = np.zeros((SIZE, 1), np.uint32)


@pytest.fixture(scope="module")
def sentences():
    """Each sentence has one word of each group, in order."""
    members = np.random.default_rng(0).integers(MEMBERS, size=(400, GROUPS))
    return [[BOS, *row, EOS] for row in (UNK + 1 + members + MEMBERS * np.arange(GROUPS)).tolist()]


def neighbours_of(sentences, size=SIZE):
    return find_neighbours(np.concatenate(sentences).astype(np.uint32), size)


def test_neighbours_are_the_damped_pairs_within_sentences():
    random = np.random.default_rng(1)
    sentences = [[BOS, *random.integers(UNK, 9, random.integers(1, 7)).tolist(), EOS] for _ in range(60)]
    pairs = Counter(
        (word, side, sentence[place + step])
        for sentence in sentences
        for place, word in enumerate(sentence)
        for side, step in enumerate((1, -1, 2, -2))
        if 0 <= place + step < len(sentence) and sentence[place + step] != word
    )
    bounds, word, weight = neighbours_of(sentences, 9)
    found = {
        (group // SIDES, group % SIDES, word[entry]): weight[entry]
        for group in range(len(bounds) - 1)
        for entry in range(bounds[group], bounds[group + 1])
    }
    assert found == {key: int(count**0.7 * WEIGHT_UNIT / (1 + key[1] // 2) + 0.5) for key, count in pairs.items()}


def test_exchange_finds_the_groups_that_made_the_text(sentences):
    classes = learn_classes(neighbours_of(sentences), NO_TRAITS, 4, UNK + GROUPS)
    by_group = classes[UNK + 1 :].reshape(GROUPS, MEMBERS)
    assert classes[:UNK].tolist() == [BOS, EOS]
    assert (by_group == by_group[:, :1]).all()
    assert sorted(by_group[:, 0]) == list(range(UNK, UNK + GROUPS))


@pytest.mark.parametrize("count", [3, 20, 500])
def test_no_class_is_empty(sentences, count):
    neighbours = neighbours_of(sentences)
    classes = refine_classes(neighbours, NO_TRAITS, 2, learn_classes(neighbours, NO_TRAITS, 2, count))
    assert set(classes) == set(range(min(count, UNK + GROUPS * MEMBERS)))


def test_a_word_that_never_occurs_goes_by_its_spelling(sentences):
    endings = ["ing", "ly", "ness", "ed"]
    words = ["<s>", "<unk>", "</s>", *(f"{chr(97 + i) * 3}{end}" for end in endings for i in range(MEMBERS))]
    traits = spelling_traits([*words, "zzzly", "zzzed"])
    neighbours = neighbours_of(sentences, SIZE + 2)
    classes = refine_classes(neighbours, traits, 1, learn_classes(neighbours, traits, 4, UNK + GROUPS))
    assert classes[-2:].tolist() == [classes[words.index("aaaly")], classes[words.index("aaaed")]]
