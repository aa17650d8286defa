"""Rows of cells, from text or from a sheet: finding the header, and making records under it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from vidcap.config.annotations import Columns
from vidcap.corpus.containers.base import Request, Table
from vidcap.corpus.document import Document
from vidcap.corpus.headings import UNNAMED, VAGUE, best_rank, heading_key, is_heading
from vidcap.corpus.splits import is_split
from vidcap.corpus.times import is_span, is_time
from vidcap.corpus.unnest import expand
from vidcap.corpus.values import is_file, word_count

HEADER_WITHIN = 50  # Rows.
Row = tuple[int, list[str]]  # Its first line's number, and its cells.
# `vidcap export` puts an apostrophe before what a spreadsheet would compute or reformat.
EXPORTED = ["id", "video", "caption", "split", "group", "start", "end"]
NEEDS_APOSTROPHE = re.compile(r"'*([=+\-@]|(0\d|\d{12}|\d+[eE.:/-])[\deE.:/-]*$)")
_PREAMBLE_ROWS = 5
_REFERENCES = Request()


def find_header(rows: list[Row], request: Request) -> Row | None:
    """The row that names a video and a caption, in the user's words or the usual ones."""
    for index, (line, cells) in enumerate(rows[:HEADER_WITHIN]):
        if len(cells) > 1 and request.is_named_by(_headings(cells)):
            return line, cells
        if request.is_complete(cells):
            # "Name,Description" may head a few lines about the data, above the table itself.
            vague = best_rank("video", cells) >= VAGUE
            below = rows[index : index + 2 + (_PREAMBLE_ROWS if vague else 0)]
            later = (row for above, row in pairwise(below) if _is_header(row, above[0]))
            others = (row for row in later if _headings(row[1]) != _headings(cells))
            return next(others, (line, cells))
        if any(map(str.strip, cells[1:])) and request.is_clip(cells[0]):
            break  # The data has begun.
    return None


def guess_header(rows: list[Row], request: Request) -> Row | None:
    """The widest row above the data that names a video."""
    found = []
    for index, (line, cells) in enumerate(rows[:HEADER_WITHIN]):
        if best_rank("video", cells) < UNNAMED and (index == 0 or len(_headings(cells)) > 1):
            found.append((line, cells))
        elif request.is_clip(cells[0]) or any(word_count(cell) > 1 for cell in cells[1:]):
            break
    return max(found, key=lambda row: len(_headings(row[1])), default=None)


def implied_columns(cells: Sequence[str], request: Request) -> Columns | None:
    """What a row's cells must be, by their looks; None if it is no row of data."""
    if any(name.isdigit() for name in (request.columns.video or "", *request.columns.caption)):
        return Columns(video="1")
    rest = {str(number): cell.strip() for number, cell in enumerate(cells, 1)}
    if any(map(is_heading, cells)) and not request.is_clip(cells[0]):
        return None
    video = next((number for number, cell in rest.items() if is_file(cell)), "1")
    name = rest.pop(video)
    known = request.is_clip(name) or request.is_clip(name.partition(" ")[0])
    split = next((number for number, cell in rest.items() if is_split(cell)), None)
    segment = next((number for number, cell in rest.items() if is_span(expand(cell))), None)
    times = [number for number, cell in rest.items() if is_time(cell)]
    texts = [
        number
        for number, cell in rest.items()
        if number not in (split, segment, *times)
        and (len(cell.split()) > (1 if number == "2" else 2) or expand(cell) != cell)
    ]
    if known and len(cells) <= 2:
        return Columns(video="1", caption=("2",))
    if known and not texts and "2" not in times:
        texts = ["2"]
    if not texts and not known:
        return None
    if len(texts) != 1 or (len(times) > 2 and not known):
        return Columns(video=video)  # Data, but the user must say which is which.
    start, end = times if len(times) == 2 else (None, None)
    return Columns(
        video=video, caption=(texts[0],), split=split, segment=segment, start=start, end=end
    )


def note_preamble(document: Document, unit: str, rows: list[Row], header: Row) -> None:
    if any(_REFERENCES.is_complete(cells) for line, cells in rows if line < header[0]):
        document.warn(
            f"the table is taken to start at {unit} {header[0]}. If the rows above it are "
            "captions too, put them under that header."
        )


def headed_table(
    document: Document, kind: str, unit: str, header: Row, rows: list[Row], request: Request
) -> Table:
    headings = _headings(header[1])
    keys = list(map(heading_key, headings))
    body = []
    for (above, _), (line, cells) in pairwise([header, *rows]):
        if heading_key(cells[0]) == keys[0] and list(map(heading_key, cells[: len(keys)])) == keys:
            continue  # Two files were joined.
        if _is_header((line, cells), above) and not request.predictions:
            raise document.error(
                "this looks like a second header. Keep one table in a file; or, if it is a "
                "caption, add the video's extension to its name.",
                f"{unit} {line}",
            )
        if headings == EXPORTED:
            cells = [c[1:] if c[:1] == "'" and NEEDS_APOSTROPHE.match(c) else c for c in cells]
        body.append((line, cells))
    # A heading that is repeated stays apart from its twins by spaces, which mean nothing.
    fields = [each + " " * headings[:n].count(each) for n, each in enumerate(headings)]
    table = Table(document, kind, [], [], header=f"{unit} {header[0]}")
    return _filled(table, unit, fields, body, request)


def headless_table(
    document: Document,
    kind: str,
    unit: str,
    width: int,
    implied: Columns,
    rows: list[Row],
    request: Request,
) -> Table:
    """Fields are named by their columns' numbers."""
    table = Table(document, f"{kind} without a header", [], [], f"{unit} {rows[0][0]}")
    table.implied = implied
    _filled(table, unit, [str(number + 1) for number in range(width)], rows, request)
    cells = [record.get(name, "") for record in table.records[:1] for name in implied.caption]
    if (
        cells
        and expand(cells[0]) == cells[0]
        and not (request.predictions or request.columns.caption)
    ):
        said = implied.model_dump(exclude_defaults=True) | {"caption": implied.caption[0]}
        roles = {number: role for role, number in said.items()}
        order = ", ".join(roles.get(name, "(ignored)") for name in table.records[0])
        document.warn(f"it has no header, so it is read as: {order}.")
    return table


def _filled(table: Table, unit: str, fields: list[str], rows: list[Row], request: Request) -> Table:
    width = len(fields)
    if rows and _is_total(rows[-1][1]):
        rows = rows[:-1]
    for line, cells in rows:
        if cells[0].lstrip().startswith("# ") and width > 1 and not "".join(cells[1:]).strip():
            continue  # A comment.
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                table.document.leave_out(
                    f"the row has more cells than the {width} columns. Put quotes around a "
                    "caption that holds the delimiter, or give every column a heading.",
                    f"{unit} {line}",
                )
                continue
            lone = cells[0].strip() if len(cells) == 1 and unit == "line" else ""
            if " " in lone and not is_file(lone) and not request.predictions:
                raise table.document.error(
                    f'"{lone[:60]}" stands alone. Remove it if it is a note, or put quotes around '
                    "a caption that spans lines.",
                    f"{unit} {line}",
                )
            cells = cells + [""] * (width - len(cells))
        table.places.append(f"{unit} {line}")
        table.records.append(dict(zip(fields, cells, strict=False)))
    return table


def _headings(cells: list[str]) -> list[str]:
    width = max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return [cell.strip() for cell in cells[:width]]


def _is_header(row: Row, line_above: int) -> bool:
    """Whether a row under one header looks like another."""
    line, cells = row
    return (line > line_above + 1 or is_heading(cells[0])) and _REFERENCES.is_complete(cells)


def _is_total(cells: list[str]) -> bool:
    return heading_key(cells[0]) in ("total", "sum") and not any(map(word_count, cells[1:]))
