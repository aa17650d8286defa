"""The rows of delimited text and of workbooks, as text."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from vidcap.corpus.document import Document
from vidcap.corpus.gather import check_size
from vidcap.errors import VidcapError

DELIMITERS = ("\t", ";", ",", "|")
HEADER_WITHIN = 50  # Rows.
Row = tuple[int, list[str]]  # Its first line's number, and its cells.


def first_rows(document: Document, delimiter: str) -> list[Row]:
    """The rows where a header may be, each line by itself, since titles keep no quoting rules."""
    rows = []
    for number, line in enumerate(document.text[:100_000].split("\n"), 1):
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if any(map(str.strip, cells)):
                rows.append((number, cells))
        if len(rows) == HEADER_WITHIN:
            break
    return rows


def text_rows(document: Document, delimiter: str, first_line: int) -> list[Row]:
    """The rows that are not blank, from a line on."""
    text = document.text.split("\n", first_line - 1)[-1]
    if delimiter != "\t":
        return list(_parse(document, text, delimiter, first_line, quoted=True))
    # Spreadsheets quote cells in tab-separated files; programs mostly leave quotes as they are.
    plain = list(_parse(document, text, delimiter, first_line, quoted=False))
    try:
        rows = list(_parse(document, text, delimiter, first_line, quoted=True))
    except VidcapError:
        return plain
    # If every line is a whole row by itself, a quote that spans lines was only a stray one.
    whole = len({len(cells) for _, cells in (*plain, *rows)}) == 1
    return plain if whole and len(plain) > len(rows) else rows


def _parse(
    document: Document, text: str, delimiter: str, first: int, quoted: bool
) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise document.error(
            f"a quote is not closed, or a cell is far too long ({error}). Put quotes around the "
            "whole cell, and double those inside it.",
            f"line {line}",
        ) from error


@lru_cache(maxsize=1)  # Detection reads it first.
def sheets(document: Document) -> dict[str, list[Row]]:
    """The rows that are not blank, of each visible sheet."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(document.data)) as archive:
            check_size(document.name, sum(info.file_size for info in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles, which don't matter here.
            book = openpyxl.load_workbook(io.BytesIO(document.data), data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return {sheet.title: _sheet_rows(sheet) for sheet in visible}
    except VidcapError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise document.error(f"the workbook cannot be read ({error}). Save it again.") from error


def _sheet_rows(sheet: Any) -> list[Row]:
    # Only the cells that exist: one stray format can stretch a sheet to a million rows.
    rows: dict[int, dict[int, str]] = {}
    for (row, column), cell in sheet._cells.items():
        if (text := _shown(cell)).strip():
            rows.setdefault(row, {})[column] = text
    for merged in sheet.merged_cells.ranges:  # A video's name, merged down beside its captions.
        if text := rows.get(merged.min_row, {}).get(merged.min_col, ""):
            for row in range(merged.min_row, merged.max_row + 1):
                rows.get(row, {})[merged.min_col] = text
    return [
        (number, [cells.get(column, "") for column in range(1, max(cells) + 1)])
        for number, cells in sorted(rows.items())
    ]


def _shown(cell: Any) -> str:
    """A cell's value as its author sees it."""
    value = cell.value
    if value is None or isinstance(value, str):
        return (value or "").replace("_x000D_", "")
    if isinstance(value, datetime.time):
        # Excel takes a typed 1:15 for hours and minutes, but shows it as it was meant.
        return value.isoformat("auto" if "s" in cell.number_format else "minutes")
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    return str(value)
