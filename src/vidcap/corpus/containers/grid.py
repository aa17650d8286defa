"""Rows of cells, from text or from a sheet: finding the header, and the items under it."""

import re
from itertools import pairwise, takewhile

from vidcap.corpus.document import Document
from vidcap.corpus.headings import heading_key, is_heading, names
from vidcap.corpus.listing import Listing, Wanted
from vidcap.corpus.unnest import tidy
from vidcap.corpus.values import is_file, word_count

HEADER_WITHIN = 50  # Rows.
Line = tuple[int, list[str]]  # A row's number, and its cells.
# `vidcap export` puts an apostrophe before what a spreadsheet would compute or reformat.
EXPORTED = ["id", "video", "caption", "split", "group", "start", "end"]
NEEDS_APOSTROPHE = re.compile(r"'*([=+\-@]|(0\d|\d{12}|\d+[eE.:/-])[\deE.:/-]*$)")
_REFERENCES = Wanted()


def find_header(rows: list[Line], wanted: Wanted) -> tuple[list[Line], Line | None]:
    """The titles, and the header: the row that names a video and a caption, or else the widest
    above the data, so that `columns` can name its headings."""

    def is_title(row: Line) -> bool:
        name, *rest = cells = row[1]
        if any(map(wanted.is_clip, [name, *name.split()[:1]])):
            return False
        if name.startswith("# ") or any(map(is_heading, cells)) or not _filled(rest):
            return True
        is_text = word_count(rest[0]) > 1 or any(word_count(c) > 2 or tidy(c) != c for c in rest)
        return not (is_text or any(map(is_file, cells)))

    rows = rows[:HEADER_WITHIN]
    for index, row in enumerate(rows):
        if wanted.is_under(headings := _filled(row[1])):
            # "Name,Description" may head a few lines about the data, above the table itself.
            below = pairwise(rows[index : index + (2 if names("video", *headings) else 7)])
            later = (b for a, b in below if _is_header(a, b) and _filled(b[1]) != headings)
            return rows[: rows.index(row := next(later, row))], row
        if headings[1:] and wanted.is_clip(headings[0]):
            break  # The data has begun.
    titles = list(takewhile(is_title, rows))
    wide = [
        (line, cells)
        for line, cells in titles
        if not cells[0].startswith("# ") and (_filled(cells)[1:] or is_heading(cells[0]))
        if any(map(is_heading, cells)) or not str(wanted.columns.video).isdigit()
    ]
    header = max(wide, key=lambda row: len(_filled(row[1])), default=None)
    return titles[: titles.index(header)] if header else titles, header


def grid_listing(
    document: Document, kind: str, unit: str, rows: list[Line], wanted: Wanted
) -> Listing:
    """With no header, fields are named by their numbers."""
    titles, header = find_header(rows, wanted)
    if not (rows := rows[len(titles) :]):
        return Listing(document, kind, {})
    for line, cells in titles:
        if _REFERENCES.is_under(cells):
            document.warn(
                f"the table is taken to start at {unit} {rows[0][0]}. If the rows above it are "
                "captions too, put them under that header."
            )
        elif not (header or cells[0].startswith("# ")):
            document.warn(f'{unit} {line}, "{cells[0][:60]}", is taken for a title.')
    listing = Listing(
        document, kind + " without a header" * (not header), {}, f"{unit} {rows[0][0]}"
    )
    width = len(next((cells for _, cells in rows if cells[1:]), "12"))
    headings = _filled(header[1]) if header else [str(n + 1) for n in range(width)]
    # A heading that is repeated stays apart from its twins by spaces, which mean nothing.
    keys = [each + " " * headings[:n].count(each) for n, each in enumerate(headings)]
    same = list(map(heading_key, keys))
    last, *totals = rows[-1][1]
    if heading_key(last) in ("total", "sum") and not any(map(word_count, totals)):
        rows = rows if wanted.is_clip(last) else rows[:-1]
    for above, row in pairwise(rows if header else [(0, []), *rows]):
        place, cells, name = f"{unit} {row[0]}", row[1], row[1][0].strip()
        is_again = heading_key(name) == same[0] and [*map(heading_key, cells[: len(keys)])] == same
        if (header and is_again) or (name.startswith("# ") and keys[1:] and not _filled(cells)[1:]):
            continue  # Files that were joined repeat the header.
        if header and _is_header(above, row) and not wanted.predictions:
            problem = "Keep one table in a file; or, if it is a caption, add its video's extension."
            raise document.error(f"this looks like a second header. {problem}", place)
        if len(cells) > len(keys) and "".join(cells[len(keys) :]).strip():
            problem = "Put quotes around a caption that holds the delimiter, or name every column."
            document.leave_out(f"it has more cells than the {len(keys)} columns. {problem}", place)
            continue
        is_stray = len(cells) == 1 < len(keys) and " " in name and not is_file(name)
        if is_stray and unit == "line" and not wanted.predictions:
            problem = "Remove it if it is a note, or put quotes around a caption that spans lines."
            raise document.error(f'"{name[:60]}" stands alone. {problem}', place)
        if headings == EXPORTED:
            cells = [c[1:] if c[:1] == "'" and NEEDS_APOSTROPHE.match(c) else c for c in cells]
        listing.items[place] = dict(zip(keys, cells + [""] * len(keys), strict=False))
    return listing


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    width = max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return [cell.strip() for cell in cells[:width]]


def _is_header(above: Line, row: Line) -> bool:
    """Whether a row under one header looks like another."""
    return (row[0] > above[0] + 1 or is_heading(row[1][0])) and _REFERENCES.is_under(row[1])
