"""Raw text: documents of several sentences, stored preparation, offsets, and the probability of several tokens."""

import json
import math
import pickle
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Tokenizer as HuggingFace

import dirigram as dg
from dirigram.errors import InputError
from dirigram.text.sentences import document_bytes, sentence_spans
from dirigram.text.tokenizers import get_tokenizer

ROOT = Path(__file__).parents[2]
RAW = ["The horse fell. Mr. Smith didn’t go!", "The barn fell.", "He didn't see the horse."] * 3
DOCUMENT = "The horse fell.\r\n\n  \nHe didn't go to Zoë.\n"


def hugging_face(model, **steps):
    keys = "truncation", "padding", "normalizer", "pre_tokenizer", "post_processor", "decoder"
    return json.dumps({"version": "1.0", "added_tokens": [], **dict.fromkeys(keys), **steps, "model": model})


def numbered(words):
    return {word: number for number, word in enumerate(words)}


_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
_ALPHABET = [*map(chr, [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144)])]
BYTE_LEVEL = hugging_face(
    {"type": "BPE", "vocab": numbered([*_ALPHABET, "Ġf", "ll"]), "merges": [["Ġ", "f"], ["l", "l"]]},
    pre_tokenizer=_BYTES,
    decoder=_BYTES,
    truncation={"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0},
)
WORD_PIECE = hugging_face(
    {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": numbered(["[UNK]", "the", "zoe", "fe", "##ll", ".", "a"]),
    },
    normalizer={
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "lowercase": True,
        "strip_accents": None,
    },
    pre_tokenizer={"type": "BertPreTokenizer"},
)


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizers")
    options = {"vocab_size": 300, "hard_vocab_limit": False, "byte_fallback": True, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(RAW), model_prefix=str(folder / "pieces"), **options)
    (folder / "tokenizer.json").write_text(BYTE_LEVEL)
    return {name: name for name in ("whitespace", "words", "chars")} | {
        "sentencepiece": SentencePieceProcessor(model_file=str(folder / "pieces.model")),
        "byte level": folder / "tokenizer.json",
        "word piece": HuggingFace.from_str(WORD_PIECE),
    }


NAMES = "whitespace", "words", "chars", "sentencepiece", "byte level", "word piece"


def trained(text=RAW, **options):
    return dg.train(text, 3, "kneser-ney", **options)


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("name", NAMES[:-1])
def test_a_document_has_one_score_everywhere(name, prepared, specs, tmp_path):
    trained(tokenizer=specs[name], lowercase=prepared, split_sentences=prepared).save(tmp_path / "a.dgm")
    lm = dg.load(tmp_path / "a.dgm")
    expected = lm.score("The horse fell.") + lm.score("He didn't go to Zoë.")
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": DOCUMENT}))
    table, evaluation = lm.score_documents([DOCUMENT]), lm.evaluate(tmp_path / "a.jsonl")
    scores = [lm.score(DOCUMENT), lm.score_batch(["", DOCUMENT])[1], sum(row[0] for row in lm.full_scores(DOCUMENT))]
    scores += [table["log10_probability"][0], evaluation.log10_probability, lm.evaluate([DOCUMENT]).log10_probability]
    assert scores == pytest.approx([expected] * 6)
    assert lm.perplexity(DOCUMENT) == pytest.approx(table["perplexity"][0]) == evaluation.perplexity
    assert table["tokens"][0] == len(lm.tokenize(DOCUMENT)) + 2
    assert (lm.score("THE HORSE FELL. He didn't go to Zoë.") == pytest.approx(expected)) == prepared
    assert lm.prob("</s>", "a b\nThe horse", bos=False) == lm.prob("</s>", "The horse")
    adapted = lm.score_documents([DOCUMENT] * 2, adapt=True)["log10_probability"]
    assert adapted == pytest.approx([lm.score_batch([DOCUMENT], adapt=True)[0]] * 2, rel=1e-5)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*"aZ.!’ \t\r\n\xa0İΣ中🦜ﬁ\u0301\u1100\u1161", "<unk>", " The fell"])).map("".join),
    st.booleans(),
)
def test_spans_hold_the_tokens_that_are_scored(specs, name, text, prepared):
    tokenizer = get_tokenizer(specs[name], prepared, prepared)
    spans, lines = sentence_spans(text, tokenizer), document_bytes([text], tokenizer)[0].split(b"\n")[:-1]
    assert [[token.encode() for token, _, _ in line] for line in spans] == [line.split() for line in lines]
    flat = [span for line in spans for span in line]
    assert all(0 <= start <= end <= len(text) for _, start, end in flat)
    assert [start for _, start, _ in flat] == sorted(start for _, start, _ in flat)
    if name in ("whitespace", "words") and "Σ" not in text:  # a sigma's small form depends on what follows it
        assert all(tokenizer.token(text[start:end]) == token for token, start, end in flat)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("words", "The|Zoe\u0308|fell|.|Qx|a"),
        ("byte level", "T|h|e||Z|o|e|\u0308|\u0308|f|e|ll|.|Q|x||a"),
        ("word piece", "The|Zoe\u0308|fe|ll|.|Qx|a"),
    ],
)
def test_offsets_point_at_what_was_written(name, written, specs):
    text = unicodedata.normalize("NFD", "The Zoë fell.\nQx a")
    assert "|".join(text[start:end] for _, start, end in trained(tokenizer=specs[name]).tokenize(text)) == written


def test_long_text_gets_the_pieces_of_its_lines(tmp_path):
    options = {"vocab_size": 40, "hard_vocab_limit": False, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(RAW), model_prefix=str(tmp_path / "a"), **options)
    tokenizer, lines = get_tokenizer(tmp_path / "a.model"), ["", *RAW, "中文 fell", " ", "ü"] * 50
    found = tokenizer.separate("\n".join(lines).encode()).decode().split("\n")
    assert [line.split() for line in found] == tokenizer.processor.encode(lines, out_type=str)


def test_sentences_are_split_but_not_at_abbreviations(tmp_path):
    (tmp_path / "raw.txt").write_text(RAW[0], "utf-8")
    lm = trained(tmp_path / "raw.txt", tokenizer="words", split_sentences=True)
    assert lm.evaluate(RAW[:1]).sentences == 2
    assert lm.info()["tokens"] == 12


def test_only_new_models_straighten_apostrophes(tmp_path):
    new, old = trained(tokenizer="words"), dg.load(ROOT / "tests/released/words-tokenizer.dgm")
    old.save(tmp_path / "again.dgm")
    assert new.score("He didn’t") == new.score("He didn't")
    for lm in old, dg.load(tmp_path / "again.dgm"), dg.mix([new, old]):
        assert lm.tokenize("didn’t")[0][0] == "didn’t"


def test_models_that_prepare_text_differently_do_not_mix():
    with pytest.raises(InputError, match="by whitespace and by whitespace in lower case"):
        dg.mix([trained(), trained(lowercase=True)])


@pytest.mark.parametrize("name", NAMES)
def test_the_probability_of_several_tokens_is_their_product(name, specs):
    lm, context = trained(tokenizer=specs[name]), "The horse" + " " * (name == "chars")
    gain = lm.score("The horse fell. He", eos=False) - lm.score("The horse", eos=False)
    gap = math.log10(lm.prob(" ", "The horse")) if name == "chars" else 0
    assert math.log10(lm.prob("fell. He", context)) + gap == pytest.approx(gain, abs=1e-4)
    assert sum(lm.prob(word, "The") for word in lm.vocabulary) == pytest.approx(1, abs=1e-4)


def test_a_credible_interval_is_for_one_token():
    lm = trained(tokenizer="words")
    with pytest.raises(InputError, match=r"each of \['fell', '.'\]"):
        lm.interval("fell.", "The horse")
    low, high = lm.interval("fell", "The horse")
    assert low < lm.prob("fell", "The horse") < high


@pytest.mark.parametrize("size", [5, 50, 300])
def test_gibberish_is_worse_than_real_text_under_a_small_vocabulary(size, tmp_path):
    draw = random.Random(0)
    lines = [" ".join(f"w{int(draw.paretovariate(0.3))}" for _ in range(12)) for _ in range(3000)]
    trained(lines[1:], vocabulary=size).save(tmp_path / "a.arpa")
    documents = lines[0], "qx zv kk jj wq xx zz qq vv kq jx wz"
    for lm in trained(lines[1:], vocabulary=size), dg.load(tmp_path / "a.arpa"):
        real, gibberish = lm.score_documents(documents)["perplexity"]
        assert gibberish > 10 * real
        assert lm.score_documents(["w1 <unk>"])["perplexity"][0] == pytest.approx(lm.perplexity("w1 <unk>"))


def test_what_the_tokenizer_does_not_know_counts_as_gibberish_too(specs):
    real, gibberish = trained(tokenizer=specs["word piece"]).score_documents(["The fell.", "qx zv"])["perplexity"]
    assert gibberish > 10 * real


def test_a_mapped_model_is_pickled_as_its_path(tmp_path):
    trained().save(path := tmp_path / "a.dgm")
    lm = dg.load(path)
    by_path = pickle.dumps(lm)
    assert len(by_path) < 600 and pickle.loads(by_path).score(RAW[1]) == lm.score(RAW[1])
    trained(RAW[:1]).save(path)
    assert pickle.loads(pickle.dumps(lm)).score(RAW[1]) == lm.score(RAW[1])  # by value, as the file is another
    path.unlink()
    with pytest.raises(InputError, match="pickled as its path"):
        pickle.loads(by_path)
