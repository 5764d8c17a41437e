import gzip
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from dirigram.errors import InputError
from dirigram.text.compression import compression_of
from dirigram.text.files import read_lines
from dirigram.text.reading import split_text, text_size
from dirigram.text.sentences import sentence_bytes
from dirigram.text.tokenizers import get_tokenizer

WHITESPACE = get_tokenizer()
LINES = ["red fox", "", "café\x85 \u2028hen", "x"]


def read(text, tokenizer=WHITESPACE, **options):
    """The lines of a text, and the lines at which its documents start."""
    lines, documents = [], []
    for piece in split_text(text, tokenizer, **options):
        block = pickle.loads(pickle.dumps(piece)).read()
        documents += (block.documents + len(lines)).tolist()
        lines += [b" ".join(line.split()).decode() for line in block.data.split(b"\n")[:-1]]
    return lines, documents


def write(path, data):
    compression = compression_of(path)
    path.write_bytes(compression.compress(data) if compression else data)
    return path


@pytest.mark.parametrize("ending", ["", ".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, ending, line_end, encoding):
    for last in "", line_end:
        path = write(tmp_path / f"a b.txt{ending}", (line_end.join(LINES) + last).encode(encoding))
        option = encoding.removesuffix("-sig")
        for size in 1, 2, 3, 8, 1000:
            assert read(path, encoding=option, piece_bytes=size) == (LINES, [0])
        assert list(read_lines(path, option)) == LINES


def test_compression_is_known_without_its_ending(tmp_path):
    (tmp_path / "text").write_bytes(gzip.compress(b"a b\n"))
    assert read(tmp_path / "text")[0] == ["a b"]
    assert text_size(tmp_path / "text") is None


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_a_pipe_gives_its_lines_as_they_arrive():
    reader, writer = os.pipe()
    lines = read_lines(f"/dev/fd/{reader}")
    os.write(writer, b"a\r\nb\r")
    assert next(lines) == "a"
    os.write(writer, b"\n")
    os.close(writer)
    assert list(lines) == ["b"]
    os.close(reader)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("size", [5, 1000])
def test_a_wrong_encoding_is_named_with_its_line(tmp_path, name, size):
    path = write(tmp_path / name, b"one\r\n" * 9 + "café\n".encode("latin-1"))
    for encoding in "utf-8", "ascii":
        with pytest.raises(InputError, match=f"{name}, line 10: .*0xe9.*--encoding"):
            read(path, piece_bytes=size, encoding=encoding)
    assert read(path, encoding="latin-1")[0][-1] == "café"


def test_utf16_without_its_mark_is_not_taken_for_utf8(tmp_path):
    with pytest.raises(InputError, match="--encoding"):
        read(write(tmp_path / "a.txt", "a b\n".encode("utf-16-le")))


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_damaged_archives_are_refused(tmp_path, ending):
    path = write(tmp_path / f"a.{ending}", " ".join(map(str, range(9000))).encode())
    whole = path.read_bytes()
    for damaged in whole[:-20], whole[:12] + b"\xff" * 40 + whole[52:], b"not an archive":
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="truncated or damaged"):
            read(path)


@pytest.mark.parametrize("ending", [".gz", ".bz2", ".xz", ".zst"])
def test_every_stream_is_read_and_checked(tmp_path, ending):
    path = tmp_path / f"a{ending}"
    first, empty, second = map(compression_of(path).compress, (b"red fox\n", b"", b"red hen\n"))
    for padding in b"", b"\0" * 4:
        path.write_bytes(first + padding + empty + second + padding)
        assert read(path)[0] == ["red fox", "red hen"]
    cut = [second[:size] for size in range(1, len(second))]
    flipped = [second[:place] + bytes([second[place] ^ 0x80]) + second[place + 1 :] for place in range(len(second))]
    for damaged in *cut, *flipped, b"garbage":
        path.write_bytes(first + damaged)
        try:
            assert read(path)[0] == ["red fox", "red hen"]  # some bytes of a header mean nothing
        except InputError as error:
            assert "truncated or damaged" in str(error)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize("size", [1, 3, 1000])
def test_a_stray_carriage_return_ends_no_line(tmp_path, name, size):
    assert read(write(tmp_path / name, b"a\rb\nc\r\r\n\rd\n"), piece_bytes=size)[0] == ["a b", "c", "d"]


def test_line_ends_that_change_in_a_long_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="CR and later ones with LF"):
        read(write(tmp_path / "a.txt", b"red fox\r" * 200_000 + b"hen\n"), piece_bytes=1 << 16)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (b"made by hand\r\n\r\n\\data\\\r\nngram  1=  3\r\n", "an ARPA model.*--prior.*mix"),
        (b"\x89DGM\r\n\x1a\n\1\0", "a dirigram model"),
        (b"# text = Go\n1\tGo\tgo\tVERB\t_\t_\t0\troot\t_\t_\n", "CoNLL-U"),
        (b"( (S\n (NP (NNP Mary))\n (VP (VBZ runs))))\n", "trees"),
        (b"PK\3\4\24\0", "zip"),
        (b"a.txt".ljust(257, b"\0") + b"ustar\x0000", "tar"),
        (b"PAR1\x15\4", "Parquet"),
        (gzip.compress(gzip.compress(b"a\n")), "compressed twice"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("name", ["a.txt", "a.xz"])
def test_other_formats_are_named(tmp_path, name, start, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / name, start))


@pytest.mark.parametrize(
    "first", ['{"text": "a', '{"text": "a",}', "{'text': 'a'}", 'xt": "a"}', '[{"text": "a"}]', '{\n "text": "a"\n}']
)
@pytest.mark.parametrize("size", [20, 1000])
def test_a_broken_first_record_is_not_prose(tmp_path, first, size):
    with pytest.raises(InputError, match=r"line 1: .*JSON"):
        read(write(tmp_path / "unnamed", f'{first}\n{{"text": "b"}}\n'.encode()), piece_bytes=size)


@pytest.mark.parametrize(
    "line",
    ["{laughs} well", 'INFO got {"id": 3}', "{", "(A) first (B) second", "Trie Language Model", "\\data\\ opens it"],
)
def test_prose_that_looks_a_little_like_a_format_is_prose(tmp_path, line):
    assert read(write(tmp_path / "unnamed", f"{line}\nb\n".encode()))[0] == [line, "b"]


@pytest.mark.parametrize("before", [0, 1, 32767, 32768, 50000])
def test_the_longest_token(before):
    assert len(read([" " * before, "x" * 65536])[0]) == 2
    with pytest.raises(InputError, match=r"sentence 2: .*64 KiB"):
        read([" " * before, "x" * 65537])


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "unnamed"])
def test_json_lines(tmp_path, name):
    contents = ["a b\r\nc", "", [5, 6], [["d"], ["e", "f"]]]
    path = write(tmp_path / name, b"\xef\xbb\xbf" + "\n\n".join(json.dumps({"body": c}) for c in contents).encode())
    for size in 1, 1000:
        assert read(path, field="body", piece_bytes=size) == (["a b", "c", "", "5 6", "d", "e f"], [0, 2, 3, 4])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"text": "a"', "not a JSON record"),
        ('{"a":' * 100_000, "not a JSON record"),
        ('{"text": "a"},', "not a JSON record .Extra data"),
        ('{"text": "a",}', "not a JSON record"),
        ("```json", "not a JSON record"),
        ("# a comment", "not a JSON record"),
        ('[{"text": "a"}]', "a JSON array.*jq"),
        ('"text"', "not a JSON object"),
        ('{"body": "a"}', "only 'body'.*--field"),
        ('{"text": null}', "holds null"),
        ('{"text": [1.5]}', "not float"),
        ('{"text": "\\ud800"}', "not valid Unicode"),
    ],
    ids=range(12),
)
def test_bad_records_are_named(tmp_path, record, message):
    with pytest.raises(InputError, match=f"a.jsonl, line 3: .*{message}"):
        read(write(tmp_path / "a.jsonl", f'{{"text": "a\\nb"}}\n\n{record}\n'.encode()))


def test_sentences_and_paths_mix(tmp_path):
    path = write(tmp_path / "a.txt", b"file\n")
    text = ["a\nb", ["c", "d"], path, path, np.array([1, 2]), (np.int32(3), "e"), b"f", []]
    assert read(iter(text)) == (["a", "b", "c d", "file", "file", "1 2", "3 e", "f", ""], [0, 3, 4, 5])
    assert [piece.source for piece in split_text(text, WHITESPACE)] == [0, 1, 2, 3]
    assert (text_size([path, path]), text_size(text)) == (10, None)


def test_a_long_run_of_sentences_is_one_document():
    sentences = list(map(str, range(5000)))
    assert read(sentences, piece_bytes=100) == (sentences, [0])


@pytest.mark.parametrize("rows", [[[0, 7, 10], [], [50256]], [[-1, 2]], [[2**62, 1]], [[]]])
def test_ids_are_their_decimal_strings(rows):
    expected = [" ".join(map(str, row)) for row in rows]
    assert read(rows)[0] == read([np.array(row, np.int64) for row in rows])[0] == expected


def test_token_lists_are_not_tokenised_again():
    assert sentence_bytes(["ab", ["ab", " "]], get_tokenizer("chars")).decode().split() == ["a", "b", "ab", "▁"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no such file.txt", "does not exist"),
        ([Path(__file__), Path("missing.txt")], "does not exist"),
        (Path(__file__).parent, "folder"),
        ([__file__], "Path"),
        (7, "not int"),
        ([1, 2], "not int"),
        ([{"text": "a"}], "columns are 'text'"),
        ([None], "not NoneType"),
        ([["New York"]], "whitespace"),
        ([["a\tb"]], "whitespace"),
        ([["a", ""]], "empty"),
    ],
)
def test_what_is_not_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
