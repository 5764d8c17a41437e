"""CSV and TSV files and workbooks, as spreadsheets save them: with any separator, title rows and empty rows."""

import csv
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count, islice
from typing import Any, NamedTuple

from dirigram.errors import InputError
from dirigram.text.files import Chunk, FilePath, StreamChunk, lenient_lines
from dirigram.text.rows import BATCH_ROWS, Absent, Columns, Rows, checked_rows, listed, no_such_field, numbered

_SEPARATORS = ",;\t|"
_HEADER_ROWS = 30  # the header is sought in so many rows
_CELL_LIMIT = 1 << 26  # characters


class _Line(NamedTuple):
    number: int
    text: str
    fault: str | None


class _Row(NamedTuple):
    number: int
    cells: list[Any]
    fault: str | None = None


def _lines(chunks: Iterable[Chunk]) -> Iterator[_Line]:
    """Excel for the Mac ends rows with CR, and lines inside a cell with LF."""
    before, returns = 0, False
    for chunk in chunks:
        if returns := returns or (chunk.is_first and b"\r" in chunk.load().partition(b"\n")[0].rstrip(b"\r")):
            chunk = StreamChunk(chunk.name, chunk.load().replace(b"\r\n", b"\n").replace(b"\r", b"\n"), before + 1)
        lines, faults = lenient_lines(chunk)
        yield from (_Line(before + i + 1, line, faults.get(i)) for i, line in enumerate(lines))
        before += len(lines)


def _names(cells: Sequence[Any]) -> list[str]:
    names = [str(cell).strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _header_cells(line: str, separator: str) -> list[str]:
    return _names(next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)))


def names_column(line: str, field: str) -> bool:
    """Whether a line is a header with several columns, of which the field is one."""
    return any(field in (names := _header_cells(line, mark)) and len(names) > 1 for mark in _SEPARATORS)


def _as_spelled(field: str | None, readings: Sequence[Sequence[list[str]]]) -> str | None:
    """The header may have the field in another case."""
    cells = [name for rows in readings for names in rows for name in names]
    if field is None or field in cells:
        return field
    return next((name for name in cells if name.casefold() == field.casefold()), field)


def _find_header(source: str, readings: Sequence[Sequence[list[str]]], field: str | None) -> tuple[int, int]:
    """The first row that has the field, and the first of several readings of the rows in which it does."""
    found = [(row, way) for way, rows in enumerate(readings) for row, names in enumerate(rows) if field in names]
    if found:
        return min(found)
    # The header is taken to be the first row of the usual width, in the reading that most often gives several cells.
    rows = max(readings, key=lambda rows: sum(len(names) > 1 for names in rows))
    widths = [len(names) for names in rows if names]
    usual = max(widths, key=widths.count, default=0)
    raise no_such_field(source, field, next((names for names in rows if len(names) >= max(usual, 1)), []))


def _csv_rows(lines: Iterator[_Line], separator: str, width: int) -> Iterator[_Row]:
    """A quoted cell may span lines. After a broken one, reading goes on with the next line."""
    ahead: deque[_Line] = deque()
    taken: list[_Line] = []

    def continued() -> Iterator[str]:
        yield taken[0].text + "\n"
        while line := ahead.popleft() if ahead else next(lines, None):
            taken.append(line)
            yield line.text + "\n"

    while line := ahead.popleft() if ahead else next(lines, None):
        plain = line.text.split(separator) if width > 1 or not line.text.strip(_SEPARATORS) else [line.text]
        if '"' not in line.text:
            yield _Row(line.number, plain, line.fault)
            continue
        taken[:], fault = [line], None
        try:
            cells = next(csv.reader(continued(), delimiter=separator, strict=True, skipinitialspace=separator != "\t"))
        except csv.Error as error:
            cells, fault = plain, f"a quoted cell is not closed where it should be ({error})"
        # Many programs write TSV, or a single column, with no quoting, so that a quotation mark is part of the text.
        unquoted = (separator == "\t" or width == 1) and len(plain) == width
        if unquoted and (
            fault
            or len(cells) != width
            or (width > 1 and all(each.text.count("\t") == width - 1 for each in taken[1:]) and taken[1:])
        ):
            cells, fault = plain, None
        if cells is plain:
            ahead.extendleft(reversed(taken[1:]))
            del taken[1:]
        yield _Row(line.number, cells, next((each.fault for each in taken if each.fault), fault))


def _distinct(names: list[str]) -> list[str]:
    """A name that comes again gets a number, as pandas gives it."""
    return [f"{name}.{again}" if (again := names[:i].count(name)) else name for i, name in enumerate(names)]


def _batches(place: str, names: list[str], rows: Iterable[_Row], field: str, size: int, format: str) -> Iterator[Rows]:
    if names.count(field) > 1:
        raise InputError(f"{place.rpartition(', ')[0]} has several columns named {field!r}; rename all but one")
    width, column = len(names), names.index(field)
    filled = (row for row in rows if any(str(cell).strip() for cell in row.cells))
    remaining = (row for row in filled if width == 1 or row.cells[:width] != names)  # joined files repeat the header
    for batch in count():
        numbers, table, texts, held = [], [], [], 0
        for number, cells, fault in islice(remaining, BATCH_ROWS):
            if len(cells) != width and (len(cells) < width or any(str(cell).strip() for cell in cells[width:])):
                fault = fault or (
                    f"{len(cells)} cells, but the header has {width}; "
                    "a cell that holds the separator or a line break must be in double quotes"
                )
                cells = cells if len(cells) < width else [*cells[: width - 1], ",".join(map(str, cells[width - 1 :]))]
            numbers.append(number)
            table.append(cells := cells[:width] + [""] * (width - len(cells)))
            texts.append(Absent(fault) if fault else str(cells[column]))
            if (held := held + sum(len(str(cell)) + 1 for cell in cells)) >= size:
                break
        if batch and not table:  # a file with no rows still gives its columns
            return
        fields = Columns(dict(zip(_distinct(names), zip(*table, strict=True) if table else [()] * width, strict=True)))
        yield checked_rows(texts, fields, field, partial(numbered, place, numbers), held, format)


def delimited_rows(name: str, chunks: Iterable[Chunk], field: str | None, size: int, tabs: bool) -> Iterator[Rows]:
    """The rows of a CSV or TSV file. The separator is the one that makes the field a cell of the header."""
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_LIMIT))
    lines, separators = _lines(chunks), "\t" * tabs + _SEPARATORS
    head = list(islice(lines, _HEADER_ROWS))
    readings = [[_header_cells(line.text, mark) for line in head] for mark in separators]
    row, way = _find_header(name, readings, field := _as_spelled(field, readings))
    names, separator = readings[way][row], separators[way]
    rows = _csv_rows(
        chain(head[row + 1 :], lines),
        separator,
        len(head[row].text.split(separator)) if len(names) == 1 else len(names),
    )
    return _batches(f"{name}, line", names, rows, str(field), size, "tsv" if separator == "\t" else "csv")


def workbook_rows(path: FilePath, field: str | None, size: int) -> Iterator[Rows]:
    """The rows of the one sheet that has the field."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise InputError(f"{path} is a workbook: pip install python-calamine, or save it as CSV UTF-8") from None
    name = os.fspath(path)
    try:
        with CalamineWorkbook.from_path(name) as book:
            sheets = {
                title: book.get_sheet_by_name(title, load_merged_cells=False).to_python(False)
                for title in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"{name} is not a workbook, or is damaged: {error}") from None
    heads = [list(map(_names, cells[:_HEADER_ROWS])) for cells in sheets.values()]
    row, sheet = _find_header(name, heads, field := _as_spelled(field, heads))
    titles = [title for title, head in zip(sheets, heads, strict=True) if any(field in names for names in head)]
    if len(titles) > 1:
        raise InputError(f"{name} has the column {field!r} in the sheets {listed(titles)}; save one of them as CSV")
    rows = (_Row(number, list(map(_cell, cells))) for number, cells in enumerate(sheets[titles[0]][row + 1 :], row + 2))
    return _batches(f"{name}, row", heads[sheet][row], rows, str(field), size, "csv")


def _cell(value: Any) -> Any:
    """A workbook holds whole numbers as floats."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
