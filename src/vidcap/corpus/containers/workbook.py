"""Excel workbooks: a table for each visible sheet, with its cells as their author sees them."""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from typing import Any

from vidcap.corpus.containers.grid import Line, grid_listing
from vidcap.corpus.document import Document
from vidcap.corpus.headings import suggests
from vidcap.corpus.listing import Listing, Wanted
from vidcap.corpus.splits import split_in_name
from vidcap.corpus.values import as_text

MAX_UNPACKED_BYTES, LAST_COLUMN = 256 * 2**20, 702
# Colouring whole columns stores millions of empty cells, and openpyxl takes 5 µs over each.
_CELL = rb'<c r="[^>]*+>(?:(?<=/>)|(?:<f[^>]*+>(?:(?<=/>)|[^<]*+</f>))?+(?:<v ?/>|<v></v>)?+</c>)'
_EMPTY = re.compile(rb'(?:<row r="[^>]*+>(?:(?<=/>)|(?:%b)*+</row>)|%b)++' % (_CELL, _CELL))
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def workbook_listings(document: Document, wanted: Wanted) -> list[Listing]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles, which don't matter here.
            sheets = {title: rows for title, rows in _sheets(document.data).items() if rows}
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise document.error(f"the workbook cannot be read ({error}). Save it as CSV.") from error
    # Beside a table, a sheet that names no videos and captions holds notes.
    tables = [t for t, rows in sheets.items() if any(wanted.is_under(c) for _, c in rows[:50])]
    listings = []
    for title, rows in sheets.items():
        kind, unit = f'the sheet "{title}"', f'sheet "{title}", row'
        if tables and title not in tables and not any(suggests("video", *c) for _, c in rows[:50]):
            document.warn(f"{kind} was skipped: no row names a `video` column.")
        else:
            listings.append(grid_listing(document, kind, unit, rows, wanted))
            listings[-1].split = split_in_name(title) if len(sheets) > 1 else None
    return listings


def _sheets(data: bytes) -> dict[str, list[Line]]:
    """The rows that are not blank, of each visible sheet."""
    import openpyxl

    lean, merged = io.BytesIO(), {}
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(lean, "w") as target:
        parts = [part for part in source.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB, the limit")
        for part in parts:
            target.writestr(part.filename, xml := _EMPTY.sub(b"", source.read(part)))
            merged[part.filename] = _MERGED.findall(xml)
    book = openpyxl.load_workbook(lean, read_only=True, data_only=True, keep_links=False)
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    return {sheet.title: _rows(sheet, merged[sheet._worksheet_path]) for sheet in visible}


def _rows(sheet: Any, merged: list[bytes]) -> list[Line]:
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # One stray format can stretch them to a million rows.
    rows: dict[int, dict[int, str]] = {}
    for cell in (cell for cells in sheet.iter_rows() for cell in cells if cell.value is not None):
        if cell.column > LAST_COLUMN:
            raise ValueError(f"{cell.coordinate} is past column ZZ, the limit")
        if (text := _shown(cell.value, cell.number_format)).strip():
            rows.setdefault(cell.row, {})[cell.column] = text
    numbers = sorted(rows)
    for cell_range in merged:  # A video's name, merged down beside its captions.
        column, top, _, bottom = range_boundaries(cell_range.decode())
        if text := rows.get(top, {}).get(column, ""):
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                rows[number][column] = text
    return [(n, [rows[n].get(c, "") for c in range(1, max(rows[n]) + 1)]) for n in numbers]


def _shown(value: Any, format: str) -> str:
    if isinstance(value, datetime.time):
        # Excel takes a typed 1:15 for hours and minutes, but shows it as it was meant.
        return value.isoformat("auto" if "s" in format else "minutes")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        format = format.lower().removesuffix(";@").replace("\\", "")
        if format == "mm-dd-yy" or not re.fullmatch(r"[ymd._ -]+", format):  # As the locale likes.
            format = "yyyy-mm-dd"
        codes = {"d": str(value.day), "m": str(value.month), "dd": "%d", "mm": "%m", "yy": "%y"}
        codes |= {"ddd": "%a", "dddd": "%A", "mmm": "%b", "mmmm": "%B"}
        return value.strftime(re.sub("y+|m+|d+", lambda code: codes.get(code[0], "%Y"), format))
    if type(value) in (int, float) and re.fullmatch(r"0+(\.0+)?", format):  # 007, or 1.10.
        padded = f"{value:0{len(format)}.{len(format.partition('.')[2])}f}"
        return padded if float(padded) == value else str(value)
    return str(value).replace("_x000D_", "") if isinstance(value, str) else as_text(value)
