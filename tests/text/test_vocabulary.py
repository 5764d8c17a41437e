import pickle
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dirigram.errors import InputError
from dirigram.text.blocks import drop_blank
from dirigram.text.vocabulary import SPECIAL_WORDS, Vocabulary, VocabularyBuilder, scan

pytestmark = pytest.mark.filterwarnings("ignore:<s> or </s>")

PARTS = ["a", "b", "\0", "é", "\x85", "\xa0", "abcdefg", "x" * 11, "y" * 700, " ", " ", "\t", "\r", "\n", "\n"]
texts = st.lists(st.sampled_from([*PARTS, " <s> ", " </s> ", " <unk> "]), max_size=150).map("".join)


def slow_tokens(text, keep_blank):
    tokens = []
    for line in text.removesuffix("\n").split("\n") if text else []:
        words = [word.decode() for word in line.encode().split()]
        while words[:1] == ["<s>"]:
            words.pop(0)
        while words[-1:] == ["</s>"]:
            words.pop()
        if words or keep_blank:
            tokens += ["<s>", *("<unk>" if word in SPECIAL_WORDS else word for word in words), "</s>"]
    return tokens


def check_scan(text, keep_blank):
    expected = slow_tokens(text, keep_blank)
    vocabulary, ids, counts = scan(text.encode(), keep_blank)
    assert vocabulary.words == list(dict.fromkeys([*SPECIAL_WORDS, *expected]))
    assert [vocabulary.words[i] for i in ids] == expected
    assert counts.tolist() == np.bincount(ids, minlength=len(vocabulary)).tolist()


@given(texts, st.booleans())
def test_scan_agrees_with_str_split(text, keep_blank):
    check_scan(text, keep_blank)


@given(texts, texts)
def test_encode_agrees_with_a_dictionary(known, text):
    vocabulary = Vocabulary.from_words(slow_tokens(known, False))
    tokens = slow_tokens(text, False)
    assert vocabulary.encode(text.encode()).tolist() == [vocabulary.index.get(token, 2) for token in tokens]
    assert vocabulary.unknown_words(text.encode()) == [t for t in tokens if vocabulary.index.get(t, 2) == 2]


@pytest.mark.parametrize("unit", ["a ", "\n", "a\n", " ", "a", "</s> "])
@pytest.mark.parametrize("repeats", [0, 1, 31, 32, 63, 64, 65, 1023, 1024, 1025, 2048, 2049, 5000])
def test_the_densest_texts_at_the_edges_of_windows(unit, repeats):
    check_scan(unit * repeats, True)
    check_scan(unit * repeats + "z", False)


def test_tables_grow_and_merge():
    generator = random.Random(0)
    words = [f"{generator.getrandbits(generator.randrange(8, 90)):x}" for _ in range(200_000)]
    check_scan(" ".join(words), False)
    builder = VocabularyBuilder()
    parts = [scan(" ".join(words[start : start + 30_000]).encode()) for start in range(0, len(words), 30_000)]
    ids = np.concatenate([builder.add(vocabulary)[local[1:-1]] for vocabulary, local, _ in parts])
    union = builder.build()
    assert union == Vocabulary.from_words(words)
    assert [union.words[i] for i in ids] == words


def test_a_marker_inside_a_line_is_reported():
    with pytest.warns(UserWarning, match="inside a line"):
        scan(b"<s> a </s> <s> b </s>\n")


def test_find_and_select():
    vocabulary = Vocabulary.from_words(["a", "two words", "line\nfeed", "é"])
    assert vocabulary.find(["é", "b", "two words", ""]).tolist() == [6, 2, 4, 2]
    assert vocabulary.select(np.array([0, 1, 2, 6, 5])).words == [*SPECIAL_WORDS, "é", "line\nfeed"]


def test_saving_and_pickling():
    vocabulary = Vocabulary.from_words(["a", "é"])
    for copy in Vocabulary.from_tree(vocabulary.to_tree()), pickle.loads(pickle.dumps(vocabulary)):
        assert copy.encode("é a b".encode()).tolist() == [0, 4, 3, 2, 1]


@pytest.mark.parametrize(
    "offsets", [[], [0, 3, 7, 12, 99], [0, 3, 7, 12, 13, 14], [0, 3, 7, 12, -1, 14], [0, 4, 7, 12, 14]]
)
def test_a_damaged_vocabulary_is_refused(offsets):
    with pytest.raises(InputError, match="damaged"):
        Vocabulary.from_tree({"blob": Vocabulary.from_words(["é"]).blob, "offsets": np.array(offsets)})


def test_dropping_blank_lines_moves_the_documents():
    vocabulary, data = Vocabulary.from_words("ab"), b"\na\n\n\nb a\n\n"
    ids, starts = drop_blank(vocabulary.encode(data, keep_blank=True), np.array([0, 2, 5]))
    assert ids.tolist() == vocabulary.encode(data).tolist()
    assert starts.tolist() == [0, 3, 7]
