"""The rows of delimited text and of workbooks, as text."""

import csv
import datetime
import io
import re
import warnings
import zipfile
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
    lines, index, rows = document.text.split("\n"), first_line - 1, []

    def read_from(start: int) -> Any:
        rest = (lines[each] + "\n" for each in range(start, len(lines)))
        return csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)

    reader = read_from(index)
    while index < len(lines):
        problem, before = None, reader.line_num
        try:
            cells, taken = next(reader), reader.line_num - before
            if taken > 1 and _swallows(lines[index : index + taken], delimiter, len(cells)):
                problem = (
                    f"a quote runs on to line {index + taken}, over what look like other rows. "
                    "Remove the quote if it is a stray one, or else put the caption on one line."
                )
        except csv.Error as error:
            problem = (
                f"a quote is not closed, or a cell is far too long ({error}). Put quotes around "
                "the whole cell, and double those inside it."
            )
        if problem and delimiter != "\t":
            raise document.error(problem, f"line {index + 1}")
        if problem:  # Programs that write tabs mostly leave quotes as they are.
            cells, taken = [cell.lstrip(" ") for cell in lines[index].split("\t")], 1
            reader = read_from(index + 1)
        if "".join(cells).strip():
            rows.append((index + 1, cells))
        index += taken
    return rows


def _swallows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the later lines of one quoted row look like rows themselves."""
    mark = re.escape(delimiter)
    if delimiter != "\t" and not lines[0].partition(delimiter)[2].startswith(" "):
        mark += r"(?! |(?<=\d,)\d{3}\b(?!,))"  # Not as prose has it: "then, 1,000 more".
    first, *middle, last = (len(re.findall(mark, line)) >= max(1, width - 1) for line in lines)
    return any(middle) or (first and last)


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
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return _date(value, cell.number_format)
    if isinstance(value, int | float) and re.fullmatch(r"0\.0+", cell.number_format):
        padded = f"{value:.{len(cell.number_format) - 2}f}"  # 1.10 is not the id 1.1.
        return padded if float(padded) == value else str(value)
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    return str(value)


def _date(day: datetime.date, format: str) -> str:
    format = format.lower().removesuffix(";@").replace("\\", "")
    if format == "mm-dd-yy" or not re.fullmatch(r"[ymd._ -]+", format):  # As the locale likes.
        format = "yyyy-mm-dd"
    parts = {"d": str(day.day), "m": str(day.month), "dd": "%d", "mm": "%m", "yy": "%y"}
    parts |= {"ddd": "%a", "dddd": "%A", "mmm": "%b", "mmmm": "%B"}
    return day.strftime(re.sub("y+|m+|d+", lambda code: parts.get(code[0], "%Y"), format))
