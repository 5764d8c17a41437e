"""Reading and writing ARPA files."""

import gzip
import os
import random
import re
import subprocess

import numpy as np
import pytest
from backoff_oracle import arpa_text, is_closed, listed, logp

import dirigram as dg
from dirigram.errors import InputError
from dirigram.formats.arpa import read_arpa, write_arpa
from dirigram.formats.arpa import sections as arpa_sections
from dirigram.formats.arpa import writer as arpa_writer
from dirigram.tables import assembly, links
from dirigram.tables.rows import trie_from_rows
from dirigram.tables.trie import TrieTable
from dirigram.text.vocabulary import Vocabulary

CLEAN = """\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>\t0
-2\t<unk>\t0
-0.30103\tred\t-0.25
-0.6\tfox\t0.125

\\2-grams:
-0.1\t<s> red\t-0.2
-0.4\tred <unk>\t0
-0.2\tred fox\t0

\\3-grams:
-0.05\t<s> red fox

\\end\\
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "in.arpa").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_arpa(tmp_path / "in.arpa")

    return read_text


@pytest.fixture
def written(tmp_path):
    def text(vocabulary, table):
        write_arpa(tmp_path / "out.arpa", vocabulary, table)
        return (tmp_path / "out.arpa").read_bytes().decode()

    return text


@pytest.fixture(params=[24, 1 << 20])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(arpa_sections, "CHUNK_BYTES", request.param)
    monkeypatch.setattr(links, "SPAN", request.param)
    monkeypatch.setattr(arpa_writer, "_TASK_LINES", request.param)
    monkeypatch.setattr(arpa_writer, "_TASK_BYTES", 10 * request.param)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "A comment that names \\data\\\n\\1-grams:\n# café\n\n".encode("latin-1") + CLEAN.encode(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\t", "  ").replace("\n", " \n "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n\n", "\n").rstrip(),
        CLEAN.replace("\t0\n", "\n"),
        CLEAN.replace("-99", "0").replace("ngram 1=", "ngram  1=     "),
        CLEAN.replace("-99", "-inf").replace("0.125", "+1.25E-1").replace("-0.7", "-.7").replace("-2\t", "-2.e0\t"),
        CLEAN.replace("<s> red fox", "<s> red fox\t0"),
        CLEAN.replace("2=3", "2=4").replace("-0.4", "-1\t</s> <s>\n-0.4"),
        CLEAN.replace("3=1", "3=1\nngram 4=0"),
        gzip.compress(CLEAN.encode()),
    ],
    ids=lambda _: "",
)
def test_dialects_give_the_one_layout(text, read, written, any_chunks):
    assert written(*read(text)) == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.2\tred fox", "-0.2\tred hen", "line 16: the word 'hen' is not among the unigrams"),
        ("-0.2\tred fox\t0", "-0.2\tred", "line 16: expected a log probability, 2 words"),
        ("red fox\t0", "red fox 0 0", "line 16: expected a log probability, 2 words"),
        ("red fox\t0", "red fox fox", "line 16: the back-off 'fox'"),
        ("-0.6", "nan", "line 11: the log probability 'nan' is not a finite"),
        ("-0.6", "-0,6", "line 11: the log probability '-0,6'"),
        ("-0.6", "-0.6e", "line 11: the log probability '-0.6e'"),
        ("-0.6", "0.6", "line 11: the log probability '0.6' is positive"),
        ("0.125", "1e999", "line 11: the back-off '1e999'"),
        ("0.125", "400", "line 11: the back-off '400'"),
        ("\tfox", "\tred", "line 11: 'red' is listed again, after line 10"),
        ("red <unk>", "red fox", "line 16: 'red fox' is listed again, after line 15"),
        ("\tfox", "\tf\udce9x", "line 11: the byte 0xe9 is not UTF-8"),
        ("\tfox", "\t" + "x" * 70000, "line 11: a word is longer"),
        ("\t<s>\t", "\then\t", "line 13: the unigrams end without the sentence marker <s>"),
        ("\tfox", "\t</s>", "line 11: '</s>' is listed again, after line 8"),
        ("\\data", "iARPA\n\n\\data", "IRSTLM's iARPA"),
        ("\\data", "qARPA 3 256 256 256\n\n\\data", "or qARPA"),
        (CLEAN, "blmt 2 10 14\n\0", "an IRSTLM binary"),
        (CLEAN, "Trie Language Model\3\5\0\0\0", "a Sphinx binary"),
        (CLEAN, "\21\0\0\0Darpa Trigram LM\0", "a Sphinx binary"),
        ("2=3", "2=2", "line 16: there are more 2-grams than the 2"),
        ("2=3", "2=4", "line 18: the 2-grams end after 3, but the header declares 4"),
        ("2=3", "2=1000000000000", "line 3: 1,000,000,000,000 2-grams cannot fit in a file of"),
        ("ngram 2", "ngram 7", "line 3: expected 'ngram 2=COUNT'"),
        ("3=1", "3=1" + "".join(f"\nngram {k}=0" for k in range(4, 34)), "line 34: the order is above the limit"),
        ("\\2-grams", "\\3-grams", "line 13: expected \\2-grams:, not \\3-grams:"),
        ("\\end\\\n", "", "line 21: the file ends before \\end\\"),
        ("\\end\\\n", "\\end\\\n" + CLEAN, "line 22: '\\\\data\\\\' stands after"),
        (CLEAN, "the red fox\n", "is not an ARPA file"),
        (CLEAN, "", "it is empty"),
        (CLEAN, "mmap lm http://kheafield.com/code format version 5\n\0", "is a KenLM binary model"),
    ],
    ids=lambda _: "",
)
def test_a_broken_file_is_refused_with_its_line(old, new, message, read, any_chunks):
    with pytest.raises(InputError, match=re.escape(message)):
        read(CLEAN.replace(old, new).encode(errors="surrogateescape"))


def test_the_spelling_of_the_unknown_word_is_kept(tmp_path):
    (path := tmp_path / "in.arpa").write_text(capitals := CLEAN.replace("<unk>", "<UNK>"))
    dg.load(path).save(tmp_path / "model.dgm")
    lm = dg.load(tmp_path / "model.dgm")
    lm.save(path)
    assert path.read_text() == capitals
    other = dg.train(["red hen"], 2)
    for edited in lm.pruned(order=2), dg.mix([other, lm]), dg.train(["red hen"], 2, prior=lm):
        edited.save(path)
        assert "red <UNK>" in path.read_text() and "<unk>" not in path.read_text()


def test_a_copied_sentence_end_is_left_out(read, written):
    with pytest.warns(UserWarning, match="line 8 is a copy of <s>"):
        assert written(*read(CLEAN.replace("1=5", "1=6").replace("-0.7", "-99\t</s>\t-0.5\n-0.7"))) == CLEAN


def test_a_missing_sentence_end_gets_what_is_left(read):
    with pytest.warns(UserWarning, match="no unigram </s>"):
        entries = listed(*read(CLEAN.replace("1=5", "1=4").replace("-0.7\t</s>\t0\n", "")))
    assert 10 ** entries["</s>",][0] == pytest.approx(1 - 0.01 - 0.5 - 10**-0.6, rel=1e-5)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_are_read_when_named(tmp_path, encoding):
    (path := tmp_path / "in.arpa").write_text(CLEAN.replace("fox", "café"), encoding)
    with pytest.raises(InputError, match=f'encoding="{encoding}"'):
        dg.load(path)
    assert dg.load(path, encoding=encoding).score("red café", eos=False) == pytest.approx(-0.15)


def test_a_compressed_model_file_is_named(tmp_path):
    dg.train(["a"], 1).save(path := tmp_path / "a.dgm")
    path.write_bytes(gzip.compress(path.read_bytes()))
    with pytest.raises(InputError, match=r"is a dirigram model.*uncompressed"):
        dg.load(path)


@pytest.mark.parametrize("ending", [".lm", ".lm.gz"])
def test_a_model_without_bigrams_loads_in_kenlm(sample_text, tmp_path, ending):
    lm = dg.train(sample_text, 3).pruned(threshold=100)
    lm.save(path := tmp_path / f"a{ending}")
    assert dg.load(path).info()["ngrams"][1:] == [0]
    assert dg.load(path).score("Mary sees") == pytest.approx(lm.score("Mary sees"))
    assert pytest.importorskip("kenlm").Model(str(path)).score("Mary sees") == pytest.approx(lm.score("Mary sees"))


def test_a_word_with_a_nul_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds a NUL"):
        dg.train(["a b\0c"], 2).save(tmp_path / "a.arpa")


def test_a_repeat_is_found_where_the_prefix_is_missing(read):
    with pytest.raises(InputError, match="line 20: 'fox fox red' is listed again, after line 19"):
        read(CLEAN.replace("3=1", "3=2").replace("<s> red fox", "fox fox red\n-1 fox fox red"))


@pytest.mark.filterwarnings("ignore:.*</s>")
def test_damage_is_refused_or_gives_a_sound_table(read):
    rng = random.Random(0)
    for _ in range(400):
        data = bytearray(CLEAN.encode())
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(data))
            data[place : place + rng.randint(0, 4)] = rng.choices(b"\n\t -.e019\\\0\xff", k=rng.randint(0, 3))
        try:
            vocabulary, table = read(bytes(data))
        except InputError as error:
            assert "in.arpa" in str(error)
        else:
            assert is_closed(listed(vocabulary, table)) and np.isfinite(table.logp).all()


@pytest.mark.parametrize("count", [10**12, 10**18 - 1])
@pytest.mark.parametrize("line", ["1=5", "2=3", "3=1"])
def test_a_compressed_file_that_claims_too_much_is_refused(line, count, read):
    with pytest.raises(InputError, match="the header declares"):
        read(gzip.compress(CLEAN.replace(line, f"{line[:2]}{count}").encode()))


def test_truncated_gzip_is_refused(read):
    with pytest.raises(InputError, match="truncated"):
        read(gzip.compress(CLEAN.encode())[:-4])


@pytest.mark.parametrize("order", [1, 2, 4, 20])
def test_shuffled_files_with_holes_score_as_they_are_listed(order, read, written, any_chunks):
    rng = random.Random(order)
    words = ["\x85", "a\xa0b", "\f", "\\end\\", "-1", "<UNK>", "ä" * 40, "<unk>", "</s>"]
    ngrams = [(word,) for word in [*words, "<s>"]]
    ngrams += [
        (rng.choice([*words, "<s>"]), *rng.choices(words, k=k))
        for k in range(1, order)
        for _ in range(390 // order**2 + 1)
    ]
    rng.shuffle(ngrams)
    entries = {ngram: (-(rng.random() ** 4) * 20, -rng.random() * (len(ngram) < order)) for ngram in ngrams}
    entries["<s>",] = -99, entries["<s>",][1]

    model = read(arpa_text(entries, order))

    for loaded in listed(*model), listed(*read(written(*model))):
        assert is_closed(loaded) and entries.keys() <= loaded.keys()
        expected = [(logp(entries, ngram), entries.get(ngram, (0, 0))[1]) for ngram in loaded]
        np.testing.assert_allclose(list(loaded.values()), expected, rtol=1e-6, atol=1e-8)


def test_a_file_without_unk_gives_it_kenlms_value(read):
    assert listed(*read(CLEAN.replace("<unk>", "hen")))["<unk>",] == (-100, 0)


def unigram_model(words, values):
    vocabulary = Vocabulary.from_words(words)
    trie, _ = trie_from_rows([np.empty((0, 1), np.uint32)], len(vocabulary))
    return vocabulary, TrieTable(trie, np.float32([-99, -1, -1, *values]), np.empty(0))


def test_numbers_come_back_exactly_from_an_eighth_up_and_are_always_finite(read, written):
    values = np.float32([*-(10 ** np.random.default_rng(0).uniform(-10, 2.99, 20000)), -np.inf, 1e-7])
    back = read(written(*unigram_model(map(str, range(len(values))), values)))[1].logp[3:]
    assert back[-2:].tolist() == [-99, 0]
    assert np.array_equal(back[:-2][values[:-2] <= -0.125], values[:-2][values[:-2] <= -0.125])
    assert np.abs(back - values)[:-2].max() < 1e-8


def test_words_of_every_length_around_a_cell(read, written):
    words = [("abcdefghijklmnopqrstuvwxyz" * 3000)[:length] for length in [*range(1, 42), 65536]]
    assert read(written(*unigram_model(words, [-1] * len(words))))[0].words[3:] == words


@pytest.mark.skipif(os.name == "nt", reason="Windows has no madvise")
def test_writing_a_mapped_model_lets_its_pages_go(tmp_path):
    psutil = pytest.importorskip("psutil")
    if not hasattr(psutil.Process, "memory_maps"):
        pytest.skip("needs the resident size of each mapping")
    dg.train(np.random.default_rng(0).integers(2000, size=(20000, 20)).astype(str).tolist(), 5, "kneser-ney").save(
        path := tmp_path / "model.dgm"
    )
    model = dg.load(path)

    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path == str(path))

    before = resident()
    model.save(tmp_path / "model.arpa")
    assert resident() < before / 10


def test_a_word_with_a_space_is_refused_and_the_old_file_stays(tmp_path):
    (tmp_path / "old.arpa").write_text(CLEAN)
    with pytest.raises(InputError, match="'New York' holds white space"):
        write_arpa(tmp_path / "old.arpa", *unigram_model(["New York"], [-1]))
    assert [path.read_text() for path in tmp_path.iterdir()] == [CLEAN]


@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files(ending, read, written, tmp_path, monkeypatch):
    files = []
    for threads in "1", "3":
        monkeypatch.setenv("DIRIGRAM_THREADS", threads)
        write_arpa(path := tmp_path / f"model.arpa{ending}", *read(CLEAN))
        files.append(path.read_bytes())
    assert files[0] == files[1] and not files[0].startswith(b"\\data")
    assert written(*read_arpa(path)) == CLEAN


def assert_scores_match(peer_model, vocabulary, table, sentences):
    ours = table.score(ids := vocabulary.encode("\n".join(sentences).encode()))[0][ids != 0]
    theirs = [score for sentence in sentences for score, _, _ in peer_model.full_scores(sentence)]
    np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_kenlm_and_we_agree_on_each_others_files(peer, sample_text, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    theirs, ours = tmp_path / "theirs.arpa", tmp_path / "ours.arpa.gz"
    options = ["-o", "4", "-S", "50M", "--discount_fallback", "--text", sample_text, "--arpa", theirs]
    subprocess.run([peer("lmplz"), *options], check=True, capture_output=True)
    model = read_arpa(theirs)
    write_arpa(ours, *model)
    lines = sample_text.read_text().splitlines()
    sentences = lines + [" ".join(["unheard-of", *line.split()[::-1]]) for line in lines]
    for path in theirs, ours:
        assert_scores_match(kenlm.Model(str(path)), *model, sentences)


def test_the_files_of_other_toolkits(shared_data, tmp_path):
    kenlm = pytest.importorskip("kenlm")
    rng = random.Random(0)
    for path in (shared_data / "arpa").glob("*.arpa"):
        if path.name == "kaldi_missing_bos.arpa":
            with pytest.raises(InputError, match="without the sentence marker <s>"):
                read_arpa(path)
            continue
        vocabulary, table = read_arpa(path)
        ngrams = [" ".join(ngram) for ngram in listed(vocabulary, table) if not {"<s>", "</s>"} & set(ngram)]
        sentences = [" ".join(rng.choices(ngrams, k=3)) for _ in range(200)]
        write_arpa(tmp_path / "ours.arpa", vocabulary, table)
        if table.order > 1:
            assert_scores_match(kenlm.Model(str(tmp_path / "ours.arpa")), vocabulary, table, sentences)
        if path.name.startswith(("kenlm", "pyctcdecode")):
            assert_scores_match(kenlm.Model(str(path)), vocabulary, table, sentences)


def test_suffixes_are_searched_for_only_if_the_order_of_lmplz_does_not_vouch_for_them(tmp_path, monkeypatch):
    searches, search = [], assembly.suffix_links
    monkeypatch.setattr(assembly, "suffix_links", lambda *given, **more: searches.append(1) or search(*given, **more))
    lm = dg.train(["a b c d", "d b c a", "c b a"], 3, "kneser-ney", output=(path := tmp_path / "model.arpa"))
    header, *sections, end = (part.splitlines() for part in path.read_text().split("\n\n"))
    for dropped in None, "c b":  # which is the suffix of "<s> c b"
        for order, section in enumerate(sections, 1):
            lines = [line for line in section[1:] if line.split("\t")[1] not in (dropped, dropped and "c b a")]
            section[1:] = sorted(lines, key=lambda line: line.split("\t")[1].split()[::-1])
            header[order] = f"ngram {order}={len(lines)}"
        path.write_text("\n\n".join(map("\n".join, [header, *sections, end])))
        assert dg.load(path).info()["ngrams"][:2] == lm.info()["ngrams"][:2]
        assert bool(searches) == bool(dropped)
