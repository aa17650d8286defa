"""Excel workbooks: a table for each visible sheet, with its cells as their author sees them."""

import datetime
import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from typing import Any

from vidcap.corpus.containers.grid import (
    Line,
    above_data,
    grid_listing,
    likely_header,
    plain_header,
)
from vidcap.corpus.document import Document
from vidcap.corpus.listing import Listing, Wanted
from vidcap.corpus.splits import split_in_name
from vidcap.errors import VidcapError

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_EMPTY_CELLS = 200_000  # Of those that `_EMPTY` doesn't remove.
_EMPTY_CELL = (
    rb'<c r="[^>]*+>(?:(?<=/>)|(?:<f[^>]*+>(?:(?<=/>)|[^<]*+</f>))?+(?:<v ?/>|<v></v>)?+</c>)'
)
_BEYOND_ZZ = re.compile(rb'<c r="([A-Z]{3}\d+)"')
_EMPTY = re.compile(
    rb'(?:<row r="[^>]*+>(?:(?<=/>)|(?:%b)*+</row>)|%b)++' % (_EMPTY_CELL, _EMPTY_CELL)
)
_LOOKS = re.compile(rb"<(fonts|fills|borders|cellStyleXfs|cellStyles|dxfs)\b[^>/]*>.*?</\1>", re.S)
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')


def workbook_listings(document: Document, wanted: Wanted) -> list[Listing]:
    sheets = _sheets(document)
    plain = {title: plain_header(rows, wanted) for title, rows in sheets.items()}
    listings = []
    for title, rows in sheets.items():
        header = plain[title] or likely_header(rows, wanted)
        above = rows[: rows.index(header)] if header else above_data(rows, wanted)
        body, kind = rows[len(above) + bool(header) :], f'the sheet "{title}"'
        # Beside a table, a sheet with no header holds notes.
        if header or (body and not any(plain.values())):
            unit = f'sheet "{title}", row'
            listings.append(grid_listing(document, kind, unit, above, header, body, wanted))
            listings[-1].split = split_in_name(title) if len(sheets) > 1 else None
        elif rows:
            document.warn(f"{kind} was skipped: no row names a `video` column.")
    return listings


def _sheets(document: Document) -> dict[str, list[Line]]:
    """The rows that are not blank, of each visible sheet."""
    import openpyxl

    try:
        lean, merged = _without_looks(document)
        with warnings.catch_warnings(action="ignore"):  # Of styles, which don't matter here.
            book = openpyxl.load_workbook(lean, read_only=True, data_only=True, keep_links=False)
            return {
                sheet.title: _rows(sheet, merged.get(sheet._worksheet_path, []))
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except VidcapError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise document.error(f"the workbook cannot be read ({error}). Save it again.") from error


def _without_looks(document: Document) -> tuple[io.BytesIO, dict[str, list[bytes]]]:
    """The workbook without its empty cells and its fonts, and the merged ranges of each sheet.

    Colouring whole columns stores millions of empty cells, and openpyxl takes 5 µs over each.
    """
    lean, merged = io.BytesIO(), {}
    with zipfile.ZipFile(io.BytesIO(document.data)) as source, zipfile.ZipFile(lean, "w") as target:
        parts = [part for part in source.infolist() if part.filename.endswith((".xml", ".rels"))]
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise document.error(
                f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB, the limit for a "
                "workbook. Clear the formats of its empty cells, or save it as CSV."
            )
        for part in parts:
            pieces, empty = [], 0
            with source.open(part) as handle:
                while piece := handle.read(2**22):  # A cell that is cut in two just stays.
                    pieces.append(lean_piece := _EMPTY.sub(b"", piece))
                    empty += _empty_cells(lean_piece)
                    if empty > MAX_EMPTY_CELLS:
                        raise document.error(
                            f"it stores over {MAX_EMPTY_CELLS:,} empty cells and rows, the limit. "
                            "Delete the rows below the data, or save it as CSV."
                        )
            xml = b"".join(pieces)
            merged[part.filename] = _MERGED.findall(xml)
            cells, end, _ = xml.partition(b"</sheetData>")
            if end and len(far := _BEYOND_ZZ.findall(cells)) > 100:
                raise document.error(
                    f"it has cells past column ZZ, the limit, such as {far[0].decode()}. "
                    "Delete those columns."
                )
            xml = cells + end + b"</worksheet>" if end else _LOOKS.sub(b"", xml)
            target.writestr(part.filename, xml)
    return lean, merged


def _empty_cells(xml: bytes) -> int:
    """At least so many: a row with a value has two tags for it, its own and the cell's."""
    tags = sum(xml.count(tag) for tag in (b"<c ", b"<c>", b"<c/", b"<row"))
    return tags - 2 * (xml.count(b"</v>") + xml.count(b"</is>") - xml.count(b"<v></v>"))


def _rows(sheet: Any, merged: list[bytes]) -> list[Line]:
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # One stray format can stretch them to a million rows.
    rows: dict[int, dict[int, str]] = {}
    for cells in sheet.iter_rows():
        for cell in cells:
            if cell.value is not None and (text := _shown(cell)).strip():
                rows.setdefault(cell.row, {})[cell.column] = text
    numbers = sorted(rows)
    for cell_range in merged:  # A video's name, merged down beside its captions.
        column, top, _, bottom = range_boundaries(cell_range.decode())
        if text := rows.get(top, {}).get(column, ""):
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                rows[number][column] = text
    return [
        (number, [rows[number].get(column, "") for column in range(1, max(rows[number]) + 1)])
        for number in numbers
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
