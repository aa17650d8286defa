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


def plain_header(rows: list[Line], wanted: Wanted) -> Line | None:
    """The row that names a video and a caption."""
    for index, (line, cells) in enumerate(rows[:HEADER_WITHIN]):
        if wanted.is_under(_headings(cells)):
            # "Name,Description" may head a few lines about the data, above the table itself.
            below = pairwise(rows[index : index + (2 if names("video", *cells) else 7)])
            later = (row for above, row in below if _is_header(row, above[0]))
            return next(
                (row for row in later if _headings(row[1]) != _headings(cells)), (line, cells)
            )
        if _headings(cells)[1:] and wanted.is_clip(cells[0]):
            break  # The data has begun.
    return None


def above_data(rows: list[Line], wanted: Wanted) -> list[Line]:
    """The titles, and any header."""

    def is_data(cells: list[str]) -> bool:
        name, *rest = cells
        if any(map(wanted.is_clip, [name, *name.split()[:1]])):
            return True
        if name.startswith("# ") or any(map(is_heading, cells)) or not _headings(rest):
            return False
        texts = (
            word_count(cell) > (2 if n else 1) or tidy(cell) != cell for n, cell in enumerate(rest)
        )
        return any(map(is_file, cells)) or any(texts)

    return list(takewhile(lambda row: not is_data(row[1]), rows[:HEADER_WITHIN]))


def likely_header(rows: list[Line], wanted: Wanted) -> Line | None:
    """The widest row above the data, whatever its headings, so that a mapping can name them."""
    above = [row for row in above_data(rows, wanted) if not row[1][0].startswith("# ")]
    wide = [
        row for row in above if _headings(row[1])[1:] or (row == rows[0] and is_heading(row[1][0]))
    ]
    if str(wanted.columns.video).isdigit():
        wide = [row for row in wide if any(map(is_heading, row[1]))]
    return max(wide, key=lambda row: len(_headings(row[1])), default=None)


def grid_listing(
    document: Document,
    kind: str,
    unit: str,
    above: list[Line],
    header: Line | None,
    rows: list[Line],
    wanted: Wanted,
) -> Listing:
    """`above` has the rows before the header. With no header, fields are named by their numbers."""
    if header:
        if any(_REFERENCES.is_under(cells) for _, cells in above):
            document.warn(
                f"the table is taken to start at {unit} {header[0]}. If the rows above it are "
                "captions too, put them under that header."
            )
        headings = _headings(header[1])
        rows = _under(document, unit, header, rows, wanted)
    else:
        for line, (title, *_) in above:
            if not title.startswith("# "):
                document.warn(f'{unit} {line}, "{title[:60]}", is taken for a title.')
        width = len(next((cells for _, cells in rows if cells[1:]), "12"))
        headings, kind = [str(n + 1) for n in range(width)], f"{kind} without a header"
    # A heading that is repeated stays apart from its twins by spaces, which mean nothing.
    keys = [each + " " * headings[:n].count(each) for n, each in enumerate(headings)]
    listing = Listing(document, kind, {}, f"{unit} {(header or rows[0])[0]}")
    for line, cells in rows[:-1] if rows and _is_total(rows[-1][1], wanted) else rows:
        place, name = f"{unit} {line}", cells[0].strip()
        if name.startswith("# ") and keys[1:] and not "".join(cells[1:]).strip():
            continue  # A comment.
        if len(cells) > len(keys) and "".join(cells[len(keys) :]).strip():
            problem = (
                f"the row has more cells than the {len(keys)} columns. Put quotes around a "
                "caption that holds the delimiter, or give every column a heading."
            )
            document.leave_out(problem, place)
            continue
        if len(cells) < len(keys):
            if (
                unit == "line"
                and not (cells[1:] or wanted.predictions or is_file(name))
                and " " in name
            ):
                problem = (
                    "Remove it if it is a note, or put quotes around a caption that spans lines."
                )
                raise document.error(f'"{name[:60]}" stands alone. {problem}', place)
            cells = cells + [""] * len(keys)
        listing.items[place] = dict(zip(keys, cells, strict=False))
    return listing


def _under(
    document: Document, unit: str, header: Line, rows: list[Line], wanted: Wanted
) -> list[Line]:
    """The rows, less the repeats of the header that joined files have."""
    headings = _headings(header[1])
    keys, body = list(map(heading_key, headings)), []
    for (above, _), (line, cells) in pairwise([header, *rows]):
        if heading_key(cells[0]) == keys[0] and list(map(heading_key, cells[: len(keys)])) == keys:
            continue
        if _is_header((line, cells), above) and not wanted.predictions:
            raise document.error(
                "this looks like a second header. Keep one table in a file; or, if it is a "
                "caption, add the video's extension to its name.",
                f"{unit} {line}",
            )
        if headings == EXPORTED:
            cells = [c[1:] if c[:1] == "'" and NEEDS_APOSTROPHE.match(c) else c for c in cells]
        body.append((line, cells))
    return body


def _headings(cells: list[str]) -> list[str]:
    width = max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return [cell.strip() for cell in cells[:width]]


def _is_header(row: Line, line_above: int) -> bool:
    """Whether a row under one header looks like another."""
    line, cells = row
    return (line > line_above + 1 or is_heading(cells[0])) and _REFERENCES.is_under(cells)


def _is_total(cells: list[str], wanted: Wanted) -> bool:
    named = heading_key(cells[0]) in ("total", "sum") and not wanted.is_clip(cells[0])
    return named and not any(map(word_count, cells[1:]))
