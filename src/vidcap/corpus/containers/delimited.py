"""Text with a row on each line: CSV, TSV and the like, or cells parted by spaces."""

import csv
import re
from contextlib import suppress
from typing import Any

from vidcap.corpus.containers.grid import HEADER_WITHIN, Line, find_header, grid_listing
from vidcap.corpus.document import Document, UnknownLayoutError
from vidcap.corpus.headings import names, suggests
from vidcap.corpus.listing import Listing, Wanted, list_of
from vidcap.corpus.names import VIDEO_EXTENSIONS, base_name, sidecar_stem
from vidcap.corpus.values import is_file, is_name, word_count
from vidcap.errors import VidcapError

DELIMITERS = {"\t": "TSV", ";": "CSV with semicolons", ",": "CSV", "|": "text with bars"}
_TIME = r"(-?\d[\d.:]*)"
_FILE = rf"[^\s,;|]+(?i:{'|'.join(map(re.escape, sorted(VIDEO_EXTENSIONS)))})"
_MARK = r"(?:#{2,}|::+|\|\|+)"
_SPACED = (  # A name, perhaps two times, and the caption.
    rf"([^\s,;|]+) +{_TIME} +{_TIME}(?: *(?:{_MARK}|\t|: ) *| +(?=[^\W\d]))(.*)",
    rf"([^\s,;|#]+) *{_MARK} *{_TIME} *{_MARK} *{_TIME} *{_MARK} *(.*)",
    rf"([^\s,;|#]+) *{_MARK} *(.*)",
    rf"({_FILE})(?:#\d+\s|:? +(?![\s,;|]))(.*)",
)
_UNQUOTED = r"""([^\s,;|"]+),(?![ "'[{(])((?:[^,\t]|, )*)"""  # Later commas are prose.
_WORD_AND_TEXT = r"([\w./-]*\d[\w./-]*):? +(.*)"  # Too loose to be tried before delimiters.


def delimited_listing(document: Document, wanted: Wanted) -> Listing:
    """By a header if there is one, or else by what the lines look like."""
    tops = {delimiter: first_rows(document, delimiter) for delimiter in DELIMITERS}
    headers = {d: (find_header(rows, wanted)[1] or (0, []))[1] for d, rows in tops.items()}
    if delimiter := next((d for d in tops if wanted.is_under(headers[d])), None):
        return _grid(document, delimiter, tops[delimiter], wanted)
    lines = list(filter(None, _lines(document.text[:100_000])))[:HEADER_WITHIN]
    texts = [line for line in lines if not wanted.is_clip(line)]  # The rest have empty captions.

    def fits(pattern: str, share: float = 0.8) -> bool:
        return sum(bool(re.fullmatch(pattern, t)) for t in texts) >= max(share * len(texts), 1)

    header = headers[(delimiter := _delimiter(document, tops, wanted)) or ","]
    own = rf"\S*{re.escape(base_name(sidecar_stem(document.name)))}(\.\w+)?(\t|[,;|#]\S| \d)"
    if not (suggests("video", *header) or names("caption", *header)):
        if not lines or (document.is_sidecar and not re.match(own, lines[0])):
            return Listing(document, "text", {})  # It is a caption itself.
        if pattern := next(filter(fits, _SPACED), None):
            return _spaced(document, pattern, wanted)
        if not header and fits(_UNQUOTED, 1) and any(", " in line for line in lines):
            return _spaced(document, _UNQUOTED, wanted)
    if header or delimiter:
        try:
            if (grid := _grid(document, delimiter or ",", tops[delimiter or ","], wanted)).items:
                return grid
        except VidcapError as error:  # Under unknown headings, it may be no table at all.
            raise UnknownLayoutError(str(error)) if header else error from None
    if document.named and fits(_WORD_AND_TEXT) and (len(lines) > 1 or wanted.predictions):
        return _spaced(document, _WORD_AND_TEXT, wanted)
    if document.split and not wanted.predictions and all(map(is_name, lines)):
        return list_of("video", document)
    document.bad_rows.clear()
    return Listing(document, "text", {})


def _lines(text: str) -> list[str]:
    """With plain spaces, and blank in place of a comment."""
    lines = map(str.strip, text.replace("\N{NO-BREAK SPACE}", " ").split("\n"))
    return ["" if line.startswith("# ") else line for line in lines]


def _grid(document: Document, delimiter: str, top: list[Line], wanted: Wanted) -> Listing:
    titles, header = find_header(top, wanted)
    above = [*titles, header] if header else titles
    rows = text_rows(document, delimiter, above[-1][0] + 1 if above else 1) if top != titles else []
    return grid_listing(document, DELIMITERS[delimiter], "line", above + rows, wanted)


def _delimiter(document: Document, tops: dict[str, list[Line]], wanted: Wanted) -> str | None:
    """A caption may hold any delimiter, so the true one is that which ends the names."""
    lengths = {}
    for delimiter, rows in tops.items():
        openings = [cells[0] for _, cells in rows if cells[1:]]
        # "On a balcony, a woman reads" names no video.
        is_prose = not re.search(rf"(?m)^[^{delimiter}\n]*[{delimiter}]\S", document.text[:9999])
        is_prose &= not any(is_file(each) or re.search(r"\d$", each) for each in openings)
        is_prose &= any(word_count(each) > 2 for each in openings) or (
            document.name.lower().endswith(".txt") and not all(map(str.islower, openings))
        )
        if any(map(wanted.is_clip, openings)) or (2 * len(openings) > len(rows) and not is_prose):
            lengths[delimiter] = 0 if delimiter == "\t" else len(openings[-1])
    return min(lengths, key=lengths.__getitem__, default=None)


def _spaced(document: Document, pattern: str, wanted: Wanted) -> Listing:
    listing, form = Listing(document, "lines without a header", {}), re.compile(pattern)
    keys = ("video", "start", "end", "caption") if form.groups == 4 else ("video", "caption")
    for number, line in enumerate(_lines(document.text), 1):
        place = f"line {number}"
        if match := form.fullmatch(line):
            listing.items[place] = dict(zip(keys, match.groups(), strict=True))
        elif wanted.is_clip(line):
            listing.items[place] = {"video": line}
        elif line:
            document.leave_out(f'"{line[:60]}" does not fit the other lines. Mend it.', place)
    return listing


def first_rows(document: Document, delimiter: str) -> list[Line]:
    """The rows where a header may be, each line by itself, since titles keep no quoting rules."""
    rows: list[Line] = []
    for number, line in enumerate(document.text[:100_000].split("\n"), 1):
        if len(rows) < HEADER_WITHIN and line.strip(f' \t"{delimiter}'):
            with suppress(csv.Error):
                rows.append((number, next(csv.reader([line], **_dialect(delimiter)))))
    return rows


def text_rows(document: Document, delimiter: str, first_line: int) -> list[Line]:
    """The rows that are not blank, from a line on."""
    lines, index, rows = document.text.split("\n"), first_line - 1, []

    def read_from(start: int) -> Any:
        rest = (lines[each] + "\n" for each in range(start, len(lines)))
        return csv.reader(rest, strict=True, **_dialect(delimiter))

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


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _swallows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the later lines of one quoted row look like rows themselves."""
    mark = re.escape(delimiter)
    if delimiter != "\t" and not lines[0].partition(delimiter)[2].startswith(" "):
        mark += r"(?! |(?<=\d,)\d{3}\b(?!,))"  # Not as prose has it: "then, 1,000 more".
    first, *middle, last = (len(re.findall(mark, line)) >= max(1, width - 1) for line in lines)
    return any(middle) or (first and last)
