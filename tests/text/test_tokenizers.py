import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dirigram as dg
from dirigram.errors import InputError
from dirigram.text.tokenizers import get_tokenizer, tokenizer_from_tree


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        ("whitespace", " a\tb\xa0c\x85 d.\r\n", "a b\xa0c\x85 d."),
        ("words", "Don't, well-known (3.14; 1,000).", "Don't , well-known ( 3.14 ; 1,000 ) ."),
        ("words", "'Wait...' she--said?! a.b 5.", "' Wait ... ' she -- said ? ! a . b 5 ."),
        ("words", "cafe\u0301\xa0«да» l’été", "café « да » l'été"),
        ("words", "हिन्दी। 你好，世界。", "हिन्दी । 你好 ， 世界 。"),
        ("words", "ok👍🏽👨\u200d👩", "ok 👍🏽 👨\u200d👩"),
        ("words", "<s> a <unk>, <b> </s>", "a <unk> , < b >"),
        ("chars", " ab \t 好𝄞 ", "a b ▁ 好 𝄞"),
        ("chars", "<s> a <unk>< </s>", "a ▁ <unk> <"),
        ("chars", "", ""),
    ],
)
def test_tokens(name, text, tokens):
    assert " ".join(get_tokenizer(name).split(text)) == tokens


@given(st.text(st.characters(codec="utf-8", exclude_characters="<")))
def test_characters_agree_with_a_loop(text):
    assert get_tokenizer("chars").split(text) == list("▁".join(word.decode() for word in text.encode().split()))


@given(st.text("a1 .,'-é好👍\t\n"))
def test_words_lose_nothing_and_keep_their_lines(text):
    tokenizer = get_tokenizer("words")
    lines = tokenizer.separate(text.encode()).decode().split("\n")
    assert ["".join(line.split()) for line in lines] == ["".join(line.split()) for line in text.split("\n")]
    assert tokenizer.split(tokenizer.join(tokenizer.split(text))) == tokenizer.split(text)


def test_an_unfinished_sentence_keeps_its_last_space():
    tokenizer = get_tokenizer("chars")
    assert tokenizer.split_context("ab ") == ["a", "b", "▁"]
    assert tokenizer.join(tokenizer.split_context("ab c")) == "ab c"


def test_sentencepiece_travels_with_the_model(tmp_path, sample_text):
    sentencepiece = pytest.importorskip("sentencepiece")
    sentencepiece.SentencePieceTrainer.train(
        input=sample_text, model_prefix=tmp_path / "pieces", vocab_size=70, minloglevel=2
    )
    text = "Mary sees the unbelievable dog ."
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "pieces.model")).encode(text, out_type=str)
    tokenizer = get_tokenizer(tmp_path / "pieces.model")
    for copy in tokenizer_from_tree(tokenizer.to_tree()), pickle.loads(pickle.dumps(tokenizer)):
        assert copy == tokenizer
        assert copy.split(text) == expected
        assert copy.join(expected) == text
    with pytest.raises(InputError, match="not a SentencePiece model"):
        get_tokenizer(sample_text)


def test_sentencepiece_gives_its_own_pieces_and_keeps_no_paths(tmp_path, sample_text):
    sentencepiece = pytest.importorskip("sentencepiece")
    sentencepiece.SentencePieceTrainer.train(
        input=sample_text, model_prefix=tmp_path / "secret", vocab_size=330, minloglevel=2, byte_fallback=True,
        remove_extra_whitespaces=False, normalization_rule_name="identity", model_type="bpe", self_test_sample_size=5,
    )  # fmt: skip
    own = sentencepiece.SentencePieceProcessor(str(tmp_path / "secret.model"))
    dg.train(sample_text, 3, tokenizer=tmp_path / "secret.model", output=tmp_path / "a.dgm")
    assert b"secret" not in (saved := (tmp_path / "a.dgm").read_bytes()) and b"sample.txt" not in saved
    lm, text = dg.load(tmp_path / "a.dgm"), "    Mary  sees\tJohn . "
    assert lm.tokenizer.split(text) == own.encode(text, out_type=str)
    ids = own.encode(text)
    same = [text + "\n", text + "\r\n", ids, [own.bos_id(), *ids, own.eos_id()]]
    assert [*lm.score_batch(same), *map(lm.score, same)] == pytest.approx([lm.score(text)] * 8)
    assert lm.score("<s> Mary sees </s>") == lm.score("Mary sees")
    with pytest.raises(InputError, match="330 is not an id"):
        lm.score([330])


def test_an_unknown_name_lists_the_known():
    with pytest.raises(InputError, match="whitespace, words, chars"):
        get_tokenizer("word")
