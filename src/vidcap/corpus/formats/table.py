"""A user's own table: CSV, TSV or xlsx."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from vidcap.corpus.assemble import MAX_CAPTION_CHARACTERS
from vidcap.corpus.columns import Columns, columns, heading_key, is_heading
from vidcap.corpus.document import Document, Entry
from vidcap.corpus.formats.base import FileFormat
from vidcap.corpus.names import without_extension
from vidcap.corpus.rows import DELIMITERS, HEADER_WITHIN, Row, first_rows, sheets, text_rows
from vidcap.corpus.schema import infer_columns
from vidcap.corpus.splits import SPLIT_NAMES, split_in_name

_NO_HEADER = "no header row names a `video` and a `caption` column."
_PREAMBLE_ROWS = 5


class Table(FileFormat):
    def recognises(self, document: Document) -> bool:
        if document.is_workbook:
            return any(_header(rows, True) or _header(rows) for rows in sheets(document).values())
        return document.json is None and _layout(document) is not None

    def entries(self, document: Document) -> Iterator[Entry]:
        if not self.recognises(document):
            raise document.error(f"{_NO_HEADER} Add one, or check the `format` setting.")
        if layout := _layout(document):
            delimiter, line, header = layout
            if not line:
                document.warn(f"it has no header, so it is read as: {', '.join(header.headings)}.")
            _note_preamble(document, "line", first_rows(document, delimiter), line)
            yield from _entries(
                document, "line", (line, header), text_rows(document, delimiter, line + 1)
            )
            return
        book = sheets(document)
        for title, rows in book.items():
            found = _header(rows, True) or _header(rows)
            if found:
                split = split_in_name(title) if len(book) > 1 else None
                _note_preamble(document, f'sheet "{title}", row', rows, found[0])
                body = [row for row in rows if row[0] > found[0]]
                for entry in _entries(document, f'sheet "{title}", row', found, body):
                    yield entry._replace(split=entry.split or split)
            elif rows:
                document.warn(f'the sheet "{title}" was skipped: {_NO_HEADER}')


def _header(rows: list[Row], complete: bool = False) -> tuple[int, Columns] | None:
    """The row that heads videos and captions; or, unless `complete`, a bare list of videos."""
    for index, (line, cells) in enumerate(rows[:HEADER_WITHIN]):
        header = _headings(cells)
        if header.complete:
            # "Name,Description" may head a few lines about the data, above the table itself.
            vague = heading_key(cells[header.roles["video"][0]]) in ("id", "name", "key")
            below = rows[index : index + 2 + (_PREAMBLE_ROWS if vague else 0)]
            later = (row for above, row in pairwise(below) if _is_header(row, above[0]))
            for number, other in later:
                if _headings(other).headings != header.headings:
                    return number, _headings(other)
        if header.complete or (not complete and index == 0 and header.lists_videos):
            return line, header
    return None


def _headings(cells: list[str]) -> Columns:
    width = max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return columns(tuple(cell.strip() for cell in cells[:width]))


def _is_header(row: Row, line_above: int) -> bool:
    """Whether a row under one header looks like another."""
    line, cells = row
    return (line > line_above + 1 or is_heading(cells[0])) and _headings(cells).complete


def _note_preamble(document: Document, unit: str, rows: list[Row], header_line: int) -> None:
    if any(_headings(cells).complete for line, cells in rows if line < header_line):
        document.warn(
            f"the table is taken to start at {unit} {header_line}. If the rows above it are "
            "captions too, put them under that header."
        )


def _layout(document: Document) -> tuple[str, int, Columns] | None:
    """The delimiter, the header's line (0 if there is none), and the columns."""
    starts = {delimiter: first_rows(document, delimiter) for delimiter in DELIMITERS}
    widest = sorted(starts, key=lambda each: -len(starts[each][0][1]) if starts[each] else 0)
    for delimiter in DELIMITERS:
        if found := _header(starts[delimiter], complete=True):
            return delimiter, *found
    if found := _header(starts[widest[0]]):
        return widest[0], *found
    for delimiter, rows in starts.items():
        if header := _implied_header(rows):
            return delimiter, 0, header
    return None


def _implied_header(rows: list[Row]) -> Columns | None:
    """Rows of an id and a sentence, and perhaps a split, need no header."""
    if not rows or len(rows[0][1]) not in (2, 3) or columns(tuple(rows[0][1])).roles:
        return None
    _, caption, *split = first = rows[0][1]
    alike = sum(len(cells) == len(first) for _, cells in rows) > 0.8 * len(rows)
    if alike and len(caption.split()) > 1 and all(s.strip().lower() in SPLIT_NAMES for s in split):
        return columns(("video", "caption", "split")[: len(first)])
    return None


def _entries(
    document: Document, unit: str, found: tuple[int, Columns], rows: list[Row]
) -> Iterator[Entry]:
    header_line, header = found
    width, keys = len(header.headings), [heading_key(heading) for heading in header.headings]
    body = []
    for (above, _), (line, cells) in pairwise([(header_line, list[str]()), *rows]):
        again = heading_key(cells[0]) == keys[0] and list(map(heading_key, cells[:width])) == keys
        if not again and _is_header((line, cells), above):
            raise document.error(
                "this looks like a second header. Keep one table in a file; or, if it is a "
                "caption, add the video's extension to its name.",
                f"{unit} {line}",
            )
        if len(cells) > width and "".join(cells[width:]).strip():
            raise document.error(
                f"the row has more cells than the {width} headings. Put quotes around a caption "
                "that holds the delimiter, or give every column a heading.",
                f"{unit} {line}",
            )
        lone = cells[0].strip() if width > 1 and not "".join(cells[1:]).strip() else ""
        if again or lone.startswith("# "):
            continue  # A comment; or the header again, where two files were joined.
        if len(cells) == 1 and unit == "line" and " " in lone == without_extension(lone):
            raise document.error(
                f'"{lone[:60]}" stands alone. Remove it if it is a note, or put quotes around a '
                "caption that spans lines.",
                f"{unit} {line}",
            )
        body.append((line, cells + [""] * (width - len(cells))))
    header = infer_columns(header, [cells for _, cells in body], document, f"{unit} {header_line}")
    if body and body[-1][0] == rows[-1][0] and _is_total(header, body[-1][1]):
        body.pop()
    for (line, first), *more in _runs(header, body):
        entry = header.entry(first, document, f"{unit} {line}")
        added = [caption for _, cells in more for caption in header.captions(cells)]
        yield entry._replace(captions=[*entry.captions, *added]) if added else entry


def _is_total(header: Columns, cells: list[str]) -> bool:
    has_words = any(caption.strip(" 0123456789") for caption in header.captions(cells))
    return heading_key(cells[0]) in ("total", "sum") and not has_words


def _runs(header: Columns, rows: list[Row]) -> Iterator[list[Row]]:
    """Neighbouring rows of one clip. An overlong row stands alone, so that an error can name it."""

    def clip(row: Row) -> object:
        line, cells = row
        return header.clip_cells(cells) if len("".join(cells)) <= MAX_CAPTION_CHARACTERS else line

    return (list(run) for _, run in groupby(rows, clip))
