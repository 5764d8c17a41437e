"""Tables of every kind as text, and rows written back with their scores."""

import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

import dirigram as dg
from dirigram.errors import InputError
from dirigram.formats.row_files import write_rows
from dirigram.text.reading import read_rows
from dirigram.text.sources import Reading

TEXTS = ["red fox , runs", 'the "hen"; sits\nred hen', "café runs"]
COLUMNS = {"id": [1, 2, 3], "body": TEXTS}
RECORDS = [{"id": number, "body": text} for number, text in zip(*COLUMNS.values(), strict=True)]


@pytest.fixture(scope="module")
def lm():
    return dg.train(["red fox runs", "the hen sits", "red hen runs"], 2, "kneser-ney")


def texts(source, field="body", **options):
    return [text for rows in read_rows(source, Reading(field, **options)) for text in rows.texts]


def delimited(separator=",", rows=None):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows or [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)])
    return out.getvalue()


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, *sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def parquet(path, columns, **options):
    pq.write_table(pa.table(columns), path, **options)
    return path


SOURCES = {
    "dict": lambda _: COLUMNS,
    "dicts": lambda _: RECORDS,
    "pandas": lambda _: pd.DataFrame(COLUMNS, index=[7, 5, 3]),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "arrow": lambda _: pa.table(COLUMNS),
    "arrow reader": lambda _: pa.table(COLUMNS).to_reader(2),
    "parquet": lambda folder: parquet(folder / "part-0", COLUMNS, row_group_size=2),
    "feather": lambda folder: pd.DataFrame(COLUMNS).to_feather(folder / "a.feather") or folder / "a.feather",
    "csv": lambda folder: saved(folder / "a.csv.gz", gzip.compress(delimited().encode())),
    "tsv": lambda folder: saved(folder / "a.tsv", delimited("\t")),
    "excel csv": lambda folder: saved(folder / "a.csv", "\ufeffA title;\r\n;\r\n" + delimited(";") + ";\r\n\r\n"),
    "mac csv": lambda folder: saved(folder / "a.csv", delimited().replace("\r\n", "\r")),
    "workbook": lambda folder: workbook(
        folder / "a.xlsx", [["notes"]], [["A title"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
    ),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_table_trains_and_scores_as_its_texts(kind, lm, tmp_path):
    def source():
        return SOURCES[kind](tmp_path)

    assert dg.train(source(), 2, "kneser-ney", field="body").evaluate(TEXTS) == dg.train(
        "\n".join(TEXTS).split("\n"), 2, "kneser-ney"
    ).evaluate(TEXTS)
    table = lm.score_documents(source(), field="body")
    assert list(table) == ["id", "body", "perplexity", "log10_probability", "tokens", "oov"]
    assert (list(map(int, table["id"])), table["body"]) == (COLUMNS["id"], TEXTS)
    assert table["perplexity"] == pytest.approx(list(map(lm.perplexity, TEXTS)))
    assert (table["tokens"].tolist(), table["oov"].tolist()) == ([5, 7, 3], [1, 1, 1])
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (3, 6)
    for field in None, "text":
        with pytest.raises(InputError, match="'id', 'body'"):
            dg.train(source(), field=field)


def test_the_header_may_have_another_case(tmp_path):
    assert texts(saved(tmp_path / "a.csv", "ID, Body \n1,a\n")) == ["a"]


def test_nested_fields(tmp_path):
    records = [{"page": {"parts": [{"body": text}]}} for text in TEXTS]
    lines = saved(tmp_path / "pipe", "\n".join(map(json.dumps, records)))
    for source in records, lines, pa.Table.from_pylist(records), pl.DataFrame(records):
        assert texts(source, "page.parts.0.body") == TEXTS
    assert texts([{"a.b": "x", "a": {"b": "y"}}], "a.b") == ["x"]
    with pytest.raises(InputError, match=r"record 1: .* as in page\.parts"):
        texts(records, "page")


def test_quotation_marks_in_unquoted_files_are_text(tmp_path):
    lines = ['"Go," he said.', '"It opens', "a, b", 'and closes"']
    assert texts(saved(tmp_path / "a.tsv", "id\tbody\n" + "".join(f"1\t{line}\n" for line in lines))) == lines
    assert texts(saved(tmp_path / "a.csv", 'body\n"Go," he said.\na, b\n"c, d"\n')) == [lines[0], "a, b", "c, d"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,a\n2,b, c\n", "line 3: 3 cells, but the header has 2"),
        ('id,body\n1,"a\n2,b\n', "line 2: a quoted cell is not closed"),
        ("body,body\na,b\n", "several columns named 'body'"),
        ("id,body\n1,a\n2,café\n".encode("cp1252"), "line 3: the byte 0xe9 .* --encoding"),
    ],
)
def test_bad_csv_is_named(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        texts(saved(tmp_path / "a.csv", content))


def test_bad_workbooks_and_parquet_are_named(tmp_path):
    with pytest.raises(InputError, match="in the sheets"):
        texts(workbook(tmp_path / "a.xlsx", [["body"], ["a"]], [["body"], ["b"]]))
    with pytest.raises(InputError, match="not a workbook"):
        texts(saved(tmp_path / "b.xlsx", "body\na\n"))
    with pytest.raises(InputError, match="not a sound Parquet file"):
        texts(saved(tmp_path / "b.parquet", parquet(tmp_path / "a.parquet", COLUMNS).read_bytes()[:-20]))


READERS = {
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "csv": pd.read_csv,
    "csv.gz": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("kind", ["dicts", "pandas", "parquet", "csv", "workbook"])
def test_every_table_is_written_in_every_format(kind, ending, lm, tmp_path):
    lm.score_documents(SOURCES[kind](tmp_path), field="body", output=(path := tmp_path / f"out.{ending}"))
    found = READERS[ending](path)
    assert (list(map(int, found["id"])), list(found["body"]), list(found["tokens"])) == ([1, 2, 3], TEXTS, [5, 7, 3])
    assert list(found["log10_probability"]) == pytest.approx(lm.score_batch(TEXTS))


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_late_field_and_mixed_types_are_kept(ending, tmp_path):
    records = [{"body": "a", "mixed": 1, "n": None}] * 20 + [{"body": "b", "mixed": "x", "n": 2, "late": {"k": [1]}}]
    source = saved(tmp_path / "a.jsonl", "\n".join(map(json.dumps, records)))
    write_rows(read_rows(source, Reading("body", size=100)), path := tmp_path / f"out.{ending}")
    found = READERS[ending](path)
    assert (len(found), list(found["mixed"][-2:]), found["n"].iloc[-1]) == (21, ["1", "x"], 2)
    assert "k" in found["late"].iloc[-1]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_table_with_no_rows_keeps_its_columns(ending, lm, tmp_path):
    empty = pa.table(COLUMNS).slice(0, 0)
    for source in saved(tmp_path / "a.csv", "id,body\n"), parquet(tmp_path / "a.parquet", empty):
        lm.score_documents(source, field="body", output=(path := tmp_path / f"out.{ending}"))
        assert list(READERS[ending](path))[:3] == ["id", "body", "perplexity"]


def test_arrow_types_survive(lm, tmp_path):
    columns = {"body": pa.array(TEXTS).dictionary_encode(), "when": pa.array([1, 2, None], pa.timestamp("ns", "UTC"))}
    lm.score_documents(parquet(tmp_path / "a.parquet", columns), field="body", output=tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet").select(list(columns)).equals(pq.read_table(tmp_path / "a.parquet"))


def test_csv_text_is_never_a_formula(lm, tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " =x", "a;=b", "-2.5"]
    lm.score_documents({"=name": cells}, field="=name", output=tmp_path / "a.csv")
    written = (tmp_path / "a.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in written] == ["'=name", *(f"'{cell}" for cell in cells[:4]), '"a;=b"', "-2.5"]


BAD_LINES = [
    b"{broken",
    b'{"id": 1}',
    b'{"text": null}',
    b'{"text": "\xe9"}',
    b'{"text": "\\ud800"}',
    b'{"text": ["a b"]}',
]


@pytest.mark.parametrize("ending", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("bad", BAD_LINES)
def test_bad_records_stop_the_job_or_are_marked(bad, ending, lm, tmp_path):
    source = saved(tmp_path / "a.jsonl", b'{"text": "red"}\n\n{"text": "hen"}\n' + bad + b'\n{"text": "fox"}\n')
    with pytest.raises(InputError, match="line 4"):
        lm.score_documents(source, output=(path := tmp_path / f"out.{ending}"))
    assert list(READERS[ending](path)["text"]) == ["red", "hen"]
    with pytest.warns(UserWarning, match="1 bad record got no score.*line 4"):
        lm.score_documents(source, output=path, skip_bad=True)
    found = READERS[ending](path)
    assert list(found["perplexity"].isna()) == list(found["error"].notna()) == [False, False, True, False]


def test_a_missing_text_in_memory_is_marked(lm):
    for source in pd.DataFrame({"body": ["red", None]}), pa.table({"body": ["red", None]}):
        with pytest.warns(UserWarning, match="row 2"):
            table = lm.score_documents(source, field="body", skip_bad=True)
        assert np.isnan(table["perplexity"]).tolist() == [False, True]


def test_no_field_of_the_user_is_overwritten(lm, tmp_path):
    table = lm.score_documents([{"tokens": ["red", "fox"], "oov": "mine"}], field="tokens")
    assert (table["tokens"], table["oov"], table["perplexity_tokens"].tolist()) == ([["red", "fox"]], ["mine"], [3])
    once = lm.score_documents(COLUMNS, field="body")
    assert list(lm.score_documents(once, field="body")) == list(once)
    assert {"wiki", "wiki_oov", "oov"} < set(lm.score_documents(once, field="body", output_field="wiki"))
    source = saved(tmp_path / "a.csv", delimited())
    with pytest.raises(InputError, match="same file"):
        lm.score_documents(source, field="body", output=source)


def test_the_size_of_the_parts_changes_nothing(tmp_path):
    rows = [list(COLUMNS), *((number, f'{number}\n"x",\n') for number in range(300))]
    source = saved(tmp_path / "a.csv", delimited(rows=rows))
    assert texts(source, size=64) == texts(source) == [text for _, text in rows[1:]]
